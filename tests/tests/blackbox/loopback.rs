//! In a Pod, a host that a CR chose does not reach loopback.

use orkestra_tests::*;

/// Runs an operator that calls `spec.url`, in what it takes for a Pod.
fn in_pod<'a>(t: &Test<'a>, allowed_hosts: &str, variables: &[(&str, &str)]) -> Running<'a> {
    let operator_box = format!(
        "
runtime: {{allowedHosts: [{allowed_hosts}]}}
reconcile:
  onReconcile:
    external:
      - {{name: chosen, url: '{{{{ .spec.url }}}}', when: [{{field: spec.url}}]}}
      - {{name: written, url: '{{{{ .inputs.sidecar }}}}/written', when: [{{field: spec.written}}]}}"
    );
    t.write(
        "katalog.yaml",
        &format!("inputs: [{{name: sidecar, default: ''}}]\n{}", operator("Widget", &operator_box)),
    );
    let pod = [("KUBERNETES_SERVICE_HOST", "127.0.0.1")];
    let variables =
        pod.iter().chain(variables).map(|(name, value)| ((*name).into(), (*value).into())).collect();
    let run = t.launch(&Launch { variables, ..Launch::default() });
    run.started();
    run
}

#[track_caller]
fn assert_refused(t: &Test<'_>, name: &str, url: &str) {
    t.cr("Widget", name, json!({"url": url}));
    let error = t.failed("Widget", name);
    assert!(error.contains("the Pod's loopback, unless runtime.allowedHosts covers it"), "{url}: {error}");
}

#[test]
fn no_spelling_reaches_a_sidecar_that_the_katalog_itself_may_call() {
    let (t, sidecar) = (Test::bare(), Webhook::start(|_| Answer::ok("")));
    let _run = in_pod(&t, "", &[("ORKESTRA_SET", &format!("sidecar={}", sidecar.url))]);
    t.cr("Widget", "written", json!({"written": true}));
    t.ready("Widget", "written");
    let spellings = [
        "127.0.0.1",
        "127.1",
        "2130706433",
        "0x7f.0.0.1",
        "0177.0.0.1",
        "0.0.0.0",
        "0",
        "[::ffff:127.0.0.1]",
        "[::ffff:7f00:1]",
        "[0:0:0:0:0:ffff:127.0.0.1]",
        "localhost",
        "LOCALHOST.",
        "user@localhost",
    ];
    for (at, host) in spellings.iter().enumerate() {
        assert_refused(&t, &format!("w{at}"), &format!("http://{host}:{}/chosen", sidecar.port));
    }
    assert_eq!((sidecar.hits("/chosen").len(), sidecar.hits("/written").is_empty()), (0, false));
}

#[test]
fn allowed_hosts_opens_one_port_and_a_redirect_opens_no_other() {
    let (t, other) = (Test::bare(), Webhook::start(|_| Answer::ok("")));
    let onward = other.url.clone();
    let allowed =
        Webhook::start(
            move |hit| if hit.path == "/onward" { Answer::redirect(&onward) } else { Answer::ok("") },
        );
    let _run = in_pod(&t, &format!("'127.0.0.1:{}'", allowed.port), &[]);
    t.cr("Widget", "allowed", json!({"url": allowed.url}));
    t.ready("Widget", "allowed");
    assert_refused(&t, "other", &other.url);
    t.cr("Widget", "redirected", json!({"url": format!("{}/onward", allowed.url)}));
    assert!(t.failed("Widget", "redirected").contains("redirected to another host"));
    assert_eq!(other.hits("").len(), 0);
}

#[test]
fn a_proxy_on_loopback_is_used_and_is_no_way_to_loopback() {
    let (t, proxy) = (Test::bare(), Webhook::start(|_| Answer::ok("")));
    let address = format!("http://localhost:{}", proxy.port);
    let _run = in_pod(&t, "", &[("HTTP_PROXY", &address), ("NO_PROXY", "127.0.0.1")]);
    // An address for documentation, which only the proxy receives.
    t.cr("Widget", "remote", json!({"url": "http://192.0.2.1/"}));
    t.ready("Widget", "remote");
    assert_refused(&t, "local", &address);
    assert!(proxy.wait("", 1).iter().all(|hit| hit.path == "http://192.0.2.1/"));
}
