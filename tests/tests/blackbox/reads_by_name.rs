//! Many reads by name share a watch, as far as the account's permissions allow.

use orkestra_tests::*;

/// More than get a watch of their own.
const READERS: usize = 30;

fn reader(name: &str) -> String {
    let cross = format!("[{{as: secret, apiVersion: v1, kind: Secret, selector: {{name: '{name}'}}}}]");
    let field = "{path: seen, value: '{{ .cross.secret.labels.version | default `none` }}'}";
    operator("Widget", &format!("observe: {{cross: {cross}}}\nemit: {{status: {{fields: [{field}]}}}}"))
        .replace("kind: Widget", "kind: Widget, plural: widgets")
}

fn put_secret(t: &Test<'_>, key: &str, version: &str) {
    let (namespace, name) = key.split_once('/').unwrap();
    let metadata = format!("{{name: {name}, namespace: {namespace}, labels: {{version: {version}}}}}");
    t.apply(&format!("{{apiVersion: v1, kind: Secret, metadata: {metadata}}}"));
}

fn sees(t: &Test<'_>, key: &str, version: &str) {
    t.wait("Widget", key, |cr| cr["status"]["seen"] == version);
}

/// Makes a CR for each key, and has the Secret of the last one created, changed and deleted. Returns the watches of
/// Secrets.
fn follow_last(t: &Test<'_>, run: &Running<'_>, key: impl Fn(usize) -> String) -> usize {
    for key in (0..READERS).map(&key) {
        t.cr("Widget", &key, json!({}));
        sees(t, &key, "none");
    }
    let last = &key(READERS - 1);
    for version in ["first", "second"] {
        put_secret(t, last, version);
        sees(t, last, version);
    }
    t.delete("Secret", last);
    sees(t, last, "none");
    assert_eq!(run.forbidden(), [""; 0]);
    run.requests().iter().filter(|it| it.verb == "watch" && it.resource == "secrets").count()
}

fn own_name(at: usize) -> String {
    format!("$NS/r{at}")
}

#[test]
fn one_name_in_many_namespaces_shares_a_watch_under_a_rule_for_that_name() {
    let plane = Plane::start(orkestra_local::Options {
        controller_manager: false,
        kubelet: false,
        ..Default::default()
    });
    let t = Test::on(&plane);
    t.write("katalog.yaml", &reader("login"));
    (0..READERS)
        .for_each(|at| t.apply(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: n{at}}}}}")));
    let manifests = Account::manifests(&t, &[]);
    assert!(Account::granted(&manifests).contains(&"watch secrets named login".to_owned()));
    let run = t.launch(&Account::with(&t, &manifests).launch(&[]));
    run.started();
    assert_eq!(follow_last(&t, &run, |at| format!("n{at}/login")), 22);
}

#[test]
fn many_names_share_a_watch_of_their_namespace_and_no_other_secret_is_read() {
    let t = Test::bare();
    t.write("katalog.yaml", &reader("{{ .metadata.name }}"));
    let run = t.launch(&Account::generated(&t, &["--namespace", "$NS"]).launch(&["--namespace", "$NS"]));
    run.started();
    assert_eq!(follow_last(&t, &run, own_name), 22);
    let before = run.reads_and_writes().len();
    put_secret(&t, "$NS/unread", "first");
    put_secret(&t, &own_name(READERS - 2), "first");
    sees(&t, &own_name(READERS - 2), "first");
    let lists = run.reads_and_writes().split_off(before).into_iter().filter(|it| it.verb == "list");
    assert_eq!(Vec::from_iter(lists.map(|it| it.name)), [format!("r{}", READERS - 2)]);
}

#[test]
fn an_account_that_may_read_only_each_name_gets_a_watch_for_each() {
    let t = Test::bare();
    t.write("katalog.yaml", &reader("{{ .metadata.name }}"));
    let mut manifests = Account::manifests(&t, &["--namespace", "$NS"]);
    for rule in manifests.iter_mut().filter_map(|it| it.get_mut("rules")?.as_array_mut()).flatten() {
        if rule["resources"] == json!(["secrets"]) {
            rule["resourceNames"] = (0..READERS).map(|at| format!("r{at}")).collect();
        }
    }
    let run = t.launch(&Account::with(&t, &manifests).launch(&["--namespace", "$NS"]));
    run.started();
    assert_eq!(follow_last(&t, &run, own_name), READERS);
}

#[test]
fn a_change_that_the_shared_watch_has_missed_is_found() {
    let plane = Plane::forgetful();
    let t = Test::on(&plane);
    let mut run = t.run(&reader("{{ .metadata.name }}"));
    follow_last(&t, &run, own_name);
    run.send("STOP");
    plane.restart();
    put_secret(&t, &own_name(READERS - 1), "missed");
    plane.expire_history();
    plane.restart();
    run.send("CONT");
    sees(&t, &own_name(READERS - 1), "missed");
}
