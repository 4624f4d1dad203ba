PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE schema_versions (version BIGINT PRIMARY KEY);
INSERT INTO schema_versions VALUES(1);
CREATE TABLE dossiers (
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    revision BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (namespace, name)
);
INSERT INTO dossiers VALUES('sqlite','backup',6,'{"uid":"c00a706e-7d79-4820-b7ec-dc1360788420","schedule":"0 0 29 2 * UTC","rescheduled_at":null,"watched_since":"2027-01-01T08:45:06.370694413Z","suspended_since":null,"resumed_at":null,"gone_since":null,"recreated_at":null,"forgotten_until":null,"last_success":{"ended":"2027-01-01T08:45:26Z","duration":"1s"},"last_failure":{"ended":"2027-01-01T08:45:21Z","duration":"1s"},"last_cause":{"job_name":"backup-manual-1798793120","exit_code":1,"reason":"Error","suggested_fix":"The program itself gave up. See why with: kubectl logs -n sqlite job/backup-manual-1798793120"},"stats":[{"days":1,"runs":4,"successes":3,"mean":1.0,"p50":1.0,"p95":1.0,"p99":1.0,"max":1.0},{"days":7,"runs":4,"successes":3,"mean":1.0,"p50":1.0,"p95":1.0,"p99":1.0,"max":1.0},{"days":14,"runs":4,"successes":3,"mean":1.0,"p50":1.0,"p95":1.0,"p99":1.0,"max":1.0}],"stats_are_stale":false,"retention":{"days":null,"log_days":null,"purge_after_days":null},"alerts":[],"announcements":{"AlertResolved":{"at":"2027-01-01T08:45:28.067053078Z","message":"JobFailed: A later run has succeeded."},"JobFailed":{"at":"2027-01-01T08:45:22.607846874Z","message":"Job backup-manual-1798793120 failed with exit code 1: Error."}}}');
INSERT INTO dossiers VALUES('sqlite','invoices',2,'{"uid":"ff8b16c9-a45e-45bc-be29-a7853c40074c","schedule":"0 0 29 2 * UTC","rescheduled_at":null,"watched_since":"2027-01-01T08:45:07.028688615Z","suspended_since":null,"resumed_at":null,"gone_since":null,"recreated_at":null,"forgotten_until":null,"last_success":null,"last_failure":{"ended":"2027-01-01T08:45:34Z","duration":"1s"},"last_cause":{"job_name":"invoices-manual-1798793133","exit_code":1,"reason":"Error","suggested_fix":"The program itself gave up. See why with: kubectl logs -n sqlite job/invoices-manual-1798793133"},"stats":[{"days":1,"runs":1,"successes":0,"mean":null,"p50":null,"p95":null,"p99":null,"max":null},{"days":7,"runs":1,"successes":0,"mean":null,"p50":null,"p95":null,"p99":null,"max":null},{"days":14,"runs":1,"successes":0,"mean":null,"p50":null,"p95":null,"p99":null,"max":null}],"stats_are_stale":false,"retention":{"days":null,"log_days":null,"purge_after_days":null},"alerts":[{"alert":{"id":"bc4c60f1442a77dff5cc2fb210bea7c5","monitor":{"namespace":"sqlite","name":"daily"},"kind":"JobFailed","severity":"critical","since":"2027-01-01T08:45:34Z","message":"Job invoices-manual-1798793133 failed with exit code 1: Error.","exit_code":1,"reason":"Error","suggested_fix":"The program itself gave up. See why with: kubectl logs -n sqlite job/invoices-manual-1798793133"},"latest":"2027-01-01T08:45:34Z","due":"2027-01-01T08:45:34Z","told":"2027-01-01T08:45:35.258997875Z","channels":["sqlite-ops","sqlite-pager"],"covered":[]},{"alert":{"id":"ac82b9205de15ce26c9e10d4de7026bc","monitor":{"namespace":"sqlite","name":"daily"},"kind":"SuccessRate","severity":"warning","since":"2027-01-01T08:45:35.258997875Z","message":"0 of 1 runs succeeded in 7 days: 0%, where 60% is the least.","exit_code":null,"reason":null,"suggested_fix":null},"latest":"2027-01-01T08:45:35Z","due":"2027-01-01T08:45:35.258997875Z","told":"2027-01-01T08:45:35.258997875Z","channels":["sqlite-ops"],"covered":[]}],"announcements":{"JobFailed":{"at":"2027-01-01T08:45:35.258997875Z","message":"Job invoices-manual-1798793133 failed with exit code 1: Error."},"SLABreached":{"at":"2027-01-01T08:45:35.258997875Z","message":"0 of 1 runs succeeded in 7 days: 0%, where 60% is the least."}}}');
INSERT INTO dossiers VALUES('sqlite','retired',3,'{"uid":"c6ef8fa6-4c8b-4abc-bfff-e4abae0365a1","schedule":"0 0 29 2 * UTC","rescheduled_at":null,"watched_since":"2027-01-01T08:45:07.57888608Z","suspended_since":null,"resumed_at":null,"gone_since":"2027-01-01T08:45:30.85947043Z","recreated_at":null,"forgotten_until":null,"last_success":{"ended":"2027-01-01T08:45:11Z","duration":"1s"},"last_failure":null,"last_cause":null,"stats":[{"days":1,"runs":1,"successes":1,"mean":1.0,"p50":1.0,"p95":1.0,"p99":1.0,"max":1.0},{"days":7,"runs":1,"successes":1,"mean":1.0,"p50":1.0,"p95":1.0,"p99":1.0,"max":1.0},{"days":14,"runs":1,"successes":1,"mean":1.0,"p50":1.0,"p95":1.0,"p99":1.0,"max":1.0}],"stats_are_stale":false,"retention":{"days":null,"log_days":null,"purge_after_days":null},"alerts":[],"announcements":{}}');
INSERT INTO dossiers VALUES('sqlite','stock-sync',3,'{"uid":"67567f21-ac76-4e3d-a872-3ddaec437233","schedule":"0 0 29 2 * UTC","rescheduled_at":null,"watched_since":"2027-01-01T08:45:08.128333022Z","suspended_since":null,"resumed_at":null,"gone_since":null,"recreated_at":null,"forgotten_until":null,"last_success":{"ended":"2027-01-01T08:45:09Z","duration":"1s"},"last_failure":null,"last_cause":null,"stats":[{"days":7,"runs":1,"successes":1,"mean":1.0,"p50":1.0,"p95":1.0,"p99":1.0,"max":1.0}],"stats_are_stale":false,"retention":{"days":null,"log_days":null,"purge_after_days":null},"alerts":[{"alert":{"id":"bcde344a8b1fef75574d9e248971387c","monitor":{"namespace":"sqlite","name":"frequent"},"kind":"DeadManTriggered","severity":"critical","since":"2027-01-01T08:45:14.227296813Z","message":"It last succeeded at 2027-01-01T08:45:09Z, and a success was due by 2027-01-01T08:45:14Z. No Job has been started for it.","exit_code":null,"reason":null,"suggested_fix":null},"latest":"2027-01-01T08:45:14Z","due":"2027-01-01T08:45:14.227296813Z","told":"2027-01-01T08:45:14.227296813Z","channels":["sqlite-ops","sqlite-pager"],"covered":[]}],"announcements":{"DeadManTriggered":{"at":"2027-01-01T08:45:14.227296813Z","message":"It last succeeded at 2027-01-01T08:45:09Z, and a success was due by 2027-01-01T08:45:14Z. No Job has been started for it."}}}');
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    cronjob_uid TEXT NOT NULL,
    job_name TEXT NOT NULL,
    job_uid TEXT NOT NULL UNIQUE,
    started BIGINT NOT NULL,
    ended BIGINT NOT NULL,
    succeeded BIGINT NOT NULL,
    exit_code BIGINT,
    reason TEXT,
    suggested_fix TEXT,
    is_retry BIGINT NOT NULL,
    retry_of TEXT
);
INSERT INTO runs VALUES(1,'sqlite','stock-sync','67567f21-ac76-4e3d-a872-3ddaec437233','stock-sync-manual-1798793108','6f768b2b-576b-49ef-b031-9d11e2066905',1798793108000000,1798793109000000,1,0,NULL,NULL,0,NULL);
INSERT INTO runs VALUES(2,'sqlite','retired','c6ef8fa6-4c8b-4abc-bfff-e4abae0365a1','retired-manual-1798793110','d8a35af0-5256-4c82-a282-02a2764eede8',1798793110000000,1798793111000000,1,0,NULL,NULL,0,NULL);
INSERT INTO runs VALUES(3,'sqlite','backup','c00a706e-7d79-4820-b7ec-dc1360788420','backup-manual-1798793113','7cc55116-7e84-4431-9e7b-588168aa0910',1798793113000000,1798793114000000,1,0,NULL,NULL,0,NULL);
INSERT INTO runs VALUES(4,'sqlite','backup','c00a706e-7d79-4820-b7ec-dc1360788420','backup-manual-1798793116','1efa9fe1-80f2-4e38-88a4-83f8d0a7a482',1798793116000000,1798793117000000,1,0,NULL,NULL,0,NULL);
INSERT INTO runs VALUES(5,'sqlite','backup','c00a706e-7d79-4820-b7ec-dc1360788420','backup-manual-1798793120','656b5a03-207a-4291-969f-687de73a15ce',1798793120000000,1798793121000000,0,1,'Error','The program itself gave up. See why with: kubectl logs -n sqlite job/backup-manual-1798793120',0,NULL);
INSERT INTO runs VALUES(6,'sqlite','backup','c00a706e-7d79-4820-b7ec-dc1360788420','backup-manual-1798793125','153f6d0e-1545-4518-aca1-a04f17c4ad4f',1798793125000000,1798793126000000,1,0,NULL,NULL,0,NULL);
INSERT INTO runs VALUES(7,'sqlite','invoices','ff8b16c9-a45e-45bc-be29-a7853c40074c','invoices-manual-1798793133','0ab5318f-7c15-4d57-95a2-3320d7b0c3fa',1798793133000000,1798793134000000,0,1,'Error','The program itself gave up. See why with: kubectl logs -n sqlite job/invoices-manual-1798793133',0,NULL);
CREATE TABLE run_details (
    run_id INTEGER PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    logs BLOB,
    events TEXT NOT NULL
);
INSERT INTO run_details VALUES(2,X'7374617274696e670a746865206c6564676572277320746f74616c20697320313220e282ac205c2022756e62616c616e63656422','["Normal SuccessfulCreate: Created pod: retired-manual-1798793110-sz68h","Normal Completed: Job completed"]');
INSERT INTO run_details VALUES(3,X'7374617274696e670a746865206c6564676572277320746f74616c20697320313220e282ac205c2022756e62616c616e63656422','["Normal SuccessfulCreate: Created pod: backup-manual-1798793113-nmnc4","Normal Completed: Job completed"]');
INSERT INTO run_details VALUES(4,X'7374617274696e670a746865206c6564676572277320746f74616c20697320313220e282ac205c2022756e62616c616e63656422','["Normal SuccessfulCreate: Created pod: backup-manual-1798793116-jpgp9","Normal Completed: Job completed"]');
INSERT INTO run_details VALUES(5,X'7374617274696e670a746865206c6564676572277320746f74616c20697320313220e282ac205c2022756e62616c616e63656422','["Normal SuccessfulCreate: Created pod: backup-manual-1798793120-92lrl"]');
INSERT INTO run_details VALUES(6,X'7374617274696e670a746865206c6564676572277320746f74616c20697320313220e282ac205c2022756e62616c616e63656422','["Normal SuccessfulCreate: Created pod: backup-manual-1798793125-kb8km","Normal Completed: Job completed"]');
INSERT INTO run_details VALUES(7,X'7374617274696e670a746865206c6564676572277320746f74616c20697320313220e282ac205c2022756e62616c616e63656422','["Normal SuccessfulCreate: Created pod: invoices-manual-1798793133-t75wj","Warning BackoffLimitExceeded: Job has reached the specified backoff limit"]');
CREATE TABLE alerts (
    id TEXT NOT NULL PRIMARY KEY,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    severity TEXT NOT NULL,
    since BIGINT NOT NULL,
    resolved BIGINT,
    body TEXT NOT NULL
);
INSERT INTO alerts VALUES('bcde344a8b1fef75574d9e248971387c','sqlite','stock-sync','critical',1798793114227296,NULL,'{"id":"bcde344a8b1fef75574d9e248971387c","monitor":{"namespace":"sqlite","name":"frequent"},"kind":"DeadManTriggered","severity":"critical","since":"2027-01-01T08:45:14.227296813Z","message":"It last succeeded at 2027-01-01T08:45:09Z, and a success was due by 2027-01-01T08:45:14Z. No Job has been started for it.","exit_code":null,"reason":null,"suggested_fix":null}');
INSERT INTO alerts VALUES('3d06e79725cedc58bd9a4c5a00d6c966','sqlite','backup','critical',1798793121000000,1798793126000000,'{"id":"3d06e79725cedc58bd9a4c5a00d6c966","monitor":{"namespace":"sqlite","name":"daily"},"kind":"JobFailed","severity":"critical","since":"2027-01-01T08:45:21Z","message":"Job backup-manual-1798793120 failed with exit code 1: Error.","exit_code":1,"reason":"Error","suggested_fix":"The program itself gave up. See why with: kubectl logs -n sqlite job/backup-manual-1798793120"}');
INSERT INTO alerts VALUES('bc4c60f1442a77dff5cc2fb210bea7c5','sqlite','invoices','critical',1798793134000000,NULL,'{"id":"bc4c60f1442a77dff5cc2fb210bea7c5","monitor":{"namespace":"sqlite","name":"daily"},"kind":"JobFailed","severity":"critical","since":"2027-01-01T08:45:34Z","message":"Job invoices-manual-1798793133 failed with exit code 1: Error.","exit_code":1,"reason":"Error","suggested_fix":"The program itself gave up. See why with: kubectl logs -n sqlite job/invoices-manual-1798793133"}');
INSERT INTO alerts VALUES('ac82b9205de15ce26c9e10d4de7026bc','sqlite','invoices','warning',1798793135258997,NULL,'{"id":"ac82b9205de15ce26c9e10d4de7026bc","monitor":{"namespace":"sqlite","name":"daily"},"kind":"SuccessRate","severity":"warning","since":"2027-01-01T08:45:35.258997875Z","message":"0 of 1 runs succeeded in 7 days: 0%, where 60% is the least.","exit_code":null,"reason":null,"suggested_fix":null}');
CREATE TABLE receipts (
    alert_id TEXT NOT NULL,
    channel TEXT NOT NULL,
    accepted BIGINT NOT NULL,
    PRIMARY KEY (alert_id, channel)
);
INSERT INTO receipts VALUES('bcde344a8b1fef75574d9e248971387c','sqlite-ops',1798793114532988);
INSERT INTO receipts VALUES('bcde344a8b1fef75574d9e248971387c','sqlite-pager',1798793114536445);
INSERT INTO receipts VALUES('3d06e79725cedc58bd9a4c5a00d6c966','sqlite-ops',1798793122981985);
INSERT INTO receipts VALUES('3d06e79725cedc58bd9a4c5a00d6c966','sqlite-pager',1798793123106323);
INSERT INTO receipts VALUES('bc4c60f1442a77dff5cc2fb210bea7c5','sqlite-ops',1798793135622923);
INSERT INTO receipts VALUES('ac82b9205de15ce26c9e10d4de7026bc','sqlite-ops',1798793135929314);
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    alert_id TEXT NOT NULL,
    channel TEXT NOT NULL,
    alert_key TEXT NOT NULL,
    is_first BIGINT NOT NULL,
    due BIGINT NOT NULL,
    next_try BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    notice TEXT NOT NULL
);
INSERT INTO outbox VALUES(8,'bc4c60f1442a77dff5cc2fb210bea7c5','sqlite-pager','sqlite/invoices/JobFailed',1,1798793134000000,1798793142699471,3,'{"kind":"JobFailed","severity":"critical","resolved":false,"message":"Job invoices-manual-1798793133 failed with exit code 1: Error.","at":"2027-01-01T08:45:34Z","cronjob":{"namespace":"sqlite","name":"invoices"},"monitor":{"namespace":"sqlite","name":"daily"},"context":{"logs":"starting\nthe ledger''s total is 12 € \\ \"unbalanced\"","events":["Normal SuccessfulCreate: Created pod: invoices-manual-1798793133-t75wj","Warning BackoffLimitExceeded: Job has reached the specified backoff limit"],"pod_status":"Pod invoices-manual-1798793133-t75wj is Failed; main: Error, exit code 1","suggested_fix":"The program itself gave up. See why with: kubectl logs -n sqlite job/invoices-manual-1798793133","success_rate":0.0,"last_duration":"1s","exit_code":1,"reason":"Error"}}');
CREATE TABLE channels (
    name TEXT NOT NULL PRIMARY KEY,
    deliveries TEXT,
    trial TEXT
);
INSERT INTO channels VALUES('sqlite-ops','{"sent":5,"last_sent":"2027-01-01T08:45:35.929314375Z","failed":0,"last_failed":null,"last_error":null,"consecutive_failures":0,"bucket":{"spent":1.693608704,"at":"2027-01-01T08:45:35.929314375Z"},"rests_until":"2027-01-01T08:45:35.929314375Z"}','{"at":"2027-01-01T08:45:30.023905985Z","error":null,"uid":"45b18b2d-2904-47c8-b50d-9cb811e9467e","generation":1}');
INSERT INTO channels VALUES('sqlite-pager','{"sent":3,"last_sent":"2027-01-01T08:45:28.682228453Z","failed":3,"last_failed":"2027-01-01T08:45:38.699471082Z","last_error":"the server answered 503 Service Unavailable","consecutive_failures":3,"bucket":{"spent":1.0,"at":"2027-01-01T08:45:28.682228453Z"},"rests_until":"2027-01-01T08:45:42.699471082Z"}',NULL);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('runs',7);
INSERT INTO sqlite_sequence VALUES('outbox',9);
CREATE INDEX runs_by_cronjob ON runs (namespace, name, started, id, ended, succeeded);
CREATE INDEX runs_by_job ON runs (namespace, name, job_name, started, id);
CREATE INDEX runs_by_start ON runs (started);
CREATE INDEX alerts_by_start ON alerts (since, id, severity);
CREATE INDEX alerts_by_cronjob ON alerts (namespace, name, since, id);
CREATE INDEX alerts_by_end ON alerts (resolved);
CREATE INDEX outbox_by_turn ON outbox (channel, attempts, id, next_try);
CREATE INDEX outbox_by_key ON outbox (channel, alert_key, id, due, next_try);
CREATE INDEX outbox_by_alert ON outbox (alert_id, channel, attempts, is_first);
COMMIT;
