//! The kinds whose schemas are known without a cluster.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use orkestra_core::schema::Kind;
use orkestra_core::{KindName, schema};
use orkestra_katalog::{Code, Diagnostic, Node, Sources, read_documents};
use serde_json::Value;

/// One version of a CRD.
pub(crate) struct CrdVersion {
    pub kind: Arc<Kind>,
    /// Its `openAPIV3Schema`, as written in the file.
    pub written: Value,
}

/// The CRDs of `schema`, `crdFile` and `--crd`.
#[derive(Default)]
pub(crate) struct KnownKinds {
    crds: Vec<CrdVersion>,
    /// Indexes into `crds`, by the [`key`] of each kind and plural.
    by_name: HashMap<String, Vec<usize>>,
    /// The manifests of `--crd`.
    pub given: Vec<Value>,
}

impl KnownKinds {
    /// Adds every version of a CRD, the stored one first.
    pub fn add(&mut self, crd: &Value) -> Result<(), String> {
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

    /// Adds the CRD of an entry. Only the version that the entry uses has to be valid.
    pub fn add_own(&mut self, crd: &Value, kind: &Arc<Kind>) {
        let name = KindName::from(&kind.type_ref);
        if self.crd(&name).is_none() {
            let mut versions = crd["spec"]["versions"].as_array().into_iter().flatten();
            let version = versions.find(|version| version["name"] == kind.type_ref.version());
            self.push(kind.clone(), version.unwrap_or(&Value::Null));
        }
    }

    /// Adds the versions of an entry's CRD that no entry has added.
    pub fn add_other_versions(&mut self, crd: &Value) {
        for (name, version) in schema::crd::versions(crd) {
            let kind = schema::from_crd(crd, Some(name)).ok();
            if let Some(kind) = kind.filter(|kind| self.crd(&(&kind.type_ref).into()).is_none()) {
                self.push(Arc::new(kind), version);
            }
        }
    }

    /// Puts a newer form of an entry's CRD in place of the one that is known.
    pub fn replace(&mut self, crd: &Value) {
        for known in self.crds.iter_mut().filter(|known| known.kind.resource() == schema::crd::name(crd)) {
            let version = known.kind.type_ref.version();
            if let Ok(kind) = schema::from_crd(crd, Some(version)) {
                *known =
                    CrdVersion { written: schema::crd::schema(crd, version).clone(), kind: Arc::new(kind) };
            }
        }
    }

    fn push(&mut self, kind: Arc<Kind>, version: &Value) {
        for name in [&kind.type_ref.kind, &kind.plural] {
            self.by_name.entry(key(name)).or_default().push(self.crds.len());
        }
        self.crds.push(CrdVersion { kind, written: version["schema"]["openAPIV3Schema"].clone() });
    }

    /// Adds the CRDs of a file, which may also be what `kubectl get crds -o yaml` prints.
    pub fn read(&mut self, path: &Path, sources: &mut Sources, diagnostics: &mut Vec<Diagnostic>) {
        let documents = match read_documents(path, None, sources) {
            Ok(documents) => documents,
            Err(errors) => return diagnostics.extend(errors),
        };
        let crds = crds_in(&documents);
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

    /// The CRD that has this name. There is none if the name matches CRDs of several groups.
    pub fn crd(&self, name: &KindName) -> Option<&CrdVersion> {
        let named = self.by_name.get(&key(&name.name))?.iter().map(|at| &self.crds[*at]);
        let mut fitting = named.filter(|crd| {
            let type_ref = &crd.kind.type_ref;
            name.group.as_ref().is_none_or(|group| group == type_ref.group())
                && name.version.as_ref().is_none_or(|version| version == type_ref.version())
        });
        let first = fitting.next()?;
        let is_alike = |other: &CrdVersion| other.kind.type_ref.group() == first.kind.type_ref.group();
        (name.group.is_some() || fitting.all(is_alike)).then_some(first)
    }

    /// The custom or built-in kind that a name means.
    pub fn kind(&self, name: &KindName) -> Option<Arc<Kind>> {
        let custom = self.crd(name).map(|crd| crd.kind.clone());
        custom.or_else(|| schema::built_in(&name.exact()?))
    }
}

/// Normalizes a name. As with discovery in a cluster, case and hyphens are ignored.
fn key(name: &str) -> String {
    name.replace('-', "").to_lowercase()
}

/// The CRDs among some documents, which may be what `kubectl get crds -o yaml` prints.
pub fn crds_in(documents: &[Node]) -> Vec<&Node> {
    let objects = documents.iter().flat_map(|document| {
        document.get("items").and_then(Node::as_list).unwrap_or(std::slice::from_ref(document))
    });
    objects
        .filter(|node| node.get("kind").and_then(Node::as_str) == Some("CustomResourceDefinition"))
        .collect()
}
