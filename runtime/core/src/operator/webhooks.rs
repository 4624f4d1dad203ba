//! Which webhooks an operator has, and how they are registered.

use std::sync::Arc;
use std::time::Duration;

use orkestra_katalog::model::AdmissionOperation;

use crate::KindName;
use crate::conversion::Conversion;

/// The webhooks of an operator. Each is absent unless the Katalog asks for it.
#[derive(Debug, Default)]
pub struct Webhooks {
    pub mutation: Option<Registration>,
    pub validation: Option<Registration>,
    /// The writes that `mutation` and `validation` see.
    pub operations: Vec<AdmissionOperation>,
    pub namespace_protection: Option<Registration>,
    pub deletion_protection: Option<DeletionProtection>,
    pub conversion: Option<Arc<Conversion>>,
    pub rotation: Rotation,
    /// The first thing that the Katalog asks for and that no reconcile can do, with its position.
    pub indispensable: Option<String>,
}

impl Webhooks {
    /// Whether there is a webhook that goes into a webhook configuration.
    pub fn has_admission(&self) -> bool {
        [self.mutation, self.validation, self.namespace_protection].iter().any(Option::is_some)
            || self.deletion_protection.is_some()
    }

    /// Whether there is any.
    pub fn exist(&self) -> bool {
        self.has_admission() || self.conversion.is_some()
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Registration {
    /// Whether a request that cannot be judged is refused, as with `failurePolicy: Fail`.
    pub fails_closed: bool,
    pub cleanup_on_shutdown: bool,
}

#[derive(Debug)]
pub struct DeletionProtection {
    pub registration: Registration,
    /// Whether the CRs and their custom children are protected without a label.
    pub covers_crs: bool,
    /// Whether the CRDs of both are.
    pub covers_crds: bool,
    pub is_strict: bool,
    /// The kinds of the custom children.
    pub child_kinds: Vec<KindName>,
}

/// How the serving certificate is renewed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rotation {
    pub valid_for: Duration,
    /// How long before it expires. `None` is never.
    pub threshold: Option<Duration>,
}

impl Default for Rotation {
    fn default() -> Self {
        Self { valid_for: Duration::from_hours(365 * 24), threshold: Some(Duration::from_hours(30 * 24)) }
    }
}
