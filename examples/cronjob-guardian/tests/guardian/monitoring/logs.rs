//! Logs, which the API server fetches from a stand-in for the kubelet.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::*;

/// Answers each request with the tail of 3,000 numbered lines, and returns its port.
fn kubelet() -> u16 {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    #[allow(deprecated, reason = "the same provider as kube's")]
    let config = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![identity.cert.der().clone()], key.into()).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            let head =
                BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let head = head.collect::<String>();
            let asked = head
                .split_once("tailLines=")
                .and_then(|(_, rest)| rest.split([' ', '&']).next()?.parse().ok());
            let lines = 3000_usize.saturating_sub(asked.unwrap_or(3000))..3000;
            let body = lines.map(|n| format!("line {n:04} of the log ü\n")).collect::<String>();
            let _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            );
        }
    });
    port
}

#[test]
fn an_alert_carries_the_last_lines_by_default_and_the_end_of_the_log_is_stored_on_request() {
    let stage = Stage::new();
    stage.apply("{apiVersion: v1, kind: Node, metadata: {name: $NS}}");
    let address = json!({"type": "InternalIP", "address": "127.0.0.1"});
    let status = json!({"addresses": [address], "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet()}}});
    stage.patch_status("Node", &stage.namespace, status);
    let guardian = stage.start(&[]);
    stage.monitor(
        "all",
        json!({"alerting": to_ops(&stage), "dataRetention": {"storeLogs": true, "maxLogSizeKB": 1}}),
    );
    stage.cronjob("backup", "@daily");
    stage.patch(
        "CronJob",
        "backup",
        json!({"spec": {"jobTemplate": {"spec": {"template": {"spec": {"nodeName": stage.namespace}}}}}}),
    );
    stage.job("backup", "backup-1", &Run::failed(ago(60), ago(50)).exit(1, "Error"));

    let alert = stage.hook.wait("/ops", 1)[0].json();
    let lines: Vec<_> = alert["context"]["logs"].as_str().unwrap_or_default().lines().collect();
    assert_eq!(
        (lines.len(), lines.last()),
        (50, Some(&"line 2999 of the log ü")),
        "{:?}",
        guardian.said("without its")
    );
    let stored = History::of(&stage).details("backup", "backup-1").logs.unwrap();
    assert!((1020..=1024).contains(&stored.len()) && stored.ends_with("line 2999 of the log ü"), "{stored}");

    let live = guardian.api("/cronjobs/$NS/backup/executions/backup-1/logs?tailLines=2");
    assert!(live["logs"].as_str().unwrap().starts_with("line 2998"), "{live}");
    let shown = [
        stage.status("all", |status| count(status, "critical") == 1),
        json!(stage.told("backup", &["JobFailed"])),
    ];
    assert!(!json!(shown).to_string().contains("of the log"));
    stage.delete("Node", &stage.namespace);
}
