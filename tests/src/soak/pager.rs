//! The webhook that is to get every failure. It is down for longer than Events live, and at other times it
//! fails, hangs or refuses for some of them.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{EVENT_TTL, lock, text};
use crate::{Answer, Hit, Webhook};

/// In periodic outages, the webhook is up, then down, then up for the rest of the period.
const PERIOD: Duration = Duration::from_secs(120);
const UP: Duration = Duration::from_secs(30);
const DOWN: Duration = EVENT_TTL.saturating_add(Duration::from_secs(10));
/// An outage begins with calls that hang.
const HANGING: Duration = Duration::from_secs(5);
/// Longer than the call's timeout.
const HANG: Duration = Duration::from_secs(2);

/// When the webhook is down.
#[derive(Default, Clone, Copy)]
pub enum Outages {
    #[default]
    Constant,
    Periodic(Instant),
    Never,
}

/// A call that was answered with 200.
#[derive(Debug, Clone)]
pub struct Delivery {
    pub message: String,
    pub occurrences: u64,
    pub at: Instant,
}

/// What the webhook has seen, by the Events' ids.
#[derive(Default, Clone)]
pub struct Calls {
    pub delivered: HashMap<String, Vec<Delivery>>,
    pub refused: HashSet<String>,
    pub failed: usize,
    pub hung: usize,
}

#[derive(Default)]
struct State {
    calls: Calls,
    tries: HashMap<String, u32>,
    outages: Outages,
    accepts_all: bool,
}

pub struct Pager {
    webhook: Webhook,
    state: Arc<Mutex<State>>,
}

impl Pager {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let webhook = Webhook::start(move |hit| {
            let status = lock(&shared).answer(hit);
            status.map(|status| Answer::new(status, "")).unwrap_or_else(|| {
                std::thread::sleep(HANG);
                Answer::new(504, "")
            })
        });
        Self { webhook, state }
    }

    pub fn url(&self) -> &str {
        &self.webhook.url
    }

    pub fn calls(&self) -> Calls {
        lock(&self.state).calls.clone()
    }

    pub fn set(&self, outages: Outages) {
        lock(&self.state).outages = outages;
    }

    pub fn accept_all(&self) {
        lock(&self.state).accepts_all = true;
    }
}

impl State {
    /// The status; none for a call that hangs.
    fn answer(&mut self, hit: &Hit) -> Option<u16> {
        let body = hit.json();
        let id = text(&body["id"]).to_owned();
        let status = self.choose(&id, hit.at);
        match status {
            Some(200) => self.calls.delivered.entry(id).or_default().push(Delivery {
                message: text(&body["message"]).into(),
                occurrences: body["occurrences"].as_u64().unwrap_or(1),
                at: hit.at,
            }),
            Some(400) => drop(self.calls.refused.insert(id)),
            Some(_) => self.calls.failed += 1,
            None => self.calls.hung += 1,
        }
        status
    }

    fn choose(&mut self, id: &str, now: Instant) -> Option<u16> {
        if self.accepts_all {
            return Some(200);
        }
        match self.outages {
            Outages::Constant => return Some(503),
            Outages::Periodic(since) => {
                let time = Duration::from_secs((now - since).as_secs() % PERIOD.as_secs());
                if (UP..UP + DOWN).contains(&time) {
                    return (time >= UP + HANGING).then_some(503);
                }
            }
            Outages::Never => {}
        }
        let tries = self.tries.entry(id.into()).or_default();
        *tries += 1;
        match (BuildHasherDefault::<DefaultHasher>::default().hash_one(id) % 20, *tries) {
            (0 | 1, _) => Some(400),
            (2 | 3, ..=2) => Some(500),
            (4, 1) => None,
            _ => Some(200),
        }
    }
}
