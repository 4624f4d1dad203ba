//! Which Events one CR is owed: news at once and in order, repeats as a slowly rising count.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::History;
use super::manifest::{self, Draft, Holding, SKIPPED, Sender};
use crate::Object;
use crate::allowance::Allowance;

const NEWS_AT_ONCE: u32 = 20;
const NEWS_INTERVAL: SignedDuration = SignedDuration::from_secs(5);
const FIRST_REPEAT_GAP: SignedDuration = SignedDuration::from_secs(10);
const LAST_REPEAT_GAP: SignedDuration = SignedDuration::from_mins(30);
/// How long the server keeps an Event by default.
const EXPIRY: SignedDuration = SignedDuration::from_hours(1);
const FIRST_RETRY: SignedDuration = SignedDuration::from_millis(250);
const LAST_RETRY: SignedDuration = SignedDuration::from_mins(1);

/// The Events of one CR, told and owed.
#[derive(Debug, Default)]
pub struct Ledger {
    accounts: Vec<Account>,
    /// In order, so that the newest Event in the cluster is also the latest truth.
    outbox: VecDeque<(Draft, Timestamp)>,
    /// Until the first reconcile.
    history: Option<History>,
    /// From a start until a reconcile has succeeded, and so has shown every occurrence that there is.
    is_resuming: bool,
    retry: Option<(Timestamp, SignedDuration)>,
    last_unique: u64,
}

#[derive(Debug)]
struct Account {
    draft: Draft,
    holds: bool,
    allowance: Allowance,
    count: u32,
    stored_count: u32,
    gap: SignedDuration,
    next_raise: Timestamp,
}

/// A finished pass, as far as Events are concerned.
#[derive(Debug, Clone, Copy)]
pub struct Occasion<'a> {
    /// The CR as the reconcile left it.
    pub cr: &'a Object,
    /// The events whose gates held.
    pub holding: &'a [Holding],
    /// Whether the reconcile failed or wrote something; only then does a repeat count.
    pub eventful: bool,
    /// Whether the reconcile succeeded.
    pub succeeded: bool,
    /// Whether a gate held it back, so that it says nothing of the declared events.
    pub gated: bool,
    /// Whether status is written, and so records the occurrences that were told.
    pub has_record: bool,
    /// The time.
    pub now: Timestamp,
}

/// One request that is due.
#[derive(Debug)]
pub struct Dispatch {
    /// The Event's namespace.
    pub namespace: String,
    /// The Event's name.
    pub name: String,
    /// A whole Event, or a merge patch if `raises` is set.
    pub body: Value,
    /// The count that a patch raises the Event to.
    pub raises: Option<u32>,
    /// What it says.
    pub event: Holding,
    /// Whether it only replaces an expired Event, and so goes behind all other work.
    pub restores: bool,
}

/// What became of a [`Dispatch`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// It was stored, or never can be.
    Settled,
    /// The Event to patch is gone.
    Expired,
    /// It may succeed later.
    Failed,
}

impl Ledger {
    /// A ledger that goes on from an earlier run.
    pub fn resume(history: History) -> Self {
        Self { history: Some(history), is_resuming: true, ..Self::default() }
    }

    /// Sorts a reconcile's events into news and repeats, and returns how many Events that has saved.
    pub fn record(&mut self, occasion: Occasion<'_>) -> u64 {
        let Occasion { cr, holding, eventful, succeeded, gated, has_record, now } = occasion;
        let may_have_forgotten = self.is_resuming && !has_record;
        self.is_resuming &= !succeeded;
        let (history, mut saved) = (self.history.take(), 0);
        for account in &mut self.accounts {
            let name = &account.draft.event.name;
            let is_unjudged = gated && name.strip_suffix(SKIPPED) != Some(&cr.type_ref().kind);
            account.holds &= is_unjudged || holding.iter().any(|event| event.name == *name);
        }
        for event in holding {
            let known = self.accounts.iter_mut().find(|account| account.draft.event.name == event.name);
            if let Some(account) = known.filter(|account| account.already_says(event, cr.generation)) {
                let repeats = eventful && event.occurred.is_none();
                account.count = account.count.saturating_add(repeats.into());
                saved += u64::from(repeats);
                continue;
            }
            let unjudged = self.accounts.iter().filter(|account| gated && account.holds);
            let others = holding.iter().chain(unjudged.map(|account| &account.draft.event));
            let others: Vec<_> =
                others.filter(|other| other.name != event.name).map(|other| &*other.name).collect();
            let others_holding = others.join(",");
            let mut draft = Draft {
                event: event.clone(),
                object_name: match event.occurred {
                    Some(time) => manifest::occurrence_name(cr, &event.name, time),
                    None => self.unique_name(cr, now),
                },
                time: now,
                generation: cr.generation,
                others_holding,
                repeat: false,
            };
            if let Some(past) =
                history.as_ref().and_then(|history| history.told(event, holding, cr.generation))
            {
                draft.object_name.clone_from(&past.object_name);
                self.open(draft, past.count);
                continue;
            }
            // Its Event would have expired, so nothing shows that it was told. Every start would tell it again.
            if may_have_forgotten && event.occurred.is_some_and(|time| now.duration_since(time) > EXPIRY) {
                self.open(draft, 1);
                continue;
            }
            draft.repeat = event.occurred.is_none()
                && history.as_ref().is_some_and(|history| history.lacks(event))
                && cr.status_written.is_some_and(|written| now.duration_since(written) > EXPIRY);
            let owed = self.outbox.len() + 1;
            self.post(draft);
            saved += (owed - self.outbox.len()) as u64;
        }
        self.history = history.filter(|_| gated);
        saved
    }

    /// Makes news of every event that holds in the next reconcile, because something else was the last word.
    pub fn retell(&mut self) {
        self.history = None;
        self.accounts.iter_mut().for_each(|account| account.holds = false);
    }

    /// The name and the latest time of each occurrence whose Event is no longer owed.
    pub(crate) fn told_occurrences(&self) -> Vec<(String, Timestamp)> {
        let is_owed =
            |draft: &Draft| self.outbox.iter().any(|(owed, _)| owed.object_name == draft.object_name);
        let told = self.accounts.iter().map(|account| &account.draft).filter(|draft| !is_owed(draft));
        told.filter_map(|draft| draft.event.occurred.map(|time| (draft.event.name.clone(), time))).collect()
    }

    /// When a request is next due.
    pub fn next_due(&self) -> Option<Timestamp> {
        let due = match self.outbox.is_empty() {
            true => self.accounts.iter().filter_map(Account::raise_due).min(),
            false => self.deliverable().map(|(_, due)| *due).min(),
        }?;
        Some(self.retry.map_or(due, |(retry, _)| retry.max(due)))
    }

    /// Whether news is yet to be written.
    pub fn owes_news(&self) -> bool {
        self.outbox.iter().any(|(draft, _)| !draft.repeat)
    }

    /// The name of an event whose news has to wait for its turn.
    pub fn slowed(&self, now: Timestamp) -> Option<&str> {
        self.outbox.iter().find(|(_, due)| *due > now).map(|(draft, _)| &*draft.event.name)
    }

    /// The next request to send, if one is due.
    pub fn dispatch(&self, cr: &Object, sender: Sender<'_>, now: Timestamp) -> Option<Dispatch> {
        self.next_due().filter(|due| *due <= now)?;
        let (draft, raises) = match self.deliverable().find(|(_, due)| *due <= now) {
            Some((draft, _)) => (draft, None),
            None => {
                let account =
                    self.accounts.iter().find(|account| account.raise_due().is_some_and(|due| due <= now))?;
                (&account.draft, Some(account.count))
            }
        };
        Some(Dispatch {
            namespace: manifest::namespace_for(cr).to_owned(),
            name: draft.object_name.clone(),
            body: match raises {
                Some(count) => json!({"series": manifest::series(count, now)}),
                None => draft.manifest(cr, sender),
            },
            raises,
            event: draft.event.clone(),
            restores: draft.repeat && raises.is_none(),
        })
    }

    /// Books the result of a request.
    pub fn settle(&mut self, dispatch: &Dispatch, delivery: Delivery, cr: &Object, now: Timestamp) {
        if delivery == Delivery::Failed {
            let wait = self.retry.map_or(FIRST_RETRY, |(_, wait)| (wait * 2).min(LAST_RETRY));
            self.retry = Some((now + wait, wait));
            return;
        }
        self.retry = None;
        self.outbox.retain(|(draft, _)| draft.object_name != dispatch.name);
        self.outbox.shrink_to_fit();
        let Some(count) = dispatch.raises else { return };
        let object_name = self.unique_name(cr, now);
        let Some(account) =
            self.accounts.iter_mut().find(|account| account.draft.object_name == dispatch.name)
        else {
            return;
        };
        account.stored_count = count;
        account.gap = (account.gap * 2).min(LAST_REPEAT_GAP);
        account.next_raise = now + account.gap;
        if delivery == Delivery::Expired {
            account.draft = Draft { object_name, time: now, repeat: true, ..account.draft.clone() };
            self.outbox.push_back((account.draft.clone(), now));
        }
    }

    /// News may overtake a delayed Event only while that one is still true, and never an occurrence.
    fn deliverable(&self) -> impl Iterator<Item = &(Draft, Timestamp)> {
        let still_true = |draft: &Draft| {
            draft.event.occurred.is_none()
                && self
                    .accounts
                    .iter()
                    .any(|account| account.holds && account.draft.object_name == draft.object_name)
        };
        let barrier = self.outbox.iter().position(|(draft, _)| !still_true(draft));
        self.outbox.iter().take(barrier.map_or(usize::MAX, |at| at + 1))
    }

    fn post(&mut self, draft: Draft) {
        let now = draft.time;
        let same_event = |(queued, _): &(Draft, Timestamp)| queued.event.name == draft.event.name;
        // Newer news takes the place in time of news that is waiting for its turn.
        let waiting = self.outbox.iter().position(|queued| same_event(queued) && queued.1 > now);
        let reserved = waiting.and_then(|at| self.outbox.remove(at)).map(|(_, due)| due);
        if self.outbox.iter().filter(|queued| same_event(queued)).count() >= NEWS_AT_ONCE as usize
            && let Some(oldest) = self.outbox.iter().position(same_event)
        {
            self.outbox.remove(oldest);
        }
        let account = self.open(draft.clone(), if draft.repeat { 2 } else { 1 });
        let due = reserved.unwrap_or_else(|| account.allowance.spend(NEWS_AT_ONCE, NEWS_INTERVAL, now));
        self.outbox.push_back((draft, due));
    }

    fn open(&mut self, draft: Draft, count: u32) -> &mut Account {
        let earlier = self.accounts.iter().position(|account| account.draft.event.name == draft.event.name);
        let allowance = earlier.map(|at| self.accounts.remove(at).allowance).unwrap_or_default();
        let next_raise = draft.time + FIRST_REPEAT_GAP;
        self.accounts.reserve_exact(1);
        self.accounts.push_mut(Account {
            draft,
            holds: true,
            allowance,
            count,
            stored_count: count,
            gap: FIRST_REPEAT_GAP,
            next_raise,
        })
    }

    /// Rises with time, so names sort as they were made; the uid keeps CRs of one name apart.
    fn unique_name(&mut self, cr: &Object, now: Timestamp) -> String {
        let salt = cr.uid.bytes().fold(0_u64, |salt, byte| (salt * 31 + u64::from(byte)) % 997);
        let nanoseconds = u64::try_from(now.as_nanosecond()).unwrap_or(0);
        self.last_unique = (nanoseconds + salt).max(self.last_unique + 1);
        manifest::object_name(cr.name(), self.last_unique)
    }
}

impl Account {
    fn already_says(&self, event: &Holding, generation: i64) -> bool {
        let told = &self.draft;
        if event.occurred.is_some() {
            return told.event.occurred == event.occurred;
        }
        self.holds
            && told.generation == generation
            && told.event.message == event.message
            && told.event.reason == event.reason
    }

    fn raise_due(&self) -> Option<Timestamp> {
        (self.holds && self.count > self.stored_count).then_some(self.next_raise)
    }
}

#[cfg(test)]
mod tests;
