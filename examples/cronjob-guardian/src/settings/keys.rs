//! Every setting. The flags, the variables, the file's keys, `--help` and the manual all follow this table.

use super::kind::Kind::{self, *};

pub struct Key {
    pub name: &'static str,
    pub kind: Kind,
    /// As a user would write it; empty if there is none.
    pub default: &'static str,
    pub help: &'static str,
}

const fn key(name: &'static str, kind: Kind, default: &'static str, help: &'static str) -> Key {
    Key { name, kind, default, help }
}

const DAYS: Kind = Count(1, 36_500);
const PORT: Kind = Count(1, 65_535);
const RATE: Kind = Count(1, 1_000_000_000);
const CONNECTIONS: Kind = Count(1, 10_000);
const SSL_MODE: Kind = Choice(&["disable", "prefer", "require", "verify-ca", "verify-full"]);

/// The keys, grouped by their heading in `--help` and the manual.
#[rustfmt::skip]
pub const SECTIONS: &[(&str, &[Key])] = &[
    ("Scope", &[
        key("namespaces", Namespaces, "", "Watch only these namespaces; default all"),
        key("ignored-namespaces", Namespaces, "kube-system,kube-public,kube-node-lease", "Never monitor CronJobs in these namespaces"),
        key("cross-namespace-monitors", NamespacesOrAny, "*", "Namespaces whose monitors may select CronJobs elsewhere"),
        key("secret-namespaces", NamespacesOrAny, "", "Where a channel's Secret may be; default Guardian's own namespace"),
        key("channel-selector", Selector, "", "Use only the AlertChannels with these labels"),
    ]),
    ("Checks", &[
        key("scheduler.dead-man-switch-interval", Interval, "1m", "How often to look for missed runs"),
        key("scheduler.sla-recalculation-interval", Interval, "5m", "How often to check the SLAs"),
        key("scheduler.prune-interval", Interval, "1h", "How often to delete old history"),
        key("scheduler.startup-grace-period", Duration, "30s", "How long alerts wait after start-up"),
        key("scheduler.stuck-after", Interval, "5m", "A Job that cannot start for this long raises an alert"),
    ]),
    ("Alerts", &[
        key("rate-limits.max-alerts-per-minute", RATE, "50", "Across all channels; excess messages wait"),
        key("rate-limits.burst-limit", RATE, "10", "How many may be sent at once"),
        key("rate-limits.default-suppress-duplicates-for", Duration, "1h", "For monitors without `suppressDuplicatesFor`"),
        key("cluster-name", Name, "", "Prefixes each PagerDuty key, so that clusters can share a service"),
        key("pagerduty-url", Url, "https://events.pagerduty.com/v2/enqueue", "EU accounts use the host `events.eu.pagerduty.com`"),
    ]),
    ("History", &[
        key("history-retention.default-days", DAYS, "30", "How long runs are kept, unless a monitor says otherwise"),
        key("history-retention.max-days", DAYS, "90", "The most that a monitor may ask for"),
        key("storage.log-storage-enabled", Switch, "false", "Store each run's log, unless a monitor says otherwise"),
        key("storage.event-storage-enabled", Switch, "false", "The same for each run's Events"),
        key("storage.max-log-size-kb", Count(1, 10_240), "100", "How much of a log is stored"),
        key("storage.log-retention-days", Count(0, 36_500), "0", "How long logs are kept; 0 is as long as the run"),
    ]),
    ("Database", &[
        key("storage.type", Choice(&["sqlite", "postgres", "mysql"]), "sqlite", "Which database"),
        key("storage.sqlite.path", Path, "guardian.db", "The file, which is made if it is missing"),
        key("storage.postgres.host", Text, "", "The server; required"),
        key("storage.postgres.port", PORT, "5432", "Its port"),
        key("storage.postgres.database", Text, "", "A database that exists; required"),
        key("storage.postgres.username", Text, "", "An account that may create tables in it; required"),
        key("storage.postgres.password", Password, "", "Best given as a variable, since other users can read flags"),
        key("storage.postgres.ssl-mode", SSL_MODE, "require", "Whether to encrypt, and what to verify"),
        key("storage.postgres.ssl-root-cert", Path, "", "The PEM file of the CA that signed the server's certificate"),
        key("storage.postgres.pool.max-open-conns", CONNECTIONS, "100", "The most connections at a time"),
        key("storage.postgres.pool.conn-max-lifetime", Interval, "1h", "A connection is replaced at this age"),
        key("storage.postgres.pool.conn-max-idle-time", Interval, "10m", "A connection that is unused for this long is closed"),
        key("storage.mysql.host", Text, "", "The server; required"),
        key("storage.mysql.port", PORT, "3306", "Its port"),
        key("storage.mysql.database", Text, "", "A database that exists; required"),
        key("storage.mysql.username", Text, "", "An account that may create tables in it; required"),
        key("storage.mysql.password", Password, "", "Best given as a variable, since other users can read flags"),
        key("storage.mysql.ssl-mode", SSL_MODE, "prefer", "Whether to encrypt, and what to verify"),
        key("storage.mysql.ssl-root-cert", Path, "", "The PEM file of the CA that signed the server's certificate"),
        key("storage.mysql.pool.max-open-conns", CONNECTIONS, "100", "The most connections at a time"),
        key("storage.mysql.pool.conn-max-lifetime", Interval, "1h", "A connection is replaced at this age"),
        key("storage.mysql.pool.conn-max-idle-time", Interval, "10m", "A connection that is unused for this long is closed"),
    ]),
    ("HTTP", &[
        key("listen", Address, "", "Where to serve the page, API, probes and metrics; default 127.0.0.1:8080, or a free port"),
        key("ui.port", PORT, "", "Short for `listen` on this port of every address"),
        key("ui.enabled", Switch, "true", "Serve the page and the API"),
        key("metrics.secure", Switch, "true", "Beyond loopback, `/metrics` needs a token"),
        key("metrics.cert-path", Path, "", "A folder with a certificate for HTTPS; default self-signed beyond loopback"),
        key("metrics.cert-name", Path, "tls.crt", "The certificate's file in that folder"),
        key("metrics.cert-key", Path, "tls.key", "The key's file in that folder"),
        key("plain-http", Switch, "false", "Serve plain HTTP beyond loopback too, where a mesh or a proxy encrypts the traffic"),
    ]),
    ("Replicas", &[
        key("leader-election.enabled", Switch, "false", "Record and alert only while holding a Lease"),
        key("leader-election.lease-duration", Seconds(2, 3600), "15s", "How long a standby waits for an unresponsive leader"),
        key("leader-election.lease-name", Name, "cronjob-guardian", "The Lease's name"),
        key("leader-election.lease-namespace", Namespace, "", "Its namespace; default Guardian's own"),
    ]),
    ("Cluster and log", &[
        key("kubeconfig", Path, "", "Default `$KUBECONFIG`, `~/.kube/config`, or else the Pod's account"),
        key("context", Text, "", "The context of the kubeconfig"),
        key("dev", Switch, "false", "Start a local control plane, and use that"),
        key("log-level", Choice(&["error", "warn", "info", "debug"]), "info", "The lowest level logged"),
        key("log-format", Choice(&["text", "json"]), "text", "JSON is one object a line"),
    ]),
];

/// Pairs of a key and the flag that `orkestra run` has for it.
pub const FLAG_ALIASES: [(&str, &str); 5] = [
    ("namespaces", "namespace"),
    ("leader-election.enabled", "leader-elect"),
    ("leader-election.lease-duration", "lease-duration"),
    ("leader-election.lease-name", "lease-name"),
    ("leader-election.lease-namespace", "lease-namespace"),
];

const ONE_PORT: &str = "the page, the probes and the metrics share one port; use listen";
const LEASE_TIMES: &str = "it follows from leader-election.lease-duration; set that";
const NO_WEBHOOK: &str = "there is no admission webhook; remove it. For HTTPS, use metrics.cert-path";

/// Keys of iLLeniumStudios/cronjob-guardian that are not supported here, each with what to do instead.
pub const REFUSED: [(&str, &str); 10] = [
    ("probes.bind-address", ONE_PORT),
    ("metrics.bind-address", ONE_PORT),
    ("leader-election.renew-deadline", LEASE_TIMES),
    ("leader-election.retry-period", LEASE_TIMES),
    ("storage.postgres.pool.max-idle-conns", "use storage.postgres.pool.conn-max-idle-time"),
    ("storage.mysql.pool.max-idle-conns", "use storage.mysql.pool.conn-max-idle-time"),
    ("webhook.cert-path", NO_WEBHOOK),
    ("webhook.cert-name", NO_WEBHOOK),
    ("webhook.cert-key", NO_WEBHOOK),
    ("webhook.enable-http2", NO_WEBHOOK),
];

pub fn all() -> impl Iterator<Item = &'static Key> {
    SECTIONS.iter().flat_map(|(_, keys)| *keys)
}

pub fn find(name: &str) -> Option<&'static Key> {
    all().find(|key| key.name == name)
}

/// The names of all keys, including the refused ones.
pub fn names() -> impl Iterator<Item = &'static str> {
    all().map(|key| key.name).chain(REFUSED.map(|(name, _)| name))
}

/// The environment variable of a key: `GUARDIAN_SCHEDULER_PRUNE_INTERVAL` for `scheduler.prune-interval`.
pub fn variable(name: &str) -> String {
    format!("GUARDIAN_{}", name.replace(['.', '-'], "_").to_uppercase())
}

/// Suggests the key that was probably meant: one with a similar spelling, or one that ends with the name.
pub fn nearest(written: &str) -> Option<&'static str> {
    let plain = |name: &str| name.to_lowercase().replace(['.', '-', '_'], "");
    let written = plain(written);
    let distances = all().map(|key| (strsim::damerau_levenshtein(&written, &plain(key.name)), key.name));
    let alike = distances.min().filter(|(distance, _)| *distance <= (written.len() / 4).max(1));
    let misplaced = || all().find(|key| written.len() > 3 && plain(key.name).ends_with(&written));
    alike.map(|(_, name)| name).or_else(|| misplaced().map(|key| key.name))
}
