-- Times are microseconds since 1970 in UTC, and truth is 0 or 1.

CREATE TABLE dossiers (
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    revision BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (namespace, name)
);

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
-- Statistics and counts read nothing but this index.
CREATE INDEX runs_by_cronjob ON runs (namespace, name, started, id, ended, succeeded);
CREATE INDEX runs_by_job ON runs (namespace, name, job_name, started, id);
CREATE INDEX runs_by_start ON runs (started);

CREATE TABLE run_details (
    run_id INTEGER PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    logs BLOB,
    events TEXT NOT NULL
);

CREATE TABLE alerts (
    id TEXT NOT NULL PRIMARY KEY,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    severity TEXT NOT NULL,
    since BIGINT NOT NULL,
    resolved BIGINT,
    body TEXT NOT NULL
);
CREATE INDEX alerts_by_start ON alerts (since, id, severity);
CREATE INDEX alerts_by_cronjob ON alerts (namespace, name, since, id);
CREATE INDEX alerts_by_end ON alerts (resolved);

CREATE TABLE receipts (
    alert_id TEXT NOT NULL,
    channel TEXT NOT NULL,
    accepted BIGINT NOT NULL,
    PRIMARY KEY (alert_id, channel)
);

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
CREATE INDEX outbox_by_turn ON outbox (channel, attempts, id, next_try);
CREATE INDEX outbox_by_key ON outbox (channel, alert_key, id, due, next_try);
CREATE INDEX outbox_by_alert ON outbox (alert_id, channel, attempts, is_first);

CREATE TABLE channels (
    name TEXT NOT NULL PRIMARY KEY,
    deliveries TEXT,
    trial TEXT
);
