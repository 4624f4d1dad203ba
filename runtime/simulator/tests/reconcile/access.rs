//! A template that gives nothing never widens a policy, a role or a binding.

use orkestra_core::reconcile::Ending;
use serde_json::{Value, json};

use crate::world::Widgets;
use crate::{failure, katalog, load, only_operator, operator, yaml};

const NOTHING: [&str; 4] = [".spec.absent", ".spec.text", ".spec.list", ".spec.map"];
const POLICY: &str = "NetworkPolicy";

/// The child `c` of these entries, in which `X` stands for the action.
fn child(kind: &str, entries: &str, action: &str) -> Result<Value, String> {
    let entries = entries.replace('X', &format!("'{{{{ {action} }}}}'"));
    let entry = format!("operatorBox: {{reconcile: {{onReconcile: {{{entries}}}}}}}");
    let operator = operator(&entry);
    let spec = json!({"text": "", "list": [], "map": {}, "peers": [{"podSelector": {}}]});
    let mut world = Widgets::new(&operator, spec);
    match world.reconcile().ending {
        Ending::Failure { error, .. } => {
            assert_eq!(world.get(kind, "c"), Value::Null);
            Err(error)
        }
        _ => Ok(world.get(kind, "c")),
    }
}

/// The same fields as a shorthand and as a manifest.
fn policies(fields: &str) -> [String; 2] {
    let head = "apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: c}";
    [format!("networkPolicies: [{{name: c, {fields}}}]"), format!("custom: [{{{head}, spec: {{{fields}}}}}]")]
}

#[track_caller]
fn assert_refused(kind: &str, entries: &str, action: &str, field: &str) {
    let error = child(kind, entries, action).expect_err(&format!("{entries} with {action}"));
    let names_cause =
        error.contains(&format!("{field}` rendered empty")) || error.contains("a selector needs it");
    assert!(error.contains("k.yaml:4:") && names_cause, "{entries} with {action}: {error}");
}

#[test]
fn a_rule_without_peers_or_ports_is_dropped_and_its_direction_stays_governed() {
    for rules in [
        "X",
        "[X]",
        "[{to: X}]",
        "[{to: [X, X], ports: [{port: 1}]}]",
        "[{to: [{podSelector: {}}], ports: X}]",
    ] {
        for entries in policies(&format!("egress: {rules}")) {
            for action in NOTHING.into_iter().chain(["list .spec.absent"]) {
                let spec = child(POLICY, &entries, action).unwrap()["spec"].take();
                assert!(spec["egress"][0].is_null(), "{entries} with {action}: {spec}");
                assert!(
                    spec["policyTypes"].to_string().contains("Egress"),
                    "{entries} with {action}: {spec}"
                );
            }
        }
    }
}

#[test]
fn a_profile_is_held_to_the_same() {
    let profile = "{name: ours, ingress: [{ports: [{protocol: TCP, port: '{{ .spec.port }}'}]}]}";
    let entry = "operatorBox: {reconcile: {onReconcile: {networkPolicies: [{profile: ours}]}}}";
    let text = format!("{}profiles: {{networkPolicies: [{profile}]}}\n", katalog(entry));
    let error = failure(Widgets::new(&only_operator(load(&text)), json!({})).reconcile());
    assert!(error.contains("ingress[0].ports[0].port` rendered empty"), "{error}");
}

#[test]
fn a_copy_with_rules_of_its_own_still_governs_what_its_source_does() {
    let entry = "{name: c, fromNetworkPolicy: source, ingress: [{from: '{{ .spec.peers }}'}]}";
    let operator =
        operator(&format!("operatorBox: {{reconcile: {{onReconcile: {{networkPolicies: [{entry}]}}}}}}"));
    let mut world = Widgets::new(&operator, json!({}));
    let source =
        "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: source, namespace: home},
        spec: {podSelector: {}, policyTypes: [Ingress, Egress], ingress: [{}]}}";
    world.sandbox.apply(&yaml(source)).unwrap();
    world.reconcile();
    let expected = yaml("{podSelector: {}, policyTypes: [Ingress, Egress], ingress: []}");
    assert_eq!(world.get(POLICY, "c")["spec"], expected);
}

#[test]
fn what_is_written_or_given_whole_stays() {
    let all = json!([{"from": [{"podSelector": {}}]}]);
    for (rules, action, expected) in [
        ("[{from: X}, {from: [X, {podSelector: {}}]}]", ".spec.absent", &all),
        ("[{from: X}]", ".spec.peers", &all),
        ("[{}, X]", ".spec.absent", &json!([{}])),
    ] {
        for entries in policies(&format!("ingress: {rules}")) {
            assert_eq!(&child(POLICY, &entries, action).unwrap()["spec"]["ingress"], expected, "{entries}");
        }
    }
    let preset = "networkPolicies: [{name: c, profile: allow-same-namespace, ingress: X}]";
    assert_eq!(child(POLICY, preset, ".spec.absent").unwrap()["spec"]["ingress"], all);
    assert_eq!(child(POLICY, preset, ".spec.list").unwrap()["spec"]["ingress"], Value::Null);
    let label = child(POLICY, "networkPolicies: [{name: c, podSelector: {a: X}}]", ".spec.text").unwrap();
    assert_eq!(label["spec"]["podSelector"], yaml("{matchLabels: {a: ''}}"));
}

#[test]
fn a_selector_a_port_or_an_exception_that_renders_empty_fails_the_child() {
    for (fields, field) in [
        ("podSelector: X", "podSelector"),
        ("ingress: [{from: [{namespaceSelector: {}, podSelector: X}]}]", "ingress[0].from[0].podSelector"),
        ("ingress: [{from: [{namespaceSelector: X, podSelector: {}}]}]", "from[0].namespaceSelector"),
        ("egress: [{ports: [{protocol: UDP, port: X}]}]", "egress[0].ports[0].port"),
        ("egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: X}}]}]", "ipBlock.except"),
        ("egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16, X]}}]}]", "except[1]"),
    ] {
        for entries in policies(fields) {
            for action in NOTHING.into_iter().chain([r#"dict "app" .spec.absent "b" "c""#]) {
                assert_refused(POLICY, &entries, action, field);
            }
        }
    }
    for action in NOTHING {
        assert_refused(POLICY, &policies("podSelector: {matchLabels: X}")[1], action, "matchLabels");
    }
    assert_refused(POLICY, &policies("podSelector: [{key: a, value: X}]")[0], ".spec.absent", "[0].value");
}

#[test]
fn a_role_or_a_binding_is_not_widened() {
    let head = "apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: c}";
    let roles = |fields: &str| {
        let rules = format!("rules: [{{resources: [secrets], verbs: [get], {fields}}}]");
        [format!("roles: [{{name: c, {rules}}}]"), format!("custom: [{{{head}, {rules}}}]")]
    };
    for action in NOTHING {
        for entries in ["resourceNames: X", "resourceNames: [X]"].into_iter().flat_map(roles) {
            assert_refused("Role", &entries, action, "rules[0].resourceNames");
        }
        for key in ["kind", "namespace"] {
            let binding = format!(
                "roleBindings: [{{name: c, roleRef: {{name: r}}, subjects: [{{name: a, {key}: X}}]}}]"
            );
            assert_refused("RoleBinding", &binding, action, &format!("subjects[0].{key}"));
        }
    }
    for entries in roles("apiGroups: [X], resourceNames: [a, X]") {
        assert_refused("Role", &entries, ".spec.absent", "rules[0].apiGroups");
        let rule = child("Role", &entries, ".spec.text").unwrap()["rules"][0].take();
        assert_eq!((&rule["apiGroups"], &rule["resourceNames"]), (&json!([""]), &json!(["a"])));
    }
}
