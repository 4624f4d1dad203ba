//! Profiles: named presets that an entry refers to instead of spelling out a block.

use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::json_schema::Groups;
use super::{network, pod, policy, workload};

/// A key of `profiles` whose items shape children.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ProfileClass {
    /// A container's requests and limits.
    Resources,
    /// A probe's timing.
    Probes,
    /// A container's security context.
    ContainerSecurity,
    /// A Pod's security context.
    PodSecurity,
    /// The limits of a rolling update.
    RollingUpdate,
    /// An autoscaler's bounds, target and behaviour.
    Hpa,
    /// A disruption budget.
    Pdb,
    /// A network policy's rules.
    NetworkPolicies,
    /// A quota's limits.
    ResourceQuotas,
    /// A limit range's items.
    LimitRanges,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Heading {
    /// What entries write as `profile`. It hides a built-in profile of the same name.
    name: String,
    /// What the profile is for.
    description: Option<String>,
}

impl ProfileClass {
    /// Every class.
    pub const ALL: [Self; 10] = [
        Self::Resources,
        Self::Probes,
        Self::ContainerSecurity,
        Self::PodSecurity,
        Self::RollingUpdate,
        Self::Hpa,
        Self::Pdb,
        Self::NetworkPolicies,
        Self::ResourceQuotas,
        Self::LimitRanges,
    ];

    /// Its key under `profiles`.
    pub const fn key(self) -> &'static str {
        match self {
            Self::Resources => "resources",
            Self::Probes => "probes",
            Self::ContainerSecurity => "containerSecurity",
            Self::PodSecurity => "podSecurity",
            Self::RollingUpdate => "rollingUpdate",
            Self::Hpa => "hpa",
            Self::Pdb => "pdb",
            Self::NetworkPolicies => "networkPolicies",
            Self::ResourceQuotas => "resourceQuotas",
            Self::LimitRanges => "limitRanges",
        }
    }

    /// The schema of one profile: a name, and the fields of the block that it presets.
    pub fn item_schema(self, generator: &mut SchemaGenerator) -> Schema {
        let heading = Groups::new(generator).with::<Heading>();
        let item = match self {
            Self::Resources => heading.with::<pod::Resources>(),
            Self::Probes => heading.with::<pod::Probe>(),
            Self::ContainerSecurity => heading.with::<pod::ContainerSecurity>(),
            Self::PodSecurity => heading.with::<pod::PodSecurity>(),
            Self::RollingUpdate => heading.with::<workload::RollingUpdate>(),
            Self::Hpa => heading.with::<policy::Autoscaler>().without(&["scaleTargetRef"]),
            Self::Pdb => heading.with::<policy::Budget>(),
            Self::NetworkPolicies => heading.with::<network::NetworkPolicy>().without(&["fromNetworkPolicy"]),
            Self::ResourceQuotas => heading.with::<policy::ResourceQuota>().without(&["fromResourceQuota"]),
            Self::LimitRanges => heading.with::<policy::LimitRange>().without(&["fromLimitRange"]),
        };
        item.without(&["profile"]).into_schema()
    }
}
