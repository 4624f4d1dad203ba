//! Everything that a program has registered with its `Runtime`.

use orkestra_compiler::Program;

use crate::error::{Error, ErrorKind};
use crate::extend::Extensions;
use crate::serve::Endpoints;
use crate::typed::Registry;

/// The `orkestra` program itself registers nothing, and uses the default.
#[derive(Default)]
pub struct Registrations {
    pub reconcilers: Registry,
    pub extensions: Extensions,
    pub endpoints: Endpoints,
}

impl Registrations {
    /// Checks that the caches and routes are valid, and that the reconcilers match the Katalog's entries.
    pub fn check(&self, program: &Program) -> Result<(), Error> {
        let problems =
            [self.extensions.problems(), self.endpoints.problems(), self.reconcilers.problems(program)]
                .concat();
        if problems.is_empty() {
            Ok(())
        } else {
            Err(Error::new(ErrorKind::InvalidSetup, problems.join("\n")))
        }
    }
}

impl std::fmt::Debug for Registrations {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.reconcilers.fmt(f)
    }
}
