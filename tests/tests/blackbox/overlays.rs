//! The `overlay` of a shorthand, against the real server.

use orkestra_tests::*;

use crate::children::*;

const OVERLAID: &str = r#"
deployments:
  - image: nginx
    port: 53
    rollingUpdate: {profile: safe}
    env: [{name: A, value: a}]
    probes: {liveness: {path: /}}
    overlay:
      spec:
        strategy: {type: Recreate}
        template:
          spec:
            tolerations: "{{ .spec.tolerations }}"
            volumes: [{name: key, secret: {secretName: key, defaultMode: 0440}}]
            containers:
              - env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
                ports: [{containerPort: 53, protocol: UDP}, {containerPort: "{{ .spec.port }}"}]
                livenessProbe: {exec: {command: ["true"]}}
              - "{{ .spec.sidecars }}"
services:
  - {port: 53, overlay: {spec: {ports: [{name: tcp}, {name: udp, port: 53, protocol: UDP}]}}}
  - {name: outside, port: 80, overlay: {spec: {type: ExternalName, externalName: example.com, selector: null}}}
clusterRoles:
  - {name: $NS, rules: [{resources: [pods], verbs: [get]}], overlay: {rules: [{nonResourceURLs: [/metrics], verbs: [get]}]}}
secrets: [{name: key, tls: {}, overlay: {stringData: {note: plain}}}]
"#;

#[test]
fn an_overlay_is_accepted_follows_its_cr_and_is_then_quiet() {
    let t = Test::bare();
    let mut run = t.run(&keeping(OVERLAID));
    let sidecars = json!([{"name": "proxy", "image": "envoy"}]);
    let tolerations = json!([{"key": "spot", "operator": "Exists"}]);
    t.cr("Widget", "w", json!({"port": "81", "sidecars": sidecars, "tolerations": tolerations}));
    assert_eq!(awaits(&t, "w", "is not ready")["status"]["lastError"], Value::Null);
    run.assert_quiet(&t, "Widget", "w");
    let pod = t.exists("Deployment", "w-deployment")["spec"]["template"]["spec"].take();
    assert_eq!((&pod["tolerations"], &pod["containers"][1]["name"]), (&tolerations, &json!("proxy")));
    assert_eq!(pod["volumes"][0]["secret"]["defaultMode"], 0o440);
    let ports = |list: &Value, key: &str| -> Vec<_> {
        list.as_array().unwrap().iter().map(|port| json!([port[key], port["protocol"]])).collect()
    };
    let both = [json!([53, "TCP"]), json!([53, "UDP"])];
    assert_eq!(
        ports(&pod["containers"][0]["ports"], "containerPort"),
        [&both[..], &[json!([81, "TCP"])]].concat()
    );
    assert_eq!(ports(&t.exists("Service", "w-svc")["spec"]["ports"], "port"), both);
    assert_eq!(t.exists("Service", "outside")["spec"]["selector"], Value::Null);
    assert_eq!(t.exists("ClusterRole", "$NS")["rules"][0]["nonResourceURLs"], json!(["/metrics"]));
    let data = t.exists("Secret", "key")["data"].take();
    assert!(data["note"] == "cGxhaW4=" && data["tls.crt"].is_string());

    t.cr("Widget", "w", json!({"port": 81}));
    t.wait("Deployment", "w-deployment", |deployment| {
        let pod = &deployment["spec"]["template"]["spec"];
        pod["tolerations"].is_null() && pod["containers"][1].is_null()
    });
}

#[test]
fn a_returned_shorthand_takes_an_overlay() {
    let t = Test::bare();
    let server = Webhook::start(|hit| {
        let fields =
            json!({"name": "a", "data": {"a": "1", "b": "2"}, "overlay": hit.json()["object"]["spec"]});
        let mut reply = json!({"result": "ok", "resources": [{"type": "configMap", "fields": fields}]});
        reply["resources"][0]["fields"]["overlay"]["data"]["a"] = Value::Null;
        Answer::ok(reply)
    });
    let remote = format!("{{endpoint: '{}', managedResources: [{{kind: ConfigMap}}]}}", server.url);
    let _run = t.run(&reconciling(&format!("default: false\nremote: {remote}")));
    settle(&t, json!({"data": {"c": 3}}));
    assert_eq!(t.exists("ConfigMap", "a")["data"], json!({"b": "2", "c": "3"}));
    fail(
        &t,
        json!({"metadata": {"namespace": "other"}}),
        &["`overlay.metadata.namespace` cannot be changed"],
    );
}
