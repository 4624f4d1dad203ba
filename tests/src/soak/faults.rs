//! The two replicas, and what is done to them.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;

use crate::{Launch, Proxy, Running, Test, Treatment, eventually};

const NAMES: [&str; 2] = ["first", "second"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    KillLeader,
    StopLeader,
    RestartApiServer,
    /// The leader goes on with stale caches, until etcd has compacted what it missed.
    CutWatchesAndCompact,
    EveryRequest(Treatment),
}

impl Fault {
    pub const ALL: [Self; 9] = [
        Self::KillLeader,
        Self::StopLeader,
        Self::RestartApiServer,
        Self::CutWatchesAndCompact,
        Self::EveryRequest(Treatment::Cut),
        Self::EveryRequest(Treatment::Stall),
        Self::EveryRequest(Treatment::Delay(Duration::from_millis(300))),
        Self::EveryRequest(Treatment::Answer(429)),
        Self::EveryRequest(Treatment::Answer(500)),
    ];

    pub fn ends_a_replica(self) -> bool {
        matches!(self, Self::KillLeader | Self::StopLeader)
    }
}

pub struct Replicas<'a> {
    t: &'a Test<'a>,
    running: [Running<'a>; 2],
    proxy: Proxy,
}

impl<'a> Replicas<'a> {
    pub fn start(t: &'a Test<'a>) -> Self {
        let proxy = Proxy::start(t);
        let running = NAMES.map(|name| t.launch(&proxy.carry(Launch::replica(name, &[]))));
        running.iter().for_each(Running::started);
        Self { t, running, proxy }
    }

    pub fn ids(&self) -> Vec<u32> {
        self.running.iter().map(Running::id).collect()
    }

    /// Injects a fault and lifts it. The pause after it is short, so the next may hit the recovery.
    pub fn inject(&mut self, fault: Fault, random: &mut Rng) {
        let [length, pause] = [(); 2].map(|()| Duration::from_millis(random.u64(300..1500)));
        match fault {
            Fault::KillLeader => self.replace_leader("KILL"),
            Fault::StopLeader => self.replace_leader("TERM"),
            Fault::RestartApiServer => self.t.plane.restart(),
            Fault::CutWatchesAndCompact => {
                self.proxy.treat(|asked| if asked.is_watch() { Treatment::Cut } else { Treatment::Forward });
                self.t.plane.expire_history();
            }
            Fault::EveryRequest(treatment) => {
                self.proxy.treat(move |_| treatment);
                sleep(length);
            }
        }
        self.proxy.treat(|_| Treatment::Forward);
        sleep(pause);
    }

    fn replace_leader(&mut self, signal: &str) {
        let leader = &mut self.running[self.t.leader_among(&NAMES)];
        assert_unharmed(leader);
        leader.signal(signal);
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

fn assert_unharmed(replica: &mut Running<'_>) {
    assert!(replica.is_running(), "a replica ended by itself");
    assert!(!replica.log().contains("panicked"), "a replica panicked");
}
