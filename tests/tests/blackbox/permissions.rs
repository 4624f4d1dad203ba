//! Each feature works with only its generated rules, and uses all of them.

use std::sync::LazyLock;

use orkestra_local::Options;
use orkestra_tests::*;

const OWNS: &str = "update widgets/finalizers";

fn definition(kind: &str) -> Value {
    let scope = if kind == "Region" { "Cluster" } else { "Namespaced" };
    crd("test.orkestra.dev", kind, scope, Value::Null, Value::Null)
}

/// On a plane where operators may watch every namespace, and owner references take permissions.
pub fn strict() -> Test<'static> {
    static PLANE: LazyLock<Plane> = LazyLock::new(|| {
        let plane = Plane::start(Options { enforce_owner_references: true, ..Options::default() });
        helm_example();
        // The check of owner references takes 30 s to discover a kind that comes after its first use.
        let examples =
            std::fs::read_dir(repository().join("examples")).unwrap().map(|entry| entry.unwrap().path());
        for folder in examples.filter(|folder| folder.join("katalog.yaml").exists()) {
            let operators = compiled(&folder).operators;
            operators.iter().flat_map(|one| &one.installation.crd).for_each(|crd| plane.install(&crd.body));
        }
        plane.install(&definition("Region"));
        plane
    });
    Test::on(&PLANE)
}

/// Waits until the audit log shows all of the account's permissions in use but these, and no forbidden request.
/// Only those for which `counts` is true are looked at.
#[track_caller]
pub fn assert_unused_among(
    account: &Account,
    run: &Running<'_>,
    expected: &[&str],
    counts: fn(&str) -> bool,
) {
    eventually("every other permission to be used", || {
        assert_eq!(run.forbidden(), [""; 0]);
        let mut unused = account.unused(run);
        unused.retain(|permission| counts(permission));
        unused.sort();
        if unused == expected { Ok(()) } else { Err(format!("{unused:?}")) }
    });
}

/// An operator under test, and a second namespace, `$NS-b`.
struct Case {
    t: Test<'static>,
    account: Account,
    run: Running<'static>,
}

impl Case {
    /// Even where it watches every namespace, it leaves the CRs of other tests alone.
    fn write(kind: &str, entry: &str) -> Test<'static> {
        let t = strict();
        t.write("crd.yaml", &definition(kind).to_string());
        t.write("part.yaml", &definition("Part").to_string());
        let own = if kind == "Region" { "name" } else { "namespace" };
        let entry = format!("crdFile: crd.yaml\nfieldSelector: {{metadata.{own}: $NS}}\n{entry}");
        t.write("katalog.yaml", &format!("spec:\n  crds:\n    case:\n{}", indent(&entry, 6)));
        t.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-b}}");
        t
    }

    fn start(t: Test<'static>, arguments: &[&str]) -> Self {
        let account = Account::generated(&t, &[&["--crd", "part.yaml"], arguments].concat());
        let run = t.launch(&account.launch(arguments));
        run.started();
        Self { t, account, run }
    }

    fn of(entry: &str) -> Self {
        Self::start(Self::write("Widget", entry), &[])
    }

    /// Leaves aside what every account gets, which the test of `examples/chain` shows in use.
    #[track_caller]
    fn leaves_unused(&self, expected: &[&str]) {
        let expected: Vec<_> = expected.iter().map(|text| self.t.expand(text)).collect();
        let is_particular = |permission: &str| {
            !["create events", "patch events", " leases", "reviews"]
                .iter()
                .any(|all| permission.contains(all))
        };
        let expected: Vec<_> = expected.iter().map(String::as_str).collect();
        assert_unused_among(&self.account, &self.run, &expected, is_particular);
    }
}

#[test]
fn reads_are_granted_only_where_they_look() {
    let hook = Webhook::start(|_| Answer::ok("{}"));
    let t = Case::write(
        "Widget",
        &format!(
            "operatorBox:
               runtime: {{targetNamespaces: [$NS-b]}}
               observe:
                 watch: [{{apiVersion: v1, kind: ServiceAccount, namespace: $NS-b, name: bell}}]
                 events: {{rung: {{reason: Rung, namespace: $NS-b}}}}
                 cross:
                   - {{as: part, apiVersion: test.orkestra.dev/v1, kind: Part, selector: {{namespace: '{{{{ .spec.from }}}}'}}}}
                   - {{as: own, apiVersion: v1, kind: Namespace, selector: {{name: $NS}}}}
                   - {{as: any, apiVersion: v1, kind: LimitRange, selector: {{matchLabels: {{a: b}}}}}}
               reconcile:
                 onReconcile:
                   external: [{{name: ask, url: '{}', auth: {{secretRef: {{name: api, key: token}}}}}}]
                   configMaps: [{{name: copy, fromConfigMap: original, fromNamespace: $NS-b, prune: false}}]
                   services: [{{name: web, port: 80, prune: false}}]
               emit:
                 status:
                   fields: [{{path: up, value: '{{{{ endpointsReady .children.service }}}}'}}]",
            hook.url
        ),
    );
    t.apply(
        "{apiVersion: v1, kind: Secret, metadata: {name: api}, stringData: {token: t}}\n---\n\
         {apiVersion: v1, kind: ConfigMap, metadata: {name: original, namespace: $NS-b}, data: {a: b}}",
    );
    let case = Case::start(t, &["--namespace", "$NS"]);
    case.t.cr("Widget", "a", json!({"from": case.t.expand("$NS-b")}));
    case.t.ready("Widget", "a");
    case.t.cr("Widget", "a", json!({"from": ""}));
    case.t.ready("Widget", "a");
    case.leaves_unused(&["patch widgets in $NS", "update widgets/finalizers in $NS"]);
}

#[test]
fn a_child_in_a_fixed_namespace_takes_only_a_role_there_and_a_finalizer() {
    let case = Case::of(
        "operatorBox: {reconcile: {onReconcile: {secrets: [{name: s, namespace: $NS-b, once: true, data: {a: b}}]}}}",
    );
    case.t.cr("Widget", "a", json!({}));
    case.t.ready("Widget", "a");
    case.t.delete("Widget", "a");
    case.t.gone("Widget", "a");
    assert_eq!(case.t.get("Secret", "$NS-b/s"), None);
    // A CR in that namespace would own the Secret. The orphan marker is deleted only after an orphaning deletion.
    case.leaves_unused(&["delete controllerrevisions", "update widgets/finalizers in $NS-b"]);
    let mut granted = Account::granted(&Account::manifests(&case.t, &[]));
    granted.retain(|permission| permission.contains("secrets"));
    let expected = ["create", "delete", "list", "patch", "watch"];
    assert_eq!(granted, expected.map(|verb| case.t.expand(&format!("{verb} secrets in $NS-b"))));
}

#[test]
fn the_cr_is_patched_and_deleted_when_the_katalog_asks() {
    for (entry, is_done) in [
        ("labels: {team: a}", (|cr| cr["metadata"]["labels"]["team"] == "a") as fn(&Value) -> bool),
        ("admission: {mutation: {rules: [{field: spec.size, default: 2}]}}", |cr| cr["spec"]["size"] == 2),
        ("operatorBox: {runtime: {finalizers: [example.com/a]}}", |cr| {
            cr["metadata"]["finalizers"].is_array()
        }),
    ] {
        let case = Case::of(entry);
        case.t.cr("Widget", "a", json!({}));
        case.t.wait("Widget", "a", is_done);
        case.leaves_unused(&[]);
    }
    for wait in ["", ", deleteAfter: 1s"] {
        let case = Case::of(&format!(
            "operatorBox: {{runtime: {{cleanup: {{when: [{{field: spec.done, exists: true}}]{wait}}}}}}}"
        ));
        case.t.cr("Widget", "a", json!({}));
        case.t.ready("Widget", "a");
        case.t.cr("Widget", "a", json!({"done": true}));
        case.t.gone("Widget", "a");
        case.leaves_unused(&[]);
    }
}

#[test]
fn on_delete_runs_its_job_or_deletes_its_groups() {
    let case = Case::of("operatorBox: {reconcile: {onDelete: {jobs: [{name: bye, image: a}]}}}");
    // The second CR of the name deletes the Job that the first has left.
    for _ in 0..2 {
        case.t.cr("Widget", "a", json!({}));
        case.t.ready("Widget", "a");
        case.t.delete("Widget", "a");
        case.t.gone("Widget", "a");
    }
    case.leaves_unused(&[]);

    let case = Case::of(
        "operatorBox:
           reconcile:
             onReconcile: {configMaps: [{name: c, prune: false, data: {a: b}}]}
             onDelete: {ordered: true, configMaps: [{name: c}]}",
    );
    case.t.cr("Widget", "a", json!({}));
    case.t.ready("Widget", "a");
    case.t.delete("Widget", "a");
    case.leaves_unused(&[OWNS]);
}

#[test]
fn children_are_adopted_recreated_retained_and_given_a_status() {
    let t = Case::write(
        "Widget",
        "operatorBox:
           reconcile:
             onReconcile:
               serviceAccounts: [{name: found, adopt: true, prune: false}]
               secrets: [{name: kept, retain: true, data: {a: b}}]
               custom:
                 - {apiVersion: test.orkestra.dev/v1, kind: Part, metadata: {name: p}, prune: false, status: {a: b}}
                 - apiVersion: v1
                   kind: ConfigMap
                   metadata: {name: frozen}
                   immutable: true
                   data: {a: '{{ .spec.a }}'}
                   prune: false
                   recreate: true",
    );
    t.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: found}}");
    let case = Case::start(t, &[]);
    for value in ["x", "y"] {
        case.t.cr("Widget", "a", json!({"a": value}));
        case.t.wait("ConfigMap", "frozen", |map| map["data"]["a"] == value);
    }
    case.run.says("adopted ServiceAccount");
    case.t.wait("Part", "p", |part| part["status"]["a"] == "b");
    case.leaves_unused(&["create serviceaccounts", "delete serviceaccounts", "patch widgets", OWNS]);
}

const GRANTING: &str = "operatorBox:
  reconcile:
    onReconcile:
      roles:
        - {name: '{{ .metadata.name }}', prune: false, rules: [{resources: [pods/log], verbs: [get]}]}
        - {name: chosen, prune: false, rules: [{resources: ['{{ .spec.resource }}'], verbs: [get]}]}
      roleBindings:
        - {name: a, prune: false, roleRef: {name: '{{ .metadata.name }}'}, subjects: &ann [{kind: User, name: ann}]}
        - {name: b, prune: false, roleRef: {name: chosen}, subjects: *ann}
        - {name: c, prune: false, roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: *ann}
      serviceAccounts: [{name: found, adopt: true, prune: false}]";

/// The server checks these permissions without a request that names them.
#[test]
fn what_the_audit_log_cannot_show_is_needed_all_the_same() {
    for withheld in [
        None,
        Some(("update", "widgets/finalizers")),
        Some(("get", "pods/log")),
        Some(("escalate", "roles")),
        Some(("bind", "roles")),
        Some(("bind", "clusterroles")),
        Some(("delete", "serviceaccounts")),
    ] {
        let t = Case::write("Widget", GRANTING);
        t.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: found}}");
        let mut manifests = Account::manifests(&t, &["-n", "$NS"]);
        for rule in manifests[0]["rules"].as_array_mut().unwrap() {
            if let Some((verb, resource)) = withheld
                && rule["resources"].as_array().unwrap().contains(&json!(resource))
            {
                let verbs = rule["verbs"].as_array_mut().unwrap();
                verbs
                    .iter_mut()
                    .filter(|granted| *granted == verb)
                    .for_each(|verb| *verb = json!("withheld"));
            }
        }
        let run = t.launch(&Account::with(&t, &manifests).launch(&["-n", "$NS"]));
        t.cr("Widget", "a", json!({"resource": "endpoints"}));
        if withheld.is_some() {
            until(&format!("a refusal without {withheld:?}"), || {
                run.requests().iter().any(|request| request.code == 403)
            });
        } else {
            t.ready("Widget", "a");
            assert_eq!(run.forbidden(), [""; 0]);
        }
    }
}

#[test]
fn a_cluster_scoped_cr_has_its_events_in_default() {
    let t = Case::write(
        "Region",
        "operatorBox:
           reconcile: {onReconcile: {configMaps: [{name: c, namespace: $NS-b, prune: false, data: {a: b}}]}}
           emit: {events: {Made: {type: Normal, reason: Made, message: m, on: [ready]}}}",
    );
    let case = Case::start(t, &["--namespace", "$NS"]);
    case.t.cr("Region", "$NS", json!({}));
    case.t.told("default/$NS", &["Made"]);
    case.leaves_unused(&["patch regions", "update regions/finalizers"]);
}

#[test]
fn a_typed_reconciler_makes_its_own_calls_under_runtime_rules() {
    let t = strict();
    let rules =
        "runtime: {rules: [{resources: [configmaps], resourceNames: [after-a], verbs: [create, patch]}]}";
    let katalog = operator("Gadget", &format!("{rules}\nreconcile: {{default: false}}"));
    t.write("katalog.yaml", &katalog.replace("kind: Gadget", "kind: Gadget, plural: gadgets"));
    let account = Account::generated(&t, &["-n", "$NS"]);
    let Launch { program, variables, .. } = Launch::typed("gadget");
    let run = t.launch(&Launch { program, variables, ..account.launch(&["-n", "$NS"]) });
    t.cr("Gadget", "a", json!({}));
    t.ready("Gadget", "a");
    t.delete("Gadget", "a");
    t.gone("Gadget", "a");
    t.exists("ConfigMap", "after-a");
    Case { t, account, run }.leaves_unused(&[]);
}
