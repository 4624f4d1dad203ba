//! Reports literal names, labels and namespaces that no API server would accept.

use orkestra_katalog::{Code, Diagnostic, Text, is_dns_subdomain};
use orkestra_template::is_template;

use crate::expr::Compiler;
use crate::resolve::DeclaredEntry;

/// Built-in kinds that are requests rather than stored objects.
const UNWATCHABLE: [&str; 10] = [
    "Binding",
    "ComponentStatus",
    "Eviction",
    "LocalSubjectAccessReview",
    "SelfSubjectAccessReview",
    "SelfSubjectReview",
    "SelfSubjectRulesReview",
    "SubjectAccessReview",
    "TokenRequest",
    "TokenReview",
];

/// The form that a value must have: its name in messages, its test, and the fix.
pub(super) type Form = (&'static str, fn(&str) -> bool, &'static str);

const QUALIFIED: &str = "write up to 63 letters, digits, `-`, `_` and `.`, after an optional `example.com/`";
const LABEL_KEY: Form = ("a label key", is_qualified, QUALIFIED);
const FINALIZER: Form = ("a finalizer", is_qualified, QUALIFIED);
const LABEL_VALUE: Form = (
    "a label value",
    |text| text.is_empty() || is_label(text),
    "write one exact value: up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end",
);
const NAMESPACE: Form = (
    "a namespace",
    |text| text.is_empty() || (is_host(text) && is_label(text) && !text.contains('.')),
    "write one name of lower-case letters, digits and `-`; for several, use `runtime.allowedNamespaces`",
);
const NAMESPACES: Form = (
    "a namespace or a pattern",
    |text| text.trim_matches('*').chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-'),
    "write `name`, `prefix*` or `*suffix` in lower case, one to an item",
);
pub(super) const GROUP: Form = (
    "an API group",
    |text| text.is_empty() || is_host(text),
    "write the part of `apiVersion` before the `/`, as in `group: apps`",
);
const VERSION: Form =
    ("an API version", is_host, "write the part of `apiVersion` after the `/`, as in `version: v1`");
pub(super) const RESOURCE: Form = (
    "a resource",
    |text| text.splitn(2, '/').all(|part| is_host(part) && !part.contains('.')),
    "write the lower-case plural without its group, as in `pods` or `pods/log`",
);
pub(super) const VERB: Form =
    ("a verb", is_host, "write one lower-case word to an item, as in `[get, list]`");
pub(super) const OBJECT_NAME: Form = ("a name", |text| !text.is_empty(), "write the name of one object");
pub(super) const ONE_NAMESPACE: Form = (
    "a namespace",
    |text| !text.is_empty() && NAMESPACE.1(text),
    "write one name of lower-case letters, digits and `-`",
);

pub(super) fn check(compiler: &mut Compiler<'_>, declared: &DeclaredEntry<'_>) {
    let entry = declared.entry;
    let (types, runtime) = (&entry.api_types, &entry.operator_box.runtime);
    for text in [&types.group, &types.version, &types.kind, &types.plural].into_iter().flatten() {
        compiler.fixed(text);
    }
    let patterns = [&runtime.restricted_namespaces, &runtime.allowed_namespaces];
    expect(compiler, LABEL_KEY, entry.label_selector.keys().chain(entry.labels.keys()));
    expect(compiler, LABEL_VALUE, entry.label_selector.values().chain(entry.labels.values()));
    expect(compiler, FINALIZER, runtime.finalizers.iter().chain(&declared.katalog.spec.finalizers));
    expect(compiler, NAMESPACE, &entry.namespace);
    expect(compiler, NAMESPACES, patterns.into_iter().chain(&runtime.target_namespaces).flatten());
    expect(compiler, GROUP, &types.group);
    expect(compiler, VERSION, &types.version);

    // Without a group, the name could also be that of a custom kind.
    let is_built_in = |group: &Text| matches!(group.as_str(), "" | "core") || group.ends_with(".k8s.io");
    let kind = types.kind.as_ref().filter(|kind| match &types.group {
        Some(group) => is_built_in(group),
        None => entry.crd_file.is_none() && kind.ends_with("Review"),
    });
    if let Some(kind) = kind.filter(|kind| UNWATCHABLE.contains(&kind.as_str())) {
        let message = format!("a {} cannot be watched: the API server does not store it", kind.value);
        let help = "if you mean a custom kind of that name, give its `group`";
        compiler.report(Diagnostic::new(Code::Unwatchable, kind.span, message).with_help(help));
    }
}

pub(super) fn expect<'a>(
    compiler: &mut Compiler<'_>,
    (what, fits, help): Form,
    texts: impl IntoIterator<Item = &'a Text>,
) {
    for text in texts.into_iter().filter(|text| !is_template(text) && !fits(text)) {
        let message = format!("`{}` is not {what}", orkestra_core::json::shorten(text, 80));
        compiler.report(Diagnostic::new(Code::BadValue, text.span, message).with_help(help));
    }
}

fn is_label(text: &str) -> bool {
    let is_end = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_end)
        && text.ends_with(is_end)
        && text.chars().all(|c| is_end(c) || matches!(c, '-' | '_' | '.'))
}

fn is_host(text: &str) -> bool {
    is_dns_subdomain(text) && text.split('.').all(|part| part.len() <= 63)
}

fn is_qualified(text: &str) -> bool {
    text.split_once('/').map_or_else(|| is_label(text), |(prefix, name)| is_host(prefix) && is_label(name))
}
