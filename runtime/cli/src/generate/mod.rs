//! `orkestra generate`: what it takes to run a Katalog in a cluster.

mod rbac;

use clap::Subcommand;
use orkestra::internal::Outcome;

/// What to print.
#[derive(Subcommand)]
pub enum Generate {
    /// Print the roles and bindings that a Katalog needs, and no more
    Rbac(rbac::Rbac),
}

pub fn generate(what: &Generate) -> Outcome {
    match what {
        Generate::Rbac(arguments) => rbac::rbac(arguments),
    }
}
