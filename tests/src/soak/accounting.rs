//! Follows each failure that a Widget's status has shown to the webhook, or to a report that names it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use orkestra_core::object::EventKey;
use serde_json::{Value, json};

use super::history::{Event, Failure, History, Past};
use super::pager::{Calls, Pager};
use super::{SUBSCRIBER, text};
use crate::{Test, condition, eventually};

/// What became of the occurrences, and of the Events for them.
#[derive(Debug, Default)]
struct Account {
    occurrences: usize,
    delivered: usize,
    merged: usize,
    set_aside: usize,
    /// Events for failures that never reached status, because that write failed too.
    unshown: usize,
    /// Events that the webhook accepted only after they had expired.
    late: usize,
    duplicates: usize,
    /// The ids of the Events that are set aside.
    named: Vec<String>,
    faults: Vec<String>,
}

/// Waits until everything is accounted for, and then replays what is set aside. `log` returns the lines about that.
pub fn check(t: &Test<'_>, history: &History, pager: &Pager, log: impl Fn() -> Vec<String>) {
    let mut account = Account::default();
    let settled = catch_unwind(AssertUnwindSafe(|| {
        eventually("every failure to be delivered or reported", || {
            std::thread::sleep(Duration::from_secs(1));
            let (calls, log) = (pager.calls(), log());
            account = Account::of(&history.so_far(t), &calls, &log);
            let Account { faults, .. } = &account;
            let first = faults[..faults.len().min(30)].join("\n");
            faults.is_empty().then_some(()).ok_or(format!("{} faults, such as\n{first}", faults.len()))
        });
    }));
    let Account { occurrences, delivered, merged, set_aside, unshown, late, duplicates, named, .. } = account;
    let Calls { failed, hung, refused, .. } = pager.calls();
    let lost = occurrences - delivered - merged - set_aside;
    println!(
        "{occurrences} occurrences: {delivered} delivered, {merged} merged, {set_aside} set aside, {lost} lost"
    );
    println!(
        "{duplicates} duplicates; {late} deliveries after an expiry; {unshown} more failures had only an Event"
    );
    println!("{failed} calls failed and {hung} hung; {} Events were refused", refused.len());
    let gaps = history.so_far(t).conditions.iter().any(|message| message.contains("may have been missed"));
    println!("{} gap was reported", if gaps { "a" } else { "no" });
    settled.unwrap_or_else(|panic| resume_unwind(panic));
    assert!(late > 0 && !named.is_empty(), "no Event outlived its expiry, or none was refused");
    replay(t, pager, &named);
}

/// A report is worth little unless the Event was also kept.
fn replay(t: &Test<'_>, pager: &Pager, ids: &[String]) {
    t.wait("Part", SUBSCRIBER, |cr| condition(cr, "Undelivered")["status"] == "True");
    pager.accept_all();
    t.patch("Part", SUBSCRIBER, json!({"metadata": {"annotations": {"orkestra.orkspace.io/replay": "all"}}}));
    eventually("the replay of what was set aside", || {
        let calls = pager.calls();
        let missing: Vec<_> = ids.iter().filter(|id| !calls.delivered.contains_key(*id)).collect();
        missing.is_empty().then_some(()).ok_or(format!("{missing:?} are missing"))
    });
    t.ready("Part", SUBSCRIBER);
}

/// What became of one Event.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Delivered,
    SetAside,
    Lost,
}

impl Account {
    fn of(past: &Past, calls: &Calls, log: &[String]) -> Self {
        let mut account = Self { occurrences: past.failures.len(), ..Self::default() };
        let warnings = past.events.iter().filter(|event| event.reason == "PartUndelivered");
        let reports: Vec<_> =
            warnings.map(|event| &event.message).chain(&past.conditions).chain(log).collect();
        let mut widgets = BTreeMap::<&str, (Vec<&Failure>, Vec<(&Event, Fate)>)>::new();
        for failure in &past.failures {
            widgets.entry(&failure.widget).or_default().0.push(failure);
        }
        let mut ids = HashSet::new();
        for event in past.events.iter().filter(|event| event.reason == "Failed" && ids.insert(&event.id)) {
            let fate = account.follow(event, calls, &reports);
            account.faults.extend((fate == Fate::Lost).then(|| trace(&event.id, past)));
            widgets.entry(&event.subject).or_default().1.push((event, fate));
        }
        for id in calls.delivered.keys().filter(|id| !ids.contains(id)) {
            account.faults.push(format!("the webhook got {id:?}, which no Event had"));
        }
        for (failures, events) in widgets.into_values() {
            account.match_up(failures, events);
        }
        account
    }

    /// The consumer's half: from an Event to the webhook or a report.
    fn follow(&mut self, event: &Event, calls: &Calls, reports: &[&String]) -> Fate {
        let Event { id, message, occurrences, .. } = event;
        if let Some(deliveries @ [first, ..]) = calls.delivered.get(id).map(Vec::as_slice) {
            self.duplicates += deliveries.len() - 1;
            self.late += usize::from(event.expired.is_some_and(|expired| expired < first.at));
            if (&first.message, &first.occurrences) != (message, occurrences) {
                self.faults.push(format!("{event:?} was delivered as {first:?}"));
            }
            return Fate::Delivered;
        }
        if !reports.iter().any(|report| report.contains(id)) {
            self.faults.push(format!("the Event {id} ({message}) is neither delivered nor reported"));
            return Fate::Lost;
        }
        if !calls.refused.contains(id) {
            self.faults.push(format!("the Event {id} ({message}) is set aside, but was never refused"));
        }
        self.named.push(id.clone());
        Fate::SetAside
    }

    /// The producer's half: from one Widget's occurrences to its Events.
    fn match_up(&mut self, mut failures: Vec<&Failure>, mut events: Vec<(&Event, Fate)>) {
        let lasting: BTreeSet<_> =
            failures.iter().filter(|one| one.is_lasting).map(|one| one.generation).collect();
        // An Event of an earlier leader can be stored late.
        events.sort_by_key(|(event, _)| event.generation);
        let mut previous: Option<&Event> = None;
        for (event, fate) in events {
            let since = previous.map_or(0, |previous| previous.generation);
            if let Some(previous) = previous.filter(|_| since == event.generation && lasting.contains(&since))
            {
                self.faults.push(format!("one occurrence has two ids: {previous:?} and {event:?}"));
            }
            match (take(&mut failures, event.generation, event.generation), fate) {
                (false, _) => self.unshown += 1,
                (true, Fate::Delivered) => self.delivered += 1,
                (true, Fate::SetAside) => self.set_aside += 1,
                (true, Fate::Lost) => {}
            }
            // It may count only what has happened since the Event before it.
            let others = event.occurrences - 1;
            let found = (0..others).take_while(|_| take(&mut failures, since, event.generation)).count();
            self.merged += if fate == Fate::Lost { 0 } else { found };
            // Each generation may also have had a failure that never reached status.
            if others > found as u64 + (event.generation - since) {
                self.faults.push(format!("{event:?} counts more occurrences than there were"));
            }
            previous = Some(event);
        }
        for Failure { widget, generation, .. } in failures {
            self.faults.push(format!("the failure of {widget} at generation {generation} is in no Event"));
        }
    }
}

/// What there is to explain a loss, which another run is unlikely to repeat.
fn trace(id: &str, past: &Past) -> String {
    let events = past.events.iter().filter(|event| event.id == id);
    let events = Vec::from_iter(events.map(|it| (&it.stored, it.is_repeat, it.expired.is_some())));
    let key = json!(EventKey::of(id));
    let mut positions = Vec::from_iter(past.records.iter().map(|record| {
        let record: Value = serde_json::from_str(record).unwrap_or_default();
        let position = &record["part"]["subscriptions"]["failed"];
        let lists = |name: &&str| position[name].as_array().is_some_and(|keys| keys.contains(&key));
        (text(&position["since"]).to_owned(), ["handled", "waiting"].into_iter().find(lists))
    }));
    positions.dedup();
    format!("its Events (stored, repeat, expired): {events:?}; the positions (since, list): {positions:?}")
}

/// Removes the oldest failure within these generations, if there is one.
fn take(failures: &mut Vec<&Failure>, first: u64, last: u64) -> bool {
    let position = failures.iter().position(|failure| (first..=last).contains(&failure.generation));
    position.map(|position| failures.remove(position)).is_some()
}
