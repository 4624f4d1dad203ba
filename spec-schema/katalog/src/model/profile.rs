//! `profiles`: named presets, which override built-in ones of the same name.

use schemars::{Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer};
use serde_json::json;

use super::{Duration, FilePath, Queue, blocks, override_by_name};
use crate::shorthand::ProfileClass;
use crate::{Node, Text};

blocks! {
    /// Named presets, by class.
    #[schemars(transform = add_classes)]
    pub struct Profiles {
        /// For `reconcile.profile`.
        pub reconciler: Vec<ReconcilerProfile>,
        /// For a workload's `resources`.
        #[schemars(skip)]
        pub resources: Vec<Profile>,
        /// For a probe.
        #[schemars(skip)]
        pub probes: Vec<Profile>,
        /// For a workload's `securityContext`.
        #[schemars(skip)]
        pub container_security: Vec<Profile>,
        /// For a workload's `podSecurity`.
        #[schemars(skip)]
        pub pod_security: Vec<Profile>,
        /// For a workload's `rollingUpdate`.
        #[schemars(skip)]
        pub rolling_update: Vec<Profile>,
        /// For the `behavior` of an `hpa`.
        #[schemars(skip)]
        pub hpa: Vec<Profile>,
        /// For the `behavior` of a `pdb`.
        #[schemars(skip)]
        pub pdb: Vec<Profile>,
        /// For `networkPolicies`.
        #[schemars(skip)]
        pub network_policies: Vec<Profile>,
        /// For `resourceQuotas`.
        #[schemars(skip)]
        pub resource_quotas: Vec<Profile>,
        /// For `limitRanges`.
        #[schemars(skip)]
        pub limit_ranges: Vec<Profile>,
        /// A file whose `profiles` come before these.
        pub include: Option<FilePath>,
    }

    /// A preset for how reconciles are scheduled.
    #[schemars(extend("required" = ["name"]))]
    pub struct ReconcilerProfile {
        /// The name by which `profile` refers to it.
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
    pub struct Profile {
        /// The name by which `profile` refers to it.
        pub name: Text,
        /// What it is for.
        pub description: Option<Text>,
        /// Every other key, as written.
        #[serde(rename = "$self", deserialize_with = "settings")]
        #[schemars(skip)]
        pub body: Node,
    }
}

impl Profiles {
    /// Adds the profiles of `other`, which replace any of the same class and name.
    pub(crate) fn override_with(&mut self, other: &Self) {
        macro_rules! classes {
            ($($class:ident)*) => { $(override_by_name(&mut self.$class, &other.$class, |one| &one.name);)* };
        }
        classes! {
            reconciler resources probes container_security pod_security rolling_update hpa pdb network_policies
            resource_quotas limit_ranges
        }
    }

    /// The profiles of one class.
    pub fn of(&self, class: ProfileClass) -> &[Profile] {
        match class {
            ProfileClass::Resources => &self.resources,
            ProfileClass::Probes => &self.probes,
            ProfileClass::ContainerSecurity => &self.container_security,
            ProfileClass::PodSecurity => &self.pod_security,
            ProfileClass::RollingUpdate => &self.rolling_update,
            ProfileClass::Hpa => &self.hpa,
            ProfileClass::Pdb => &self.pdb,
            ProfileClass::NetworkPolicies => &self.network_policies,
            ProfileClass::ResourceQuotas => &self.resource_quotas,
            ProfileClass::LimitRanges => &self.limit_ranges,
        }
    }
}

/// The keys of a profile are those of the block that it presets.
fn add_classes(schema: &mut Schema) {
    let Some(classes) = schema.get_mut("properties") else { return };
    for class in ProfileClass::ALL {
        classes[class.key()] = json!({
            "description": format!("Presets of the `{}` class.", class.key()),
            "type": "array",
            "items": class.item_schema(&mut SchemaGenerator::default()),
        });
    }
}

fn settings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Node, D::Error> {
    let node = Node::deserialize(deserializer)?;
    let mut body = node.as_map().cloned().unwrap_or_default();
    body.retain(|key, _| !matches!(key.as_str(), "name" | "description"));
    Ok(Node::map(body, node.span))
}
