//! Compiles `runtime.rules`, and records the group, plural and scope of each kind that an entry uses.

use orkestra_core::operator::{Access, OwnRule, Resource};
use orkestra_core::schema::TypeRef;
use orkestra_core::{KindName, Operator};
use orkestra_katalog::model::AccessRule;
use orkestra_katalog::{Code, Diagnostic, Spanned, Text};

use super::literals;
use crate::expr::Compiler;
use crate::resolve::{DeclaredEntry, KnownKinds, kind_named};
use crate::suggest::suggest;

/// Kinds that the runtime uses without an entry naming them.
const IMPLIED: [(&str, &str); 11] = [
    ("v1", "Pod"),
    ("v1", "Node"),
    ("v1", "PersistentVolume"),
    ("v1", "PersistentVolumeClaim"),
    ("apps/v1", "ReplicaSet"),
    ("batch/v1", "Job"),
    ("events.k8s.io/v1", "Event"),
    ("v1", "Secret"),
    ("discovery.k8s.io/v1", "EndpointSlice"),
    ("storage.k8s.io/v1", "StorageClass"),
    ("apps/v1", "ControllerRevision"),
];

const VERBS: [&str; 15] = [
    "get",
    "list",
    "watch",
    "create",
    "update",
    "patch",
    "delete",
    "deletecollection",
    "bind",
    "escalate",
    "impersonate",
    "use",
    "approve",
    "sign",
    "attest",
];

pub(super) fn compile(
    compiler: &mut Compiler<'_>,
    declared: &DeclaredEntry<'_>,
    operator: &Operator,
    known_kinds: &KnownKinds,
) -> Access {
    let named = (operator.child_kinds.iter().map(|kind| &kind.name))
        .chain(operator.watches.iter().map(|watch| &watch.kind))
        .chain(operator.steps.cross.iter().filter_map(|cross| cross.kind.as_ref()))
        .chain(operator.steps.patches.iter().filter_map(|patch| Some(&patch.target.as_ref()?.0)))
        .chain([&operator.primary.kind])
        .cloned()
        .chain(IMPLIED.map(|(api_version, kind)| (&TypeRef::new(api_version, kind)).into()));
    let described = |name: KindName| {
        let any_version = || known_kinds.kind(&kind_named(Some(name.group.clone()?), None, &name.name));
        let resource = known_kinds
            .kind(&name)
            .or_else(any_version)
            .map(|kind| (&*kind).into())
            .or_else(|| stated(declared, &name));
        Some((name, resource?))
    };
    let rules = declared.entry.operator_box.runtime.rules.iter();
    Access {
        resources: named.filter_map(described).collect(),
        rules: rules.flat_map(|rule| compile_rule(compiler, rule, known_kinds)).collect(),
        namespaced: declared.entry.namespaced,
    }
}

/// A kind whose group and plural are in `apiTypes` or `managedResources`.
fn stated(declared: &DeclaredEntry<'_>, name: &KindName) -> Option<Resource> {
    let (entry, group) = (declared.entry, name.group.clone()?);
    let (plural, namespaced) = if *name == declared.primary.name {
        (entry.api_types.plural.as_ref()?, entry.namespaced.unwrap_or(true))
    } else {
        let reconcile = &entry.operator_box.reconcile;
        let of_remote = reconcile.remote.iter().flat_map(|remote| &remote.managed_resources);
        let listed = reconcile.managed_resources.iter().chain(of_remote).find(|listed| {
            let in_version = listed.api_version.as_ref().and_then(|text| Some(text.split_once('/')?.0));
            in_version.or(listed.group.as_ref().map(|group| group.as_str())) == Some(&group)
                && listed.kind.as_ref().or(listed.plural.as_ref()).is_some_and(|own| own.value == name.name)
        });
        (listed?.plural.as_ref()?, true)
    };
    Some(Resource { group, plural: plural.value.clone(), namespaced, has_status: true, built_in: false })
}

fn compile_rule(
    compiler: &mut Compiler<'_>,
    rule: &Spanned<AccessRule>,
    known_kinds: &KnownKinds,
) -> Vec<OwnRule> {
    for (key, list) in [("resources", &rule.resources), ("verbs", &rule.verbs)] {
        if list.is_empty() {
            let message = format!("this rule needs at least one of `{key}`");
            compiler.report_if_complete(Diagnostic::new(Code::Rule, rule.span, message));
        }
    }
    let mut groups = literal_values(compiler, &rule.api_groups, literals::GROUP);
    groups.extend(rule.api_groups.is_empty().then(String::new));
    let resources = literal_values(compiler, &rule.resources, literals::RESOURCE);
    let names = literal_values(compiler, &rule.resource_names, literals::OBJECT_NAME);
    let namespace = literal_values(compiler, rule.namespace.as_slice(), literals::ONE_NAMESPACE).pop();
    let verbs = literal_values(compiler, &rule.verbs, literals::VERB);
    // An aggregated API may have verbs of its own.
    for verb in rule.verbs.iter().filter(|verb| verbs.contains(verb) && !VERBS.contains(&verb.as_str())) {
        let message = format!("Kubernetes itself has no verb `{}`", verb.value);
        compiler.report(suggest(Diagnostic::warning(Code::Rule, verb.span, message), verb, VERBS));
    }
    let own_rule = |group: &String, resource: &String| {
        let plural = resource.split('/').next().unwrap_or_default();
        let kind = known_kinds.kind(&kind_named(Some(group.clone()), None, plural));
        let cluster_wide = kind.filter(|kind| !kind.namespaced).map(|_| String::new());
        OwnRule {
            group: group.clone(),
            resource: resource.clone(),
            verbs: verbs.clone(),
            names: names.clone(),
            namespace: namespace.clone().or(cluster_wide),
        }
    };
    groups.iter().flat_map(|group| resources.iter().map(|resource| own_rule(group, resource))).collect()
}

/// The values that have this form. Any other value, template or wildcard is reported and left out.
fn literal_values(compiler: &mut Compiler<'_>, texts: &[Text], form: literals::Form) -> Vec<String> {
    let mut valid = Vec::new();
    for text in texts {
        if text.contains('*') {
            let error = Diagnostic::new(Code::Rule, text.span, "a rule cannot have a wildcard");
            compiler.report(error.with_help("list each one that is needed"));
            continue;
        }
        let value = compiler.fixed(text);
        literals::expect(compiler, form, [text]);
        valid.extend(form.1(&value).then_some(value));
    }
    valid
}
