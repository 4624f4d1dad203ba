//! A typed program's own HTTP routes, and who may use them.

use orkestra_tests::*;

use crate::serving_access::bearer;
use crate::typed_extensions::{TYPED, extended};

fn start<'a>(t: &Test<'a>, listen: &str) -> Running<'a> {
    t.write("katalog.yaml", &operator("Widget", TYPED));
    let launch = Launch::with(&["--namespace", "$NS", "--listen", listen]);
    let run = t.launch_until(&extended(t, "widget", launch), "started:");
    run.answers("/readyz", 200);
    run
}

fn post(run: &Running<'_>, path: &str, headers: &[(&str, &str)], body: &str) -> Served {
    let request = http_client(None).post(run.url() + path);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    block_on(async {
        let reply = request.body(body.to_owned()).send().await.unwrap();
        Served { code: reply.status().as_u16(), text: reply.text().await.unwrap() }
    })
}

#[test]
fn on_loopback_anyone_but_another_site_may_post_and_a_bad_request_costs_only_itself() {
    let t = Test::bare();
    let run = start(&t, "127.0.0.1:0");
    assert_eq!(run.get("/").text, "<p>Ours");
    assert!(run.get("/operators").text.contains("_page/main.js"));
    assert_eq!(run.get("/katalog").json()["isKonductor"], true);

    let code = |headers: &[(&str, &str)], body: &str| post(&run, "/api/who/a", headers, body).code;
    assert_eq!(code(&[("sec-fetch-site", "cross-site")], ""), 403);
    assert_eq!(
        [code(&[("origin", "http://other.test")], ""), code(&[("origin", &run.url())], "")],
        [403, 200]
    );
    assert_eq!(code(&[("host", "rebound.test")], ""), 403);
    assert_eq!([code(&[], "panic"), code(&[], &"x".repeat((1 << 20) + 1))], [500, 413]);
    let largest = post(&run, "/api/who/a", &[], &"x".repeat(1 << 20));
    assert_eq!(largest.json(), json!({"name": null, "logs": true, "bytes": 1 << 20}));
}

#[test]
fn beyond_loopback_a_route_needs_a_right_under_its_name_for_its_method() {
    let t = Test::bare();
    let run = start(&t, ":0");
    let (who, stranger, reader) =
        (t.expand("/api/who/$NS"), bearer(&t, "stranger", "[/metrics]"), bearer(&t, "reader", "['/shop/*']"));
    t.apply(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: logs}, rules: [{apiGroups: [''], resources: [pods/log], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: logs}, subjects: [{kind: ServiceAccount, name: reader}],
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: logs}}",
    );
    let get = |path: &str, token: &str| run.get_with(path, &[("authorization", token)]);
    let expected = json!({"name": t.expand("system:serviceaccount:$NS:reader"), "logs": true, "bytes": 0});
    until("the rights to apply", || get(&who, &reader).json() == expected);
    assert_eq!(get("/api/who/default", &reader).json()["logs"], false);
    assert_eq!(["/", "/ours.js", "/operators", &who].map(|path| run.get(path).code), [200, 200, 401, 401]);

    for (refused, verb) in
        [(get(&who, &stranger), "get"), (post(&run, &who, &[("authorization", &reader)], ""), "post")]
    {
        let rule = format!("{{nonResourceURLs: [/shop/*], verbs: [{verb}]}}");
        assert!(refused.code == 403 && refused.text.contains(&rule), "{refused:?}");
    }
}

#[test]
fn a_name_that_every_user_is_granted_is_an_error_at_the_start() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", TYPED));
    let launch = Launch { variables: vec![("ROUTES".into(), "api".into())], ..Launch::default() };
    let mut run = t.launch(&extended(&t, "widget", launch));
    assert_eq!(run.ended().code(), Some(1));
    run.says("the name of the routes, `api`, starts URLs that other roles grant");
}
