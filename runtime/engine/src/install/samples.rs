//! Applies `setup` and `crFiles`.

use std::sync::Arc;
use std::time::Duration;

use orkestra_core::schema::TypeRef;
use orkestra_core::{ApiError, Awaited, Manifest, ObjectRef, Operator};
use orkestra_functions::readiness::{Readiness, readiness};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tracing::info;

use super::MANAGER;
use crate::shared::Shared;

const POLL: Duration = Duration::from_millis(500);

pub struct SampleInstaller<'a>(pub &'a Shared);

impl SampleInstaller<'_> {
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
            .0
            .cluster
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
            .0
            .cluster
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
            sleep(POLL).await;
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

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
