//! Replicas of the program that elect a leader.

use crate::{Launch, Running, Test, eventually};

const LEASE: &str = "leader";

impl Launch {
    /// A replica in the test's namespace, with this host name and the account `$NS-name`. No name may
    /// begin with another.
    pub fn replica(name: &str, arguments: &[&str]) -> Self {
        let election =
            ["--namespace", "$NS", "--leader-elect", "--lease-namespace", "$NS", "--lease-name", LEASE];
        Self {
            user: format!("$NS-{name}"),
            variables: vec![("HOSTNAME".into(), name.into())],
            ..Self::with(&[&election, arguments].concat())
        }
    }
}

impl<'a> Test<'a> {
    /// Starts the program, and waits until its caches are warm and it has logged this.
    #[track_caller]
    pub fn launch_until(&self, launch: &Launch, message: &str) -> Running<'a> {
        let running = self.launch(launch);
        running.started();
        running.says(message);
        running
    }

    /// Waits until the Lease names one of these replicas, and returns its position.
    #[track_caller]
    pub fn leader_among(&self, names: &[&str]) -> usize {
        eventually(&format!("one of {names:?} to hold the Lease"), || {
            let lease = self.get("coordination.k8s.io/v1/Lease", LEASE).unwrap_or_default();
            let holder = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
            names.iter().position(|name| holder.starts_with(name)).ok_or_else(|| lease["spec"].to_string())
        })
    }
}

impl Running<'_> {
    /// [`Self::writes`], but for those of the election.
    pub fn work(&self) -> Vec<String> {
        self.writes().into_iter().filter(|write| write.split(' ').nth(1) != Some("leases")).collect()
    }
}
