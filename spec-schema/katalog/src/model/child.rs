//! One entry in a block: a shorthand, a `custom` manifest, files of manifests or a chart, with the keys that
//! control it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::{Autoscale, Conditions, Duration, FilePath, Folded, blocks};
use crate::decode::decode;
use crate::shorthand::Shorthand;
use crate::{Map, Node, Span, Spanned, Text};

/// The keys that say how a child is managed, as opposed to what it contains. They are the fields of [`Child`].
static CONTROL_KEYS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let schema = Child::json_schema(&mut SchemaGenerator::default()).to_value();
    schema["properties"].as_object().into_iter().flat_map(|keys| keys.keys().cloned()).collect()
});

/// How a child is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChildForm {
    /// As a manifest of any kind.
    #[default]
    Custom,
    /// In the short form of a common kind.
    Shorthand(Shorthand),
    /// As files of manifests. In `onCreate` and `onReconcile`, loading replaces it with their documents.
    Manifests,
    /// As a Helm chart.
    Helm,
}

impl ChildForm {
    /// Every form, in the order in which a block writes them.
    pub fn all() -> impl Iterator<Item = Self> {
        Shorthand::ALL.iter().flat_map(|shorthand| {
            let others = [Self::Custom, Self::Manifests, Self::Helm];
            let others = (*shorthand == Shorthand::ReplicaSets).then_some(others);
            others.into_iter().flatten().chain([Self::Shorthand(*shorthand)])
        })
    }

    /// The key of a block that lists children of this form.
    pub fn key(self) -> &'static str {
        match self {
            Self::Custom => "custom",
            Self::Shorthand(shorthand) => shorthand.key(),
            Self::Manifests => "manifests",
            Self::Helm => "helm",
        }
    }

    /// The control keys that mean nothing for it.
    fn refused_keys(self) -> &'static [&'static str] {
        match self {
            Self::Shorthand(Shorthand::Deployments | Shorthand::StatefulSets | Shorthand::ReplicaSets) => &[],
            Self::Custom | Self::Shorthand(_) => &["autoscale"],
            Self::Manifests => &["autoscale", "readyWhen", "hasStatus"],
            Self::Helm => &["autoscale", "readyWhen", "hasStatus", "shared"],
        }
    }
}

/// The keys of `metadata` that a manifest may have. The rest is the API server's to set, or the runtime's.
pub const METADATA_KEYS: [&str; 5] = ["name", "namespace", "labels", "annotations", "finalizers"];

/// The contents of a chart's files, by their paths in it. Archives are unpacked.
#[derive(Clone, Default)]
pub struct ChartFiles(pub Arc<BTreeMap<String, Vec<u8>>>);

impl ChartFiles {
    /// The files that are text, each with its path.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(path, bytes)| Some((path.as_str(), str::from_utf8(bytes).ok()?)))
    }

    /// Those of the chart and its subcharts that are under a top folder such as `templates`, or are a top file
    /// of that name.
    pub fn texts_under<'a>(&'a self, top: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.texts().filter(move |(path, _)| {
            let mut path = *path;
            while let Some((_, inside)) = path.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) {
                path = inside;
            }
            path.split('/').next() == Some(top)
        })
    }
}

impl std::fmt::Debug for ChartFiles {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

blocks! {
    /// An object made for each CR.
    pub struct Child {
        /// A name for this entry, for `after` and `.children.<id>`.
        pub id: Option<Text>,
        /// The ids of the children that this one waits for. It is not created or updated until they are
        /// ready.
        pub after: Vec<Text>,
        /// The child is wanted only if all of these conditions are true.
        pub when: Conditions,
        /// The child is wanted only if at least one of these conditions is true.
        pub or: Conditions,
        /// The child is ready when all of these conditions are true. They replace the built-in rules for its
        /// kind.
        pub ready_when: Conditions,
        /// Makes one child per item of a list or map.
        pub for_each: Option<ForEach>,
        /// In `onCreate`, also update the child whenever it differs from its declaration, as `onReconcile`
        /// does.
        pub reconcile: bool,
        /// Whether a write takes over fields that another manager owns.
        pub force_conflict: Option<bool>,
        /// How long to wait before writing the child.
        pub sleep: Option<Duration>,
        /// Take over an existing object that has no owner, or whose owner has been deleted. A boolean or a
        /// template.
        #[schemars(extend("format" = "boolean-or-template"))]
        pub adopt: Option<Text>,
        /// Several CRs may declare this child. One of them manages it, and another takes over when that one
        /// no longer wants it.
        pub shared: bool,
        /// Whether the child is deleted once it is no longer wanted. A boolean or a template.
        #[schemars(extend("format" = "boolean-or-template"))]
        pub prune: Option<Text>,
        /// Keep the child when its CR is deleted. A boolean or a template.
        #[schemars(extend("format" = "boolean-or-template"))]
        pub retain: Option<Text>,
        /// Delete and recreate the child when an immutable field has to change.
        pub recreate: bool,
        /// `false`: never write the child's status, and keep it out of `.children`.
        pub has_status: Option<bool>,
        /// Moves `replicas` by conditions.
        pub autoscale: Option<Spanned<Autoscale>>,
        /// Where the entry was written.
        #[serde(skip)]
        pub span: Span,
        /// Whether `body` is a manifest or a shorthand.
        #[serde(skip)]
        pub form: ChildForm,
        /// Every other key, as written.
        #[serde(skip)]
        pub body: Node,
        /// The whole entry.
        #[serde(skip)]
        pub folded: Folded,
        /// Whether a missing value in `data` becomes `""`, as it does in the older layouts.
        #[serde(skip)]
        pub keeps_data_keys: bool,
        /// The index in `reconcile.imports` of the Motif that it came from.
        #[serde(skip)]
        pub import: Option<usize>,
        /// If it is one of the parts that an item of `manifests` or `helm` is split into: its position among them.
        #[serde(skip)]
        pub part: Option<usize>,
        /// The keys of an item of `helm`.
        #[serde(skip)]
        pub helm: Option<Helm>,
    }

    /// Files of manifests.
    #[schemars(extend("required" = ["path"]))]
    pub struct Manifests {
        /// A YAML file with any number of documents, or a folder of such files. Their values may be templates.
        pub path: FilePath,
    }

    /// A release of a Helm chart.
    #[schemars(extend("required" = ["chart"]))]
    pub struct Helm {
        /// The chart's folder or archive.
        pub chart: FilePath,
        /// The chart's values: a map whose values may be templates, or a template that gives a map.
        pub values: Option<Node>,
        /// The name of the release. The default is the CR's name.
        pub release_name: Option<Text>,
        /// The namespace of the release, and of all its objects. The default is the CR's.
        pub namespace: Option<Text>,
        /// The cluster-scoped kinds that the chart may make, such as `ClusterRole`.
        pub cluster_kinds: Vec<Text>,
        /// Leave out the chart's hooks. Without this, any hook but a test is an error.
        pub skip_hooks: bool,
        /// Let text with `{{` from a CR reach a chart that calls `tpl`, which may run it as a template.
        pub allow_tpl: bool,
        /// How long `helm` may take. The default is `30s`.
        pub timeout: Option<Duration>,
        /// The chart.
        #[serde(skip)]
        pub files: ChartFiles,
    }

    /// Repeats an entry for each item of a list or map.
    #[schemars(extend("required" = ["field"]))]
    pub struct ForEach {
        /// A path, a JSONPath or a template that gives the list or map.
        pub field: Text,
        /// Another name for `.item`.
        pub r#as: Option<Text>,
    }

    /// The name, namespace and labels of a manifest. Every value may be a template.
    #[schemars(inline, extend("required" = ["name"]))]
    struct ManifestMetadata {
        /// The object's name.
        name: Text,
        /// Its namespace. The default is the CR's.
        namespace: Option<Text>,
        /// Its labels.
        labels: Map<Text>,
        /// Its annotations.
        annotations: Map<Text>,
        /// Its finalizers.
        finalizers: Vec<Text>,
        /// Whether its kind is namespaced. By default the API server's discovery decides.
        namespaced: Option<bool>,
    }
}

/// Reads the children of a block from the block's own map.
pub(super) fn children<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Child>, D::Error> {
    let block = Node::deserialize(deserializer)?;
    let mut children = Vec::new();
    for form in ChildForm::all() {
        for node in block.get(form.key()).and_then(Node::as_list).unwrap_or_default() {
            let mut body = node.as_map().cloned().unwrap_or_default();
            body.retain(|key, _| !CONTROL_KEYS.contains(&key.value));
            let (body, folded) = (Node::map(body, node.span), Folded::of(node));
            let helm = (form == ChildForm::Helm).then(|| decode(&body)).transpose()?;
            children.push(Child { span: node.span, form, body, folded, helm, ..decode(node)? });
        }
    }
    Ok(children)
}

/// The schema of a block's lists of children.
pub(super) struct ChildLists;

impl JsonSchema for ChildLists {
    fn schema_name() -> Cow<'static, str> {
        "ChildLists".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut lists = serde_json::Map::new();
        for form in ChildForm::all() {
            let name = format!("Child.{}", form.key());
            if !generator.definitions().contains_key(&name) {
                let schema = child_schema(form, generator);
                generator.definitions_mut().insert(name.clone(), schema);
            }
            let description = match form {
                ChildForm::Custom => "Children of any kind, written as manifests.".to_owned(),
                ChildForm::Shorthand(_) => format!("Children in the `{}` short form.", form.key()),
                ChildForm::Manifests => "Children from files of manifests.".to_owned(),
                ChildForm::Helm => "Children from Helm charts.".to_owned(),
            };
            let items = json!({"$ref": format!("#/$defs/{name}")});
            lists.insert(
                form.key().into(),
                json!({"description": description, "type": "array", "items": items}),
            );
        }
        json_schema!({"type": "object", "properties": lists})
    }
}

fn child_schema(form: ChildForm, generator: &mut SchemaGenerator) -> Value {
    let mut schema = match form {
        ChildForm::Shorthand(shorthand) => shorthand.fields_schema(generator).to_value(),
        ChildForm::Manifests => Manifests::json_schema(generator).to_value(),
        ChildForm::Helm => Helm::json_schema(generator).to_value(),
        ChildForm::Custom => json!({
            "type": "object",
            "properties": {
                "apiVersion": {"description": "The group and version, such as `apps/v1`.", "type": "string"},
                "kind": {"description": "The kind.", "type": "string"},
                "metadata": generator.subschema_for::<ManifestMetadata>(),
                "status": {"description": "The status that the child is given when it is created."},
            },
            "required": ["apiVersion", "kind", "metadata"],
            "additionalProperties": true,
        }),
    };
    let control = Child::json_schema(generator);
    if let Some(keys) = schema["properties"].as_object_mut() {
        let takes_templates = matches!(form, ChildForm::Custom | ChildForm::Shorthand(_));
        for key in keys.values_mut().filter_map(Value::as_object_mut).filter(|_| takes_templates) {
            key.insert("x-templates".into(), true.into());
        }
        keys.extend(control.get("properties").and_then(Value::as_object).cloned().unwrap_or_default());
        keys.retain(|key, _| !form.refused_keys().contains(&key.as_str()));
    }
    schema
}
