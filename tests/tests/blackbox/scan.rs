//! `orkestra scan --operators`, against a server that has the operators' kinds.

use std::sync::LazyLock;

use orkestra_local::Options;
use orkestra_tests::{
    Account, Output, Plane, Test, Value, command, corpus, crd, eventually, json, operator, orkestra, until,
    yaml,
};

const HEADING: &str = "OPERATORS  (advisory — operator-reported state; no CR spec content)\n";
const KINDS: [(&str, &str, &str); 10] = [
    ("cert-manager.io/v1", "Certificate", "certificates"),
    ("cert-manager.io/v1", "Issuer", "issuers"),
    ("cert-manager.io/v1", "ClusterIssuer", "clusterissuers"),
    ("postgresql.cnpg.io/v1", "Cluster", "clusters"),
    ("longhorn.io/v1beta2", "Volume", "volumes"),
    ("argoproj.io/v1alpha1", "Application", "applications"),
    ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations"),
    ("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases"),
    ("monitoring.coreos.com/v1", "Prometheus", "prometheuses"),
    ("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors"),
];

/// A plane with every kind and a dead aggregated API; and the report and requests of a scan before them.
static CLUSTER: LazyLock<(Plane, String, Vec<String>)> = LazyLock::new(|| {
    let plane = Plane::start(Options { controller_manager: false, kubelet: false, ..Options::default() });
    let test = Test::on(&plane);
    let (report, requests) = (scan(&test, &[]).success(), requests(&test, "/apis"));
    KINDS.iter().for_each(|(api_version, kind, plural)| install(&plane, api_version, kind, plural));
    test.apply(
        "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.dead.orkestra.dev}, spec: {
          group: dead.orkestra.dev, version: v1, groupPriorityMinimum: 100, versionPriority: 1,
          insecureSkipTLSVerify: true, service: {namespace: $NS, name: absent}}}",
    );
    is_discovered(&plane, "dead.orkestra.dev/v1");
    drop(test);
    (plane, report, requests)
});

fn is_discovered(plane: &Plane, api_version: &str) {
    until("discovery", || plane.get("/apis").unwrap().to_string().contains(&format!("\"{api_version}\"")));
}

/// Without the status subresource, so that one write gives an object its status.
fn install(plane: &Plane, api_version: &str, kind: &str, plural: &str) {
    let (group, version) = api_version.split_once('/').unwrap();
    let scope = if kind == "ClusterIssuer" { "Cluster" } else { "Namespaced" };
    let mut crd = crd(group, kind, scope, Value::Null, Value::Null);
    crd["metadata"]["name"] = format!("{plural}.{group}").into();
    crd["spec"]["names"]["plural"] = plural.into();
    crd["spec"]["versions"][0]["name"] = version.into();
    crd["spec"]["versions"][0]["subresources"] = json!({});
    plane.install(&crd);
    plane.collection(Some(api_version), kind, "");
    is_discovered(plane, api_version);
}

fn api_version(kind: &str) -> &'static str {
    KINDS.iter().find(|known| known.1 == kind).unwrap().0
}

fn put(test: &Test<'_>, kind: &str, name: &str, spec: Value, status: Value) {
    let metadata = json!({"name": name});
    let object = json!({"apiVersion": api_version(kind), "kind": kind, "metadata": metadata, "spec": spec, "status": status});
    test.put(&object).unwrap();
}

fn ready(status: &str, reason: &str) -> Value {
    json!({"conditions": [{"type": "Ready", "status": status, "reason": reason}]})
}

/// Scans the test's namespace, as an administrator of the same name.
fn scan(test: &Test<'_>, arguments: &[&str]) -> Output {
    test.write("kubeconfig", &test.plane.control.kubeconfig_for(&test.namespace, true, None).unwrap());
    let usual = ["scan", "--operators", "--kubeconfig", "kubeconfig", "-n", &test.namespace];
    orkestra(test.folder(), &[&usual, arguments].concat())
}

/// That administrator's requests, once one with `last` in its URI has been logged.
fn requests(test: &Test<'_>, last: &str) -> Vec<String> {
    eventually("the audit log", || {
        let all = test.plane.control.audit(&test.namespace).unwrap();
        let all: Vec<_> = all.iter().map(|request| format!("{} {}", request.verb, request.uri)).collect();
        if all.iter().any(|request| request.contains(last)) { Ok(all) } else { Err(format!("{all:?}")) }
    })
}

fn part(output: Output, kind: &str) -> Value {
    let report: Value = serde_json::from_str(&output.success()).unwrap();
    let operators = report["operators"]["operators"].as_array().unwrap().iter();
    let mut kinds = operators.filter_map(|operator| operator["kinds"].as_array()).flatten();
    kinds.find(|one| one["kind"] == kind).cloned().unwrap_or_default()
}

#[track_caller]
fn assert_has(test: &Test<'_>, report: &str, lines: &str) {
    assert!(report.contains(&test.expand(lines)), "no\n{lines}\nin\n{report}");
}

#[test]
fn a_cluster_with_no_operator_costs_one_request() {
    let (_, report, requests) = &*CLUSTER;
    assert_eq!(*report, format!("{HEADING}  no known operator is installed\n"));
    assert_eq!(*requests, ["get /apis"]);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn the_corpus_gets_the_documented_states() {
    let folder = corpus("health");
    let test = Test::on(&CLUSTER.0);
    let expected = std::fs::read_to_string(folder.join("EXPECTED.tsv")).unwrap();
    let rows: Vec<_> = expected.lines().skip(1).filter_map(|row| row.split_once('\t')).collect();
    assert_eq!(rows.len(), 26);
    for (file, argo) in rows {
        // The table is Argo CD's opinion; these are the documented differences.
        let state = match argo {
            _ if file.ends_with("noStatus.yaml") || file.ends_with("Prometheus/progressing.yaml") => {
                "unknown"
            }
            "Healthy" | "Suspended" => "healthy",
            "Degraded" => "unhealthy",
            _ => "progressing",
        };
        let mut object = yaml(&std::fs::read_to_string(folder.join(file)).unwrap()).remove(0);
        let kind = object["kind"].as_str().unwrap().to_owned();
        object["apiVersion"] = api_version(&kind).into();
        object["metadata"] = json!({"name": "sample", "annotations": object["metadata"]["annotations"]});
        test.put(&object).unwrap();
        assert_eq!(part(scan(&test, &["-o", "json"]), &kind)["counts"], json!({state: 1}), "{file}");
        test.delete(&format!("{}/{kind}", api_version(&kind)), "sample");
    }
}

#[test]
fn each_operator_is_read_by_its_own_signal() {
    let test = Test::on(&CLUSTER.0);
    for robustness in ["healthy", "degraded", "faulted", "unknown"] {
        put(&test, "Volume", robustness, json!({}), json!({"robustness": robustness}));
    }
    put(&test, "Volume", "renamed", json!({}), json!({"sturdiness": "faulted"}));
    for health in ["Healthy", "Progressing", "Degraded", "Missing", "Suspended", "Unknown"] {
        let status = json!({"health": {"status": health}, "sync": {"status": "OutOfSync"}});
        put(&test, "Application", &health.to_lowercase(), json!({}), status);
    }
    put(&test, "Kustomization", "parked", json!({"suspend": true}), ready("False", "BuildFailed"));
    put(&test, "HelmRelease", "parked", json!({"suspend": true}), ready("True", ""));
    put(&test, "HelmRelease", "text", json!({"suspend": "true"}), ready("False", ""));
    put(&test, "ServiceMonitor", "web", json!({}), json!({}));
    assert_has(
        &test,
        &scan(&test, &[]).success(),
        "  CloudNativePG (postgresql.cnpg.io/v1)
  Longhorn (longhorn.io/v1beta2)
    Volume          1 healthy, 2 unhealthy, 2 unknown
      ✗ $NS/degraded  robustness=degraded
      ✗ $NS/faulted  robustness=faulted
  Argo CD (argoproj.io/v1alpha1)
    Application     1 healthy, 1 progressing, 2 unhealthy, 1 suspended, 1 unknown
      ✗ $NS/degraded  health.status=Degraded
      ✗ $NS/missing  health.status=Missing
  Flux (kustomize.toolkit.fluxcd.io/v1, helm.toolkit.fluxcd.io/v2)
    Kustomization   1 suspended
    HelmRelease     1 unhealthy, 1 suspended
      ✗ $NS/text  Ready=False
  Prometheus operator (monitoring.coreos.com/v1)
    ServiceMonitor  1 (not assessed)
",
    );
    let requests = requests(&test, "/servicemonitors");
    assert!(requests.iter().all(|one| one.starts_with("get ") || one.starts_with("list ")), "{requests:?}");
    assert_eq!(requests.iter().filter(|one| *one == "get /apis/cert-manager.io/v1").count(), 1);
    assert!(!requests.iter().any(|one| one.contains("dead.")), "{requests:?}");
    assert_eq!(
        part(scan(&test, &["-o", "json"]), "ServiceMonitor"),
        json!({"kind": "ServiceMonitor", "apiVersion": "monitoring.coreos.com/v1", "judged": false, "counts": {"unknown": 1}})
    );
}

#[test]
fn counts_are_exact_across_pages_and_twenty_are_listed() {
    let test = Test::on(&CLUSTER.0);
    for number in 0..510 {
        let status = if number < 485 { ready("True", "") } else { ready("False", "NoKey") };
        put(&test, "Issuer", &format!("i{number:03}"), json!({}), status);
    }
    let report = scan(&test, &["-n", &test.namespace]).success();
    assert_has(
        &test,
        &report,
        "    Issuer          485 healthy, 25 unhealthy\n      ✗ $NS/i485  Ready=False: NoKey\n",
    );
    assert_has(&test, &report, "$NS/i504  Ready=False: NoKey\n      … +5 more unhealthy\n");
    requests(&test, "continue=");
    let issuers = part(scan(&test, &["-o", "json"]), "Issuer");
    assert_eq!((issuers["unhealthy"].as_array().unwrap().len(), &issuers["truncated"]), (20, &json!(5)));
    assert_eq!(
        issuers["unhealthy"][0],
        json!({"operator": "cert-manager", "kind": "Issuer", "namespace": test.namespace, "name": "i485", "state": "unhealthy", "reason": "Ready=False: NoKey"})
    );
}

#[test]
fn no_spec_message_or_control_character_is_printed() {
    let test = Test::on(&CLUSTER.0);
    let mut status = ready("False", "Bad\u{1b}[2J\u{9b}\u{202e}Key\nplanted");
    status["conditions"][0]["message"] = "the token is planted".into();
    put(&test, "Certificate", "web", json!({"token": "planted"}), json!({}));
    // An apply is read as YAML, which cannot contain these characters.
    test.patch("cert-manager.io/v1/Certificate", "web", json!({"status": status}));
    let status = json!({"health": {"status": "Degraded", "message": "planted"}});
    put(&test, "Application", "web", json!({"source": {"repoURL": "https://planted@git.test/a"}}), status);
    for format in ["text", "json"] {
        let Output { stdout, stderr, .. } = scan(&test, &["-o", format]);
        assert!(stdout.contains("Ready=False: Bad[2JKey") && stdout.contains("=Degraded"), "{stdout}");
        assert!(!stdout.contains("planted") && stderr.is_empty(), "{stdout}{stderr}");
    }
}

#[test]
fn a_restricted_account_is_shown_what_is_forbidden_and_the_printed_role_fixes_it() {
    let test = Test::on(&CLUSTER.0);
    put(&test, "Volume", "data", json!({}), json!({"robustness": "healthy"}));
    let mut role = yaml(&orkestra(test.folder(), &["scan", "--print-rbac"]).success()).remove(0);
    role["metadata"]["name"] = test.namespace.clone().into();
    let scan_with = |role: &Value, format: &str| {
        let binding =
            "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS},
            roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS},
            subjects: [{kind: ServiceAccount, name: operator, namespace: $NS}]}";
        let account = Account::with(&test, &[role.clone(), yaml(&test.expand(binding)).remove(0)]);
        test.write("account", &account.launch(&[]).kubeconfig.unwrap());
        let arguments = ["scan", "--kubeconfig", "account", "-o", format];
        Output::of(command(test.folder()).env("ORKESTRA_OPERATORS", "true").args(arguments))
    };
    let mut narrow = role.clone();
    narrow["rules"].as_array_mut().unwrap().retain(|rule| rule["apiGroups"][0] != "longhorn.io");
    let report = scan_with(&narrow, "text").success();
    assert_has(&test, &report, "  Longhorn (longhorn.io/v1beta2)\n    Volume          list forbidden");
    assert_eq!(report.matches("forbidden").count(), 1, "{report}");
    assert_eq!(
        part(scan_with(&narrow, "json"), "Volume"),
        json!({"kind": "Volume", "apiVersion": "longhorn.io/v1beta2", "judged": true, "counts": {}, "forbidden": true})
    );
    assert!(part(scan_with(&role, "json"), "Volume")["counts"]["healthy"].as_u64() >= Some(1));
    assert!(role["rules"].as_array().unwrap().iter().all(|rule| rule["verbs"] == json!(["list"])));
}

#[test]
fn a_file_adds_operators_and_a_dead_api_fails_only_its_own_kind() {
    let test = Test::on(&CLUSTER.0);
    install(test.plane, &test.expand("$GROUP/v2"), "Queue", "queues");
    test.apply("{apiVersion: $GROUP/v2, kind: Queue, metadata: {name: jobs}, status: {depth: 900}}");
    let adapters = "metadata: {name: Dead}
spec: {kinds: [{group: dead.orkestra.dev, version: v1, kind: Ghost, plural: ghosts, condition: Ready}]}
---
metadata: {name: Broker}
spec:
  kinds:
    - {group: $GROUP, kind: Topic, plural: topics}
    - group: $GROUP
      version: v1
      kind: Queue
      plural: queues
      rules: [{state: unhealthy, when: [{field: status.depth, min: 100}], reasonField: status.depth}]";
    test.write("adapters.yaml", &test.expand(adapters));
    let output = scan(&test, &["--adapters", "adapters.yaml"]);
    assert_eq!(output.stderr, test.expand("note: Broker: the cluster serves no topics.$GROUP\n"));
    let report = output.success();
    assert_has(
        &test,
        &report,
        "  Dead (dead.orkestra.dev/v1)\n    Ghost           list failed: service unavailable\n",
    );
    assert_has(
        &test,
        &report,
        "  Broker ($GROUP/v2)\n    Queue           1 unhealthy\n      ✗ $NS/jobs  depth=900\n",
    );
}

#[test]
fn a_katalog_adds_our_own_operators() {
    let test = Test::on(&CLUSTER.0);
    let katalog = operator(
        "Widget",
        "emit:\n  status:\n    readyWhen: [{field: spec.size, min: 1}]\n    fields: [{path: seen, value: x}]",
    );
    let mut running = test.run(&katalog);
    for (name, size) in [("good", 1), ("edited", 1), ("small", 0)] {
        test.cr("Widget", name, json!({"size": size}));
        test.reaches("Widget", name, if size > 0 { "ReconcileSucceeded" } else { "ReadyWhenNotMet" });
    }
    running.stop();
    test.cr("Widget", "edited", json!({"size": 2}));
    test.cr("Widget", "unseen", json!({}));
    test.cr("Widget", "broken", json!({}));
    test.patch_status("Widget", "broken", ready("False", "ChildFailed"));
    assert_has(
        &test,
        &scan(&test, &["-f", "katalog.yaml"]).success(),
        " (test.orkestra.dev/v1)
    Widget          1 healthy, 2 progressing, 1 unhealthy, 1 unknown
      ✗ $NS/broken  Ready=False: ChildFailed
",
    );
    assert!(!scan(&test, &[]).success().contains("Widget"));
}

#[test]
fn an_unreachable_cluster_is_an_error() {
    let test = Test::on(&CLUSTER.0);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || drop(listener.accept()));
    test.write("gone", &test.plane.control.kubeconfig_for("nobody", false, Some(address)).unwrap());
    let output = orkestra(test.folder(), &["scan", "--operators", "--kubeconfig", "gone"]);
    assert_eq!((output.code, &*output.stdout), (Some(1), ""));
    assert!(output.stderr.contains("cannot reach the cluster at"), "{}", output.stderr);
}
