//! Changing an API: what the runtime holds back, conversion, and the guide that retires a version.

use std::collections::BTreeMap;

use orkestra_tests::*;

use crate::webhooks::{SITE, katalog, with_url};

const V2: &str = "$GROUP/v2/Site";
const CRD: &str = "apiextensions.k8s.io/v1/CustomResourceDefinition";
const CRS: u64 = 200;

fn in_cluster(t: &Test<'_>, command: &str) -> Output {
    orkestra(t.folder(), &[command, "--kubeconfig", t.plane.control.kubeconfig().to_str().unwrap()])
}

fn by_name(t: &Test<'_>, kind: &str, pointer: &str) -> BTreeMap<String, Value> {
    let part = |object: &Value| {
        (object["metadata"]["name"].to_string(), object.pointer(pointer).cloned().unwrap_or_default())
    };
    t.list(kind).iter().map(part).filter(|(name, _)| name.contains("site-")).collect()
}

#[test]
fn the_guide_takes_the_stored_crs_to_v2_and_retires_v1() {
    let (t, balancer) = (Test::bare(), Balancer::start());
    let guide = std::fs::read_to_string(repository().join("docs/guides/new-version.md")).unwrap();
    let guide = guide.replace("example.com", &t.group);
    let blocks: Vec<_> =
        guide.split("```yaml\n").skip(1).map(|block| block.split_once("```").unwrap().0).collect();
    let [with_v1, with_both, with_v2] = blocks[..] else { panic!("the guide has three Katalogs") };
    let kubectl = |script: &str| {
        let script = script.replace("kubectl", &t.plane.control.kubectl_line());
        Output::of(
            std::process::Command::new("sh")
                .args(["-c", &script])
                .current_dir(t.folder())
                .env("HOME", t.folder()),
        )
    };
    let install = || {
        t.write(
            "bundle.yaml",
            &succeed(t.folder(), &["generate", "bundle", &t.expand("--release=$NS/sites"), "--image=o:1"]),
        );
        kubectl("kubectl apply --server-side -f bundle.yaml")
    };
    let check = |katalog: &str| {
        t.write("katalog.yaml", katalog);
        kubectl(&t.expand("kubectl get crd sites.$GROUP -o yaml > installed.yaml")).success();
        orkestra(t.folder(), &["validate", "--strict", "--against", "installed.yaml"])
    };

    t.write("katalog.yaml", with_v1);
    install().success();
    let mut first = Pod::of(&t, "sites").ready();
    (0..CRS).for_each(|at| {
        drop(t.cr(SITE, &format!("site-{at}"), json!({"image": format!("nginx:{at}"), "size": at})))
    });
    until("every status", || by_name(&t, SITE, "/status/observedGeneration").values().all(|seen| *seen == 1));
    let (sizes, images) = (by_name(&t, SITE, "/spec/size"), by_name(&t, SITE, "/spec/image"));
    let children = || ["/metadata/uid", "/spec"].map(|pointer| by_name(&t, "Deployment", pointer));
    let before = children();
    assert_eq!((sizes.len(), by_name(&t, "Deployment", "/spec/replicas")), (200, sizes.clone()));

    check(with_both).success();
    install().success();
    balancer.serve(&t, "sites-webhook");
    let mut second = Pod::of(&t, "sites").ready();
    balancer.route_to(&[second.webhook_endpoint()]);
    first.stop();
    let owners = || by_name(&t, "Deployment", "/metadata/ownerReferences/0/apiVersion");
    until("the children to name v2", || owners().values().all(|owner| *owner == t.expand("$GROUP/v2")));
    assert_eq!(
        (by_name(&t, V2, "/spec/replicas"), by_name(&t, SITE, "/spec/size")),
        (sizes.clone(), sizes.clone())
    );

    let unapproved: String =
        with_v2.lines().filter(|line| !line.contains("approveCrd")).flat_map(|line| [line, "\n"]).collect();
    assert!(check(&unapproved).stderr.contains("v1 is withdrawn"));
    t.write("katalog.yaml", with_both);
    let summary = in_cluster(&t, "migrate").success();
    assert!(guide.contains(summary.trim()), "{summary}");

    // A client that has not moved yet.
    t.cr(SITE, "late", json!({"image": "nginx"}));

    check(with_v2).success();
    install().success();
    let _third = Pod::of(&t, "sites").ready();
    second.stop();
    assert_eq!(t.exists(CRD, "sites.$GROUP")["spec"]["conversion"], json!({"strategy": "None"}));
    assert_eq!((by_name(&t, V2, "/spec/replicas"), by_name(&t, V2, "/spec/image")), (sizes, images));
    assert_eq!(children(), before);
    in_cluster(&t, "migrate").success();
    t.cr(V2, "late", json!({"image": "nginx:2"}));
    // The manager that applied `size` now owns `replicas`, so leaving it out brings the default back.
    t.cr(V2, "site-7", json!({"image": "nginx:7"}));
    t.wait("Deployment", "site-7", |deployment| deployment["spec"]["replicas"] == 1);
}

#[test]
fn a_crd_file_converts_too_and_a_client_of_the_old_version_loses_no_field() {
    let t = Test::bare();
    let object = |fields: Value| json!({"type": "object", "properties": fields});
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let mut manifest =
        crd(&t.group, "Site", "Namespaced", object(json!({"seats": text, "legacy": text})), Value::Null);
    t.write("crd.json", &manifest.to_string());
    t.run("spec: {crds: {site: {crdFile: crd.json}}}").stop();
    t.cr(SITE, "good", json!({"seats": "4", "legacy": "kept"}));
    t.cr(SITE, "bad", json!({"seats": "many"}));
    let mut v2 = crd(
        "",
        "Site",
        "",
        object(json!({"hall": object(json!({"seats": number, "heated": {"type": "boolean"}}))})),
        Value::Null,
    );
    v2["spec"]["versions"][0]["name"] = "v2".into();
    v2["spec"]["versions"][0]["storage"] = false.into();
    manifest["spec"]["versions"].as_array_mut().unwrap().push(v2["spec"]["versions"][0].take());
    t.put(&manifest).unwrap();
    t.write("crd.json", &manifest.to_string());
    // The spelling of the Go runtime's older layout.
    t.write(
        "katalog.yaml",
        r#"
metadata: {name: $NS}
security: {conversion: {enabled: true}}
spec:
  crds:
    site:
      crdFile: crd.json
      apiTypes: {version: v2}
      conversion:
        storageVersion: v1
        updateCRD: true
        paths:
          - {from: v1, to: v2, spec: {hall: {seats: "{{ .spec.seats }}", heated: false}}, omit: [legacy]}
          - {from: v2, to: v1, spec: {seats: "{{ .spec.hall.seats }}"}, omit: [hall.heated]}
      operatorBox: {onCreate: {configMaps: [{name: "{{ .metadata.name }}", data: {seats: "{{ .spec.hall.seats }}"}}]}}"#,
    );
    let run = t.launch(&with_url(&[]));
    assert_eq!(t.exists("ConfigMap", "good")["data"]["seats"], "4");
    // One CR's bad value fails neither the list nor another CR.
    assert!(t.failed(V2, "bad").contains("spec.hall.seats of v2"));
    assert_eq!(
        (t.get("ConfigMap", "bad"), &t.exists(SITE, "bad")["spec"]),
        (None, &json!({"seats": "many"}))
    );
    t.patch(SITE, "bad", json!({"spec": {"seats": "6"}}));
    assert_eq!(t.exists("ConfigMap", "bad")["data"]["seats"], "6");

    t.patch(V2, "good", json!({"spec": {"hall": {"heated": true}}}));
    assert_eq!(
        t.patch(SITE, "good", json!({"spec": {"seats": "5"}}))["spec"],
        json!({"seats": "5", "legacy": "kept"})
    );
    assert_eq!(t.exists(V2, "good")["spec"], json!({"hall": {"seats": 5, "heated": true}}));

    // Otherwise a server-side apply could not take the conversion out again.
    let managers = t.exists(CRD, "sites.$GROUP")["metadata"]["managedFields"].take();
    let mut ours = managers.as_array().unwrap().iter().filter(|entry| entry["manager"] == "orkestra-runtime");
    assert!(ours.all(|entry| entry["fieldsV1"]["f:spec"]["f:conversion"].is_null()), "{managers}");

    // A second install leaves the CRD to the first.
    let mut launch = with_url(&[]);
    launch.arguments[0] = "--namespace=elsewhere".into();
    t.launch(&launch).says(&t.expand("converts sites.$GROUP; to have this installation do it"));
    assert_eq!(run.said("Registered the conversion webhook").len(), 1);
}

#[test]
fn every_child_names_the_new_version_and_none_is_replaced() {
    let t = Test::bare();
    let katalog = |version: &str, more: &str| {
        format!(
            "
spec:
  crds:
    site:
      apiTypes: {{group: $GROUP, version: {version}, kind: Site}}
      schema: {{spec: {{size: integer}}, {more}}}
      operatorBox:
        reconcile:
          onCreate: {{secrets: [{{name: site-once, data: {{a: '{{{{ randomHex 8 }}}}'}}}}]}}
          onReconcile: {{jobs: [{{name: site-job, image: a}}]}}
          onDelete: {{jobs: [{{name: backup, image: a}}]}}"
        )
    };
    let _run = t.run(&katalog("v1", ""));
    t.cr(SITE, "a", json!({}));
    let children = || [t.exists("Secret", "site-once"), t.exists("Job", "site-job")];
    let identities = || children().map(|child| (child["metadata"]["uid"].clone(), child["data"].clone()));
    let before = identities();
    t.write("katalog.yaml", &katalog("v2", "versions: {v1: {}}"));
    until("every reference to name v2", || {
        let owned = children().into_iter().chain(t.list("apps/v1/ControllerRevision"));
        let owners = owned.filter_map(|one| one["metadata"]["ownerReferences"].as_array().cloned()).flatten();
        let versions =
            owners.filter(|owner| owner["kind"] == "Site").map(|mut owner| owner["apiVersion"].take());
        Vec::from_iter(versions) == vec![json!(t.expand("$GROUP/v2")); 3]
    });
    assert_eq!(identities(), before);
}

#[test]
fn the_runtime_applies_a_compatible_change_and_holds_back_a_breaking_one() {
    let t = Test::bare();
    let first = katalog("{}", "");
    let run = t.run(&first);
    t.cr(SITE, "a", json!({"host": "a.example.com"}));
    let fields = || {
        t.exists(CRD, "sites.$GROUP")["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"].take()
    };
    assert!(in_cluster(&t, "migrate").success().ends_with("1 CR stored as v1\n"));

    let second = first.replace("image: string", "image: string, port: integer");
    t.write("katalog.yaml", &second);
    run.says("Reloaded");
    assert_eq!(fields()["port"]["type"], "integer");

    let third = second.replace("host: string", "domain: string");
    t.write("katalog.yaml", &third);
    let held = run.says("Not reloaded");
    let diff = in_cluster(&t, "diff");
    for text in [&held, &diff.stdout] {
        assert!(text.contains("v1: spec.host is removed, and its values are dropped"), "{text}");
    }
    assert_eq!((diff.code, &t.exists(SITE, "a")["spec"]["host"]), (Some(1), &json!("a.example.com")));
    assert!(!t.launch(&Launch::default()).ended().success());

    let approval = held.split('`').find(|part| part.starts_with("approveCrd")).unwrap();
    assert!(diff.stdout.contains(approval));
    t.write("katalog.yaml", &format!("{third}      {approval}\n"));
    until("the approved change", || fields().get("host").is_none());
    assert!(run.said("differs from").is_empty());
}
