//! What the three ways to fetch an import have in common.

use std::error::Error;
use std::pin::pin;
use std::time::Duration;

use futures::{Stream, TryStreamExt};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use orkestra_katalog::imports::Artifact;
use orkestra_katalog::limits::MAX_BYTES;
use orkestra_local::with_causes;

/// For connecting, and for each read.
pub const TIMEOUT: Duration = Duration::from_secs(30);
/// For one import over HTTP, since a server that sends a byte now and then would never end.
pub const DEADLINE: Duration = Duration::from_mins(3);
pub const USER_AGENT: &str = concat!("orkestra/", env!("CARGO_PKG_VERSION"));

/// One version of an import.
pub struct Fetched {
    /// That of the manifest or the file, or the commit.
    pub digest: String,
    pub artifact: Artifact,
}

/// Why an import was not fetched.
pub enum FetchError {
    /// Its server gave no answer or is out of order, so a copy in the cache may stand in.
    Unreachable(String),
    Failed(String),
}

impl From<String> for FetchError {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}

impl From<reqwest::Error> for FetchError {
    fn from(error: reqwest::Error) -> Self {
        let is_unreachable = error.is_connect() || error.is_timeout();
        let mut why = with_causes(&error.without_url());
        if why.contains("UnknownIssuer") {
            why += "\nhelp: SSL_CERT_FILE names a file with your own CAs";
        }
        if is_unreachable { Self::Unreachable(why) } else { Self::Failed(why) }
    }
}

impl From<FetchError> for String {
    fn from(error: FetchError) -> Self {
        let (FetchError::Unreachable(why) | FetchError::Failed(why)) = error;
        why
    }
}

/// Reads a body, and stops as soon as it is larger than an artifact may be.
pub async fn read_body<E: Error + 'static>(
    body: impl Stream<Item = Result<impl AsRef<[u8]>, E>>,
    bar: &ProgressBar,
) -> Result<Vec<u8>, String> {
    let (mut body, mut bytes) = (pin!(body.into_stream()), Vec::new());
    while let Some(chunk) = body.try_next().await.map_err(|error| with_causes(&error))? {
        bytes.extend_from_slice(chunk.as_ref());
        bar.inc(chunk.as_ref().len() as u64);
        if bytes.len() > MAX_BYTES {
            return Err(Artifact::TOO_LARGE.into());
        }
    }
    Ok(bytes)
}

/// The bar is drawn on standard error, and only if that is a terminal.
pub fn progress_bar(what: &str, bytes: Option<u64>) -> ProgressBar {
    let template =
        if bytes.is_some() { "{bar:30} {bytes} of {total_bytes} {wide_msg}" } else { "{spinner} {wide_msg}" };
    let bar = (bytes.map_or_else(ProgressBar::no_length, ProgressBar::new))
        .with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(what.to_owned())
        .with_finish(ProgressFinish::AndClear);
    bar.tick();
    bar
}
