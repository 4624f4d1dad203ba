//! `orkestra migrate`: rewrites every CR in the storage version, so that the other versions can be retired.

use std::sync::Arc;

use clap::Args;
use futures::{StreamExt, stream};
use orkestra::internal::{Cluster, Files, Selection, Target, crd_ref};
use orkestra_core::conversion::Conversion;
use orkestra_core::schema::{self, Kind, TypeRef, compatibility, crd};
use orkestra_core::{ApiError, ObjectRef, json, well_known};
use serde_json::{Value, json};

use crate::terminal::{self, count};

const WRITES_AT_ONCE: usize = 8;
/// How often a CR is read again after someone else has written it first.
const ATTEMPTS: usize = 10;

/// The arguments of `orkestra migrate`.
#[derive(Args)]
#[command(mut_arg("namespace", |argument| argument.hide(true)))]
pub struct Migrate {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    target: Target,
}

pub async fn migrate(arguments: &Migrate) -> Result<(), String> {
    if !arguments.target.namespace.is_empty() {
        return Err("a version is stored for the whole cluster, so `migrate` takes no --namespace".into());
    }
    let program = arguments.files.load()?;
    let defined =
        program.operators.iter().filter_map(|one| Some((&one.installation.crd.as_ref()?.body, one)));
    let defined: Vec<_> = defined.collect();
    if defined.is_empty() {
        return Err("no entry has a `schema` or a `crdFile`, so there is nothing to migrate".into());
    }
    let connection = arguments.target.connect().await?;
    connection.check().await?;
    let (cluster, mut errors) = (connection.cluster(), Vec::new());
    for (manifest, operator) in defined {
        match migrate_crd(&cluster, manifest, operator.webhooks.conversion.as_deref()).await {
            Ok(summary) => terminal::print(&format!("{}: {summary}", crd::name(manifest))),
            Err(error) => errors.push(format!("{} is not migrated: {error}", crd::name(manifest))),
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(errors.join("\n")) }
}

async fn migrate_crd(
    cluster: &Cluster,
    manifest: &Value,
    conversion: Option<&Conversion>,
) -> Result<String, String> {
    let target = crd_ref(crd::name(manifest));
    let read = async || cluster.get_value(&target).await.map_err(|error| error.message);
    let live = read().await?;
    let storage = crd::storage_version(manifest);
    check(&live, storage)?;
    let kind = Arc::new(schema::from_crd(&live, Some(storage))?);
    let mut crs = Vec::new();
    let keep = |text: &str| crs.push(serde_json::from_str::<Value>(text).unwrap_or_default());
    cluster
        .list_metadata(&kind, &Selection::default(), keep)
        .await
        .map_err(|error| format!("cannot list its CRs: {error}"))?;
    let total = count(crs.len(), "CR");
    if crd::versions(&live).count() == 1 {
        // Only the CRs that a client wrote in a version which has been retired since are left to mend.
        let is_old = |entry: &Value| entry["apiVersion"] != kind.type_ref.api_version;
        crs.retain(|cr| json::items(&cr["metadata"]["managedFields"]).iter().any(is_old));
    }
    let rewrites = stream::iter(crs).map(|cr| rewrite(cluster, &kind, cr, conversion));
    let results: Vec<_> = rewrites.buffered(WRITES_AT_ONCE).collect().await;
    let errors: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    if !errors.is_empty() {
        return Err(format!(
            "{} of {total} could not be rewritten; run this again once they can\n{}",
            errors.len(),
            errors.join("\n")
        ));
    }
    // A CRD that has changed meanwhile may have stored some CRs in another version again.
    let now = read().await?;
    if now["spec"]["versions"] != live["spec"]["versions"] {
        return Err("the CRD has changed meanwhile; run this again".into());
    }
    let patch = json!({"metadata": {"resourceVersion": now["metadata"]["resourceVersion"]}, "status": {"storedVersions": [storage]}});
    cluster
        .merge(&target, "/status", &patch)
        .await
        .map_err(|error| format!("cannot update its storedVersions: {error}"))?;
    let others: Vec<_> = crd::versions(&live).map(|(name, _)| name).filter(|name| *name != storage).collect();
    let retirable =
        if others.is_empty() { String::new() } else { format!("; {} can be retired", others.join(", ")) };
    Ok(format!("{total} stored as {storage}{retirable}"))
}

/// Checks that a rewrite would store CRs as the Katalog says, and lose nothing.
fn check(live: &Value, storage: &str) -> Result<(), String> {
    if crd::storage_version(live) != storage {
        let stored = crd::storage_version(live);
        return Err(format!(
            "the cluster stores {stored}, and the Katalog says {storage}\nhelp: install the Katalog first"
        ));
    }
    let stored = json::items(&live["status"]["storedVersions"]).iter().filter_map(Value::as_str);
    for old in stored.filter(|_| !crd::has_conversion_webhook(live)) {
        let lost = compatibility::dropped_fields(crd::schema(live, old), crd::schema(live, storage));
        if !lost.is_empty() {
            let help = "add a path to `admission.conversion`, and install the Katalog";
            return Err(format!(
                "nothing converts {old} to {storage}, so {} would be lost\nhelp: {help}",
                lost.join(", ")
            ));
        }
    }
    Ok(())
}

/// Any write makes the server store the CR anew, even one that changes nothing.
async fn rewrite(
    cluster: &Cluster,
    kind: &Arc<Kind>,
    mut cr: Value,
    conversion: Option<&Conversion>,
) -> Result<(), String> {
    let target = ObjectRef::new(
        kind,
        json::text(&cr, &["metadata", "namespace"]),
        json::text(&cr, &["metadata", "name"]),
    );
    for _ in 0..ATTEMPTS {
        let metadata = &cr["metadata"];
        if let Some(error) = metadata["annotations"][well_known::CONVERSION_ERROR].as_str() {
            return Err(format!("{target} is not fully converted: {error}"));
        }
        let managers: Vec<_> = json::items(&metadata["managedFields"])
            .iter()
            .map(|entry| in_version(entry, kind, conversion))
            .collect();
        let patch =
            json!({"metadata": {"resourceVersion": metadata["resourceVersion"], "managedFields": managers}});
        let newer = match cluster.merge(&target, "", &patch).await {
            Err(ApiError { code: 409, .. }) => cluster.get_value(&target).await,
            Ok(_) => return Ok(()),
            Err(error) => Err(error),
        };
        match newer {
            Ok(newer) => cr = newer,
            Err(ApiError { code: 404, .. }) => return Ok(()),
            Err(error) => return Err(format!("{target}: {error}")),
        }
    }
    Err(format!("{target} keeps changing"))
}

/// An entry of `managedFields` that still named a retired version would make every server-side apply fail.
fn in_version(entry: &Value, kind: &Kind, conversion: Option<&Conversion>) -> Value {
    let from = TypeRef::new(json::text(entry, &["apiVersion"]), &kind.type_ref.kind);
    let route = conversion.and_then(|conversion| conversion.route(from.version(), kind.type_ref.version()));
    let mut entry = entry.clone();
    entry["apiVersion"] = kind.type_ref.api_version.clone().into();
    route.into_iter().flatten().for_each(|path| path.convert_field_set(&mut entry["fieldsV1"]));
    entry
}
