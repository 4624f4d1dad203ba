//! The fault run: two replicas keep 500 chained CRs right, while those are edited and things break.
//!
//! The seed fixes the sequence of edits and that of faults. How the two interleave is up to the machine.

mod edits;
mod events;
mod faults;
mod memory;
mod oracle;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use http::Method;
use serde_json::Value;

use self::faults::{Fault, Replicas};
use self::memory::Samples;
use crate::{Plane, Test};

const EDIT_PAUSE: Duration = Duration::from_millis(50);
const EXPIRY_PAUSE: Duration = Duration::from_secs(10);
/// Replicas are ended only in this share of the time, so that the last two live long enough to show a leak.
const KILLING_SHARE: f64 = 0.4;

/// Injects every fault once, and goes on until this much time has passed. Panics if anything is wrong.
pub fn run(seed: u64, length: Duration) {
    let launched = Instant::now();
    let plane = Plane::forgetful();
    let t = Test::on(&plane);
    t.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-far}}");
    t.write("katalog.yaml", include_str!("katalog.yaml"));
    let mut random = Rng::with_seed(seed);
    edits::create_missing(&t, &mut random, &edits::KINDS);
    let mut replicas = Replicas::start(&t);
    oracle::wait_until_right(&t);
    println!("the CRs are made and right after {} s", launched.elapsed().as_secs());
    let secrets = oracle::secrets(&t);

    let (began, over) = (Instant::now(), AtomicBool::new(false));
    let (mut edit_count, mut fault_count, mut duplicates) = (0, 0, Vec::new());
    let (survivors, mut samples) = (Mutex::new(Vec::new()), Samples::default());
    thread::scope(|scope| {
        let _end = SetOnDrop(&over);
        let mut editor = random.fork();
        let (t, over, edit_count) = (&t, &over, &mut edit_count);
        scope.spawn(move || {
            repeat(over, EDIT_PAUSE, || *edit_count += u32::from(edits::make(t, &mut editor)))
        });
        scope.spawn(|| repeat(over, EXPIRY_PAUSE, || duplicates.extend(events::expire_superseded(t))));
        scope.spawn(|| repeat(over, Duration::from_secs(1), || samples.take(&lock(&survivors))));
        while fault_count == 0 || began.elapsed() < length {
            let mut round = Fault::ALL.to_vec();
            if fault_count > 0 && began.elapsed() > length.mul_f64(KILLING_SHARE) {
                round.retain(|fault| !fault.ends_a_replica());
                *lock(&survivors) = replicas.ids();
            }
            random.shuffle(&mut round);
            for fault in round {
                println!("{:4} s  {fault:?}", began.elapsed().as_secs());
                replicas.inject(fault, &mut random);
                fault_count += 1;
            }
        }
    });
    let faults_ended = Instant::now();
    // A Gizmo whose Gadget is gone would have no right answer.
    edits::create_missing(&t, &mut random, &edits::KINDS[..2]);
    oracle::wait_until_right(&t);
    println!(
        "seed {seed}: {edit_count} edits and {fault_count} faults in {} s; all was right {:.1} s later",
        (faults_ended - began).as_secs(),
        faults_ended.elapsed().as_secs_f64()
    );
    duplicates.extend(events::duplicates(&events::by_subject(&t).expect("Events can be listed")));
    assert_eq!(duplicates, [""; 0], "these Events were written twice");
    assert!(oracle::secrets(&t) == secrets, "a Secret was generated again");
    replicas.stop();
    if !length.is_zero() {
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
