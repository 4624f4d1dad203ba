//! Repeats a request that the server has put off, and remembers its answer in case the deadline comes first.

use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use kube::client::Body;
use kube::client::retry::RetryPolicy;
use orkestra_core::ApiError;
use parking_lot::Mutex;
use tower::{BoxError, Service, ServiceExt};

use super::errors::api_error;

type ReplyBody = UnsyncBoxBody<Bytes, BoxError>;

/// Ten retries as in client-go. They take about five seconds, unless `Retry-After` asks for longer.
pub fn policy() -> Option<RetryPolicy> {
    RetryPolicy::new(Duration::from_millis(5), Duration::from_secs(1), 10, true).ok()
}

/// An extension of a request: the last 429, 503 or 504 that it has got.
#[derive(Clone, Default)]
pub struct LastRefusal(Arc<Mutex<Option<ApiError>>>);

impl LastRefusal {
    pub fn take(&self) -> Option<ApiError> {
        self.0.lock().take()
    }
}

/// Sends one attempt, and fills in the request's [`LastRefusal`].
pub async fn attempt<B>(
    service: impl Service<Request<Body>, Response = Response<B>, Error = BoxError>,
    request: Request<Body>,
) -> Result<Response<ReplyBody>, BoxError>
where
    B: hyper::body::Body<Data = Bytes, Error = BoxError> + Send + 'static,
{
    let last = request.extensions().get::<LastRefusal>().cloned();
    let (head, body) = service.oneshot(request).await?.into_parts();
    let Some(last) = last.filter(|_| matches!(head.status.as_u16(), 429 | 503 | 504)) else {
        return Ok(Response::from_parts(head, body.boxed_unsync()));
    };
    let body = body.collect().await?.to_bytes();
    *last.0.lock() = Some(api_error(head.status.as_u16(), &String::from_utf8_lossy(&body), None));
    Ok(Response::from_parts(head, Full::new(body).map_err(BoxError::from).boxed_unsync()))
}
