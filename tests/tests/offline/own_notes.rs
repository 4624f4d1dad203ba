//! A Katalog's own notes: parameters, `return` and `yield`.

use orkestra_tests::*;

const NOTES: &str = r#"
notes:
  functions:
    - {name: address, params: [host, port], expression: "{{ $host }}.{{ .metadata.name }}:{{ $port }}"}
    - name: firstOver
      params: [limit]
      expression: "{{ range .spec.sizes }} {{ if gt . $limit }} {{ return . }} {{ end }} {{ end }}"
    - {name: same, params: [value], expression: "{{ return $value }}"}
    - {name: doubled, params: [list], expression: "{{ range $list }} {{ yield (same (mul . 2)) }} {{ end }}"}
    - {name: forgetful, expression: "{{ range .spec.sizes }}{{ . }}{{ end }}{{ if false }}{{ yield 1 }}{{ end }}"}
    - {name: failing, expression: "{{ yield 1 }}{{ yield (toInt .metadata.name) }}"}
    - {name: busy, params: [count], expression: "{{ range $count }}{{ end }}"}
"#;

/// Renders a template into a free-form field of a child.
fn render(template: &str) -> Output {
    let child = json!({"apiVersion": "test.orkestra.dev/v1", "kind": "Part", "metadata": {"name": "a"}, "spec": {"value": template}});
    let katalog =
        NOTES.to_owned() + &operator("Widget", &format!("reconcile: {{onReconcile: {{custom: [{child}]}}}}"));
    let cr =
        "{apiVersion: test.orkestra.dev/v1, kind: Widget, metadata: {name: w}, spec: {sizes: [1, 5, 9]}}";
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("katalog.yaml", &*katalog), ("cr.yaml", cr)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    orkestra(folder.path(), &["render", "--cr", "cr.yaml"])
}

#[test]
fn a_function_takes_arguments_and_gives_a_value_of_any_type() {
    for (template, value) in [
        (r#"{{ address "a" 1 }} {{ 2 | address "b" }}"#, json!("a.w:1 b.w:2")),
        ("{{ firstOver 1 }}", json!(5)),
        ("{{ firstOver 9 }}", Value::Null),
        (r#"{{ same "true" }}"#, json!("true")),
        (r#"{{ same (dict "a" (doubled .spec.sizes)) }}"#, json!({"a": [2, 10, 18]})),
        ("{{ doubled .spec.absent }}", json!([])),
    ] {
        let documents = yaml(&render(template).success());
        let child = documents.iter().find(|document| document["kind"] == "Part").unwrap();
        assert_eq!(child["spec"]["value"], value, "{template}");
    }
}

#[test]
fn a_function_that_fails_also_fails_its_caller() {
    for (template, words) in [
        ("{{ forgetful }}", r#"it prints "159""#),
        ("{{ failing }}", "toInt"),
        ("{{ range 1000 }}{{ busy 200000 }}{{ end }}", "the notes with `params` exceed the limit"),
    ] {
        let output = render(template);
        assert!(
            output.code == Some(1) && (output.stdout.clone() + &output.stderr).contains(words),
            "{output:?}"
        );
    }
}
