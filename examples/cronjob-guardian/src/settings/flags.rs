//! The settings that Guardian itself reads. A flag's name is also its key in the file, and its comment is its help.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::parsers::{self as parse, Names};
use super::server::Server;

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Scope")]
pub struct Settings {
    /// Watch only these namespaces; default all
    #[arg(long, alias = "namespace", default_value = "", value_parser = parse::namespaces)]
    pub namespaces: Names,
    /// Never monitor CronJobs in these namespaces
    #[arg(long, default_value = "kube-system,kube-public,kube-node-lease", value_parser = parse::namespaces)]
    pub ignored_namespaces: Names,
    /// Namespaces whose monitors may select CronJobs elsewhere
    #[arg(long, default_value = "*", value_parser = parse::namespaces_or_any)]
    pub cross_namespace_monitors: Names,
    /// Where a channel's Secret may be; default Guardian's own namespace
    #[arg(long, default_value = "", value_parser = parse::namespaces_or_any)]
    pub secret_namespaces: Names,
    /// Use only the AlertChannels with these labels
    #[arg(long, default_value = "", value_parser = parse::selector)]
    pub channel_selector: String,
    #[command(flatten)]
    pub scheduler: Scheduler,
    #[command(flatten)]
    pub rate_limits: RateLimits,
    /// Prefixes each PagerDuty key, so that clusters can share a service
    #[arg(long, value_parser = parse::name)]
    pub cluster_name: Option<String>,
    /// EU accounts use the host `events.eu.pagerduty.com`
    #[arg(long, default_value = "https://events.pagerduty.com/v2/enqueue", value_parser = parse::url)]
    pub pagerduty_url: String,
    #[command(flatten)]
    pub history: History,
    #[command(flatten)]
    pub storage: Storage,
    /// Serve the page and the API
    #[arg(long = "ui.enabled", default_value = "true", help_heading = "HTTP")]
    pub ui_enabled: bool,
    /// Every setting that may be shown, nested as in the file.
    #[arg(skip)]
    pub shown: serde_json::Value,
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Checks")]
pub struct Scheduler {
    /// How often to look for missed and overlong runs
    #[arg(long = "scheduler.dead-man-switch-interval", default_value = "1m", value_parser = parse::interval)]
    pub dead_man_switch_interval: Duration,
    /// How often to check the SLAs
    #[arg(long = "scheduler.sla-recalculation-interval", default_value = "5m", value_parser = parse::interval)]
    pub sla_recalculation_interval: Duration,
    /// How often to delete old history
    #[arg(long = "scheduler.prune-interval", default_value = "1h", value_parser = parse::interval)]
    pub prune_interval: Duration,
    /// How long alerts wait after start-up
    #[arg(long = "scheduler.startup-grace-period", default_value = "30s", value_parser = parse::duration)]
    pub startup_grace_period: Duration,
    /// A Job that cannot start for this long raises an alert
    #[arg(long = "scheduler.stuck-after", default_value = "5m", value_parser = parse::interval)]
    pub stuck_after: Duration,
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Alerts")]
pub struct RateLimits {
    /// Across all channels; excess messages wait
    #[arg(long = "rate-limits.max-alerts-per-minute", default_value = "50", value_parser = parse::count::<1, 1_000_000_000>)]
    pub max_alerts_per_minute: u32,
    /// How many may be sent at once
    #[arg(long = "rate-limits.burst-limit", default_value = "10", value_parser = parse::count::<1, 1_000_000_000>)]
    pub burst_limit: u32,
    /// For monitors without `suppressDuplicatesFor`
    #[arg(long = "rate-limits.default-suppress-duplicates-for", default_value = "1h", value_parser = parse::duration)]
    pub default_suppress_duplicates_for: Duration,
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "History")]
pub struct History {
    /// How long runs are kept, unless a monitor says otherwise
    #[arg(long = "history-retention.default-days", default_value = "30", value_parser = parse::count::<1, 36_500>)]
    pub default_days: u32,
    /// The most that a monitor may ask for
    #[arg(long = "history-retention.max-days", default_value = "90", value_parser = parse::count::<1, 36_500>)]
    pub max_days: u32,
}

#[derive(Debug, Clone, Args)]
pub struct Storage {
    /// Store each run's log, unless a monitor says otherwise
    #[arg(long = "storage.log-storage-enabled", default_value = "false")]
    pub log_storage_enabled: bool,
    /// The same for each run's Events
    #[arg(long = "storage.event-storage-enabled", default_value = "false")]
    pub event_storage_enabled: bool,
    /// How much of a log is stored
    #[arg(long = "storage.max-log-size-kb", default_value = "100", value_parser = parse::count::<1, 10_240>)]
    pub max_log_size_kb: u32,
    /// How long logs are kept; 0 is as long as the run
    #[arg(long = "storage.log-retention-days", default_value = "0", value_parser = parse::count::<0, 36_500>)]
    pub log_retention_days: u32,
    #[arg(skip = Database::Sqlite(PathBuf::new()))]
    pub database: Database,
}

/// The flags that choose a [`Database`]. Those of a [`Server`] are added once for each kind of it.
#[derive(Debug, Args)]
#[command(next_help_heading = "Database")]
pub struct DatabaseChoice {
    /// Which database
    #[arg(long = "storage.type", default_value = "sqlite", value_parser = ["sqlite", "postgres", "mysql"])]
    pub storage_type: String,
    /// The file, which is made if it is missing
    #[arg(long = "storage.sqlite.path", default_value = "guardian.db", value_parser = parse::line)]
    pub sqlite_path: String,
}

#[derive(Debug, Clone)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(Server),
    Mysql(Server),
}
