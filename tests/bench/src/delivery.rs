//! What it costs to deliver pending Events to a webhook: requests, CPU and memory for each, memory with many
//! subscribers, and the time to recover from a short outage.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::sleep;
use std::time::{Duration, Instant};

use http::Method;
use orkestra_tests::{Answer, Webhook, eventually, json, operator};

use crate::cluster::{Cluster, on_a_new_plane};
use crate::runner::Process;
use crate::{Figures, Programs};

const SIZES: [usize; 2] = [1_000, 10_000];
const SUBJECTS: usize = 100;
/// The program counts as idle after this long without a request.
const QUIET: Duration = Duration::from_secs(3);

const CROWD: usize = 500;
const SLOW_ANSWER: Duration = Duration::from_secs(1);
const SLOW_TIME: Duration = Duration::from_secs(30);
/// More than the first reconcile of every CR makes, so that the peak includes the end of those.
const CROWD_CALLS: usize = 60_000;

const OUTAGE: Duration = Duration::from_secs(1);
const OUTAGE_EVENTS: usize = 20;

const PAGER: &str = r#"
observe: {events: {failed: {reason: Failed}}}
reconcile:
  onReconcile:
    external:
      - name: page
        forEach: {field: .events.failed.pending, as: event}
        method: POST
        url: $WEBHOOK
        body: '{{ dict "cr" .metadata.name "id" .event.id "message" .event.message }}'"#;

/// How the webhook answers, and what it has seen.
#[derive(Default)]
struct Endpoint {
    is_down: bool,
    delay: Duration,
    failed: usize,
    delivered: HashSet<String>,
    last_delivery: Option<Instant>,
}

/// The program with its subscribers, and their webhook.
struct Setup<'a> {
    process: Process,
    cluster: &'a Cluster<'a>,
    endpoint: Arc<Mutex<Endpoint>>,
    _webhook: Webhook,
}

impl<'a> Setup<'a> {
    fn start(programs: &Programs, cluster: &'a Cluster<'a>, subscribers: usize) -> Self {
        let endpoint = Arc::new(Mutex::new(Endpoint::default()));
        let shared = endpoint.clone();
        let webhook = Webhook::start(move |hit| {
            let delay = shared.lock().unwrap().delay;
            sleep(delay);
            let mut endpoint = shared.lock().unwrap();
            if endpoint.is_down {
                endpoint.failed += 1;
                return Answer::new(503, "");
            }
            if endpoint.delivered.insert(hit.body.clone()) {
                endpoint.last_delivery = Some(Instant::now());
            }
            Answer::ok("")
        });
        cluster.create("test.orkestra.dev/v1/Widget", "w", subscribers, |_| json!({}));
        let katalog = operator("Widget", &PAGER.replace("$WEBHOOK", &webhook.url));
        let (process, _) = programs.start(cluster, &katalog, &["--namespace", "$NS"]);
        let setup = Self { process, cluster, endpoint, _webhook: webhook };
        setup.wait_until_idle();
        setup
    }

    fn endpoint(&self) -> MutexGuard<'_, Endpoint> {
        self.endpoint.lock().unwrap()
    }

    fn record(&self, number: usize, subject: usize) {
        let namespace = &self.cluster.test.namespace;
        let event = json!({
            "metadata": {"name": format!("e{number}")},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": format!("p{subject}")},
            "type": "Warning",
            "reason": "Failed",
            "message": format!("failure {number}: the database did not answer within its deadline"),
        });
        let path = self.cluster.test.path("v1/Event", "");
        self.cluster.test.plane.request(Method::POST, &path, "application/json", &event).unwrap();
    }

    /// Gives up only when deliveries stop.
    fn wait_for_deliveries(&self, count: usize) {
        let mut seen = 0;
        while seen < count {
            seen = eventually("more deliveries", || {
                let now = self.endpoint().delivered.len();
                if now > seen { Ok(now) } else { Err(format!("{now} of {count}")) }
            });
        }
    }

    /// Returns the number of requests so far.
    fn wait_until_idle(&self) -> usize {
        let mut before = self.cluster.requests().len();
        loop {
            sleep(QUIET);
            let now = self.cluster.requests().len();
            if now == std::mem::replace(&mut before, now) {
                return now;
            }
        }
    }
}

fn cost(setup: &Setup<'_>, size: usize, is_backlog: bool) -> Figures {
    let (requests, cpu, rss) =
        (setup.cluster.requests().len(), setup.process.cpu(), setup.process.peak_rss());
    setup.endpoint().is_down = is_backlog;
    (1..size).for_each(|number| setup.record(number, number % SUBJECTS));
    if is_backlog {
        setup.wait_until_idle();
        setup.endpoint().is_down = false;
    }
    // A new subject is tried at once, which saves waiting for the backoff.
    setup.record(size, SUBJECTS);
    setup.wait_for_deliveries(size);
    let (requests, peak, events) =
        (setup.wait_until_idle() - requests, setup.process.peak_rss(), size as f64);
    Figures::from([
        ("requests each", requests as f64 / events),
        ("CPU each, ms", (setup.process.cpu() - cpu) * 1e3 / events),
        ("memory each, KB", (peak - rss) * 1e3 / events),
        ("peak RSS, MB", peak),
    ])
}

fn crowd(setup: &Setup<'_>) -> Figures {
    let idle = setup.process.peak_rss();
    setup.endpoint().delay = SLOW_ANSWER;
    (0..CROWD).for_each(|number| setup.record(number, number % SUBJECTS));
    sleep(SLOW_TIME);
    setup.endpoint().delay = Duration::ZERO;
    setup.wait_for_deliveries(CROWD_CALLS);
    Figures::from([("RSS before the Events, MB", idle), ("peak RSS, MB", setup.process.peak_rss())])
}

fn outage(setup: &Setup<'_>, subjects: usize) -> Figures {
    setup.endpoint().is_down = true;
    let began = Instant::now();
    for number in 0..OUTAGE_EVENTS {
        setup.record(number, number % subjects);
        let due = began + OUTAGE.mul_f64((number + 1) as f64 / OUTAGE_EVENTS as f64);
        sleep(due.saturating_duration_since(Instant::now()));
    }
    let ended = Instant::now();
    setup.endpoint().is_down = false;
    setup.wait_for_deliveries(OUTAGE_EVENTS);
    let Endpoint { failed, last_delivery, .. } = *setup.endpoint();
    Figures::from([
        ("failed calls", failed as f64),
        ("all delivered after, s", (last_delivery.unwrap() - ended).as_secs_f64()),
    ])
}

/// Runs each case on a new control plane.
pub fn measure(programs: &Programs) -> Figures {
    let mut figures = Figures::default();
    let mut run = |title: &str, subscribers, case: &dyn Fn(&Setup<'_>) -> Figures| {
        figures.add_all(title, on_a_new_plane(|cluster| case(&Setup::start(programs, cluster, subscribers))));
    };
    for (title, is_backlog) in [("Healthy", false), ("Backlog", true)] {
        for size in SIZES {
            run(&format!("{title}, {size} Events"), 1, &|setup| cost(setup, size, is_backlog));
        }
    }
    run(&format!("{CROWD} CRs"), CROWD, &crowd);
    for subjects in [1, OUTAGE_EVENTS] {
        run(&format!("An outage, {subjects} subjects"), 1, &|setup| outage(setup, subjects));
    }
    figures
}
