//! The fault run: two replicas keep 500 chained CRs right, while those are edited and things break.
//! Each failure of a Widget must also reach a webhook, or be reported.
//!
//! The seed fixes the sequence of edits and that of faults. How the two interleave is up to the machine.

mod accounting;
mod edits;
mod events;
mod faults;
mod history;
mod memory;
mod oracle;
mod pager;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use http::Method;
use orkestra_local::Options;
use serde_json::{Value, json};

use self::faults::{Fault, Replicas};
use self::history::History;
use self::memory::Samples;
use self::pager::{Outages, Pager};
use crate::{Plane, Test, until};

const EDIT_PAUSE: Duration = Duration::from_millis(50);
const FLAP_PAUSE: Duration = Duration::from_millis(300);
/// Longer than a series of faults keeps the subscribers away, since a gap excuses no loss here.
const EVENT_TTL: Duration = Duration::from_secs(45);
/// A Gadget or Gizmo that falls behind for longer than Events live rightly misses them. So from this lag on,
/// edits and faults wait.
const MAX_LAG: Duration = Duration::from_secs(10);
/// The Part that calls the webhook.
const SUBSCRIBER: &str = "pager";
/// Replicas are ended and reloaded only in this share of the time, so that the last two live long enough to show a leak.
const KILLING_SHARE: f64 = 0.4;

/// Injects every fault once, and goes on until this much time has passed. Panics if anything is wrong.
pub fn run(seed: u64, length: Duration) {
    let (launched, is_long) = (Instant::now(), !length.is_zero());
    let plane = Plane::start(Options {
        controller_manager: false,
        kubelet: false,
        compaction: Some(Duration::from_secs(2)),
        // The shortest run is a test, which must not depend on the machine's speed.
        event_ttl: is_long.then_some(EVENT_TTL),
        readable_etcd: true,
        ..Options::default()
    });
    let (t, history, pager) = (Test::on(&plane), History::follow(&plane), Pager::start());
    t.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-far}}");
    t.cr("Part", SUBSCRIBER, json!({}));
    let mut random = Rng::with_seed(seed);
    let mut replicas = Replicas::start(&t, pager.url());
    edits::create_all(&t, &mut random);
    oracle::wait_until_right(&t, &history);
    println!("the CRs are made and right after {} s", launched.elapsed().as_secs());
    let secrets = oracle::secrets(&t);
    events::expire_all(&t, &history);
    edits::exhaust_rate_limit(&t);

    let (began, over) = (Instant::now(), AtomicBool::new(false));
    let (mut edit_count, mut fault_count) = (0, 0);
    let (survivors, mut samples) = (Mutex::new(Vec::new()), Samples::default());
    let keeps_up = || !is_long || history.lag() < MAX_LAG;
    thread::scope(|scope| {
        let _end = SetOnDrop(&over);
        let (mut editor, mut flapper) = (random.fork(), random.fork());
        let (t, over, edit_count) = (&t, &over, &mut edit_count);
        scope.spawn(move || {
            repeat(over, EDIT_PAUSE, || *edit_count += u32::from(keeps_up() && edits::make(t, &mut editor)))
        });
        scope.spawn(move || repeat(over, FLAP_PAUSE, || edits::flap(t, &mut flapper)));
        scope.spawn(|| repeat(over, Duration::from_secs(1), || samples.take(&lock(&survivors))));
        while fault_count == 0 || began.elapsed() < length {
            let mut round = Fault::ALL.to_vec();
            round.extend((fault_count > 0).then_some(Fault::AFTER_FIRST_ROUND));
            if fault_count > 0 && began.elapsed() > length.mul_f64(KILLING_SHARE) {
                round.retain(|fault| !fault.frees_memory());
                *lock(&survivors) = replicas.ids();
            }
            random.shuffle(&mut round);
            for fault in round {
                until("the chain to catch up", keeps_up);
                println!("{:4} s  {fault:?}", began.elapsed().as_secs());
                replicas.inject(fault, &mut random);
                fault_count += 1;
                // The first failures have now waited through some faults, without their Events.
                if fault_count == Fault::ALL.len() / 2 {
                    pager.set(if is_long { Outages::Periodic(Instant::now()) } else { Outages::Never });
                }
            }
        }
    });
    let faults_ended = Instant::now();
    pager.set(Outages::Never);
    // A Gizmo whose Gadget is gone would have no right answer.
    edits::restore_gadgets(&t, &mut random);
    oracle::wait_until_right(&t, &history);
    println!(
        "seed {seed}: {edit_count} edits and {fault_count} faults in {} s; all was right {:.1} s later",
        (faults_ended - began).as_secs(),
        faults_ended.elapsed().as_secs_f64()
    );
    accounting::check(&t, &history, &pager, || replicas.reports());
    events::check_duplicates(&history.so_far(&t));
    assert!(oracle::secrets(&t) == secrets, "a Secret was generated again");
    replicas.stop();
    if is_long {
        samples.check_growth();
    }
}

/// Ends the other threads, also when a fault panics.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn repeat(over: &AtomicBool, pause: Duration, mut act: impl FnMut()) {
    let mut due = Instant::now() + pause;
    while !over.load(Ordering::Relaxed) {
        if Instant::now() >= due {
            act();
            due = Instant::now() + pause;
        }
        thread::sleep(Duration::from_millis(10));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().expect("no thread panics with the lock")
}

/// A request without a body, which may fail because the API server is down.
fn attempt(t: &Test<'_>, method: Method, path: &str) -> Result<Value, (u16, String)> {
    t.plane.request(method, path, "application/json", &Value::Null)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
