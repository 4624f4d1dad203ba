//! A Job runs once, whoever removes it.

use orkestra_tests::*;

use crate::children::*;

const RECORD: &str = "orkestra.orkspace.io/record";

fn migrating(annotations: &str) -> String {
    let job = format!(
        "{{id: migrate, apiVersion: batch/v1, kind: Job, metadata: {{name: 'migrate-{{{{ .spec.n }}}}', annotations: {{{annotations}}}}},
     spec: {{ttlSecondsAfterFinished: 0, backoffLimit: 0, template: {{spec: {{restartPolicy: Never, containers: [{{name: a, image: a}}]}}}}}}}}"
    );
    let after = "{name: after, when: [{field: children.migrate.status.succeeded, equals: 1}]}";
    keeping(&format!("custom:\n  - {job}\nconfigMaps: [{after}]"))
}

#[test]
fn a_job_that_its_ttl_removes_has_run_for_good() {
    let t = Test::live();
    let mut run = t.run(&migrating(""));
    for n in [1, 2, 1] {
        settle(&t, json!({"n": n}));
        t.gone("Job", &format!("migrate-{n}"));
        t.exists("ConfigMap", "after");
    }
    let after = uid(&t, "ConfigMap", "after");
    run.assert_quiet(&t, "Widget", "w");
    assert_eq!(uid(&t, "ConfigMap", "after"), after, "`.children` still shows the Job's success");

    t.patch("Widget", "w", json!({"metadata": {"annotations": {RECORD: null}}}));
    t.wait("Widget", "w", |cr| cr["metadata"]["annotations"][RECORD].is_string());
    run.stop();
    restore(&t, &[("ConfigMap", "after"), ("Widget", "w")]);
    run.restart();
    t.ready("Widget", "w");
    assert_eq!([runs(&run, "migrate-1"), runs(&run, "migrate-2")], [1, 1]);
}

#[test]
fn a_ttl_waits_until_the_outcome_is_recorded() {
    let t = Test::live();
    let mut run = t.run(&migrating("orkestra.orkspace.io/dev: skip"));
    t.cr("Widget", "w", json!({"n": 1}));
    awaits(&t, "w", "has not completed");
    run.stop();
    let pod = eventually("the Pod", || t.list("Pod").pop().ok_or_else(String::new));
    t.patch_status("Pod", pod["metadata"]["name"].as_str().unwrap(), json!({"phase": "Succeeded"}));
    t.wait("Job", "migrate-1", |job| condition(job, "Complete")["status"] == "True");
    stays("the Job is there", || t.get("Job", "migrate-1").is_some());
    run.restart();
    t.ready("Widget", "w");
    t.gone("Job", "migrate-1");
    assert_eq!(runs(&run, "migrate-1"), 1);
}

#[test]
fn a_failed_job_is_not_retried_by_its_ttl() {
    let t = Test::live();
    let mut run = t.run(&migrating("orkestra.orkspace.io/dev: fail"));
    t.cr("Widget", "w", json!({"n": 1}));
    awaits(&t, "w", "annotate the CR with orkestra.orkspace.io/retry=migrate-1");
    t.gone("Job", "migrate-1");
    run.assert_quiet(&t, "Widget", "w");
    assert_eq!(runs(&run, "migrate-1"), 1);

    reload(&t, &run, &migrating(""));
    t.patch("Widget", "w", json!({"metadata": {"annotations": {"orkestra.orkspace.io/retry": "migrate-1"}}}));
    assert!(t.ready("Widget", "w")["metadata"]["annotations"]["orkestra.orkspace.io/retry"].is_null());
    assert_eq!(runs(&run, "migrate-1"), 2);
}

#[test]
fn a_person_can_retry_any_job_but_one_that_has_succeeded() {
    let t = Test::bare();
    let mut run = t.run(&keeping("jobs: [{name: job, image: a}]"));
    let replaced = |old: Value| t.wait("Job", "job", |job| job["metadata"]["uid"] != old);
    t.cr("Widget", "w", json!({}));
    awaits(&t, "w", "has not completed");
    let running = uid(&t, "Job", "job");
    t.delete("Job", "job");
    replaced(running);

    for is_running in [true, false] {
        finish_job(&t, "job", false);
        t.reaches("Widget", "w", "ChildFailed");
        let failed = uid(&t, "Job", "job");
        if !is_running {
            run.stop();
        }
        t.delete("Job", "job");
        if !is_running {
            run.restart();
        }
        replaced(failed);
        awaits(&t, "w", "has not completed");
    }

    // It may have succeeded, for all that the runtime knows.
    run.stop();
    t.delete("Job", "job");
    run.restart();
    awaits(&t, "w", "its outcome is unknown");
    t.patch("Widget", "w", json!({"metadata": {"annotations": {"orkestra.orkspace.io/retry": "job"}}}));
    awaits(&t, "w", "has not completed");

    // No reconcile sees it between its success and its removal.
    run.send("STOP");
    finish_job(&t, "job", true);
    t.delete("Job", "job");
    run.send("CONT");
    t.ready("Widget", "w");
    run.assert_quiet(&t, "Widget", "w");
    assert_eq!((t.get("Job", "job"), runs(&run, "job")), (None, 5));
}

#[test]
fn a_clean_up_job_that_has_succeeded_is_not_run_again() {
    let t = Test::bare();
    let mut run = t.run(&reconciling("onDelete: {jobs: [{name: backup, image: a}, {name: drop, image: a}]}"));
    settle(&t, json!({}));
    t.delete("Widget", "w");
    finish_job(&t, "backup", true);
    awaits(&t, "w", "deleting: Job $NS/drop");
    run.stop();
    t.delete("Job", "backup");
    run.restart();
    finish_job(&t, "drop", true);
    t.gone("Widget", "w");
    assert_eq!(runs(&run, "backup"), 1);
}

#[test]
fn a_typed_reconciler_still_sees_the_job_that_was_deleted() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", "reconcile: {default: false, managedResources: [{kind: Job}]}\nemit: {status: {fields: [{path: done, value: '{{ jobSucceeded .children.job }}'}]}}"));
    let mut run = t.launch(&Launch::typed("widget"));
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": {"template": pod}});
    t.cr("Widget", "w", json!({"children": [job]}));
    finish_job(&t, "job", true);
    t.patch_status("Job", "job", json!({"succeeded": 1}));
    t.wait("Widget", "w", |cr| cr["status"]["done"] == "true");
    t.delete("Job", "job");
    run.assert_quiet(&t, "Widget", "w");
    assert_eq!((&t.ready("Widget", "w")["status"]["done"], runs(&run, "job")), (&json!("true"), 1));
}

#[test]
fn a_damaged_record_is_an_error_and_no_reason_to_run_again() {
    let t = Test::bare();
    let run = t.run(&keeping("jobs: [{name: job, image: a}]"));
    t.cr("Widget", "w", json!({}));
    finish_job(&t, "job", true);
    t.ready("Widget", "w");
    t.patch("Widget", "w", json!({"metadata": {"annotations": {RECORD: "{"}}}));
    t.delete("Job", "job");
    awaits(&t, "w", "the annotation orkestra.orkspace.io/record cannot be read");
    t.patch("Widget", "w", json!({"metadata": {"annotations": {RECORD: null}}}));
    t.ready("Widget", "w");
    assert_eq!(runs(&run, "job"), 1);
}
