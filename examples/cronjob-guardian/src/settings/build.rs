//! Turns checked values into the program's settings and the runtime's arguments.

use std::path::Path;

use super::types::{Database, History, Password, RateLimits, Scheduler, Server, Settings, SslMode, Storage};
use super::values::Values;

pub fn settings(values: &Values) -> Settings {
    Settings {
        namespaces: values.list("namespaces"),
        ignored_namespaces: values.list("ignored-namespaces"),
        secret_namespaces: values.list("secret-namespaces"),
        cross_namespace_monitors: values.list("cross-namespace-monitors"),
        channel_selector: values.text("channel-selector").unwrap_or_default(),
        cluster_name: values.text("cluster-name"),
        pagerduty_url: values.text("pagerduty-url").unwrap_or_default(),
        scheduler: Scheduler {
            dead_man_switch_interval: values.duration("scheduler.dead-man-switch-interval"),
            sla_recalculation_interval: values.duration("scheduler.sla-recalculation-interval"),
            prune_interval: values.duration("scheduler.prune-interval"),
            startup_grace_period: values.duration("scheduler.startup-grace-period"),
            stuck_after: values.duration("scheduler.stuck-after"),
        },
        storage: Storage {
            database: match values.text("storage.type").as_deref() {
                Some("postgres") => Database::Postgres(server(values, "postgres")),
                Some("mysql") => Database::Mysql(server(values, "mysql")),
                _ => Database::Sqlite(values.text("storage.sqlite.path").unwrap_or_default().into()),
            },
            log_storage_enabled: values.is_on("storage.log-storage-enabled"),
            event_storage_enabled: values.is_on("storage.event-storage-enabled"),
            max_log_size_kb: values.count("storage.max-log-size-kb"),
            log_retention_days: values.count("storage.log-retention-days"),
        },
        history: History {
            default_days: values.count("history-retention.default-days"),
            max_days: values.count("history-retention.max-days"),
        },
        rate_limits: RateLimits {
            max_alerts_per_minute: values.count("rate-limits.max-alerts-per-minute"),
            burst_limit: values.count("rate-limits.burst-limit"),
            default_suppress_duplicates_for: values.duration("rate-limits.default-suppress-duplicates-for"),
        },
        ui_enabled: values.is_on("ui.enabled"),
        shown: values.shown(),
    }
}

fn server(values: &Values, database: &str) -> Server {
    let name = |part: &str| format!("storage.{database}.{part}");
    let text = |part: &str| values.text(&name(part)).unwrap_or_default();
    Server {
        host: text("host"),
        port: values.count(&name("port")),
        database: text("database"),
        username: text("username"),
        password: Password(text("password")),
        ssl_mode: match &*text("ssl-mode") {
            "disable" => SslMode::Disable,
            "prefer" => SslMode::Prefer,
            "require" => SslMode::Require,
            "verify-ca" => SslMode::VerifyCa,
            _ => SslMode::VerifyFull,
        },
        ssl_root_cert: values.text(&name("ssl-root-cert")).map(Into::into),
        max_open_conns: values.count(&name("pool.max-open-conns")),
        conn_max_lifetime: values.duration(&name("pool.conn-max-lifetime")),
        conn_max_idle_time: values.duration(&name("pool.conn-max-idle-time")),
    }
}

/// The flags of `orkestra run`.
pub fn runtime_arguments(values: &Values) -> Vec<String> {
    let flag = |flag: &str, key: &str| values.text(key).map(|text| format!("--{flag}={text}"));
    let mut arguments = vec![
        flag("log-level", "log-level"),
        flag("log-format", "log-format"),
        flag("listen", "listen"),
        values.get("ui.port").as_u64().map(|port| format!("--listen=:{port}")),
        (!values.is_on("metrics.secure")).then(|| "--public-metrics".into()),
        values.is_on("plain-http").then(|| "--plain-http".into()),
    ];
    arguments.extend(values.list("namespaces").iter().map(|name| Some(format!("--namespace={name}"))));
    if values.is_on("dev") {
        arguments.push(Some("--dev".into()));
    } else {
        arguments.extend([flag("kubeconfig", "kubeconfig"), flag("context", "context")]);
    }
    if let Some(folder) = values.text("metrics.cert-path") {
        let file = |flag: &str, key: &str| {
            values.text(key).map(|name| format!("--{flag}={}", Path::new(&folder).join(name).display()))
        };
        arguments.extend([file("tls-cert", "metrics.cert-name"), file("tls-key", "metrics.cert-key")]);
    }
    if values.is_on("leader-election.enabled") {
        let seconds = values.duration("leader-election.lease-duration").as_secs();
        arguments.extend([
            Some("--leader-elect".into()),
            Some(format!("--lease-duration={seconds}s")),
            flag("lease-name", "leader-election.lease-name"),
            flag("lease-namespace", "leader-election.lease-namespace"),
        ]);
    }
    arguments.into_iter().flatten().collect()
}

impl Default for Settings {
    fn default() -> Self {
        settings(&Values::default())
    }
}
