//! The kinds that a sandbox serves, and what their CRDs do to an object that is stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use orkestra_core::conversion::Conversion;
use orkestra_core::schema::{Kind, Schema, Shape, TypeRef};
use orkestra_core::{KindName, Operator, json, schema};
use serde_json::Value;

/// The kinds that are not built in.
#[derive(Clone, Default)]
pub struct Kinds {
    /// Preferred versions first.
    custom: Vec<Custom>,
    /// Each with the version that its operator reconciles, in which its CRs are stored.
    conversions: Vec<(Arc<Kind>, Arc<Conversion>)>,
}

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
            self.custom.retain(|known| known.kind.type_ref != kind.type_ref);
            let declared = Arc::new(version["schema"]["openAPIV3Schema"].clone());
            self.custom.push(Custom { kind: Arc::new(kind), declared, crd: Some(Arc::new(crd.clone())) });
        }
    }

    /// Serves an entry's own kind. If it has a conversion, the sandbox does that, and no server sees another version.
    pub fn learn_own(&mut self, operator: &Operator) {
        operator.installation.other_crds.iter().for_each(|other| self.learn(&other.body));
        let Some(mut crd) = operator.installation.crd.as_ref().map(|manifest| manifest.body.clone()) else {
            return;
        };
        let version = operator.primary.kind.version.as_deref().unwrap_or_default();
        if let Some(conversion) = &operator.webhooks.conversion {
            json::remove(&mut crd, &["spec", "conversion"]);
            schema::crd::set_storage_version(&mut crd, version);
            self.conversions
                .extend(conversion.versions.get(version).map(|own| (own.kind.clone(), conversion.clone())));
        }
        self.learn(&crd);
    }

    fn conversion(&self, kind: &Kind) -> Option<&(Arc<Kind>, Arc<Conversion>)> {
        self.conversions.iter().find(|(own, _)| own.resource() == kind.resource())
    }

    /// The version of a kind in which users' objects are stored.
    pub fn reconciled(&self, kind: &Arc<Kind>) -> Arc<Kind> {
        self.conversion(kind).map_or(kind, |(own, _)| own).clone()
    }

    /// An object in this version of its kind. Without a conversion, the versions share their objects as they are.
    pub fn convert(&self, object: &Value, to: &Kind) -> Result<Value, String> {
        let conversion = self.conversion(to).map(|(_, conversion)| conversion);
        conversion.map_or_else(
            || Ok(object.clone()),
            |conversion| conversion.convert(object, to.type_ref.version()),
        )
    }

    /// The `openAPIV3Schema` of a kind, or null.
    pub fn declared(&self, kind: &Kind) -> Arc<Value> {
        let custom = self.custom.iter().find(|custom| custom.kind.type_ref == kind.type_ref);
        custom.map(|custom| custom.declared.clone()).unwrap_or_default()
    }

    /// Keeps an assumed kind, so that a part of its name finds it from now on.
    pub fn remember(&mut self, kind: &Arc<Kind>) {
        if !kind.built_in && self.custom.iter().all(|known| known.kind.type_ref != kind.type_ref) {
            self.custom.push(Custom { kind: kind.clone(), declared: Arc::default(), crd: None });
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
            .or_else(|| self.custom.iter().map(|custom| custom.kind.clone()).find(is_meant))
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
        self.custom.iter().filter(move |known| is_alike(&known.kind.type_ref))
    }

    /// The CRD that declares a kind.
    pub fn crd(&self, kind: &Kind) -> Option<Arc<Value>> {
        self.custom.iter().find(|custom| custom.kind.type_ref == kind.type_ref)?.crd.clone()
    }

    pub fn find_or_assume(&self, name: &KindName) -> Arc<Kind> {
        self.find(name).unwrap_or_else(|| Arc::new(assume(name)))
    }

    /// Fills in the CRD's defaults, and drops the fields that the kind does not have.
    pub fn conform(&self, kind: &Kind, object: &mut Value) {
        kind.schema.prune(object);
        schema::crd::fill_defaults(&self.declared(kind), object);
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
