//! The kinds whose schemas are known without a cluster.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use orkestra_core::schema::Kind;
use orkestra_core::{KindName, schema};
use orkestra_katalog::{Code, Diagnostic, Node, Sources, read_documents};
use serde_json::Value;

/// One version of a CRD.
pub(super) struct Defined {
    pub kind: Arc<Kind>,
    /// Its `openAPIV3Schema`, as written.
    pub written: Value,
}

/// The CRDs of `crdFile` and `--crd`.
#[derive(Default)]
pub(super) struct Catalog {
    defined: Vec<Defined>,
    /// By the [`key`] of kind and plural.
    by_name: HashMap<String, Vec<usize>>,
    /// The manifests of `--crd`.
    pub given: Vec<Value>,
}

impl Catalog {
    /// Adds every version of a CRD, the stored one first.
    fn add(&mut self, crd: &Value) -> Result<(), String> {
        let mut versions: Vec<_> = crd["spec"]["versions"].as_array().into_iter().flatten().collect();
        versions.sort_by_key(|version| version["storage"] != true);
        if versions.is_empty() {
            return Err("the CRD has no `spec.versions`".into());
        }
        for version in versions {
            self.push(Arc::new(schema::from_crd(crd, version["name"].as_str())?), version);
        }
        Ok(())
    }

    /// Adds the CRD of a `crdFile`, of which only the entry's version must be sound.
    pub fn add_own(&mut self, crd: &Value, kind: &Arc<Kind>) {
        let name = KindName::from(&kind.type_ref);
        if self.defined(&name).is_none() {
            let mut versions = crd["spec"]["versions"].as_array().into_iter().flatten();
            let version = versions.find(|version| version["name"] == kind.type_ref.version());
            self.push(kind.clone(), version.unwrap_or(&Value::Null));
        }
    }

    fn push(&mut self, kind: Arc<Kind>, version: &Value) {
        for name in [&kind.type_ref.kind, &kind.plural] {
            self.by_name.entry(key(name)).or_default().push(self.defined.len());
        }
        self.defined.push(Defined { kind, written: version["schema"]["openAPIV3Schema"].clone() });
    }

    /// Adds the CRDs of a file, which may also be what `kubectl get crds -o yaml` prints.
    pub fn read(&mut self, path: &Path, sources: &mut Sources, diagnostics: &mut Vec<Diagnostic>) {
        let documents = match read_documents(path, None, sources) {
            Ok(documents) => documents,
            Err(errors) => return diagnostics.extend(errors),
        };
        let objects = documents.iter().flat_map(|document| {
            document.get("items").and_then(Node::as_list).unwrap_or(std::slice::from_ref(document))
        });
        let crds: Vec<_> = objects
            .filter(|node| node.get("kind").and_then(Node::as_str) == Some("CustomResourceDefinition"))
            .collect();
        if crds.is_empty() {
            let message = format!("{} holds no CustomResourceDefinition", path.display());
            diagnostics.push(Diagnostic::new(Code::Manifest, None, message));
        }
        for crd in crds {
            let manifest = crd.to_json();
            match self.add(&manifest) {
                Ok(()) => self.given.push(manifest),
                Err(message) => diagnostics.push(Diagnostic::new(Code::Manifest, crd.span, message)),
            }
        }
    }

    /// The CRD that a name means, unless it may mean those of several groups.
    pub fn defined(&self, name: &KindName) -> Option<&Defined> {
        let named = self.by_name.get(&key(&name.name))?.iter().map(|at| &self.defined[*at]);
        let mut fitting = named.filter(|defined| {
            let type_ref = &defined.kind.type_ref;
            name.group.as_ref().is_none_or(|group| group == type_ref.group())
                && name.version.as_ref().is_none_or(|version| version == type_ref.version())
        });
        let first = fitting.next()?;
        let is_alike = |other: &Defined| other.kind.type_ref.group() == first.kind.type_ref.group();
        (name.group.is_some() || fitting.all(is_alike)).then_some(first)
    }

    /// The custom or built-in kind that a name means.
    pub fn kind(&self, name: &KindName) -> Option<Arc<Kind>> {
        let custom = self.defined(name).map(|defined| defined.kind.clone());
        custom.or_else(|| schema::built_in(&name.exact()?))
    }
}

/// As in a cluster, case and hyphens do not tell names apart.
fn key(name: &str) -> String {
    name.replace('-', "").to_lowercase()
}
