//! The process's Prometheus metrics. None has a label for a CR, whose number has no bound.

use std::sync::LazyLock;
use std::time::Duration;

use orkestra_core::schema::TypeRef;
use prometheus::core::Collector;
use prometheus::{
    GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Opts, Registry, TextEncoder,
};

/// The metrics are global, so that a reload resets no counter.
pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const OPERATOR: [&str; 2] = ["crd", "operator"];
const SECONDS: [f64; 13] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0];
const VALID: &str = "the names and labels of the metrics are valid and distinct";

pub struct Metrics {
    registry: Registry,
    reconciles: IntCounterVec,
    reconcile_seconds: HistogramVec,
    activations: IntCounterVec,
    activation_seconds: HistogramVec,
    requeues: IntCounterVec,
    queue_seconds: HistogramVec,
    emitted: IntCounterVec,
    coalesced: IntCounterVec,
    observed: IntCounterVec,
    reviews: IntCounterVec,
    review_seconds: HistogramVec,
    pub requests: IntCounterVec,
    pub watch_restarts: IntCounterVec,
    pub leader_transitions: IntCounter,
    pub reloads: IntCounterVec,
}

/// One operator's series. All are created at its start, or `rate()` would miss their first increment.
pub struct OperatorMetrics {
    pub successes: IntCounter,
    pub errors: IntCounter,
    pub reconcile_seconds: Histogram,
    pub activations: IntCounter,
    pub activation_seconds: Histogram,
    pub retries: IntCounter,
    pub conflicts: IntCounter,
    pub scheduled: IntCounter,
    pub queue_seconds: Histogram,
    pub emitted_normal: IntCounter,
    pub emitted_warnings: IntCounter,
    pub coalesced: IntCounter,
    pub observed: IntCounter,
}

/// The gauges of one scrape, which are read off the operators that run at that moment.
#[derive(Default)]
pub struct Gauges(Vec<(&'static str, GaugeVec)>);

/// The value of the label `crd`.
pub fn crd_label(type_ref: &TypeRef) -> String {
    format!("{}/{}", type_ref.api_version, type_ref.kind)
}

fn registered<M: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<M>) -> M {
    let metric = metric.expect(VALID);
    registry.register(Box::new(metric.clone())).expect(VALID);
    metric
}

impl Metrics {
    pub fn count_review(&self, operator: &str, webhook: &str, is_allowed: bool, took: Duration) {
        self.reviews
            .with_label_values(&[operator, webhook, if is_allowed { "allowed" } else { "refused" }])
            .inc();
        self.review_seconds.with_label_values(&[operator, webhook]).observe(took.as_secs_f64());
    }

    fn new() -> Self {
        let registry = Registry::new();
        #[cfg(target_os = "linux")]
        registry
            .register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))
            .expect(VALID);
        let counter = |name: &str, help: &str, labels: &[&str]| {
            registered(&registry, IntCounterVec::new(Opts::new(name, help), labels))
        };
        let by_operator = |name, help, more: &[&str]| counter(name, help, &[&OPERATOR, more].concat());
        let seconds = |name: &str, help: &str| {
            let options = HistogramOpts::new(name, help).buckets(SECONDS.into());
            registered(&registry, HistogramVec::new(options, &OPERATOR))
        };
        let reloads = counter("orkestra_reloads_total", "Attempts to load changed files.", &["result"]);
        for result in ["success", "invalid", "forbidden", "failed"] {
            reloads.with_label_values(&[result]);
        }
        Self {
            reconciles: by_operator("controller_reconcile_total", "Reconciles.", &["result"]),
            reconcile_seconds: seconds("controller_reconcile_duration_seconds", "How long a reconcile took."),
            activations: by_operator("controller_crd_activation_total", "Starts of an operator.", &[]),
            activation_seconds: seconds(
                "controller_crd_activation_latency_seconds",
                "How long an operator waited for its kind and its caches.",
            ),
            requeues: by_operator(
                "controller_requeue_total",
                "Reconciles that asked for another.",
                &["reason"],
            ),
            queue_seconds: seconds("controller_queue_wait_seconds", "How long a CR waited for a worker."),
            emitted: by_operator("controller_events_emitted_total", "Events that were created.", &["type"]),
            coalesced: by_operator(
                "controller_events_coalesced_total",
                "Repeats that were counted on an Event, and queued Events that a newer one replaced.",
                &[],
            ),
            observed: by_operator(
                "controller_events_observed_total",
                "Events that matched a subscription.",
                &[],
            ),
            reviews: counter(
                "orkestra_webhook_reviews_total",
                "Answers of the webhooks.",
                &["operator", "webhook", "result"],
            ),
            review_seconds: registered(
                &registry,
                HistogramVec::new(
                    HistogramOpts::new("orkestra_webhook_duration_seconds", "How long a webhook took.")
                        .buckets(SECONDS.into()),
                    &["operator", "webhook"],
                ),
            ),
            requests: counter(
                "orkestra_requests_total",
                "Requests to the API server; the code is 0 if there was no answer.",
                &["verb", "code"],
            ),
            watch_restarts: counter(
                "orkestra_watch_restarts_total",
                "Watches that were opened again before their time.",
                &["kind", "reason"],
            ),
            leader_transitions: registered(
                &registry,
                IntCounter::new(
                    "orkestra_leader_transitions_total",
                    "Times that this process took the Lease.",
                ),
            ),
            reloads,
            registry,
        }
    }

    pub fn of(&self, operator: &str, type_ref: &TypeRef) -> OperatorMetrics {
        let crd = crd_label(type_ref);
        let own = [crd.as_str(), operator];
        let with = |counters: &IntCounterVec, value| counters.with_label_values(&[&crd, operator, value]);
        OperatorMetrics {
            successes: with(&self.reconciles, "success"),
            errors: with(&self.reconciles, "error"),
            reconcile_seconds: self.reconcile_seconds.with_label_values(&own),
            activations: self.activations.with_label_values(&own),
            activation_seconds: self.activation_seconds.with_label_values(&own),
            retries: with(&self.requeues, "error"),
            conflicts: with(&self.requeues, "conflict"),
            scheduled: with(&self.requeues, "scheduled"),
            queue_seconds: self.queue_seconds.with_label_values(&own),
            emitted_normal: with(&self.emitted, "Normal"),
            emitted_warnings: with(&self.emitted, "Warning"),
            coalesced: self.coalesced.with_label_values(&own),
            observed: self.observed.with_label_values(&own),
        }
    }

    /// Everything, in Prometheus' text format.
    pub fn text(&self, gauges: &Gauges) -> String {
        let mut families = self.registry.gather();
        families.extend(gauges.0.iter().flat_map(|(_, gauge)| gauge.collect()));
        TextEncoder::new().encode_to_string(&families).unwrap_or_default()
    }
}

impl Gauges {
    pub fn set(&mut self, name: &'static str, help: &str, labels: &[(&str, &str)], value: impl Into<f64>) {
        let (keys, values): (Vec<_>, Vec<_>) = labels.iter().copied().unzip();
        let at = self.0.iter().position(|(known, _)| *known == name).unwrap_or_else(|| {
            self.0.push((name, GaugeVec::new(Opts::new(name, help), &keys).expect(VALID)));
            self.0.len() - 1
        });
        self.0[at].1.with_label_values(&values).set(value.into());
    }
}
