//! `lifecycle`, `policy` and `publish`: what a shared file says of itself, and what an importer accepts.

use super::{Metadata, blocks, words};
use crate::{Spanned, Text};

/// The keys that describe a Katalog, a Komposer or a Motif as a whole.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// Its name, version and author.
    pub metadata: Metadata,
    /// What it says of itself.
    pub lifecycle: Lifecycle,
    /// What it demands of its imports.
    pub policy: Policy,
    /// How it is pushed.
    pub publish: Publish,
}

blocks! {
    /// How mature this file is, and where it runs.
    pub struct Lifecycle {
        /// How far it can be relied on.
        pub maturity: Option<Spanned<Maturity>>,
        /// That it should no longer be used.
        pub deprecation: Option<Deprecation>,
        /// The deprecated imports that may run.
        pub accept: Accept,
        /// The versions that it works with.
        pub compatibility: Compatibility,
    }

    /// Why a file should no longer be used, and from when.
    #[schemars(extend("required" = ["message"]))]
    pub struct Deprecation {
        /// What its users are told.
        pub message: Text,
        /// What to use instead.
        pub migrated_to: Option<Text>,
        /// When it is deprecated.
        pub timeline: Timeline,
        /// Lets this file run all the same.
        pub accept: OwnAcceptance,
    }

    /// Days, as `YYYY-MM-DD` in UTC.
    pub struct Timeline {
        /// From this day on it does not start unless it is accepted. The default is at once.
        pub from: Option<Text>,
        /// Its end of life.
        pub to: Option<Text>,
    }

    /// For how long a deprecated file lets itself run.
    pub struct OwnAcceptance {
        /// Until its end of life.
        pub before_eol: bool,
        /// With `beforeEol`: after that too.
        pub eol: bool,
    }

    /// The deprecated imports that may run.
    pub struct Accept {
        /// Each by its `metadata`.
        pub patterns: Vec<AcceptedImport>,
    }

    /// A deprecated import that may run.
    #[schemars(extend("required" = ["name"]))]
    pub struct AcceptedImport {
        /// Its `metadata.name`.
        pub name: Text,
        /// Its `metadata.author`. The default is any.
        pub author: Option<Text>,
        /// A range that its `metadata.version` is in. The default is any.
        pub version: Option<Text>,
    }

    /// Ranges of versions, such as `>=1.30 <1.36`.
    pub struct Compatibility {
        /// The versions of Kubernetes that it works with.
        pub kubernetes: Option<Text>,
    }

    /// What is demanded of imports.
    pub struct Policy {
        /// What is demanded of their `lifecycle`.
        pub lifecycle: LifecyclePolicy,
    }

    /// What is demanded of the `lifecycle` of imports.
    pub struct LifecyclePolicy {
        /// An import that is less mature is an error.
        pub min_maturity: Option<Spanned<Maturity>>,
    }

    /// How this file is pushed.
    pub struct Publish {
        /// What `orkestra push` runs first.
        pub tests: PublishTests,
        /// Signatures, which Orkestra neither makes nor checks.
        pub signing: Signing,
    }

    /// What `orkestra push` runs first.
    pub struct PublishTests {
        /// Whether it runs `simulate.yaml`. The default is `true`.
        pub simulate: Option<bool>,
    }

    /// Signatures of artifacts.
    pub struct Signing {
        /// Demands a signature. `true` is an error in a file that imports an artifact, and has no effect otherwise.
        pub verify: Option<Spanned<bool>>,
    }
}

words! {
    /// How far a file can be relied on, the least first.
    #[derive(PartialOrd, Ord)]
    pub enum Maturity {
        /// It should no longer be used.
        Deprecated,
        /// It may change in any way.
        Alpha,
        /// It may still change.
        Beta,
        /// It is meant for production.
        Stable,
    }
}
