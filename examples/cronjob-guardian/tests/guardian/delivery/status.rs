//! The status of an AlertChannel, and its tests.

use orkestra_tests::{Answer, Value, Webhook, json, next_second, stays, until, yaml};

use super::{Switch, complaint, notification, post, status, text};
use crate::fixture::{CHANNEL, Stage};

#[test]
fn a_mistake_is_named_by_its_field() {
    let stage = Stage::new();
    let url = stage.secret("good", json!({"url": stage.hook.url}));
    let smtp = json!({"name": "good", "namespace": stage.namespace});
    let webhook = |mut block: Value| {
        block["urlSecretRef"] = url.clone();
        json!({"type": "webhook", "webhook": block})
    };
    let slack = |name, key| {
        let secret = json!({"name": name, "namespace": stage.namespace, "key": key});
        json!({"type": "slack", "slack": {"webhookSecretRef": secret}})
    };
    let email = |to| json!({"type": "email", "email": {"smtpSecretRef": smtp, "from": "a@example.com", "to": ["b@example.com", to]}});
    let cases = [
        (json!({"type": "slack"}), "spec.slack: is missing"),
        (
            json!({"type": "slack", "webhook": {"urlSecretRef": url}}),
            "spec.webhook: has no effect, since spec.type asks for spec.slack",
        ),
        (slack("absent", "url"), "spec.slack.webhookSecretRef: there is no Secret $NS/absent"),
        (
            slack("good", "uri"),
            r#"spec.slack.webhookSecretRef: the key "uri" of the Secret $NS/good is missing"#,
        ),
        (slack("Good/one", "url"), r#"spec.slack.webhookSecretRef.name: "Good/one" is not a valid name"#),
        (webhook(json!({"payloadTemplate": "{\n{{ .Title "})), "spec.webhook.payloadTemplate: line 2: "),
        (
            webhook(json!({"payloadTemplate": "{{ .Titel }}"})),
            "spec.webhook.payloadTemplate: line 1: there is no field .Titel",
        ),
        (webhook(json!({"headers": {"X Y": "a"}})), r#"spec.webhook.headers["X Y"]: is not a header's name"#),
        (webhook(json!({"headers": {"X": "a\r\nY: b"}})), r#"spec.webhook.headers["X"]: has a line break"#),
        (
            webhook(json!({"headers": {"Content-Length": "1"}})),
            r#"spec.webhook.headers["Content-Length"]: is set by"#,
        ),
        (
            json!({"type": "pagerduty", "pagerduty": {"routingKeySecretRef": url}}),
            r#"spec.pagerduty.routingKeySecretRef: the key "url" of the Secret $NS/good is not a routing key"#,
        ),
        (email("nobody"), r#"spec.email.to[1]: "nobody" is not one ASCII address"#),
        (
            email("c@example.com"),
            r#"spec.email.smtpSecretRef: the key "host" of the Secret $NS/good is missing"#,
        ),
    ];
    let _guardian = stage.start(&[]);
    for (number, (spec, wanted)) in cases.into_iter().enumerate() {
        let message = complaint(&stage, &stage.channel(&format!("c{number}"), spec), "ValidationFailed");
        assert!(message.starts_with(&stage.expand(wanted)), "{message}");
    }
    stage.channel("c0", slack("good", "url"));
    assert_eq!(stage.reaches(CHANNEL, &stage.expand("$NS-c0"), "Validated")["status"]["ready"], true);
}

#[test]
fn test_on_save_fires_once_for_each_save_and_nothing_is_written_at_rest() {
    let stage = Stage::new();
    let server =
        Webhook::start(|hit| Answer::new(if hit.header("x-broken").is_empty() { 200 } else { 404 }, ""));
    let channel = stage.webhook_channel_to("ops", &server.url);
    let save = |spec, reason| {
        stage.patch(CHANNEL, &channel, json!({"spec": spec}));
        stage.reaches(CHANNEL, &channel, reason)["status"].take()
    };
    post(&stage, [(channel.clone(), notification("backup", ""))]);
    let mut guardian = stage.start(&[]);
    assert!(status(&stage, &channel, |status| status["alertsSentTotal"] == 1)["lastTestTime"].is_null());
    let tests = || server.hits("/").iter().filter(|hit| hit.json()["key"] == "test-alert").count();

    assert_eq!(save(json!({"testOnSave": true}), "Validated")["lastTestResult"], "success");
    guardian.assert_quiet(&stage, CHANNEL, &channel);
    assert_eq!(tests(), 1);

    let failed = save(json!({"webhook": {"headers": {"x-broken": "yes"}}}), "TestFailed");
    assert_eq!(
        [&failed["lastTestResult"], &failed["lastTestError"]],
        ["failed", "the server answered 404 Not Found"]
    );
    guardian.nudge(&stage, CHANNEL, &channel);
    assert_eq!(tests(), 2);

    // When it is recreated, its generation starts over.
    stage.delete(CHANNEL, &channel);
    stage.gone(CHANNEL, &channel);
    let url = stage.secret("ops", json!({"url": server.url}));
    stage.channel("ops", json!({"type": "webhook", "webhook": {"urlSecretRef": url}, "testOnSave": true}));
    let recreated = status(&stage, &channel, |status| status["lastTestResult"] == "success");
    assert_eq!((tests(), text(&recreated["lastTestError"])), (3, ""));
}

#[test]
fn the_test_of_a_deleted_channel_does_not_make_its_successor_test_again() {
    let (stage, is_over) = (Stage::new(), Switch::default());
    let over = is_over.clone();
    let server = Webhook::start(move |hit| {
        until("the test of the successor", || hit.path != "/old" || over.is_on());
        Answer::new(200, "")
    });
    let save = |path: &str| {
        let channel = stage.webhook_channel_to("ops", &format!("{}{path}", server.url));
        stage.patch(CHANNEL, &channel, json!({"spec": {"testOnSave": true}}));
        server.wait(path, 1);
        channel
    };
    let mut guardian = stage.start(&[]);
    let channel = save("/old");
    stage.delete(CHANNEL, &channel);
    stage.gone(CHANNEL, &channel);
    save("/new");
    status(&stage, &channel, |status| status["lastTestResult"] == "success");

    is_over.turn_on();
    guardian.assert_quiet(&stage, CHANNEL, &channel);
    assert_eq!(server.hits("/new").len(), 1);
}

#[test]
fn a_channel_that_is_not_selected_is_left_alone_until_it_is() {
    let stage = Stage::new();
    let channel = stage.webhook_channel("ops");
    let label =
        |value: &str| stage.patch(CHANNEL, &channel, json!({"metadata": {"labels": {"test": value}}}));
    stage.patch(CHANNEL, &channel, json!({"spec": {"testOnSave": true}}));
    let untouched = label("another-install");
    post(&stage, [(channel.clone(), notification("backup", ""))]);
    let guardian = stage.start(&[]);
    guardian.says("Alerts are waiting for the AlertChannel");
    stays("it is left alone", || {
        stage.exists(CHANNEL, &channel) == untouched && stage.hook.hits("/").is_empty()
    });

    label(&stage.namespace);
    status(&stage, &channel, |status| {
        status["alertsSentTotal"] == 1 && status["lastTestResult"] == "success"
    });
}

#[test]
fn an_install_with_another_selector_is_not_reported_as_a_duplicate() {
    let (ours, theirs) = (Stage::new(), Stage::new());
    let (guardian, _other) = (ours.start(&[]), theirs.start(&[]));
    let channel = theirs.webhook_channel("ops");
    theirs.reaches(CHANNEL, &channel, "Validated");
    next_second();
    theirs.patch(CHANNEL, &channel, json!({"spec": {"testOnSave": true}}));
    status(&theirs, &channel, |status| status["lastTestResult"] == "success");
    until("a reconcile of the other's channel", || guardian.passes(&channel) > 0);
    stays("nothing is reported", || guardian.said("Another process").is_empty());
}

#[test]
fn the_manuals_examples_are_valid() {
    let stage = Stage::new();
    let keys = json!({"url": stage.hook.url, "routing-key": "0".repeat(32), "host": "127.0.0.1"});
    for name in ["slack", "pagerduty", "tickets", "smtp"] {
        stage.secret(name, keys.clone());
    }
    let manual = include_str!("../../../docs/channels.md").replace("namespace: guardian", "namespace: $NS");
    let manual = stage.expand(&manual);
    let examples: Vec<_> =
        manual.split("```").filter_map(|block| block.strip_prefix("yaml")).flat_map(yaml).collect();
    assert_eq!(examples.len(), 4);
    let _guardian = stage.start(&[]);
    for example in examples {
        let channel = stage.channel(text(&example["metadata"]["name"]), example["spec"].clone());
        stage.reaches(CHANNEL, &channel, "Validated");
    }
}
