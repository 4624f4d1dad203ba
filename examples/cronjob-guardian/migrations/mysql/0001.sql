-- Times are microseconds since 1970 in UTC, and truth is 0 or 1. Names are bytes, so that case counts.
-- MySQL cannot undo half a migration, so every statement must be harmless when it is repeated.

CREATE TABLE IF NOT EXISTS dossiers (
    namespace VARBINARY(255) NOT NULL,
    name VARBINARY(255) NOT NULL,
    revision BIGINT NOT NULL,
    body LONGTEXT NOT NULL,
    PRIMARY KEY (namespace, name)
) ENGINE = InnoDB CHARACTER SET utf8mb4;

CREATE TABLE IF NOT EXISTS runs (
    id BIGINT AUTO_INCREMENT PRIMARY KEY,
    namespace VARBINARY(255) NOT NULL,
    name VARBINARY(255) NOT NULL,
    cronjob_uid VARBINARY(255) NOT NULL,
    job_name VARBINARY(255) NOT NULL,
    job_uid VARBINARY(255) NOT NULL UNIQUE,
    started BIGINT NOT NULL,
    ended BIGINT NOT NULL,
    succeeded BIGINT NOT NULL,
    exit_code BIGINT,
    reason LONGTEXT,
    suggested_fix LONGTEXT,
    is_retry BIGINT NOT NULL,
    retry_of LONGTEXT,
    -- Statistics and counts read nothing but this index.
    INDEX runs_by_cronjob (namespace, name, started, id, ended, succeeded),
    INDEX runs_by_job (namespace, name, job_name, started, id),
    INDEX runs_by_start (started)
) ENGINE = InnoDB CHARACTER SET utf8mb4;

CREATE TABLE IF NOT EXISTS run_details (
    run_id BIGINT PRIMARY KEY,
    logs LONGBLOB,
    events LONGTEXT NOT NULL,
    FOREIGN KEY (run_id) REFERENCES runs (id) ON DELETE CASCADE
) ENGINE = InnoDB CHARACTER SET utf8mb4;

CREATE TABLE IF NOT EXISTS alerts (
    id VARBINARY(255) NOT NULL PRIMARY KEY,
    namespace VARBINARY(255) NOT NULL,
    name VARBINARY(255) NOT NULL,
    severity VARBINARY(255) NOT NULL,
    since BIGINT NOT NULL,
    resolved BIGINT,
    body LONGTEXT NOT NULL,
    INDEX alerts_by_start (since, id, severity),
    INDEX alerts_by_cronjob (namespace, name, since, id),
    INDEX alerts_by_end (resolved)
) ENGINE = InnoDB CHARACTER SET utf8mb4;

CREATE TABLE IF NOT EXISTS receipts (
    alert_id VARBINARY(255) NOT NULL,
    channel VARBINARY(255) NOT NULL,
    accepted BIGINT NOT NULL,
    PRIMARY KEY (alert_id, channel)
) ENGINE = InnoDB CHARACTER SET utf8mb4;

CREATE TABLE IF NOT EXISTS outbox (
    id BIGINT AUTO_INCREMENT PRIMARY KEY,
    alert_id VARBINARY(255) NOT NULL,
    channel VARBINARY(255) NOT NULL,
    alert_key VARBINARY(512) NOT NULL,
    is_first BIGINT NOT NULL,
    due BIGINT NOT NULL,
    next_try BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    notice LONGTEXT NOT NULL,
    INDEX outbox_by_turn (channel, attempts, id, next_try),
    INDEX outbox_by_key (channel, alert_key, id, due, next_try),
    INDEX outbox_by_alert (alert_id, channel, attempts, is_first)
) ENGINE = InnoDB CHARACTER SET utf8mb4;

CREATE TABLE IF NOT EXISTS channels (
    name VARBINARY(255) NOT NULL PRIMARY KEY,
    deliveries LONGTEXT,
    trial LONGTEXT
) ENGINE = InnoDB CHARACTER SET utf8mb4;
