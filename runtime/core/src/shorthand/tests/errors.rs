use serde_json::json;

use super::try_expand;

#[test]
fn an_error_starts_with_the_field_at_fault() {
    let rule = json!({"resources": ["secrets"], "verbs": ["get"], "resourceNames": [""]});
    let cases = json!([
        ["deployments", {"image": ""}, "`image` is required, but is missing or rendered empty"],
        ["deployments", {"image": ["a"]}, "`image` must be text, but is a list"],
        ["deployments", {"image": "i", "replicas": "3x"}, "`replicas` must be a whole number, but is \"3x\""],
        ["deployments", {"image": "i", "replica": 3}, "`replica` is not a known field"],
        ["deployments", {"image": "i", "env": [{"name": "A"}, {"value": "b"}]}, "`env[1].name` is required"],
        ["deployments", {"image": "i", "env": [{"name": "A", "vaule": "b"}]}, "`env[0].vaule` is not a known field"],
        ["deployments", {"image": "i", "resources": "small"}, "`resources` must be a map, but is \"small\""],
        ["deployments", {"image": "i", "resources": {"profile": "huge"}},
            "`resources.profile` names the unknown profile \"huge\"; declare it in `profiles.resources`, or use one of: small, tiny"],
        ["pods", {"image": "i", "probes": {"liveness": {"path": "/"}}}, "`probes.liveness.port` is required"],
        ["pods", {"image": "i", "envFrom": {"secretRef": [{"name": "s", "suffix": "_A"}]}},
            "`envFrom.secretRef[0].suffix` needs `keys`"],
        ["pods", {"image": "i", "volumes": [{"name": "v", "emptyDir": {}, "secret": {"name": "s"}}]},
            "`volumes[0].secret` and `emptyDir` are both given"],
        ["cronJobs", {"image": "i"}, "`schedule` is required"],
        ["cronJobs", {"image": "i", "schedule": "@daily", "suspend": "maybe"}, "`suspend` must be true or false"],
        ["services", {}, "`port` is required"],
        ["pods", {"image": "i", "podSecurity": {"seccompProfile": {"type": "Localhost"}}},
            "`podSecurity.seccompProfile` needs a `localhostProfile` for the type Localhost"],
        ["services", {"port": 1, "type": "Public"}, "`type` must be one of ClusterIP, NodePort, LoadBalancer"],
        ["services", {"port": 1, "type": "NodePort", "headless": true}, "`headless` needs `type: ClusterIP`"],
        ["networkPolicies", {"ingress": [{"ports": [{"port": ""}]}]}, "`ingress[0].ports[0].port` is required"],
        ["networkPolicies", {"egress": [{"to": [{"podSelector": ""}]}]}, "`egress[0].to[0].podSelector`, "],
        ["persistentVolumeClaims", {"storage": "1Gi"}, "`name` is required"],
        ["roles", {"rules": []}, "`rules` is required"],
        ["roles", {"rules": [rule]}, "`rules[0].resourceNames` is empty"],
        ["clusterRoleBindings", {"roleRef": {"name": "r"}, "subjects": [{"name": "a"}]}, "`subjects[0].namespace` is required"],
        ["hpa", {"scaleTargetRef": {"name": "w"}}, "`maxReplicas` is required"],
        ["secrets", {"fromSecret": ""}, "one of `data`, `fromSecret` and `tls` is required"],
        ["secrets", "text", "an entry of `secrets` must be a map"],
    ]);
    for case in cases.as_array().unwrap() {
        let error = try_expand(case[0].as_str().unwrap(), case[1].clone()).unwrap_err();
        assert!(error.starts_with(case[2].as_str().unwrap()), "{case}: {error}");
    }
}

#[test]
fn an_error_shows_nothing_of_a_secrets_data() {
    for data in [json!("hunter2"), json!(["hunter2"]), json!([{"hunter2": "hunter2"}])] {
        let error = try_expand("secrets", json!({"data": data})).unwrap_err();
        assert_eq!(error, "`data` must be a map, or a list of {key, value}");
    }
}
