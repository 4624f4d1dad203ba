//! What it costs to deliver pending Events to a webhook: requests, CPU and memory for each, memory with many
//! subscribers, and the time to recover from a short outage. It needs Linux.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::sleep;
use std::time::{Duration, Instant};

use http::Method;
use orkestra_tests::*;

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

/// The program with its subscribers, in a namespace of their own, and their webhook.
struct Setup {
    run: Running<'static>,
    t: Test<'static>,
    endpoint: Arc<Mutex<Endpoint>>,
    _webhook: Webhook,
}

impl Setup {
    fn start(subscribers: usize) -> Self {
        let (t, endpoint) = (Test::bare(), Arc::new(Mutex::new(Endpoint::default())));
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
        t.write("katalog.yaml", &operator("Widget", &PAGER.replace("$WEBHOOK", &webhook.url)));
        let run = t.launch(&Launch::with(&["--namespace", "$NS", "--log-level=info"]));
        let names: Vec<_> = (0..subscribers).map(|number| format!("w{number}")).collect();
        names.iter().for_each(|name| drop(t.cr("Widget", name, json!({}))));
        names.iter().for_each(|name| drop(t.ready("Widget", name)));
        let setup = Self { run, t, endpoint, _webhook: webhook };
        setup.wait_until_idle();
        setup
    }

    fn endpoint(&self) -> MutexGuard<'_, Endpoint> {
        self.endpoint.lock().unwrap()
    }

    fn record(&self, number: usize, subject: usize) {
        let namespace = &self.t.namespace;
        let event = json!({
            "metadata": {"name": format!("e{number}")},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": format!("p{subject}")},
            "type": "Warning",
            "reason": "Failed",
            "message": format!("failure {number}: the database did not answer within its deadline"),
        });
        let path = self.t.path("v1/Event", "");
        self.t.plane.request(Method::POST, &path, "application/json", &event).unwrap();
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
        let mut before = self.run.requests().len();
        loop {
            sleep(QUIET);
            let now = self.run.requests().len();
            if now == std::mem::replace(&mut before, now) {
                return now;
            }
        }
    }

    fn proc(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.run.id())).unwrap()
    }

    /// User and system time, in milliseconds.
    fn cpu(&self) -> f64 {
        let stat = self.proc("stat");
        let after_name = stat.rsplit(')').next().unwrap().split_whitespace();
        after_name.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap() * 10.0).sum()
    }

    /// In MB.
    fn peak_rss(&self) -> f64 {
        let status = self.proc("status");
        let kibibytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
        kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6
    }
}

fn cost(size: usize, is_backlog: bool) {
    let setup = Setup::start(1);
    let (requests, cpu, rss) = (setup.run.requests().len(), setup.cpu(), setup.peak_rss());
    setup.endpoint().is_down = is_backlog;
    (1..size).for_each(|number| setup.record(number, number % SUBJECTS));
    if is_backlog {
        setup.wait_until_idle();
        setup.endpoint().is_down = false;
    }
    // A new subject is tried at once, which saves waiting for the backoff.
    setup.record(size, SUBJECTS);
    setup.wait_for_deliveries(size);
    let (requests, peak, events) = (setup.wait_until_idle() - requests, setup.peak_rss(), size as f64);
    println!(
        "| {} | {size} | {:.2} | {:.2} | {:.1} | {peak:.1} |",
        if is_backlog { "Backlog" } else { "Healthy" },
        requests as f64 / events,
        (setup.cpu() - cpu) / events,
        (peak - rss) * 1000.0 / events,
    );
}

fn crowd() {
    let setup = Setup::start(CROWD);
    let idle = setup.peak_rss();
    setup.endpoint().delay = SLOW_ANSWER;
    (0..CROWD).for_each(|number| setup.record(number, number % SUBJECTS));
    sleep(SLOW_TIME);
    let slow = setup.peak_rss();
    setup.endpoint().delay = Duration::ZERO;
    setup.wait_for_deliveries(CROWD_CALLS);
    println!(
        "\nPeak RSS for {CROWD} CRs: {idle:.1} MB idle, {slow:.1} MB with {CROWD} pending Events and a slow webhook, \
         {:.1} MB after {CROWD_CALLS} deliveries",
        setup.peak_rss()
    );
}

fn outage(subjects: usize) {
    let setup = Setup::start(1);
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
    println!("| {subjects} | {failed} | {:.2} |", (last_delivery.unwrap() - ended).as_secs_f64());
}

fn main() {
    println!("| Webhook | Events | Requests each | CPU each, ms | Memory each, KB | Peak RSS, MB |");
    println!("|---|--:|--:|--:|--:|--:|");
    for is_backlog in [false, true] {
        SIZES.into_iter().for_each(|size| cost(size, is_backlog));
    }
    crowd();
    println!("\n| Subjects | Calls during the outage | All delivered after, s |\n|--:|--:|--:|");
    [1, OUTAGE_EVENTS].into_iter().for_each(outage);
}
