use serde_json::{Value, json};

use super::{check, manifest};

#[test]
fn a_deployment_has_only_what_was_asked_for() {
    let fields =
        json!({"image": "nginx", "port": "80", "replicas": "", "labels": {"tier": 1, "owner": "other"}});
    let expected = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "shop-deployment", "labels": {"tier": "1", "owner": "other"}},
        "spec": {
            "selector": {"matchLabels": {"owner": "uid", "orkestra.orkspace.io/workload": "deployment-shop-deployment"}},
            "template": {
                "metadata": {"labels": {
                    "tier": "1",
                    "owner": "uid",
                    "orkestra-owner": "shop",
                    "orkestra.orkspace.io/managed": "true",
                    "orkestra.orkspace.io/serving": "true",
                    "orkestra.orkspace.io/workload": "deployment-shop-deployment",
                }},
                "spec": {"containers": [
                    {"name": "shop-deployment", "image": "nginx", "ports": [{"containerPort": 80, "protocol": "TCP"}]},
                ]},
            },
        },
    });
    assert_eq!(manifest("deployments", fields), expected);
}

#[test]
fn selectors_reach_only_the_pods_that_are_meant() {
    let selects =
        |selector: &Value, labels: &Value| selector.as_object().unwrap().iter().all(|(k, v)| labels[k] == *v);
    let workloads = [
        ("deployments", "a", "/spec/template", true),
        ("deployments", "b", "/spec/template", true),
        ("statefulSets", "a", "/spec/template", true),
        ("replicaSets", "a", "/spec/template", true),
        ("pods", "a", "", true),
        ("jobs", "a", "/spec/template", false),
        ("cronJobs", "a", "/spec/jobTemplate/spec/template", false),
    ]
    .map(|(key, name, pod, serves)| {
        let mut fields = json!({"name": name, "image": "i", "labels": {"app": name}});
        if key == "cronJobs" {
            fields["schedule"] = "@daily".into();
        }
        let manifest = manifest(key, fields);
        let labels = manifest.pointer(pod).unwrap()["metadata"]["labels"].clone();
        (manifest, labels, serves)
    });
    let plain = manifest("services", json!({"port": 80}));
    let narrowed = manifest("services", json!({"port": 80, "selector": {"app": "a"}}));
    for (workload, labels, serves) in &workloads {
        assert_eq!(selects(&plain["spec"]["selector"], labels), *serves);
        assert_eq!(selects(&narrowed["spec"]["selector"], labels), workload["metadata"]["name"] == "a");
        for (other, ..) in &workloads[..4] {
            assert_eq!(selects(&other["spec"]["selector"]["matchLabels"], labels), other == workload);
        }
    }
}

#[test]
fn containers_take_their_fields() {
    let cases = [
        (json!({"name": "a.b"}), "name", json!("a-b")),
        (json!({"name": format!("{}.b", "a".repeat(62))}), "name", json!("a".repeat(62))),
        (
            json!({"command": ["run", "", ["-n", 3], null, true]}),
            "command",
            json!(["run", "", "-n", "3", "true"]),
        ),
        (json!({"args": []}), "args", Value::Null),
        (json!({"port": ""}), "ports", Value::Null),
        (
            json!({"port": 53.0, "portName": "dns", "protocol": "udp"}),
            "ports",
            json!([{"containerPort": 53, "name": "dns", "protocol": "UDP"}]),
        ),
        (
            json!({"env": [{"name": "A", "value": 1}, {"name": "B", "value": ""}, {"name": "A", "value": {"k": [1]}}]}),
            "env",
            json!([{"name": "B", "value": ""}, {"name": "A", "value": r#"{"k":[1]}"#}]),
        ),
        (
            json!({"envFrom": {"secretRef": [{"name": "s", "keys": ["K"], "prefix": "A_", "suffix": "_Z"}]}}),
            "env",
            json!([{"name": "A_K_Z", "valueFrom": {"secretKeyRef": {"name": "s", "key": "K"}}}]),
        ),
        (
            json!({"envFrom": {"configMapRef": [{"name": "c", "prefix": "A_", "optional": "true"}]}}),
            "envFrom",
            json!([{"configMapRef": {"name": "c", "optional": true}, "prefix": "A_"}]),
        ),
        (
            json!({"resources": {"limits": {"cpu": 0.5, "memory": ""}}}),
            "resources",
            json!({"limits": {"cpu": "0.5"}}),
        ),
        (json!({"resources": {"profile": ""}}), "resources", Value::Null),
        (json!({"resources": {"profile": "small"}}), "resources", json!({"limits": {"cpu": "3"}})),
        (
            json!({"resources": {"profile": "tiny", "limits": {"cpu": "", "memory": "1Gi"}}}),
            "resources/limits",
            json!({"cpu": "100m", "memory": "1Gi"}),
        ),
        (
            json!({"port": 80, "probes": {"liveness": {"path": "/up", "periodSeconds": "7"}}}),
            "livenessProbe",
            json!({
                "httpGet": {"path": "/up", "port": 80},
                "initialDelaySeconds": 15, "periodSeconds": 7, "failureThreshold": 3, "timeoutSeconds": 10,
            }),
        ),
        (
            json!({"probes": {"startup": {"type": "tcp", "port": "db"}}}),
            "startupProbe/tcpSocket",
            json!({"port": "db"}),
        ),
        (json!({"probes": {"readiness": {"path": ""}}}), "readinessProbe", Value::Null),
        (
            json!({"securityContext": {"profile": "baseline", "runAsUser": "0"}}),
            "securityContext",
            json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["NET_RAW"]}, "runAsUser": 0}),
        ),
    ];
    for (mut fields, key, expected) in cases {
        fields["image"] = "i".into();
        check(json!([["jobs", fields, format!("/spec/template/spec/containers/0/{key}"), expected]]));
    }
}

#[test]
fn workloads_take_their_fields() {
    let volumes = json!([{"name": "a", "secret": {"name": "s"}}, {"name": "b", "emptyDir": {}}]);
    let set = json!({"image": "pg", "tag": 17, "volumeClaimTemplates": [{"storageSize": "1Gi", "storageClass": ""}]});
    let filter = json!({"seccompProfile": {"type": "localhost", "localhostProfile": "a.json"}});
    let filtered = json!({"image": "i", "securityContext": {"profile": "restricted"}, "podSecurity": filter});
    let cron = json!({"image": "i", "schedule": "@daily", "suspend": "YES", "concurrencyPolicy": "forbid", "labels": {"a": "b"}});
    check(json!([
        ["deployments", {"image": "i", "replicas": "0"}, "/spec/replicas", 0],
        ["deployments", {"image": "i", "rollingUpdate": {"profile": "blue-green"}}, "/spec/strategy/rollingUpdate",
            {"maxSurge": "100%", "maxUnavailable": 0}],
        ["pods", {"image": "i", "volumes": volumes}, "/spec/volumes",
            [{"name": "a", "secret": {"secretName": "s"}}, {"name": "b", "emptyDir": {}}]],
        ["pods", {"image": "i", "imagePullSecrets": ["", ["a", "a"]]}, "/spec/imagePullSecrets", [{"name": "a"}]],
        ["pods", {"image": "i", "podSecurity": {"profile": "restricted"}}, "/spec/securityContext",
            {"runAsNonRoot": true, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}}],
        ["pods", {"image": "i", "securityContext": {"profile": "hardened"}}, "/spec/securityContext",
            {"seccompProfile": {"type": "RuntimeDefault"}}],
        ["pods", filtered, "/spec/securityContext/seccompProfile", {"type": "Localhost", "localhostProfile": "a.json"}],
        ["pods", filtered, "/spec/containers/0/securityContext",
            {"allowPrivilegeEscalation": false, "runAsNonRoot": true, "capabilities": {"drop": ["ALL"]}}],
        ["statefulSets", set, "/spec/template/spec/containers",
            [{"name": "shop", "image": "pg:17", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}]],
        ["statefulSets", set, "/spec/volumeClaimTemplates/0/spec",
            {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}],
        ["statefulSets", set, "/spec/serviceName", "shop"],
        ["statefulSets", set, "/spec/updateStrategy", {"type": "OnDelete"}],
        ["statefulSets", {"image": "i", "rollingUpdate": {"profile": "safe"}}, "/spec/updateStrategy",
            {"type": "RollingUpdate"}],
        ["jobs", {"image": "i", "backoffLimit": "0"}, "/spec/backoffLimit", 0],
        ["jobs", {"image": "i"}, "/spec/backoffLimit", 3],
        ["cronJobs", cron, "/spec/suspend", true],
        ["cronJobs", cron, "/spec/concurrencyPolicy", "Forbid"],
        ["cronJobs", cron, "/spec/jobTemplate/metadata", {"labels": {"a": "b"}}],
        ["cronJobs", cron, "/spec/jobTemplate/spec/template/spec/restartPolicy", "OnFailure"],
    ]));
}
