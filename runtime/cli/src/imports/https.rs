//! Fetches one file by its URL.

use std::path::Path;

use orkestra_katalog::imports::{Artifact, Wanted, is_loopback, sha256};
use reqwest::header::AUTHORIZATION;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, StatusCode, Url};

use super::credentials::{Credentials, GithubToken};
use super::transfer::{FetchError, Fetched, TIMEOUT, USER_AGENT, progress_bar, read_body};

const MAX_REDIRECTS: usize = 10;

/// A client for one host. Loopback is never reached through a proxy, which would see its plain HTTP.
pub fn client_for(host: &str) -> ClientBuilder {
    orkestra::internal::install_cryptography();
    let builder = Client::builder().user_agent(USER_AGENT).connect_timeout(TIMEOUT).read_timeout(TIMEOUT);
    if is_loopback(host) { builder.no_proxy() } else { builder }
}

pub async fn fetch(url: &Url, wanted: &Wanted<'_>) -> Result<Fetched, FetchError> {
    let starts_plain = url.scheme() == "http";
    let redirects = Policy::custom(move |attempt| match attempt.url() {
        _ if attempt.previous().len() > MAX_REDIRECTS => attempt.error("there are too many redirects"),
        to if to.scheme() == "https" || (starts_plain && is_loopback(to.authority())) => attempt.follow(),
        _ => attempt.error("it redirects to a URL without https://"),
    });
    let mut request = client_for(url.authority()).redirect(redirects).build()?.get(url.clone());
    if let Some(credentials) = Credentials::of(wanted.auth, GithubToken::AsBearer)? {
        request = request.header(AUTHORIZATION, credentials.header());
    }
    let response = request.send().await?;
    match response.status() {
        StatusCode::OK => {}
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
            return Err(format!("the server answers {status}\nhelp: check the import's `auth`").into());
        }
        status if status.is_server_error() => {
            return Err(FetchError::Unreachable(format!("the server answers {status}")));
        }
        status => return Err(format!("the server answers {status}").into()),
    }
    let bar = progress_bar(url.as_str(), response.content_length());
    let bytes = read_body(response.bytes_stream(), &bar).await?;
    let (digest, mut artifact) = (sha256(&bytes), Artifact::default());
    artifact.add(Path::new(wanted.source.name()), bytes)?;
    Ok(Fetched { digest, artifact })
}
