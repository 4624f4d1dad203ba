//! A node on loopback that answers the real API server's requests for logs.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use orkestra_tests::json;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::fixture::Stage;

/// Makes the node `$NS`, on which each container has logged `POD/CONTAINER line N` for N from 1 to 1000. Before its
/// last restart it has logged `earlier POD/CONTAINER line N`, in red. While the result is locked, no log is given.
pub fn start(stage: &Stage<'_>) -> Arc<Mutex<()>> {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "the same provider as kube's")]
    let config = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![identity.cert.der().clone()], key);
    let (config, listener) = (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": listener.local_addr().unwrap().port()}},
    });
    stage.apply("{apiVersion: v1, kind: Node, metadata: {name: $NS}}");
    stage.patch_status("Node", &stage.namespace, status);
    let hold = Arc::<Mutex<()>>::default();
    let held = hold.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            drop(held.lock());
            drop(answer(stream, &config));
        }
    });
    hold
}

/// Has the Pods of a CronJob run on that node.
pub fn assign(stage: &Stage<'_>, cronjob: &str) {
    let pod = json!({"spec": {"nodeName": stage.namespace}});
    stage.patch("CronJob", cronjob, json!({"spec": {"jobTemplate": {"spec": {"template": pod}}}}));
}

fn answer(stream: TcpStream, config: &Arc<ServerConfig>) -> io::Result<()> {
    let mut stream =
        StreamOwned::new(ServerConnection::new(config.clone()).map_err(io::Error::other)?, stream);
    let head: Vec<_> = BufReader::new(&mut stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let target = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let container = path.splitn(4, '/').last().unwrap_or_default();
    let lines = query.split('&').find_map(|pair| pair.strip_prefix("tailLines=")?.parse::<usize>().ok());
    let numbers = (1..=1000).skip(lines.map_or(0, |lines| 1000_usize.saturating_sub(lines)));
    let (before, after) =
        if query.contains("previous=true") { ("\x1b[31mearlier ", "\x1b[0m") } else { ("", "") };
    let log: String = numbers.map(|number| format!("{before}{container} line {number}{after}\n")).collect();
    write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{log}", log.len())?;
    stream.flush()
}
