//! Keeps the certificate's Secret, the webhook configurations and the converted CRDs as they should be.
//!
//! Only the leader writes the configurations, so that they follow the Katalog that is in force. Every replica writes
//! the CRDs, because none can fill its caches and lead until conversions work.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::Timestamp;
use orkestra_compiler::webhooks::{Address, Configurations, Hook, Names, Registrar, converted_crd};
use orkestra_core::operator::webhooks::Rotation;
use orkestra_core::schema::{Kind, crd};
use orkestra_core::{KindName, ObjectRef, json, well_known};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::{error, info};

use super::Options;
use super::certificate::{self, Certificates, ServedCertificate};
use super::objects::Objects;
use crate::cluster::{Cluster, built_in, crd_ref};
use crate::engine::Engine;
use crate::serve::Process;

/// How often to look at the clock and at who leads. It sends no request.
const TICK: Duration = Duration::from_millis(500);
/// How often to ask again for a kind that is not installed.
const DISCOVERY: Duration = Duration::from_secs(5);
/// Time for the API servers to serve a CRD as it has just been changed, which none of them reports.
const CRD_PROPAGATION: Duration = Duration::from_secs(1);
const MUTATING: &str = "MutatingWebhookConfiguration";
const VALIDATING: &str = "ValidatingWebhookConfiguration";

pub struct Registration {
    address: Address,
    names: Names,
    is_secret_given: bool,
    process: Arc<Process>,
    objects: Objects,
    certificates: Certificates,
    wanted: Wanted,
    /// What has been logged, so that it is not logged again while it lasts.
    logged: Vec<String>,
}

/// The configurations of one engine.
#[derive(Default)]
struct Wanted {
    engine: Weak<Engine>,
    configurations: Arc<Configurations>,
    /// When to look again for kinds that were missing.
    expires: Option<Instant>,
}

/// How far the registration of an engine has got.
#[derive(Default)]
pub struct Progress {
    pub engine: Weak<Engine>,
    /// Whether all is written that can be.
    pub is_settled: bool,
    /// Whether every converted CRD asks a webhook. Until then, the API server serves CRs unconverted.
    pub is_converting: bool,
}

/// What one pass has found.
#[derive(Default)]
struct Findings {
    /// How many of the CRDs ask a webhook.
    converting: usize,
    /// Every `caBundle` that is stored.
    bundles: Vec<Value>,
    is_outdated: bool,
    notices: Vec<String>,
    errors: Vec<String>,
}

impl Registration {
    pub fn new(
        address: Address,
        options: Options,
        cluster: Cluster,
        process: Arc<Process>,
        served: Arc<ServedCertificate>,
    ) -> Self {
        Self {
            address,
            names: options.names,
            is_secret_given: options.is_secret_given,
            process,
            objects: Objects::new(cluster),
            certificates: Certificates::new(served),
            wanted: Wanted::default(),
            logged: Vec::new(),
        }
    }

    pub async fn run(mut self, progress: watch::Sender<Progress>, stop: CancellationToken) {
        let (changed, process) = (self.objects.changed.clone(), self.process.clone());
        let keep = async {
            loop {
                // During an uninstall, a Pod that is stopping must not put anything back.
                let engine = process
                    .engine
                    .read()
                    .clone()
                    .filter(|_| !process.webhooks.is_draining.load(Ordering::Relaxed));
                if let Some(engine) = engine {
                    progress.send_replace(self.pass(&engine).await);
                }
                let pause =
                    if self.certificates.has_one() || !self.logged.is_empty() { TICK } else { TICK / 10 };
                drop(tokio::time::timeout(pause, changed.notified()).await);
            }
        };
        stop.run_until_cancelled(keep).await;
        if let Err(error) = self.clean_up().await {
            error!("The webhooks stay registered: {error}");
        }
    }

    async fn pass(&mut self, engine: &Arc<Engine>) -> Progress {
        let mut found = Findings::default();
        let converted =
            engine.shared.operators.iter().filter_map(|one| Some((converted_crd(one)?, &one.primary.kind)));
        let crds: Vec<_> = converted.collect();
        let result = self.keep_secret(engine).await;
        found.errors.extend(result.err());
        if self.certificates.has_one() {
            let configurations = self.configurations(engine).await;
            for (kind, hooks) in
                [(MUTATING, &configurations.mutating), (VALIDATING, &configurations.validating)]
            {
                let result = self
                    .keep_configuration(kind, hooks, engine.shared.leadership.is_leader(), &mut found)
                    .await;
                found.errors.extend(result.err());
            }
            for (name, kind) in &crds {
                let result = self.keep_crd(name, kind, &mut found).await;
                found.errors.extend(result.err());
            }
            self.certificates.observe_bundles(&found.bundles);
        }
        let (state, has_one) = (&self.process.webhooks, self.certificates.has_one());
        state.is_failing.store(!found.errors.is_empty(), Ordering::Relaxed);
        let cause = found.errors.first().map_or("it is being made", String::as_str);
        *state.unready.write() = (!has_one).then(|| format!("the webhooks have no certificate: {cause}"));
        let is_new = |text: &&String| !self.logged.contains(text);
        found.errors.iter().filter(is_new).for_each(|text| error!("The webhooks may not work: {text}"));
        found.notices.iter().filter(is_new).for_each(|text| info!("{text}"));
        let is_settled = !found.errors.is_empty() || (has_one && !found.is_outdated);
        self.logged = [found.errors, found.notices].concat();
        Progress { engine: Arc::downgrade(engine), is_settled, is_converting: found.converting == crds.len() }
    }

    async fn keep_secret(&mut self, engine: &Engine) -> Result<(), String> {
        let target = ObjectRef::new(&built_in("v1", "Secret"), &self.names.namespace, &self.names.secret);
        let (secret, host, now) =
            (self.objects.get(&target).await?, certificate::host(&self.address), Timestamp::now());
        let mut rotations = engine.shared.operators.iter().map(|operator| operator.webhooks.rotation);
        let rotation = rotations.find(|rotation| *rotation != Rotation::default()).unwrap_or_default();
        let observed = self.certificates.observe(&secret["data"]);
        if self.is_secret_given {
            return observed.map_err(|problem| match secret {
                Value::Null => format!("{target} does not exist"),
                _ => format!("in {target}, {problem}"),
            });
        }
        if observed.is_err()
            || certificate::is_due(&secret, &host, rotation, engine.shared.leadership.is_leader(), now)
        {
            let stored =
                self.objects.write(&target, &secret, certificate::issue(&host, rotation, now)?).await?;
            stored.inspect(|_| info!("Made a certificate for {host} in {target}"));
        }
        Ok(())
    }

    async fn configurations(&mut self, engine: &Arc<Engine>) -> Arc<Configurations> {
        let Wanted { engine: known, expires, .. } = &self.wanted;
        if !known.ptr_eq(&Arc::downgrade(engine)) || expires.is_some_and(|time| time <= Instant::now()) {
            let (shared, mut kinds) = (&engine.shared, HashMap::<&KindName, Option<Arc<Kind>>>::new());
            for operator in shared.operators.iter().filter(|operator| operator.webhooks.has_admission()) {
                let children = operator.webhooks.deletion_protection.iter().flat_map(|it| &it.child_kinds);
                for name in children.chain([&operator.primary.kind]) {
                    match shared.cluster.find_kind(name).await {
                        Ok(kind) => kinds.insert(name, kind),
                        // A webhook must not be removed only because discovery has failed.
                        Err(_) if known.strong_count() > 0 => return self.wanted.configurations.clone(),
                        Err(_) => kinds.insert(name, None),
                    };
                }
            }
            let find = |name: &KindName| kinds.get(name).cloned().flatten();
            let registrar = Registrar { address: &self.address, namespaces: &shared.namespaces, find: &find };
            self.wanted = Wanted {
                engine: Arc::downgrade(engine),
                configurations: Arc::new(registrar.configurations(&shared.operators)),
                expires: kinds.values().any(Option::is_none).then(|| Instant::now() + DISCOVERY),
            };
        }
        self.wanted.configurations.clone()
    }

    fn configuration(&self, kind: &str) -> ObjectRef {
        ObjectRef::new(&built_in("admissionregistration.k8s.io/v1", kind), "", &self.names.configuration)
    }

    async fn keep_configuration(
        &mut self,
        kind: &str,
        hooks: &[Hook],
        is_leader: bool,
        found: &mut Findings,
    ) -> Result<(), String> {
        let target = self.configuration(kind);
        let live = self.objects.get(&target).await?;
        let stored = json::items(&live["webhooks"]);
        found.bundles.extend(stored.iter().map(|hook| hook["clientConfig"]["caBundle"].clone()));
        let bundle = self.certificates.bundle(&live["webhooks"][0]["clientConfig"]["caBundle"]);
        let with_bundle = |hook: &Hook| {
            let mut manifest = hook.manifest.clone();
            manifest["clientConfig"]["caBundle"] = bundle.clone();
            manifest
        };
        let wanted: Vec<_> = hooks.iter().map(with_bundle).collect();
        if is_leader && wanted != stored {
            found.is_outdated = true;
            // On AKS a controller would edit the selectors, and undo each repair.
            let patch = json!({"metadata": {"annotations": {"admissions.enforcer/disabled": "true"}}, "webhooks": wanted});
            let written = self.objects.write(&target, &live, patch).await?;
            written.inspect(|_| info!("Registered the webhooks in {target}"));
        }
        Ok(())
    }

    async fn keep_crd(&mut self, name: &str, kind: &KindName, found: &mut Findings) -> Result<(), String> {
        let target = crd_ref(name);
        let live = self.objects.get(&target).await?;
        if crd::version(&live, kind.version.as_deref().unwrap_or_default()).is_null() {
            found
                .notices
                .push(format!("Waiting for a CRD that has {kind}; `orkestra generate crd` prints it"));
            return Ok(());
        }
        // A CRD that has lost its other versions is ahead of this Katalog.
        let has_others = crd::versions(&live).count() > 1;
        found.converting += usize::from(crd::has_conversion_webhook(&live) || !has_others);
        let (own, stored) = (&self.names.configuration, &live["spec"]["conversion"]);
        let converter = live["metadata"]["annotations"][well_known::CONVERTED_BY].as_str();
        if let Some(other) = converter.filter(|other| other != own) {
            found.notices.push(format!(
                "{other} converts {name}; to have this installation do it, remove the CRD's annotation {}",
                well_known::CONVERTED_BY
            ));
            return Ok(());
        }
        if !has_others {
            return Ok(());
        }
        let (mut wanted, bundle) =
            (self.address.conversion(), &stored["webhook"]["clientConfig"]["caBundle"]);
        found.bundles.push(bundle.clone());
        wanted["webhook"]["clientConfig"]["caBundle"] = self.certificates.bundle(bundle);
        let change = json::merge_patch(stored, &wanted);
        if change.is_none() && converter.is_some() {
            return Ok(());
        }
        found.is_outdated = true;
        let patch = json!({
            "metadata": {"annotations": {well_known::CONVERTED_BY: own}},
            "spec": {"conversion": change.unwrap_or_else(|| json!({}))},
        });
        if let Some(stored) = self.objects.write(&target, &live, patch).await? {
            info!("Registered the conversion webhook in {target}");
            self.disown(&target, &stored).await;
            if !crd::has_conversion_webhook(&live) {
                tokio::time::sleep(CRD_PROPAGATION).await;
            }
        }
        Ok(())
    }

    /// Gives up the fields that we have just set in a CRD. As long as we owned its `caBundle`, a server-side apply of
    /// the CRD without `conversion` would leave that behind, and be refused.
    async fn disown(&self, target: &ObjectRef, crd: &Value) {
        let mut crd = crd.clone();
        // The server's own controllers write the CRD's status just now.
        for _ in 0..5 {
            let mut managers = json::items(&crd["metadata"]["managedFields"]).to_vec();
            for entry in managers.iter_mut().filter(|entry| entry["manager"] == well_known::MANAGER) {
                json::remove(entry, &["fieldsV1", "f:spec", "f:conversion"]);
                json::remove(entry, &["fieldsV1", "f:metadata"]);
            }
            let patch = json!({"metadata": {"resourceVersion": crd["metadata"]["resourceVersion"], "managedFields": managers}});
            if !self.objects.cluster.merge(target, "", &patch).await.is_err_and(|error| error.code == 409) {
                return;
            }
            let text = self.objects.cluster.fetch(target).await.ok().flatten();
            let Some(newer) = text.and_then(|text| serde_json::from_str(&text).ok()) else { return };
            crd = newer;
        }
    }

    async fn clean_up(&mut self) -> Result<(), String> {
        let configurations = self.wanted.configurations.clone();
        for (kind, hooks) in [(MUTATING, &configurations.mutating), (VALIDATING, &configurations.validating)]
        {
            if !hooks.iter().any(|hook| hook.cleanup_on_shutdown) {
                continue;
            }
            let target = self.configuration(kind);
            let live = self.objects.get(&target).await?;
            let stays = |stored: &&Value| {
                !hooks.iter().any(|hook| hook.cleanup_on_shutdown && hook.manifest["name"] == stored["name"])
            };
            let kept: Vec<_> = json::items(&live["webhooks"]).iter().filter(stays).collect();
            if !live.is_null() {
                let patched = self.objects.cluster.merge(&target, "", &json!({"webhooks": kept})).await;
                patched.map_err(|error| format!("cannot update {target}: {error}"))?;
            }
        }
        Ok(())
    }
}
