//! Compiles `runtime.rules`, and notes what files say of the kinds that an entry names.

use orkestra_core::operator::{Access, OwnRule, Resource};
use orkestra_core::schema::TypeRef;
use orkestra_core::{KindName, Operator};
use orkestra_katalog::model::AccessRule;
use orkestra_katalog::{Code, Diagnostic, Spanned, Text};

use super::catalog::Catalog;
use super::expressions::Compiler;
use super::manifests::kind_named;
use super::{Declared, literals, suggest};

/// Kinds that the runtime uses without an entry naming them.
const IMPLIED: [(&str, &str); 5] = [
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
    declared: &Declared<'_>,
    operator: &Operator,
    catalog: &Catalog,
) -> Access {
    let named = (operator.child_kinds.iter().map(|kind| &kind.name))
        .chain(operator.watches.iter().map(|watch| &watch.kind))
        .chain(operator.steps.cross.iter().filter_map(|cross| cross.kind.as_ref()))
        .chain([&operator.primary.kind])
        .cloned()
        .chain(IMPLIED.map(|(api_version, kind)| (&TypeRef::new(api_version, kind)).into()));
    let described = |name: KindName| {
        let any_version = || catalog.kind(&kind_named(Some(name.group.clone()?), None, &name.name));
        let resource = catalog
            .kind(&name)
            .or_else(any_version)
            .map(|kind| (&*kind).into())
            .or_else(|| stated(declared, &name));
        Some((name, resource?))
    };
    let rules = declared.entry.operator_box.runtime.rules.iter();
    Access {
        resources: named.filter_map(described).collect(),
        rules: rules.flat_map(|rule| compiler.own_rules(rule, catalog)).collect(),
        namespaced: declared.entry.namespaced,
    }
}

/// A kind whose group and plural are in `apiTypes` or `managedResources`.
fn stated(declared: &Declared<'_>, name: &KindName) -> Option<Resource> {
    let (entry, group) = (declared.entry, name.group.clone()?);
    let (plural, namespaced) = if *name == declared.subject.name {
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

impl Compiler<'_> {
    fn own_rules(&mut self, rule: &Spanned<AccessRule>, catalog: &Catalog) -> Vec<OwnRule> {
        for (key, list) in [("resources", &rule.resources), ("verbs", &rule.verbs)] {
            if list.is_empty() {
                let message = format!("this rule needs at least one of `{key}`");
                self.report_dangling(Diagnostic::new(Code::Rule, rule.span, message));
            }
        }
        let mut groups = self.spelled_out(&rule.api_groups, literals::GROUP);
        groups.extend(rule.api_groups.is_empty().then(String::new));
        let resources = self.spelled_out(&rule.resources, literals::RESOURCE);
        let names = self.spelled_out(&rule.resource_names, literals::OBJECT_NAME);
        let namespace = self.spelled_out(rule.namespace.as_slice(), literals::ONE_NAMESPACE).pop();
        let verbs = self.spelled_out(&rule.verbs, literals::VERB);
        // An aggregated API may have verbs of its own.
        for verb in rule.verbs.iter().filter(|verb| verbs.contains(verb) && !VERBS.contains(&verb.as_str())) {
            let message = format!("Kubernetes itself has no verb `{}`", verb.value);
            self.report(suggest(Diagnostic::warning(Code::Rule, verb.span, message), verb, VERBS));
        }
        let own_rule = |group: &String, resource: &String| {
            let plural = resource.split('/').next().unwrap_or_default();
            let kind = catalog.kind(&kind_named(Some(group.clone()), None, plural));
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

    /// The texts that are fixed, of this form, and no wildcard.
    fn spelled_out(&mut self, texts: &[Text], form: literals::Form) -> Vec<String> {
        let mut sound = Vec::new();
        for text in texts {
            if text.contains('*') {
                let error = Diagnostic::new(Code::Rule, text.span, "a rule cannot have a wildcard");
                self.report(error.with_help("list each one that is needed"));
                continue;
            }
            let value = self.fixed(text);
            literals::expect(self, form, [text]);
            sound.extend(form.1(&value).then_some(value));
        }
        sound
    }
}
