//! Adapters, which name the kinds of an operator and say how to read their health.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use orkestra_compiler::adapter::{self, CompiledAdapter, CompiledKind};
use orkestra_core::{KindName, Operator, schema};
use orkestra_katalog::{Diagnostic, Sources, load_adapters};
use serde_json::{Value, json};

use super::health::HealthCheck;

/// In the order of the report.
const BUILT_IN: [(&str, &str); 6] = [
    ("built-in/cert-manager.yaml", include_str!("adapters/cert-manager.yaml")),
    ("built-in/cloudnative-pg.yaml", include_str!("adapters/cloudnative-pg.yaml")),
    ("built-in/longhorn.yaml", include_str!("adapters/longhorn.yaml")),
    ("built-in/argo-cd.yaml", include_str!("adapters/argo-cd.yaml")),
    ("built-in/flux.yaml", include_str!("adapters/flux.yaml")),
    ("built-in/prometheus.yaml", include_str!("adapters/prometheus.yaml")),
];

/// One operator, and how to read its objects.
#[derive(Debug)]
pub struct Adapter {
    /// Its heading in the report.
    pub name: String,
    /// Where it comes from.
    pub origin: Origin,
    /// In the order of the report.
    pub kinds: Vec<AdaptedKind>,
}

/// Where an adapter comes from.
#[derive(Debug)]
pub enum Origin {
    /// The program.
    BuiltIn,
    /// A file of the user's.
    File,
    /// An entry of a Katalog.
    Katalog(Arc<Operator>),
}

/// One kind of an operator.
#[derive(Debug)]
pub struct AdaptedKind {
    /// The kind, with the version to read if that is served.
    pub name: KindName,
    /// A Katalog may leave it to the cluster.
    pub plural: Option<String>,
    /// Absent if the objects are only counted.
    pub check: Option<HealthCheck>,
}

/// Compiled adapters.
#[derive(Debug)]
pub struct Adapters {
    /// In the order of the report. With errors, they are not fit to use.
    pub all: Vec<Adapter>,
    /// Errors and warnings, in file order.
    pub diagnostics: Vec<Diagnostic>,
    /// Every file that was read.
    pub sources: Arc<Sources>,
}

impl Adapters {
    /// The built-in adapters, then those of these files. One with a built-in one's name takes its place.
    pub fn load(paths: &[PathBuf]) -> Self {
        let loaded = load_adapters(&BUILT_IN, paths);
        let (sources, mut diagnostics) = (Arc::new(loaded.sources), loaded.diagnostics);
        let mut all = Vec::<Adapter>::new();
        let embedded = loaded.embedded.iter().map(|written| (written, Origin::BuiltIn));
        for (written, origin) in embedded.chain(loaded.given.iter().map(|written| (written, Origin::File))) {
            let adapter =
                Adapter::new(adapter::compile(written, &sources, &mut diagnostics), origin, &sources);
            match all.iter_mut().find(|earlier| earlier.name == adapter.name) {
                Some(earlier) => *earlier = adapter,
                None => all.push(adapter),
            }
        }
        diagnostics.sort_by_key(|diagnostic| diagnostic.span);
        // An anchor is compiled wherever it is used.
        diagnostics.dedup();
        Self { all, diagnostics, sources }
    }
}

impl Adapter {
    fn new(compiled: CompiledAdapter, origin: Origin, sources: &Arc<Sources>) -> Self {
        let adapt = |CompiledKind { name, plural, rules, condition }| {
            let has_check = !rules.is_empty() || condition.is_some();
            let check = has_check.then(|| HealthCheck::new(rules, condition, sources.clone()));
            AdaptedKind { name, plural: Some(plural), check }
        };
        Self { name: compiled.name, origin, kinds: compiled.kinds.into_iter().map(adapt).collect() }
    }

    /// The adapter of one of our own operators, which reads the `Ready` condition that it writes.
    pub fn of(operator: &Arc<Operator>) -> Self {
        let name = &operator.primary.kind;
        let resource = operator.access.resources.iter().find(|(known, _)| known == name).map(|(_, it)| it);
        let built_in = name.exact().as_ref().and_then(schema::built_in);
        let writes_ready = operator.steps.emit.conditions
            && built_in.is_none()
            && resource.is_none_or(|resource| resource.has_status && !resource.built_in);
        let group = resource.map(|resource| resource.group.clone()).or_else(|| name.group.clone());
        let kind = AdaptedKind {
            name: KindName { group, ..name.clone() },
            plural: resource.map(|it| it.plural.clone()).or(built_in.map(|kind| kind.plural.clone())),
            check: writes_ready.then_some(HealthCheck::ReadyCondition),
        };
        Self { name: operator.name.clone(), origin: Origin::Katalog(operator.clone()), kinds: vec![kind] }
    }
}

/// The ClusterRole that a scan with these adapters needs.
pub fn role(adapters: &[Adapter]) -> Result<Value, String> {
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for kind in adapters.iter().flat_map(|adapter| &adapter.kinds) {
        let (group, plural) = kind.name.group.as_ref().zip(kind.plural.as_ref()).ok_or_else(|| {
            format!(
                "a rule needs the group and plural of a kind, and no file gives those of {}\n\
                 help: give its entry a `crdFile`, or `apiTypes` with `group` and `plural`, or pass --crd FILE",
                kind.name
            )
        })?;
        groups.entry(group).or_default().insert(plural);
    }
    let rule = |(group, plurals)| json!({"apiGroups": [group], "resources": plurals, "verbs": ["list"]});
    Ok(json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": "orkestra-scan"},
        "rules": groups.into_iter().map(rule).collect::<Vec<_>>(),
    }))
}
