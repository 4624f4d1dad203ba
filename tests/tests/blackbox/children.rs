//! Helpers for the tests of children.

use orkestra_tests::*;

pub const FINALIZER: &str = "orkestra.orkspace.io/cleanup";

/// A Katalog for Widgets, given its `reconcile`.
pub fn reconciling(reconcile: &str) -> String {
    operator("Widget", &format!("reconcile:\n{}", indent(reconcile, 2)))
}

/// A Katalog for Widgets, given its `onReconcile`.
pub fn keeping(children: &str) -> String {
    reconciling(&format!("onReconcile:\n{}", indent(children, 2)))
}

/// Makes or changes the Widget `w`, and waits until it is ready.
#[track_caller]
pub fn settle(t: &Test<'_>, spec: Value) -> Value {
    t.cr("Widget", "w", spec);
    t.ready("Widget", "w")
}

/// Makes or changes the Widget `w`, and checks that it fails with these words.
#[track_caller]
pub fn fail(t: &Test<'_>, spec: Value, words: &[&str]) -> String {
    t.cr("Widget", "w", spec);
    let error = t.failed("Widget", "w");
    assert!(words.iter().all(|words| error.contains(&t.expand(words))), "{words:?} are not all in: {error}");
    error
}

/// Waits until a Widget is unready at its generation, with these words in the message.
#[track_caller]
pub fn awaits(t: &Test<'_>, name: &str, words: &str) -> Value {
    t.wait("Widget", name, |cr| {
        let ready = condition(cr, "Ready");
        cr["status"]["observedGeneration"] == cr["metadata"]["generation"]
            && ready["status"] == "False"
            && ready["message"].as_str().is_some_and(|message| message.contains(&t.expand(words)))
    })
}

/// The names of a kind's objects that the runtime made, sorted.
pub fn made(t: &Test<'_>, kind: &str) -> Vec<String> {
    let mut objects = t.list(kind);
    objects.retain(|object| object["metadata"]["labels"]["orkestra.orkspace.io/managed"] == "true");
    objects.iter().map(|object| object["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
pub fn uid(t: &Test<'_>, kind: &str, name: &str) -> Value {
    t.exists(kind, name)["metadata"]["uid"].take()
}

/// Ends a Job, on a plane without controllers.
#[track_caller]
pub fn finish_job(t: &Test<'_>, name: &str, succeeds: bool) {
    const TIME: &str = "2020-01-01T00:00:00Z";
    let types = t.plane.job_conditions(succeeds).iter();
    let conditions =
        Vec::from_iter(types.map(|name| json!({"type": name, "status": "True", "reason": "Test"})));
    t.exists("Job", name);
    t.patch_status(
        "Job",
        name,
        json!({"startTime": TIME, "completionTime": succeeds.then_some(TIME), "conditions": conditions}),
    );
}

/// Makes a Deployment ready at its generation, on a plane without controllers.
#[track_caller]
pub fn roll_out(t: &Test<'_>, name: &str) {
    let deployment = t.exists("Deployment", name);
    let count = &deployment["spec"]["replicas"];
    let status = json!({
        "observedGeneration": deployment["metadata"]["generation"],
        "replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count,
        "conditions": [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ],
    });
    t.patch_status("Deployment", name, status);
}

/// Runs a Katalog in the test's namespace and in `$NS-b` and `$NS-c`, which it makes.
pub fn run_wide<'a>(t: &Test<'a>, katalog: &str) -> Running<'a> {
    for name in ["$NS-b", "$NS-c"] {
        t.apply(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}"));
    }
    t.write("katalog.yaml", katalog);
    let run = t.launch(&Launch::with(&["--namespace", "$NS,$NS-b,$NS-c"]));
    run.started();
    run
}

/// Deletes an object with a `propagationPolicy`, and does not wait.
#[track_caller]
pub fn delete_with(t: &Test<'_>, kind: &str, name: &str, policy: &str) {
    let options = json!({"propagationPolicy": policy});
    t.plane.request(http::Method::DELETE, &t.path(kind, name), "application/json", &options).unwrap();
}

/// Changes the Katalog, and waits until the program has taken it up.
#[track_caller]
pub fn reload(t: &Test<'_>, run: &Running<'_>, katalog: &str) {
    let (reloads, starts) = (run.said("Reloaded").len(), run.said("started:").len());
    t.write("katalog.yaml", katalog);
    until("the reload", || run.said("Reloaded").len() > reloads && run.said("started:").len() > starts);
}

/// Waits for an Event of this reason about a CR, and returns its note.
#[track_caller]
pub fn warning(t: &Test<'_>, name: &str, reason: &str) -> String {
    eventually(&format!("the Warning {reason}"), || {
        let is_it = |event: &Value| event["reason"] == reason && event["type"] == "Warning";
        let event =
            t.events(name).into_iter().find(is_it).ok_or_else(|| json!(t.events(name)).to_string())?;
        Ok(event["note"].as_str().unwrap().to_owned())
    })
}

/// Backs these objects up, removes them, and makes them again in this order as Velero would: without their
/// uids, status, owner references and field managers.
#[track_caller]
pub fn restore(t: &Test<'_>, objects: &[(&str, &str)]) {
    let backup: Vec<_> = objects.iter().map(|(kind, name)| t.exists(kind, name)).collect();
    for (kind, name) in objects {
        if t.get(kind, name).is_some_and(|object| object["metadata"]["finalizers"].is_array()) {
            t.patch(kind, name, json!({"metadata": {"finalizers": null}}));
        }
        t.delete(kind, name);
        t.gone(kind, name);
    }
    for ((kind, name), mut object) in objects.iter().zip(backup) {
        let kept = ["name", "namespace", "labels", "annotations", "finalizers"];
        object["metadata"].as_object_mut().unwrap().retain(|key, _| kept.contains(&&**key));
        object.as_object_mut().unwrap().remove("status");
        if let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut) {
            spec.retain(|key, _| !key.starts_with("clusterIP"));
        }
        let path = t.path(kind, name);
        let path = format!("{}?fieldManager=velero", path.rsplit_once('/').unwrap().0);
        t.plane.request(http::Method::POST, &path, "application/json", &object).unwrap();
    }
}

/// How often the program has created the Job of this name.
pub fn runs(run: &Running<'_>, job: &str) -> usize {
    run.requests().iter().filter(|one| one.resource == "jobs" && one.name == job && one.code == 201).count()
}
