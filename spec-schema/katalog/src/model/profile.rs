//! `profiles`: named presets, which shadow the built-in ones of the same name.

use serde::{Deserialize, Deserializer};

use super::{Duration, FilePath, Queue, blocks};
use crate::{Node, Text};

blocks! {
    /// Named presets, by class.
    pub struct Profiles {
        /// For `reconcile.profile`.
        pub reconciler: Vec<ReconcilerProfile>,
        /// For a workload's `resources`.
        pub resources: Vec<Profile>,
        /// For a probe.
        pub probes: Vec<Profile>,
        /// For a workload's `securityContext`.
        pub container_security: Vec<Profile>,
        /// For a workload's `podSecurity`.
        pub pod_security: Vec<Profile>,
        /// For a workload's `rollingUpdate`.
        pub rolling_update: Vec<Profile>,
        /// For the `behavior` of an `hpa`.
        pub hpa: Vec<Profile>,
        /// For the `behavior` of a `pdb`.
        pub pdb: Vec<Profile>,
        /// For `networkPolicies`.
        pub network_policies: Vec<Profile>,
        /// For `resourceQuotas`.
        pub resource_quotas: Vec<Profile>,
        /// For `limitRanges`.
        pub limit_ranges: Vec<Profile>,
        /// A file whose `profiles` come before these.
        pub include: Option<FilePath>,
    }

    /// A preset for how passes are run.
    #[schemars(extend("required" = ["name"]))]
    pub struct ReconcilerProfile {
        /// What `profile` calls it.
        pub name: Text,
        /// What it is for.
        pub description: Option<Text>,
        /// How many CRs are reconciled at once.
        #[schemars(range(min = 1, max = 1024))]
        pub workers: Option<u32>,
        /// Reconcile every CR again at this interval.
        pub resync: Option<Duration>,
        /// Retries and health.
        pub queue: Queue,
    }

    /// A preset for a part of a shorthand.
    #[schemars(extend("required" = ["name"], "additionalProperties" = true))]
    pub struct Profile {
        /// What `profile` calls it.
        pub name: Text,
        /// What it is for.
        pub description: Option<Text>,
        /// Every other key, as written.
        #[serde(rename = "$self", deserialize_with = "settings")]
        #[schemars(skip)]
        pub body: Node,
    }
}

fn settings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Node, D::Error> {
    let node = Node::deserialize(deserializer)?;
    let mut body = node.as_map().cloned().unwrap_or_default();
    body.retain(|key, _| !matches!(key.as_str(), "name" | "description"));
    Ok(Node::map(body, node.span))
}
