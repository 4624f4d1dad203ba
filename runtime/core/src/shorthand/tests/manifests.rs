use serde_json::json;

use super::check;

#[test]
fn metadata_and_data() {
    let data = json!({"a": "0123", "b": "", "c": 9007199254740993_i64, "d": 1e21, "e": [1, "x"], "f": null});
    check(json!([
        ["serviceAccounts", {"name": "", "namespace": ""}, "/metadata", {"name": "shop-sa"}],
        ["serviceAccounts", {"namespace": "n", "labels": [{"key": "a", "value": true}], "annotations": {"b": [1]}}, "/metadata",
            {"name": "shop-sa", "namespace": "n", "labels": {"a": "true"}, "annotations": {"b": "[1]"}}],
        ["namespaces", {"namespace": "n"}, "", {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop-ns"}}],
        ["configMaps", {"data": data}, "/data",
            {"a": "0123", "b": "", "c": "9007199254740993", "d": "1000000000000000000000", "e": "[1,\"x\"]"}],
        ["configMaps", {"fromConfigMap": "c", "toNamespaces": [["a", "b"]], "data": {"k": "v"}}, "/data", {"k": "v"}],
        ["secrets", {"data": {"k": "pw", "e": ""}, "once": "true", "rotateAfter": "1d"}, "/data", {"k": "cHc=", "e": ""}],
        ["secrets", {"data": {}, "type": "example.com/own"}, "/type", "example.com/own"],
        ["secrets", {"fromSecret": "s", "fromNamespace": "n"}, "",
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shop-secret"}}],
        ["secrets", {"tls": {"dnsNames": ["a"]}}, "",
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shop-orkestra-tls"}, "type": "kubernetes.io/tls"}],
    ]));
}

#[test]
fn network() {
    let rule =
        json!({"from": [{"podSelector": {}, "namespaceSelector": {"team": "a"}}], "ports": [{"port": "80"}]});
    check(json!([
        ["services", {"port": "80", "targetPort": ""}, "/spec/ports", [{"port": 80, "targetPort": 80, "protocol": "TCP"}]],
        ["services", {"port": 80, "targetPort": "http"}, "/spec/ports/0/targetPort", "http"],
        ["services", {"port": 80, "targetPort": "8080"}, "/spec/ports/0/targetPort", 8080],
        ["services", {"port": 80, "headless": "true"}, "/spec/clusterIP", "None"],
        ["services", {"port": 80, "selector": {"app": "a", "owner": "other"}}, "/spec/selector", {"app": "a", "owner": "uid"}],
        ["ingresses", {"host": "h", "tls": {"create": "true"}}, "/spec", {
            "rules": [{"host": "h", "http": {"paths": [
                {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "shop-svc", "port": {"number": 80}}}},
            ]}}],
            "tls": [{"secretName": "shop-tls", "hosts": ["h"]}],
        }],
        ["ingresses", {"servicePort": "http"}, "/spec/rules/0/http/paths/0/backend/service/port", {"name": "http"}],
        ["ingresses", {"tls": {"secretName": "own"}}, "/spec/tls", [{"secretName": "own"}]],
        ["ingresses", {"tls": {"create": false}}, "/spec/tls", null],
        ["networkPolicies", {"ingress": []}, "/spec", {"podSelector": {}, "policyTypes": ["Ingress"]}],
        ["networkPolicies", {"profile": "deny-all"}, "/spec/policyTypes", ["Ingress", "Egress"]],
        ["networkPolicies", {"ingress": [rule]}, "/spec/ingress", [{
            "from": [{"podSelector": {}, "namespaceSelector": {"matchLabels": {"team": "a"}}}],
            "ports": [{"protocol": "TCP", "port": 80}],
        }]],
        ["networkPolicies", {"egress": [{}]}, "/spec/egress", [{}]],
        ["networkPolicies", {"fromNetworkPolicy": "p"}, "/spec", null],
        ["networkPolicies", {"fromNetworkPolicy": "p", "ingress": []}, "/spec/ingress", []],
    ]));
}

#[test]
fn storage_and_access() {
    let binding = json!({"roleRef": {"name": "r"}, "subjects": [{"name": "sa", "namespace": "n"}, {"kind": "Group", "name": "g"}]});
    check(json!([
        ["persistentVolumeClaims", {"name": "c", "storage": "1Gi"}, "/spec",
            {"accessModes": ["ReadWriteOnce"], "volumeMode": "Filesystem", "resources": {"requests": {"storage": "1Gi"}}}],
        ["persistentVolumes", {"name": "v", "capacity": "1Gi", "csiDriver": "d", "csiVolumeHandle": "h"}, "/spec", {
            "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "persistentVolumeReclaimPolicy": "Retain",
            "csi": {"driver": "d", "volumeHandle": "h"},
        }],
        ["roles", {"rules": [{"apiGroups": ["", "apps"], "resources": ["pods", ""], "verbs": ["get"]}]}, "/rules",
            [{"apiGroups": ["", "apps"], "resources": ["pods"], "verbs": ["get"]}]],
        ["roleBindings", binding, "/roleRef", {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "r"}],
        ["clusterRoleBindings", binding, "/roleRef/kind", "ClusterRole"],
        ["clusterRoleBindings", binding, "/subjects", [
            {"kind": "ServiceAccount", "name": "sa", "namespace": "n"},
            {"kind": "Group", "name": "g", "apiGroup": "rbac.authorization.k8s.io"},
        ]],
    ]));
}

#[test]
fn scaling_and_policy() {
    let web = json!({"scaleTargetRef": {"name": "w"}, "maxReplicas": "5", "behavior": {"profile": "web"}});
    check(json!([
        ["hpa", web, "/spec/metrics/0/resource/target/averageUtilization", 70],
        ["hpa", web, "/spec/behavior/scaleDown/stabilizationWindowSeconds", 300],
        ["hpa", {"scaleTargetRef": {"name": "w"}, "minReplicas": 4, "behavior": {"profile": "wide"}}, "/spec",
            {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "w"}, "minReplicas": 4, "maxReplicas": 20}],
        ["pdb", {"minAvailable": "1", "maxUnavailable": "2", "selector": {"app": "a"}}, "/spec",
            {"minAvailable": 1, "selector": {"matchLabels": {"app": "a"}}}],
        ["pdb", {"behavior": {"profile": "zero-downtime", "maxUnavailable": "10%"}}, "/spec",
            {"maxUnavailable": "10%", "selector": {"matchLabels": {"owner": "uid", "orkestra.orkspace.io/serving": "true"}}}],
        ["resourceQuotas", {"hard": {"pods": 5, "cpu": ""}}, "/spec/hard", {"pods": "5"}],
        ["resourceQuotas", {"profile": "large"}, "/spec/hard/pods", "50"],
        ["limitRanges", {"profile": "modest"}, "/spec/limits", [{"type": "Container", "default": {"cpu": "1"}}]],
    ]));
}
