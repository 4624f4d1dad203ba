//! A Job with `forEach` over `pending` handles its Event by succeeding.

use orkestra_tests::*;

use crate::children::{finish_job, runs, uid};
use crate::signals::post;
use crate::subscribers::*;

/// A Gadget operator with these keys in its subscription. Each Job has the name of its Event.
fn fixing(keys: &str) -> String {
    let operator_box = "
observe: {events: {seen: {reason: Happened, KEYS}}}
reconcile:
  onReconcile:
    jobs:
      - name: '{{ .event.message }}'
        forEach: {field: .events.seen.pending, as: event}
        when: [{field: .event.message, notSuffix: unwanted}]
        image: 'fix:{{ .event.name }}'";
    operator("Gadget", &operator_box.replace("KEYS", keys))
}

/// Waits until these are all the Jobs, and checks that another reconcile leaves it so.
#[track_caller]
fn jobs_are(t: &Test<'_>, run: &Running<'_>, expected: &[&str]) {
    eventually(&format!("the Jobs {expected:?}"), || {
        let jobs = names(&t.list("Job"));
        if jobs == expected { Ok(()) } else { Err(format!("{jobs:?}")) }
    });
    run.nudge(t, "Gadget", "g");
    assert_eq!(names(&t.list("Job")), expected);
}

#[test]
fn a_failed_job_stays_and_is_reported_until_its_event_is_replayed_or_dismissed() {
    let t = Test::bare();
    let mut run = subscribe(&t, &fixing(""));
    let ids = happen(&t, &["a-1", "a-2"]);
    finish_job(&t, "a-1", false);
    finish_job(&t, "a-2", true);
    undelivered(&t, "SetAside", &ids[..1]);
    expire(&t, "Happened");
    run.restart();
    jobs_are(&t, &run, &["a-1", "a-2"]);
    t.reaches("Gadget", "g", "ChildFailed");

    let failed = uid(&t, "Job", "a-1");
    order(&t, "replay", &ids[0]);
    t.wait("Job", "a-1", |job| job["metadata"]["uid"] != failed);
    finish_job(&t, "a-1", true);
    all_clear(&t);

    happen(&t, &["b-1"]);
    finish_job(&t, "b-1", false);
    t.reaches("Gadget", "g", "ChildFailed");
    order(&t, "dismiss", "all");
    all_clear(&t);
    run.assert_quiet(&t, "Gadget", "g");
    assert_eq!(["a-1", "a-2", "b-1"].map(|job| runs(&run, job)), [2, 1, 1]);
}

#[test]
fn a_hung_job_blocks_only_its_subject_and_one_of_the_running_jobs() {
    let t = Test::bare();
    let mut run =
        subscribe(&t, &fixing("maxRunningJobs: 2, successfulJobsHistoryLimit: 1, failedJobsHistoryLimit: 1"));
    let ids = happen(&t, &["a-1", "a-unwanted", "a-2", "b-1", "c-1", "d-1", "e-1"]);
    jobs_are(&t, &run, &["a-1", "b-1"]);
    await_copies(&t, &ids[3..]);
    expire(&t, "Happened");

    finish_job(&t, "b-1", true);
    jobs_are(&t, &run, &["a-1", "b-1", "c-1"]);
    run.signal("KILL");
    finish_job(&t, "c-1", true);
    run.restart();
    jobs_are(&t, &run, &["a-1", "c-1", "d-1"]);
    finish_job(&t, "d-1", false);
    finish_job(&t, "e-1", false);
    jobs_are(&t, &run, &["a-1", "c-1", "e-1"]);

    // A Job that is deleted before it has finished runs again.
    let hung = uid(&t, "Job", "a-1");
    t.delete("Job", "a-1");
    t.wait("Job", "a-1", |job| job["metadata"]["uid"] != hung);
    finish_job(&t, "a-1", true);
    t.exists("Job", "a-2");
    let jobs = ["a-1", "a-unwanted", "b-1", "c-1", "d-1", "e-1"];
    assert_eq!(jobs.map(|job| runs(&run, job)), [2, 0, 1, 1, 1, 1]);
}

#[test]
fn five_jobs_run_at_once_and_three_that_succeeded_stay() {
    let t = Test::bare();
    let run = subscribe(&t, &fixing(""));
    let all = ["a", "b", "c", "d", "e", "f"];
    happen(&t, &all);
    jobs_are(&t, &run, &all[..5]);
    all.iter().for_each(|job| finish_job(&t, job, true));
    all_clear(&t);
    jobs_are(&t, &run, &all[3..]);
}

#[test]
fn a_later_job_of_the_same_name_replaces_the_earlier_once_that_has_finished() {
    let t = Test::bare();
    let run = subscribe(&t, &fixing("").replace("name: '{{ .event.message }}'", "name: same"));
    happen(&t, &["a", "b"]);
    for image in ["fix:a", "fix:b"] {
        let is_it = |job: &Value| job["spec"]["template"]["spec"]["containers"][0]["image"] == image;
        t.wait("Job", "same", is_it);
        run.nudge(&t, "Gadget", "g");
        assert!(is_it(&t.exists("Job", "same")));
        finish_job(&t, "same", true);
    }
    all_clear(&t);
    assert_eq!(runs(&run, "same"), 2);
}

#[test]
fn a_job_that_its_ttl_removes_has_handled_its_event() {
    let t = Test::live();
    let operator_box = "
observe: {events: {seen: {reason: Happened}}}
reconcile:
  onReconcile:
    custom:
      - forEach: {field: .events.seen.pending, as: event}
        apiVersion: batch/v1
        kind: Job
        metadata: {name: '{{ .event.message }}'}
        spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}";
    let mut run = subscribe(&t, &operator("Gadget", operator_box));
    happen(&t, &["a-1", "a-2"]);
    until("the second Job", || runs(&run, "a-2") > 0);
    jobs_are(&t, &run, &[]);
    all_clear(&t);
    run.assert_quiet(&t, "Gadget", "g");
    assert_eq!(["a-1", "a-2"].map(|job| runs(&run, job)), [1, 1]);
}

#[test]
fn another_crs_job_of_the_same_name_handles_nothing() {
    let t = Test::bare();
    let _run = subscribe(&t, &fixing(""));
    t.cr("Gadget", "h", json!({}));
    t.ready("Gadget", "h");
    happen(&t, &["a-1"]);
    let owner = t.exists("Job", "a-1")["metadata"]["ownerReferences"][0]["name"].take();
    finish_job(&t, "a-1", true);
    let (winner, loser) = if owner == "g" { ("g", "h") } else { ("h", "g") };
    assert!(t.failed("Gadget", loser).contains("put the CR's name and the Event's id into its name"));
    t.ready("Gadget", winner);

    // The Event is still pending there.
    t.delete("Job", "a-1");
    t.wait("Job", "a-1", |job| job["metadata"]["ownerReferences"][0]["name"] == loser);
}

#[test]
fn a_job_whose_name_another_declaration_is_using_waits_for_its_turn() {
    let t = Test::bare();
    let operator_box = "
observe: {events: {first: {reason: Other}, second: {reason: Happened}}}
reconcile:
  onReconcile:
    jobs:
      - {name: fix, image: first, forEach: {field: .events.first.pending}, activeDeadlineSeconds: 60}
      - {name: fix, image: second, forEach: {field: .events.second.pending}}";
    let run = subscribe(&t, &operator("Gadget", operator_box));
    let image = |job: &Value| job["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    happen(&t, &["a-1"]);
    t.exists("Job", "fix");
    post(&t, "a-2", json!({"reason": "Other"}));
    t.wait("Gadget", "g", |cr| {
        json!(condition(cr, "Ready")).to_string().contains("waits for the earlier Job")
    });
    assert_eq!(image(&t.exists("Job", "fix")), "second");
    finish_job(&t, "fix", true);
    assert_eq!(t.wait("Job", "fix", |job| image(job) == "first")["spec"]["activeDeadlineSeconds"], 60);
    finish_job(&t, "fix", true);
    all_clear(&t);
    assert_eq!(runs(&run, "fix"), 2);
}

#[test]
fn a_job_that_succeeds_after_the_retention_ends_the_report() {
    let t = Test::bare();
    let _run = subscribe(&t, &fixing("retention: 2s"));
    undelivered(&t, "SetAside", &happen(&t, &["a-1"]));
    finish_job(&t, "a-1", true);
    all_clear(&t);
}
