//! The fields of `services`, `ingresses` and `networkPolicies`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::TextMap;

/// The keys of `services`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Service {
    /// The port that the Service offers.
    pub port: i64,
    /// The Pods' port, by number or name. Defaults to `port`.
    pub target_port: Option<String>,
    /// `ClusterIP` (default), `NodePort` or `LoadBalancer`.
    pub r#type: Option<String>,
    /// `TCP` (default), `UDP` or `SCTP`.
    pub protocol: Option<String>,
    /// Whether the Service has no cluster IP, so that its name resolves to the Pods.
    pub headless: Option<bool>,
    /// Labels that pick among the CR's Pods. Defaults to all but those of Jobs.
    pub selector: Option<TextMap>,
}

/// The keys of `ingresses`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Ingress {
    /// The host name to answer for. Defaults to any.
    pub host: Option<String>,
    /// The Service that gets the requests. Defaults to a Service's default name.
    pub service_name: Option<String>,
    /// Its port, by number or name. Defaults to 80.
    pub service_port: Option<String>,
    /// The path to route. Defaults to `/`.
    pub path: Option<String>,
    /// `Prefix` (default), `Exact` or `ImplementationSpecific`.
    pub path_type: Option<String>,
    /// The IngressClass. Defaults to the cluster's.
    pub class_name: Option<String>,
    /// Serves the host over TLS.
    pub tls: Option<IngressTls>,
}

/// The certificate of an Ingress.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct IngressTls {
    /// Whether a self-signed certificate is made for it.
    pub create: Option<bool>,
    /// The Secret that holds it. Defaults to the CR's name and `-tls`.
    pub secret_name: Option<String>,
    /// The names that it covers. Defaults to `host`.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// How long a self-signed certificate is valid. Defaults to `1y`.
    pub valid_for: Option<String>,
}

/// The keys of `networkPolicies`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NetworkPolicy {
    /// A preset, such as `deny-all`, or one of `profiles.networkPolicies`.
    pub profile: Option<String>,
    /// Labels of the Pods that it applies to. Defaults to every Pod in the namespace.
    pub pod_selector: Option<TextMap>,
    /// The incoming traffic that is allowed. An empty list allows none.
    pub ingress: Option<Vec<IngressRule>>,
    /// The outgoing traffic that is allowed. An empty list allows none.
    pub egress: Option<Vec<EgressRule>>,
    /// The directions that it governs. Defaults to those that are given.
    #[serde(default)]
    pub policy_types: Vec<String>,
    /// The name of a NetworkPolicy to copy.
    pub from_network_policy: Option<String>,
}

/// Incoming traffic that is allowed.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct IngressRule {
    /// Its sources. Defaults to any.
    #[serde(default)]
    pub from: Vec<Peer>,
    /// Its ports. Defaults to any.
    #[serde(default)]
    pub ports: Vec<PolicyPort>,
}

/// Outgoing traffic that is allowed.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct EgressRule {
    /// Its destinations. Defaults to any.
    #[serde(default)]
    pub to: Vec<Peer>,
    /// Its ports. Defaults to any.
    #[serde(default)]
    pub ports: Vec<PolicyPort>,
}

/// The other end of a connection.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Peer {
    /// Labels of Pods; `{}` is all of them.
    pub pod_selector: Option<TextMap>,
    /// Labels of namespaces; `{}` is all of them.
    pub namespace_selector: Option<TextMap>,
    /// A range of addresses.
    pub ip_block: Option<IpBlock>,
}

/// A range of addresses.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct IpBlock {
    /// The range, such as `10.0.0.0/8`.
    pub cidr: String,
    /// Ranges inside it that are left out.
    #[serde(default)]
    pub except: Vec<String>,
}

/// A port of a rule.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PolicyPort {
    /// `TCP` (default), `UDP` or `SCTP`.
    pub protocol: Option<String>,
    /// Its number or name. Defaults to every port of the protocol.
    pub port: Option<String>,
}
