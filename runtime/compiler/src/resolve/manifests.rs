//! Reads the manifests that an entry names, and works out which kind it reconciles.

use std::sync::Arc;
use std::time::Duration;

use orkestra_core::schema::Kind;
use orkestra_core::{Awaited, Installation, KindName, Manifest, json, schema};
use orkestra_katalog::model::{ApiTypes, Entry, FilePath};
use orkestra_katalog::{Code, Diagnostic, Node, Sources, Span, Text, read_documents};

use crate::crd::{self, WrittenStatus};

const SETUP_WAIT: Duration = Duration::from_mins(2);

/// The kind that an entry reconciles.
pub(crate) struct PrimaryKind {
    pub name: KindName,
    /// Known without a cluster if its CRD was loaded, or if it is built in.
    pub kind: Option<Arc<Kind>>,
    /// The objects of `crFiles`, with their positions.
    pub samples: Vec<Node>,
}

struct Reader<'a> {
    sources: &'a mut Sources,
    diagnostics: &'a mut Vec<Diagnostic>,
    other_crds: Vec<Manifest>,
}

pub(crate) fn read_manifests(
    name: &Text,
    entry: &Entry,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> (PrimaryKind, Installation) {
    let mut reader = Reader { sources, diagnostics, other_crds: Vec::new() };
    let crd = reader.definition(name, entry);
    let mut primary = match &crd {
        Some((kind, _)) => {
            PrimaryKind { name: (&kind.type_ref).into(), kind: Some(kind.clone()), samples: Vec::new() }
        }
        None => named_primary(name, &entry.api_types),
    };
    if let (Some(kind), Some(namespaced)) = (&primary.kind, entry.namespaced)
        && kind.namespaced != namespaced
    {
        let message = format!(
            "`namespaced: {namespaced}` contradicts the definition of {}, which decides",
            kind.type_ref.kind
        );
        reader
            .diagnostics
            .push(Diagnostic::new(Code::Scope, name.span, message).with_help("remove `namespaced`"));
    }
    let awaited = entry.setup.wait.iter().map(|wait| Awaited {
        kind: kind_named(None, None, &wait.kind),
        namespace: wait.namespace.as_ref().map(|namespace| namespace.value.clone()),
        name: wait.name.value.clone(),
        timeout: wait.timeout.map_or(SETUP_WAIT, |timeout| timeout.0),
    });
    let setup: Vec<_> = entry.setup.apply.iter().flat_map(|path| reader.objects(path)).collect();
    primary.samples = entry.cr_files.iter().flat_map(|path| reader.objects(path)).collect();
    let installation = Installation {
        is_generated: crd.is_some() && entry.schema.is_some(),
        span: name.span,
        approved: entry.approve_crd.as_ref().map(|id| id.value.clone()),
        crd: crd.map(|(_, manifest)| manifest),
        other_crds: std::mem::take(&mut reader.other_crds),
        setup: setup.iter().map(|node| reader.manifest(node)).collect(),
        awaited: awaited.collect(),
        samples: primary.samples.iter().map(|node| reader.manifest(node)).collect(),
    };
    (primary, installation)
}

fn named_primary(name: &Text, types: &ApiTypes) -> PrimaryKind {
    let text = |text: &Option<Text>| text.as_ref().map(|text| text.value.clone());
    let Some(given) = types.kind.as_ref().or(types.plural.as_ref()) else {
        // The entry's name could be that of a custom kind, which only the cluster knows.
        return PrimaryKind {
            name: KindName {
                group: text(&types.group),
                version: text(&types.version),
                name: name.value.clone(),
            },
            kind: None,
            samples: Vec::new(),
        };
    };
    let name = kind_named(text(&types.group), text(&types.version), given);
    PrimaryKind { kind: name.exact().as_ref().and_then(schema::built_in), name, samples: Vec::new() }
}

/// A kind from a partial name. For a built-in kind, the group and version are filled in.
pub(crate) fn kind_named(group: Option<String>, version: Option<String>, name: &str) -> KindName {
    let group = group.map(|group| if group == "core" { String::new() } else { group });
    let fits = |kind: &Arc<Kind>| {
        group.as_ref().is_none_or(|group| group == kind.type_ref.group())
            && version.as_ref().is_none_or(|version| version == kind.type_ref.version())
    };
    match schema::built_in_named(name).filter(fits) {
        Some(kind) => (&kind.type_ref).into(),
        None => KindName { group, version, name: name.to_owned() },
    }
}

impl Reader<'_> {
    fn documents(&mut self, path: &FilePath) -> Option<Vec<Node>> {
        read_documents(path, Some(path.span), self.sources)
            .map_err(|errors| self.diagnostics.extend(errors))
            .ok()
    }

    fn error(&mut self, span: Span, message: String) {
        self.diagnostics.push(Diagnostic::new(Code::Manifest, span, message));
    }

    fn manifest(&self, node: &Node) -> Manifest {
        Manifest { location: self.sources.location(node.span).to_string(), body: node.to_json() }
    }

    fn objects(&mut self, path: &FilePath) -> Vec<Node> {
        let mut manifests = Vec::new();
        for document in self.documents(path).unwrap_or_default().iter().filter(|document| !document.is_null())
        {
            let is_list = document.get("kind").and_then(Node::as_str) == Some("List");
            let items = document.get("items").and_then(Node::as_list).filter(|_| is_list);
            for node in items.unwrap_or(std::slice::from_ref(document)) {
                let manifest = self.manifest(node);
                let required: [&[&str]; 3] = [&["apiVersion"], &["kind"], &["metadata", "name"]];
                match required.iter().find(|path| json::text(&manifest.body, path).is_empty()) {
                    Some(path) => {
                        self.error(node.span, format!("this manifest needs `{}`, as text", path.join(".")))
                    }
                    None => manifests.push(node.clone()),
                }
            }
        }
        manifests
    }

    /// The entry's CRD, and the kind that it reconciles. A generated CRD has a free-form status so far.
    fn definition(&mut self, name: &Text, entry: &Entry) -> Option<(Arc<Kind>, Manifest)> {
        let (kind, mut manifest) = match (&entry.schema, &entry.crd_file) {
            (Some(_), Some(path)) => {
                let error = Diagnostic::new(
                    Code::Schema,
                    path.span,
                    "an entry cannot have both `schema` and `crdFile`",
                );
                self.diagnostics.push(error.with_help("remove one"));
                return None;
            }
            (Some(written), None) => {
                let body =
                    crd::generate(entry, written, &WrittenStatus::UNKNOWN, self.sources, self.diagnostics)?;
                let location = self.sources.location(written.span).to_string();
                (Arc::new(schema::from_crd(&body, None).ok()?), Manifest { location, body })
            }
            (None, path) => self.crd(path.as_ref()?, name, entry)?,
        };
        crd::set_conversion(&mut manifest.body, entry, self.diagnostics);
        Some((kind, manifest))
    }

    fn crd(&mut self, path: &FilePath, name: &Text, entry: &Entry) -> Option<(Arc<Kind>, Manifest)> {
        let (documents, types) = (self.documents(path)?, &entry.api_types);
        let is_crd =
            |node: &&Node| node.get("kind").and_then(Node::as_str) == Some("CustomResourceDefinition");
        let mut crds: Vec<_> =
            documents.iter().filter(is_crd).map(|node| (node.span, self.manifest(node))).collect();
        let wanted = types.kind.as_ref().or(types.plural.as_ref()).unwrap_or(name).replace('-', "");
        let is_wanted = |(_, crd): &(Span, Manifest)| {
            let names =
                ["kind", "plural", "singular"].map(|key| json::text(&crd.body, &["spec", "names", key]));
            names.iter().any(|name| name.eq_ignore_ascii_case(&wanted))
                && types.group.as_ref().is_none_or(|group| crd.body["spec"]["group"] == group.value)
        };
        if crds.is_empty() {
            self.error(path.span, format!("{} holds no CustomResourceDefinition", path.display()));
            return None;
        }
        if crds.len() > 1 && !crds.iter().any(is_wanted) {
            let kinds =
                Vec::from_iter(crds.iter().map(|(_, crd)| json::text(&crd.body, &["spec", "names", "kind"])));
            let message = format!("no CRD in this file fits `{name}`, so the first is taken");
            let help = format!("choose one of {} with `apiTypes.kind`", kinds.join(", "));
            self.diagnostics.push(Diagnostic::warning(Code::Manifest, path.span, message).with_help(help));
        }
        // The Go runtime always takes the first.
        let (span, manifest) = crds.remove(crds.iter().position(is_wanted).unwrap_or(0));
        for (span, other) in crds {
            match schema::from_crd(&other.body, None) {
                Ok(_) => self.other_crds.push(other),
                Err(message) => self.error(span, message),
            }
        }
        let kind = schema::from_crd(&manifest.body, types.version.as_ref().map(|version| version.as_str()));
        let kind = kind.map_err(|message| self.error(span, message)).ok()?;
        for (given, actual) in [
            (&types.group, kind.type_ref.group()),
            (&types.kind, &kind.type_ref.kind),
            (&types.plural, &kind.plural),
        ] {
            if let Some(given) = given.as_ref().filter(|given| given.value != actual) {
                self.error(
                    given.span,
                    format!("`{}` differs from `{actual}` in {}", given.value, path.display()),
                );
            }
        }
        Some((Arc::new(kind), manifest))
    }
}
