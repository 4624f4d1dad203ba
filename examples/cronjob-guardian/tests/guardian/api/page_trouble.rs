//! The page when things go wrong, in a real browser at the width of a phone.

use cronjob_guardian::crd::Severity;
use cronjob_guardian::model::Effect;
use orkestra_tests::{Answer, Browser, Proxy, Treatment, Value, Webhook, json, until};

use super::permissions::{GUARDED, grant, read_cronjobs};
use super::{BACKUP, DAY, past_alert, past_run, record, remember, with_backup};
use crate::fixture::{CHANNEL, Guardian, Run, Stage, ago, running_pod};
use crate::kubelet;
use crate::servers::{Server, flags};

fn phone(stage: &Stage<'_>, guardian: &Guardian<'_>, route: &str) -> Browser {
    let browser = Browser::open(&stage.expand(&format!("{}/#{route}", guardian.url())));
    browser.resize(360, 700);
    browser
}

#[test]
fn an_outage_of_the_cluster_or_the_database_is_one_notice_and_a_stale_mark() {
    let (stage, mut server) = (Stage::new(), Server::postgres());
    let proxy = Proxy::start(&stage);
    stage.monitor("all", json!({}));
    stage.cronjob("backup", "@daily");
    let mut launch = proxy.carry(stage.command(&[]));
    launch.arguments.extend(flags(&server.database()));
    let guardian = stage.spawn(&launch);
    let browser = phone(&stage, &guardian, "/");
    browser.shows("tbody", "backup");
    let is_stale_because = |cause: &str| {
        assert!(browser.shows("#notices", cause).starts_with("Not up to date since "));
        browser.shows("#process", "stale");
        assert_eq!(browser.eval("document.querySelectorAll('#notices .notice, main.stale').length"), 2);
        browser.assert_fits();
    };
    proxy.treat(|_| Treatment::Cut);
    is_stale_because("Guardian is blind");
    proxy.treat(|_| Treatment::Forward);
    browser.shows("#process", "live");
    server.stop();
    is_stale_because("Guardian has no database");
    server.start();
    browser.shows("#process", "live");
}

#[test]
fn a_viewer_with_a_token_reads_a_slow_live_log_and_stays_signed_in_through_an_outage() {
    let stage = Stage::new();
    let (proxy, hold) = (Proxy::start(&stage), kubelet::start(&stage));
    stage.monitor("all", json!({}));
    stage.cronjob("backup", "@daily");
    kubelet::assign(&stage, "backup");
    stage.job("backup", "backup-1", &Run::running(ago(30)));
    stage.pod("backup-1", "backup-1-pod", running_pod(None));
    let read_logs = json!({"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]});
    let token = grant(&stage, &["get"], json!([read_cronjobs(), read_logs]));
    let guardian = stage.spawn(&proxy.carry(stage.command(&[GUARDED])));
    guardian.started();

    let slow = hold.lock();
    let browser = phone(&stage, &guardian, &format!("{BACKUP}/backup-1"));
    browser.sign_in(&token);
    browser.shows("[aria-label=Run]", "It is still running");
    assert_eq!(browser.text("[aria-label=Log] .empty"), "Loading…");
    drop(slow);
    browser.shows(".log", "backup-1-pod/main line 1000");
    browser.assert_fits();
    browser.eval("location.hash += '0'");
    browser.shows("main", "This CronJob has no Job of this name");

    proxy.treat(|_| Treatment::Cut);
    browser.shows("#notices", "the token cannot be checked; the API server does not answer");
    proxy.treat(|_| Treatment::Forward);
    browser.shows("#process", "live");
}

#[test]
fn a_misspelt_channel_and_a_failed_test_are_shown() {
    let (stage, refusing) =
        (Stage::new(), Webhook::start(|hit| Answer::new(if hit.earlier == 0 { 404 } else { 200 }, "")));
    let channel = stage.webhook_channel_to("ops", &refusing.url);
    let guardian = with_backup(&stage, &[]);
    stage.monitor("all", json!({"alerting": {"channelRefs": [{"name": "opps"}]}, "sla": {"windowDays": 45}}));
    stage.monitor("idle", json!({"selector": {"matchLabels": {"teem": "shop"}}}));
    let browser = phone(&stage, &guardian, "/");
    browser.shows("#monitors-notice", "1 monitor has a problem");
    assert!(!browser.shows("tbody", "check monitor").contains("healthy"));
    browser.assert_fits();
    browser.click("tbody a");
    browser.click("main .notice a[href^='#/monitors?']");
    let listed = browser.shows("[aria-label=Monitors]", &stage.expand("selects nothing $NS/idle"));
    for problem in
        [r#"there is no AlertChannel "opps""#, "sla.windowDays: it is 45, but runs are kept for only 30 days"]
    {
        assert!(listed.contains(problem), "{listed}");
    }
    browser.assert_fits();

    browser.click("#sections a[href$=channels]");
    for state in ["not ready", "ready"] {
        browser.click("[data-post$=test]");
        browser.click("#yes");
        browser.shows(".card h2", &format!("{channel} {state}"));
        stage.reaches(CHANNEL, &channel, if state == "ready" { "Validated" } else { "TestFailed" });
        browser.assert_fits();
    }
}

#[test]
fn run_now_starts_one_job_and_does_not_call_a_lost_answer_a_failure() {
    let stage = Stage::new();
    let proxy = Proxy::start(&stage);
    stage.monitor("all", json!({}));
    stage.cronjob("backup", "@daily");
    let guardian = stage.spawn(&proxy.carry(stage.command(&[])));
    let browser = phone(&stage, &guardian, BACKUP);
    let run_now = |lost_answers: u32, outcome: &str, jobs: usize| {
        browser.eval(&format!("window.lost = {lost_answers}"));
        browser.click("[data-post$=trigger]");
        browser.click("#yes");
        until("the Job", || stage.list("Job").len() >= jobs);
        assert!(!browser.shows("#outcome", outcome).contains("failed"));
        assert_eq!(stage.list("Job").len(), jobs);
    };
    browser.eval(
        "void (window.real = fetch.bind(window), window.fetch = async (url, options) => { \
         const reply = await real(url, options); \
         if (options.method === 'POST' && window.lost-- > 0) throw new TypeError('lost'); return reply })",
    );
    run_now(1, "Started the Job", 1);
    run_now(2, "may or may not have been done", 2);
    browser.assert_fits();

    let creates_job = |asked: &orkestra_tests::Asked| asked.method == "POST" && asked.uri.contains("/jobs");
    proxy.treat(move |asked| if creates_job(asked) { Treatment::LoseReply } else { Treatment::Forward });
    run_now(0, "Started the Job", 3);
    proxy.treat(move |asked| if creates_job(asked) { Treatment::Cut } else { Treatment::Forward });
    let unclear = guardian.call("POST", &format!("{BACKUP}/trigger"), &Value::Null);
    assert_eq!((unclear.code, &unclear.json()["error"]["code"]), (504, &json!("OUTCOME_UNKNOWN")));
    proxy.treat(|_| Treatment::Cut);
    for action in ["trigger", "suspend"] {
        assert_eq!(guardian.call("POST", &format!("{BACKUP}/{action}"), &Value::Null).code, 503, "{action}");
    }
}

#[test]
fn alerts_are_paged_searched_and_followed_to_the_run_that_they_tell_of() {
    let stage = Stage::new();
    let resolved = (1..=45).flat_map(|number| {
        let close =
            Effect::Close { alert_id: format!("{number:032x}"), at: ago(900), resolutions: Vec::new() };
        [past_alert(number, Severity::Warning, ago(1000 + i64::from(number)), "an old one"), close]
    });
    remember(&stage, "report", resolved);
    let old = [0, 3600]
        .map(|later| record(past_run(&format!("old-{later}"), ago(2 * DAY + 7200 - later), 95, true)));
    remember(&stage, "backup", old);
    kubelet::start(&stage);
    let guardian = with_backup(&stage, &[]);
    kubelet::assign(&stage, "backup");
    let (first, last) = (ago(7200), ago(600));
    stage.job("backup", "backup-1", &Run::failed(ago(7210), first));
    guardian.api_until("/alerts", |alerts| alerts["total"] == 1);
    stage.job("backup", "backup-2", &Run::running(ago(665)));
    stage.pod("backup-2", "backup-2-pod", running_pod(Some((137, "OOMKilled"))));
    stage.job("backup", "backup-2", &Run::failed(stage.started("backup-2"), last));
    guardian.api_until("/alerts", |alerts| alerts["items"][0]["jobName"] == "backup-2");

    let browser = phone(&stage, &guardian, "/alerts?page=9");
    assert!(browser.shows("[aria-label=Active]", "Job backup-2 failed").contains("A run failed"));
    let times = "[...document.querySelectorAll('[aria-label=Active] time')].map(time => time.dateTime)";
    assert_eq!(browser.eval(times), json!([last, first]));

    let history = "[aria-label=History]";
    browser.click(&format!("{history} a[href*='status=resolved']"));
    browser.shows(history, "45 recorded");
    browser.click(".pager [data-key=Next]");
    browser.shows(".pager", "21–40 of 45");
    assert!(browser.is_in_sight(&format!("{history} li")) && !browser.is_in_sight(".pager"));
    browser.assert_fits();
    browser.press("/BACK");
    browser.shows(history, "0 recorded");
    browser.eval("history.back()");
    browser.shows(".pager", "1–20 of 45");
    assert_eq!(browser.eval("document.getElementById('search').value"), "");

    browser.click("[aria-label=Active] a[href$='/backup-2']");
    browser.shows("[aria-label=Run]", "It ran out of memory, exit code 137");
    assert!(!browser.shows(".log", "earlier backup-2-pod/main line 1000").contains("[31m"));
    browser.click(".heading nav a:last-child");
    browser.shows("tbody tr:first-child", "It ran out of memory, exit code 137");
    browser.shows("tbody tr:last-child", "took 1 min 35 s");
    let started = |row: u32| browser.text(&format!("tbody tr:nth-child({row}) time"));
    assert!(started(3) != started(4) && !started(4).is_empty(), "{}", started(3));
    browser.assert_fits();
}
