//! The adapters of `orkestra scan`: their mistakes and their verdicts, without a cluster.

use orkestra_cli::scan::adapter::Adapters;
use orkestra_cli::scan::health::Assessment;
use orkestra_cli::scan::report::KindCounter;
use orkestra_core::ApiError;
use orkestra_core::schema::TypeRef;
use orkestra_katalog::model::adapter::Health;
use orkestra_tests::{Output, Value, json, orkestra, repository, yaml};

const QUEUE: &str = "metadata: {name: Broker}
spec:
  kinds:
    - group: example.com
      kind: Queue
      plural: queues
      rules:
        - state: unhealthy
          when: [{field: status.phase, notEquals: Up}]
          reasonField: status.phase
";

fn print_role(adapters: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.yaml"), adapters).unwrap();
    orkestra(folder.path(), &["scan", "--print-rbac", "--adapters", "a.yaml"])
}

fn verdict(adapters: &str, kind: &str, object: Value) -> Assessment {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, adapters).unwrap();
    let Adapters { all, diagnostics, .. } = Adapters::load(&[file.path().to_owned()]);
    assert_eq!(diagnostics, []);
    let kind = all.iter().flat_map(|adapter| &adapter.kinds).find(|one| one.name.name == kind).unwrap();
    kind.check.as_ref().unwrap().assess(object)
}

#[test]
fn a_mistake_is_an_error_with_its_position() {
    for (right, wrong, position, words) in [
        ("when:", "wen:", "9:11", "did you mean `when`"),
        ("unhealthy", "unhelthy", "8:18", "did you mean `unhealthy`"),
        ("notEquals: Up", "regex: '('", "9:47", "not a regular expression"),
        ("notEquals: Up", "operator: unique", "9:50", "sees only one"),
        ("field: status.phase", "field: children.job", "9:26", "sees only the object"),
        ("[{field: status.phase, notEquals: Up}]", "[]", "8:11", "no `when`"),
        ("Field: status.phase", "Field: spec.token", "10:24", "under `status`"),
        ("Field: status.phase", "Field: status.message", "10:24", "shows no message"),
        ("unhealthy", "healthy", "10:24", "never be shown"),
        ("queues", "'*'", "6:15", "not a plural"),
        ("example.com", "example.com/v1", "4:14", "without the version"),
        ("{name: Broker}", "{}", "1:11", "has no name"),
        ("metadata:", "kind: Katalog\nmetadata:", "1:7", "not an Adapter"),
    ] {
        let Output { code, stdout, stderr } = print_role(&QUEUE.replace(right, wrong));
        let is_reported = stderr.contains(&format!("a.yaml:{position}")) && stderr.contains(words);
        assert!(is_reported && code == Some(1) && stdout.is_empty(), "{wrong}: {stderr}");
    }
    assert!(print_role(&format!("{QUEUE}---\n{QUEUE}")).stderr.contains("two adapters are named `Broker`"));
    assert!(print_role("").stderr.contains("is empty"));
    assert_eq!(orkestra(repository(), &["scan"]).code, Some(2));
}

#[test]
fn an_adapter_with_the_name_of_a_built_in_one_replaces_it() {
    let role = print_role(&QUEUE.replace("Broker", "Longhorn")).success();
    assert!(role.contains("queues") && role.contains("certificates") && !role.contains("longhorn"), "{role}");
}

#[test]
fn the_manuals_adapter_is_valid_and_the_schema_describes_it() {
    let page = std::fs::read_to_string(repository().join("docs/guides/scan.md")).unwrap();
    let adapter = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(print_role(adapter).stderr, "");
    let schema: Value =
        serde_json::from_str(&orkestra(repository(), &["schema", "adapter"]).success()).unwrap();
    assert!(yaml(adapter)[0].as_object().unwrap().keys().all(|key| schema["properties"][key].is_object()));
    assert!(schema.to_string().contains("reasonField"));
}

#[test]
fn what_cannot_be_determined_is_unknown() {
    let queue = |status: Value| verdict(QUEUE, "Queue", json!({"status": status}));
    assert_eq!(queue(json!({"phase": "Down"})).reason, "phase=Down");
    assert_eq!(queue(json!({"stage": "Up"})).state, Health::Unknown);
    assert_eq!(queue(json!({"phase": {"token": "planted"}})).reason, "");
    let dividing = QUEUE.replace("field: status.phase", "field: '{{ div 1 .status.size }}'");
    let broken = verdict(&dividing, "Queue", json!({"status": {"size": 0}}));
    assert_eq!((broken.state, broken.broken_rule.unwrap().line), (Health::Unknown, 8));
    for conditions in
        [json!("False"), json!([{"type": "Ready", "status": false}]), json!([7, {"type": "ready"}])]
    {
        let object = json!({"status": {"conditions": conditions}});
        assert_eq!(verdict(QUEUE, "Certificate", object).state, Health::Unknown);
    }
}

#[test]
fn a_transient_is_progressing_and_an_outage_beside_one_is_not() {
    let state = |kind, reason: &str, beside: &str, mut status: Value| {
        status["conditions"] = json!([{"type": beside, "status": "True"}, {"type": "Ready", "status": "False", "reason": reason}]);
        verdict(QUEUE, kind, json!({"status": status})).state
    };
    assert_eq!(state("Certificate", "DoesNotExist", "Issuing", json!({})), Health::Progressing);
    assert_eq!(state("Certificate", "Expired", "Issuing", json!({})), Health::Unhealthy);
    assert_eq!(state("Certificate", "", "Issuing", json!({"failedIssuanceAttempts": 2})), Health::Unhealthy);
    assert_eq!(state("Cluster", "", "", json!({"phase": "Upgrading cluster"})), Health::Progressing);
    assert_eq!(state("Cluster", "", "", json!({"phase": "Failing over"})), Health::Unhealthy);
    assert_eq!(state("Cluster", "", "cnpg.io/hibernation", json!({})), Health::Suspended);
}

#[test]
fn long_reasons_and_urls_are_cut() {
    let reason = verdict(QUEUE, "Queue", json!({"status": {"phase": "é".repeat(200)}})).reason;
    assert_eq!(reason, format!("phase={}…", "é".repeat(114)));
    let mut tally = KindCounter::new("Broker", &TypeRef::new("example.com/v1", "Queue"), None);
    tally.add("{}");
    let error = ApiError::new("Post \"https://me:planted@hook.test:443/convert?key=planted\": EOF\nplanted");
    let report = json!(tally.finish(Err(&error)));
    assert_eq!(
        (&report["error"], &report["counts"]),
        (&json!("Post \"https://hook.test:443\": EOF"), &json!({}))
    );
}
