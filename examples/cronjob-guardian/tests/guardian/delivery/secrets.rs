//! Which Secrets a channel may use, and that their values appear nowhere.

use std::fs;

use orkestra_tests::{Answer, Proxy, Treatment, Value, Webhook, json};

use super::{complaint, fail, route, status, text};
use crate::fixture::{CHANNEL, Stage};

const TOKEN: &str = "xoxtopsecrettoken";

#[test]
fn a_secret_appears_nowhere_even_if_the_server_echoes_it() {
    let stage = Stage::new();
    let echo = Webhook::start(|hit| match hit.path.split('/').nth(1) {
        Some("slack") => Answer::new(404, TOKEN),
        Some("pagerduty") => {
            Answer::new(403, json!({"message": "unknown", "errors": [hit.json()["routing_key"]]}))
        }
        Some("garbled") => Answer::ok("").header(&format!("not a header {}", hit.path), TOKEN),
        _ => Answer::new(500, format!("{} {:?}", hit.path, hit.headers)),
    });
    let url = |name| format!("http://user:{TOKEN}@127.0.0.1:{}/{name}/{TOKEN}?key={TOKEN}", echo.port);
    let slack = json!({"webhookSecretRef": stage.secret("slack", json!({"url": url("slack")}))});
    let pagerduty =
        json!({"routingKeySecretRef": stage.secret("pd", json!({"key": format!("{TOKEN:0<32}")}))});
    let channels = [
        (stage.channel("slack", json!({"type": "slack", "slack": slack})), "404 Not Found: [redacted]"),
        (stage.channel("pd", json!({"type": "pagerduty", "pagerduty": pagerduty})), "unknown; [redacted]"),
        (stage.webhook_channel_to("hook", &url("hook")), "500 Internal Server Error"),
        (stage.webhook_channel_to("garbled", &url("garbled")), "cannot reach the server: "),
    ];
    let malformed = stage.webhook_channel_to("malformed", &format!("hooks.example/{TOKEN}"));
    route(&stage, &channels.each_ref().map(|(channel, _)| channel.as_str()));
    fail(&stage, "backup");
    let mut launch = stage.command(&[]);
    launch.arguments = vec![format!("--pagerduty-url={}/pagerduty", echo.url)];
    let guardian = stage.spawn(&launch);

    let mut shown = vec![complaint(&stage, &malformed, "ValidationFailed")];
    for (channel, error) in &channels {
        let status = status(&stage, channel, |status| status["lastFailedError"].is_string());
        assert!(text(&status["lastFailedError"]).contains(error), "{status}");
        let tested = guardian.call("POST", &format!("/channels/{channel}/test"), &Value::Null).text;
        assert!(tested.contains(error), "{tested}");
        shown.extend([
            status.to_string(),
            tested,
            json!(stage.events(&format!("default/{channel}"))).to_string(),
        ]);
    }
    shown.extend([guardian.api("/channels").to_string(), guardian.get("/metrics").text, guardian.log()]);
    shown.push(json!(stage.list("v1/Event")).to_string());
    let stored = ["guardian.db", "guardian.db-wal"]
        .map(|file| fs::read(stage.folder().join(file)).unwrap_or_default());
    shown.push(String::from_utf8_lossy(&stored.concat()).into_owned());
    assert!(shown.last().unwrap().contains("unknown; [redacted]"), "these are not the stored rows");
    assert_eq!(shown.iter().find(|text| text.contains(TOKEN)), None);
}

#[test]
fn a_channel_is_cluster_scoped_and_reads_no_secret_from_another_namespace() {
    let stage = Stage::new();
    let other = stage.other_namespace("other", json!({}));
    let secret =
        stage.secret(&format!("{other}/theirs"), json!({"url": format!("{}/theirs", stage.hook.url)}));
    let spec = json!({"type": "webhook", "webhook": {"urlSecretRef": secret}, "testOnSave": true});
    let channel = stage.channel("ops", spec);
    assert!(stage.exists(CHANNEL, &channel)["metadata"]["namespace"].is_null());

    let mut launch = stage.command(&[]);
    launch.variables.retain(|(name, _)| name != "GUARDIAN_SECRET_NAMESPACES");
    let mut guardian = stage.spawn(&launch);
    let message = complaint(&stage, &channel, "ValidationFailed");
    assert!(
        message.starts_with("spec.webhook.urlSecretRef.namespace: Secrets are read only from "),
        "{message}"
    );
    assert_eq!(
        guardian.call("POST", &format!("/channels/{channel}/test"), &Value::Null).json()["success"],
        false
    );
    assert!(guardian.requests().iter().all(|request| request.resource != "secrets"));
    guardian.stop();

    let guardian = stage.start(&["--secret-namespaces=$NS,$NS-other"]);
    stage.reaches(CHANNEL, &channel, "Validated");
    assert_eq!(
        guardian.call("POST", &format!("/channels/{channel}/test"), &Value::Null).json()["success"],
        true
    );
    assert_eq!(stage.hook.hits("/theirs")[0].json()["type"], "Test");
}

#[test]
fn a_secret_that_is_refused_is_distinguished_from_one_that_is_wrong() {
    let stage = Stage::new();
    let (channel, proxy) = (stage.webhook_channel("ops"), Proxy::start(&stage));
    proxy.treat(
        |asked| if asked.uri.contains("/secrets/") { Treatment::Answer(403) } else { Treatment::Forward },
    );
    let _guardian = stage.spawn(&proxy.carry(stage.command(&[])));
    let message = complaint(&stage, &channel, "RegistrationFailed");
    assert!(
        message.starts_with(&stage.expand("spec.webhook.urlSecretRef: cannot read the Secret $NS/ops: ")),
        "{message}"
    );
}
