//! How the webhooks of a program are registered in a cluster. The runtime, the install and RBAC all derive from this.

mod conditions;
mod configurations;

use std::collections::BTreeSet;
use std::str::FromStr;

use orkestra_core::schema::crd;
use orkestra_core::{Operator, well_known};
use serde_json::{Value, json};
use url::Url;

pub use self::configurations::{Configurations, Hook, Registrar, Route};
use crate::names::namespace;

/// The port of the webhooks' Service, and the default one of the runtime.
pub const PORT: u16 = 9443;
pub const CONVERT_PATH: &str = "/convert";

/// Where the API server finds the webhooks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Service(Service),
    /// An `https` URL without a path.
    Url(Url),
}

/// A Service, written `NAMESPACE/NAME`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Service {
    pub namespace: String,
    pub name: String,
}

impl FromStr for Service {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts =
            text.split_once('/').and_then(|(within, name)| namespace(within).ok().zip(namespace(name).ok()));
        let (namespace, name) =
            parts.ok_or("write NAMESPACE/NAME, each in lower-case letters, digits and hyphens")?;
        Ok(Self { namespace, name })
    }
}

impl Address {
    /// What a CRD names until its address is known.
    pub fn placeholder() -> Self {
        Self::Service(Service { namespace: "default".into(), name: "orkestra-webhook".into() })
    }

    pub fn client_config(&self, path: &str) -> Value {
        match self {
            Self::Service(Service { namespace, name }) => {
                json!({"service": {"namespace": namespace, "name": name, "path": path, "port": PORT}})
            }
            Self::Url(url) => json!({"url": format!("{}{path}", url.origin().ascii_serialization())}),
        }
    }

    /// A CRD's `spec.conversion`, without the CA.
    pub fn conversion(&self) -> Value {
        let webhook =
            json!({"conversionReviewVersions": ["v1"], "clientConfig": self.client_config(CONVERT_PATH)});
        json!({"strategy": "Webhook", "webhook": webhook})
    }
}

/// The names of the objects that one installation keeps for its webhooks.
#[derive(Debug, Clone)]
pub struct Names {
    /// That of both webhook configurations. It also identifies the installation.
    pub configuration: String,
    pub namespace: String,
    /// That of the Secret with the certificate.
    pub secret: String,
}

impl Names {
    /// For an installation behind a Service.
    pub fn of_service(Service { namespace, name }: &Service) -> Self {
        Self {
            configuration: format!("orkestra.{namespace}.{name}"),
            namespace: namespace.into(),
            secret: format!("{name}-tls"),
        }
    }

    /// For one behind a URL, which may change. Two with the same Lease and namespaces are the same installation.
    pub fn of_lease(namespace: &str, lease: &str, watched: &[String]) -> Self {
        let watched = Vec::from_iter(BTreeSet::from_iter(watched).into_iter().cloned()).join(",");
        let suffix =
            if watched.is_empty() { watched } else { format!("-{}", well_known::short_hash(&watched)) };
        Self::of_service(&Service { namespace: namespace.into(), name: format!("{lease}{suffix}") })
    }
}

/// The name of the operator's CRD, if the runtime keeps its address there.
pub fn converted_crd(operator: &Operator) -> Option<&str> {
    operator.webhooks.conversion.as_ref().filter(|conversion| conversion.updates_crd)?;
    operator.installation.crd.as_ref().map(|manifest| crd::name(&manifest.body))
}
