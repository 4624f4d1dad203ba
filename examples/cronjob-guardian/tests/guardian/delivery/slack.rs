//! Slack, played by a server that keeps to what Slack documents.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use orkestra_tests::{Answer, Hit, Value, Webhook, eventually, json};

use super::{fail, notification, post, recover, route, status, text};
use crate::fixture::Stage;

struct Slack {
    server: Webhook,
    posted: Arc<Mutex<Vec<(Instant, Value)>>>,
}

impl Slack {
    /// It first gives the `errors`, one to each request.
    fn start(errors: Vec<Answer>) -> Self {
        let posted = Arc::<Mutex<Vec<(Instant, Value)>>>::default();
        let shared = posted.clone();
        let server = Webhook::start(move |hit: &Hit| {
            let (mut posted, body) = (shared.lock().unwrap(), hit.json());
            if let Some(error) = errors.get(hit.earlier) {
                return error.clone();
            }
            if hit.method != "POST" || hit.header("content-type") != "application/json" || !body.is_object() {
                return Answer::new(400, "invalid_payload");
            }
            match text(&body["text"]).chars().count() {
                0 => return Answer::new(400, "no_text"),
                40_001.. => return Answer::new(400, "msg_too_long"),
                _ => {}
            }
            if posted.last().is_some_and(|(last, _)| hit.at - *last < Duration::from_secs(1)) {
                return Answer::new(429, "rate_limited").header("retry-after", "1");
            }
            posted.push((hit.at, body));
            Answer::ok("ok")
        });
        Self { server, posted }
    }

    fn channel(&self, stage: &Stage<'_>, mut slack: Value) -> String {
        slack["webhookSecretRef"] =
            stage.secret("slack", json!({"url": format!("{}/services/T0/B0/X", self.server.url)}));
        stage.channel("slack", json!({"type": "slack", "slack": slack}))
    }

    #[track_caller]
    fn messages(&self, count: usize) -> Vec<Value> {
        eventually(&format!("{count} messages"), || {
            let posted: Vec<_> = self.posted.lock().unwrap().iter().map(|(_, body)| body.clone()).collect();
            if posted.len() >= count { Ok(posted) } else { Err(format!("{posted:?}")) }
        })
    }
}

#[test]
fn an_alert_and_its_recovery_arrive_in_order_after_429_and_500() {
    let stage = Stage::new();
    let slack = Slack::start(vec![
        Answer::new(429, "rate_limited").header("retry-after", "2"),
        Answer::new(500, "rollup_error"),
    ]);
    let channel = slack.channel(&stage, json!({"defaultChannel": "#ops"}));
    route(&stage, &[&channel]);
    fail(&stage, "backup");
    let _guardian = stage.start(&[]);
    slack.server.wait("/", 1);
    recover(&stage, "backup");

    let messages = slack.messages(2);
    let (alert, recovery) = (text(&messages[0]["text"]), text(&messages[1]["text"]));
    assert!(
        alert.starts_with(&stage.expand(":red_circle: *CronJob $NS/backup failed* (critical)\n")),
        "{alert}"
    );
    assert!(
        alert.contains("*Exit code:* 137\n*Reason:* OOMKilled") && alert.contains("*Suggested fix:* "),
        "{alert}"
    );
    assert!(recovery.starts_with(":white_check_mark: *Resolved: "), "{recovery}");
    assert_eq!(messages[0]["channel"], "#ops");

    let hits = slack.server.hits("/");
    assert!(hits[1].at - hits[0].at >= Duration::from_secs(2), "Retry-After was not honoured");
    assert_eq!(hits.len(), 4, "it was faster than one message a second");
    let status = status(&stage, &channel, |status| status["alertsFailedTotal"] == 2);
    assert_eq!(status["lastFailedError"], "the server answered 500 Internal Server Error: rollup_error");
}

#[test]
fn logs_are_cut_and_ping_nobody() {
    let (stage, slack) = (Stage::new(), Slack::start(Vec::new()));
    let logs = format!("{}\n``` <!channel> & the end", "é".repeat(50_000));
    post(&stage, [(slack.channel(&stage, json!({})), notification("backup", &logs))]);
    let _guardian = stage.start(&[]);

    let message = slack.messages(1).remove(0);
    assert!(text(&message["text"]).ends_with("é\n''' &lt;!channel&gt; &amp; the end\n```"), "{message}");
    assert!(text(&message["text"]).len() < 4000 && message.get("channel").is_none(), "{message}");
}

#[test]
fn a_template_may_ping_and_its_values_may_not() {
    let (stage, slack) = (Stage::new(), Slack::start(Vec::new()));
    let channel = slack.channel(&stage, json!({"messageTemplate": "<!here> {{ upper .Context.Logs }}"}));
    post(&stage, [(channel, notification("backup", &format!("<!channel>{}", "&".repeat(50_000))))]);
    let _guardian = stage.start(&[]);
    assert!(text(&slack.messages(1)[0]["text"]).starts_with("<!here> &lt;!CHANNEL&gt;&amp;"));
}
