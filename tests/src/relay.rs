//! What may stand between a client and a server on loopback: an HTTP proxy, a SOCKS proxy, or TLS.

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;

use crate::block_on;

const LOGIN: &str = "ada:p@ss";

/// How a client says where it wants to go. A proxy lets in only `ada` with the password `p@ss`.
#[derive(Debug, Clone, Copy)]
pub enum Protocol {
    /// HTTP's `CONNECT`.
    Connect,
    /// SOCKS 5, with a host name.
    Socks,
    /// It does not; every connection leads to this port.
    To(u16),
}

/// A running relay. Whichever host a client names, it connects to that port on loopback.
pub struct Relay {
    /// Its own port.
    pub port: u16,
    hosts: Arc<Mutex<Vec<String>>>,
    server: JoinHandle<()>,
}

impl Relay {
    /// `identity` is a certificate and its key as PEM, with which it serves TLS.
    pub fn start(protocol: Protocol, identity: Option<&[u8]>) -> Self {
        let tls = identity.map(|pem| {
            let chain = CertificateDer::pem_slice_iter(pem).flatten().collect();
            let key = PrivateKeyDer::from_pem_slice(pem).expect("there is a key");
            #[allow(deprecated, reason = "the same provider as kube's")]
            let builder =
                ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
            let config = builder
                .with_safe_default_protocol_versions()
                .expect("it has some")
                .with_no_client_auth()
                .with_single_cert(chain, key);
            TlsAcceptor::from(Arc::new(config.expect("the key is that of the certificate")))
        });
        let hosts = Arc::<Mutex<Vec<String>>>::default();
        block_on(async {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a port is free");
            let (port, seen) = (listener.local_addr().expect("the port is bound").port(), hosts.clone());
            let server = tokio::spawn(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    let (tls, seen) = (tls.clone(), seen.clone());
                    tokio::spawn(async move {
                        match tls {
                            Some(tls) => relay(tls.accept(stream).await?, protocol, &seen).await,
                            None => relay(stream, protocol, &seen).await,
                        }
                    });
                }
            });
            Self { port, hosts, server }
        })
    }

    /// The host of each connection that it has made.
    pub fn hosts(&self) -> Vec<String> {
        self.hosts.lock().expect("nothing panics with the lock").clone()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.server.abort();
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

async fn relay(client: impl Stream, protocol: Protocol, hosts: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let (host, port) = match protocol {
        Protocol::Connect => connect(&mut client).await?,
        Protocol::Socks => socks(&mut client).await?,
        Protocol::To(port) => (String::new(), port),
    };
    hosts.lock().expect("nothing panics with the lock").push(host);
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn connect(client: &mut BufReader<impl Stream>) -> io::Result<(String, u16)> {
    let mut head = String::new();
    while client.read_line(&mut head).await? > "\r\n".len() {}
    if !head.contains(&format!(": Basic {}\r\n", BASE64_STANDARD.encode(LOGIN))) {
        client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await?;
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let target = head.split(' ').nth(1).and_then(|target| target.rsplit_once(':'));
    let (host, port) = target.ok_or(io::ErrorKind::InvalidData)?;
    Ok((host.to_owned(), port.parse().map_err(io::Error::other)?))
}

async fn socks(client: &mut impl Stream) -> io::Result<(String, u16)> {
    const WITH_PASSWORD: u8 = 2;
    client.read_u8().await?;
    let _methods = counted_text(client).await?;
    client.write_all(&[5, WITH_PASSWORD]).await?;
    client.read_u8().await?;
    let login = format!("{}:{}", counted_text(client).await?, counted_text(client).await?);
    client.write_all(&[1, u8::from(login != LOGIN)]).await?;
    let _version_command_and_address_type = client.read_u32().await?;
    let target = (counted_text(client).await?, client.read_u16().await?);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(target)
}

async fn counted_text(client: &mut impl Stream) -> io::Result<String> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
