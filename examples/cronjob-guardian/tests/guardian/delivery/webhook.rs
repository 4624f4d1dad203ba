//! Webhooks.

use orkestra_tests::{Answer, Webhook, json};

use super::mailpit::{HTTPS, IN_THE_CLEAR, Mailpit};
use super::{fail, notification, post, recover, route, status, text};
use crate::fixture::{CHANNEL, Stage};

const AWKWARD: &str = "say \"no\", \"admin\": \"yes\\\r\n\t\u{1b}[31m 日本";

#[test]
fn the_default_body_is_json_whatever_it_quotes_and_a_recovery_follows() {
    let stage = Stage::new();
    let pattern = json!({"name": "own", "priority": 200, "match": {"exitCode": 137}, "suggestion": AWKWARD});
    let references = json!([{"name": stage.webhook_channel("ops")}]);
    stage.monitor("all", json!({"alerting": {"channelRefs": references, "suggestedFixPatterns": [pattern]}}));
    fail(&stage, "backup");
    let _guardian = stage.start(&[]);
    stage.hook.wait("/ops", 1);
    recover(&stage, "backup");

    let hits = stage.hook.wait("/ops", 2);
    let (alert, recovery) = (hits[0].json(), hits[1].json());
    assert_eq!((hits[0].method.as_str(), hits[0].header("content-type")), ("POST", "application/json"));
    assert_eq!(alert["key"], stage.expand("$NS/backup/JobFailed"));
    assert_eq!(alert["cronjob"], json!({"namespace": stage.namespace, "name": "backup"}));
    assert_eq!([&alert["type"], &alert["severity"], &alert["status"]], ["JobFailed", "critical", "firing"]);
    assert_eq!([&alert["context"]["suggested_fix"], &alert["context"]["reason"]], [AWKWARD, "OOMKilled"]);
    assert_eq!(alert["context"]["exit_code"], 137);

    assert_eq!((&recovery["key"], text(&recovery["status"])), (&alert["key"], "resolved"));
    assert_eq!([0, 1].map(|index| hits[index].header("x-guardian-status")), ["firing", "resolved"]);
    assert_ne!(hits[0].header("idempotency-key"), hits[1].header("idempotency-key"));
}

#[test]
fn a_template_shapes_the_body_and_one_that_fails_loses_no_alert() {
    let stage = Stage::new();
    let channel = |name, webhook| {
        let channel = stage.webhook_channel(name);
        stage.patch(CHANNEL, &channel, json!({"spec": {"webhook": webhook}}));
        channel
    };
    let template = r#"{"quoted": "{{ .CronJob.Name }}: {{ .Context.Logs }}", "escaped": {{ jsonEscape .Context.Logs }}}"#;
    let channels = [
        channel("json", json!({"method": "PUT", "headers": {"X-Team": "shop"}, "payloadTemplate": template})),
        channel(
            "plain",
            json!({"headers": {"Content-Type": "text/plain"}, "payloadTemplate": "\"{{ .Context.Logs }}\""}),
        ),
        channel("broken", json!({"payloadTemplate": "{{ index .Context.Events 3 }}"})),
    ];
    post(&stage, channels.clone().map(|channel| (channel, notification("backup", AWKWARD))));
    let _guardian = stage.start(&[]);

    let hit = &stage.hook.wait("/json", 1)[0];
    assert_eq!((hit.method.as_str(), hit.header("x-team")), ("PUT", "shop"));
    assert_eq!(hit.json(), json!({"quoted": format!("backup: {AWKWARD}"), "escaped": AWKWARD}));
    let hit = &stage.hook.wait("/plain", 1)[0];
    assert_eq!((hit.header("content-type"), &hit.body), ("text/plain", &format!("\"{AWKWARD}\"")));

    assert_eq!(stage.hook.wait("/broken", 1)[0].json()["context"]["logs"], AWKWARD);
    let status = status(&stage, &channels[2], |status| status["alertsSentTotal"] == 1);
    assert!(
        text(&status["lastFailedError"]).starts_with("spec.webhook.payloadTemplate: line 1: "),
        "{status}"
    );
}

#[test]
fn a_redirect_is_not_followed() {
    let stage = Stage::new();
    let elsewhere = format!("{}/elsewhere", stage.hook.url);
    let server = Webhook::start(move |_| Answer::redirect(&elsewhere));
    let channel = stage.webhook_channel_to("ops", &server.url);
    route(&stage, &[&channel]);
    fail(&stage, "backup");
    let _guardian = stage.start(&[]);

    let status = status(&stage, &channel, |status| status["lastFailedError"].is_string());
    assert_eq!(
        status["lastFailedError"],
        "the server answered 307 Temporary Redirect: redirects are not followed"
    );
    assert!(stage.hook.hits("/").is_empty());
}

/// Mailpit's API for sending is a receiver that is not ours.
#[test]
fn https_reaches_only_a_server_whose_authority_is_trusted() {
    let stage = Stage::new();
    let [trusted, stranger] = [(); 2].map(|()| Mailpit::start(&[HTTPS[0], HTTPS[1], IN_THE_CLEAR]));
    let address = json!({"Email": "ops@example.com"});
    let template = format!(r#"{{"From": {address}, "To": [{address}], "Subject": "{{{{ .Title }}}}"}}"#);
    let channels = [("trusted", &trusted), ("stranger", &stranger)].map(|(name, mailpit)| {
        let channel = stage.webhook_channel_to(name, &format!("{}/send", mailpit.api));
        stage.patch(CHANNEL, &channel, json!({"spec": {"webhook": {"payloadTemplate": template}}}));
        channel
    });
    post(&stage, channels.clone().map(|channel| (channel, notification("backup", ""))));
    let (mut launch, authority) = (stage.command(&[]), stage.write("ca.crt", &trusted.authority));
    launch.variables.push(("SSL_CERT_FILE".into(), authority.display().to_string()));
    let _guardian = stage.spawn(&launch);

    assert_eq!(trusted.emails(1)[0]["Subject"], "CronJob shop/backup failed");
    let status = status(&stage, &channels[1], |status| status["lastFailedError"].is_string());
    assert!(text(&status["lastFailedError"]).contains("invalid peer certificate"), "{status}");
    stranger.emails(0);
}
