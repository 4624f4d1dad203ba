//! `security` and `gateway`: which webhooks the runtime serves.

use super::{Duration, blocks, words};
use crate::{Node, Spanned, Text};

blocks! {
    /// The webhooks of a Katalog's operators.
    pub struct Security {
        /// The Go runtime's Services. Orkestra serves its webhooks itself, so it needs neither.
        pub service_name: Node,
        /// Validation and mutation when a CR is written.
        pub webhooks: AdmissionWebhooks,
        /// Conversion between versions.
        pub conversion: Switch,
        /// Refuses the deletion of CRs and their CRDs.
        pub deletion_protection: Option<DeletionProtection>,
        /// Refuses CRs in the namespaces that their operator keeps out of.
        pub namespace_protection: Option<NamespaceProtection>,
        /// The certificate that the runtime makes for its webhooks. This has nothing to do with cert-manager.
        pub cert_manager: Certificates,
    }

    /// Something that is on or off.
    pub struct Switch {
        /// Whether it is on.
        pub enabled: Option<Spanned<bool>>,
    }

    /// Validation and mutation when a CR is written.
    pub struct AdmissionWebhooks {
        /// With `enabled: true`, the rules of every entry also run at admission.
        pub admission: Switch,
        /// How the webhooks are registered.
        #[serde(rename = "$self")]
        #[schemars(flatten)]
        pub registration: Registration,
    }

    /// How a webhook is registered.
    pub struct Registration {
        /// What happens to a request while the webhook cannot be reached.
        pub failure_policy: Option<FailurePolicy>,
        /// Remove the webhook when the runtime stops.
        pub cleanup_on_shutdown: bool,
        /// The Go runtime's Service. Orkestra serves its webhooks itself, so it needs none.
        pub service_name: Option<Text>,
    }

    /// Refuses the deletion of CRs and their CRDs.
    pub struct DeletionProtection {
        /// `false` turns it off.
        pub enabled: Option<bool>,
        /// Lifting the protection takes a second label.
        pub strict_mode: bool,
        /// How the webhook is registered.
        #[serde(rename = "$self")]
        #[schemars(flatten)]
        pub registration: Registration,
    }

    /// Refuses CRs in the namespaces that their operator keeps out of.
    pub struct NamespaceProtection {
        /// `false` turns it off.
        pub enabled: Option<bool>,
        /// Added to each entry's `runtime.restrictedNamespaces`.
        pub restricted_namespaces: Vec<Text>,
        /// For each entry that has no `runtime.allowedNamespaces`.
        pub allowed_namespaces: Vec<Text>,
        /// How the webhook is registered.
        #[serde(rename = "$self")]
        #[schemars(flatten)]
        pub registration: Registration,
    }

    /// The certificate that the runtime makes for its webhooks.
    pub struct Certificates {
        /// How long one lasts. The default is `1y`.
        pub valid_for: Option<Spanned<Duration>>,
        /// `false` keeps it until its Secret is deleted, even after it has expired.
        pub auto_rotate: Option<bool>,
        /// How long before its end it is replaced. The default is `30d`, or a third of a shorter `validFor`.
        pub rotation_threshold: Option<Spanned<Duration>>,
    }

    /// The Go runtime's second process. Orkestra serves its webhooks itself, so it needs none.
    pub struct Gateway {
        /// Whether the Go runtime expects one.
        pub enabled: Option<bool>,
        /// Its URL.
        pub endpoint: Option<Text>,
    }

    /// What `security.deletionProtection` covers of one entry.
    pub struct EntryProtection {
        /// Whether its CRD, and those of its `custom` children, are protected. The default is `true`.
        #[serde(rename = "protectCRD")]
        pub protect_crd: Option<Spanned<bool>>,
        /// Whether its CRs and their `custom` children are. The default is `true`, unless the kind is built in.
        #[serde(rename = "protectCRs")]
        pub protect_crs: Option<Spanned<bool>>,
        /// `false` leaves this entry out of the strict mode.
        pub strict_mode: Option<Spanned<bool>>,
    }
}

words! {
    /// What happens to a request while a webhook cannot be reached.
    pub enum FailurePolicy {
        /// It is refused.
        #[serde(rename = "Fail")]
        Fail,
        /// It goes through.
        #[serde(rename = "Ignore")]
        Ignore,
    }
}

impl Switch {
    /// Whether it is on, if that is written.
    pub fn is_on(&self) -> Option<bool> {
        self.enabled.as_ref().map(|enabled| enabled.value)
    }
}

impl Security {
    /// `deletionProtection`, if it is on.
    pub fn deletions(&self) -> Option<&DeletionProtection> {
        self.deletion_protection.as_ref().filter(|block| block.enabled != Some(false))
    }

    /// `namespaceProtection`, if it is on.
    pub fn namespaces(&self) -> Option<&NamespaceProtection> {
        self.namespace_protection.as_ref().filter(|block| block.enabled != Some(false))
    }
}
