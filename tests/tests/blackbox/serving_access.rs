//! Who may ask the HTTP server, and TLS.

use base64::prelude::{BASE64_STANDARD, Engine};
use orkestra_tests::*;
use sha2::{Digest, Sha256};

/// The `Authorization` of a new account that may get these paths.
pub fn bearer(t: &Test<'_>, name: &str, paths: &str) -> String {
    t.apply(&format!(
        "
{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}}}}}
---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: $NS-{name}}}, rules: [{{nonResourceURLs: {paths}, verbs: [get]}}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{name: $NS-{name}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS-{name}}}
subjects: [{{kind: ServiceAccount, name: {name}, namespace: $NS}}]"
    ));
    let path = format!("{}/token", t.path("ServiceAccount", name));
    let reply = t.plane.request(http::Method::POST, &path, "application/json", &json!({"spec": {}})).unwrap();
    format!("Bearer {}", reply["status"]["token"].as_str().unwrap())
}

fn start<'a>(t: &Test<'a>, arguments: &[&str]) -> Running<'a> {
    t.write("katalog.yaml", &operator("Widget", "{}"));
    let run = t.launch(&Launch::with(&[&["--namespace", "$NS"], arguments].concat()));
    run.started();
    run
}

#[test]
fn on_loopback_a_foreign_host_is_refused() {
    let t = Test::bare();
    let run = start(&t, &[]);
    for path in ["/katalog", "/metrics", "/healthz"] {
        assert_eq!(run.get_with(path, &[("host", "rebound.test:8080")]).code, 403);
        assert_eq!(run.get_with(path, &[("host", "localhost:8080")]).code, 200);
    }
}

#[test]
fn beyond_loopback_all_but_the_probes_needs_a_token_with_the_right() {
    let t = Test::bare();
    let run = start(&t, &["--listen", ":0"]);
    let (reader, scraper) =
        (bearer(&t, "reader", "[/katalog, '/katalog/*']"), bearer(&t, "scraper", "[/metrics]"));
    let code = |path: &str, token: &str| run.get_with(path, &[("authorization", token)]).code;
    until("the rights to apply", || code("/katalog", &reader) == 200 && code("/metrics", &scraper) == 200);
    assert_eq!(code("/katalog/widget/cr", &reader), 200);
    assert_eq!([code("/metrics", &reader), code("/katalog", &scraper)], [403, 403]);
    for path in ["/katalog", "/metrics", "/", "/nothing", "/healthz/../katalog"] {
        assert_eq!(
            [run.get(path).code, code(path, "Bearer made-up"), code(path, "Basic eDp5")],
            [401; 3],
            "{path}"
        );
    }
    assert_eq!(run.get_with("/healthz", &[("host", "10.0.0.5:8080")]).code, 200);
    run.answers("/readyz", 200);
    assert!(!run.log().contains(&reader["Bearer ".len()..]) && !run.log().contains("made-up"));

    t.delete("ClusterRoleBinding", "$NS-reader");
    until("the right to be gone", || code("/katalog", &reader) == 403);
}

#[test]
fn a_token_that_cannot_be_checked_opens_nothing_and_metrics_can_be_opened() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", "{}"));
    let run = t.launch(&Launch { admin: false, ..Launch::with(&["--listen=0.0.0.0:0", "--public-metrics"]) });
    assert!(run.answers("/metrics", 200).text.contains("orkestra_build_info"));
    run.says("cannot watch");
    assert_eq!(run.get_with("/katalog", &[("authorization", &bearer(&t, "all", "['*']"))]).code, 503);
    assert!(run.says("cannot check a caller's token").contains("tokenreviews"));
}

#[test]
fn beyond_loopback_it_serves_tls_with_a_certificate_of_its_own() {
    let t = Test::bare();
    let (run, other) = (start(&t, &["--listen=:0"]), start(&t, &["--listen=:0"]));
    let certificate = |run: &Running<'_>| {
        let request = http_client(None).get(run.url() + "/healthz");
        let reply = block_on(async { request.send().await }).unwrap();
        reply.extensions().get::<reqwest::tls::TlsInfo>().unwrap().peer_certificate().unwrap().to_vec()
    };
    let served = certificate(&run);
    assert!(served == certificate(&run) && served != certificate(&other));
    let fingerprint: Vec<_> = Sha256::digest(&served).iter().map(|byte| format!("{byte:02X}")).collect();
    run.says(&fingerprint.join(":"));
    let pem =
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----", BASE64_STANDARD.encode(served));
    for host in ["127.0.0.1", "localhost"] {
        let url = run.url().replace("127.0.0.1", host) + "/healthz";
        assert_eq!(Served::get(&url, &[], Some(&pem)).unwrap().code, 200, "it is valid for a port-forward");
    }

    let reader = bearer(&t, "reader", "[/katalog]");
    let token = [("authorization", &*reader)];
    until("the right to apply", || run.get_with("/katalog", &token).code == 200);
    for path in ["/katalog", "/healthz"] {
        let plain = Served::get(&(run.url().replace("https:", "http:") + path), &token, None).unwrap();
        assert!(plain.code == 400 && plain.text.contains("this port serves HTTPS"), "{plain:?}");
    }
}

#[test]
fn plain_http_beyond_loopback_must_be_asked_for_and_still_needs_a_token() {
    let t = Test::bare();
    let run = start(&t, &["--listen=:0", "--plain-http"]);
    assert!(run.url().starts_with("http://"));
    assert_eq!(["/healthz", "/katalog"].map(|path| run.get(path).code), [200, 401]);
    run.says("Serving plain HTTP beyond loopback");
    let output = orkestra(t.folder(), &["run", "--plain-http", "--tls-cert=a", "--tls-key=b"]);
    assert!(output.code == Some(2) && output.stderr.contains("cannot be used with"), "{output:?}");
}

#[test]
fn a_rotated_certificate_is_served_and_a_broken_one_is_not() {
    let t = Test::bare();
    let issue = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (first, second) = (issue(), issue());
    t.write("tls.crt", &first.cert.pem());
    t.write("tls.key", &first.signing_key.serialize_pem());
    let run = start(&t, &["--tls-cert=tls.crt", "--tls-key=tls.key"]);
    let serves =
        |root: &rcgen::Certificate| Served::get(&(run.url() + "/healthz"), &[], Some(&root.pem())).is_ok();
    assert!(run.url().starts_with("https://") && serves(&first.cert) && !serves(&second.cert));

    t.write("tls.crt", &second.cert.pem());
    until("the mismatch to be seen", || {
        assert!(serves(&first.cert));
        !run.said("The last good certificate stays").is_empty()
    });
    let output = orkestra(t.folder(), &["run", "--tls-cert=tls.crt", "--tls-key=tls.key"]);
    assert!(
        output.code == Some(1) && output.stderr.contains("cannot use tls.key as the key of tls.crt"),
        "{output:?}"
    );
    t.write("tls.key", &second.signing_key.serialize_pem());
    until("the new certificate", || serves(&second.cert));
}
