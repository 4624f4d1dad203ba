//! The kinds that a sandbox serves, and what their CRDs do to an object that is stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use orkestra_core::schema::{Kind, Schema, Shape, TypeRef};
use orkestra_core::{KindName, schema};
use serde_json::Value;

/// The kinds that are not built in, preferred versions first.
#[derive(Clone, Default)]
pub struct Kinds(Vec<Custom>);

#[derive(Clone)]
struct Custom {
    kind: Arc<Kind>,
    /// Its `openAPIV3Schema`, which has the defaults.
    declared: Arc<Value>,
    /// Absent if the kind is only assumed.
    crd: Option<Arc<Value>>,
}

impl Kinds {
    /// Serves the kind that a manifest declares, if it is a CRD.
    pub fn learn(&mut self, crd: &Value) {
        if crd["kind"] != "CustomResourceDefinition" {
            return;
        }
        let mut versions: Vec<_> = crd["spec"]["versions"].as_array().into_iter().flatten().collect();
        versions.sort_by_key(|version| version["storage"] != true);
        for version in versions {
            let Ok(kind) = schema::from_crd(crd, version["name"].as_str()) else { continue };
            self.0.retain(|known| known.kind.type_ref != kind.type_ref);
            let declared = Arc::new(version["schema"]["openAPIV3Schema"].clone());
            self.0.push(Custom { kind: Arc::new(kind), declared, crd: Some(Arc::new(crd.clone())) });
        }
    }

    /// Keeps an assumed kind, so that a part of its name finds it from now on.
    pub fn remember(&mut self, kind: &Arc<Kind>) {
        if !kind.built_in && self.0.iter().all(|known| known.kind.type_ref != kind.type_ref) {
            self.0.push(Custom { kind: kind.clone(), declared: Arc::default(), crd: None });
        }
    }

    pub fn find(&self, name: &KindName) -> Option<Arc<Kind>> {
        let is_meant = |kind: &Arc<Kind>| {
            name.group.as_ref().is_none_or(|group| group == kind.type_ref.group())
                && name.version.as_ref().is_none_or(|version| version == kind.type_ref.version())
                && [&kind.type_ref.kind, &kind.plural].iter().any(|own| own.eq_ignore_ascii_case(&name.name))
        };
        let built_in = name.exact().and_then(|exact| schema::built_in(&exact));
        built_in
            .or_else(|| schema::built_in_named(&name.name).filter(is_meant))
            .or_else(|| self.0.iter().map(|custom| custom.kind.clone()).find(is_meant))
    }

    /// The known versions of a custom kind, and then its own if that is not among them.
    pub fn versions(&self, kind: &Kind) -> Vec<String> {
        let mut versions: Vec<_> =
            self.in_any_version(kind).map(|known| known.kind.type_ref.version().to_owned()).collect();
        if !versions.iter().any(|version| version == kind.type_ref.version()) {
            versions.push(kind.type_ref.version().to_owned());
        }
        versions
    }

    /// Whether a CRD declares this kind, but not this version of it.
    pub fn lacks_version(&self, kind: &Kind) -> bool {
        self.crd(kind).is_none() && self.in_any_version(kind).any(|known| known.crd.is_some())
    }

    fn in_any_version(&self, kind: &Kind) -> impl Iterator<Item = &Custom> {
        let is_alike = |own: &TypeRef| own.kind == kind.type_ref.kind && own.group() == kind.type_ref.group();
        self.0.iter().filter(move |known| is_alike(&known.kind.type_ref))
    }

    /// The CRD that declares a kind.
    pub fn crd(&self, kind: &Kind) -> Option<Arc<Value>> {
        self.0.iter().find(|custom| custom.kind.type_ref == kind.type_ref)?.crd.clone()
    }

    pub fn find_or_assume(&self, name: &KindName) -> Arc<Kind> {
        self.find(name).unwrap_or_else(|| Arc::new(assume(name)))
    }

    /// Fills in the CRD's defaults, and drops the fields that the kind does not have.
    pub fn conform(&self, kind: &Kind, object: &mut Value) {
        kind.schema.prune(object);
        if let Some(custom) = self.0.iter().find(|custom| custom.kind.type_ref == kind.type_ref) {
            schema::crd::fill_defaults(&custom.declared, object);
        }
    }
}

fn assume(name: &KindName) -> Kind {
    let version = name.version.as_deref().unwrap_or("v1");
    let api_version = match name.group.as_deref() {
        None | Some("") => version.to_owned(),
        Some(group) => format!("{group}/{version}"),
    };
    let metadata = schema::built_in_named("ConfigMap").and_then(|any| any.schema.field("metadata").cloned());
    let fields = BTreeMap::from_iter(metadata.map(|metadata| ("metadata".to_owned(), Arc::new(metadata))));
    Kind {
        type_ref: TypeRef::new(api_version, &name.name),
        plural: schema::plural_of(&name.name),
        namespaced: true,
        has_status: true,
        built_in: false,
        schema: Arc::new(Shape::Object { fields, others: Some(Arc::new(Schema::any().clone())) }.into()),
    }
}
