//! One entry of `spec.crds`: the type that an operator watches.

use serde::{Deserialize, Deserializer};

use super::{
    Admission, Conditions, CrdSchema, Duration, Either, FilePath, Folded, OperatorBox, blocks, words,
};
use crate::decode::decode;
use crate::{Map, Node, NodeKind, Spanned, Text};

blocks! {
    /// One operator. With neither `apiTypes` nor `crdFile`, its type is found in the cluster by its name.
    pub struct Entry {
        /// `false` leaves this operator out.
        pub enabled: Option<bool>,
        /// What this operator does.
        pub description: Option<Text>,
        /// The watched type. For a built-in type `kind` is enough.
        pub api_types: ApiTypes,
        /// How the type is handled.
        pub mode: Mode,
        /// The fields of the watched type, from which its CRD is generated.
        pub schema: Option<Spanned<CrdSchema>>,
        /// A file with the CRD of the watched type, in place of `schema`.
        pub crd_file: Option<FilePath>,
        /// Approves changes to the CRD that may break stored CRs. The value is given where they are reported.
        pub approve_crd: Option<Text>,
        /// Files of sample CRs, applied with `--dev` or `--apply-cr`.
        pub cr_files: Vec<FilePath>,
        /// What must exist before the sample CRs: a list of files, or `apply` and `wait`.
        #[serde(deserialize_with = "setup")]
        #[schemars(with = "Either<Vec<FilePath>, Setup>")]
        pub setup: Setup,
        /// Whether the watched type is namespaced. By default its CRD decides.
        pub namespaced: Option<bool>,
        /// Watch only this namespace.
        pub namespace: Option<Text>,
        /// Watch only objects that have all of these labels.
        pub label_selector: Map<Text>,
        /// Watch only objects with these field values.
        pub field_selector: Map<Text>,
        /// Labels put on each CR. The values are templates.
        pub labels: Map<Text>,
        /// Entries that start before this one: a list of names, or a map of name to `started` or `healthy`.
        #[serde(deserialize_with = "depends_on")]
        #[schemars(with = "Either<Vec<Text>, Map<Either<Dependency, DependencyBlock>>>")]
        pub depends_on: Map<Dependency>,
        /// `false` hides these CRs from other operators' `cross` reads.
        pub cross_access: Option<bool>,
        /// What to add to the objects in `.children`, such as `pods`: names, or a name with its conditions.
        #[serde(deserialize_with = "enrich")]
        #[schemars(with = "Vec<Either<Text, Map<EnrichWhen>>>")]
        pub enrich: Vec<(Text, EnrichWhen)>,
        /// Adds all that `enrich` can name, as far as a template reads it.
        pub enrich_all: bool,
        /// Which HTTP endpoints show this operator.
        pub endpoints: Endpoints,
        /// The entry in the newest layout, with what it includes.
        #[serde(skip)]
        pub folded: Folded,
        /// Rules that check and change a CR.
        pub admission: Admission,
        /// What the operator observes, does and reports.
        pub operator_box: OperatorBox,
    }

    /// When an item of `enrich` is added.
    pub struct EnrichWhen {
        /// All of these conditions must be true.
        pub when: Conditions,
        /// At least one of these conditions must be true.
        pub or: Conditions,
    }

    /// A Kubernetes type.
    pub struct ApiTypes {
        /// The API group.
        pub group: Option<Text>,
        /// The API version, without the group.
        pub version: Option<Text>,
        /// The kind.
        pub kind: Option<Text>,
        /// The lower-case plural.
        pub plural: Option<Text>,
    }

    /// What must exist before the sample CRs.
    pub struct Setup {
        /// Files of manifests, applied in order.
        pub apply: Vec<FilePath>,
        /// Objects to wait for.
        pub wait: Vec<SetupWait>,
    }

    /// An object to wait for.
    #[schemars(extend("required" = ["kind", "name"]))]
    pub struct SetupWait {
        /// Its kind.
        pub kind: Text,
        /// Its name.
        pub name: Text,
        /// Its namespace.
        pub namespace: Option<Text>,
        /// How long to wait.
        pub timeout: Option<Duration>,
    }

    /// The state that another entry must reach first.
    struct DependencyBlock {
        /// `started` or `healthy`.
        condition: Dependency,
    }

    /// Switches for an operator's HTTP endpoints. All are on by default.
    pub struct Endpoints {
        /// `false` turns them all off.
        pub enabled: Option<bool>,
        /// The health endpoint.
        pub health: Option<bool>,
        /// The information endpoint.
        pub info: Option<bool>,
    }
}

words! {
    /// How a watched type is handled.
    #[derive(Default)]
    pub enum Mode {
        /// As plain data, by the Katalog's templates.
        #[default]
        Dynamic,
    }

    /// The state that another entry must reach before this one starts.
    #[derive(Default)]
    pub enum Dependency {
        /// Its workers run.
        #[default]
        Started,
        /// Its workers run, and its last reconcile did not fail.
        Healthy,
    }
}

impl Entry {
    /// Whether this operator runs.
    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }

    /// Whether other operators may read these CRs with `cross`.
    pub fn allows_cross_access(&self) -> bool {
        self.cross_access != Some(false)
    }
}

fn setup<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Setup, D::Error> {
    let node = Node::deserialize(deserializer)?;
    match node.kind {
        NodeKind::List(_) => Ok(Setup { apply: decode(&node)?, wait: Vec::new() }),
        _ => decode(&node),
    }
}

fn depends_on<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Map<Dependency>, D::Error> {
    let node = Node::deserialize(deserializer)?;
    let Some(map) = node.as_map() else {
        let names: Vec<Text> = decode(&node)?;
        return Ok(names.into_iter().map(|name| (name, Dependency::Started)).collect());
    };
    let dependency = |node: &Node| match node.kind {
        NodeKind::Map(_) => decode(node).map(|block: DependencyBlock| block.condition),
        _ => decode(node),
    };
    map.iter().map(|(name, node)| Ok((name.clone(), dependency(node)?))).collect()
}

fn enrich<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(Text, EnrichWhen)>, D::Error> {
    let mut items = Vec::new();
    for node in Node::deserialize(deserializer)?.as_list().unwrap_or_default() {
        match node.as_text() {
            Some(name) => items.push((name, EnrichWhen::default())),
            None => items.extend(decode::<Map<EnrichWhen>, _>(node)?),
        }
    }
    Ok(items)
}
