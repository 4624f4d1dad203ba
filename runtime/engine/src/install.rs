//! Puts what comes with a Katalog into the cluster: CRDs, `setup` and `crFiles`.

use std::sync::Arc;
use std::time::Duration;

use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{ApiError, Awaited, KindName, Manifest, ObjectRef, Operator, schema};
use orkestra_functions::readiness::{Readiness, readiness};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tracing::{error, info, warn};

use crate::cluster::built_in;
use crate::error::{Error, ErrorKind};
use crate::shared::Shared;

/// The field manager for these manifests. It differs from the runtime's, because they are the user's objects
/// and not children.
const MANAGER: &str = "orkestra-apply";
/// How long the server may take to serve a CRD that it has stored.
const DISCOVERY_DEADLINE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(100);

/// What to do with a `crdFile`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CrdPolicy {
    /// Never write it.
    Leave,
    /// Install it if the cluster lacks it.
    InstallMissing,
    /// Always apply it. This is for the local control plane of `--dev`.
    Apply,
}

pub struct Installer<'a>(pub &'a Shared);

impl Installer<'_> {
    pub async fn install_crds(&self, policy: CrdPolicy) -> Result<(), Error> {
        let mut written = Vec::new();
        for (operator, crd) in self
            .0
            .operators
            .iter()
            .filter_map(|operator| Some((operator, operator.installation.crd.as_ref()?)))
        {
            let name = &operator.primary.kind;
            let wanted = schema::from_crd(&crd.body, name.version.as_deref())
                .map_err(|error| Error::new(ErrorKind::InvalidKatalog, error))?;
            let installed = self.0.cluster.find_kind(name).await.ok().flatten();
            let is_current = installed.as_ref().is_some_and(|installed| is_alike(installed, &wanted));
            let installs =
                policy == CrdPolicy::Apply || (policy == CrdPolicy::InstallMissing && installed.is_none());
            if installs && self.install_crd(operator, crd, policy).await? && !is_current {
                let verb = if installed.is_some() { "updated" } else { "installed" };
                info!(operator = operator.name, "{verb} the CRD {}", text(&crd.body["metadata"]["name"]));
                written.push((name, wanted));
            } else if installed.is_some() && !is_current {
                let fix = "`kubectl apply -f` updates it";
                warn!(
                    operator = operator.name,
                    "the cluster's CRD differs from {}, and is left as it is; {fix}", crd.location
                );
            }
        }
        for (name, wanted) in written {
            self.wait_for_kind(name, |kind| is_alike(kind, &wanted)).await;
        }
        Ok(())
    }

    /// Returns false if someone else has to install the CRD. Only its own operator then waits.
    async fn install_crd(
        &self,
        operator: &Operator,
        crd: &Manifest,
        policy: CrdPolicy,
    ) -> Result<bool, Error> {
        let target = ObjectRef::new(
            &built_in("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
            "",
            text(&crd.body["metadata"]["name"]),
        );
        let cluster = &self.0.cluster;
        let result = if policy == CrdPolicy::Apply {
            cluster.apply(&target, &crd.body, MANAGER, true).await
        } else {
            cluster.create(&target, &crd.body).await
        };
        match result {
            Ok(_) => return Ok(true),
            // The CRD exists: another process created it first, or it lacks this version. The operator waits,
            // and logs why.
            Err(ApiError { code: 409, .. }) => {}
            Err(error @ ApiError { code: 403, .. }) => {
                error!(
                    operator = operator.name,
                    "cannot install the CRD of {}; install it with kubectl, or else: {error}", crd.location
                );
            }
            Err(error) => {
                let message = format!("{}: the API server refuses this CRD: {error}", crd.location);
                return Err(Error::from_api(message, error));
            }
        }
        Ok(false)
    }

    /// Waits, up to a deadline, until the server serves a kind for which `is_current` is true.
    async fn wait_for_kind(&self, name: &KindName, is_current: impl Fn(&Kind) -> bool) -> Option<Arc<Kind>> {
        let (deadline, mut age) = (Instant::now() + DISCOVERY_DEADLINE, Duration::MAX);
        loop {
            let kind = self.0.cluster.find_kind_within(name, age).await.ok().flatten();
            if kind.as_deref().is_some_and(&is_current) || Instant::now() > deadline {
                return kind;
            }
            sleep(POLL).await;
            age = Duration::ZERO;
        }
    }

    /// Applies `setup` and `crFiles`, and deletes those of `applied` that are no longer among them. It goes
    /// on after an error, and returns them all.
    pub async fn apply_samples(&self, applied: &mut Vec<Manifest>) -> Result<(), Vec<String>> {
        let (operators, mut errors) = (&self.0.operators, Vec::new());
        for operator in operators {
            for manifest in &operator.installation.setup {
                errors.extend(self.ensure(manifest, applied).await.err());
            }
            for awaited in &operator.installation.awaited {
                errors.extend(self.wait_for(awaited).await.err());
            }
        }
        for manifest in operators.iter().flat_map(|operator| &operator.installation.samples) {
            errors.extend(self.ensure(manifest, applied).await.err());
        }
        // After an error nothing is deleted, because a manifest that seems to be removed may only have a
        // typo.
        if errors.is_empty() {
            let present: Vec<_> =
                manifests(operators).into_iter().map(|manifest| self.identity(manifest)).collect();
            let dropped: Vec<_> =
                applied.extract_if(.., |old| !present.contains(&self.identity(old))).collect();
            for manifest in dropped.iter().rev() {
                errors.extend(self.delete(manifest).await.err());
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    /// Applies a manifest, unless it is unchanged and its object still exists. That way, saving another file
    /// does not undo a user's edit in the cluster.
    async fn ensure(&self, manifest: &Manifest, applied: &mut Vec<Manifest>) -> Result<(), String> {
        let target = self.object_ref(manifest).await?;
        if applied.iter().any(|old| old.body == manifest.body)
            && matches!(self.0.cluster.fetch(&target).await, Ok(Some(_)))
        {
            return Ok(());
        }
        self.apply(manifest, &target).await?;
        applied.retain(|old| self.identity(old) != self.identity(manifest));
        applied.push(manifest.clone());
        Ok(())
    }

    fn identity(&self, Manifest { body, .. }: &Manifest) -> [String; 3] {
        let namespace = body["metadata"]["namespace"].as_str().unwrap_or(self.namespace());
        [text(&body["kind"]), namespace, text(&body["metadata"]["name"])].map(str::to_owned)
    }

    async fn apply(&self, manifest: &Manifest, target: &ObjectRef) -> Result<(), String> {
        let applied = self.0.cluster.apply(target, &manifest.body, MANAGER, true).await;
        applied.map_err(|error| {
            let shows_values = target.kind.type_ref.kind == "Secret" && error.code != 403;
            let cause = if shows_values {
                format!("the API server refuses it (status {})", error.code)
            } else {
                // The server starts a schema error with the name of an internal step, which means nothing to
                // users.
                let schema_error = error.message.strip_prefix("failed to create typed patch object");
                schema_error
                    .and_then(|rest| rest.split_once("): "))
                    .map_or(&*error.message, |(_, cause)| cause)
                    .to_owned()
            };
            format!("{}: cannot apply {target}: {cause}", manifest.location)
        })?;
        info!("Applied {target}");
        Ok(())
    }

    async fn delete(&self, manifest: &Manifest) -> Result<(), String> {
        let target = self.object_ref(manifest).await?;
        match self.0.cluster.delete(&target, &json!({"propagationPolicy": "Background"})).await {
            Ok(_) => info!("Deleted {target}, which is no longer in the files"),
            Err(ApiError { code: 404, .. }) => {}
            Err(error) => return Err(format!("cannot delete {target}: {error}")),
        }
        Ok(())
    }

    async fn object_ref(&self, manifest: &Manifest) -> Result<ObjectRef, String> {
        let Manifest { body, location } = manifest;
        let type_ref = TypeRef::new(text(&body["apiVersion"]), text(&body["kind"]));
        let kind = self
            .wait_for_kind(&(&type_ref).into(), |_| true)
            .await
            .ok_or_else(|| format!("{location}: the cluster has no kind {type_ref}"))?;
        Ok(ObjectRef::new(
            &kind,
            body["metadata"]["namespace"].as_str().unwrap_or(self.namespace()),
            text(&body["metadata"]["name"]),
        ))
    }

    async fn wait_for(&self, awaited: &Awaited) -> Result<(), String> {
        let began = Instant::now();
        let kind = self
            .wait_for_kind(&awaited.kind, |_| true)
            .await
            .ok_or_else(|| format!("setup.wait: the cluster has no kind {}", awaited.kind))?;
        let target =
            ObjectRef::new(&kind, awaited.namespace.as_deref().unwrap_or(self.namespace()), &awaited.name);
        info!("Waiting for {target}");
        loop {
            let found = self
                .0
                .cluster
                .fetch(&target)
                .await
                .map_err(|error| format!("setup.wait: cannot read {target}: {error}"))?;
            let why = match found.and_then(|text| serde_json::from_str::<Value>(&text).ok()) {
                None => "it does not exist".to_owned(),
                Some(mut object) => {
                    (object["apiVersion"], object["kind"]) =
                        (kind.type_ref.api_version.clone().into(), kind.type_ref.kind.clone().into());
                    match readiness(&object, false) {
                        Readiness::Ready => return Ok(()),
                        Readiness::Waiting(why) | Readiness::Failed(why) => why,
                    }
                }
            };
            if began.elapsed() > awaited.timeout {
                return Err(format!("setup.wait: {target} is not ready after {:?}: {why}", awaited.timeout));
            }
            sleep(POLL * 5).await;
        }
    }

    /// The namespace for a manifest that has none: the default one if it is watched, and else the first that
    /// is.
    fn namespace(&self) -> &str {
        let default = self.0.cluster.client().default_namespace();
        let is_watched = self.0.namespaces.iter().any(|namespace| namespace == default);
        self.0.namespaces.first().filter(|_| !is_watched).map_or(default, String::as_str)
    }
}

fn manifests(operators: &[Arc<Operator>]) -> Vec<&Manifest> {
    operators
        .iter()
        .flat_map(|operator| operator.installation.setup.iter().chain(&operator.installation.samples))
        .collect()
}

/// Whether a reconcile would treat the two the same.
fn is_alike(a: &Kind, b: &Kind) -> bool {
    a.has_status == b.has_status
        && ["spec", "status"].iter().all(|key| a.schema.field(key) == b.schema.field(key))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
