//! `runtime.rollout`: a changed Katalog reaches existing CRs in waves.

use std::collections::{BTreeMap, BTreeSet};

use orkestra_tests::*;

use crate::on_call::annotate;

fn katalog(image: &str, rollout: &str) -> String {
    let deployment = format!("{{name: '{{{{ .metadata.name }}}}', image: {image}}}");
    let blocks = format!(
        "runtime: {{rollout: {rollout}}}\nreconcile: {{onReconcile: {{deployments: [{deployment}]}}}}"
    );
    operator("Widget", &blocks)
}

fn change(t: &Test<'_>, run: &mut Running<'_>, katalog: &str) {
    t.write("katalog.yaml", katalog);
    run.restart();
}

fn name_of(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().to_owned()
}

/// Plays the Deployment controller once: the image `broken` never rolls out, and `slow` stays as it is. Returns
/// the names by their image.
fn roll_out(t: &Test<'_>) -> BTreeMap<String, BTreeSet<String>> {
    let mut by_image = BTreeMap::<_, BTreeSet<_>>::new();
    for deployment in t.list("Deployment") {
        let image = deployment["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap();
        let generation = &deployment["metadata"]["generation"];
        if deployment["status"]["observedGeneration"] != *generation && image != "slow" {
            let (ready, holds, reason) = match image {
                "broken" => (0, "False", "ProgressDeadlineExceeded"),
                _ => (1, "True", "NewReplicaSetAvailable"),
            };
            let status = json!({
                "observedGeneration": generation, "replicas": 1, "updatedReplicas": 1,
                "readyReplicas": ready, "availableReplicas": ready,
                "conditions": [{"type": "Available", "status": holds}, {"type": "Progressing", "status": holds, "reason": reason}],
            });
            t.patch_status("Deployment", &name_of(&deployment), status);
        }
        by_image.entry(image.to_owned()).or_default().insert(name_of(&deployment));
    }
    by_image
}

fn count(t: &Test<'_>, name: &str, reason: &str) -> usize {
    t.list("Widget").iter().filter(|cr| condition(cr, name)["reason"] == reason).count()
}

/// Waits until all CRs are ready with this image. `check` sees every state on the way.
#[track_caller]
fn all_reach(t: &Test<'_>, crs: usize, image: &str, check: impl Fn(&BTreeMap<String, BTreeSet<String>>)) {
    until(&format!("every CR to have {image}"), || {
        let by_image = roll_out(t);
        check(&by_image);
        let is_done =
            |cr: &&Value| condition(cr, "Ready")["status"] == "True" && condition(cr, "RollingOut").is_null();
        by_image.get(image).map(BTreeSet::len) == Some(crs)
            && t.list("Widget").iter().filter(is_done).count() == crs
    });
}

#[track_caller]
fn halts_with(t: &Test<'_>, pending: usize) -> BTreeSet<String> {
    until("the rollout to halt", || {
        roll_out(t);
        count(t, "RollingOut", "Halted") == pending
    });
    roll_out(t).remove("broken").unwrap_or_default()
}

#[test]
fn a_broken_image_takes_down_one_wave_of_200_crs_and_the_fix_reaches_all() {
    const CRS: usize = 200;
    let (t, tenth) = (Test::bare(), "{maxUnavailable: 10%}");
    let mut run = t.run(&katalog("good", tenth));
    (0..CRS).for_each(|number| drop(t.cr("Widget", &format!("w{number}"), json!({}))));
    all_reach(&t, CRS, "good", |_| {});

    change(&t, &mut run, &katalog("broken", tenth));
    let wave = halts_with(&t, 180);
    assert_eq!(wave.len(), 20);
    until("the wave to fail", || count(&t, "Ready", "ChildFailed") == 20);
    let metrics = run.get("/metrics").text;
    for (state, crs) in [("failed", 20), ("pending", 180), ("updated", 0)] {
        let mut series = metrics.lines().filter(|line| line.starts_with("orkestra_rollout_resources{"));
        assert!(series.any(|line| line.ends_with(&format!("state=\"{state}\"}} {crs}"))), "{metrics}");
    }

    // A restart neither goes on nor rewrites anything.
    run.assert_quiet(&t, "Widget", "w99");

    change(&t, &mut run, &katalog("fixed", tenth));
    all_reach(&t, CRS, "fixed", |by_image| {
        assert!(by_image.get("broken").is_none_or(|it| it.is_subset(&wave)))
    });
}

#[test]
fn canaries_go_first_an_edit_goes_ahead_and_going_back_mends_at_once() {
    let (t, rollout) = (Test::bare(), "{maxUnavailable: 2, canary: {matchLabels: {ring: first}}}");
    // The rollout is turned on by the same change that it is to stage.
    let mut run = t.run(&katalog("good", "null"));
    ["a", "b", "c", "d", "e"].iter().for_each(|name| drop(t.cr("Widget", name, json!({}))));
    t.patch("Widget", "e", json!({"metadata": {"labels": {"ring": "first"}}}));
    all_reach(&t, 5, "good", |_| {});
    change(&t, &mut run, &katalog("broken", rollout));
    assert_eq!(halts_with(&t, 4), ["e".to_owned()].into());
    let shown = run.get("/katalog/widget").json()["rollout"].take();
    assert_eq!([&shown["pending"], &shown["awaitedCrs"]], [&json!(4), &json!([t.expand("$NS/e")])]);
    let explained = crate::diff::inspect_as(&t, true, &["explain", "Widget/a", "-n", "$NS"]).stdout;
    assert!(explained.contains("is halted, because CRs that have got it are failing"), "{explained}");
    let (browser, notice) = (Browser::open(&run.url()), "section[aria-label='A rollout is halted']");
    assert!(browser.shows(notice, "1 failed, 4 pending").contains(&t.expand("It waits for $NS/e")));
    assert_eq!(browser.errors(), [""; 0]);
    drop(browser);

    // A second attempt that is broken too puts no other CR at risk.
    change(&t, &mut run, &katalog("slow", rollout));
    until("the canary to get it", || {
        roll_out(&t).contains_key("slow") && count(&t, "RollingOut", "Pending") == 4
    });
    t.cr("Widget", "b", json!({"edited": true}));
    t.cr("Widget", "new", json!({}));
    until("an edited and a new CR to get it", || roll_out(&t)["slow"].len() == 3);
    assert_eq!(roll_out(&t)["good"].len(), 3);

    change(&t, &mut run, &katalog("good", rollout));
    all_reach(&t, 6, "good", |_| {});
}

#[test]
fn a_cr_that_was_broken_before_or_is_paused_holds_up_no_other() {
    let (t, one) = (Test::bare(), "{maxUnavailable: 1}");
    let own_image = |default: &str| katalog(&format!("'{{{{ .spec.image | default \"{default}\" }}}}'"), one);
    let mut run = t.run(&own_image("good"));
    t.cr("Widget", "a", json!({"image": "broken"}));
    ["b", "c", "d"].iter().for_each(|name| drop(t.cr("Widget", name, json!({}))));
    until("all to settle", || {
        roll_out(&t);
        [count(&t, "Ready", "ReconcileSucceeded"), count(&t, "Ready", "ChildFailed")] == [3, 1]
    });
    change(&t, &mut run, &own_image("better"));
    until("the others to get it", || {
        roll_out(&t).get("better").is_some_and(|all| all.len() == 3)
            && t.list("Widget").iter().all(|cr| condition(cr, "RollingOut").is_null())
    });

    change(&t, &mut run, &own_image("broken"));
    assert_eq!(halts_with(&t, 3), ["a", "b"].map(String::from).into());
    annotate(&t, "b", "paused", Some("true"));
    until("the next wave", || roll_out(&t)["broken"].contains("c"));
    assert_eq!(halts_with(&t, 2).len(), 3);
}

#[test]
fn a_cr_that_fails_after_it_was_ready_halts_the_rollout() {
    let (t, rollout) = (Test::bare(), "{maxUnavailable: 1, minReady: 1h}");
    let mut run = t.run(&katalog("good", rollout));
    ["a", "b"].iter().for_each(|name| drop(t.cr("Widget", name, json!({}))));
    all_reach(&t, 2, "good", |_| {});
    change(&t, &mut run, &katalog("crashes", rollout));
    until("the first wave to be ready", || {
        roll_out(&t).contains_key("crashes") && run.get("/katalog/widget").json()["rollout"]["updated"] == 1
    });
    let stalled = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    t.patch_status("Deployment", "a", json!({"conditions": [stalled]}));
    halts_with(&t, 1);

    change(&t, &mut run, &katalog("fixed", "{maxUnavailable: 1, minReady: 1s}"));
    all_reach(&t, 2, "fixed", |by_image| {
        assert!(!by_image.contains_key("crashes") || by_image.contains_key("good"));
    });
}

#[test]
fn a_cr_that_was_created_broken_during_a_rollout_is_mended_at_once() {
    let (t, rollout) = (Test::bare(), "{maxUnavailable: 1, minReady: 1h}");
    let mut run = t.run(&katalog("good", rollout));
    ["a", "b"].iter().for_each(|name| drop(t.cr("Widget", name, json!({}))));
    all_reach(&t, 2, "good", |_| {});
    change(&t, &mut run, &katalog("broken", rollout));
    halts_with(&t, 1);
    t.cr("Widget", "new", json!({}));
    until("it to fail", || roll_out(&t)["broken"].len() == 2 && count(&t, "Ready", "ChildFailed") == 2);
    change(&t, &mut run, &katalog("good", rollout));
    all_reach(&t, 3, "good", |_| {});
}

#[test]
fn a_stateful_set_whose_pods_have_not_tried_the_change_proves_nothing() {
    let t = Test::live();
    let databases = |image| katalog(image, "{maxUnavailable: 1}").replace("deployments", "statefulSets");
    let image =
        |name| t.exists("StatefulSet", name)["spec"]["template"]["spec"]["containers"][0]["image"].take();
    let mut run = t.run(&databases("old"));
    for name in ["a", "b"] {
        t.cr("Widget", name, json!({}));
        t.ready("Widget", name);
    }
    change(&t, &mut run, &databases("new"));
    t.wait("Widget", "a", |cr| {
        condition(cr, "Ready")["status"] == "True"
            && condition(cr, "RollingOut")["message"]
                .to_string()
                .contains("delete the old Pods of StatefulSet")
    });
    assert_eq!([image("a"), image("b")], ["new", "old"]);
    t.delete("Pod", "a-0");
    until("the next wave", || image("b") == "new");
}

#[test]
fn a_patch_that_breaks_its_object_stops_at_the_first_wave() {
    let t = Test::bare();
    let patches = |image: &str| {
        let blocks = "
runtime: {rollout: {maxUnavailable: 1}}
reconcile:
  onReconcile:
    patches:
      - apiVersion: apps/v1
        kind: Deployment
        name: '{{ .metadata.name }}'
        forceConflict: true
        apply: {spec: {template: {spec: {containers: [{name: app, image: IMAGE}]}}}}";
        operator("Widget", &blocks.replace("IMAGE", image))
    };
    let mut run = t.run(&patches("good"));
    for name in ["a", "b", "c"] {
        let pod = json!({"metadata": {"labels": {"a": name}}, "spec": {"containers": [{"name": "app", "image": "own"}]}});
        let spec = json!({"selector": {"matchLabels": {"a": name}}, "template": pod});
        t.put(
            &json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}),
        )
        .unwrap();
        t.cr("Widget", name, json!({}));
    }
    all_reach(&t, 3, "good", |_| {});

    change(&t, &mut run, &patches("broken"));
    assert_eq!(halts_with(&t, 2), BTreeSet::from(["a".to_owned()]));
    let cr = t.exists("Widget", "a");
    assert!(
        condition(&cr, "RollingOut")["message"].to_string().contains("an object that it patches"),
        "{cr}"
    );

    change(&t, &mut run, &patches("fixed"));
    all_reach(&t, 3, "fixed", |_| {});
}
