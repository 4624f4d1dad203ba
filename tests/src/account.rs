//! A real ServiceAccount that has only the rules which were generated for it.

use std::path::Path;

use http::Method;
use orkestra_compiler::rbac::Grants;
use orkestra_compiler::{Program, rbac};
use orkestra_katalog::LoadOptions;
use serde_json::{Value, json};

use crate::{Launch, Running, Test, orkestra, until, yaml};

/// The account `operator` in a test's namespace.
pub struct Account {
    user: String,
    kubeconfig: String,
    permissions: Vec<Permission>,
}

/// One verb of a rule. What it is not limited by is empty.
struct Permission {
    verb: String,
    group: String,
    resource: String,
    subresource: String,
    name: String,
    namespace: String,
}

impl std::fmt::Display for Permission {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        let limits = [("/", &self.subresource), (" named ", &self.name), (" in ", &self.namespace)];
        limits
            .iter()
            .filter(|(_, limit)| !limit.is_empty())
            .try_for_each(|(by, limit)| write!(f, "{by}{limit}"))
    }
}

fn permissions(manifests: &[Value]) -> Vec<Permission> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let texts =
        |list: &Value| list.as_array().map_or(vec![String::new()], |list| list.iter().map(text).collect());
    let mut all = Vec::new();
    for role in manifests {
        for rule in role["rules"].as_array().into_iter().flatten() {
            for resource in texts(&rule["resources"]) {
                let (resource, subresource) = resource.split_once('/').unwrap_or((&resource, ""));
                for name in texts(&rule["resourceNames"]) {
                    all.extend(texts(&rule["verbs"]).into_iter().map(|verb| Permission {
                        verb,
                        group: text(&rule["apiGroups"][0]),
                        resource: resource.to_owned(),
                        subresource: subresource.to_owned(),
                        name: name.clone(),
                        namespace: text(&role["metadata"]["namespace"]),
                    }));
                }
            }
        }
    }
    all
}

/// The Katalog of a folder.
pub fn compiled(folder: &Path) -> Program {
    let program =
        Program::compile(orkestra_katalog::load(&[folder.join("katalog.yaml")], &LoadOptions::default()));
    assert_eq!(program.errors(), 0, "{}", program.report(false).collect::<String>());
    program
}

/// The CRD that `orkestra generate crd` prints for a file of `examples` that defines one kind.
pub fn generated_crd(example: &str) -> Value {
    let printed = crate::succeed(&crate::repository().join("examples"), &["generate", "crd", example]);
    crate::yaml(&printed).remove(0)
}

impl Account {
    /// What `orkestra generate rbac` prints for these arguments.
    #[track_caller]
    pub fn manifests(test: &Test<'_>, arguments: &[&str]) -> Vec<Value> {
        let all = [&["generate", "rbac", "--service-account", "$NS/operator"], arguments].concat();
        let all: Vec<_> = all.iter().map(|argument| test.expand(argument)).collect();
        let output = orkestra(test.folder(), &all.iter().map(String::as_str).collect::<Vec<_>>());
        assert_eq!(output.code, Some(0), "{output:?}");
        assert!(!output.stdout.contains('*'), "there is a wildcard: {}", output.stdout);
        yaml(&output.stdout)
    }

    /// Each verb of these roles, as in `patch widgets/status named a in b`.
    pub fn granted(manifests: &[Value]) -> Vec<String> {
        permissions(manifests).iter().map(ToString::to_string).collect()
    }

    /// With the rules that `orkestra generate rbac` prints for these arguments.
    #[track_caller]
    pub fn generated(test: &Test<'_>, arguments: &[&str]) -> Self {
        Self::with(test, &Self::manifests(test, arguments))
    }

    /// With the rules for `--namespace $NS`, in a package whose tests cannot run `orkestra`.
    pub fn for_program(test: &Test<'_>, program: &Program) -> Self {
        let account = rbac::Account { namespace: test.namespace.clone(), name: "operator".into() };
        let grants = Grants::of(program, std::slice::from_ref(&test.namespace), &test.namespace);
        Self::with(test, &grants.expect("every kind is known").manifests(&account))
    }

    /// Applies roles and bindings, and waits until they take effect.
    pub fn with(test: &Test<'_>, manifests: &[Value]) -> Self {
        test.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator}}");
        manifests.iter().for_each(|manifest| drop(test.put(manifest).expect("the manifest is accepted")));
        let post = |path: &str, spec: Value| {
            let reply = test.plane.request(Method::POST, path, "application/json", &json!({"spec": spec}));
            reply.expect("the request is accepted")["status"].take()
        };
        let (user, permissions) = (test.expand("system:serviceaccount:$NS:operator"), permissions(manifests));
        for Permission { verb, group, resource, subresource, name, namespace } in &permissions {
            let asked = json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource, "name": name, "namespace": namespace});
            until("the rules to take effect", || {
                let review = json!({"user": user, "resourceAttributes": asked});
                post("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["allowed"] == true
            });
        }
        let text = std::fs::read_to_string(test.plane.control.kubeconfig()).expect("there is a kubeconfig");
        let mut kubeconfig: Value = serde_json::from_str(&text).expect("the kubeconfig is JSON");
        let token =
            post(&format!("{}/token", test.path("ServiceAccount", "operator")), json!({}))["token"].take();
        kubeconfig["users"][0]["user"] = json!({"token": token});
        kubeconfig["contexts"][0]["context"]["namespace"] = test.namespace.clone().into();
        Self { user, kubeconfig: kubeconfig.to_string(), permissions }
    }

    /// Its bearer token.
    pub fn token(&self) -> String {
        let kubeconfig: Value = serde_json::from_str(&self.kubeconfig).expect("the kubeconfig is JSON");
        kubeconfig["users"][0]["user"]["token"].as_str().unwrap_or_default().to_owned()
    }

    /// How to run as this account, with only these arguments.
    pub fn launch(&self, arguments: &[&str]) -> Launch {
        let (user, kubeconfig) = (self.user.clone(), Some(self.kubeconfig.clone()));
        Launch { user, admin: false, kubeconfig, ..Launch::with(arguments) }
    }

    /// What it may do and the audit log does not show it doing, spelt as in [`Self::granted`].
    pub fn unused(&self, running: &Running<'_>) -> Vec<String> {
        let requests = running.requests();
        let is_used = |permission: &&Permission| {
            let allows = |limit: &str, asked: &str| limit.is_empty() || limit == asked;
            requests.iter().any(|request| {
                // An apply that creates is logged as a patch, and needs both verbs.
                (request.verb == permission.verb || (permission.verb == "create" && request.code == 201))
                    && (&request.resource, &request.subresource)
                        == (&permission.resource, &permission.subresource)
                    && allows(&permission.name, &request.name)
                    && allows(&permission.namespace, &request.namespace)
            })
        };
        self.permissions.iter().filter(|permission| !is_used(permission)).map(ToString::to_string).collect()
    }
}

impl Running<'_> {
    /// The account's requests that were answered with 403.
    pub fn forbidden(&self) -> Vec<String> {
        let requests = self.requests();
        assert!(!requests.is_empty(), "the audit log has nothing of this account");
        let refused = requests.into_iter().filter(|request| request.code == 403);
        refused.map(|request| format!("{} {}", request.verb, request.uri)).collect()
    }
}

impl Test<'_> {
    /// Applies the CRDs, `setup` and `crFiles` of a Katalog, as the administrator.
    pub fn install_samples(&self, program: &Program) {
        let installations = || program.operators.iter().map(|operator| &operator.installation);
        let rest = installations().flat_map(|one| one.setup.iter().chain(&one.samples));
        for manifest in installations().flat_map(|one| &one.crd).chain(rest) {
            self.put(&manifest.body).unwrap_or_else(|error| panic!("{}: {error:?}", manifest.location));
        }
    }
}
