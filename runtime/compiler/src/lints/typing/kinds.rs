//! Finds a built-in kind that is misspelt, or given with another kind's `apiVersion`.

use orkestra_core::KindName;
use orkestra_core::schema::{TypeRef, built_in_named, built_in_types};
use orkestra_katalog::{Code, Diagnostic, did_you_mean};

use super::checker::Checker;
use super::values::{custom_manifests, kind_of};
use crate::resolve::KnownKinds;

pub(super) fn check_kind_names(checker: &mut Checker<'_>, known_kinds: &KnownKinds) {
    let declared = checker.declared;
    let observe = &declared.entry.operator_box.observe;
    let children = custom_manifests(declared.entry)
        .filter_map(|manifest| Some((kind_of(manifest)?, manifest.get("kind")?.span)));
    let watched = observe.watch.iter().map(|watch| (&watch.api_version, &watch.kind));
    let read = observe.cross.iter().filter_map(|cross| cross.api_version.as_ref().zip(cross.kind.as_ref()));
    let patches = &declared.entry.operator_box.reconcile.on_reconcile.patches;
    let patched = patches.iter().filter_map(|patch| patch.api_version.as_ref().zip(patch.kind.as_ref()));
    let observed = watched
        .chain(read)
        .chain(patched)
        .map(|(version, kind)| (KindName::from(&TypeRef::new(version.as_str(), kind.as_str())), kind.span));
    let own = (declared.primary.name.clone(), declared.name.span);
    for (name, span) in children.chain(observed).chain([own]) {
        let unknown = name.exact().filter(|_| known_kinds.kind(&name).is_none());
        unknown.as_ref().and_then(misnamed).into_iter().for_each(|warning| checker.report(span, warning));
    }
}

/// Warns only if a built-in kind is similar, because a newer Kubernetes has kinds that the table lacks.
fn misnamed(written: &TypeRef) -> Option<Diagnostic> {
    let TypeRef { api_version, kind } = written;
    let group = written.group();
    // The group of a CRD must have a dot.
    let may_be_custom = group.contains('.')
        && !built_in_types().any(|(known, _)| known.split_once('/').is_some_and(|(own, _)| own == group));
    if may_be_custom || orkestra_template::is_template(api_version) || orkestra_template::is_template(kind) {
        return None;
    }
    let beside = || built_in_types().filter(|(known, _)| known == api_version).map(|(_, kind)| kind);
    let help = match built_in_named(kind) {
        Some(found) if beside().any(|kind| kind == found.type_ref.kind) => return None,
        Some(found) => format!("{} is in `{}`", found.type_ref.kind, found.type_ref.api_version),
        None => format!("did you mean `{}`?", did_you_mean(kind, beside())?),
    };
    Some(
        Diagnostic::new(Code::UnknownKind, None, format!("Kubernetes has no `{kind}` in `{api_version}`"))
            .with_help(help),
    )
}
