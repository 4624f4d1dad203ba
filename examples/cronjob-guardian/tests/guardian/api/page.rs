//! The page, in a real browser.

use cronjob_guardian::crd::Severity;
use cronjob_guardian::model::Run as Recorded;
use orkestra_tests::{Browser, json, until};

use super::permissions::{GUARDED, grant, read_cronjobs};
use super::{fail, past_alert, past_run, record, record_with_log, remember, with_backup};
use crate::fixture::{Stage, ago};

const MARKUP: &str = "<img src=x><b>bold</b>";

#[track_caller]
fn assert_fits_a_phone(browser: &Browser) {
    browser.resize(360, 700);
    browser.assert_fits();
    browser.resize(1280, 800);
}

fn count(browser: &Browser, selector: &str) -> u64 {
    browser.eval(&format!("document.querySelectorAll({}).length", json!(selector))).as_u64().unwrap()
}

#[test]
fn a_failure_is_followed_from_the_list_to_its_log() {
    let stage = Stage::new();
    let good = (1..=24).map(|n| record(past_run(&format!("good-{n}"), ago(9000 - n * 60), 30, true)));
    let bad = Recorded {
        reason: Some(MARKUP.into()),
        suggested_fix: Some(MARKUP.into()),
        ..past_run("bad", ago(600), 60, false)
    };
    remember(
        &stage,
        "worst",
        good.chain([record_with_log(bad, MARKUP), past_alert(1, Severity::Warning, ago(500), MARKUP)]),
    );
    for name in (0..50).map(|n| format!("quiet-{n:02}")).chain(["worst".into()]) {
        stage.cronjob(&name, "@hourly");
    }
    let guardian = with_backup(&stage, &[]);
    let browser = Browser::open(&guardian.url());
    browser.shows(".pager", "1–50 of 52");
    fail(&stage, "worst");
    browser
        .shows("tbody tr:first-child", &stage.expand("critical $NS/worst A run failed @hourly 92.3% – 10 s"));
    assert_fits_a_phone(&browser);
    browser.click(".pager [data-key=Next]");
    browser.shows(".pager", "51–52 of 52");
    browser.press("/QUIET-4");
    browser.shows(".heading", "10 found");
    assert_eq!(count(&browser, "tbody tr"), 10);
    browser.click(".controls a[href*=critical]");
    browser.shows(".empty", "No CronJob matches");

    browser.click(".brand");
    browser.shows("tbody tr:first-child", "worst");
    browser.click("tbody a");
    browser.shows("[aria-label='Active alerts']", "Suggested fix");
    browser.shows(".figures", "92.3% 2 failed of 26 runs P50 30 s");
    assert_eq!([count(&browser, ".bars .ready"), count(&browser, ".bars .failing")], [24, 2]);
    let height =
        |job: &str| browser.eval(&format!("document.querySelector('.bars [href$={job}]').offsetHeight"));
    assert_eq!([height("good-1"), height("bad")], [75, 150]);
    assert_fits_a_phone(&browser);
    browser.click("[aria-label=Runs] a[href*=failed]");
    until("only failures are listed", || count(&browser, "tbody tr") == 2);
    browser.shows("tbody", MARKUP);
    browser.click("tbody a[href$=bad]");
    for place in [".log", ".fix", ".fields"] {
        browser.shows(place, MARKUP);
    }
    assert_eq!(browser.eval("document.activeElement.textContent"), "bad");
    assert_fits_a_phone(&browser);

    browser.click("#sections a[href$=alerts]");
    browser.shows("[aria-label=Active]", "A run failed");
    browser.shows("[aria-label=History]", MARKUP);
    assert_fits_a_phone(&browser);
    let background = |scheme: &str| {
        browser.emulate(
            "setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        browser.eval("getComputedStyle(document.body).backgroundColor")
    };
    assert_ne!(background("dark"), background("light"));
    // That the Job of a stored run no longer exists is no error of the page.
    let mut errors = browser.errors();
    errors.retain(|error| !error.contains("/jobs/bad"));
    assert_eq!(errors, [""; 0]);
}

#[test]
fn swagger_ui_sends_a_request_with_a_token() {
    let stage = Stage::new();
    let token = grant(&stage, &["get"], json!([read_cronjobs()]));
    let guardian = with_backup(&stage, &[GUARDED]);
    let bearer = format!("Bearer {token}");
    until("the right to apply", || {
        guardian.get_with("/api/v1/health", &[("authorization", &bearer)]).code == 200
    });
    let browser = Browser::open(&format!("{}/swagger", guardian.url()));
    browser.click("button.authorize");
    browser.click(".modal-ux input");
    browser.eval(&format!("document.execCommand('insertText', false, {})", json!(token)));
    browser.click(".modal-ux .authorize");
    browser.click(".modal-ux .btn-done");
    browser.click(".opblock-summary-path[data-path='/api/v1/cronjobs']");
    browser.click("button.execute");
    browser.shows(".live-responses-table", r#""name": "backup""#);
    assert_fits_a_phone(&browser);
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn with_a_token_the_buttons_do_what_its_account_may() {
    let stage = Stage::new();
    remember(&stage, "backup", [record_with_log(past_run("old", ago(90), 5, true), "private words")]);
    let channel = stage.webhook_channel("ops");
    let token = grant(
        &stage,
        &["get", "post"],
        json!([{"apiGroups": ["batch"], "resources": ["cronjobs"], "verbs": ["patch", "get"]}]),
    );
    let channels =
        json!({"apiGroups": ["guardian.illenium.net"], "resources": ["alertchannels"], "verbs": ["list"]});
    let mut guardian = with_backup(&stage, &[GUARDED]);
    let browser = Browser::open(&format!("{}/#/cronjobs/{}/backup", guardian.url(), stage.namespace));
    browser.shows("h1", "This page needs a token");
    browser.press("wrong\n");
    browser.shows("#refusal", "does not accept this token");
    browser.sign_in(&token);
    let agree = |action: &str, outcome: &str| {
        browser.click(&format!("[data-post$={action}]"));
        browser.click("#yes");
        browser.shows("#outcome", outcome);
    };

    agree("trigger", "lacks the right to create jobs");
    let rules = json!([{"apiGroups": ["batch"], "resources": ["cronjobs", "jobs"], "verbs": ["patch", "get", "create"]}]);
    grant(&stage, &["get", "post"], rules);
    browser.click("[data-post$=trigger]");
    browser.shows("#question", "Start a Job of");
    // The focus is on Cancel.
    browser.press("\n");
    agree("suspend", "Suspended");
    browser.shows(".title", "suspended");
    agree("resume", "Resumed");
    assert_eq!(stage.list("Job").len(), 0);
    agree("trigger", "Started the Job backup-manual-");
    browser.shows("[aria-label=Schedule]", "running backup-manual-");

    let watch_downloads = "void (HTMLAnchorElement.prototype.click = () => {}, URL.createObjectURL = (file) => \
        (file.text().then((text) => (window.saved = text)), '#'))";
    browser.eval(watch_downloads);
    browser.click("[data-download$=csv]");
    browser.shows("#outcome", "-backup-runs.csv");
    until("the file is saved", || {
        browser.eval("window.saved").as_str().is_some_and(|text| text.contains("\"old\",\"success\""))
    });

    browser.click("tbody a");
    browser.shows("[aria-label=Log]", "lacks the right to get pods/log");
    browser.click("#sections a[href$=channels]");
    browser.shows("main", "lacks the right to list alertchannels");
    let role = stage.exists("ClusterRole", &stage.namespace);
    stage.patch("ClusterRole", &stage.namespace, json!({"rules": [role["rules"][0], channels]}));
    browser.shows(".card", &format!("{channel} ready"));
    agree("test", "lacks the right to patch alertchannels");
    assert_fits_a_phone(&browser);

    browser.click("#forget");
    browser.shows("h1", "This page needs a token");
    assert_eq!(browser.eval("sessionStorage.length"), 0);
    guardian.stop();
    browser.press("any\n");
    browser.shows("#notices", "does not answer");
}
