//! One route: how it is served, and how it is described. Both follow from its handler's types.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use axum::{Extension, Json};
use futures::FutureExt;
use futures::future::BoxFuture;
use orkestra::Caller;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::call::{Call, Shared};
use super::input::{self, Nothing};
use super::permissions::Permission;
use super::problem::{Problem, Result};

/// Guardian's name as a field manager, and the first segment of its non-resource URLs in RBAC rules.
pub const NAME: &str = "cronjob-guardian";
pub const PREFIX: &str = "/api/v1";
const READ_TIMEOUT: Duration = Duration::from_secs(20);

/// What a handler returns.
pub trait Reply: IntoResponse {
    /// OpenAPI's `content`.
    fn content(generator: &mut SchemaGenerator) -> Value;
}

impl<T: Serialize + JsonSchema> Reply for Json<T> {
    fn content(generator: &mut SchemaGenerator) -> Value {
        json!({"application/json": {"schema": generator.subschema_for::<T>()}})
    }
}

/// A function from a call and its input to a reply.
pub trait Handler<I>: Fn(Call, I) -> Self::Future + Copy + Send + Sync + 'static {
    type Reply: Reply;
    type Future: Future<Output = Result<Self::Reply>> + Send + 'static;
}

impl<I, H, F, R> Handler<I> for H
where
    H: Fn(Call, I) -> F + Copy + Send + Sync + 'static,
    F: Future<Output = Result<R>> + Send + 'static,
    R: Reply,
{
    type Reply = R;
    type Future = F;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Get,
    Post,
    Delete,
}

type Start = dyn Fn(Call, &Uri, &[u8]) -> Result<BoxFuture<'static, Result<Response>>> + Send + Sync;

pub struct Endpoint {
    pub verb: Verb,
    pub path: String,
    pub summary: &'static str,
    pub permission: Option<Permission>,
    /// The schema of the query for a `GET`, and of the body for other methods.
    pub input: fn(&mut SchemaGenerator) -> Schema,
    pub content: fn(&mut SchemaGenerator) -> Value,
    /// Whether it takes one of the limited reader permits, and has the readers' timeout.
    is_queued: bool,
    start: Box<Start>,
}

impl Endpoint {
    pub fn get<I: DeserializeOwned + JsonSchema + 'static>(
        path: impl Into<String>,
        handler: impl Handler<I>,
    ) -> Self {
        Self::new(Verb::Get, path.into(), handler, |uri, _| input::query(uri))
    }

    pub fn post<I>(path: impl Into<String>, handler: impl Handler<I>) -> Self
    where
        I: Serialize + DeserializeOwned + JsonSchema + 'static,
    {
        Self::new(Verb::Post, path.into(), handler, input::body)
    }

    pub fn delete(path: impl Into<String>, handler: impl Handler<Nothing>) -> Self {
        Self::new(Verb::Delete, path.into(), handler, input::body)
    }

    pub fn about(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    pub fn needs(self, permission: Permission) -> Self {
        Self { permission: Some(permission), ..self }
    }

    /// Exempts a route that must answer even while other reads are stuck.
    pub fn urgent(self) -> Self {
        Self { is_queued: false, ..self }
    }

    fn new<I: JsonSchema + 'static, H: Handler<I>>(
        verb: Verb,
        path: String,
        handler: H,
        read: fn(&Uri, &[u8]) -> Result<I>,
    ) -> Self {
        let start = move |call, uri: &Uri, body: &[u8]| {
            Ok(handler(call, read(uri, body)?).map(|reply| reply.map(IntoResponse::into_response)).boxed())
        };
        let (input, content) = (I::json_schema, H::Reply::content);
        Self {
            verb,
            path,
            summary: "",
            permission: None,
            input,
            content,
            is_queued: verb == Verb::Get,
            start: Box::new(start),
        }
    }

    pub fn serve(self, shared: Arc<Shared>) -> MethodRouter {
        let filter = match self.verb {
            Verb::Get => MethodFilter::GET,
            Verb::Post => MethodFilter::POST,
            Verb::Delete => MethodFilter::DELETE,
        };
        type Names = std::result::Result<Path<BTreeMap<String, String>>, PathRejection>;
        let endpoint = Arc::new(self);
        on(
            filter,
            move |Extension(caller): Extension<Caller>, names: Names, uri: Uri, body: Bytes| async move {
                let Path(names) = names.map_err(|rejection| Problem::invalid(rejection.body_text()))?;
                endpoint.answer(Call::new(shared, caller, names)?, &uri, &body).await
            },
        )
    }

    async fn answer(&self, call: Call, uri: &Uri, body: &[u8]) -> Result<Response> {
        if let Some(permission) = self.permission {
            permission.require(&call).await?;
        }
        let shared = call.shared.clone();
        let reply = (self.start)(call, uri, body)?;
        if !self.is_queued {
            return reply.await;
        }
        let queued = async {
            let _permit = shared.readers.acquire().await;
            reply.await
        };
        let late = |_| Problem::unavailable("the database or the cluster did not answer in time");
        tokio::time::timeout(READ_TIMEOUT, queued).await.map_err(late)?
    }
}
