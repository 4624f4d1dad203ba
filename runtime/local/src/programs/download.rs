//! Downloads over HTTPS, with the platform's certificates and the proxy that the environment names.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::{Client, Response, Url};
use sha2::{Digest, Sha512};
use tokio::io::AsyncWriteExt;

/// For connecting and for each read. A slow download may take as long as it needs.
const TIMEOUT: Duration = Duration::from_secs(30);
/// Both limits are many times the real sizes. They only stop an endless reply from filling memory or the disk.
const MAX_TEXT_BYTES: usize = 10 << 20;
const MAX_FILE_BYTES: usize = 1 << 30;

/// Reads the text at `url`.
pub async fn text(url: &str) -> io::Result<String> {
    let (mut response, mut bytes) = (get(url).await?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(io_error)? {
        check_size(bytes.len() + chunk.len(), MAX_TEXT_BYTES)?;
        bytes.extend_from_slice(&chunk);
    }
    String::from_utf8(bytes).map_err(io::Error::other)
}

/// Saves what is at `url` to `path`, showing the progress, and returns its SHA-512 in hexadecimal.
pub async fn file(url: &str, path: &Path) -> io::Result<String> {
    let mut response = get(url).await?;
    let bar = progress_bar(response.content_length());
    let (mut file, mut digest, mut size) = (tokio::fs::File::create(path).await?, Sha512::new(), 0);
    while let Some(chunk) = response.chunk().await.map_err(io_error)? {
        size += chunk.len();
        check_size(size, MAX_FILE_BYTES)?;
        digest.update(&chunk);
        file.write_all(&chunk).await?;
        bar.set_position(size as u64);
    }
    file.flush().await?;
    Ok(format!("{:x}", digest.finalize()))
}

/// Only a server on loopback may speak plain HTTP, and it is never reached through a proxy.
async fn get(url: &str) -> io::Result<Response> {
    let url = Url::parse(url).map_err(io::Error::other)?;
    let address = url.host_str().and_then(|host| host.parse::<IpAddr>().ok());
    // An error only says that the program has installed a provider already.
    #[allow(deprecated, reason = "kube uses ring too, and a second library is slow to build")]
    drop(rustls::crypto::ring::default_provider().install_default());
    let builder = Client::builder()
        .user_agent(concat!("orkestra/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(TIMEOUT)
        .read_timeout(TIMEOUT);
    let builder = match address {
        Some(address) if address.is_loopback() => builder.no_proxy(),
        _ => builder.https_only(true),
    };
    let response = builder.build().map_err(io_error)?.get(url).send().await;
    response.and_then(Response::error_for_status).map_err(io_error)
}

fn check_size(size: usize, limit: usize) -> io::Result<()> {
    if size > limit {
        return Err(io::Error::other(format!("the reply is larger than {} MiB", limit >> 20)));
    }
    Ok(())
}

fn io_error(error: reqwest::Error) -> io::Error {
    io::Error::other(with_causes(&error.without_url()))
}

/// reqwest's own message names only the step that failed, and leaves the reason to its sources.
pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// The bar is drawn on standard error, and only if that is a terminal.
fn progress_bar(length: Option<u64>) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {bytes} of {total_bytes}, {eta} left");
    length
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    /// Answers one request with each of these replies, and returns the server's URL.
    fn serving(replies: Vec<String>) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for (reply, mut stream) in replies.into_iter().zip(listener.incoming().flatten()) {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let _ = write!(stream, "HTTP/1.0 {reply}");
            }
        });
        url
    }

    #[tokio::test]
    async fn a_redirect_is_followed() {
        let url = serving(vec!["302 Found\r\nLocation: /moved\r\n\r\n".into(), "200 OK\r\n\r\nbody".into()]);
        assert_eq!(text(&url).await.unwrap(), "body");
    }

    #[tokio::test]
    async fn an_error_says_why() {
        let endless = format!("200 OK\r\n\r\n{}", "a".repeat(MAX_TEXT_BYTES + 1));
        for (url, cause) in [
            (serving(vec!["404 Not Found\r\n\r\n".into()]), "404"),
            (serving(vec![endless]), "larger than 10 MiB"),
            // Only an address counts as loopback, so this name needs HTTPS.
            (serving(vec!["200 OK\r\n\r\n".into()]).replace("127.0.0.1", "localhost"), "scheme"),
        ] {
            let error = text(&url).await.unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
