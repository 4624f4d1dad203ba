//! The two replicas, and what is done to them.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use http::Method;

use crate::{Launch, Proxy, Running, Test, Treatment, eventually, until};

const NAMES: [&str; 2] = ["first", "second"];
const SET_ASIDE: &str = "is set aside";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    KillLeader,
    StopLeader,
    Reload,
    RestartApiServer,
    /// The leader goes on with stale caches, until etcd has compacted what it missed.
    CutWatchesAndCompact,
    EveryRequest(Treatment),
    /// Event writes get a 403, until this other fault has hit the leader with what it could not write.
    ForbidEvents(Option<&'static Self>),
}

impl Fault {
    pub const ALL: [Self; 13] = [
        Self::KillLeader,
        Self::StopLeader,
        Self::Reload,
        Self::RestartApiServer,
        Self::CutWatchesAndCompact,
        Self::EveryRequest(Treatment::Cut),
        Self::EveryRequest(Treatment::Stall),
        Self::EveryRequest(Treatment::Delay(Duration::from_millis(300))),
        Self::EveryRequest(Treatment::Answer(429)),
        Self::EveryRequest(Treatment::Answer(500)),
        Self::ForbidEvents(None),
        Self::ForbidEvents(Some(&Self::Reload)),
        Self::ForbidEvents(Some(&Self::StopLeader)),
    ];

    /// A second wait for the Lease would make the shortest run too long.
    pub const AFTER_FIRST_ROUND: Self = Self::ForbidEvents(Some(&Self::KillLeader));

    /// Whether it would hide a leak.
    pub fn frees_memory(self) -> bool {
        matches!(self, Self::KillLeader | Self::StopLeader | Self::Reload | Self::ForbidEvents(Some(_)))
    }
}

pub struct Replicas<'a> {
    t: &'a Test<'a>,
    running: [Running<'a>; 2],
    proxy: Proxy,
    katalog: String,
    /// The lines about Events that were set aside, from the processes that have ended.
    earlier_reports: Vec<String>,
}

impl<'a> Replicas<'a> {
    pub fn start(t: &'a Test<'a>, webhook: &str) -> Self {
        let katalog = include_str!("katalog.yaml").replace("$WEBHOOK", webhook);
        write_revision(t, &katalog);
        let proxy = Proxy::start(t);
        let running = NAMES.map(|name| t.launch(&proxy.carry(Launch::replica(name, &[]))));
        running.iter().for_each(Running::started);
        Self { t, running, proxy, katalog, earlier_reports: Vec::new() }
    }

    pub fn ids(&self) -> Vec<u32> {
        self.running.iter().map(Running::id).collect()
    }

    /// What all processes so far have logged about Events that they set aside.
    pub fn reports(&self) -> Vec<String> {
        self.running.iter().flat_map(reports).chain(self.earlier_reports.iter().cloned()).collect()
    }

    /// Injects a fault and lifts it. The pause after it is short, so the next may hit the recovery.
    pub fn inject(&mut self, fault: Fault, random: &mut Rng) {
        let [length, pause] = [(); 2].map(|()| Duration::from_millis(random.u64(300..1500)));
        self.cause(fault, length);
        self.proxy.treat(|_| Treatment::Forward);
        sleep(pause);
    }

    fn cause(&mut self, fault: Fault, length: Duration) {
        match fault {
            Fault::KillLeader => self.replace_leader("KILL"),
            Fault::StopLeader => self.replace_leader("TERM"),
            Fault::Reload => self.reload(),
            Fault::RestartApiServer => self.t.plane.restart(),
            Fault::CutWatchesAndCompact => {
                self.proxy.treat(|asked| if asked.is_watch() { Treatment::Cut } else { Treatment::Forward });
                self.t.plane.expire_history();
            }
            Fault::EveryRequest(treatment) => {
                self.proxy.treat(move |_| treatment);
                sleep(length);
            }
            Fault::ForbidEvents(then) => {
                self.proxy.treat(|asked| {
                    match asked.method != Method::GET && asked.uri.contains("/events") {
                        true => Treatment::Answer(403),
                        false => Treatment::Forward,
                    }
                });
                // Long enough for Widgets to fail and recover.
                sleep(length + Duration::from_secs(1));
                if let Some(then) = then {
                    self.cause(*then, length);
                }
            }
        }
    }

    fn reload(&self) {
        let reloads = |replica: &Running<'_>| replica.log().matches(r#""Reloaded""#).count();
        let before = self.running.each_ref().map(reloads);
        write_revision(self.t, &self.katalog);
        for (replica, before) in self.running.iter().zip(before) {
            until("the reload", || reloads(replica) > before);
        }
    }

    fn replace_leader(&mut self, signal: &str) {
        let leader = &mut self.running[self.t.leader_among(&NAMES)];
        assert_unharmed(leader);
        leader.signal(signal);
        self.earlier_reports.extend(reports(leader));
        leader.restart();
        // Until then, the Lease may still name the process that has ended.
        eventually("a successor", || {
            let leads = |replica: &Running<'_>| {
                replica.said("Leading").len() > replica.said("No longer leading").len()
            };
            self.running.iter().any(leads).then_some(()).ok_or_else(|| "none".into())
        });
    }

    /// Also checks that neither has ended by itself.
    pub fn stop(&mut self) {
        for replica in &mut self.running {
            assert_unharmed(replica);
            replica.stop();
        }
    }
}

/// Writes a version that differs only in the webhook's path. No replica may read half of it.
fn write_revision(t: &Test<'_>, katalog: &str) {
    let draft = t.write("draft", &katalog.replace("$REVISION", &fastrand::u64(..).to_string()));
    std::fs::rename(draft, t.folder().join("katalog.yaml")).expect("the file can be replaced");
}

fn reports(replica: &Running<'_>) -> Vec<String> {
    replica.log().lines().filter(|line| line.contains(SET_ASIDE)).map(str::to_owned).collect()
}

fn assert_unharmed(replica: &mut Running<'_>) {
    assert!(replica.is_running(), "a replica ended by itself");
    assert!(!replica.log().contains("panicked"), "a replica panicked");
}
