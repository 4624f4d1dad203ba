//! What is admitted to a namespace that enforces the `restricted` Pod security level.

use orkestra_tests::*;

use crate::chart::example;
use crate::helm::restricted;

/// Waits for this many workloads, and creates a Pod from the template of each.
#[track_caller]
fn assert_admitted(t: &Test<'_>, count: usize, about: &str) {
    let workloads = eventually(&format!("the workloads of {about}"), || {
        let kinds = ["Deployment", "StatefulSet", "Job", "CronJob"];
        let workloads: Vec<_> = kinds.into_iter().flat_map(|kind| t.list(kind)).collect();
        if workloads.len() >= count { Ok(workloads) } else { Err(json!(workloads).to_string()) }
    });
    for (index, workload) in workloads.iter().enumerate() {
        let spec = workload["spec"].pointer("/jobTemplate/spec").unwrap_or(&workload["spec"]);
        let mut pod = spec["template"]["spec"].clone();
        if let Some(claims) = spec["volumeClaimTemplates"].as_array() {
            let names = claims.iter().map(|claim| &claim["metadata"]["name"]);
            let volume = |name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}});
            pod["volumes"] = names.map(volume).collect();
        }
        let metadata = json!({"name": format!("trial-{index}")});
        let created = t.put(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod}));
        assert_eq!(created.err(), None, "{about}: {}", workload["metadata"]["name"]);
    }
}

#[test]
fn every_workload_with_a_restricting_profile_is_admitted() {
    let t = restricted(Plane::bare());
    let workloads = "
deployments: [{image: a, securityContext: {profile: restricted}}]
statefulSets: [{image: a, securityContext: {profile: hardened}}]
jobs: [{image: a, securityContext: {profile: restricted}, podSecurity: {profile: restricted}}]
cronJobs: [{image: a, schedule: '@yearly', securityContext: {profile: hardened}, podSecurity: {profile: hardened}}]
pods: [{name: own, image: a, securityContext: {profile: restricted}}]";
    let _run = t.run(&crate::children::keeping(workloads));
    t.cr("Widget", "w", json!({}));
    assert_admitted(&t, 4, "the Katalog");
    t.exists("Pod", "own");
}

#[test]
fn the_pods_of_every_example_are_admitted() {
    let webhook = Webhook::start(|_| Answer::ok(""));
    let url = format!("--set=webhookUrl={}", webhook.url);
    let workloads = [
        ("chain", 3),
        ("migration", 2),
        ("notifier", 1),
        ("reloader", 1),
        ("remediation", 2),
        ("rotating-credential", 1),
        ("web-app", 2),
    ];
    for (name, count) in workloads {
        let (t, folder) = (restricted(Plane::shared()), example(name));
        let input = ["notifier", "remediation"].contains(&name).then_some(url.as_str());
        let _run = t
            .launch(&Launch::with(&[&[&folder, "--namespace=$NS", "--apply-cr"], input.as_slice()].concat()));
        assert_admitted(&t, count, name);
    }
    let t = restricted(Plane::bare());
    t.apply(&std::fs::read_to_string(example("cronjob-guardian/samples/cronjobs.yaml")).unwrap());
    assert_admitted(&t, 3, "cronjob-guardian");

    // The others say why not, or name no image and so make no Pod.
    for folder in std::fs::read_dir(example("")).unwrap().flatten().map(|entry| entry.path()) {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let samples = std::fs::read_dir(folder.join("samples")).into_iter().flatten().flatten();
        let mut files = samples.map(|entry| entry.path()).chain([folder.join("katalog.yaml")]);
        let has_image =
            files.any(|file| std::fs::read_to_string(file).is_ok_and(|text| text.contains("image:")));
        let is_tried = name == "cronjob-guardian" || workloads.iter().any(|(known, _)| *known == name);
        let readme = std::fs::read_to_string(folder.join("README.md")).unwrap_or_default();
        assert_eq!(has_image, is_tried || readme.contains("A `restricted` namespace refuses"), "{name}");
    }
}
