//! Sends requests to an API server: directly or through a proxy, with the current credential.

use std::sync::Arc;
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{Request, Response, StatusCode, Uri};
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::Config;
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use parking_lot::Mutex;
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio::net::TcpStream;
use tower::timeout::Timeout;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use super::authenticator::Authenticator;
use super::credential::basic;
use super::proxy::Proxy;
use super::verifier::Verifier;

/// Both as in client-go.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const KEEPALIVE: Duration = Duration::from_secs(30);

/// The connection to the server or through its proxy, before the server's own TLS.
type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;
type Connector = BoxCloneSyncService<Uri, Stream, BoxError>;
type Pool = Client<BoxCloneSyncService<Uri, MaybeHttpsStream<Stream>, BoxError>, Body>;

/// The way to an API server, and the checks of its certificate.
#[derive(Clone)]
pub struct Route {
    connector: Connector,
    tls: ClientConfig,
    server_name: Option<ServerName<'static>>,
}

impl Route {
    pub fn new(config: &Config, proxy: Option<&Proxy>) -> Result<Self, BoxError> {
        let mut anonymous = config.clone();
        anonymous.auth_info = AuthInfo::default();
        // kube would refuse a bundle for one certificate that it cannot parse.
        let is_fixed = !config.accept_invalid_certs && config.root_cert_file.is_none();
        let listed = anonymous.root_cert.as_mut().filter(|_| is_fixed).map(std::mem::take);
        let mut tls = anonymous.rustls_client_config()?;
        // In a Pod there is none, and kube's own verifier follows the file when the CA is rotated.
        if let Some(listed) = listed {
            let verifier = Verifier::new(&listed, tls.crypto_provider().clone())?;
            tls.dangerous().set_certificate_verifier(Arc::new(verifier));
        }
        let server_name = config.tls_server_name.clone().filter(|name| !name.is_empty());
        let server_name = server_name.map(ServerName::try_from).transpose();
        let server_name = server_name.map_err(|_| "tls-server-name is not a host name")?;
        Ok(Self { connector: connector(proxy, &tls)?, tls, server_name })
    }

    fn pool(&self, certificate: Option<Arc<CertifiedKey>>) -> Pool {
        let mut tls = self.tls.clone();
        if let Some(certificate) = certificate {
            tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certificate));
        }
        // A resumed session would carry the certificate of another pool.
        tls.resumption = Resumption::default();
        let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        if let Some(name) = self.server_name.clone() {
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let connector = builder.enable_http1().wrap_connector(self.connector.clone());
        Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .build(BoxCloneSyncService::new(Timeout::new(connector, CONNECT_TIMEOUT)))
    }
}

/// As in kubectl, the certificate of an `https` proxy is checked against the cluster's CAs.
fn connector(proxy: Option<&Proxy>, tls: &ClientConfig) -> Result<Connector, String> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    let Some(Proxy { is_socks, address, login }) = proxy.cloned() else {
        return Ok(Connector::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    if is_socks {
        let mut socks = SocksV5::new(address, tcp);
        if let Some((name, password)) = login {
            socks = socks.with_auth(name, password);
        }
        return Ok(Connector::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    }
    let mut tunnel = Tunnel::new(address, HttpsConnector::from((tcp, tls.clone())));
    if let Some((name, password)) = login {
        tunnel = tunnel.with_auth(basic(&name, &password)?);
    }
    Ok(Connector::new(tunnel.map_err(BoxError::from)))
}

/// One set of connections.
pub struct Transport {
    route: Route,
    authenticator: Authenticator,
    /// A connection keeps the certificate that it began with, so a new one needs a new pool.
    pool: Mutex<(Option<Arc<CertifiedKey>>, Pool)>,
}

impl Transport {
    pub fn new(route: Route, authenticator: Authenticator) -> Self {
        Self { pool: Mutex::new((None, route.pool(None))), route, authenticator }
    }

    pub async fn send(self: Arc<Self>, mut request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let credential = self.authenticator.credential().await?;
        request.headers_mut().extend(credential.authorization.map(|value| (AUTHORIZATION, value)));
        let sent = {
            let (certificate, pool) = &mut *self.pool.lock();
            if certificate.as_ref().map(|it| &it.cert) != credential.certificate.as_ref().map(|it| &it.cert) {
                *certificate = credential.certificate;
                *pool = self.route.pool(certificate.clone());
            }
            pool.request(request)
        };
        let response = sent.await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.authenticator.refused();
        }
        Ok(response)
    }
}
