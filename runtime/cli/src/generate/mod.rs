//! `orkestra generate`: what it takes to run a Katalog in a cluster.

mod argocd;
mod bundle;
mod bundle_webhooks;
mod crd;
mod rbac;
mod values;
mod values_files;

use clap::Subcommand;
use orkestra::internal::Files;

/// What to print.
#[derive(Subcommand)]
pub enum Generate {
    /// Print the CRDs of a Katalog's entries
    Crd(Files),
    /// Print the roles and bindings that a Katalog needs, and no more
    Rbac(rbac::Rbac),
    /// Print the Helm chart's values: the Katalog, the files that it refers to, its CRDs and rules
    Values(values::Values),
    /// Print a whole install, for `kubectl apply --server-side`
    Bundle(bundle::Bundle),
    /// Print Argo CD's health checks for a Katalog's kinds, as a patch for the ConfigMap argocd-cm
    Argocd(Files),
}

pub fn generate(what: &Generate) -> Result<(), String> {
    match what {
        Generate::Crd(files) => crd::crd(files),
        Generate::Rbac(arguments) => rbac::rbac(arguments),
        Generate::Values(arguments) => values::values(arguments),
        Generate::Bundle(arguments) => bundle::bundle(arguments),
        Generate::Argocd(files) => argocd::argocd(files),
    }
}
