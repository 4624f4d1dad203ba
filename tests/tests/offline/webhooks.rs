//! What `validate` finds about webhooks and conversions, and what `render` and `simulate` do with them.

use orkestra_tests::{Output, Value, check_findings, example_crd, json, orkestra};

fn run(files: &[(&str, &str)], arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    orkestra(folder.path(), arguments)
}

#[test]
fn each_case_has_its_findings() {
    let with = |field: &str| {
        example_crd("Site", &format!("spec: {{type: object, properties: {{{field}: {{type: integer}}}}}}"))
    };
    let [mut crd, mut second] =
        ["size", "replicas"].map(|field| serde_json::from_str::<Value>(&with(field)).unwrap());
    let mut v2 = second["spec"]["versions"][0].take();
    (v2["name"], v2["storage"]) = ("v2".into(), false.into());
    crd["spec"]["versions"].as_array_mut().unwrap().push(v2);
    check_findings("findings_webhooks.txt", |_, text| {
        let text = text.replace("$TYPES", "apiTypes: {group: example.test, version: v2, kind: Site}");
        let output = run(&[("katalog.yaml", &text), ("crd.json", &crd.to_string())], &["validate", "-ojson"]);
        let report: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
        let line = |one: &Value| {
            let [severity, code, message, help] =
                ["severity", "code", "message", "help"].map(|key| one[key].as_str().unwrap_or("-"));
            format!("--> {}: {severity}[{code}]: {message} ({help})", one["line"])
        };
        report["findings"].as_array().unwrap().iter().map(line).collect()
    });
}

const KATALOG: &str = r#"
security:
  webhooks: {admission: {enabled: true}}
  deletionProtection: {}
  namespaceProtection: {restrictedNamespaces: [kube-*]}
spec:
  crds:
    site:
      apiTypes: {group: example.com, version: v2, kind: Site}
      schema:
        spec:
          image: string | required=true pattern="^[a-z]+$"
          replicas: integer | default=1 maximum=10
          zone: string | immutable=true
          owner: string
          host: string | validation="self.size() > 2"
        versions: {v1: {spec: {image: string, size: integer}}}
      admission:
        conversion: {paths: [{from: v1, to: v2, rename: {size: replicas}, omit: [zone, owner, host]}]}
        mutation: {rules: [{field: spec.owner, default: "{{ .request.userInfo.username }}"}]}
        validation:
          rules:
            - {field: spec.replicas, max: 3, message: ask an admin, when: [{field: request.userInfo.groups, notContains: admins}]}
            - {field: spec.host, operator: unique, message: taken}
            - {field: spec.zone, action: warn, message: name a zone}
      operatorBox:
        reconcile: {onReconcile: {configMaps: [{name: "{{ .metadata.name }}", data: {n: "{{ .spec.replicas }}", by: "{{ .spec.owner }}"}}]}}
"#;

const SIMULATION: &str = "
spec:
  katalog: katalog.yaml
  steps:
    - user: {username: alice}
      apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: a}, spec: {image: x, size: 2}}
      expect: {objects: {ConfigMap/a: {data: {n: '2', by: alice}}}}
    - patch: {Site/a: {spec: {host: a.test}}}
    - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: a}, spec: {image: x}}
      expect: {objects: {Site/a: {spec: {replicas: 1, host: a.test, owner: alice}}}}
    - patch: {Site/a: {spec: {replicas: 4}}}
      expect: {refused: ask an admin, objects: {ConfigMap/a: {data: {n: '1'}}}}
    - user: {username: bob, groups: [admins]}
      patch: {Site/a: {spec: {replicas: 4}}}
      expect: {objects: {ConfigMap/a: {data: {n: '4', by: alice}}}}
    - user: {username: bob, groups: [admins]}
      patch: {Site/a: {spec: {replicas: 11, image: X, zone: west}}}
      expect: {refused: [spec.replicas, spec.image, 'field is immutable']}
    - apply: {apiVersion: example.com/v2, kind: Site, metadata: {name: b}, spec: {image: x, host: a.test}}
      expect: {refused: taken, absent: [Site/b]}
    - apply: {apiVersion: example.com/v2, kind: Site, metadata: {name: b, namespace: kube-public}, spec: {image: x}}
      expect: {refused: keeps out of the namespace kube-public}
    - delete: Site/a
      expect: {refused: is protected}
    - patch: {Site/a: {metadata: {labels: {orkestra.io/deletion-protection: 'false'}}}}
      delete: Site/a
      expect: {absent: [Site/a, ConfigMap/a]}
";

#[test]
fn a_simulation_meets_the_schema_the_webhooks_and_the_conversion() {
    let simulate = |text: &str| run(&[("katalog.yaml", KATALOG), ("simulate.yaml", text)], &["simulate"]);
    assert!(
        simulate(SIMULATION)
            .success()
            .contains("note: only --envtest checks this of a Site: the CEL rules of spec.host")
    );
    for (right, wrong, failure) in [
        ("refused: taken, ", "", "Site default/b is refused: field \"spec.host\": taken"),
        ("refused: is protected", "refused: is busy", "the refusal does not say \"is busy\""),
        ("expect: {absent: [Site/a,", "expect: {refused: x, absent: [Site/a,", "no write was refused"),
    ] {
        let output = simulate(&SIMULATION.replace(right, wrong));
        assert!(output.code == Some(1) && output.stdout.contains(failure), "{output:?}");
    }
}

#[test]
fn render_converts_and_admits_a_cr_first() {
    let render = |spec: Value, more: &[&str]| {
        let cr =
            json!({"apiVersion": "example.com/v1", "kind": "Site", "metadata": {"name": "a"}, "spec": spec})
                .to_string();
        run(
            &[("katalog.yaml", KATALOG), ("cr.json", &cr)],
            &[&["render", "--cr=cr.json", "-ojson"], more].concat(),
        )
    };
    let admitted = render(json!({"image": "x", "size": 5}), &["--as=bob", "--as-group=admins"]);
    for remark in ["name a zone", "only a real API server checks this of a Site: the CEL rules of spec.host"]
    {
        assert!(admitted.stderr.contains(remark), "{admitted:?}");
    }
    let rendered: Value = serde_json::from_str(&admitted.success()).unwrap();
    assert_eq!(rendered["children"][0]["data"], json!({"n": "5", "by": "bob"}));
    let refused = render(json!({"image": "x", "size": 5}), &[]);
    assert!(
        refused.code == Some(1) && refused.stderr.contains("cr.json:1:1: Site default/a is refused"),
        "{refused:?}"
    );
}

#[test]
fn the_item_of_a_for_each_may_be_called_request() {
    let child = "{name: '{{ .request.name }}', forEach: {field: spec.requests, as: request}}";
    let entry = format!(
        "{{apiTypes: {{group: a.test, version: v1, kind: A}}, operatorBox: {{onReconcile: {{configMaps: [{child}]}}}}}}"
    );
    let cr = "{apiVersion: a.test/v1, kind: A, metadata: {name: a}, spec: {requests: [{name: first}]}}";
    let files = [("katalog.yaml", &*format!("spec: {{crds: {{a: {entry}}}}}")), ("cr.yaml", cr)];
    run(&files, &["validate", "--strict"]).success();
    let rendered: Value =
        serde_json::from_str(&run(&files, &["render", "--cr=cr.yaml", "-ojson"]).success()).unwrap();
    assert_eq!(rendered["children"][0]["metadata"]["name"], "first");
}
