//! Where the credentials of `external` calls go, and where they must not.

use orkestra_tests::*;

const SECRET: &str =
    "{apiVersion: v1, kind: Secret, metadata: {name: api}, stringData: {token: 'stored/hunter2'}}";

fn launch<'a>(t: &Test<'a>, katalog: &str) -> Running<'a> {
    t.write("katalog.yaml", katalog);
    let variables = vec![("API_TOKEN".into(), "variable/hunter2".into())];
    let run = t.launch(&Launch { variables, ..Launch::default() });
    run.started();
    run
}

#[test]
fn credentials_are_sent_and_no_echo_of_them_is_shown() {
    let t = Test::bare();
    // Some encoders escape every slash, which hides a value from a search of the raw text.
    let hook = Webhook::start(|hit| {
        let token =
            hit.header("authorization").trim_start_matches("Bearer ").to_owned() + hit.header("x-api");
        match &*hit.path {
            "/refused" => Answer::new(401, format!("{token} is not valid")),
            _ => Answer::ok(json!({"echo": format!("you sent {token}")}).to_string().replace('/', "\\/")),
        }
    });
    let operator_box = r#"
reconcile:
  onReconcile:
    external:
      - {name: literal, url: "$URL/literal", headers: {Authorization: Bearer literal/hunter2}}
      - {name: secret, url: "$URL/secret", auth: {secretRef: {name: api, namespace: $NS, key: token}}}
      - {name: variable, url: "$URL/variable", auth: {env: API_TOKEN, header: X-Api}}
      - {name: token, url: "$URL/token", token: "${API_TOKEN}"}
      - {name: own, url: "$URL/own", token: "{{ .spec.token }}"}
      - {name: refused, url: "$URL/refused", auth: {env: API_TOKEN}}
emit:
  status: {fields: [{path: all, value: "{{ .external }}", type: auto}]}
  events: {told: {type: Normal, reason: Told, message: "{{ .external.secret.echo }}; {{ .external.refused.body }}"}}"#;
    let run = launch(&t, &operator("Widget", &operator_box.replace("$URL", &hook.url)));
    t.cr("Widget", "w", json!({"token": "$API_TOKEN"}));
    assert!(t.failed("Widget", "w").contains("/api does not exist"));
    t.apply(SECRET);
    let cr = t.wait("Widget", "w", |cr| cr["status"]["all"]["refused"]["status"] == "401");

    for (path, header, value) in [
        ("/secret", "authorization", "Bearer stored/hunter2"),
        ("/variable", "x-api", "variable/hunter2"),
        ("/token", "authorization", "Bearer variable/hunter2"),
        ("/own", "authorization", "Bearer $API_TOKEN"),
    ] {
        assert_eq!(hook.hits(path)[0].header(header), value);
    }
    let note = "you sent [redacted]; [redacted] is not valid";
    until("the Event", || t.events("w").iter().any(|event| event["note"] == note));
    for shown in [cr.to_string(), json!(t.events("w")).to_string(), run.log()] {
        assert!(!shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn a_host_from_a_cr_gets_credentials_only_if_it_is_listed() {
    let t = Test::bare();
    let [listed, unlisted] = [(); 2].map(|()| Webhook::start(|_| Answer::ok("")));
    let operator_box = r#"
runtime: {allowedHosts: ["127.0.0.1:$PORT"]}
observe: {cross: [{apiVersion: v1, kind: Secret, selector: {name: api}, as: api}]}
reconcile:
  onReconcile:
    external:
      - name: headers
        url: "http://{{ .spec.host }}/headers"
        auth: {env: API_TOKEN}
        headers: {X-Api-Key: literal, X-Derived: "{{ toUpper .cross.api.data.token }}", X-Plain: plain}
      - {name: body, url: "http://{{ .spec.host }}/body", body: "{{ toUpper .cross.api.data.token }}", when: [{field: spec.body}]}
      - {name: login, url: "http://me:hunter2@{{ .spec.host }}/login", when: [{field: spec.login}]}"#;
    t.apply(SECRET);
    let run = launch(&t, &operator("Widget", &operator_box.replace("$PORT", &listed.port.to_string())));
    let host = |hook: &Webhook| format!("127.0.0.1:{}", hook.port);
    let sent = |hook: &Webhook| {
        let hit = &hook.hits("/headers")[0];
        ["authorization", "x-api-key", "x-derived", "x-plain"].map(|name| !hit.header(name).is_empty())
    };

    t.cr("Widget", "listed", json!({"host": host(&listed), "body": true, "login": true}));
    t.ready("Widget", "listed");
    assert_eq!((sent(&listed), listed.hits("/").len()), ([true; 4], 3));

    t.cr("Widget", "unlisted", json!({"host": host(&unlisted)}));
    t.ready("Widget", "unlisted");
    assert_eq!(sent(&unlisted), [false, false, false, true]);
    run.says("the call headers is made without credentials");
    for call in ["body", "login"] {
        t.cr("Widget", call, json!({"host": host(&unlisted), call: true}));
        assert!(t.failed("Widget", call).contains("runtime.allowedHosts"));
        assert!(unlisted.hits(&format!("/{call}")).is_empty());
    }
}

#[test]
fn a_cr_cannot_pick_a_secret_outside_its_namespace() {
    let (t, other, hook) = (Test::bare(), Test::bare(), Webhook::start(|_| Answer::ok("")));
    other.apply(SECRET);
    let operator_box = r#"
reconcile:
  onReconcile:
    external: [{name: c, url: "$URL", auth: {secretRef: {name: api, namespace: "{{ .spec.from }}", key: token}}}]"#;
    let _run = t.run(&operator("Widget", &operator_box.replace("$URL", &hook.url)));
    t.cr("Widget", "w", json!({"from": other.namespace}));
    assert!(t.failed("Widget", "w").contains("runtime.targetNamespaces"));
    assert!(hook.hits("/").is_empty());
}
