mod errors;
mod manifests;
mod workloads;

use std::collections::BTreeMap;

use orkestra_katalog::shorthand::Shorthand;
use serde_json::{Value, json};

use super::*;

fn try_expand(key: &str, fields: Value) -> Result<Value, String> {
    let profiles = json!({
        "resources": [{"name": "small", "description": "Hides the built-in one", "limits": {"cpu": "3"}}],
        "hpa": [{"name": "wide", "minReplicas": "2", "maxReplicas": "20"}],
        "limitRanges": [{"name": "modest", "limits": [{"default": {"cpu": "1"}}]}],
    });
    let pod_owner = BTreeMap::from([("owner".to_owned(), "uid".to_owned())]);
    let scope = Context { cr_name: "shop", pod_owner: &pod_owner, profiles: &profiles };
    expand(Shorthand::from_key(key).unwrap(), fields, &scope).map_err(|error| error.to_string())
}

/// The manifest, which must already have the fields and types that its kind has.
fn manifest(key: &str, fields: Value) -> Value {
    let manifest = try_expand(key, fields).unwrap();
    let type_ref = TypeRef::new(manifest["apiVersion"].as_str().unwrap(), manifest["kind"].as_str().unwrap());
    let schema = &built_in(&type_ref).unwrap().schema;
    let mut checked = manifest.clone();
    schema.coerce(&mut checked).unwrap();
    schema.prune(&mut checked);
    assert_eq!(checked, manifest);
    manifest
}

/// Each case is a shorthand, its fields, a JSON pointer, and what the manifest has there (null for nothing).
fn check(cases: Value) {
    for case in cases.as_array().unwrap() {
        let manifest = manifest(case[0].as_str().unwrap(), case[1].clone());
        assert_eq!(manifest.pointer(case[2].as_str().unwrap()).unwrap_or(&Value::Null), &case[3], "{case}");
    }
}

#[test]
fn label_values_are_valid_and_distinct() {
    for valid in ["", "a", "web-1_a.B", &"a".repeat(63)] {
        assert_eq!(label_value(valid), valid);
    }
    let invalid = ["system:a", "system/a", "-a", "a.", "日本語", &"a".repeat(64), &"a".repeat(65)];
    let values = invalid.map(label_value);
    for (index, value) in values.iter().enumerate() {
        assert_eq!(&label_value(value), value, "{value} is not valid");
        assert!(!values[..index].contains(value));
    }
    assert!(values[0].starts_with("system-a-"));
}

#[test]
fn a_katalogs_profiles_are_listed_before_the_built_in_ones() {
    let profiles = json!({"pdb": [{"name": "ours"}, {"name": "rolling"}]});
    assert_eq!(profile_names("pdb", &profiles), ["ours", "rolling", "zero-downtime", "relaxed"]);
    assert_eq!(profile_names("limitRanges", &Value::Null), [""; 0]);
}

#[test]
fn every_built_in_profile_expands() {
    let probe = json!({"type": "tcp"});
    let deployment = json!({"image": "i", "port": 80, "probes": {"startup": probe, "liveness": probe, "readiness": probe}});
    let entries = [
        (Shorthand::Deployments, deployment),
        (Shorthand::Hpa, json!({"scaleTargetRef": {"name": "web"}, "maxReplicas": 3})),
        (Shorthand::Pdb, json!({})),
        (Shorthand::NetworkPolicies, json!({})),
        (Shorthand::ResourceQuotas, json!({})),
    ];
    for (shorthand, base) in entries {
        for (path, class) in profile_fields(shorthand) {
            let mut seen = Vec::new();
            for name in profile_names(class.key(), &Value::Null) {
                let mut fields = base.clone();
                *path.split('.').fold(&mut fields, |value, step| &mut value[step]) = name.into();
                let manifest = manifest(shorthand.key(), fields);
                assert!(!seen.contains(&manifest), "two profiles of {path} have the same effect");
                seen.push(manifest);
            }
            assert!(seen.len() >= 3, "{path}");
        }
    }
}
