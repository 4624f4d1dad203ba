use serde_json::{Value, json};

use super::*;

fn crd(root: Value) -> Value {
    json!({"spec": {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [
            {"name": "v1beta1", "storage": false},
            {"name": "v1", "storage": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": root}},
        ],
    }})
}

/// The schema of an object whose field `x` is described by `node`.
fn holding(node: Value) -> Arc<Schema> {
    from_crd(&crd(json!({"type": "object", "properties": {"x": node}})), None).unwrap().schema
}

fn typed(name: &str) -> Value {
    match name {
        "port" => json!({"x-kubernetes-int-or-string": true}),
        "free" => json!({"x-kubernetes-preserve-unknown-fields": true}),
        "integers" => json!({"type": "array", "items": {"type": "integer"}}),
        "strings" => json!({"type": "array", "items": {"type": "string"}}),
        "nullable" => json!({"type": "string", "nullable": true}),
        name => json!({"type": name}),
    }
}

fn at<'a>(schema: &'a Schema, path: &str) -> &'a Schema {
    let step = |schema: &'a Schema, key| if key == "*" { schema.item() } else { schema.field(key) };
    path.split('.').try_fold(schema, step).unwrap_or_else(|| panic!("{path} is ruled out"))
}

#[test]
fn values_are_converted_only_where_the_schema_asks() {
    let cases = [
        ("string", json!("0123"), Some(json!("0123"))),
        ("string", json!("{}"), Some(json!("{}"))),
        ("string", json!(""), Some(json!(""))),
        ("string", json!(9007199254740993_i64), Some(json!("9007199254740993"))),
        ("string", json!(1e21), Some(json!("1000000000000000000000"))),
        ("string", json!(0.0000001), Some(json!("0.0000001"))),
        ("string", json!(false), Some(json!("false"))),
        ("string", Value::Null, None),
        ("nullable", Value::Null, Some(Value::Null)),
        ("integer", json!("9007199254740993"), Some(json!(9007199254740993_i64))),
        ("integer", json!(3.0), Some(json!(3))),
        ("integer", json!(0), Some(json!(0))),
        ("integer", json!(""), None),
        ("number", json!("0.1"), Some(json!(0.1))),
        ("number", json!(".5"), Some(json!(0.5))),
        ("number", json!("2"), Some(json!(2))),
        ("boolean", json!("True"), Some(json!(true))),
        ("boolean", json!(false), Some(json!(false))),
        ("port", json!("80"), Some(json!(80))),
        ("port", json!("0"), Some(json!(0))),
        ("port", json!("080"), Some(json!("080"))),
        ("port", json!("25%"), Some(json!("25%"))),
        ("port", json!(0.5), Some(json!("0.5"))),
        ("port", json!(""), None),
        ("free", json!({"a": "1", "b": "", "c": null}), Some(json!({"a": "1", "b": "", "c": null}))),
        ("integers", json!([]), Some(json!([]))),
        ("integers", json!(["1", "", null, 2]), Some(json!([1, 2]))),
        ("integers", json!(""), None),
        ("strings", json!(["", 1]), Some(json!(["", "1"]))),
        ("object", json!({}), Some(json!({}))),
        ("object", json!({"unknown": "1"}), Some(json!({"unknown": "1"}))),
    ];
    for (name, given, expected) in cases {
        let mut object = json!({"x": given});
        holding(typed(name)).coerce(&mut object).unwrap();
        assert_eq!(object.get("x"), expected.as_ref(), "{given} as {name}");
    }
}

#[test]
fn a_mismatch_names_the_place_and_both_types() {
    let cases = [
        ("integer", json!("3 pods"), r#"`x` must be a whole number, but is the text "3 pods""#),
        ("integer", json!(1.5), r#"`x` must be a whole number, but is the number "1.5""#),
        ("number", json!("NaN"), r#"`x` must be a number, but is the text "NaN""#),
        ("boolean", json!("a\"b"), r#"`x` must be true or false, but is the text "a'b""#),
        ("string", json!({"a": 1}), "`x` must be text, but is a map"),
        ("object", json!("{}"), r#"`x` must be a map, but is the text "{}""#),
        ("integers", json!("[1]"), r#"`x` must be a list, but is the text "[1]""#),
        ("integers", json!(["", true]), r#"`x[1]` must be a whole number, but is the boolean "true""#),
    ];
    for (name, given, expected) in cases {
        assert_eq!(holding(typed(name)).coerce(&mut json!({"x": given})).unwrap_err().to_string(), expected);
    }
}

#[test]
fn pruning_removes_and_names_what_is_not_declared() {
    let schema = holding(json!({"type": "object", "properties": {
        "list": {"type": "array", "items": {"type": "object", "properties": {"a": {"type": "string"}}}},
        "map": {"type": "object", "additionalProperties": {"type": "string"}},
        "open": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"shut": {"type": "object"}}},
    }}));
    let mut value = json!({
        "list": [{"a": "1", "b": 2}, {"b": 3}], "map": {"k": "v"}, "open": {"k": {"l": 1}, "shut": {"k": 1}}, "stray": 1,
    });
    assert_eq!(at(&schema, "x").prune(&mut value), ["list.b", "open.shut.k", "stray"]);
    assert_eq!(
        value,
        json!({"list": [{"a": "1"}, {}], "map": {"k": "v"}, "open": {"k": {"l": 1}, "shut": {}}})
    );
}

#[test]
fn a_crd_gives_its_storage_version_unless_another_is_named() {
    let embedded = json!({"type": "object", "x-kubernetes-embedded-resource": true});
    let crd =
        crd(json!({"type": "object", "properties": {"metadata": {"type": "object"}, "inner": embedded}}));
    let kind = from_crd(&crd, None).unwrap();
    assert_eq!(kind.type_ref.to_string(), "Widget (example.com/v1)");
    assert!(kind.namespaced && kind.has_status && !kind.built_in);
    assert_eq!(at(&kind.schema, "metadata.labels.app").shape, Shape::String);
    assert_eq!(at(&kind.schema, "inner.metadata.generation").shape, Shape::Integer);
    assert_eq!(kind.schema.field("spec"), None);

    let older = from_crd(&crd, Some("v1beta1")).unwrap();
    assert!(!older.has_status && !older.schema.declares("spec"));
    assert_eq!(older.schema.field("spec"), Some(Schema::any()));

    assert_eq!(
        from_crd(&crd, Some("v2")).unwrap_err(),
        r#"the CRD of Widget has no version "v2"; it has: v1beta1, v1"#
    );
    assert_eq!(from_crd(&json!([]), None).unwrap_err(), "the CRD has no `spec.group`");
}

#[test]
fn a_very_deep_schema_is_cut_off() {
    let deep = (0..500).fold(typed("string"), |item, _| {
        let mut list = json!({"type": "array"});
        list["items"] = item;
        list
    });
    let mut definition = crd(json!({"type": "object", "properties": {}}));
    definition["spec"]["versions"][1]["schema"]["openAPIV3Schema"]["properties"]["x"] = deep;
    let kind = from_crd(&definition, None).unwrap();
    assert_eq!(at(&kind.schema, &format!("x{}", ".*".repeat(200))), Schema::any());
}

#[test]
fn a_document_is_read_through_its_references() {
    let to = |name| json!({"allOf": [{"$ref": format!("#/components/schemas/{name}")}]});
    let document = json!({"components": {"schemas": {
        "Tree": {
            "type": "object",
            "properties": {"spec": to("Node")},
            "x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Tree"}],
        },
        "Node": {"type": "object", "properties": {
            "size": to("io.k8s.apimachinery.pkg.api.resource.Quantity"),
            "colour": {"type": "string", "enum": ["red"]},
            "next": to("Node"),
        }},
    }}});
    let read =
        |kind| from_openapi(document.to_string().as_bytes(), &TypeRef::new("example.com/v1", kind)).unwrap();
    let tree = read("Tree").unwrap();
    assert_eq!(at(&tree, "spec.size").shape, Shape::Quantity);
    assert_eq!(at(&tree, "spec.colour").one_of, ["red"]);
    assert_eq!(at(&tree, "spec.next"), Schema::any());
    assert_eq!(read("Node"), None);
    assert!(from_openapi(b"<html>", &TypeRef::new("v1", "Pod")).unwrap_err().contains("Pod (v1)"));
}

#[test]
fn built_in_kinds_are_found_by_any_of_their_names() {
    let cases = [
        ("deployments", "Deployment (apps/v1)", true, true),
        ("CONFIGMAP", "ConfigMap (v1)", true, false),
        ("Namespace", "Namespace (v1)", false, true),
        ("events", "Event (v1)", true, false),
        ("horizontalpodautoscaler", "HorizontalPodAutoscaler (autoscaling/v2)", true, true),
        ("clusterroles", "ClusterRole (rbac.authorization.k8s.io/v1)", false, false),
    ];
    for (name, shown, namespaced, has_status) in cases {
        let kind = built_in_named(name).unwrap();
        assert_eq!(
            (&*kind.type_ref.to_string(), kind.namespaced, kind.has_status),
            (shown, namespaced, has_status)
        );
        assert!(Arc::ptr_eq(&kind, &built_in(&kind.type_ref).unwrap()));
    }
    assert!(built_in(&TypeRef::new("events.k8s.io/v1", "Event")).unwrap().schema.declares("regarding"));
    assert_eq!(built_in(&TypeRef::new("apps/v2", "Deployment")), None);
    assert_eq!(built_in_named("widgets"), None);
}

#[test]
fn built_in_schemas_know_types_and_what_apply_treats_as_one_value() {
    let cases = [
        ("Deployment", "spec.replicas", Some(Shape::Integer), false),
        ("Deployment", "spec.selector", None, true),
        ("Deployment", "spec.template.spec.containers", None, false),
        ("Deployment", "spec.template.spec.containers.*.args", None, true),
        ("Deployment", "spec.template.spec.containers.*.resources.limits.cpu", Some(Shape::Quantity), false),
        ("Deployment", "metadata.finalizers", None, false),
        ("Service", "spec.ports.*.targetPort", Some(Shape::IntOrString), false),
        ("Service", "spec.selector", None, true),
        ("Secret", "data.anything", Some(Shape::String), false),
        ("ControllerRevision", "data", Some(Shape::Any), false),
        (
            "CustomResourceDefinition",
            "spec.versions.*.schema.openAPIV3Schema.properties.x",
            Some(Shape::Any),
            false,
        ),
    ];
    for (name, path, shape, atomic) in cases {
        let kind = built_in_named(name).unwrap();
        let schema = at(&kind.schema, path);
        assert_eq!(schema.atomic, atomic, "{name} {path}");
        assert!(shape.is_none_or(|shape| schema.shape == shape), "{name} {path}: {schema:?}");
    }
}
