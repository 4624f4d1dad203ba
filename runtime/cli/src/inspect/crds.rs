//! Compares the entries' CRDs with those in the cluster.

use orkestra::internal::{Cluster, crd_ref};
use orkestra_core::schema::compatibility::BreakingChanges;
use orkestra_core::schema::{Kind, crd};
use orkestra_core::{ApiError, Operator, json};
use serde_json::Value;

/// How an entry would change its CRD.
pub struct CrdDiff {
    pub operator: String,
    pub name: String,
    /// The `spec.versions` in the cluster, which is null if it lacks the CRD, and in the Katalog.
    pub versions: [Value; 2],
    pub breaking: Option<BreakingChanges>,
    pub is_approved: bool,
}

/// How an entry would change its own CRD, and the others of its file. `installed` is its kind in the cluster.
pub async fn compare(
    cluster: &Cluster,
    operator: &Operator,
    installed: Option<&Kind>,
) -> Result<Vec<CrdDiff>, ApiError> {
    let mut changed = Vec::new();
    for (at, manifest) in operator.installation.crds().enumerate() {
        changed.extend(compare_one(cluster, operator, &manifest.body, installed.filter(|_| at == 0)).await?);
    }
    Ok(changed)
}

async fn compare_one(
    cluster: &Cluster,
    operator: &Operator,
    wanted: &Value,
    installed: Option<&Kind>,
) -> Result<Option<CrdDiff>, ApiError> {
    let name = installed.map_or_else(|| crd::name(wanted).to_owned(), Kind::resource);
    let live = match cluster.get_value(&crd_ref(&name)).await {
        Err(ApiError { code: 404, .. }) => Value::Null,
        other => other?,
    };
    let (breaking, versions) = (
        BreakingChanges::between(&live, wanted).filter(|_| !live.is_null()),
        [&live, wanted].map(|crd| stored_form(&crd["spec"]["versions"])),
    );
    Ok((breaking.is_some() || !json::same(&versions[0], &versions[1])).then(|| CrdDiff {
        operator: operator.name.clone(),
        name: crd::name(wanted).to_owned(),
        is_approved: breaking.as_ref().map(|breaking| &breaking.id)
            == operator.installation.approved.as_ref(),
        versions,
        breaking,
    }))
}

/// Without the keys that the API server leaves out because they say nothing.
fn stored_form(value: &Value) -> Value {
    let is_kept = |(key, inner): &(&String, &Value)| {
        let is_empty = **inner == false || **inner == "" || inner.as_array().is_some_and(Vec::is_empty);
        matches!(key.as_str(), "default" | "served" | "storage")
            || !(is_empty || (*key == "priority" && **inner == 0))
    };
    match value {
        Value::Array(items) => items.iter().map(stored_form).collect(),
        Value::Object(map) => {
            map.iter().filter(is_kept).map(|(key, inner)| (key.clone(), stored_form(inner))).collect()
        }
        other => other.clone(),
    }
}
