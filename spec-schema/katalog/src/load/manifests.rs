//! Turns an item of `manifests` into a `custom` child for each document of its files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{folder, locate};
use crate::model::{Child, ChildForm, Folded, METADATA_KEYS};
use crate::report::Report;
use crate::{Code, Diagnostic, Node, Span, yaml};

const EXTENSIONS: [&str; 3] = [".yaml", ".yml", ".json"];

/// Each child has the item's control keys.
pub(super) fn documents_of(item: &Child, report: &mut Report) -> Vec<Child> {
    let Some(written) = item.body.get("path").and_then(Node::as_text) else { return Vec::new() };
    let Some(path) = locate::file(&written.value, written.span, report) else { return Vec::new() };
    let errors = report.errors();
    let mut documents = Vec::new();
    for file in files_at(&path, written.span, report) {
        if !report.budget.is_spent() {
            documents.extend(yaml::read(&file, Some(written.span), report).into_iter().flatten());
        }
    }
    let mut objects: Vec<_> = documents.into_iter().flat_map(items_of).collect();
    objects.retain_mut(|object| check(object).map_err(|error| report.add(error)).is_ok());
    report_duplicates(&objects, report);
    // A folder that was emptied by mistake must not prune every child.
    if objects.is_empty() && report.errors() == errors {
        let message = format!("there is no manifest in `{}`", path.display());
        let help = "name a YAML file, or a folder with files that end in .yaml, .yml or .json";
        report.add(Diagnostic::new(Code::Manifest, written.span, message).with_help(help));
    }
    let mut control = item.folded.to_json().as_object().cloned().unwrap_or_default();
    control.remove("path");
    let child = |(part, body): (usize, Node)| {
        let mut whole = body.to_json();
        whole.as_object_mut().into_iter().for_each(|keys| keys.extend(control.clone()));
        let folded = Folded(whole.to_string().into());
        Child { form: ChildForm::Custom, span: body.span, body, folded, part: Some(part), ..item.clone() }
    };
    objects.into_iter().enumerate().map(child).collect()
}

/// The documents of an item share its conditions, so the later of two would always replace the earlier.
fn report_duplicates(objects: &[Node], report: &mut Report) {
    let mut seen = HashSet::new();
    for object in objects {
        let [api_version, kind, namespace, name] =
            ["apiVersion", "kind", "metadata.namespace", "metadata.name"]
                .map(|path| text_at(object, path).unwrap_or_default());
        let group = api_version.split_once('/').map(|(group, _)| group);
        if !seen.insert((group, kind, namespace, name)) {
            let message = format!("an earlier manifest is also the {kind} `{name}`");
            report
                .add(Diagnostic::new(Code::Manifest, object.span, message).with_help("rename or remove one"));
        }
    }
}

fn text_at<'a>(object: &'a Node, path: &str) -> Option<&'a str> {
    path.split('.').try_fold(object, |node, key| node.get(key)).and_then(Node::as_str)
}

fn files_at(path: &Path, wanted_at: Span, report: &mut Report) -> Vec<PathBuf> {
    if !folder::is_folder(path, report) {
        return vec![path.to_owned()];
    }
    let skips = |path: &str, is_folder: bool| {
        let is_hidden = path.rsplit('/').next().is_some_and(|name| name.starts_with('.'));
        is_hidden || !(is_folder || EXTENSIONS.iter().any(|extension| path.ends_with(extension)))
    };
    let files = folder::files_in(path, wanted_at, skips, report).unwrap_or_default();
    files.iter().map(|file| path.join(file)).collect()
}

fn items_of(document: Node) -> Vec<Node> {
    match document.get("items").and_then(Node::as_list) {
        Some(items) if document.get("kind").and_then(Node::as_str) == Some("List") => items.to_vec(),
        _ => vec![document],
    }
}

fn check(object: &mut Node) -> Result<(), Diagnostic> {
    for path in ["apiVersion", "kind", "metadata.name"] {
        if text_at(object, path).is_none_or(str::is_empty) {
            return Err(Diagnostic::new(
                Code::Manifest,
                object.span,
                format!("this manifest has no `{path}`"),
            )
            .with_help("every document that `manifests` reads must be a Kubernetes object"));
        }
    }
    // `kubectl create --dry-run` prints an empty `status` and a null `creationTimestamp`.
    if object.get("status").and_then(Node::as_map).is_some_and(|status| status.is_empty()) {
        object.take("status");
    }
    let Some(metadata) = object.get_mut("metadata").and_then(Node::as_map_mut) else { return Ok(()) };
    metadata.retain(|_, value| !value.is_null());
    match metadata.keys().find(|key| !METADATA_KEYS.contains(&key.as_str())) {
        None => Ok(()),
        Some(key) => {
            let message = format!("a child's `metadata` cannot have `{}`", key.value);
            let help = format!("remove it; there is only `{}`", METADATA_KEYS.join("`, `"));
            Err(Diagnostic::new(Code::UnknownKey, key.span, message).with_help(help))
        }
    }
}
