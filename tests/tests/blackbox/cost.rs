//! What the runtime asks of the API server, counted in the audit log.

use std::collections::BTreeMap;

use orkestra_tests::*;

const SITE: &str = "bench.example.com/v1/Site";
const SITES: usize = 40;

fn tally(requests: &[orkestra_local::Request]) -> BTreeMap<String, usize> {
    let mut tally = BTreeMap::new();
    for request in requests {
        let what = format!("{} {} {}", request.verb, request.resource, request.subresource);
        *tally.entry(what.trim_end().to_owned()).or_default() += 1;
    }
    tally
}

#[test]
fn a_site_costs_four_writes_and_no_read_and_then_nothing() {
    let t = Test::bare();
    let katalog = repository().join("tests/bench/spec.yaml");
    let mut run = t.launch(&Launch::with(&[katalog.to_str().unwrap(), "--namespace", "$NS"]));
    run.started();
    until("the three watches", || {
        tally(&run.requests()).keys().filter(|what| what.starts_with("watch")).count() == 3
    });
    let at_start = run.reads_and_writes().len();

    for site in 0..SITES {
        t.cr(SITE, &format!("site-{site}"), json!({"image": "nginx:1.27"}));
    }
    for site in 0..SITES {
        t.told(&format!("site-{site}"), &["Ready"]);
    }
    let expected = ["create events", "patch configmaps", "patch deployments", "patch sites status"]
        .map(|what| (what.to_owned(), SITES));
    assert_eq!(tally(&run.reads_and_writes()[at_start..]), BTreeMap::from(expected));
    assert!(
        (0..SITES).all(|site| run.passes(&format!("site-{site}")) == 1),
        "a pass was woken by its own write"
    );

    run.nudge(&t, SITE, "site-0");
    stays("no request is sent at rest", || run.reads_and_writes().len() == at_start + 4 * SITES);
    let watches = run.requests().iter().filter(|request| request.verb == "watch").count();
    assert!(watches <= 6, "watches keep restarting");

    let (settled, writes) = (run.requests().len(), run.writes().len());
    run.restart();
    until("a reconcile of every Site", || (0..SITES).all(|site| run.passes(&format!("site-{site}")) > 0));
    stays("nothing is written after a restart", || run.writes().len() == writes);
    assert!(
        run.requests().len() - settled < 12,
        "a restart reads per Site: {:?}",
        tally(&run.requests()[settled..])
    );
}

#[test]
fn a_change_that_nothing_reads_wakes_nothing() {
    let t = Test::bare();
    let run = t.run(&operator(
        "Widget",
        "reconcile: {onReconcile: {configMaps: [{name: out, data: {a: '{{ .metadata.labels.read }}'}}]}}",
    ));
    t.cr("Widget", "w", json!({}));
    t.ready("Widget", "w");

    t.patch("Widget", "w", json!({"metadata": {"labels": {"unread": "1"}, "annotations": {"unread": "1"}}}));
    t.patch_status("Widget", "w", json!({"unread": 1}));
    t.patch("ConfigMap", "out", json!({"metadata": {"annotations": {"unread": "1"}}}));
    stays("there is one reconcile", || run.passes("w") <= 1);

    t.patch("Widget", "w", json!({"metadata": {"labels": {"read": "yes"}}}));
    t.wait("ConfigMap", "out", |map| map["data"]["a"] == "yes");
}

#[test]
fn operators_share_a_watch_and_select_their_children_by_label() {
    let t = Test::bare();
    let children = "reconcile: {onReconcile: {configMaps: [{name: '{{ .metadata.name }}', data: {a: b}}]}}";
    let run = t.run(&[operator("Widget", children), operator("Gadget", children)].join("---\n"));
    for (kind, name) in [("Widget", "w"), ("Gadget", "g")] {
        t.cr(kind, name, json!({}));
        t.ready(kind, name);
    }
    let reads: Vec<_> = run
        .requests()
        .into_iter()
        .filter(|request| request.resource == "configmaps" && request.verb != "patch")
        .collect();
    assert_eq!(reads.iter().map(|request| &*request.verb).collect::<Vec<_>>(), ["list", "watch"]);
    assert!(
        reads.iter().all(|request| request.uri.contains("labelSelector=orkestra.orkspace.io")),
        "{reads:?}"
    );
}
