
/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */;
/*!40101 SET @OLD_CHARACTER_SET_RESULTS=@@CHARACTER_SET_RESULTS */;
/*!40101 SET @OLD_COLLATION_CONNECTION=@@COLLATION_CONNECTION */;
/*!50503 SET NAMES utf8mb4 */;
/*!40103 SET @OLD_TIME_ZONE=@@TIME_ZONE */;
/*!40103 SET TIME_ZONE='+00:00' */;
/*!40014 SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS, UNIQUE_CHECKS=0 */;
/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;
/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
/*!40111 SET @OLD_SQL_NOTES=@@SQL_NOTES, SQL_NOTES=0 */;
DROP TABLE IF EXISTS `alerts`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `alerts` (
  `id` varbinary(255) NOT NULL,
  `namespace` varbinary(255) NOT NULL,
  `name` varbinary(255) NOT NULL,
  `severity` varbinary(255) NOT NULL,
  `since` bigint NOT NULL,
  `resolved` bigint DEFAULT NULL,
  `body` longtext NOT NULL,
  PRIMARY KEY (`id`),
  KEY `alerts_by_start` (`since`,`id`,`severity`),
  KEY `alerts_by_cronjob` (`namespace`,`name`,`since`,`id`),
  KEY `alerts_by_end` (`resolved`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `alerts` WRITE;
/*!40000 ALTER TABLE `alerts` DISABLE KEYS */;
INSERT INTO `alerts` VALUES (_binary '219c5f170eefa2061fecca9ea7880d4d',_binary 'mysql',_binary 'backup',_binary 'critical',1798793123000000,1798793128000000,'{\"id\":\"219c5f170eefa2061fecca9ea7880d4d\",\"monitor\":{\"namespace\":\"mysql\",\"name\":\"daily\"},\"kind\":\"JobFailed\",\"severity\":\"critical\",\"since\":\"2027-01-01T08:45:23Z\",\"message\":\"Job backup-manual-1798793121 failed with exit code 1: Error.\",\"exit_code\":1,\"reason\":\"Error\",\"suggested_fix\":\"The program itself gave up. See why with: kubectl logs -n mysql job/backup-manual-1798793121\"}');
INSERT INTO `alerts` VALUES (_binary '22d3c0b4bb97bdcad0493266df111b9b',_binary 'mysql',_binary 'invoices',_binary 'critical',1798793137000000,NULL,'{\"id\":\"22d3c0b4bb97bdcad0493266df111b9b\",\"monitor\":{\"namespace\":\"mysql\",\"name\":\"daily\"},\"kind\":\"JobFailed\",\"severity\":\"critical\",\"since\":\"2027-01-01T08:45:37Z\",\"message\":\"Job invoices-manual-1798793135 failed with exit code 1: Error.\",\"exit_code\":1,\"reason\":\"Error\",\"suggested_fix\":\"The program itself gave up. See why with: kubectl logs -n mysql job/invoices-manual-1798793135\"}');
INSERT INTO `alerts` VALUES (_binary '2b9fe7e39a1395ebf0e818be16ec3ca0',_binary 'mysql',_binary 'invoices',_binary 'warning',1798793137527423,NULL,'{\"id\":\"2b9fe7e39a1395ebf0e818be16ec3ca0\",\"monitor\":{\"namespace\":\"mysql\",\"name\":\"daily\"},\"kind\":\"SuccessRate\",\"severity\":\"warning\",\"since\":\"2027-01-01T08:45:37.527423835Z\",\"message\":\"0 of 1 runs succeeded in 7 days: 0%, where 60% is the least.\",\"exit_code\":null,\"reason\":null,\"suggested_fix\":null}');
INSERT INTO `alerts` VALUES (_binary '9e5301b9da7309bf2995f613c788a494',_binary 'mysql',_binary 'stock-sync',_binary 'critical',1798793115584706,NULL,'{\"id\":\"9e5301b9da7309bf2995f613c788a494\",\"monitor\":{\"namespace\":\"mysql\",\"name\":\"frequent\"},\"kind\":\"DeadManTriggered\",\"severity\":\"critical\",\"since\":\"2027-01-01T08:45:15.584706875Z\",\"message\":\"It last succeeded at 2027-01-01T08:45:10Z, and a success was due by 2027-01-01T08:45:15Z. No Job has been started for it.\",\"exit_code\":null,\"reason\":null,\"suggested_fix\":null}');
/*!40000 ALTER TABLE `alerts` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `channels`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `channels` (
  `name` varbinary(255) NOT NULL,
  `deliveries` longtext,
  `trial` longtext,
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `channels` WRITE;
/*!40000 ALTER TABLE `channels` DISABLE KEYS */;
INSERT INTO `channels` VALUES (_binary 'mysql-ops','{\"sent\":5,\"last_sent\":\"2027-01-01T08:45:38.566188112Z\",\"failed\":0,\"last_failed\":null,\"last_error\":null,\"consecutive_failures\":0,\"bucket\":{\"spent\":1.6410667939999999,\"at\":\"2027-01-01T08:45:38.566188112Z\"},\"rests_until\":\"2027-01-01T08:45:38.566188112Z\"}','{\"at\":\"2027-01-01T08:45:31.322167584Z\",\"error\":null,\"uid\":\"09805ebf-f0e4-4eaa-a5f6-ad4326c517ad\",\"generation\":1}');
INSERT INTO `channels` VALUES (_binary 'mysql-pager','{\"sent\":3,\"last_sent\":\"2027-01-01T08:45:30.382402487Z\",\"failed\":3,\"last_failed\":\"2027-01-01T08:45:41.392942319Z\",\"last_error\":\"the server answered 503 Service Unavailable\",\"consecutive_failures\":3,\"bucket\":{\"spent\":1.0,\"at\":\"2027-01-01T08:45:30.382402487Z\"},\"rests_until\":\"2027-01-01T08:45:45.392942319Z\"}',NULL);
/*!40000 ALTER TABLE `channels` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `dossiers`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `dossiers` (
  `namespace` varbinary(255) NOT NULL,
  `name` varbinary(255) NOT NULL,
  `revision` bigint NOT NULL,
  `body` longtext NOT NULL,
  PRIMARY KEY (`namespace`,`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `dossiers` WRITE;
/*!40000 ALTER TABLE `dossiers` DISABLE KEYS */;
INSERT INTO `dossiers` VALUES (_binary 'mysql',_binary 'backup',6,'{\"uid\":\"156c1e03-24c2-45ad-a04e-52e45c343a9f\",\"schedule\":\"0 0 29 2 * UTC\",\"rescheduled_at\":null,\"watched_since\":\"2027-01-01T08:45:06.515464347Z\",\"suspended_since\":null,\"resumed_at\":null,\"gone_since\":null,\"recreated_at\":null,\"forgotten_until\":null,\"last_success\":{\"ended\":\"2027-01-01T08:45:28Z\",\"duration\":\"1s\"},\"last_failure\":{\"ended\":\"2027-01-01T08:45:23Z\",\"duration\":\"2s\"},\"last_cause\":{\"job_name\":\"backup-manual-1798793121\",\"exit_code\":1,\"reason\":\"Error\",\"suggested_fix\":\"The program itself gave up. See why with: kubectl logs -n mysql job/backup-manual-1798793121\"},\"stats\":[{\"days\":1,\"runs\":4,\"successes\":3,\"mean\":1.0,\"p50\":1.0,\"p95\":1.0,\"p99\":1.0,\"max\":1.0},{\"days\":7,\"runs\":4,\"successes\":3,\"mean\":1.0,\"p50\":1.0,\"p95\":1.0,\"p99\":1.0,\"max\":1.0},{\"days\":14,\"runs\":4,\"successes\":3,\"mean\":1.0,\"p50\":1.0,\"p95\":1.0,\"p99\":1.0,\"max\":1.0}],\"stats_are_stale\":false,\"retention\":{\"days\":null,\"log_days\":null,\"purge_after_days\":null},\"alerts\":[],\"announcements\":{\"AlertResolved\":{\"at\":\"2027-01-01T08:45:29.523793345Z\",\"message\":\"JobFailed: A later run has succeeded.\"},\"JobFailed\":{\"at\":\"2027-01-01T08:45:23.827341479Z\",\"message\":\"Job backup-manual-1798793121 failed with exit code 1: Error.\"}}}');
INSERT INTO `dossiers` VALUES (_binary 'mysql',_binary 'invoices',2,'{\"uid\":\"cc074fb7-62f8-45b3-afe3-2db8d7202ac0\",\"schedule\":\"0 0 29 2 * UTC\",\"rescheduled_at\":null,\"watched_since\":\"2027-01-01T08:45:07.686704888Z\",\"suspended_since\":null,\"resumed_at\":null,\"gone_since\":null,\"recreated_at\":null,\"forgotten_until\":null,\"last_success\":null,\"last_failure\":{\"ended\":\"2027-01-01T08:45:37Z\",\"duration\":\"2s\"},\"last_cause\":{\"job_name\":\"invoices-manual-1798793135\",\"exit_code\":1,\"reason\":\"Error\",\"suggested_fix\":\"The program itself gave up. See why with: kubectl logs -n mysql job/invoices-manual-1798793135\"},\"stats\":[{\"days\":1,\"runs\":1,\"successes\":0,\"mean\":null,\"p50\":null,\"p95\":null,\"p99\":null,\"max\":null},{\"days\":7,\"runs\":1,\"successes\":0,\"mean\":null,\"p50\":null,\"p95\":null,\"p99\":null,\"max\":null},{\"days\":14,\"runs\":1,\"successes\":0,\"mean\":null,\"p50\":null,\"p95\":null,\"p99\":null,\"max\":null}],\"stats_are_stale\":false,\"retention\":{\"days\":null,\"log_days\":null,\"purge_after_days\":null},\"alerts\":[{\"alert\":{\"id\":\"22d3c0b4bb97bdcad0493266df111b9b\",\"monitor\":{\"namespace\":\"mysql\",\"name\":\"daily\"},\"kind\":\"JobFailed\",\"severity\":\"critical\",\"since\":\"2027-01-01T08:45:37Z\",\"message\":\"Job invoices-manual-1798793135 failed with exit code 1: Error.\",\"exit_code\":1,\"reason\":\"Error\",\"suggested_fix\":\"The program itself gave up. See why with: kubectl logs -n mysql job/invoices-manual-1798793135\"},\"latest\":\"2027-01-01T08:45:37Z\",\"due\":\"2027-01-01T08:45:37Z\",\"told\":\"2027-01-01T08:45:37.527423835Z\",\"channels\":[\"mysql-ops\",\"mysql-pager\"],\"covered\":[]},{\"alert\":{\"id\":\"2b9fe7e39a1395ebf0e818be16ec3ca0\",\"monitor\":{\"namespace\":\"mysql\",\"name\":\"daily\"},\"kind\":\"SuccessRate\",\"severity\":\"warning\",\"since\":\"2027-01-01T08:45:37.527423835Z\",\"message\":\"0 of 1 runs succeeded in 7 days: 0%, where 60% is the least.\",\"exit_code\":null,\"reason\":null,\"suggested_fix\":null},\"latest\":\"2027-01-01T08:45:37Z\",\"due\":\"2027-01-01T08:45:37.527423835Z\",\"told\":\"2027-01-01T08:45:37.527423835Z\",\"channels\":[\"mysql-ops\"],\"covered\":[]}],\"announcements\":{\"JobFailed\":{\"at\":\"2027-01-01T08:45:37.527423835Z\",\"message\":\"Job invoices-manual-1798793135 failed with exit code 1: Error.\"},\"SLABreached\":{\"at\":\"2027-01-01T08:45:37.527423835Z\",\"message\":\"0 of 1 runs succeeded in 7 days: 0%, where 60% is the least.\"}}}');
INSERT INTO `dossiers` VALUES (_binary 'mysql',_binary 'retired',3,'{\"uid\":\"25a545a2-2734-40b1-b566-983e5f220956\",\"schedule\":\"0 0 29 2 * UTC\",\"rescheduled_at\":null,\"watched_since\":\"2027-01-01T08:45:08.37792814Z\",\"suspended_since\":null,\"resumed_at\":null,\"gone_since\":\"2027-01-01T08:45:32.184960425Z\",\"recreated_at\":null,\"forgotten_until\":null,\"last_success\":{\"ended\":\"2027-01-01T08:45:12Z\",\"duration\":\"1s\"},\"last_failure\":null,\"last_cause\":null,\"stats\":[{\"days\":1,\"runs\":1,\"successes\":1,\"mean\":1.0,\"p50\":1.0,\"p95\":1.0,\"p99\":1.0,\"max\":1.0},{\"days\":7,\"runs\":1,\"successes\":1,\"mean\":1.0,\"p50\":1.0,\"p95\":1.0,\"p99\":1.0,\"max\":1.0},{\"days\":14,\"runs\":1,\"successes\":1,\"mean\":1.0,\"p50\":1.0,\"p95\":1.0,\"p99\":1.0,\"max\":1.0}],\"stats_are_stale\":false,\"retention\":{\"days\":null,\"log_days\":null,\"purge_after_days\":null},\"alerts\":[],\"announcements\":{}}');
INSERT INTO `dossiers` VALUES (_binary 'mysql',_binary 'stock-sync',3,'{\"uid\":\"9e4ae1b5-7576-43ef-8cf4-1fb77bc0b6ee\",\"schedule\":\"0 0 29 2 * UTC\",\"rescheduled_at\":null,\"watched_since\":\"2027-01-01T08:45:09.11624286Z\",\"suspended_since\":null,\"resumed_at\":null,\"gone_since\":null,\"recreated_at\":null,\"forgotten_until\":null,\"last_success\":{\"ended\":\"2027-01-01T08:45:10Z\",\"duration\":\"1s\"},\"last_failure\":null,\"last_cause\":null,\"stats\":[{\"days\":7,\"runs\":1,\"successes\":1,\"mean\":1.0,\"p50\":1.0,\"p95\":1.0,\"p99\":1.0,\"max\":1.0}],\"stats_are_stale\":false,\"retention\":{\"days\":null,\"log_days\":null,\"purge_after_days\":null},\"alerts\":[{\"alert\":{\"id\":\"9e5301b9da7309bf2995f613c788a494\",\"monitor\":{\"namespace\":\"mysql\",\"name\":\"frequent\"},\"kind\":\"DeadManTriggered\",\"severity\":\"critical\",\"since\":\"2027-01-01T08:45:15.584706875Z\",\"message\":\"It last succeeded at 2027-01-01T08:45:10Z, and a success was due by 2027-01-01T08:45:15Z. No Job has been started for it.\",\"exit_code\":null,\"reason\":null,\"suggested_fix\":null},\"latest\":\"2027-01-01T08:45:15Z\",\"due\":\"2027-01-01T08:45:15.584706875Z\",\"told\":\"2027-01-01T08:45:15.584706875Z\",\"channels\":[\"mysql-ops\",\"mysql-pager\"],\"covered\":[]}],\"announcements\":{\"DeadManTriggered\":{\"at\":\"2027-01-01T08:45:15.584706875Z\",\"message\":\"It last succeeded at 2027-01-01T08:45:10Z, and a success was due by 2027-01-01T08:45:15Z. No Job has been started for it.\"}}}');
/*!40000 ALTER TABLE `dossiers` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `outbox`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `outbox` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `alert_id` varbinary(255) NOT NULL,
  `channel` varbinary(255) NOT NULL,
  `alert_key` varbinary(512) NOT NULL,
  `is_first` bigint NOT NULL,
  `due` bigint NOT NULL,
  `next_try` bigint NOT NULL,
  `attempts` bigint NOT NULL,
  `notice` longtext NOT NULL,
  PRIMARY KEY (`id`),
  KEY `outbox_by_turn` (`channel`,`attempts`,`id`,`next_try`),
  KEY `outbox_by_key` (`channel`,`alert_key`,`id`,`due`,`next_try`),
  KEY `outbox_by_alert` (`alert_id`,`channel`,`attempts`,`is_first`)
) ENGINE=InnoDB AUTO_INCREMENT=10 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `outbox` WRITE;
/*!40000 ALTER TABLE `outbox` DISABLE KEYS */;
INSERT INTO `outbox` VALUES (8,_binary '22d3c0b4bb97bdcad0493266df111b9b',_binary 'mysql-pager',_binary 'mysql/invoices/JobFailed',1,1798793137000000,1798793145392942,3,'{\"kind\":\"JobFailed\",\"severity\":\"critical\",\"resolved\":false,\"message\":\"Job invoices-manual-1798793135 failed with exit code 1: Error.\",\"at\":\"2027-01-01T08:45:37Z\",\"cronjob\":{\"namespace\":\"mysql\",\"name\":\"invoices\"},\"monitor\":{\"namespace\":\"mysql\",\"name\":\"daily\"},\"context\":{\"logs\":\"starting\\nthe ledger\'s total is 12 € \\\\ \\\"unbalanced\\\"\",\"events\":[\"Normal SuccessfulCreate: Created pod: invoices-manual-1798793135-cbscp\",\"Warning BackoffLimitExceeded: Job has reached the specified backoff limit\"],\"pod_status\":\"Pod invoices-manual-1798793135-cbscp is Failed; main: Error, exit code 1\",\"suggested_fix\":\"The program itself gave up. See why with: kubectl logs -n mysql job/invoices-manual-1798793135\",\"success_rate\":0.0,\"last_duration\":\"2s\",\"exit_code\":1,\"reason\":\"Error\"}}');
/*!40000 ALTER TABLE `outbox` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `receipts`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `receipts` (
  `alert_id` varbinary(255) NOT NULL,
  `channel` varbinary(255) NOT NULL,
  `accepted` bigint NOT NULL,
  PRIMARY KEY (`alert_id`,`channel`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `receipts` WRITE;
/*!40000 ALTER TABLE `receipts` DISABLE KEYS */;
INSERT INTO `receipts` VALUES (_binary '219c5f170eefa2061fecca9ea7880d4d',_binary 'mysql-ops',1798793124661162);
INSERT INTO `receipts` VALUES (_binary '219c5f170eefa2061fecca9ea7880d4d',_binary 'mysql-pager',1798793124741504);
INSERT INTO `receipts` VALUES (_binary '22d3c0b4bb97bdcad0493266df111b9b',_binary 'mysql-ops',1798793138207254);
INSERT INTO `receipts` VALUES (_binary '2b9fe7e39a1395ebf0e818be16ec3ca0',_binary 'mysql-ops',1798793138566188);
INSERT INTO `receipts` VALUES (_binary '9e5301b9da7309bf2995f613c788a494',_binary 'mysql-ops',1798793116311662);
INSERT INTO `receipts` VALUES (_binary '9e5301b9da7309bf2995f613c788a494',_binary 'mysql-pager',1798793116361317);
/*!40000 ALTER TABLE `receipts` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `run_details`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `run_details` (
  `run_id` bigint NOT NULL,
  `logs` longblob,
  `events` longtext NOT NULL,
  PRIMARY KEY (`run_id`),
  CONSTRAINT `run_details_ibfk_1` FOREIGN KEY (`run_id`) REFERENCES `runs` (`id`) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `run_details` WRITE;
/*!40000 ALTER TABLE `run_details` DISABLE KEYS */;
INSERT INTO `run_details` VALUES (2,_binary 'starting\nthe ledger\'s total is 12 € \\ \"unbalanced\"','[\"Normal SuccessfulCreate: Created pod: retired-manual-1798793111-kxmr5\",\"Normal Completed: Job completed\"]');
INSERT INTO `run_details` VALUES (3,_binary 'starting\nthe ledger\'s total is 12 € \\ \"unbalanced\"','[\"Normal SuccessfulCreate: Created pod: backup-manual-1798793114-hqpdz\",\"Normal Completed: Job completed\"]');
INSERT INTO `run_details` VALUES (4,_binary 'starting\nthe ledger\'s total is 12 € \\ \"unbalanced\"','[\"Normal SuccessfulCreate: Created pod: backup-manual-1798793116-cbbn8\",\"Normal Completed: Job completed\"]');
INSERT INTO `run_details` VALUES (5,_binary 'starting\nthe ledger\'s total is 12 € \\ \"unbalanced\"','[\"Normal SuccessfulCreate: Created pod: backup-manual-1798793121-g6zn5\",\"Warning BackoffLimitExceeded: Job has reached the specified backoff limit\"]');
INSERT INTO `run_details` VALUES (6,_binary 'starting\nthe ledger\'s total is 12 € \\ \"unbalanced\"','[\"Normal SuccessfulCreate: Created pod: backup-manual-1798793127-wpzgj\",\"Normal Completed: Job completed\"]');
INSERT INTO `run_details` VALUES (7,_binary 'starting\nthe ledger\'s total is 12 € \\ \"unbalanced\"','[\"Normal SuccessfulCreate: Created pod: invoices-manual-1798793135-cbscp\",\"Warning BackoffLimitExceeded: Job has reached the specified backoff limit\"]');
/*!40000 ALTER TABLE `run_details` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `runs`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `runs` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `namespace` varbinary(255) NOT NULL,
  `name` varbinary(255) NOT NULL,
  `cronjob_uid` varbinary(255) NOT NULL,
  `job_name` varbinary(255) NOT NULL,
  `job_uid` varbinary(255) NOT NULL,
  `started` bigint NOT NULL,
  `ended` bigint NOT NULL,
  `succeeded` bigint NOT NULL,
  `exit_code` bigint DEFAULT NULL,
  `reason` longtext,
  `suggested_fix` longtext,
  `is_retry` bigint NOT NULL,
  `retry_of` longtext,
  PRIMARY KEY (`id`),
  UNIQUE KEY `job_uid` (`job_uid`),
  KEY `runs_by_cronjob` (`namespace`,`name`,`started`,`id`,`ended`,`succeeded`),
  KEY `runs_by_job` (`namespace`,`name`,`job_name`,`started`,`id`),
  KEY `runs_by_start` (`started`)
) ENGINE=InnoDB AUTO_INCREMENT=8 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `runs` WRITE;
/*!40000 ALTER TABLE `runs` DISABLE KEYS */;
INSERT INTO `runs` VALUES (1,_binary 'mysql',_binary 'stock-sync',_binary '9e4ae1b5-7576-43ef-8cf4-1fb77bc0b6ee',_binary 'stock-sync-manual-1798793109',_binary 'cc9c96ee-22f6-414a-87ee-90a95b309c46',1798793109000000,1798793110000000,1,0,NULL,NULL,0,NULL);
INSERT INTO `runs` VALUES (2,_binary 'mysql',_binary 'retired',_binary '25a545a2-2734-40b1-b566-983e5f220956',_binary 'retired-manual-1798793111',_binary 'f08fc258-520f-48c5-84bc-6de4e6b4a64e',1798793111000000,1798793112000000,1,0,NULL,NULL,0,NULL);
INSERT INTO `runs` VALUES (3,_binary 'mysql',_binary 'backup',_binary '156c1e03-24c2-45ad-a04e-52e45c343a9f',_binary 'backup-manual-1798793114',_binary '8bdba2a9-9e62-43c2-ac9d-b53d50fae542',1798793114000000,1798793115000000,1,0,NULL,NULL,0,NULL);
INSERT INTO `runs` VALUES (4,_binary 'mysql',_binary 'backup',_binary '156c1e03-24c2-45ad-a04e-52e45c343a9f',_binary 'backup-manual-1798793116',_binary '49e367b2-5cc4-4eea-ac95-fcd8eea80cce',1798793117000000,1798793118000000,1,0,NULL,NULL,0,NULL);
INSERT INTO `runs` VALUES (5,_binary 'mysql',_binary 'backup',_binary '156c1e03-24c2-45ad-a04e-52e45c343a9f',_binary 'backup-manual-1798793121',_binary '9bb0478a-22a7-4d71-ba4b-2af26e5e80a5',1798793121000000,1798793123000000,0,1,'Error','The program itself gave up. See why with: kubectl logs -n mysql job/backup-manual-1798793121',0,NULL);
INSERT INTO `runs` VALUES (6,_binary 'mysql',_binary 'backup',_binary '156c1e03-24c2-45ad-a04e-52e45c343a9f',_binary 'backup-manual-1798793127',_binary '93b7e754-0b78-4f10-b61f-7917f1bc2b56',1798793127000000,1798793128000000,1,0,NULL,NULL,0,NULL);
INSERT INTO `runs` VALUES (7,_binary 'mysql',_binary 'invoices',_binary 'cc074fb7-62f8-45b3-afe3-2db8d7202ac0',_binary 'invoices-manual-1798793135',_binary '1da4f7e2-f5c6-4874-9def-32275ec67022',1798793135000000,1798793137000000,0,1,'Error','The program itself gave up. See why with: kubectl logs -n mysql job/invoices-manual-1798793135',0,NULL);
/*!40000 ALTER TABLE `runs` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `schema_versions`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `schema_versions` (
  `version` bigint NOT NULL,
  PRIMARY KEY (`version`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `schema_versions` WRITE;
/*!40000 ALTER TABLE `schema_versions` DISABLE KEYS */;
INSERT INTO `schema_versions` VALUES (1);
/*!40000 ALTER TABLE `schema_versions` ENABLE KEYS */;
UNLOCK TABLES;
/*!40103 SET TIME_ZONE=@OLD_TIME_ZONE */;

/*!40101 SET SQL_MODE=@OLD_SQL_MODE */;
/*!40014 SET FOREIGN_KEY_CHECKS=@OLD_FOREIGN_KEY_CHECKS */;
/*!40014 SET UNIQUE_CHECKS=@OLD_UNIQUE_CHECKS */;
/*!40101 SET CHARACTER_SET_CLIENT=@OLD_CHARACTER_SET_CLIENT */;
/*!40101 SET CHARACTER_SET_RESULTS=@OLD_CHARACTER_SET_RESULTS */;
/*!40101 SET COLLATION_CONNECTION=@OLD_COLLATION_CONNECTION */;
/*!40111 SET SQL_NOTES=@OLD_SQL_NOTES */;

