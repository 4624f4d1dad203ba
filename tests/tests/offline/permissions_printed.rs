//! What `orkestra generate rbac` prints, without a cluster.

use orkestra_tests::*;

const WIDGET: &str = "apiTypes: {group: a.test, version: v1, kind: Widget, plural: widgets}";

fn generate(entry: &str, arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let katalog =
        format!("inputs: [{{name: place, default: vault}}]\nspec:\n  crds:\n    one:\n{}", indent(entry, 6));
    std::fs::write(folder.path().join("katalog.yaml"), katalog).unwrap();
    let mouse = crd("b.test", "Mouse", "Cluster", Value::Null, Value::Null).to_string();
    std::fs::write(folder.path().join("crd.yaml"), mouse.replace("mouses", "mice")).unwrap();
    let account = ["--service-account", "home/op"];
    let account = if arguments.contains(&account[0]) { &[][..] } else { &account };
    orkestra(folder.path(), &[&["generate", "rbac"], account, arguments].concat())
}

/// The permissions that mention a word.
#[track_caller]
fn granted(entry: &str, arguments: &[&str], word: &str) -> String {
    let output = generate(entry, arguments);
    assert_eq!(output.code, Some(0), "{output:?}");
    let mut granted = Account::granted(&yaml(&output.stdout));
    granted.retain(|permission| permission.contains(word));
    granted.join(", ")
}

fn widget(operator_box: &str) -> String {
    format!("{WIDGET}\noperatorBox: {{{operator_box}}}")
}

#[test]
fn the_chain_gets_exactly_these_rules_each_time() {
    let print =
        || orkestra(repository(), &["generate", "rbac", "examples/chain", "--service-account", "a/b"]);
    let output = print();
    assert_eq!((&*output.stderr, &output.stdout), ("", &print().stdout));
    let manifests = yaml(&output.stdout);
    let kinds: Vec<_> = manifests.iter().map(|manifest| &manifest["kind"]).collect();
    assert_eq!(kinds, ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"]);
    let expected = "
        - {apiGroups: [''], resources: [pods], verbs: [list, watch]}
        - {apiGroups: [''], resources: [secrets], verbs: [create, list, patch, watch]}
        - {apiGroups: [''], resources: [services], verbs: [create, delete, list, patch, watch]}
        - {apiGroups: [apps], resources: [deployments], verbs: [create, delete, list, patch, watch]}
        - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
        - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
        - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, list, patch, watch]}
        - {apiGroups: [example.orkestra.dev], resources: [apps, databases, pagers], verbs: [list, patch, watch]}
        - {apiGroups: [example.orkestra.dev], resources: [apps/finalizers, databases/finalizers], verbs: [update]}
        - {apiGroups: [example.orkestra.dev], resources: [apps/status, databases/status, pagers/status], verbs: [patch]}";
    assert_eq!(manifests[0]["rules"], yaml(expected)[0]);
    assert_eq!(
        Account::granted(&manifests[2..]),
        ["create leases in a", "get leases in a", "update leases in a"]
    );
}

#[test]
fn no_two_accounts_share_a_name() {
    let name =
        |account| yaml(&generate(WIDGET, &["--service-account", account]).stdout)[0]["metadata"].take();
    assert_eq!(name("a/b-c"), json!({"name": "orkestra:a:b-c"}));
    assert_eq!(name("a-b/c"), json!({"name": "orkestra:a-b:c"}));
}

#[test]
fn with_namespaces_all_are_roles_unless_a_kind_has_none() {
    let output = generate(WIDGET, &["-n", "b,a", "-n", "a"]);
    let manifests = yaml(&output.stdout);
    let roles = manifests.iter().step_by(2).map(|role| json!([role["kind"], role["metadata"]["namespace"]]));
    assert_eq!(roles.collect::<Value>(), json!([["Role", "a"], ["Role", "b"], ["Role", "home"]]));
    assert!(
        output.stderr.contains("--clusterrole system:auth-delegator --serviceaccount home:op"),
        "{output:?}"
    );

    let output = generate(&widget("observe: {watch: [{apiVersion: v1, kind: Node}]}"), &["-n", "a"]);
    assert_eq!(Account::granted(&yaml(&output.stdout)[..1]), ["list nodes", "watch nodes"]);
    assert!(output.stderr.contains("no Role can grant nodes"), "{output:?}");
}

#[test]
fn a_rule_is_only_where_its_namespace_can_be() {
    let child = |namespace: &str, runtime: &str| {
        widget(&format!(
            "runtime: {{{runtime}}}, reconcile: {{onReconcile: {{secrets: [{{name: s, {namespace}, data: {{a: b}}}}]}}}}"
        ))
    };
    let (computed, input) = ("namespace: '{{ .spec.to }}'", "namespace: '{{ .inputs.place }}'");
    for (entry, arguments, expected) in [
        (child(input, ""), &[][..], "list secrets in vault"),
        (child(input, ""), &["--set", "place=safe", "-n", "a"], "list secrets in safe"),
        (child("toNamespaces: [x, z]", ""), &[], "list secrets in x, list secrets in z"),
        (child(computed, ""), &["-n", "a"], "list secrets in a"),
        (child(computed, ""), &[], "list secrets"),
    ] {
        assert_eq!(granted(&entry, arguments, "list secrets"), expected, "{entry}");
    }
    let only_in_a = |entry: String| format!("namespace: a\n{entry}");
    for (entry, expected) in [
        (only_in_a(child(computed, "")), "patch secrets in a, patch widgets in a, patch widgets/status in a"),
        (
            only_in_a(child(computed, "targetNamespaces: [b]")),
            "patch secrets in a, patch widgets in a, patch widgets/status in a, patch controllerrevisions in a, \
             patch secrets in b",
        ),
        (
            child(computed, "targetNamespaces: ['b-*']"),
            "patch secrets, patch widgets, patch widgets/status, patch controllerrevisions",
        ),
        (
            child("namespace: '{{ .metadata.namespace }}'", "targetNamespaces: [b]"),
            "patch secrets, patch widgets, patch widgets/status",
        ),
        (
            child(computed, "allowedNamespaces: [c]"),
            "patch widgets, patch widgets/status, patch secrets in c",
        ),
    ] {
        let patches = granted(&entry, &[], "patch");
        let patches: Vec<_> = patches.split(", ").filter(|patch| !patch.contains("events")).collect();
        assert_eq!(patches.join(", "), expected, "{entry}");
    }
    for (reference, expected) in [
        ("name: s", "list secrets named s in home"),
        ("name: s, namespace: '{{ .ork.namespace }}'", "list secrets named s in home"),
        ("name: '{{ .spec.secret }}', namespace: '{{ .inputs.place }}'", "list secrets in vault"),
    ] {
        let call =
            format!("{{name: c, url: 'http://127.0.0.1', auth: {{secretRef: {{{reference}, key: k}}}}}}");
        let entry = widget(&format!("reconcile: {{onDelete: {{external: [{call}]}}}}"));
        assert_eq!(granted(&entry, &[], "list secrets"), expected);
    }
}

#[test]
fn a_status_that_is_never_written_is_not_granted() {
    assert_eq!(
        granted(&widget("runtime: {ignoreStatusPatch: true}"), &[], "widgets"),
        "list widgets, watch widgets"
    );
    assert_eq!(granted("apiTypes: {kind: Deployment}", &[], "deploy"), "list deployments, watch deployments");
    let remote = "remote: {endpoint: 'http://127.0.0.1', managedResources: [{kind: ConfigMap}, {kind: Job}]}";
    let entry = widget(&format!("reconcile: {{default: false, {remote}}}"));
    assert_eq!(granted(&entry, &[], "/status"), "patch widgets/status, patch jobs/status");
}

#[test]
fn a_plural_is_never_guessed() {
    let entry = widget("observe: {watch: [{apiVersion: b.test/v1, kind: Mouse, namespace: a}]}");
    let output = generate(&entry, &[]);
    assert_eq!((output.code, &*output.stdout), (Some(1), ""));
    assert!(
        output.stderr.contains("Mouse (b.test/v1)") && output.stderr.contains("--crd FILE"),
        "{output:?}"
    );
    assert_eq!(granted(&entry, &["--crd", "crd.yaml"], "mice"), "list mice, watch mice");

    let listed = "managedResources: [{apiVersion: b.test/v1, kind: Mouse, plural: mice}]";
    let entry = widget(&format!("reconcile: {{default: false, {listed}}}"));
    assert_eq!(granted(&entry, &["-n", "a"], "list mice"), "list mice in a");
    assert_eq!(generate("apiTypes: {group: a.test, kind: Widget}", &[]).code, Some(1));
}

#[test]
fn binding_any_role_is_pointed_out() {
    let binding = "{name: b, roleRef: {kind: ClusterRole, name: '{{ .spec.role }}'}, subjects: [{kind: User, name: u}]}";
    let entry = widget(&format!("reconcile: {{onReconcile: {{roleBindings: [{binding}]}}}}"));
    assert_eq!(granted(&entry, &[], "bind "), "bind clusterroles");
    assert!(generate(&entry, &[]).stderr.contains("`bind` is not limited to named roles"));
}

#[test]
fn rules_of_ones_own_are_placed_and_checked() {
    let with = |rule: &str| widget(&format!("runtime: {{rules: [{{{rule}}}]}}"));
    for (rule, expected) in [
        ("resources: [pods/log, nodes], verbs: [use]", "use nodes, use pods/log in a"),
        ("apiGroups: [apps], resources: [deployments], verbs: [use], namespace: b", "use deployments in b"),
    ] {
        assert_eq!(granted(&with(rule), &["-n", "a"], "use "), expected);
    }
    for (rule, code, expected) in [
        ("resources: ['*'], verbs: [get]", 1, "cannot have a wildcard"),
        ("resources: [pods/*], verbs: [get]", 1, "cannot have a wildcard"),
        ("resources: [pods], verbs: ['*']", 1, "cannot have a wildcard"),
        ("apiGroups: ['*'], resources: [pods], verbs: [get]", 1, "cannot have a wildcard"),
        ("resources: [pods], verbs: []", 1, "at least one of `verbs`"),
        ("resources: [pods]", 1, "`verbs`"),
        ("resources: [Pod], verbs: [get]", 1, "`Pod` is not a resource"),
        ("resources: [deployments.apps], verbs: [get]", 1, "without its group"),
        ("apiGroups: [apps/v1], resources: [deployments], verbs: [get]", 1, "is not an API group"),
        ("resources: [pods], verbs: [get], namespace: ''", 1, "is not a namespace"),
        ("resources: [pods], verbs: [get], resourceNames: ['{{ .spec.a }}']", 1, "a template cannot be used"),
        ("resources: [pods], verbs: [wach]", 0, "did you mean `watch`?"),
    ] {
        let Output { code: actual, stderr, .. } = generate(&with(rule), &[]);
        assert!(
            actual == Some(code) && stderr.contains(expected) && stderr.contains("katalog.yaml:6"),
            "{rule}: {stderr}"
        );
    }
}

#[test]
fn a_wrong_account_is_refused() {
    for account in ["op", "/op", "a/", "A/op", "a/b/c", "a/b:c"] {
        let output = generate(WIDGET, &["--service-account", account]);
        assert!(output.code == Some(2) && output.stderr.contains("--service-account"), "{output:?}");
    }
}

#[test]
fn a_list_or_a_patch_is_granted_only_where_the_katalog_lets_it_reach() {
    let list = |selector: &str| {
        format!(
            "observe: {{cross: [{{as: a, apiVersion: v1, kind: Secret, strategy: all, selector: {selector}}}]}}"
        )
    };
    let patch = |keys: &str| {
        format!(
            "reconcile: {{onReconcile: {{patches: [{{apiVersion: v1, kind: Secret, apply: {{}}, {keys}}}]}}}}"
        )
    };
    for (operator_box, expected) in [
        (
            list("{namespaces: [b, c]}"),
            "list secrets in b, watch secrets in b, list secrets in c, watch secrets in c",
        ),
        (list("{names: [s]}"), "list secrets named s in a, watch secrets named s in a"),
        (list("{namespaces: '{{ .spec.all }}'}"), "list secrets in a, watch secrets in a"),
        (list("{namespace: '*'}"), "list secrets in a, watch secrets in a"),
        (patch("name: '{{ .spec.a }}'"), "list secrets in a, patch secrets in a, watch secrets in a"),
        (
            patch("name: s, namespace: b"),
            "list secrets named s in b, patch secrets named s in b, watch secrets named s in b",
        ),
    ] {
        assert_eq!(granted(&widget(&operator_box), &["--namespace", "a"], "secrets"), expected);
    }
}
