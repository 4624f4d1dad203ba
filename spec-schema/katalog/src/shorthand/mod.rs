//! The resource shorthands: short ways to declare the common built-in kinds.
//!
//! An entry's keys fall into groups ([`Metadata`], [`workload::Pod`], [`Copying`], the kind's own), each a
//! struct. The same structs give the JSON Schema that an entry is checked against and receive its rendered
//! values, through [`Fields`].

pub mod access;
pub mod config;
mod error;
mod fields;
mod json_schema;
pub mod network;
pub mod pod;
pub mod policy;
mod profiles;
pub mod storage;
#[cfg(test)]
mod tests;
mod text;
pub mod workload;

pub use config::Copying;
pub use error::FieldError;
pub use fields::Fields;
pub use profiles::ProfileClass;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
pub use text::{Text, TextMap, scalar_text};

/// The keys that every shorthand takes.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Metadata {
    /// The object's name. Most kinds default to the CR's name and a suffix.
    pub name: Option<String>,
    /// The object's namespace. Defaults to that of the CR.
    pub namespace: Option<String>,
    /// Labels of the object, and of its Pods if it has any.
    pub labels: Option<TextMap>,
    /// Annotations of the object.
    pub annotations: Option<TextMap>,
}

/// The key that reaches the fields for which a shorthand has no key of its own.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Overlay {
    /// A part of a manifest of this kind, merged over the shorthand's as a strategic merge patch.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub overlay: Option<serde_json::Value>,
}

macro_rules! shorthands {
    ($($variant:ident $key:literal $api_version:literal $kind:literal [$($group:ty),*];)*) => {
        /// A key of a block of children, other than `custom`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Shorthand {
            $(#[doc = concat!("`", $key, "`")] $variant,)*
        }

        impl Shorthand {
            /// Every shorthand, in the order in which a block's children are written.
            pub const ALL: [Self; [$($key),*].len()] = [$(Self::$variant),*];

            /// The key that a Katalog writes, such as `deployments`.
            pub const fn key(self) -> &'static str {
                match self { $(Self::$variant => $key,)* }
            }

            /// The `apiVersion` of the objects that it makes.
            pub const fn api_version(self) -> &'static str {
                match self { $(Self::$variant => $api_version,)* }
            }

            /// The `kind` of the objects that it makes.
            pub const fn kind(self) -> &'static str {
                match self { $(Self::$variant => $kind,)* }
            }

            /// The schema of an entry without its control keys. It is self-contained: it has no references.
            pub fn fields_schema(self, generator: &mut SchemaGenerator) -> Schema {
                let group = json_schema::Groups::new(generator).with::<Metadata>();
                match self { $(Self::$variant => group$(.with::<$group>())*,)* }.with::<Overlay>().into_schema()
            }
        }
    };
}

shorthands! {
    Namespaces "namespaces" "v1" "Namespace" [access::Namespace];
    Secrets "secrets" "v1" "Secret" [config::Secret, Copying];
    ConfigMaps "configMaps" "v1" "ConfigMap" [config::ConfigMap, Copying];
    NetworkPolicies "networkPolicies" "networking.k8s.io/v1" "NetworkPolicy" [network::NetworkPolicy, Copying];
    ResourceQuotas "resourceQuotas" "v1" "ResourceQuota" [policy::ResourceQuota, Copying];
    LimitRanges "limitRanges" "v1" "LimitRange" [policy::LimitRange, Copying];
    ClusterRoles "clusterRoles" "rbac.authorization.k8s.io/v1" "ClusterRole" [access::Role];
    ClusterRoleBindings "clusterRoleBindings" "rbac.authorization.k8s.io/v1" "ClusterRoleBinding" [access::Binding];
    ServiceAccounts "serviceAccounts" "v1" "ServiceAccount" [];
    Roles "roles" "rbac.authorization.k8s.io/v1" "Role" [access::Role];
    RoleBindings "roleBindings" "rbac.authorization.k8s.io/v1" "RoleBinding" [access::Binding];
    ReplicaSets "replicaSets" "apps/v1" "ReplicaSet" [workload::Pod, workload::Replicated];
    Deployments "deployments" "apps/v1" "Deployment" [workload::Pod, workload::Replicated, workload::Rollout];
    Services "services" "v1" "Service" [network::Service];
    Jobs "jobs" "batch/v1" "Job" [workload::Pod, workload::Job];
    CronJobs "cronJobs" "batch/v1" "CronJob" [workload::Pod, workload::Job, workload::CronJob];
    StatefulSets "statefulSets" "apps/v1" "StatefulSet"
        [workload::Pod, workload::Replicated, workload::Rollout, workload::StatefulSet];
    PersistentVolumes "persistentVolumes" "v1" "PersistentVolume" [storage::Volume];
    PersistentVolumeClaims "persistentVolumeClaims" "v1" "PersistentVolumeClaim" [storage::Claim];
    Ingresses "ingresses" "networking.k8s.io/v1" "Ingress" [network::Ingress];
    Hpa "hpa" "autoscaling/v2" "HorizontalPodAutoscaler" [policy::Autoscaler];
    Pdb "pdb" "policy/v1" "PodDisruptionBudget" [policy::DisruptionBudget];
    Pods "pods" "v1" "Pod" [workload::Pod];
}

impl Shorthand {
    /// The shorthand that a Katalog writes as `key`.
    pub fn from_key(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|shorthand| shorthand.key() == key)
    }

    /// The key that names an object to copy, for the shorthands that can copy one.
    pub const fn source_key(self) -> Option<&'static str> {
        match self {
            Self::Secrets => Some("fromSecret"),
            Self::ConfigMaps => Some("fromConfigMap"),
            Self::NetworkPolicies => Some("fromNetworkPolicy"),
            Self::ResourceQuotas => Some("fromResourceQuota"),
            Self::LimitRanges => Some("fromLimitRange"),
            _ => None,
        }
    }
}
