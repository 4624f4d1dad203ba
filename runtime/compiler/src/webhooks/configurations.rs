//! The items of the two webhook configurations.

use std::sync::Arc;
use std::time::Duration;

use orkestra_core::operator::steps::Call;
use orkestra_core::operator::webhooks::{DeletionProtection, Registration};
use orkestra_core::protection::LABELLED_KINDS;
use orkestra_core::schema::{Kind, plural_of};
use orkestra_core::{KindName, Operator, well_known};
use serde_json::{Value, json};

use super::{Address, conditions};

const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
/// For rules without calls. The API server allows up to 30 s.
const TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);

/// What a webhook does. Its path is `/<route>/<operator>`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    Mutate,
    Validate,
    NamespaceProtection,
    DeletionProtection,
    StrictModeProtection,
}

impl Route {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
            Self::NamespaceProtection => "namespace-protection",
            Self::DeletionProtection => "deletion-protection",
            Self::StrictModeProtection => "strict-mode-protection",
        }
    }
}

/// One item of a configuration, without the CA.
#[derive(Debug, Clone)]
pub struct Hook {
    pub manifest: Value,
    pub cleanup_on_shutdown: bool,
}

#[derive(Debug, Default)]
pub struct Configurations {
    pub mutating: Vec<Hook>,
    pub validating: Vec<Hook>,
}

/// What the configurations depend on, besides the operators.
pub struct Registrar<'a> {
    pub address: &'a Address,
    /// Those of `--namespace`.
    pub namespaces: &'a [String],
    /// Finds a kind in the cluster. One that is not installed gets no webhook.
    pub find: &'a dyn Fn(&KindName) -> Option<Arc<Kind>>,
}

/// The objects that a webhook is asked about.
#[derive(Clone)]
struct Scope {
    /// Part of the webhook's name.
    name: &'static str,
    /// Groups, each with its version and its resources.
    resources: Vec<(String, String, Vec<String>)>,
    is_built_in: bool,
    /// The namespace that the entry names.
    namespace: Option<String>,
    /// Requirements of a label selector.
    labels: Vec<Value>,
    conditions: Vec<Value>,
}

impl Scope {
    fn of(name: &'static str, kinds: &[Arc<Kind>]) -> Self {
        let resource = |kind: &Arc<Kind>| {
            (kind.type_ref.group().to_owned(), kind.type_ref.version().to_owned(), vec![kind.plural.clone()])
        };
        let (resources, is_built_in) =
            (kinds.iter().map(resource).collect(), kinds.iter().any(|kind| kind.built_in));
        Self { name, resources, is_built_in, namespace: None, labels: Vec::new(), conditions: Vec::new() }
    }

    fn with(mut self, conditions: impl IntoIterator<Item = Value>) -> Self {
        self.conditions.extend(conditions);
        self
    }

    /// In whichever version a request has, so that the API server converts nothing for the webhook.
    fn in_any_version(mut self) -> Self {
        self.resources.iter_mut().for_each(|(_, version, _)| *version = "*".into());
        self
    }
}

fn requirement(key: &str, operator: &str, values: &[impl AsRef<str>]) -> Value {
    json!({"key": key, "operator": operator, "values": Vec::from_iter(values.iter().map(AsRef::as_ref))})
}

impl Registrar<'_> {
    pub fn configurations(&self, operators: &[Arc<Operator>]) -> Configurations {
        let (mut all, mut is_first) = (Configurations::default(), true);
        for operator in operators.iter().filter(|operator| operator.webhooks.has_admission()) {
            let Some(kind) = (self.find)(&operator.primary.kind) else { continue };
            let (webhooks, rules, primary) =
                (&operator.webhooks, &operator.steps.at_admission, &operator.primary);
            let crs = Scope {
                namespace: primary.namespace.clone().filter(|_| kind.namespaced),
                labels: primary.labels.iter().map(|(key, value)| requirement(key, "In", &[value])).collect(),
                ..Scope::of("crs", std::slice::from_ref(&kind))
            };
            let included =
                conditions::is_included_namespace(&operator.steps.restrictions).filter(|_| kind.namespaced);
            let (own, operations) = (crs.clone().with(included), json!(webhooks.operations));
            let judged = own.clone().with([conditions::is_judged()]);
            let with_rules = |route, registration, calls: &[Call]| {
                let mut hook = self.hook(operator, route, registration, &operations, &judged);
                let timeout = calls.iter().fold(TIMEOUT, |sum, call| sum.saturating_add(call.timeout));
                hook.manifest["timeoutSeconds"] = timeout.min(LONGEST_TIMEOUT).as_secs().into();
                hook
            };
            all.mutating
                .extend(webhooks.mutation.map(|it| with_rules(Route::Mutate, it, &rules.mutation_calls)));
            all.validating.extend(
                webhooks.validation.map(|it| with_rules(Route::Validate, it, &rules.validation_calls)),
            );
            all.validating.extend(webhooks.namespace_protection.map(|registration| {
                let excluded = conditions::is_excluded_namespace(&operator.steps.restrictions);
                let scope = crs.in_any_version().with([excluded, conditions::is_judged()]);
                self.hook(
                    operator,
                    Route::NamespaceProtection,
                    registration,
                    &json!(["CREATE", "UPDATE"]),
                    &scope,
                )
            }));
            if let Some(protection) = &webhooks.deletion_protection {
                all.validating.extend(self.protections(
                    operator,
                    protection,
                    &kind,
                    own,
                    std::mem::take(&mut is_first),
                ));
            }
        }
        all
    }

    /// `is_first` adds the webhook for labelled objects, of which a program needs only one.
    fn protections(
        &self,
        operator: &Operator,
        protection: &DeletionProtection,
        kind: &Arc<Kind>,
        crs: Scope,
        is_first: bool,
    ) -> Vec<Hook> {
        let kinds: Vec<_> = protection.child_kinds.iter().filter_map(self.find).collect();
        let children = Scope {
            labels: vec![requirement(well_known::OPERATOR, "In", &[&operator.label])],
            ..Scope::of("children", &kinds)
        };
        let names: Vec<_> =
            kinds.iter().chain([kind]).filter(|kind| !kind.built_in).map(|kind| kind.resource()).collect();
        let crds = Scope {
            resources: vec![(
                "apiextensions.k8s.io".into(),
                String::new(),
                vec!["customresourcedefinitions".into()],
            )],
            ..Scope::of("crds", &[]).with([conditions::is_named(&names)])
        };
        let resources = |(group, kinds): &(&str, &[&str])| {
            ((*group).to_owned(), String::new(), kinds.iter().map(|kind| plural_of(kind)).collect())
        };
        let labelled = Scope {
            resources: LABELLED_KINDS.iter().map(resources).collect(),
            is_built_in: true,
            ..Scope::of("labelled", &[])
        };
        let scopes = [
            Some((crs, protection.covers_crs)),
            (!kinds.is_empty()).then_some((children, protection.covers_crs)),
            (protection.covers_crds && !names.is_empty()).then_some((crds, true)),
            is_first.then_some((labelled, false)),
        ];
        let mut hooks = Vec::new();
        for (scope, by_default) in scopes.into_iter().flatten() {
            let (mut scope, registration) = (scope.in_any_version(), protection.registration);
            let (comparison, value) = if by_default { ("NotIn", "false") } else { ("In", "true") };
            scope.labels.push(requirement(well_known::DELETION_PROTECTION, comparison, &[value]));
            let deletions = scope.clone().with(conditions::is_protected_deletion(self.home()));
            hooks.push(self.hook(
                operator,
                Route::DeletionProtection,
                registration,
                &json!(["DELETE"]),
                &deletions,
            ));
            if protection.is_strict {
                let updates = scope.with([conditions::lifts_protection(by_default)]);
                hooks.push(self.hook(
                    operator,
                    Route::StrictModeProtection,
                    registration,
                    &json!(["UPDATE"]),
                    &updates,
                ));
            }
        }
        hooks
    }

    /// The namespace that the runtime needs in order to run.
    fn home(&self) -> Option<&str> {
        match self.address {
            Address::Service(service) => Some(&service.namespace),
            Address::Url(_) => None,
        }
    }

    /// Every field is written, so that the stored item is equal to this one.
    fn hook(
        &self,
        operator: &Operator,
        route: Route,
        registration: Registration,
        operations: &Value,
        scope: &Scope,
    ) -> Hook {
        let mut namespaces = Vec::new();
        namespaces.extend(
            (!self.namespaces.is_empty()).then(|| requirement(NAMESPACE_NAME, "In", self.namespaces)),
        );
        namespaces.extend(scope.namespace.as_ref().map(|only| requirement(NAMESPACE_NAME, "In", &[only])));
        if scope.is_built_in {
            // The cluster and the runtime must be able to start while the runtime is down.
            let spared: Vec<_> = ["kube-system"].into_iter().chain(self.home()).collect();
            namespaces.push(requirement(NAMESPACE_NAME, "NotIn", &spared));
        }
        let selector = |requirements: &[Value]| {
            if requirements.is_empty() { json!({}) } else { json!({"matchExpressions": requirements}) }
        };
        let rule = |(group, version, resources): &(String, String, Vec<String>)| json!({"apiGroups": [group], "apiVersions": [version], "resources": resources, "operations": operations, "scope": "*"});
        // A part of a name has at most 63 characters, and the whole at most 253.
        let entry = match operator.name.len() {
            ..=63 => operator.name.clone(),
            _ => well_known::short_hash(&operator.name),
        };
        let mut manifest = json!({
            "name": format!("{}.{}.{entry}.orkestra.orkspace.io", route.as_str(), scope.name),
            "clientConfig": self.address.client_config(&format!("/{}/{}", route.as_str(), operator.name)),
            "rules": Vec::from_iter(scope.resources.iter().map(rule)),
            "namespaceSelector": selector(&namespaces),
            "objectSelector": selector(&scope.labels),
            "matchConditions": scope.conditions,
            // A write in another version is converted, so that it cannot get round the rules.
            "matchPolicy": "Equivalent",
            "failurePolicy": if registration.fails_closed { "Fail" } else { "Ignore" },
            "sideEffects": "None",
            "timeoutSeconds": TIMEOUT.as_secs(),
            "admissionReviewVersions": ["v1"],
        });
        if route == Route::Mutate {
            manifest["reinvocationPolicy"] = "IfNeeded".into();
        }
        Hook { manifest, cleanup_on_shutdown: registration.cleanup_on_shutdown }
    }
}
