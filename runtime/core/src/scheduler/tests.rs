//! The scheduler on a manual clock. Each test plays the driver, and says how each reconcile ends.
//!
//! This file is a test target of its own, so that it can compile its operators from Katalogs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use orkestra_compiler::Program;
use orkestra_core::events::{ActiveEvent, EventWrite, Interest, Observed, WriteResult};
use orkestra_core::reconcile::{Ending, Report};
use orkestra_core::scheduler::{
    ChangeId, Clock, Dependency, ManualClock, ObjectChange, Origin, ReconcileReason as R, Scheduler, WorkItem,
};
use orkestra_core::schema::{self, Kind, TypeRef};
use orkestra_core::{Object, Operator, Pick, Reads, well_known};
use orkestra_functions::NullHost;
use orkestra_katalog::{LoadOptions, load_str};
use serde_json::{Value, json};

const SUCCESS: Ending = Ending::Success { unready: None };
const LIVE: Origin = Origin { is_initial: false, is_shard: false };

fn failure() -> Ending {
    Ending::Failure { error: "broken".into(), retry: true }
}

fn kind(api_version: &str, kind: &str) -> Arc<Kind> {
    schema::built_in(&TypeRef::new(api_version, kind)).unwrap()
}

/// An object of the namespace `n`, whose uid is its name.
fn object(kind: &Arc<Kind>, name: &str, version: u64, mut body: Value) -> Arc<Object> {
    for (key, value) in
        [("name", name), ("uid", name), ("namespace", "n"), ("resourceVersion", &version.to_string())]
    {
        body["metadata"][key] = value.into();
    }
    Arc::new(Object::decode(kind, &body.to_string(), &Reads::whole()).unwrap())
}

fn cr(name: &str, version: u64, generation: i64) -> Arc<Object> {
    object(&kind("apps/v1", "Deployment"), name, version, json!({"metadata": {"generation": generation}}))
}

fn config_map(name: &str, version: u64, owner: &str) -> Arc<Object> {
    let body =
        json!({"metadata": {"labels": {well_known::OWNER_UID: owner}}, "data": {"v": version.to_string()}});
    object(&kind("v1", "ConfigMap"), name, version, body)
}

fn event(version: u64, note: &str) -> Arc<Object> {
    let body =
        json!({"reason": "Down", "note": note, "regarding": {"kind": "Db", "name": "db", "namespace": "n"}});
    object(&kind("events.k8s.io/v1", "Event"), &format!("e{version}"), version, body)
}

fn created(new: Arc<Object>) -> ObjectChange {
    ObjectChange { old: None, new: Some(new) }
}

fn updated(old: Arc<Object>, new: Arc<Object>) -> ObjectChange {
    ObjectChange { old: Some(old), new: Some(new) }
}

struct Driver {
    scheduler: Scheduler<()>,
    operator: Arc<Operator>,
    clock: Arc<ManualClock>,
}

impl Driver {
    /// A scheduler that has not started, for Deployments with this `operatorBox`.
    fn standby(operator_box: &str) -> Self {
        let entry = format!(
            "{{apiTypes: {{group: apps, version: v1, kind: Deployment}}, operatorBox: {operator_box}}}"
        );
        let text = format!("spec: {{crds: {{app: {entry}}}}}");
        let mut program = Program::compile(load_str("k.yaml", &text, &LoadOptions::default()));
        assert_eq!(program.errors(), 0, "{:?}", program.diagnostics);
        let (operator, clock) =
            (program.operators.remove(0), Arc::new(ManualClock::new(Timestamp::UNIX_EPOCH)));
        Self {
            scheduler: Scheduler::new(operator.clone(), kind("apps/v1", "Deployment"), clock.clone()),
            operator,
            clock,
        }
    }

    /// A running one, and the first work item of the CR `a`.
    fn with_cr(operator_box: &str) -> (Self, WorkItem<()>) {
        let mut driver = Self::standby(operator_box);
        driver.scheduler.start(HashMap::new());
        driver.scheduler.cr_changed(&created(cr("a", 1, 1)), LIVE);
        let item = driver.next();
        (driver, item)
    }

    #[track_caller]
    fn next(&mut self) -> WorkItem<()> {
        self.scheduler.next().expect("no work is due")
    }

    /// Moves the clock to the next timer, and returns how many seconds that took.
    #[track_caller]
    fn advance(&mut self) -> f64 {
        let (now, timer) = (self.clock.now(), self.scheduler.next_timer().expect("no timer is set"));
        self.clock.set(timer);
        timer.duration_since(now).as_secs_f64()
    }

    fn end(&mut self, item: WorkItem<()>, ending: Ending) {
        let report = Report { ending, ..Report::new(item.cr.clone()) };
        self.end_with(item, &report, Vec::new());
    }

    /// Hands an item back, and returns the Events that were written.
    fn end_with(
        &mut self,
        mut item: WorkItem<()>,
        report: &Report,
        writes: Vec<ChangeId>,
    ) -> Vec<EventWrite> {
        if item.reasons().is_some() {
            item.complete(report.cr.kind(), report, writes, None);
        }
        let mut written = Vec::new();
        while let Some(write) = item.next_event("test") {
            item.event_written(&write, WriteResult::Stored);
            written.push(write);
        }
        self.scheduler.finish(item);
        written
    }

    fn is_idle(&mut self) -> bool {
        self.scheduler.next().is_none()
    }

    /// Has the running reconcile of `a` read its first subscription.
    fn subscribe(&mut self) -> Vec<Arc<Object>> {
        let topics = self.operator.subscriptions[0]
            .topics(Observed(&event(1, "").value()), &kind("apps/v1", "Deployment"));
        self.scheduler.events(0, &Interest { topics: topics[..1].to_vec(), every: false }, Some(&"a".into()))
    }
}

fn reasons(item: &WorkItem<()>) -> &[R] {
    item.reasons().map_or(&[], |reasons| reasons.listed())
}

#[test]
fn a_standby_queues_nothing_and_starts_with_what_was_edited_meanwhile() {
    let mut driver = Driver::standby("{}");
    let current = json!({"metadata": {"generation": 1}, "status": {"observedGeneration": 1}});
    driver.scheduler.cr_changed(&created(object(&kind("apps/v1", "Deployment"), "a", 1, current)), LIVE);
    driver.scheduler.cr_changed(&created(cr("b", 2, 2)), LIVE);
    driver.scheduler.cr_changed(&created(cr("gone", 3, 1)), LIVE);
    driver.scheduler.cr_changed(&ObjectChange { old: Some(cr("gone", 3, 1)), new: None }, LIVE);
    assert!(driver.is_idle());
    driver.scheduler.start(HashMap::new());
    let [first, second] = [driver.next(), driver.next()];
    assert_eq!([first.cr.name(), second.cr.name()], ["b", "a"]);
    assert!(matches!(reasons(&first), [R::Start]) && driver.is_idle());
}

#[test]
fn failures_back_off_until_the_spec_changes() {
    let (mut driver, mut item) = Driver::with_cr("{}");
    let mut waits = Vec::new();
    for _ in 0..4 {
        driver.end(item, failure());
        waits.push(driver.advance());
        item = driver.next();
        assert!(matches!(reasons(&item), [R::Retry]));
    }
    assert!(waits.windows(2).all(|pair| pair[1] == pair[0] * 2.0), "{waits:?}");

    driver.end(item, failure());
    driver.scheduler.cr_changed(&updated(cr("a", 1, 1), cr("a", 2, 2)), LIVE);
    let item = driver.next();
    assert!(matches!(reasons(&item), [R::Edited(_)]));
    driver.end(item, failure());
    assert_eq!(driver.advance(), waits[0]);
    let item = driver.next();
    driver.end(item, SUCCESS);
    assert_eq!(driver.scheduler.next_timer(), None);
}

#[test]
fn a_gate_does_not_cancel_a_retry() {
    let (mut driver, item) = Driver::with_cr("{}");
    driver.end(item, failure());
    let retry = driver.scheduler.next_timer();
    driver.scheduler.wake(["a".into()], &R::Requested);
    let item = driver.next();
    driver.end(item, Ending::Gated);
    assert!(retry.is_some() && driver.scheduler.next_timer() == retry);
}

#[test]
fn a_reconciles_own_write_does_not_wake_its_cr_but_another_meanwhile_does() {
    for (versions, wakes) in [(&[2][..], false), (&[2, 3], true)] {
        let (mut driver, item) = Driver::with_cr("{}");
        for version in versions {
            let change = updated(config_map("c", version - 1, "a"), config_map("c", *version, "a"));
            driver.scheduler.child_changed(&change, &Reads::whole(), LIVE);
        }
        assert!(driver.is_idle(), "one CR has two reconciles at once");
        let report = Report { ending: SUCCESS, ..Report::new(item.cr.clone()) };
        driver.end_with(item, &report, vec![ChangeId::Written("c".into(), 2)]);
        assert_eq!(
            driver.scheduler.next().is_some_and(|item| matches!(reasons(&item), [R::Child { .. }])),
            wakes
        );
    }
}

#[test]
fn a_change_to_what_nothing_reads_wakes_nobody() {
    let (mut driver, item) = Driver::with_cr("{}");
    driver.end(item, SUCCESS);
    driver.scheduler.cr_changed(&updated(cr("a", 1, 1), cr("a", 2, 1)), LIVE);
    let change = updated(config_map("c", 1, "a"), config_map("c", 2, "a"));
    driver.scheduler.child_changed(&change, &Reads::of(&[&["data", "other"]]), LIVE);
    assert!(driver.is_idle());
}

#[test]
fn after_a_conflict_any_newer_version_wakes_the_cr() {
    let (mut driver, item) = Driver::with_cr("{}");
    driver.end(item, Ending::Stale);
    assert!(driver.is_idle());
    driver.scheduler.cr_changed(&updated(cr("a", 1, 1), cr("a", 2, 1)), LIVE);
    assert_eq!(driver.next().cr.version, 2);
}

#[test]
fn a_cr_follows_what_its_last_reconcile_read_and_a_gated_one_only_adds_to_that() {
    let (mut driver, mut item) = Driver::with_cr("{}");
    let mut followed = Vec::new();
    for (name, ending) in [("x", SUCCESS), ("y", Ending::Gated), ("z", Ending::Gated), ("y", SUCCESS)] {
        driver.scheduler.depend_on(&"a".into(), Dependency::Lookup(0, "n".into(), Pick::Name(name.into())));
        driver.end(item, ending);
        for name in ["x", "y", "z"] {
            driver.scheduler.lookup_changed(0, &created(config_map(name, 1, "")), &Reads::whole());
        }
        item = driver.next();
        followed
            .push(reasons(&item).iter().map(|reason| &reason.object().unwrap().key[2..]).collect::<String>());
    }
    assert_eq!(followed, ["x", "xy", "xz", "y"]);
}

#[test]
fn a_subscriptions_own_gate_filters_its_events_and_replaces_the_operators() {
    let gate = "enqueueGate: {when: [{field: .note, equals: bad}]}";
    let (mut driver, item) =
        Driver::with_cr(&format!("{{observe: {{events: {{db: {{reason: Down, {gate}}}}}}}}}"));
    driver.subscribe();
    driver.end(item, SUCCESS);
    assert!(driver.scheduler.event_changed(0, &created(event(5, "fine")), LIVE, &NullHost).is_none());
    assert!(driver.is_idle());

    let received = driver.scheduler.event_changed(0, &created(event(6, "bad")), LIVE, &NullHost);
    assert_eq!(received.unwrap().woken, ["n/a".into()]);
    assert!(matches!(reasons(&driver.next()), [R::Event { passed_gate: true, .. }]));
    assert_eq!(driver.subscribe().iter().map(|event| event.version).collect::<Vec<_>>(), [6]);
}

#[test]
fn a_lasting_failure_raises_the_count_of_its_one_event() {
    let (mut driver, mut item) = Driver::with_cr("{}");
    let mut written = Vec::new();
    while driver.clock.now() < Timestamp::UNIX_EPOCH + Duration::from_mins(5) {
        let active_events = Some(vec![ActiveEvent::new("Failed", true, "Failed", "broken")]);
        let report = Report { ending: failure(), active_events, ..Report::new(item.cr.clone()) };
        written.extend(driver.end_with(item, &report, Vec::new()));
        driver.advance();
        item = driver.next();
    }
    let counts: Vec<_> = written.iter().map(|write| write.raised_count).collect();
    assert!(counts.len() > 3 && counts[0].is_none() && counts.is_sorted_by(|a, b| a < b), "{counts:?}");
    assert!(written.iter().all(|write| write.name == written[0].name));
}

#[test]
fn the_event_of_a_deleted_cr_is_retried_for_five_minutes() {
    let (mut driver, mut item) = Driver::with_cr("{}");
    let active_events = Some(vec![ActiveEvent::new("Gone", false, "Gone", "gone")]);
    let report = Report { ending: SUCCESS, active_events, ..Report::new(item.cr.clone()) };
    item.complete(report.cr.kind(), &report, Vec::new(), None);
    driver.scheduler.remove(&report.cr);
    loop {
        if let Some(write) = item.next_event("test") {
            item.event_written(&write, WriteResult::Failed);
        }
        if driver.scheduler.finish(item).is_some() {
            break;
        }
        item = driver.scheduler.next().unwrap_or_else(|| {
            driver.advance();
            driver.next()
        });
        assert!(item.is_removed && item.reasons().is_none());
    }
    assert!((300..=360).contains(&driver.clock.now().as_second()), "{}", driver.clock.now());
    assert!(driver.scheduler.cr("a").is_none() && driver.scheduler.next_timer().is_none());
}

#[test]
fn a_cr_that_keeps_writing_is_slowed_except_for_an_edit() {
    let (mut driver, item) = Driver::with_cr("{}");
    let (mut item, mut reconciles) = (Some(item), 0);
    while let Some(next) = item.filter(|_| reconciles < 1000) {
        let report = Report { ending: SUCCESS, wrote: true, again: true, ..Report::new(next.cr.clone()) };
        driver.end_with(next, &report, Vec::new());
        (item, reconciles) = (driver.scheduler.next(), reconciles + 1);
    }
    assert_eq!(reconciles, 51);
    assert!(driver.scheduler.has_pending_reconcile());
    driver.scheduler.cr_changed(&updated(cr("a", 1, 1), cr("a", 2, 2)), LIVE);
    assert!(driver.next().reasons().is_some());
}

#[test]
fn a_cr_that_a_shard_first_sees_after_its_start_may_have_moved() {
    for (origin, has_moved) in [
        (LIVE, false),
        (Origin { is_initial: true, is_shard: true }, false),
        (Origin { is_initial: false, is_shard: true }, true),
    ] {
        let mut driver = Driver::standby("{}");
        driver.scheduler.start(HashMap::new());
        driver.scheduler.cr_changed(&created(cr("a", 1, 1)), origin);
        assert_eq!(driver.next().reasons().unwrap().may_have_moved(), has_moved, "{origin:?}");
    }
}

#[test]
fn many_changes_make_one_reconcile_and_its_timer_replaces_the_earlier_one() {
    let (mut driver, item) = Driver::with_cr("{}");
    let with_timer = |item: &WorkItem<()>, seconds| {
        let wake_at = Timestamp::from_second(seconds).ok();
        Report { ending: SUCCESS, wake_at, ..Report::new(item.cr.clone()) }
    };
    let report = with_timer(&item, 10);
    driver.end_with(item, &report, Vec::new());
    for number in 0..10 {
        driver.scheduler.child_changed(
            &created(config_map(&format!("c{number}"), 1, "a")),
            &Reads::whole(),
            LIVE,
        );
    }
    let item = driver.next();
    let report = with_timer(&item, 60);
    driver.end_with(item, &report, Vec::new());
    assert!(driver.is_idle());
    assert_eq!(driver.advance(), 60.0);
    assert!(matches!(reasons(&driver.next()), [R::Timer]));
}

#[test]
fn the_events_of_a_deleted_cr_go_before_those_of_a_new_one_of_its_name() {
    let says = |cr: &Arc<Object>, message| Report {
        active_events: Some(vec![ActiveEvent::new("Said", false, "Said", message)]),
        ..Report::new(cr.clone())
    };
    let (mut driver, mut item) = Driver::with_cr("{}");
    let old = item.cr.clone();
    item.complete(old.kind(), &says(&old, "old"), Vec::new(), None);
    let write = item.next_event("test").unwrap();
    item.event_written(&write, WriteResult::Failed);
    driver.scheduler.finish(item);

    let mut value = old.value();
    value["metadata"]["uid"] = "new".into();
    let new = Arc::new(Object::decode(old.kind(), &value.to_string(), &Reads::whole()).unwrap());
    driver.scheduler.remove(&old);
    driver.scheduler.cr_changed(&created(new.clone()), LIVE);
    let mut written = Vec::new();
    while written.len() < 2 {
        match driver.scheduler.next() {
            Some(item) => written.extend(driver.end_with(item, &says(&new, "new"), Vec::new())),
            None => drop(driver.advance()),
        }
    }
    assert_eq!(written.iter().map(|write| &*write.event.message).collect::<Vec<_>>(), ["old", "new"]);
}

/// What a reconcile has computed, on a real clock.
const BUSY: Duration = Duration::from_millis(1);

impl Driver {
    /// Does the work of the next millisecond, in which each reconcile writes its status. Returns how many there were.
    fn tick(&mut self, again: bool) -> usize {
        self.clock.set(self.clock.now() + Duration::from_millis(1));
        let items = Vec::from_iter(std::iter::from_fn(|| self.scheduler.next()));
        let count = items.iter().filter(|item| item.reasons().is_some()).count();
        for mut item in items {
            item.busy = BUSY;
            let report = Report { ending: SUCCESS, wrote: true, again, ..Report::new(item.cr.clone()) };
            self.end_with(item, &report, Vec::new());
        }
        count
    }

    fn change_child(&mut self, name: &str) {
        let change = updated(config_map(name, 1, "a"), config_map(name, 2, "a"));
        self.scheduler.child_changed(&change, &Reads::whole(), LIVE);
    }
}

#[test]
fn a_burst_of_changes_shares_a_few_reconciles_and_no_edit_waits_for_it() {
    let (mut driver, item) = Driver::with_cr("{}");
    driver.end(item, SUCCESS);
    let mut reconciles = 0;
    for child in 0..3000 {
        driver.change_child(&format!("c{child}"));
        reconciles += driver.tick(false);
    }
    assert_eq!(reconciles, 9);
    assert!(driver.is_idle() && driver.scheduler.has_pending_reconcile());
    driver.scheduler.cr_changed(&updated(cr("a", 1, 1), cr("a", 2, 2)), LIVE);
    assert_eq!(driver.tick(false), 1);
}

#[test]
fn a_status_that_follows_its_children_for_long_is_not_slowed() {
    for children in [1, 1000] {
        let (mut driver, item) = Driver::with_cr("{}");
        driver.end(item, SUCCESS);
        for change in 0..500 {
            driver.clock.set(driver.clock.now() + Duration::from_millis(200));
            driver.change_child(&format!("c{}", change % children));
            assert_eq!(driver.tick(false), 1, "change {change} of {children} children");
        }
    }
}

#[test]
fn changes_wait_ten_times_as_long_as_the_last_reconcile_has_computed() {
    let (mut driver, mut item) = Driver::with_cr("{}");
    item.busy = Duration::from_millis(70);
    driver.end(item, SUCCESS);
    driver.change_child("c");
    assert!(driver.is_idle());
    assert_eq!(driver.advance(), 0.7);
}

#[test]
fn crs_that_never_settle_share_one_limit_and_an_edit_goes_ahead_of_them() {
    let (mut driver, item) = Driver::with_cr("{}");
    driver.end(item, SUCCESS);
    (0..1000).for_each(|at| driver.scheduler.cr_changed(&created(cr(&format!("l{at}"), 1, 1)), LIVE));
    driver.tick(true);
    driver.scheduler.cr_changed(&updated(cr("a", 1, 1), cr("a", 2, 2)), LIVE);
    let first = [driver.next(), driver.next()];
    assert!(first.iter().any(|item| item.cr.name() == "a"));
    first.into_iter().for_each(|item| driver.end(item, SUCCESS));

    (0..1000).for_each(|_| _ = driver.tick(true));
    assert_eq!((0..1000).map(|_| driver.tick(true)).sum::<usize>(), 100);
}
