//! Functions that list the ConfigMaps and Secrets that a Pod spec uses.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::arguments::{Arguments, items};
use crate::function::{Paths, function};
use crate::{Error, Function, ResultType};

/// The containers and volumes of a Pod, of a workload or Job, and of a CronJob.
const USERS: Paths = &[
    &["spec", "containers"],
    &["spec", "initContainers"],
    &["spec", "volumes"],
    &["spec", "template", "spec", "containers"],
    &["spec", "template", "spec", "initContainers"],
    &["spec", "template", "spec", "volumes"],
    &["spec", "jobTemplate", "spec", "template", "spec", "containers"],
    &["spec", "jobTemplate", "spec", "template", "spec", "initContainers"],
    &["spec", "jobTemplate", "spec", "template", "spec", "volumes"],
];

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "podConfigMaps obj",
            ResultType::List,
            "The sorted, distinct names of the ConfigMaps in the `env`, `envFrom` and volumes of a Pod, \
             workload, Job or CronJob. Init containers and projected volumes count.",
            ("{{ podConfigMaps .children.deployment }}", "[settings]"),
            |a| names(a, "configMap", "name"),
        )
        .reads(USERS),
        function(
            "podSecrets obj",
            ResultType::List,
            "The same for Secrets. `imagePullSecrets` do not count.",
            ("{{ podSecrets .children.deployment }}", "[shop-tls]"),
            |a| names(a, "secret", "secretName"),
        )
        .reads(USERS),
    ]
}

/// `kind` is how Kubernetes' keys spell the kind, and `volume_key` the key that names it in a volume.
fn names(a: &Arguments, kind: &str, volume_key: &str) -> Result<Value, Error> {
    let (whole, one_key) = (format!("{kind}Ref"), format!("{kind}KeyRef"));
    let mut names = Vec::new();
    for nth in 0..USERS.len() {
        // A container and a volume share none of these keys.
        for user in items(a.field(nth)?) {
            names.extend(items(&user["env"]).iter().map(|variable| &variable["valueFrom"][&one_key]["name"]));
            names.extend(items(&user["envFrom"]).iter().map(|source| &source[&whole]["name"]));
            names.push(&user[kind][volume_key]);
            names.extend(items(&user["projected"]["sources"]).iter().map(|source| &source[kind]["name"]));
        }
    }
    let names = names.into_iter().filter_map(Value::as_str).filter(|name| !name.is_empty());
    Ok(names.collect::<BTreeSet<_>>().into_iter().collect())
}
