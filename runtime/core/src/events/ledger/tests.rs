use super::*;
use crate::schema::{self, TypeRef};
use crate::{Reads, well_known};

const SENDER: Sender<'_> = Sender { operator: "db", instance: "test" };

/// A ledger, a clock, and the requests that it has sent.
struct Books {
    ledger: Ledger,
    cr: Object,
    now: Timestamp,
    sent: Vec<Dispatch>,
}

impl Books {
    fn new(ledger: Ledger) -> Self {
        let kind = schema::built_in(&TypeRef { api_version: "v1".into(), kind: "ConfigMap".into() }).unwrap();
        let text = r#"{"metadata":{"name":"a","namespace":"n","uid":"u","generation":1}}"#;
        let cr = Object::decode(&kind, text, &Reads::default()).unwrap();
        Self { ledger, cr, now: "2030-01-01T00:00:00Z".parse().unwrap(), sent: Vec::new() }
    }

    /// A new ledger that has read back all that this one sent.
    fn restarted(&self) -> Self {
        let mut history = History::default();
        for (version, dispatch) in self.sent.iter().enumerate() {
            let mut event = dispatch.body.clone();
            event["metadata"]["resourceVersion"] = (version + 1).to_string().into();
            history.record(&event);
        }
        Self::new(Ledger::resume(history))
    }

    fn record(&mut self, events: &[(&str, &str)], eventful: bool) {
        let holding: Vec<_> =
            events.iter().map(|(name, message)| Holding::new(name, false, name, message)).collect();
        let (cr, now) = (&self.cr, self.now);
        self.ledger.record(Occasion {
            gated: false,
            cr,
            holding: &holding,
            eventful,
            succeeded: true,
            has_record: true,
            now,
        });
    }

    fn pass(&mut self, events: &[(&str, &str)], eventful: bool) {
        self.record(events, eventful);
        self.flush(Delivery::Settled);
    }

    fn flush(&mut self, first: Delivery) {
        let mut delivery = first;
        while let Some(dispatch) = self.ledger.dispatch(&self.cr, SENDER, self.now) {
            self.ledger.settle(&dispatch, delivery, &self.cr, self.now);
            if delivery == Delivery::Settled {
                self.sent.push(dispatch);
            }
            delivery = Delivery::Settled;
        }
    }

    fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
        self.flush(Delivery::Settled);
    }

    fn messages(&self) -> Vec<&str> {
        self.sent.iter().filter(|sent| sent.raises.is_none()).map(|sent| &*sent.event.message).collect()
    }

    fn counts(&self) -> Vec<u32> {
        self.sent.iter().filter_map(|sent| sent.raises).collect()
    }
}

#[test]
fn a_new_message_generation_or_spell_is_news() {
    let mut books = Books::new(Ledger::default());
    books.pass(&[("Failed", "a")], true);
    books.pass(&[("Failed", "a")], true);
    books.pass(&[("Failed", "b")], true);
    books.pass(&[], true);
    books.pass(&[("Failed", "b")], true);
    books.cr.generation += 1;
    books.pass(&[("Failed", "b")], true);
    assert_eq!(books.messages(), ["a", "b", "b", "b"]);
}

#[test]
fn repeats_raise_the_count_after_a_gap_that_grows_to_half_an_hour() {
    let mut books = Books::new(Ledger::default());
    books.pass(&[("Failed", "a")], true);
    let mut gaps = Vec::new();
    for _ in 0..10 {
        books.pass(&[("Failed", "a")], true);
        let gap = books.ledger.next_due().unwrap().duration_since(books.now).as_secs();
        gaps.push(gap);
        books.wait(gap);
    }
    assert_eq!(gaps, [10, 20, 40, 80, 160, 320, 640, 1280, 1800, 1800]);
    assert_eq!(books.counts(), (2..12).collect::<Vec<_>>());
}

#[test]
fn quiet_passes_and_ceased_events_raise_nothing() {
    let mut books = Books::new(Ledger::default());
    books.pass(&[("Ready", "r"), ("Failed", "f")], true);
    books.pass(&[("Ready", "r"), ("Failed", "f")], false);
    assert_eq!(books.ledger.next_due(), None);
    books.pass(&[("Failed", "f")], true);
    books.pass(&[], true);
    assert_eq!(books.ledger.next_due(), None);
}

#[test]
fn a_burst_is_bounded_and_ends_with_the_newest() {
    let mut books = Books::new(Ledger::default());
    for n in 1..=100 {
        books.pass(&[("Tick", &n.to_string())], true);
    }
    assert_eq!(books.messages().len(), 20);
    assert_eq!(books.ledger.slowed(books.now), Some("Tick"));
    books.wait(4);
    assert_eq!(books.messages().len(), 20);
    books.wait(1);
    assert_eq!(books.messages()[19..], ["20", "100"]);
    assert_eq!(books.ledger.next_due(), None);
}

#[test]
fn delayed_news_that_ceased_is_not_written_after_its_successor() {
    let mut books = Books::new(Ledger::default());
    for n in 0..21 {
        books.pass(&[("Failed", &format!("f{n}"))], true);
    }
    books.pass(&[("Ready", "ready")], true);
    books.wait(5);
    assert_eq!(books.messages()[20..], ["f20", "ready"]);
}

#[test]
fn a_failed_write_is_retried_under_the_same_name() {
    let mut books = Books::new(Ledger::default());
    books.record(&[("Failed", "a")], true);
    let first = books.ledger.dispatch(&books.cr, SENDER, books.now).unwrap().name;
    books.flush(Delivery::Failed);
    books.record(&[("Ready", "b")], true);
    books.wait(1);
    assert_eq!(books.messages(), ["a", "b"]);
    assert_eq!(books.sent[0].name, first);
}

#[test]
fn an_expired_event_comes_back_marked_as_a_repeat() {
    let mut books = Books::new(Ledger::default());
    books.pass(&[("Failed", "a")], true);
    books.pass(&[("Failed", "a")], true);
    books.now += FIRST_REPEAT_GAP;
    books.flush(Delivery::Expired);
    assert_eq!(books.sent[1].body["metadata"]["annotations"][well_known::REPEAT], "true");
    assert_ne!(books.sent[0].name, books.sent[1].name);
}

#[test]
fn after_a_restart_only_what_was_overtaken_is_told_again() {
    let mut books = Books::new(Ledger::default());
    books.pass(&[("Always", "always"), ("Ready", "ready")], true);
    let mut quiet = books.restarted();
    quiet.pass(&[("Always", "always"), ("Ready", "ready")], false);
    assert!(quiet.sent.is_empty());

    books.pass(&[("Always", "always"), ("Failed", "failed")], true);
    let mut recovered = books.restarted();
    recovered.pass(&[("Always", "always"), ("Ready", "ready")], false);
    assert_eq!(recovered.messages(), ["ready"]);
}

#[test]
fn a_missing_event_is_news_unless_the_status_is_older_than_an_events_life() {
    for (minutes, restores) in [(59, false), (61, true)] {
        let mut books = Books::new(Ledger::resume(History::default()));
        books.cr.status_written = Some(books.now - SignedDuration::from_mins(minutes));
        books.pass(&[("Ready", "ready")], false);
        assert_eq!(books.sent.iter().map(|sent| sent.restores).collect::<Vec<_>>(), [restores]);
    }
}
