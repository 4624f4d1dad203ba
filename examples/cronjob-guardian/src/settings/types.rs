//! The validated settings, as the rest of Guardian reads them.

use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, Clone)]
pub struct Settings {
    /// The namespaces to watch. Empty means all.
    pub namespaces: Vec<String>,
    /// The CronJobs in these namespaces are never monitored.
    pub ignored_namespaces: Vec<String>,
    /// Where a channel's Secret may be. `*` means anywhere, and empty means Guardian's own namespace.
    pub secret_namespaces: Vec<String>,
    /// The namespaces whose monitors may select CronJobs in other namespaces. `*` means all.
    pub cross_namespace_monitors: Vec<String>,
    /// A label selector for the AlertChannels that this install uses and reports on. Empty means all.
    pub channel_selector: String,
    /// A prefix for each alert's key at PagerDuty, so that clusters can share a service.
    pub cluster_name: Option<String>,
    pub pagerduty_url: String,
    pub scheduler: Scheduler,
    pub storage: Storage,
    pub history: History,
    pub rate_limits: RateLimits,
    /// Whether the page and the REST API are served.
    pub ui_enabled: bool,
    /// Every setting that may be shown, nested as in the file.
    pub shown: serde_json::Value,
}

#[derive(Debug, Clone)]
pub struct Scheduler {
    pub dead_man_switch_interval: Duration,
    pub sla_recalculation_interval: Duration,
    pub prune_interval: Duration,
    pub startup_grace_period: Duration,
    pub stuck_after: Duration,
}

#[derive(Debug, Clone)]
pub struct Storage {
    pub database: Database,
    pub log_storage_enabled: bool,
    pub event_storage_enabled: bool,
    pub max_log_size_kb: u32,
    /// 0 means as long as the run is kept.
    pub log_retention_days: u32,
}

#[derive(Debug, Clone)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(Server),
    Mysql(Server),
}

#[derive(Debug, Clone)]
pub struct Server {
    pub host: String,
    pub port: u16,
    pub database: String,
    pub username: String,
    pub password: Password,
    pub ssl_mode: SslMode,
    /// The authority that signed the server's certificate, if the system does not know it.
    pub ssl_root_cert: Option<PathBuf>,
    pub max_open_conns: u32,
    pub conn_max_lifetime: Duration,
    pub conn_max_idle_time: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Default)]
pub struct Password(pub String);

impl std::fmt::Debug for Password {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("[redacted]")
    }
}

#[derive(Debug, Clone)]
pub struct History {
    pub default_days: u32,
    pub max_days: u32,
}

#[derive(Debug, Clone)]
pub struct RateLimits {
    pub max_alerts_per_minute: u32,
    pub burst_limit: u32,
    pub default_suppress_duplicates_for: Duration,
}
