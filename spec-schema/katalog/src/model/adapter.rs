//! A `kind: Adapter` document: how `orkestra scan` reads the health of someone else's operator.

use super::{Conditions, Metadata, blocks, words};
use crate::{Spanned, Text};

blocks! {
    /// How to read the health of one operator's objects.
    #[schemars(extend("required" = ["metadata", "spec"]))]
    pub struct Adapter {
        /// `orkestra.orkspace.io/v1`. It may be left out.
        pub api_version: Option<Text>,
        /// `Adapter`. It may be left out.
        pub kind: Option<Text>,
        /// Its `name` heads the operator's part of the report, and replaces a built-in adapter of that name.
        pub metadata: Metadata,
        /// What to read.
        pub spec: AdapterSpec,
    }

    /// What to read.
    #[schemars(extend("required" = ["kinds"]))]
    pub struct AdapterSpec {
        /// The operator's kinds, in the order of the report.
        pub kinds: Vec<Spanned<AdaptedKind>>,
    }

    /// One kind. With neither `rules` nor `condition`, its objects are only counted.
    #[schemars(extend("required" = ["group", "kind", "plural"]))]
    pub struct AdaptedKind {
        /// The API group; `""` for the core group.
        pub group: Text,
        /// The version to read if it is served. The default is the one that the cluster prefers.
        pub version: Option<Text>,
        /// The kind, such as `Certificate`.
        pub kind: Text,
        /// Its name in URLs and roles, such as `certificates`.
        pub plural: Text,
        /// The first rule whose conditions are true decides the object's state.
        pub rules: Vec<Spanned<HealthRule>>,
        /// If no rule applies, the condition of this type in `status.conditions` decides: `True` is healthy,
        /// `Unknown` is progressing and `False` is unhealthy.
        pub condition: Option<Text>,
    }

    /// A state, and when an object is in it.
    #[schemars(extend("required" = ["state"]))]
    pub struct HealthRule {
        /// The state.
        pub state: Health,
        /// All of these conditions must be true.
        pub when: Conditions,
        /// At least one of these conditions must be true.
        pub or: Conditions,
        /// Fixed text to show beside an unhealthy object.
        pub reason: Option<Text>,
        /// A path under `status` to show, with its value, beside an unhealthy object.
        pub reason_field: Option<Text>,
    }
}

words! {
    /// The health of an object, as its operator reports it.
    #[derive(Default, PartialOrd, Ord, serde::Serialize)]
    pub enum Health {
        /// It works.
        Healthy,
        /// It is not ready yet.
        Progressing,
        /// It has failed.
        Unhealthy,
        /// It has been paused on purpose.
        Suspended,
        /// Its status does not show its health.
        #[default]
        Unknown,
    }
}
