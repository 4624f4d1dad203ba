//! PagerDuty, played by a server that keeps to what the Events API v2 documents.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use cronjob_guardian::model::Notification;
use jiff::Timestamp;
use orkestra_tests::{Answer, Hit, Value, Webhook, eventually, json, until};

use super::{fail, notification, post, recover, route, status, text};
use crate::fixture::{Guardian, Stage};

const ROUTING_KEY: &str = "R0UTINGKEY0123456789abcdef012345";

struct PagerDuty {
    server: Webhook,
    /// The payload of each open incident, by its dedup key.
    open: Arc<Mutex<BTreeMap<String, Value>>>,
}

impl PagerDuty {
    /// It answers the requests of these numbers with these statuses.
    fn start(errors: &'static [(usize, u16)]) -> Self {
        let open = Arc::<Mutex<BTreeMap<String, Value>>>::default();
        let shared = open.clone();
        let server = Webhook::start(move |hit| {
            if let Some((_, code)) = errors.iter().find(|(number, _)| *number == hit.earlier) {
                return Answer::new(*code, "");
            }
            let (event, mut open) = (hit.json(), shared.lock().unwrap());
            if event["routing_key"] != ROUTING_KEY {
                return Answer::new(400, "Invalid routing key");
            }
            if let Some(fault) = fault(hit) {
                let reply = json!({"status": "invalid event", "message": "Event object is invalid", "errors": [fault]});
                return Answer::new(400, reply);
            }
            match text(&event["event_action"]) {
                "trigger" => open.insert(text(&event["dedup_key"]).into(), event["payload"].clone()),
                _ => open.remove(text(&event["dedup_key"])),
            };
            Answer::new(
                202,
                json!({"status": "success", "message": "Event processed", "dedup_key": event["dedup_key"]}),
            )
        });
        Self { server, open }
    }

    fn run<'a>(&self, stage: &Stage<'a>, flags: &[&str]) -> Guardian<'a> {
        let mut launch = stage.command(flags);
        launch.arguments.retain(|argument| !argument.starts_with("--pagerduty-url"));
        launch.arguments.push(format!("--pagerduty-url={}/v2/enqueue", self.server.url));
        stage.spawn(&launch)
    }

    #[track_caller]
    fn incidents(&self, count: usize) -> Vec<(String, Value)> {
        eventually(&format!("{count} open incidents"), || {
            let open: Vec<_> = self.open.lock().unwrap().clone().into_iter().collect();
            if open.len() == count { Ok(open) } else { Err(format!("{open:?}")) }
        })
    }

    fn actions(&self) -> Vec<String> {
        self.server.hits("/").iter().map(|hit| text(&hit.json()["event_action"]).to_owned()).collect()
    }
}

fn fault(hit: &Hit) -> Option<&'static str> {
    let event = hit.json();
    let (payload, is_trigger) = (&event["payload"], event["event_action"] == "trigger");
    let fits = |value: &Value, most: usize| (1..=most).contains(&text(value).chars().count());
    let is_severity = ["critical", "error", "warning", "info"].contains(&text(&payload["severity"]));
    let is_time = payload["timestamp"].is_null() || text(&payload["timestamp"]).parse::<Timestamp>().is_ok();
    let rules = [
        (hit.method == "POST" && hit.path == "/v2/enqueue", "the request"),
        (hit.body.len() <= 512_000, "the size"),
        (is_trigger || event["event_action"] == "resolve", "event_action"),
        (fits(&event["dedup_key"], 255), "dedup_key"),
        (!is_trigger || fits(&payload["summary"], 1024), "summary"),
        (!is_trigger || fits(&payload["source"], usize::MAX), "source"),
        (!is_trigger || is_severity, "severity"),
        (is_time, "timestamp"),
    ];
    rules.into_iter().find(|(is_met, _)| !is_met).map(|(_, what)| what)
}

fn channel(stage: &Stage<'_>, routing_key: &str, mut spec: Value) -> String {
    spec["type"] = json!("pagerduty");
    spec["pagerduty"]["routingKeySecretRef"] = stage.secret("pagerduty", json!({"key": routing_key}));
    stage.channel("pagerduty", spec)
}

#[test]
fn a_failure_opens_an_incident_and_a_success_resolves_it_despite_429_and_500() {
    let (stage, pagerduty) = (Stage::new(), PagerDuty::start(&[(0, 429), (2, 500)]));
    route(&stage, &[&channel(&stage, ROUTING_KEY, json!({}))]);
    fail(&stage, "backup");
    let _guardian = pagerduty.run(&stage, &["--cluster-name=eu-1"]);

    let (key, payload) = pagerduty.incidents(1).remove(0);
    assert_eq!(key, stage.expand("eu-1/$NS/backup/JobFailed"));
    assert_eq!(payload["summary"], stage.expand("[eu-1] CronJob $NS/backup failed"));
    assert_eq!([&payload["source"], &payload["severity"]], [&stage.expand("$NS/backup"), "critical"]);
    assert_eq!(payload["custom_details"]["exit_code"], 137);

    recover(&stage, "backup");
    pagerduty.incidents(0);
    assert_eq!(pagerduty.actions(), ["trigger", "trigger", "resolve", "resolve"]);
}

#[test]
fn an_event_is_kept_within_the_limits() {
    let (stage, pagerduty) = (Stage::new(), PagerDuty::start(&[]));
    let channel = channel(&stage, ROUTING_KEY, json!({"pagerduty": {"severity": "error"}}));
    let huge = "\u{1}".repeat(200_000);
    let alert = |last| {
        let mut alert = Notification {
            message: huge.clone(),
            ..notification(&format!("{}{last}", "n".repeat(1100)), &huge)
        };
        (alert.context.events, alert.context.suggested_fix) = (vec![huge.clone()], Some(huge.clone()));
        alert
    };
    let notices = [alert('a'), alert('b'), Notification { resolved: true, ..alert('a') }];
    post(&stage, notices.map(|notification| (channel.clone(), notification)));
    let _guardian = pagerduty.run(&stage, &[]);

    until("three events", || pagerduty.actions().len() == 3);
    let (_, payload) = pagerduty.incidents(1).remove(0);
    assert!(text(&payload["source"]).ends_with('b') && payload["severity"] == "error");
}

#[test]
fn a_wrong_routing_key_loses_no_alert() {
    let (stage, pagerduty) = (Stage::new(), PagerDuty::start(&[]));
    let channel = channel(&stage, &"x".repeat(32), json!({}));
    post(&stage, [(channel.clone(), notification("backup", ""))]);
    let _guardian = pagerduty.run(&stage, &[]);
    status(&stage, &channel, |status| {
        text(&status["lastFailedError"]).ends_with("400 Bad Request: invalid routing key")
    });

    stage.secret("pagerduty", json!({"key": format!("{ROUTING_KEY}\n")}));
    assert_eq!(pagerduty.incidents(1)[0].0, "shop/backup/JobFailed");
}

#[test]
fn a_test_alert_leaves_no_incident_open() {
    let (stage, pagerduty) = (Stage::new(), PagerDuty::start(&[(1, 500)]));
    let channel = channel(&stage, ROUTING_KEY, json!({"testOnSave": true}));
    let _guardian = pagerduty.run(&stage, &[]);

    status(&stage, &channel, |status| status["lastTestResult"] == "success");
    assert_eq!(pagerduty.actions(), ["trigger", "resolve", "resolve"]);
    assert!(pagerduty.open.lock().unwrap().is_empty());
}
