//! The client type, its writes, and the sending of every request.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use ::http::header::{ACCEPT, CONTENT_TYPE};
use ::http::{Method, Request};
use http_body_util::BodyExt;
use kube::client::Body;
use orkestra_core::schema::Kind;
use orkestra_core::{ApiError, KindName, ObjectRef, Write, well_known};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::errors::{Access, api_error, root_cause, unreadable};
use super::retry::LastRefusal;
use crate::metrics::METRICS;
use crate::shard::Shard;

const DEADLINE: Duration = Duration::from_secs(30);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

const DRY_RUN: &str = "dryRun=All";
/// The server otherwise parses the body a second time, to warn of repeated and unknown keys. Ours repeat none, and
/// an apply with an unknown key fails all the same.
const NO_WARNINGS: &str = "fieldValidation=Ignore";
pub(super) const JSON: &str = "application/json";
const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";

/// The last result of discovery for one name, and its time. The lock makes concurrent callers share a request.
type Discovered = Arc<tokio::sync::Mutex<Option<(Option<Arc<Kind>>, Instant)>>>;

/// A client of the API server. Objects come back as JSON text, so that a caller parses only what it needs.
/// Clones share the kinds that have been discovered.
#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    /// Whether every write is sent as a dry run.
    is_dry_run: bool,
    deadline: Duration,
    pub(super) discovered: Arc<Mutex<HashMap<KindName, Discovered>>>,
}

impl Cluster {
    /// Wraps a client of `kube`.
    pub fn new(client: kube::Client) -> Self {
        Self { client, is_dry_run: false, deadline: DEADLINE, discovered: Arc::default() }
    }

    /// Sets how long each request may take.
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Returns a client that sends every write as a dry run, and deletes nothing.
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    /// The underlying client.
    pub fn client(&self) -> &kube::Client {
        &self.client
    }

    /// Reads a document that every account may read, such as those of discovery.
    pub async fn document(&self, path: &str, accept: Option<&str>) -> Result<String, ApiError> {
        self.send("get", Request::get(path).header(ACCEPT, accept.unwrap_or(JSON)), Vec::new(), None).await
    }

    /// Reads one object. A missing one is an error with the code 404.
    pub async fn get(&self, target: &ObjectRef) -> Result<String, ApiError> {
        self.send("get", Request::get(path(target)), Vec::new(), Some(Access::to(target, "", "get"))).await
    }

    /// As [`Self::get`], but parsed.
    pub async fn get_value(&self, target: &ObjectRef) -> Result<Value, ApiError> {
        serde_json::from_str(&self.get(target).await?).map_err(unreadable)
    }

    pub(crate) async fn replace(&self, target: &ObjectRef, body: &Value) -> Result<String, ApiError> {
        let url = format!("{}?fieldManager={}", path(target), well_known::MANAGER);
        self.send_write(Method::PUT, url, JSON, encode(body), Access::to(target, "", "update")).await
    }

    /// Sends one write of a reconcile, and returns the server's reply. In a shard, a child also gets the
    /// shard's label.
    pub async fn write(
        &self,
        target: &ObjectRef,
        write: Write<'_>,
        shard: Option<&Shard>,
    ) -> Result<String, ApiError> {
        match write {
            // No real object has resourceVersion 1. So the server creates the object if it is absent, and
            // rejects the apply if one exists.
            Write::Create(body) => {
                self.apply(
                    target,
                    &with_precondition(body, "resourceVersion", "1", shard),
                    well_known::MANAGER,
                    false,
                )
                .await
            }
            Write::Apply { body, uid, force } => {
                self.apply(target, &with_precondition(body, "uid", uid, shard), well_known::MANAGER, force)
                    .await
            }
            Write::ApplyPatch { body, uid, manager, force } => {
                let (body, manager) = (with_precondition(body, "uid", uid, None), escape(manager));
                let url = format!("{}?fieldManager={manager}&force={force}", path(target));
                self.send_write(Method::PATCH, url, APPLY, encode(&body), Access::to(target, "", "patch"))
                    .await
            }
            Write::Patch(patch, base) => {
                self.merge(
                    target,
                    "",
                    &with_precondition(patch, "resourceVersion", &base.version.to_string(), None),
                )
                .await
            }
            Write::PatchStatus(status, base) => {
                let mut patch =
                    with_precondition(&Value::Null, "resourceVersion", &base.version.to_string(), None);
                patch.insert("status", Cow::Borrowed(status));
                self.merge(target, "/status", &patch).await
            }
            // Without a propagation policy, a Job's Pods would be left behind.
            Write::Delete(object, policy) => {
                self.delete(
                    target,
                    &json!({"preconditions": {"uid": *object.uid}, "propagationPolicy": policy}),
                )
                .await
            }
        }
    }

    /// Sends a server-side apply.
    pub async fn apply(
        &self,
        target: &ObjectRef,
        body: &impl Serialize,
        manager: &str,
        force: bool,
    ) -> Result<String, ApiError> {
        let url = format!("{}?fieldManager={manager}&force={force}&{NO_WARNINGS}", path(target));
        self.send_write(Method::PATCH, url, APPLY, encode(body), Access::to(target, "", "create, patch"))
            .await
    }

    /// Sends a JSON merge patch. `subresource` is empty, or starts with a slash.
    pub async fn merge(
        &self,
        target: &ObjectRef,
        subresource: &str,
        patch: &impl Serialize,
    ) -> Result<String, ApiError> {
        let url = format!("{}{subresource}?fieldManager={}&{NO_WARNINGS}", path(target), well_known::MANAGER);
        self.send_write(Method::PATCH, url, MERGE, encode(patch), Access::to(target, subresource, "patch"))
            .await
    }

    /// Creates an object, with strict field validation.
    pub async fn create(&self, target: &ObjectRef, body: &Value) -> Result<String, ApiError> {
        let url = format!(
            "{}?fieldManager={}&fieldValidation=Strict",
            collection(&target.kind, &target.namespace),
            well_known::MANAGER
        );
        self.send_write(Method::POST, url, JSON, encode(body), Access::to(target, "", "create")).await
    }

    /// Asks the server to validate a creation without storing it.
    pub async fn dry_run_create(&self, target: &ObjectRef, body: &Value) -> Result<String, ApiError> {
        let url = format!("{}?{DRY_RUN}", collection(&target.kind, &target.namespace));
        self.send_write(Method::POST, url, JSON, encode(body), Access::to(target, "", "create")).await
    }

    /// Deletes an object with these `DeleteOptions`.
    pub async fn delete(&self, target: &ObjectRef, options: &Value) -> Result<String, ApiError> {
        self.send_write(Method::DELETE, path(target), JSON, encode(options), Access::to(target, "", "delete"))
            .await
    }

    async fn send_write(
        &self,
        method: Method,
        url: String,
        content_type: &str,
        body: String,
        access: Access<'_>,
    ) -> Result<String, ApiError> {
        // A deletion takes its options from the body and ignores the query, so it would really delete.
        if self.is_dry_run && method == Method::DELETE {
            return Err(ApiError::new("nothing is deleted in a dry run"));
        }
        let url = if self.is_dry_run && !url.ends_with(DRY_RUN) { format!("{url}&{DRY_RUN}") } else { url };
        let verb = match method {
            Method::POST => "create",
            Method::PUT => "update",
            Method::DELETE => "delete",
            _ => "patch",
        };
        let request = Request::builder().method(method).uri(url).header(CONTENT_TYPE, content_type);
        self.send(verb, request, body.into_bytes(), Some(access)).await
    }

    pub(super) async fn send(
        &self,
        verb: &str,
        request: ::http::request::Builder,
        body: Vec<u8>,
        access: Option<Access<'_>>,
    ) -> Result<String, ApiError> {
        let exchange = async |request| {
            let (code, body) = self.open(request, body, access).await?;
            Ok((code, text_of(body).await?))
        };
        counted(verb, self.deadline, request, exchange).await
    }

    /// Sends a request, and returns the code and the body of a success.
    pub(super) async fn open(
        &self,
        request: ::http::request::Builder,
        body: Vec<u8>,
        access: Option<Access<'_>>,
    ) -> Result<(u16, Body), ApiError> {
        let request = request.body(body.into());
        let request = request.map_err(|error| ApiError::new(format!("cannot build the request: {error}")))?;
        let reply = self.client.send(request).await.map_err(|error| ApiError::new(root_cause(&error)))?;
        let (status, body) = (reply.status(), reply.into_body());
        if status.is_success() {
            return Ok((status.as_u16(), body));
        }
        Err(api_error(status.as_u16(), &text_of(body).await?, access))
    }
}

/// Adds a precondition and the shard's label to the metadata of a body, without copying the rest. The value
/// `0` stands for an unknown version, and adds no precondition.
fn with_precondition<'a>(
    body: &'a Value,
    key: &str,
    value: &str,
    shard: Option<&Shard>,
) -> BTreeMap<&'a str, Cow<'a, Value>> {
    let parts = body.as_object().into_iter().flatten();
    let mut parts: BTreeMap<_, _> = parts.map(|(key, part)| (key.as_str(), Cow::Borrowed(part))).collect();
    let metadata = parts.entry("metadata").or_insert_with(|| Cow::Owned(json!({}))).to_mut();
    if value != "0" {
        metadata[key] = value.into();
    }
    if let Some(shard) = shard {
        metadata["labels"][well_known::SHARD] = shard.id.as_str().into();
    }
    parts
}

async fn text_of(body: Body) -> Result<String, ApiError> {
    let bytes = body.collect().await.map_err(|error| ApiError::new(root_cause(&error)))?.to_bytes();
    String::from_utf8(bytes.into()).map_err(|_| ApiError::new("the API server's reply is not text"))
}

/// Runs a request under its deadline, and counts it in the metrics. If the deadline falls among retries, the
/// error is the server's last answer.
pub(super) async fn counted<T>(
    verb: &str,
    deadline: Duration,
    request: ::http::request::Builder,
    exchange: impl AsyncFnOnce(::http::request::Builder) -> Result<(u16, T), ApiError>,
) -> Result<T, ApiError> {
    let refusal = LastRefusal::default();
    let silence =
        || ApiError::new(format!("the API server did not answer within {} s", deadline.as_secs_f32()));
    let result = tokio::time::timeout(deadline, exchange(request.extension(refusal.clone()))).await;
    let result = result.unwrap_or_else(|_| Err(refusal.take().unwrap_or_else(silence)));
    let code = result.as_ref().map_or_else(|error| error.code, |(code, _)| *code);
    METRICS.requests.with_label_values(&[verb, &code.to_string()]).inc();
    result.map(|(_, reply)| reply)
}

/// Serializes to JSON that is also valid YAML, because the server parses an apply as YAML. The characters
/// that YAML forbids or treats as line breaks are escaped.
fn encode(body: &impl Serialize) -> String {
    let is_special = |c: char| {
        matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    let text = orkestra_core::json::encode(body);
    if (text.is_ascii() && !text.contains('\u{7f}')) || !text.contains(is_special) {
        return text;
    }
    text.chars()
        .map(|c| if is_special(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() })
        .collect()
}

/// The path of an API group's version.
pub(super) fn group_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

pub(super) fn collection(kind: &Kind, namespace: &str) -> String {
    let scope =
        if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escape(namespace)) };
    format!("{}{scope}/{}", group_path(&kind.type_ref.api_version), kind.plural)
}

fn path(target: &ObjectRef) -> String {
    format!("{}/{}", collection(&target.kind, &target.namespace), escape(&target.name))
}

pub(super) fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}
