//! The page, in a real browser.

use orkestra_tests::*;

use crate::serving_access::bearer;

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";
pub const FAILS_ON_DEMAND: &str = r#"
reconcile:
  onReconcile:
    configMaps: [{name: "{{ .metadata.name }}", data: {size: "{{ toInt .spec.size }}"}}]"#;

pub fn panel(title: &str) -> String {
    format!("section[aria-label='{title}']")
}

#[test]
fn a_failure_appears_without_a_reload_and_a_click_leads_from_consumer_to_producer() {
    let (t, chain) = (Test::live(), repository().join("examples/chain"));
    t.install_samples(&compiled(&chain));
    let database = "example.orkestra.dev/v1/Database";
    t.patch(database, "invoices", json!({"spec": {"port": 5432}}));
    let arguments = [chain.to_str().unwrap(), "--namespace", &t.namespace];
    let account = Account::generated(&t, &arguments);
    let run = t.launch(&account.launch(&arguments));
    run.started();
    let browser = Browser::open(&run.url());
    assert!(browser.shows("a.card[href='#/database']", "2 CRs all ready").contains("Secret"));
    browser.shows(&panel("Failing"), "No CR is failing");
    let edge = ".label[title^='From database to pager']";
    browser.shows(edge, "SyncFailed 0");
    browser.eval("window.isSameLoad = true");

    t.patch(database, "orders", json!({"spec": {"port": 99999}}));
    browser.shows("a.card[href='#/database']", "1 failing");
    browser.shows(&panel("Failing"), "99999");
    until("the edge to count it", || browser.text(edge) != "SyncFailed 0");

    browser.click("a.card[href='#/app']");
    browser.click(&format!("{} a[href$='/shop']", panel("CRs")));
    browser.shows("h1", "shop");
    browser.shows(&panel("Recent passes"), &t.expand("the Event SyncFailed from Database $NS/orders"));
    browser.shows(&panel("Events observed"), "orders failed to sync");
    browser.shows(&panel("Events emitted"), "shop has lost its database orders");
    browser.shows(&panel("Children"), &t.expand("ready Deployment $NS/shop"));
    browser
        .shows(&panel("Explanation"), r#"yes when .status.database equals "SyncFailed" it is "SyncFailed""#);

    browser.click(&format!("{} .cause a[href^='#/database/']", panel("Recent passes")));
    browser.shows("h1", "orders");
    browser.shows(&panel("Recent passes"), "an edit of its spec");
    browser.shows(&panel("Status"), "False Ready");
    // Only the API server finds fault with this CR, and the explanation does not ask it.
    let explanation = browser.shows(&panel("Explanation"), "yes DatabaseSyncFailed");
    assert!(
        explanation.contains("the last one failed") && explanation.contains("orders-db"),
        "{explanation}"
    );

    assert_eq!(browser.eval("window.isSameLoad"), true);
    assert_eq!(browser.errors(), [""; 0]);
    assert_eq!(run.forbidden(), [""; 0]);
}

#[test]
fn markup_in_a_cr_or_an_event_shows_as_text() {
    let t = Test::bare();
    let run = t.run(&operator(
        "Widget",
        r#"
observe: {events: {news: {reason: "<i>Told</i>"}}}
reconcile:
  onReconcile:
    configMaps: [{name: "{{ .metadata.name }}", data: {size: "{{ toInt .spec.size }}"}}]
emit:
  status: {fields: [{path: note, value: "{{ .spec.size }}"}]}
  events: {Said: {type: Warning, reason: Said, message: "said {{ .spec.size }}", on: [failure]}}"#,
    ));
    t.cr("Widget", "a", json!({"size": MARKUP}));
    t.failed("Widget", "a");
    t.apply(&format!(
        "{{apiVersion: v1, kind: Event, metadata: {{name: e}}, type: Normal, reason: <i>Told</i>, message: '{MARKUP}',
          involvedObject: {{apiVersion: v1, kind: <u>Pod</u>, name: <s>p</s>, namespace: $NS}}}}"
    ));
    let browser = Browser::open(&run.url());
    let assert_no_markup =
        || assert_eq!(browser.eval("document.querySelector('main :is(img, i, u, s)')"), Value::Null);
    browser.shows(&panel("Failing"), "<img src=x");
    browser.shows(&panel("Recent passes"), "<i>Told</i> from <u>Pod</u>");
    browser.shows(".label", "<i>Told</i>");
    assert_no_markup();
    browser.click(&format!("{} a", panel("Failing")));
    for title in ["Status", "Events observed", "Events emitted", "Recent passes", "Explanation"] {
        browser.shows(&panel(title), MARKUP);
    }
    assert_no_markup();
    assert_eq!(browser.errors(), [""; 0]);
    browser.go(&format!("{}/#/widget/<i>%E0/gone", run.url()));
    browser.shows("main", "There is no such Widget here");
    assert_no_markup();

    let inline = "document.body.innerHTML = '<b>'";
    let refused =
        browser.eval(&format!("(() => {{ try {{ {inline} }} catch (error) {{ return error.name }} }})()"));
    assert_eq!(refused, "TypeError", "the policy lets a string become markup");
}

#[test]
fn crs_are_paged_failing_first_and_searched_by_keyboard_on_a_dark_phone() {
    let t = Test::bare();
    let mut run = t.run(&operator("Widget", FAILS_ON_DEMAND));
    (0..30).for_each(|at| drop(t.cr("Widget", &format!("w{at:02}"), json!({"size": 1}))));
    let browser = Browser::open(&run.url());
    let background = || browser.eval("getComputedStyle(document.body).backgroundColor");
    let light = background();
    browser.emulate(
        "setEmulatedMedia",
        json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]}),
    );
    assert_ne!(background(), light);
    browser.resize(360, 640);
    browser.shows(".card", "30 CRs all ready");
    browser.assert_fits();
    browser.press("\t\t\n");
    browser.shows(".pager", "1–25 of 30");

    let (focused, row) = ("document.activeElement.textContent", format!("{} li", panel("CRs")));
    browser.eval(r#"document.querySelector("[aria-label=CRs] a[href$='/w20']").focus()"#);
    let position = || browser.eval("Math.round(document.activeElement.getBoundingClientRect().top)");
    let before = position();
    t.cr("Widget", "w29", json!({"size": "large"}));
    browser.shows(&format!("{row}:first-child"), &t.expand("failing $NS/w29"));
    assert_eq!((browser.eval(focused), position()), (t.expand("$NS/w20").into(), before));
    browser.assert_fits();

    browser.click(".pager a:last-child");
    browser.shows(".pager", "26–30 of 30");
    browser.click(".pager [data-key=Previous]");
    browser.shows(".pager", "1–25 of 30");
    assert!(browser.is_in_sight(&row) && !browser.is_in_sight(".pager"), "a new page is read from its top");
    browser.press("/LARGE");
    until("the search by error", || browser.text(&format!("{row} a")) == t.expand("$NS/w29"));
    assert_eq!(browser.eval("document.activeElement.value"), "LARGE");
    browser.eval("history.back()");
    browser.shows(".pager", "26–30 of 30");
    assert_eq!(browser.eval("document.getElementById('search').value"), "");
    browser.eval("history.forward()");
    until("the search again", || browser.text(&format!("{row} a")) == t.expand("$NS/w29"));
    assert_eq!(browser.eval("document.getElementById('search').value"), "LARGE");
    browser.click(&format!("{row} a"));
    browser.shows(&panel("Explanation"), "A pass now would fail");
    browser.assert_fits();
    assert_eq!(browser.errors(), [""; 0]);

    browser.eval("scrollTo(0, document.body.scrollHeight)");
    run.stop();
    browser.shows("#notices", "Not up to date since ");
    assert!(browser.eval("scrollY") != 0 && browser.is_in_sight("#notices"));
    browser.shows("h1", "w29");
    let times = || [browser.text("#notices time"), browser.text(".notice.failing b time")];
    let stopped = times();
    until("the times to go on", || times().iter().zip(&stopped).all(|(now, then)| now != then));
    browser.assert_fits();
}

#[test]
fn beyond_loopback_the_page_asks_for_a_token_and_a_standby_says_who_leads() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", "{}"));
    t.cr("Widget", "private-name", json!({}));
    let launch = |host: &str| {
        let flags = ["--namespace=$NS", "--leader-elect", "--lease-namespace=$NS", "--listen=:0"];
        t.launch(&Launch { variables: vec![("HOSTNAME".into(), host.into())], ..Launch::with(&flags) })
    };
    let leader = launch("first");
    leader.says("Leading as");
    let standby = launch("second");
    standby.says("Standing by");
    let (reader, scraper) = (bearer(&t, "reader", "['/katalog/*']"), bearer(&t, "scraper", "[/metrics]"));
    until("the right to apply", || {
        standby.get_with("/katalog/raw", &[("authorization", &reader)]).code == 200
    });
    let shell = standby.get("/");
    assert!(
        shell.code == 401 && shell.text.contains("port-forward") && !shell.text.contains("widget"),
        "{shell:?}"
    );
    for route in ["overview", "crs", "passes", "cr", "explain"] {
        assert_eq!(standby.get(&format!("/katalog/_page/{route}")).code, 401);
    }

    let browser = Browser::open(&standby.url());
    browser.shows("h1", "This page needs a token");
    browser.press("made-up\n");
    browser.shows("#refusal", "does not accept this token");
    browser.sign_in(&scraper);
    browser.shows("#refusal", "may not get this");
    browser.sign_in(&reader);
    browser.shows("#notices", "This process is a standby: it watches, and runs no passes. first_");
    browser.go(&format!("{}/?again#/widget", standby.url()));
    browser.shows(&panel("CRs"), "private-name");
    assert!(!browser.shows(".figures", "Only the leader knows").contains("0 failing"));
    let traces = browser.eval("[location.href, document.cookie, localStorage.length, ...performance.getEntries().map(e => e.name)].join()");
    assert!(!traces.to_string().contains(&reader["Bearer ".len()..]));

    browser.click("#forget");
    assert!(!browser.shows("body", "This page needs a token").contains("private-name"));
    assert_eq!(browser.eval("sessionStorage.length"), 0);
}
