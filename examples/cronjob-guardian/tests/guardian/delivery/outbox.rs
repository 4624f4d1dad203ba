//! An alert that is delayed is never lost.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use orkestra_tests::{Answer, Hit, Webhook, block_on, json, stays, until};
use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;

use super::{Switch, complaint, fail, notification, post, route, status, text, waiting};
use crate::fixture::{CHANNEL, Stage};

fn cronjobs(hits: &[Hit]) -> Vec<String> {
    hits.iter().map(|hit| text(&hit.json()["cronjob"]["name"]).to_owned()).collect()
}

fn post_to(stage: &Stage<'_>, channels: &[&String], cronjobs: &[&str]) {
    let each = channels
        .iter()
        .flat_map(|channel| cronjobs.iter().map(|name| (channel.to_string(), notification(name, ""))));
    post(stage, each);
}

#[test]
fn an_alert_outlasts_a_failing_channel_and_a_kill() {
    let (stage, is_fixed) = (Stage::new(), Switch::default());
    let fixed = is_fixed.clone();
    let server = Webhook::start(move |_| Answer::new(if fixed.is_on() { 200 } else { 500 }, ""));
    let channel = stage.webhook_channel_to("ops", &server.url);
    route(&stage, &[&channel]);
    fail(&stage, "backup");
    let mut guardian = stage.start(&[]);

    assert!(complaint(&stage, &channel, "ConsecutiveFailures").contains("500 Internal Server Error"));
    guardian.measures("cronjob_guardian_alerts_failed_total", &[], |failed| failed >= 3.0);
    guardian.kill();
    let failed = server.hits("/");
    assert!(failed[2].at - failed[1].at >= Duration::from_secs(2), "the wait does not grow");
    is_fixed.turn_on();
    guardian.restart();

    let status = status(&stage, &channel, |status| status["alertsSentTotal"] == 1);
    assert_eq!((&status["ready"], &status["consecutiveFailures"]), (&json!(true), &json!(0)));
    assert!(
        status["alertsFailedTotal"].as_u64() >= Some(3) && status["lastAlertTime"].is_string(),
        "{status}"
    );
    let hits = server.hits("/");
    let keys: BTreeSet<_> = hits.iter().map(|hit| hit.header("idempotency-key")).collect();
    assert_eq!((hits.len(), keys.len()), (failed.len() + 1, 1));
    stage.status("all", |status| status["cronJobs"][0]["activeAlerts"][0]["lastNotified"].is_string());
}

#[test]
fn a_delayed_alert_outlasts_a_kill() {
    let stage = Stage::new();
    let channel = stage.webhook_channel("ops");
    stage.monitor("all", json!({"alerting": {"channelRefs": [{"name": channel}], "alertDelay": "2s"}}));
    // The grace keeps a slow machine from delivering before the kill.
    let mut first = stage.start(&["--scheduler.startup-grace-period=1h"]);
    fail(&stage, "backup");
    waiting(&first, &channel, 1);
    first.kill();
    assert!(stage.hook.hits("/ops").is_empty());

    let _second = stage.start(&[]);
    assert_eq!(cronjobs(&stage.hook.wait("/ops", 1)), ["backup"]);
}

#[test]
fn nothing_is_sent_during_the_grace_and_all_after_it() {
    let stage = Stage::new();
    post_to(&stage, &[&stage.webhook_channel("ops")], &["a", "b"]);
    let began = Instant::now();
    let _guardian = stage.start(&["--scheduler.startup-grace-period=2s"]);
    let hits = stage.hook.wait("/ops", 2);
    assert_eq!(cronjobs(&hits), ["a", "b"]);
    assert!(hits[0].at - began >= Duration::from_secs(2));
}

#[test]
fn a_channels_limit_delays_alerts_and_is_not_refilled_by_a_reconcile_or_a_restart() {
    let stage = Stage::new();
    let channel = stage.webhook_channel("ops");
    let limit = |limit| stage.patch(CHANNEL, &channel, json!({"spec": {"rateLimiting": limit}}));
    limit(json!({"maxAlertsPerHour": 1, "burstLimit": 2}));
    post_to(&stage, &[&channel], &["a", "b", "c", "d"]);
    let mut guardian = stage.start(&[]);
    waiting(&guardian, &channel, 2);

    limit(json!({"maxAlertsPerHour": 2}));
    stage.reaches(CHANNEL, &channel, "Validated");
    guardian.restart();
    guardian.nudge(&stage, CHANNEL, &channel);
    stays("only the burst is sent", || stage.hook.hits("/ops").len() == 2);

    limit(json!({"maxAlertsPerHour": 3_600_000}));
    assert_eq!(cronjobs(&stage.hook.wait("/ops", 4)), ["a", "b", "c", "d"]);
}

#[test]
fn the_global_limit_spaces_the_alerts_of_all_channels() {
    let stage = Stage::new();
    post_to(&stage, &[&stage.webhook_channel("one"), &stage.webhook_channel("two")], &["a", "b", "c"]);
    let began = Instant::now();
    let _guardian = stage.start(&["--rate-limits.max-alerts-per-minute=120", "--rate-limits.burst-limit=1"]);
    for (earlier, hit) in (0..).zip(stage.hook.wait("/", 6)) {
        assert!(hit.at - began >= earlier * Duration::from_millis(500), "message {earlier} came too early");
    }
}

#[test]
fn a_channel_that_hangs_or_fails_takes_neither_time_nor_tokens_from_another() {
    let (stage, is_over) = (Stage::new(), Switch::default());
    let over = is_over.clone();
    let server = Webhook::start(move |hit| {
        until("the end of the test", || hit.path != "/hung" || over.is_on());
        Answer::new(503, "")
    });
    let [hung, dead] =
        ["hung", "dead"].map(|name| stage.webhook_channel_to(name, &format!("{}/{name}", server.url)));
    let sound = stage.expand("$NS-sound");
    post_to(&stage, &[&hung, &dead, &sound], &["a", "b", "c"]);
    // One token for the request that hangs, and three for the sound channel.
    let guardian = stage.start(&["--rate-limits.max-alerts-per-minute=1", "--rate-limits.burst-limit=4"]);
    server.wait("/hung", 1);
    server.wait("/dead", 2);

    stage.webhook_channel("sound");
    assert_eq!(cronjobs(&stage.hook.wait("/sound", 3)), ["a", "b", "c"]);
    assert!(guardian.said("did not answer").is_empty(), "it had to wait for the request that hangs");
    is_over.turn_on();
}

#[test]
fn alerts_wait_for_their_channel_and_its_secret() {
    let stage = Stage::new();
    let channel = stage.expand("$NS-ops");
    route(&stage, &[&channel]);
    fail(&stage, "backup");
    let guardian = stage.start(&[]);
    guardian.says(&format!("Alerts are waiting for the AlertChannel {channel}"));

    let secret = json!({"name": "late", "namespace": stage.namespace, "key": "url"});
    stage.channel("ops", json!({"type": "webhook", "webhook": {"urlSecretRef": secret}}));
    assert!(complaint(&stage, &channel, "ValidationFailed").contains("there is no Secret"));
    guardian.says("Alerts are waiting for their channel");

    stage.secret("late", json!({"url": format!("{}/ops\n", stage.hook.url)}));
    let status = status(&stage, &channel, |status| status["alertsSentTotal"] == 1);
    assert_eq!((&status["ready"], &status["alertsFailedTotal"]), (&json!(true), &json!(0)));
    assert_eq!(cronjobs(&stage.hook.hits("/ops")), ["backup"]);
}

#[test]
fn a_refused_message_yields_to_the_next_of_its_key_and_one_that_always_fails_blocks_no_other() {
    let stage = Stage::new();
    let server = Webhook::start(|hit| match text(&hit.json()["cronjob"]["name"]) {
        "refused" => Answer::new(413, ""),
        "cursed" => Answer::new(500, ""),
        _ => Answer::ok(""),
    });
    let channel = stage.webhook_channel_to("ops", &server.url);
    post_to(&stage, &[&channel], &["refused", "first", "cursed", "second", "refused"]);
    let guardian = stage.start(&[]);

    assert_eq!(cronjobs(&server.wait("/", 5))[..5], ["refused", "first", "cursed", "second", "refused"]);
    guardian.says("Refused, and given up: the server answered 413");
    guardian.says("Not delivered yet: the server answered 413");
    waiting(&guardian, &channel, 2);
    guardian
        .measures("cronjob_guardian_alerts_failed_total", &[r#"cronjob="refused""#], |failed| failed >= 2.0);
}

#[test]
fn an_alert_that_is_refused_for_its_template_arrives_once_that_is_fixed() {
    let stage = Stage::new();
    let server = Webhook::start(|hit| Answer::new(if hit.json()["key"].is_null() { 400 } else { 200 }, ""));
    let channel = stage.webhook_channel_to("ops", &server.url);
    let template =
        |text| stage.patch(CHANNEL, &channel, json!({"spec": {"webhook": {"payloadTemplate": text}}}));
    template(json!("{}"));
    route(&stage, &[&channel]);
    fail(&stage, "backup");
    let _guardian = stage.start(&[]);
    assert!(complaint(&stage, &channel, "ConsecutiveFailures").contains("400 Bad Request"));

    template(json!(null));
    status(&stage, &channel, |status| status["alertsSentTotal"] == 1 && status["ready"] == true);
    assert_eq!(server.hits("/").last().unwrap().json()["status"], "firing");
}

#[test]
fn a_database_that_cannot_store_a_delivery_does_not_have_it_repeated() {
    let stage = Stage::new();
    let channel = stage.webhook_channel("ops");
    post_to(&stage, &[&channel], &["a", "b"]);
    let execute = |statement: &'static str| {
        let options = SqliteConnectOptions::new().filename(stage.folder().join("guardian.db"));
        block_on(async { sqlx::raw_sql(statement).execute(&mut options.connect().await?).await }).unwrap();
    };
    execute("CREATE TRIGGER full BEFORE DELETE ON outbox BEGIN SELECT RAISE(ABORT, 'the disk is full'); END");
    let guardian = stage.start(&[]);
    guardian.says("the disk is full");
    stays("the message is not repeated", || stage.hook.hits("/ops").len() == 1);

    execute("DROP TRIGGER full");
    status(&stage, &channel, |status| status["alertsSentTotal"] == 2);
    assert_eq!(cronjobs(&stage.hook.hits("/ops")), ["a", "b"]);
}

#[test]
fn a_flood_of_alerts_is_no_flood_of_status_writes() {
    let stage = Stage::new();
    let channel = stage.webhook_channel("ops");
    post(&stage, (0..40).map(|number| (channel.clone(), notification(&format!("job-{number}"), ""))));
    let began = Instant::now();
    let guardian = stage.start(&[]);
    status(&stage, &channel, |status| status["alertsSentTotal"] == 40);

    assert_eq!(cronjobs(&stage.hook.hits("/ops")).into_iter().collect::<BTreeSet<_>>().len(), 40);
    let writes = guardian.writes().iter().filter(|write| write.contains("alertchannels/status")).count();
    assert!(writes as u64 <= 4 + began.elapsed().as_secs() / 2, "{writes} writes");
}
