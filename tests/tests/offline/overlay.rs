//! The `overlay` of a shorthand.

use orkestra_katalog::shorthand::Shorthand;
use orkestra_tests::rendering::{items, parsed, render};
use orkestra_tests::*;

fn katalog(children: &str) -> String {
    operator("Widget", &format!("reconcile:\n  onReconcile:\n{}", indent(children, 4)))
}

fn rendered(children: &str, spec: &str) -> Output {
    let cr =
        format!("{{apiVersion: test.orkestra.dev/v1, kind: Widget, metadata: {{name: w}}, spec: {spec}}}");
    render(&katalog(children), &[("cr.yaml", &cr)], &["-o", "json"])
}

#[track_caller]
fn child(kind: &str, children: &str, spec: &str) -> Value {
    let all = parsed(&rendered(children, spec), 0);
    items(&all["children"]).find(|child| child["kind"] == kind).unwrap().clone()
}

#[track_caller]
fn assert_fails(children: &str, spec: &str, words: &str) {
    let output = rendered(children, spec);
    assert_eq!(parsed(&output, 1)["children"], json!([]));
    assert!(output.stderr.contains(words), "{output:?}");
}

/// A Pod with these fields, and this overlay for its spec.
fn pod(fields: &str, overlay: &str) -> String {
    format!("pods: [{{image: main, overlay: {{spec: {overlay}}}, {fields}}}]")
}

#[test]
fn maps_and_keyed_lists_are_merged_and_other_lists_replaced() {
    let fields = "name: p, args: [a, b], workingDirectory: /srv, imagePullPolicy: always, nodeSelector: {a: b}, \
                  env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}], imagePullSecrets: [old]";
    let overlay = "{nodeSelector: {version: 1.10}, imagePullSecrets: [{$patch: replace}, {name: new}], containers: [\
                   {name: side, image: side}, {args: [c], workingDir: null, \
                   env: [{name: D, value: $(A)}, {name: B, $patch: delete}, {name: A, value: 1}]}, \
                   {name: p, tty: true}]}";
    assert_eq!(
        child("Pod", &pod(fields, overlay), "{}")["spec"],
        json!({
            "nodeSelector": {"a": "b", "version": "1.10"},
            "imagePullSecrets": [{"name": "new"}],
            "containers": [
                {
                    "name": "p", "image": "main", "imagePullPolicy": "Always", "args": ["c"], "tty": true,
                    "env": [{"name": "A", "value": "1"}, {"name": "C", "value": "c"}, {"name": "D", "value": "$(A)"}],
                },
                {"name": "side", "image": "side"},
            ],
        })
    );
}

#[test]
fn a_field_displaces_those_that_it_excludes() {
    let fields = "port: 80, probes: {liveness: {path: /, periodSeconds: 7}}, volumes: [{name: v, emptyDir: {}}], \
                  env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, \
                  {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]";
    let overlay = "{volumes: [{name: v, nfs: {server: s, path: /}}], containers: [{livenessProbe: {grpc: {port: 9}}, \
                   env: [{name: A, value: ''}, {name: B, value: b, valueFrom: {$patch: delete}}]}]}";
    let spec = child("Pod", &pod(fields, overlay), "{}")["spec"].take();
    assert_eq!(spec["volumes"], json!([{"name": "v", "nfs": {"server": "s", "path": "/"}}]));
    assert_eq!(
        spec["containers"][0]["env"],
        json!([{"name": "A", "value": ""}, {"name": "B", "value": "b"}])
    );
    let probe = &spec["containers"][0]["livenessProbe"];
    assert_eq!(
        json!([probe["httpGet"], probe["grpc"], probe["periodSeconds"]]),
        json!([null, {"port": 9}, 7])
    );
}

#[test]
fn templates_are_converted_and_a_missing_value_removes_nothing() {
    let fields = "podSecurity: {runAsUser: 5, fsGroup: 6}, serviceAccountName: own, port: '{{ .spec.port }}'";
    let overlay = r#"{serviceAccountName: "{{ .spec.none }}", hostPID: "{{ if .spec.none }}true{{ end }}",
        securityContext: '{{ dict "runAsUser" .spec.none "fsGroup" .spec.port }}', hostname: "{{ .spec.text }}",
        containers: [{ports: [{containerPort: "{{ .spec.port }}", name: web}]}, "{{ .spec.more }}", "{{ .spec.none }}"]}"#;
    let spec = "{port: '80', text: '{{ .x }}', more: [{name: a, image: a}]}";
    assert_eq!(
        child("Pod", &pod(fields, overlay), spec)["spec"],
        json!({
            "serviceAccountName": "own",
            "hostname": "{{ .x }}",
            "securityContext": {"runAsUser": 5, "fsGroup": 80},
            "containers": [
                {"name": "w-pod", "image": "main", "ports": [{"containerPort": 80, "name": "web", "protocol": "TCP"}]},
                {"name": "a", "image": "a"},
            ],
        })
    );
}

#[test]
fn a_missing_name_does_not_turn_a_sidecar_into_the_main_container() {
    for sidecar in
        ["{name: '{{ .spec.none }}', image: a}", r#"'{{ list (dict "name" .spec.none "image" "a") }}'"#]
    {
        assert_fails(&pod("", &format!("{{containers: [{sidecar}]}}")), "{}", "leaves out the key");
    }
}

#[test]
fn an_overlay_from_the_cr_cannot_change_identity_or_selection() {
    let whole = |key: &str, fields: &str| format!("{key}: [{{{fields}, overlay: '{{{{ .spec }}}}'}}]");
    let deployment = &whole("deployments", "image: a");
    assert_eq!(child("Deployment", deployment, "{spec: {paused: 'true'}}")["spec"]["paused"], true);
    for (children, overlay, words) in [
        (deployment, "{kind: DaemonSet}", "`overlay.kind` cannot be changed"),
        (deployment, "{metadata: {namespace: other}}", "`overlay.metadata.namespace` cannot be changed"),
        (deployment, "{metadata: {ownerReferences: []}}", "`overlay.metadata.ownerReferences` cannot be set"),
        (deployment, "{metadata: {annotations: {orkestra.orkspace.io/keep: retain}}}", "the runtime sets it"),
        (deployment, "{spec: {selector: {}}}", "`overlay.spec.selector` cannot be changed"),
        (deployment, "{spec: {template: {metadata: {labels: {orkestra-owner: v}}}}}", "`orkestra-owner`"),
        (deployment, "{spec: {template: {$patch: replace}}}", "would lose"),
        (deployment, "{spec: {$retainKeys: [a]}}", "is not supported"),
        (deployment, "{spec: {replicas: many}}", "`overlay.spec.replicas` must be a whole number"),
        (&whole("services", "port: 80"), "{spec: {selector: {a: b}}}", "can only be removed"),
        (&whole("pdb", "minAvailable: 1"), "{spec: {selector: {$patch: replace}}}", "would lose"),
    ] {
        assert_fails(children, overlay, words);
    }
}

#[test]
fn a_label_from_an_overlay_keeps_a_service_to_its_own_pods() {
    let children = "
deployments: [{image: a, overlay: {spec: {template: {metadata: {labels: {tier: web}}}}}}]
services: [{port: 80, selector: {tier: web}}]
custom: [{apiVersion: test.orkestra.dev/v1, kind: Gadget, metadata: {name: g}}]";
    assert_eq!(child("Service", children, "{}")["spec"]["selector"]["orkestra-owner"], "w");
}

#[test]
fn an_empty_value_widens_no_policy_role_or_selector() {
    let policy = |spec: &str| {
        format!("networkPolicies: [{{podSelector: {{a: b}}, egress: [], overlay: {{spec: {spec}}}}}]")
    };
    let rules = |spec| child("NetworkPolicy", &policy(spec), "{peers: []}")["spec"].take();
    let closed = rules("{ingress: [{from: '{{ .spec.peers }}', ports: [{port: 80, endPort: 90}]}]}");
    assert_eq!((&closed["ingress"], &closed["policyTypes"]), (&json!([]), &json!(["Egress", "Ingress"])));
    assert_eq!(rules("{egress: [{to: ['{{ .spec.peers }}']}]}")["policyTypes"], json!(["Egress"]));

    let expression = "{matchExpressions: [{key: a, operator: NotIn, values: [b, '{{ .spec.none }}']}]}";
    for children in [
        policy("{podSelector: '{{ .spec.none }}'}"),
        policy("{ingress: [{ports: [{port: '{{ .spec.none }}'}]}]}"),
        r#"networkPolicies: [{overlay: '{{ dict "spec" (dict "ingress" (list (dict "from" .spec.none))) }}'}]"#.into(),
        "roles: [{rules: [{resources: [pods], verbs: [get]}], overlay: {rules: [{apiGroups: [''], \
         resources: [secrets], verbs: [get], resourceNames: ['{{ .spec.none }}']}]}}]"
            .into(),
        format!("pdb: [{{minAvailable: 1, overlay: {{spec: {{selector: {expression}}}}}}}]"),
    ] {
        assert_fails(&children, "{}", "more than is written");
    }
}

#[test]
fn a_secret_in_an_overlay_stays_out_of_errors_and_status() {
    let operator_box = r#"
observe: {cross: [{apiVersion: v1, kind: Secret, as: db, selector: {name: db}}]}
reconcile:
  onReconcile:
    configMaps: [{id: out, overlay: {data: {url: "db://{{ .cross.db.data.key | b64dec | upper }}"}}}]
    pods: [{image: a, overlay: {spec: {priority: "{{ .cross.db.data.key | b64dec | upper }}"}}}]
emit:
  status: {fields: [{path: url, value: "{{ .children.out.data.url }}"}]}"#;
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {key: aHVudGVyMg==}}";
    let output =
        render(&operator("Widget", operator_box), &[("o", secret)], &["-o", "json", "--observed", "o"]);
    let all = parsed(&output, 1);
    assert_eq!(all["children"][0]["data"]["url"], "db://HUNTER2");
    assert!(output.stderr.contains("`overlay.spec.priority` must be a whole number"), "{output:?}");
    assert_eq!(all["status"]["url"], "[redacted]");
    assert!(
        !format!("{}{}{}", all["status"], all["events"], output.stderr).contains("HUNTER2"),
        "{output:?}"
    );
}

#[test]
fn an_overlay_goes_over_copied_content() {
    let children = "configMaps: [{fromConfigMap: source, overlay: {immutable: true, data: {a: null}}}]";
    let source = "{apiVersion: v1, kind: ConfigMap, metadata: {name: source}, data: {a: '1', b: '2'}}";
    let all = parsed(&render(&katalog(children), &[("o", source)], &["-o", "json", "--observed", "o"]), 0);
    assert_eq!(
        json!([all["children"][0]["data"], all["children"][0]["immutable"]]),
        json!([{"b": "2"}, true])
    );
    assert_eq!(
        child("ConfigMap", "configMaps: [{data: {a: b}, overlay: {data: null}}]", "{}").get("data"),
        None
    );
}

#[test]
fn every_shorthand_takes_one() {
    let block = Shorthand::ALL.map(|shorthand| {
        let own = match shorthand.key() {
            "secrets" => "data: {a: b}",
            "resourceQuotas" => "profile: small",
            "limitRanges" => "limits: [{max: {cpu: 1}}]",
            "roles" | "clusterRoles" => "rules: [{resources: [pods], verbs: [get]}]",
            "roleBindings" | "clusterRoleBindings" => "roleRef: {name: a}, subjects: [{kind: User, name: a}]",
            "replicaSets" | "deployments" | "jobs" | "statefulSets" | "pods" => "image: a",
            "cronJobs" => "image: a, schedule: '@daily'",
            "services" => "port: 80",
            "persistentVolumes" => "capacity: 1Gi, hostPath: /a",
            "persistentVolumeClaims" => "storage: 1Gi",
            "hpa" => "scaleTargetRef: {name: a}, maxReplicas: 2",
            "pdb" => "minAvailable: 1",
            _ => "",
        };
        format!("{}: [{{name: a, overlay: {{metadata: {{labels: {{seen: 1}}}}}}, {own}}}]", shorthand.key())
    });
    let all = parsed(&rendered(&block.join("\n"), "{}"), 0);
    let seen = items(&all["children"]).filter(|child| child["metadata"]["labels"]["seen"] == "1");
    assert_eq!(seen.count(), Shorthand::ALL.len());
}

#[test]
fn a_role_whose_overlay_has_rules_needs_escalate() {
    for (overlay, needs_it) in [("{metadata: {labels: {a: b}}}", false), ("{rules: []}", true)] {
        let role = format!("roles: [{{rules: [{{resources: [pods], verbs: [get]}}], overlay: {overlay}}}]");
        let folder = tempfile::tempdir().unwrap();
        let katalog = katalog(&role).replacen("kind: Widget", "kind: Widget, plural: widgets", 1);
        std::fs::write(folder.path().join("katalog.yaml"), katalog).unwrap();
        let output = orkestra(folder.path(), &["generate", "rbac", "--service-account", "a/b"]);
        assert_eq!((output.code, output.stdout.contains("escalate")), (Some(0), needs_it), "{output:?}");
    }
}
