//! Shorthands against the real server: their output, their selectors, generated Secrets and copies.

use orkestra_katalog::shorthand::Shorthand;
use orkestra_tests::*;

use crate::children::*;

const GENERATED_AT: &str = "orkestra.orkspace.io/generated-at";

const POD: &str = "
image: nginx
imagePullPolicy: never
command: [sh, -c]
args: [run, '']
workingDirectory: /srv
serviceAccountName: a
imagePullSecrets: [pull]
nodeSelector: {disk: ssd}
port: 8080
portName: http
labels: {tier: web}
annotations: {note: x}
env:
  - {name: A, value: ''}
  - {name: B, valueFrom: {secretKeyRef: {name: a, key: k, optional: true}}}
  - {name: C, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
envFrom: {secretRef: [{name: a, prefix: S_}], configMapRef: [{name: a, keys: [k], suffix: _X}]}
resources: {profile: small, limits: {cpu: 1000m}}
probes: {startup: {type: tcp, profile: slow-start}, liveness: {path: /live}, readiness: {path: /, port: 81, periodSeconds: 3}}
volumes:
  - {name: a, configMap: {name: a}}
  - {name: b, secret: {name: a}}
  - {name: c, emptyDir: {}}
  - {name: d, persistentVolumeClaim: {claimName: a, readOnly: false}}
  - {name: e, hostPath: {path: /srv, type: Directory}}
volumeMounts: [{name: a, mountPath: /a, subPath: k, readOnly: true}, {name: c, mountPath: /c}]
securityContext: {profile: hardened, capabilities: {add: [NET_BIND_SERVICE]}}
podSecurity: {profile: hardened}";

const WORKLOADS: [(&str, &str); 6] = [
    ("deployments", "replicas: 2\nrollingUpdate: {profile: blue-green}"),
    ("replicaSets", "replicas: 0"),
    (
        "statefulSets",
        "tag: '1'\nrollingUpdate: {profile: safe}\nvolumeClaimTemplates: [{storageSize: 1024Mi, storageClass: fast}]",
    ),
    ("pods", ""),
    ("jobs", "backoffLimit: 0"),
    (
        "cronJobs",
        "schedule: '0 3 * * *'\nsuspend: true\nconcurrencyPolicy: forbid\nstartingDeadlineSeconds: 60",
    ),
];

const OTHERS: &str = "
services:
  - {port: 80, targetPort: http, selector: {tier: web}}
  - {name: headless, port: 53, protocol: UDP, headless: true}
  - {name: outer, port: 80, type: LoadBalancer}
ingresses: [{host: a.example.com, className: nginx, path: /a, pathType: Exact, tls: {create: true}}]
networkPolicies:
  - podSelector: {tier: web}
    ingress: [{from: [{podSelector: {}}, {namespaceSelector: {a: b}}], ports: [{port: 80}]}]
    egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}], ports: [{port: dns, protocol: UDP}]}]
  - {name: '{{ .item }}', profile: '{{ .item }}', forEach: {field: spec.policies}}
configMaps: [{data: {a: ''}}, {name: empty}]
secrets: [{data: {a: b, empty: ''}}, {name: pull, type: kubernetes.io/dockerconfigjson, data: {.dockerconfigjson: '{}'}}, {tls: {}}]
persistentVolumeClaims: [{name: a, storage: 1024Mi, storageClassName: fast, accessModes: [ReadWriteMany], volumeMode: Block}]
persistentVolumes:
  - {name: $NS-a, capacity: 1Gi, hostPath: /srv, storageClassName: $NS}
  - {name: $NS-b, capacity: 1Gi, csiDriver: d.example.com, csiVolumeHandle: h, reclaimPolicy: Delete}
hpa:
  - {scaleTargetRef: {name: a}, maxReplicas: 3}
  - {name: tuned, scaleTargetRef: {name: b, kind: StatefulSet}, minReplicas: 2, maxReplicas: 9, behavior: {profile: web}}
pdb: [{minAvailable: 50%}, {name: all, maxUnavailable: 1, selector: {}}, {name: preset, behavior: {profile: rolling}}]
serviceAccounts: [{name: b}]
roles: [{rules: [{resources: [pods], verbs: [get], resourceNames: [a]}]}]
roleBindings: [{roleRef: {name: w-role}, subjects: [{name: a}, {kind: Group, name: g}]}]
clusterRoles: [{name: $NS, rules: [{apiGroups: [apps], resources: [deployments], verbs: [list]}]}]
clusterRoleBindings: [{name: $NS, roleRef: {name: $NS}, subjects: [{name: a, namespace: $NS}]}]
namespaces: [{name: $NS-a}, {name: $NS-b, finalizers: [example.com/hold]}]
resourceQuotas: [{namespace: $NS-q, profile: small}, {name: own, namespace: $NS-q, hard: {requests.cpu: 0.5}}]
limitRanges: [{namespace: $NS-q, limits: [{max: {cpu: 2}, default: {cpu: 1}, maxLimitRequestRatio: {cpu: 4}}]}]
";

#[test]
fn every_shorthand_is_accepted_and_then_quiet() {
    let t = Test::bare();
    t.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-q}}\n---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}");
    let workloads = WORKLOADS.map(|(key, own)| format!("{key}:\n  -\n{}{}", indent(POD, 4), indent(own, 4)));
    let block = workloads.concat() + OTHERS;
    let mut run = t.run(&keeping(&block));
    let policies =
        ["deny-all", "deny-all-ingress", "deny-all-egress", "allow-same-namespace", "allow-dns-egress"];
    t.cr("Widget", "w", json!({"policies": policies}));
    assert_eq!(awaits(&t, "w", "is not ready")["status"]["lastError"], Value::Null);
    run.assert_quiet(&t, "Widget", "w");
    for shorthand in Shorthand::ALL {
        let namespace =
            if matches!(shorthand.key(), "resourceQuotas" | "limitRanges") { "$NS-q/" } else { "" };
        let all = t.exists(shorthand.kind(), namespace).to_string();
        assert!(all.contains(uid(&t, "Widget", "w").as_str().unwrap()), "no {}", shorthand.kind());
    }
    let secret_name = t.exists("Ingress", "w-ingress")["spec"]["tls"][0]["secretName"].take();
    assert_eq!(t.exists("Secret", secret_name.as_str().unwrap())["type"], "kubernetes.io/tls");
}

#[test]
fn workloads_never_select_each_others_pods() {
    let t = Test::bare();
    let children = |prefix: &str| {
        format!(
            "reconcile: {{onReconcile: {{deployments: [{{name: {prefix}-a, image: a}}, {{name: {prefix}-b, image: a}}], statefulSets: [{{name: {prefix}-a, image: a}}], jobs: [{{name: {prefix}-a, image: a}}], services: [{{name: {prefix}, port: 80}}]}}}}"
        )
    };
    let _run = t.run(&[operator("Widget", &children("w")), operator("Gadget", &children("g"))].join("---\n"));
    for kind in ["Widget", "Gadget"] {
        t.cr(kind, "same", json!({}));
        t.wait(kind, "same", |cr| cr["status"].is_object());
    }
    let workloads = ["Deployment", "StatefulSet", "Job"].map(|kind| t.list(kind)).concat();
    assert_eq!(workloads.len(), 8);
    let selected = |selector: &Value| -> Vec<&Value> {
        let has = |workload: &Value, key: &str, value: &Value| {
            workload["spec"]["template"]["metadata"]["labels"][key] == *value
        };
        workloads
            .iter()
            .filter(|workload| {
                selector.as_object().unwrap().iter().all(|(key, value)| has(workload, key, value))
            })
            .collect()
    };
    for workload in &workloads {
        assert_eq!(selected(&workload["spec"]["selector"]["matchLabels"]), [workload]);
    }
    let served = selected(&t.exists("Service", "w")["spec"]["selector"]);
    assert_eq!(
        served.iter().map(|workload| &workload["metadata"]["name"]).collect::<Vec<_>>(),
        ["w-a", "w-b", "w-a"]
    );
}

#[test]
fn generated_secrets_change_only_when_they_are_due() {
    let t = Test::bare();
    let mut run = t.run(&keeping(
        "
secrets:
  - {name: once, once: true, data: {a: '{{ randomHex 8 }}'}}
  - {name: rotating, once: true, rotateAfter: '{{ .spec.life }}', data: {a: '{{ randomHex 8 }}'}}
  - {name: tls, tls: {dnsNames: ['{{ .spec.host }}'], validFor: 30d}}",
    ));
    let data = |name| t.exists("Secret", name)["data"].take();
    settle(&t, json!({"life": "90d", "host": "a.example.com"}));
    let (first, identity) = (["once", "rotating", "tls"].map(data), uid(&t, "Secret", "rotating"));
    assert_eq!(first[2].as_object().unwrap().keys().collect::<Vec<_>>(), ["ca.crt", "tls.crt", "tls.key"]);
    run.assert_quiet(&t, "Widget", "w");
    assert_eq!(["once", "rotating", "tls"].map(data), first);

    t.patch("Secret", "tls", json!({"metadata": {"annotations": {GENERATED_AT: "2020-01-01T00:00:00Z"}}}));
    let renewed = t.wait("Secret", "tls", |secret| secret["data"]["tls.key"] != first[2]["tls.key"]);
    settle(&t, json!({"life": "90d", "host": "b.example.com"}));
    assert_ne!(data("tls"), renewed["data"], "a certificate follows its names");

    settle(&t, json!({"life": "1s", "host": "b.example.com"}));
    for _ in 0..2 {
        let last = data("rotating");
        t.wait("Secret", "rotating", |secret| secret["data"] != last);
    }
    assert_eq!((uid(&t, "Secret", "rotating"), &data("once")), (identity, &first[0]));
}

#[test]
fn the_copies_of_a_generated_secret_have_the_same_values() {
    let t = Test::bare();
    let secrets = "
secrets:
  - {name: once, once: true, data: {a: '{{ randomHex 8 }}'}, toNamespaces: '{{ .spec.spaces }}'}
  - {name: rotating, rotateAfter: 90d, data: {a: '{{ randomHex 8 }}'}, toNamespaces: '{{ .spec.spaces }}'}
  - {name: tls, tls: {dnsNames: ['{{ .spec.host }}']}, toNamespaces: '{{ .spec.spaces }}'}
  - {name: kept, once: true, adopt: true, data: {a: '{{ randomHex 8 }}'}, toNamespaces: '{{ .spec.spaces }}'}
  - name: 'each-{{ .item }}'
    forEach: {field: spec.items}
    once: true
    data: {a: '{{ randomHex 8 }}'}
    toNamespaces: '{{ .spec.spaces }}'";
    let katalog = format!("{}        runtime: {{targetNamespaces: ['$NS-*']}}\n", keeping(secrets));
    let mut run = run_wide(&t, &katalog);
    let spaces = ["$NS-c", "$NS", "$NS-b"].map(|name| t.expand(name));
    let spec = |spaces: &[String], host| json!({"spaces": spaces, "host": host, "items": ["x", "y"]});
    let data = |space: &str, name: &str| t.exists("Secret", &format!("{space}/{name}"))["data"].take();
    let all =
        |space: &str| ["once", "rotating", "tls", "kept", "each-x", "each-y"].map(|name| data(space, name));
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: kept, namespace: $NS-b}, data: {a: b2xk}}");

    settle(&t, spec(&spaces[1..], "a.example.com"));
    let first = all("$NS");
    assert_eq!((&all("$NS-b"), &first[3]["a"]), (&first, &json!("b2xk")));
    assert_ne!(first[4], first[5], "each repetition has its own values");
    settle(&t, spec(&spaces, "a.example.com"));
    assert_eq!(all("$NS-c"), first, "a namespace that is added");
    t.delete("Secret", "$NS/tls");
    t.patch("Secret", "$NS/once", json!({"data": {"a": "b3du"}}));
    until("the copies to be restored", || spaces.iter().all(|space| all(space) == first));
    run.assert_quiet(&t, "Widget", "w");

    settle(&t, spec(&spaces, "b.example.com"));
    let renewed = all("$NS");
    assert!(renewed[2] != first[2] && spaces.iter().all(|space| all(space) == renewed));

    // A rotation that stopped half way leaves old copies beside a new one.
    let age = |space: &str| {
        let old = json!({"metadata": {"annotations": {GENERATED_AT: "2020-01-01T00:00:00Z"}}, "data": {"a": "b2xk"}});
        t.patch("Secret", &format!("{space}/rotating"), old);
    };
    drop(run);
    spaces[..2].iter().for_each(|space| age(space));
    let run = run_wide(&t, &katalog);
    until("the rotation to be finished", || spaces.iter().all(|space| data(space, "rotating") == first[1]));
    drop(run);
    spaces.iter().for_each(|space| age(space));
    let _run = run_wide(&t, &katalog);
    until("one rotation of all", || {
        let [a, b, c] = spaces.each_ref().map(|space| data(space, "rotating"));
        a != first[1] && a["a"] != "b2xk" && a == b && b == c
    });
}

#[test]
fn a_service_shows_the_endpoints_of_its_slices() {
    let t = Test::bare();
    let children = "
services: [{name: web, port: 80}]
configMaps: [{name: up, when: [{field: '{{ endpointsReady .children.service }}', equals: 'true'}]}]";
    let status = "emit: {status: {fields: [{path: up, value: '{{ print (endpointsReady .children.services.web) }}'}]}}";
    let _run = t.run(&format!("{}        {status}\n", keeping(children)));
    assert_eq!(settle(&t, json!({}))["status"]["up"], "false");
    for (name, ready) in [("a", false), ("b", true)] {
        t.apply(&format!(
            "{{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
              metadata: {{name: {name}, labels: {{kubernetes.io/service-name: web}}}},
              endpoints: [{{addresses: [10.0.0.1], conditions: {{ready: {ready}}}}}]}}"
        ));
    }
    t.wait("Widget", "w", |cr| cr["status"]["up"] == "true");
    t.exists("ConfigMap", "up");
}

#[test]
fn copies_follow_their_source() {
    let t = Test::bare();
    let copies = "
secrets: [{name: pull, fromSecret: pull, toNamespaces: ['{{ .spec.spaces }}']}]
configMaps: [{name: copy, fromConfigMap: source, fromNamespace: $NS-c, data: {own: x}}]
networkPolicies: [{name: copy, fromNetworkPolicy: source}]
resourceQuotas: [{name: copy, fromResourceQuota: source}]
limitRanges: [{name: copy, fromLimitRange: source}]";
    let mut run =
        run_wide(&t, &format!("{}        runtime: {{targetNamespaces: ['$NS-*']}}\n", keeping(copies)));
    let spaces = ["$NS", "$NS-b", "$NS-c"].map(|name| t.expand(name));
    fail(&t, json!({"spaces": spaces}), &["does not exist"]);
    t.apply(
        "
{apiVersion: v1, kind: Secret, metadata: {name: pull}, type: example.com/own, data: {a: YQ==, b: Yg==}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: source, namespace: $NS-c}, data: {a: '1', own: theirs}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: source}, spec: {podSelector: {matchLabels: {a: b}}, egress: [{}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: source}, spec: {hard: {pods: '3'}}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: source}, spec: {limits: [{type: Container, max: {cpu: '1'}}]}}",
    );
    t.ready("Widget", "w");
    for kind in ["NetworkPolicy", "ResourceQuota", "LimitRange"] {
        assert_eq!(t.exists(kind, "copy")["spec"], t.exists(kind, "source")["spec"]);
    }
    assert_eq!(t.exists("ConfigMap", "copy")["data"], json!({"a": "1", "own": "x"}));
    assert_eq!(t.exists("Secret", "$NS-b/pull")["type"], "example.com/own");
    run.assert_quiet(&t, "Widget", "w");

    t.patch("Secret", "pull", json!({"data": {"b": null}}));
    t.wait("Secret", "$NS-c/pull", |copy| copy["data"] == json!({"a": "YQ=="}));
    t.patch("ConfigMap", "$NS-c/source", json!({"data": {"a": "2"}}));
    t.wait("ConfigMap", "copy", |copy| copy["data"]["a"] == "2");
    settle(&t, json!({"spaces": [spaces[1]]}));
    assert_eq!(
        ["pull", "$NS-b/pull", "$NS-c/pull"].map(|name| t.get("Secret", name).is_some()),
        [true, true, false]
    );
}

/// A Deployment as a manifest, whose Pods have these labels.
fn manifest_of(name: &str, labels: &str) -> String {
    let pod = format!("{{metadata: {{labels: {labels}}}, spec: {{containers: [{{name: c, image: a}}]}}}}");
    let spec = format!("{{selector: {{matchLabels: {labels}}}, template: {pod}}}");
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: '{{{{ .metadata.name }}}}-{name}'}}, spec: {spec}}}"
    )
}

/// The Deployments whose Pods a selector reaches.
fn reached_by(t: &Test<'_>, selector: &Value) -> Vec<String> {
    let mut all = t.list("Deployment");
    all.retain(|one| {
        let labels = &one["spec"]["template"]["metadata"]["labels"];
        selector.as_object().unwrap().iter().all(|(key, value)| labels[key] == *value)
    });
    all.iter().map(|one| one["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_service_selects_the_pods_of_its_own_crs_manifests() {
    let t = Test::bare();
    let named = manifest_of("named", "{app: '{{ .metadata.name }}-named'}");
    let (web, worker) = (manifest_of("web", "{tier: web}"), manifest_of("worker", "{tier: worker}"));
    let mut run = t.run(&crate::children::keeping(&format!(
        "
custom: [{named}, {web}, {worker}]
deployments: [{{name: '{{{{ .metadata.name }}}}-short', image: a, labels: {{tier: web}}}}]
services:
  - {{name: '{{{{ .metadata.name }}}}-named', port: 80, selector: {{app: '{{{{ .metadata.name }}}}-named'}}}}
  - {{name: '{{{{ .metadata.name }}}}-web', port: 80, selector: {{tier: web}}}}
  - {{name: '{{{{ .metadata.name }}}}-plain', port: 80}}"
    )));
    for name in ["a", "web"] {
        t.cr("Widget", name, json!({}));
        t.reaches("Widget", name, "ChildNotReady");
    }
    let reached = |service| reached_by(&t, &t.exists("Service", service)["spec"]["selector"]);
    assert_eq!(reached("a-named"), ["a-named"]);
    assert_eq!(reached("a-web"), ["a-short", "a-web"]);
    assert_eq!(reached("a-plain"), ["a-short"]);
    // Only Pods that need more labels get them, and a selector, which cannot change, never does.
    for name in ["a-named", "a-worker"] {
        let spec = t.exists("Deployment", name)["spec"].take();
        assert_eq!(spec["template"]["metadata"]["labels"], spec["selector"]["matchLabels"]);
    }
    assert_eq!(t.exists("Deployment", "a-web")["spec"]["selector"]["matchLabels"], json!({"tier": "web"}));
    run.assert_quiet(&t, "Widget", "a");
}

#[test]
fn a_fixed_selector_stays_with_its_cr_whatever_that_is_called() {
    let t = Test::bare();
    let service = "{name: '{{ .metadata.name }}', port: 80, selector: {app: web}}";
    let children = format!("{{custom: [{}], services: [{service}]}}", manifest_of("pods", "{app: web}"));
    let _run = t.run(&crate::children::keeping(&children));
    for name in ["shop", "web"] {
        t.cr("Widget", name, json!({}));
        t.reaches("Widget", name, "ChildNotReady");
    }
    assert_eq!(reached_by(&t, &t.exists("Service", "web")["spec"]["selector"]), ["web-pods"]);
}

#[test]
fn a_selector_reaches_pods_that_get_one_of_its_labels_later() {
    let t = Test::bare();
    let (db, web) = (manifest_of("db", "{app: db}"), manifest_of("web", "{app: web}"));
    let service = "{name: db, port: 80, selector: {app: db, role: primary}}";
    let _run = t.run(&crate::children::keeping(&format!("{{custom: [{db}, {web}], services: [{service}]}}")));
    t.cr("Widget", "w", json!({}));
    t.reaches("Widget", "w", "ChildNotReady");
    let mut selector = t.exists("Service", "db")["spec"]["selector"].take();
    assert_eq!(selector.as_object_mut().unwrap().remove("role"), Some(json!("primary")));
    assert_eq!(reached_by(&t, &selector), ["w-db"]);
    assert_eq!(
        t.exists("Deployment", "w-web")["spec"]["template"]["metadata"]["labels"],
        json!({"app": "web"})
    );
}

#[test]
fn what_has_no_selector_reaches_a_manifests_pods_without_replacing_it() {
    let t = Test::bare();
    let workload = format!("custom: [{}]", manifest_of("web", "{tier: web}"));
    let mut run = t.run(&crate::children::keeping(&workload));
    t.cr("Widget", "w", json!({}));
    let before = crate::children::uid(&t, "Deployment", "w-web");
    run.stop();
    let more = "
services: [{port: 80}]
pdb: [{minAvailable: 1}]
networkPolicies: [{podSelector: {tier: web}, ingress: []}]";
    let _run = t.run(&crate::children::keeping(&(workload + more)));
    t.wait("Deployment", "w-web", |web| web["metadata"]["generation"] == 2);
    for (kind, name, path) in [
        ("Service", "w-svc", "/spec/selector"),
        ("PodDisruptionBudget", "w-pdb", "/spec/selector/matchLabels"),
        ("NetworkPolicy", "w-netpol", "/spec/podSelector/matchLabels"),
    ] {
        assert_eq!(reached_by(&t, t.exists(kind, name).pointer(path).unwrap()), ["w-web"], "{kind}");
    }
    assert_eq!(crate::children::uid(&t, "Deployment", "w-web"), before);
}

#[test]
fn a_selector_for_the_pods_of_another_operator_is_left_as_written() {
    let t = Test::bare();
    let _run = t.run(&crate::children::keeping(
        "
custom: [{apiVersion: test.orkestra.dev/v1, kind: Part, metadata: {name: db}}]
deployments: [{image: a, labels: {role: web}}]
services: [{name: db, port: 5432, selector: {role: primary}}]",
    ));
    t.cr("Widget", "w", json!({}));
    assert_eq!(t.exists("Service", "db")["spec"]["selector"], json!({"role": "primary"}));
}

#[test]
fn taking_the_last_peer_off_a_list_closes_the_policy() {
    let t = Test::bare();
    let run = t.run(&crate::children::keeping(
        r#"
networkPolicies: [{name: short, egress: [{to: "{{ .spec.peers }}"}]}]
custom:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: long}
    spec: {podSelector: {}, egress: [{to: "{{ .spec.peers }}"}]}"#,
    ));
    let some = json!([{"ipBlock": {"cidr": "10.0.0.0/8"}}]);
    for (peers, rules) in [(&some, json!([{"to": some}])), (&json!([]), Value::Null)] {
        t.cr("Widget", "w", json!({"peers": peers}));
        for name in ["short", "long"] {
            let policy = t.wait("NetworkPolicy", name, |policy| policy["spec"]["egress"] == rules);
            assert!(policy["spec"]["policyTypes"].to_string().contains("Egress"), "{policy}");
        }
    }
    stays("nothing is written again", || run.said("repaired").is_empty());
}
