//! Installs and updates the entries' CRDs, but makes no breaking change that nobody has approved.

use orkestra_compiler::webhooks::Address;
use orkestra_core::schema::compatibility::BreakingChanges;
use orkestra_core::schema::{Kind, crd};
use orkestra_core::{ApiError, KindName, Manifest, ObjectRef, Operator, json, schema, well_known};
use serde_json::{Value, json};
use tracing::{error, info, warn};

use super::MANAGER;
use crate::cluster::{Selection, crd_ref};
use crate::error::{Error, ErrorKind};
use crate::shared::Shared;

/// What to do with an entry's CRD.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CrdPolicy {
    /// Never write it.
    Leave,
    /// Install it if the cluster lacks it, and keep it current if it is generated.
    Install,
    /// Always apply it. This is for the local control plane of `--dev`.
    Apply,
}

/// `address` is that of the conversion webhook.
pub async fn install_crds(
    shared: &Shared,
    policy: CrdPolicy,
    address: Option<&Address>,
) -> Result<(), Error> {
    let (mut planned, mut written) = (Vec::new(), Vec::new());
    // All are checked first, so that a Katalog which is held back changes none.
    let crds =
        shared.operators.iter().flat_map(|one| one.installation.crds().map(move |manifest| (one, manifest)));
    for (operator, manifest) in crds {
        let is_own = operator.installation.crd.as_ref() == Some(manifest);
        let kind =
            schema::from_crd(&manifest.body, operator.primary.kind.version.as_deref().filter(|_| is_own));
        let kind = kind.map_err(|error| Error::new(ErrorKind::InvalidKatalog, error))?;
        let name = &KindName::from(&kind.type_ref);
        let installed = shared.cluster.find_kind(name).await.ok().flatten();
        let is_current = installed.as_ref().is_some_and(|installed| is_alike(installed, &kind));
        let installer = Installer { shared, operator, manifest, policy, is_own };
        match installer.plan(installed.is_some()).await? {
            Some(live) => planned.push((installer, live, kind, is_current)),
            None if installed.is_some() && !is_current => {
                let is_generated = operator.installation.is_generated;
                let fix = if is_generated {
                    "`orkestra generate crd` prints it"
                } else {
                    "`kubectl apply -f` updates it"
                };
                warn!(
                    operator = operator.name,
                    "the cluster's CRD differs from {}, and is left as it is; {fix}", manifest.location
                );
            }
            None => {}
        }
    }
    for (installer, live, kind, is_current) in planned {
        let (operator, body) = (installer.operator, &installer.manifest.body);
        if installer.write(&live, address).await? && !(is_current && has_same_versions(&live, body)) {
            let verb = if live.is_null() { "installed" } else { "updated" };
            info!(operator = operator.name, "{verb} the CRD {}", crd::name(body));
            written.push(kind);
        }
    }
    for wanted in written {
        shared.cluster.wait_for_kind(&(&wanted.type_ref).into(), |kind| is_alike(kind, &wanted)).await;
    }
    Ok(())
}

struct Installer<'a> {
    shared: &'a Shared,
    operator: &'a Operator,
    manifest: &'a Manifest,
    policy: CrdPolicy,
    /// Whether it is the CRD of the operator's own kind, and not another one in the same file.
    is_own: bool,
}

impl Installer<'_> {
    fn target(&self) -> ObjectRef {
        crd_ref(crd::name(&self.manifest.body))
    }

    /// The CRD to replace, which is null to create one; none if nothing is to be written.
    async fn plan(&self, is_installed: bool) -> Result<Option<Value>, Error> {
        let Self { operator, manifest: Manifest { body, location }, policy, .. } = *self;
        let updates = match policy {
            CrdPolicy::Leave => false,
            CrdPolicy::Install => operator.installation.is_generated && self.may_update().await,
            CrdPolicy::Apply => true,
        };
        if !updates {
            return Ok((policy == CrdPolicy::Install && !is_installed).then_some(Value::Null));
        }
        let live = match self.shared.cluster.get_value(&self.target()).await {
            Ok(live) => live,
            Err(ApiError { code: 403 | 404, .. }) => return Ok((!is_installed).then_some(Value::Null)),
            Err(error) => {
                return Err(Error::from_api(
                    format!("cannot read the CRD {}: {error}", crd::name(body)),
                    error,
                ));
            }
        };
        let names = |crd: &Value| ["shortNames", "categories"].map(|key| crd["spec"]["names"][key].clone());
        let is_same = has_same_versions(&live, body)
            && names(&live) == names(body)
            && live["spec"]["scope"] == body["spec"]["scope"];
        if policy == CrdPolicy::Install
            && is_same
            && crd::has_conversion_webhook(&live) == crd::has_conversion_webhook(body)
        {
            return Ok(None);
        }
        match BreakingChanges::unapproved(&live, body, operator.installation.approved.as_deref()) {
            Some(breaking) if self.may_have_crs(&live).await => Err(Error::new(
                ErrorKind::InvalidKatalog,
                format!(
                    "{location}: the CRD {} is not updated, because that could break stored CRs: {}\nhelp: {}",
                    crd::name(body),
                    breaking.changes.join("; "),
                    breaking.advice(&operator.name)
                ),
            )),
            _ => Ok(Some(live)),
        }
    }

    /// An account with only the generated rules may not, and should leave no refused request in the audit log.
    async fn may_update(&self) -> bool {
        let (group, name) = ("apiextensions.k8s.io", crd::name(&self.manifest.body));
        let attributes =
            json!({"group": group, "resource": "customresourcedefinitions", "name": name, "verb": "patch"});
        self.shared.cluster.we_may(attributes).await.unwrap_or(true)
    }

    /// Under `--dev`, samples and children do not count, since they are made again from the files.
    async fn may_have_crs(&self, live: &Value) -> bool {
        let served = crd::versions(live).filter(|(_, version)| version["served"] == true);
        let version = served.max_by_key(|(_, version)| version["storage"] == true).map(|(name, _)| name);
        let (Ok(kind), mut found) = (schema::from_crd(live, version), false) else { return true };
        let each = |text: &str| {
            let metadata = &serde_json::from_str::<Value>(text).unwrap_or_default()["metadata"];
            let is_ours = metadata["labels"][well_known::MANAGED] == "true"
                || json::items(&metadata["managedFields"]).iter().any(|entry| entry["manager"] == MANAGER);
            found |= !(self.policy == CrdPolicy::Apply && is_ours);
        };
        self.shared.cluster.list_metadata(&kind, &Selection::default(), each).await.is_err() || found
    }

    /// Returns false if someone else has to write the CRD. If it is missing, only its own operator then waits.
    async fn write(&self, live: &Value, address: Option<&Address>) -> Result<bool, Error> {
        let (Manifest { body, location }, cluster) = (self.manifest, &self.shared.cluster);
        let mut body = body.clone();
        let is_converted = self.is_own && self.operator.webhooks.conversion.is_some();
        if is_converted && crd::has_conversion_webhook(live) {
            // The address and the CA are kept current apart from this.
            body["spec"]["conversion"] = live["spec"]["conversion"].clone();
            json::remove(&mut body, &["spec", "conversion", "webhook", "clientConfig", "caBundle"]);
        } else if let Some(address) = address
            .filter(|_| self.is_own && orkestra_compiler::webhooks::converted_crd(self.operator).is_some())
        {
            body["spec"]["conversion"] = address.conversion();
        }
        let result = match self.policy {
            CrdPolicy::Install if !self.operator.installation.is_generated && !is_converted => {
                cluster.create(&self.target(), &body).await
            }
            policy => {
                // Only one that does not exist has the version 1.
                if policy == CrdPolicy::Install && live.is_null() {
                    *json::slot(&mut body, &["metadata", "resourceVersion"]) = "1".into();
                }
                cluster.apply(&self.target(), &body, MANAGER, true).await
            }
        };
        match result {
            Ok(_) => return Ok(true),
            // The CRD exists: another process created it first, or it lacks this version. The operator waits,
            // and logs why.
            Err(ApiError { code: 409, .. }) => {}
            Err(error @ ApiError { code: 403, .. }) => {
                error!(
                    operator = self.operator.name,
                    "cannot install the CRD of {location}; install it with kubectl, or else: {error}"
                );
            }
            Err(error) => {
                return Err(Error::from_api(
                    format!("{location}: the API server refuses this CRD: {error}"),
                    error,
                ));
            }
        }
        Ok(false)
    }
}

fn has_same_versions(a: &Value, b: &Value) -> bool {
    json::same(&a["spec"]["versions"], &b["spec"]["versions"])
}

/// Whether a reconcile would treat the two the same.
fn is_alike(a: &Kind, b: &Kind) -> bool {
    a.has_status == b.has_status
        && ["spec", "status"].iter().all(|key| a.schema.field(key) == b.schema.field(key))
}
