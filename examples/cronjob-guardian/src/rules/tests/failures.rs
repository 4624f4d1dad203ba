//! Causes, context and advice.

use super::*;
use crate::model::AlertContext;

fn context(alerting: &str, job_reason: &str, diagnostics: &Diagnostics) -> AlertContext {
    let mut world = World::new("@hourly", &format!("alerting: {{channelRefs: [{{name: ops}}], {alerting}}}"));
    let job = world.job("1m", Some(job_reason));
    world.record(&job, diagnostics).messages().remove(0).notification.context
}

fn waiting(reason: &str) -> Diagnostics {
    pod(&format!(
        "phase: Pending, containerStatuses: [{{name: main, state: {{waiting: {{reason: {reason}}}}}}}]"
    ))
}

#[test]
fn every_built_in_fix_can_match() {
    let unscheduled =
        Diagnostics { events: vec!["Warning FailedScheduling: 0/3 nodes".into()], ..ended(1, "Error") };
    let usual = "BackoffLimitExceeded";
    for (job_reason, diagnostics, reason, advice) in [
        (usual, ended(137, "OOMKilled"), "OOMKilled", "ran out of memory"),
        (usual, ended(137, "Error"), "Error", "SIGKILL"),
        (usual, ended(143, "Error"), "Error", "SIGTERM"),
        ("DeadlineExceeded", waiting("ErrImagePull"), "ImagePullBackOff", "cannot be pulled"),
        (usual, waiting("CrashLoopBackOff"), "CrashLoopBackOff", "keeps crashing"),
        (
            "DeadlineExceeded",
            waiting("CreateContainerConfigError"),
            "CreateContainerConfigError",
            "is in shop",
        ),
        ("DeadlineExceeded", Diagnostics::default(), "DeadlineExceeded", "activeDeadlineSeconds"),
        ("DeadlineExceeded", ended(143, "Error"), "DeadlineExceeded", "activeDeadlineSeconds"),
        (usual, Diagnostics::default(), usual, "no Pod is left"),
        (
            usual,
            pod(
                "phase: Failed, reason: Evicted, containerStatuses: [{name: main, state: {terminated: {exitCode: 137}}}]",
            ),
            "Evicted",
            "evicted",
        ),
        (usual, unscheduled, "Error", "No node"),
        (usual, ended(3, "Error"), "Error", "kubectl logs -n shop job/backup-1767571200"),
        (usual, ended(139, "Error"), "Error", "Exit code 139"),
    ] {
        let context = context("", job_reason, &diagnostics);
        assert_eq!(context.reason.unwrap(), reason);
        assert!(context.suggested_fix.as_ref().unwrap().contains(advice), "{:?}", context.suggested_fix);
    }
}

#[test]
fn own_patterns_need_all_their_criteria_and_replace_built_in_ones_by_name() {
    let mut diagnostics = ended(137, "OOMKilled");
    diagnostics.logs.insert("main".into(), "disk full".into());
    let fix = |patterns| {
        context(&format!("suggestedFixPatterns: [{patterns}]"), "x", &diagnostics).suggested_fix.unwrap()
    };
    assert_eq!(
        fix(
            "{name: a, priority: 101, suggestion: '{{.Name}} {{.Reason}}', match: {logPattern: 'disk f', reason: oomkilled}}"
        ),
        "backup OOMKilled"
    );
    assert!(
        fix("{name: a, priority: 101, suggestion: x, match: {logPattern: disk, exitCode: 1}}")
            .contains("ran out")
    );
    assert!(fix("{name: a, priority: 101, suggestion: x, match: {}}, {name: b, priority: 101, suggestion: x, match: {logPattern: '('}}").contains("ran out"));
    assert!(fix("{name: oom-killed, suggestion: x, match: {reason: OOMKilled}}").contains("SIGKILL"));
}

#[test]
fn an_alert_carries_all_context_by_default_and_each_switch_has_its_effect() {
    let mut diagnostics = pod("
        phase: Failed,
        initContainerStatuses: [{name: init, state: {terminated: {exitCode: 0, reason: Completed}}}],
        containerStatuses: [{name: main}, {name: side, state: {terminated: {exitCode: 2, reason: Error}}}]");
    diagnostics.events = vec!["Normal Pulled: busybox".into()];
    diagnostics.logs = yaml(r#"{init: "set up\n", main: "fine\n", side: "one\ntwo\nthree\n"}"#);
    let with = |include: &str| {
        context(&format!("includeContext: {{{include}}}"), "BackoffLimitExceeded", &diagnostics)
    };

    let all = context("", "BackoffLimitExceeded", &diagnostics);
    assert_eq!(
        (all.logs.unwrap(), &all.events, all.exit_code),
        ("one\ntwo\nthree".into(), &diagnostics.events, Some(2))
    );
    assert_eq!(
        all.pod_status.unwrap(),
        "Pod p is Failed; init: Completed, exit code 0; main: running; side: Error, exit code 2"
    );
    assert!(all.suggested_fix.is_some());
    assert_eq!(with("logLines: 2").logs.unwrap(), "two\nthree");
    assert_eq!(with("logContainerName: main").logs.unwrap(), "fine");
    assert_eq!(
        with("logLines: 1, includeInitContainerLogs: true").logs.unwrap(),
        "==> init <==\nset up\n==> side <==\nthree"
    );
    let none = with("logs: false, events: false, podStatus: false, suggestedFixes: false");
    assert_eq!((none.logs, none.events.len(), none.pod_status, none.suggested_fix), (None, 0, None, None));
}

#[test]
fn a_job_that_cannot_start_is_a_failure_after_a_while_and_a_slow_one_is_not() {
    let unscheduled =
        "phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]";
    for (diagnostics, reason) in [
        (waiting("ErrImagePull"), Some("ImagePullBackOff")),
        (waiting("ContainerCreating"), Some("Pending")),
        (pod(unscheduled), Some("Unschedulable")),
        (Diagnostics::default(), Some("NoPodCreated")),
        (pod("phase: Pending, initContainerStatuses: [{name: init, state: {running: {}}}]"), None),
        (pod("phase: Running"), None),
        (
            pod(
                "phase: Running, containerStatuses: [{name: main, state: {waiting: {reason: CrashLoopBackOff}}}]",
            ),
            None,
        ),
    ] {
        let mut world = World::new("@hourly", OPS);
        let job = yaml(&format!("{{metadata: {{name: j}}, status: {{startTime: '{START}'}}}}"));
        world.running = vec![RunningJob {
            job: Arc::new(job),
            pods: diagnostics.pod.into_iter().map(Arc::new).collect(),
        }];
        assert_eq!(world.wait("4m59s").open(), NONE);
        let sent: Vec<_> = world
            .wait("1s")
            .wait("1m")
            .messages()
            .into_iter()
            .map(|one| one.notification.context.reason)
            .collect();
        assert_eq!(sent, Vec::from_iter(reason.map(|reason| Some(reason.to_owned()))));
        world.running.clear();
        assert_eq!(world.evaluate().sent(), NONE);
        assert_eq!(world.succeed("1s").open(), NONE);
    }
}

fn podless(status: &str) -> Vec<RunningJob> {
    let job = format!("{{metadata: {{name: j, creationTimestamp: '{START}'}}, status: {{{status}}}}}");
    vec![RunningJob { job: Arc::new(yaml(&job)), pods: Vec::new() }]
}

#[test]
fn a_stuck_job_is_resolved_once_a_later_one_succeeds() {
    let mut world = World::new("@hourly", "");
    world.running = podless("");
    assert_eq!(world.wait("1h").open(), ["JobFailed"]);
    assert_eq!(world.succeed("1m").wait("5h").open(), NONE);
}

#[test]
fn a_job_whose_pod_has_ended_and_is_not_yet_counted_is_not_stuck() {
    let mut world = World::new("@hourly", "");
    world.running = podless("uncountedTerminatedPods: {succeeded: [uid]}");
    assert_eq!(world.wait("1h").open(), NONE);
}
