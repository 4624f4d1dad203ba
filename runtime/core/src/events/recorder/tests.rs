use super::*;
use crate::schema::{self, TypeRef};
use crate::{Reads, well_known};

const REPORTER: Reporter<'_> = Reporter { operator: "db", instance: "test" };

/// A recorder, a clock, and the requests that it has sent.
struct Fixture {
    recorder: Recorder,
    cr: Object,
    now: Timestamp,
    sent: Vec<EventWrite>,
}

impl Fixture {
    fn new(recorder: Recorder) -> Self {
        let kind = schema::built_in(&TypeRef { api_version: "v1".into(), kind: "ConfigMap".into() }).unwrap();
        let text = r#"{"metadata":{"name":"a","namespace":"n","uid":"u","generation":1}}"#;
        let cr = Object::decode(&kind, text, &Reads::default()).unwrap();
        Self { recorder, cr, now: "2030-01-01T00:00:00Z".parse().unwrap(), sent: Vec::new() }
    }

    /// A new recorder that has read back all that this one sent.
    fn restarted(&self) -> Self {
        let mut history = History::default();
        for (version, write) in self.sent.iter().enumerate() {
            let mut event = write.body.clone();
            event["metadata"]["resourceVersion"] = (version + 1).to_string().into();
            history.record(&event);
        }
        Self::new(Recorder::resume(history))
    }

    fn record(&mut self, events: &[(&str, &str)], counts_as_repeat: bool) {
        let active: Vec<_> =
            events.iter().map(|(name, message)| ActiveEvent::new(name, false, name, message)).collect();
        let (cr, now) = (&self.cr, self.now);
        self.recorder.record(Reconciled {
            operator: "db",
            gated: false,
            cr,
            active: &active,
            counts_as_repeat,
            succeeded: true,
            writes_status: true,
            now,
        });
    }

    fn reconcile(&mut self, events: &[(&str, &str)], counts_as_repeat: bool) {
        self.record(events, counts_as_repeat);
        self.flush(WriteResult::Stored);
    }

    fn flush(&mut self, first: WriteResult) {
        let mut result = first;
        while let Some(write) = self.recorder.next_write(&self.cr, REPORTER, self.now) {
            self.recorder.written(&write, result, &self.cr, self.now);
            if result == WriteResult::Stored {
                self.sent.push(write);
            }
            result = WriteResult::Stored;
        }
    }

    fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
        self.flush(WriteResult::Stored);
    }

    fn messages(&self) -> Vec<&str> {
        self.sent.iter().filter(|sent| sent.raised_count.is_none()).map(|sent| &*sent.event.message).collect()
    }

    fn counts(&self) -> Vec<u32> {
        self.sent.iter().filter_map(|sent| sent.raised_count).collect()
    }
}

#[test]
fn a_new_message_generation_or_episode_is_a_new_event() {
    let mut fixture = Fixture::new(Recorder::default());
    fixture.reconcile(&[("Failed", "a")], true);
    fixture.reconcile(&[("Failed", "a")], true);
    fixture.reconcile(&[("Failed", "b")], true);
    fixture.reconcile(&[], true);
    fixture.reconcile(&[("Failed", "b")], true);
    fixture.cr.generation += 1;
    fixture.reconcile(&[("Failed", "b")], true);
    assert_eq!(fixture.messages(), ["a", "b", "b", "b"]);
}

#[test]
fn repeats_raise_the_count_after_a_gap_that_grows_to_half_an_hour() {
    let mut fixture = Fixture::new(Recorder::default());
    fixture.reconcile(&[("Failed", "a")], true);
    let mut gaps = Vec::new();
    for _ in 0..10 {
        fixture.reconcile(&[("Failed", "a")], true);
        let gap = fixture.recorder.next_due().unwrap().duration_since(fixture.now).as_secs();
        gaps.push(gap);
        fixture.wait(gap);
    }
    assert_eq!(gaps, [10, 20, 40, 80, 160, 320, 640, 1280, 1800, 1800]);
    assert_eq!(fixture.counts(), (2..12).collect::<Vec<_>>());
}

#[test]
fn quiet_reconciles_and_ceased_events_raise_nothing() {
    let mut fixture = Fixture::new(Recorder::default());
    fixture.reconcile(&[("Ready", "r"), ("Failed", "f")], true);
    fixture.reconcile(&[("Ready", "r"), ("Failed", "f")], false);
    assert_eq!(fixture.recorder.next_due(), None);
    fixture.reconcile(&[("Failed", "f")], true);
    fixture.reconcile(&[], true);
    assert_eq!(fixture.recorder.next_due(), None);
}

#[test]
fn a_burst_is_bounded_and_ends_with_the_newest() {
    let mut fixture = Fixture::new(Recorder::default());
    for n in 1..=100 {
        fixture.reconcile(&[("Tick", &n.to_string())], true);
    }
    assert_eq!(fixture.messages().len(), 20);
    assert_eq!(fixture.recorder.delayed(fixture.now), Some("Tick"));
    fixture.wait(4);
    assert_eq!(fixture.messages().len(), 20);
    fixture.wait(1);
    assert_eq!(fixture.messages()[19..], ["20", "100"]);
    assert_eq!(fixture.recorder.next_due(), None);
}

#[test]
fn a_delayed_event_that_ceased_is_not_written_after_its_successor() {
    let mut fixture = Fixture::new(Recorder::default());
    for n in 0..21 {
        fixture.reconcile(&[("Failed", &format!("f{n}"))], true);
    }
    fixture.reconcile(&[("Ready", "ready")], true);
    fixture.wait(5);
    assert_eq!(fixture.messages()[20..], ["f20", "ready"]);
}

#[test]
fn a_failed_write_is_retried_under_the_same_name() {
    let mut fixture = Fixture::new(Recorder::default());
    fixture.record(&[("Failed", "a")], true);
    let first = fixture.recorder.next_write(&fixture.cr, REPORTER, fixture.now).unwrap().name;
    fixture.flush(WriteResult::Failed);
    fixture.record(&[("Ready", "b")], true);
    fixture.wait(1);
    assert_eq!(fixture.messages(), ["a", "b"]);
    assert_eq!(fixture.sent[0].name, first);
}

#[test]
fn an_expired_event_comes_back_marked_as_a_repeat() {
    let mut fixture = Fixture::new(Recorder::default());
    fixture.reconcile(&[("Failed", "a")], true);
    fixture.reconcile(&[("Failed", "a")], true);
    fixture.now += FIRST_REPEAT_GAP;
    fixture.flush(WriteResult::Expired);
    assert_eq!(fixture.sent[1].body["metadata"]["annotations"][well_known::REPEAT], "true");
    assert_ne!(fixture.sent[0].name, fixture.sent[1].name);
}

#[test]
fn after_a_restart_only_what_was_overtaken_is_recorded_again() {
    let mut fixture = Fixture::new(Recorder::default());
    fixture.reconcile(&[("Always", "always"), ("Ready", "ready")], true);
    let mut quiet = fixture.restarted();
    quiet.reconcile(&[("Always", "always"), ("Ready", "ready")], false);
    assert!(quiet.sent.is_empty());

    fixture.reconcile(&[("Always", "always"), ("Failed", "failed")], true);
    let mut recovered = fixture.restarted();
    recovered.reconcile(&[("Always", "always"), ("Ready", "ready")], false);
    assert_eq!(recovered.messages(), ["ready"]);
}

#[test]
fn a_missing_event_is_new_unless_the_status_is_older_than_an_events_life() {
    for (minutes, replaces_expired) in [(59, false), (61, true)] {
        let mut fixture = Fixture::new(Recorder::resume(History::default()));
        fixture.cr.status_written = Some(fixture.now - SignedDuration::from_mins(minutes));
        fixture.reconcile(&[("Ready", "ready")], false);
        assert_eq!(
            fixture.sent.iter().map(|sent| sent.replaces_expired).collect::<Vec<_>>(),
            [replaces_expired]
        );
    }
}

#[test]
fn the_events_count_every_occurrence_however_they_are_limited_or_delayed() {
    for seed in 0..20 {
        let (mut random, mut fixture) = (fastrand::Rng::with_seed(seed), Fixture::new(Recorder::default()));
        for n in 0..200 {
            fixture.record(&[("Tick", &n.to_string())], true);
            fixture.now += SignedDuration::from_secs(random.i64(0..4));
            if random.u8(..50) == 0 || seed % 2 == 0 {
                fixture.flush(WriteResult::Stored);
            }
        }
        fixture.wait(3600);
        let annotations = fixture.sent.iter().map(|sent| &sent.body["metadata"]["annotations"]);
        let counts =
            annotations.map(|all| all[well_known::OCCURRENCES].as_str().map_or(1, |n| n.parse().unwrap()));
        assert!(fixture.sent.len() < 200);
        assert_eq!(counts.sum::<u32>(), 200, "seed {seed}");
    }
}

#[test]
fn an_occurrence_keeps_its_id_through_a_restart_and_an_expiry() {
    let identity = |write: &EventWrite| {
        [well_known::ID, well_known::FIRST_TIME].map(|key| write.body["metadata"]["annotations"][key].clone())
    };
    let mut first = Fixture::new(Recorder::default());
    first.reconcile(&[("Failed", "a")], true);
    let mut second = first.restarted();
    (0..2).for_each(|_| second.reconcile(&[("Failed", "a")], true));
    second.now += FIRST_REPEAT_GAP;
    second.flush(WriteResult::Expired);
    second.reconcile(&[], true);
    second.reconcile(&[("Failed", "a")], true);
    assert_eq!(identity(&second.sent[0]), identity(&first.sent[0]));
    assert_ne!(identity(&second.sent[1])[0], identity(&first.sent[0])[0]);
}

#[test]
fn an_occurrence_that_a_late_event_has_overtaken_is_recorded_again_under_its_id() {
    let mut fixture = Fixture::new(Recorder::default());
    fixture.reconcile(&[("Ready", "ready")], true);
    fixture.recorder.record_again();
    (0..2).for_each(|_| fixture.reconcile(&[("Ready", "ready")], false));
    let ids: Vec<_> =
        fixture.sent.iter().map(|sent| &sent.body["metadata"]["annotations"][well_known::ID]).collect();
    assert_eq!(ids, [ids[0]; 2]);
}
