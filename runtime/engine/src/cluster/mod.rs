//! Requests to the API server. Each has a deadline, and each refusal says what would mend it.

mod kinds;
mod refusal;

use std::time::Duration;

use ::http::header::{ACCEPT, CONTENT_TYPE};
use ::http::{Method, Request};
pub use kinds::Kinds;
use orkestra_plan::schema::Kind;
use orkestra_plan::{Place, Refusal, Write, marks};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub use refusal::{Access, describe, refusal};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

const DEADLINE: Duration = Duration::from_secs(30);
const PAGE_SIZE: usize = 500;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

const DRY_RUN: &str = "dryRun=All";
const JSON: &str = "application/json";
const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";

/// The API server.
#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    /// Whether every change is only a dry run.
    is_dry: bool,
}

/// Which objects of a kind.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Selection {
    /// Empty for all namespaces, or a cluster-scoped kind.
    pub namespace: String,
    pub labels: String,
    pub fields: String,
}

impl Selection {
    /// The object of this name.
    pub fn named(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            fields: selector([("metadata.name", name)]),
            ..Self::default()
        }
    }
}

/// A label or field selector that asks for each pair. A value cannot add a term of its own.
pub fn selector(pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let escape = |value: &str| value.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
    let terms: Vec<_> = pairs
        .into_iter()
        .map(|(key, value)| format!("{}={}", key.as_ref(), escape(value.as_ref())))
        .collect();
    terms.join(",")
}

impl Cluster {
    pub fn new(client: kube::Client) -> Self {
        Self { client, is_dry: false }
    }

    /// The same cluster, to which every change is sent as a dry run.
    pub fn dry(self) -> Self {
        Self { is_dry: true, ..self }
    }

    pub fn client(&self) -> &kube::Client {
        &self.client
    }

    /// Reads a document that every account may read, such as those of discovery.
    pub async fn document(&self, path: &str, accept: Option<&str>) -> Result<String, Refusal> {
        self.send(Request::get(path).header(ACCEPT, accept.unwrap_or(JSON)), Vec::new(), None).await
    }

    /// Hands each selected object to `each`, a page at a time.
    pub async fn list(
        &self,
        kind: &Kind,
        selection: &Selection,
        mut each: impl FnMut(&str),
    ) -> Result<(), Refusal> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: Continuation,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        #[derive(Deserialize)]
        struct Continuation {
            #[serde(default)]
            r#continue: String,
        }
        let access = Access { kind, namespace: &selection.namespace, subresource: "", verbs: "list" };
        let mut next = String::new();
        loop {
            let terms = [
                ("labelSelector", &selection.labels),
                ("fieldSelector", &selection.fields),
                ("continue", &next),
            ];
            let terms = terms
                .iter()
                .filter(|(_, value)| !value.is_empty())
                .map(|(key, value)| format!("&{key}={}", escape(value)));
            let url = format!(
                "{}?limit={PAGE_SIZE}{}",
                collection(kind, &selection.namespace),
                terms.collect::<String>()
            );
            let text = self.send(Request::get(url), Vec::new(), Some(access)).await?;
            let page: Page<'_> = serde_json::from_str(&text).map_err(unreadable)?;
            page.items.iter().flatten().for_each(|item| each(item.get()));
            next = page.metadata.r#continue;
            if next.is_empty() {
                return Ok(());
            }
        }
    }

    /// Reads one object. A list by name needs no permission that watching does not.
    pub async fn fetch(&self, place: &Place) -> Result<Option<String>, Refusal> {
        let mut found = None;
        self.list(&place.kind, &Selection::named(&place.namespace, &place.name), |text| {
            found = Some(text.to_owned())
        })
        .await?;
        Ok(found)
    }

    /// Carries out a pass's write, and returns the server's reply.
    pub async fn write(&self, place: &Place, write: Write<'_>) -> Result<String, Refusal> {
        let with = |body: &Value, key: &str, value: &str| {
            let mut body = body.clone();
            if value != "0" {
                body["metadata"][key] = value.into();
            }
            body
        };
        let deletion =
            |uid: &str, policy: &str| json!({"preconditions": {"uid": uid}, "propagationPolicy": policy});
        match write {
            // No object has this version: the server creates an absent one, and refuses to touch another.
            Write::Create(body) => {
                self.apply(place, &with(body, "resourceVersion", "1"), marks::MANAGER, false).await
            }
            Write::Apply { body, uid, force } => {
                self.apply(place, &with(body, "uid", uid), marks::MANAGER, force).await
            }
            Write::Patch(patch, base) => {
                self.merge(place, "", &with(patch, "resourceVersion", &base.version.to_string())).await
            }
            Write::PatchStatus(status, base) => {
                self.merge(
                    place,
                    "/status",
                    &with(&json!({"status": status}), "resourceVersion", &base.version.to_string()),
                )
                .await
            }
            // Without a policy, a Job's Pods would be left behind.
            Write::Delete(object) => self.delete(place, &deletion(&object.uid, "Background")).await,
            Write::DeleteInForeground(object) => {
                self.delete(place, &deletion(&object.uid, "Foreground")).await
            }
        }
    }

    pub async fn apply(
        &self,
        place: &Place,
        body: &Value,
        manager: &str,
        force: bool,
    ) -> Result<String, Refusal> {
        let url = format!("{}?fieldManager={manager}&force={force}", path(place));
        self.change(Method::PATCH, url, APPLY, body, Access::to(place, "", "create, patch")).await
    }

    pub async fn merge(&self, place: &Place, subresource: &str, patch: &Value) -> Result<String, Refusal> {
        let url = format!("{}{subresource}?fieldManager={}", path(place), marks::MANAGER);
        self.change(Method::PATCH, url, MERGE, patch, Access::to(place, subresource, "patch")).await
    }

    pub async fn create(&self, place: &Place, body: &Value) -> Result<String, Refusal> {
        let url = format!(
            "{}?fieldManager={}&fieldValidation=Strict",
            collection(&place.kind, &place.namespace),
            marks::MANAGER
        );
        self.change(Method::POST, url, JSON, body, Access::to(place, "", "create")).await
    }

    /// Has the server check a creation, and store nothing.
    pub async fn rehearse(&self, place: &Place, body: &Value) -> Result<String, Refusal> {
        let url = format!("{}?{DRY_RUN}", collection(&place.kind, &place.namespace));
        self.change(Method::POST, url, JSON, body, Access::to(place, "", "create")).await
    }

    pub async fn delete(&self, place: &Place, options: &Value) -> Result<String, Refusal> {
        self.change(Method::DELETE, path(place), JSON, options, Access::to(place, "", "delete")).await
    }

    async fn change(
        &self,
        method: Method,
        url: String,
        content_type: &str,
        body: &Value,
        access: Access<'_>,
    ) -> Result<String, Refusal> {
        // A deletion takes its options from its body, and would not heed the query.
        if self.is_dry && method == Method::DELETE {
            return Err(Refusal::new("nothing is deleted in a dry run"));
        }
        let url = if self.is_dry && !url.ends_with(DRY_RUN) { format!("{url}&{DRY_RUN}") } else { url };
        let request = Request::builder().method(method).uri(url).header(CONTENT_TYPE, content_type);
        self.send(request, encode(body).into_bytes(), Some(access)).await
    }

    async fn send(
        &self,
        request: ::http::request::Builder,
        body: Vec<u8>,
        access: Option<Access<'_>>,
    ) -> Result<String, Refusal> {
        let request =
            request.body(body).map_err(|error| Refusal::new(format!("cannot build the request: {error}")))?;
        match tokio::time::timeout(DEADLINE, self.client.request_text(request)).await {
            Ok(reply) => reply.map_err(|error| refusal(&error, access)),
            Err(_) => {
                Err(Refusal::new(format!("the API server did not answer within {} s", DEADLINE.as_secs())))
            }
        }
    }
}

/// JSON that also means the same as YAML, which is how the server reads an apply: there, these
/// characters are line breaks or not allowed.
fn encode(body: &Value) -> String {
    let is_special = |c: char| {
        matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    let text = body.to_string();
    if !text.contains(is_special) {
        return text;
    }
    text.chars()
        .map(|c| if is_special(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() })
        .collect()
}

/// The error for a reply that is not what it should be. It quotes none of it, which may be a Secret.
pub fn unreadable(error: serde_json::Error) -> Refusal {
    Refusal::new(format!(
        "the API server's reply cannot be read ({:?} error at column {})",
        error.classify(),
        error.column()
    ))
}

/// The path of an API group's version.
pub fn group_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

fn collection(kind: &Kind, namespace: &str) -> String {
    let scope =
        if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escape(namespace)) };
    format!("{}{scope}/{}", group_path(&kind.type_ref.api_version), kind.plural)
}

fn path(place: &Place) -> String {
    format!("{}/{}", collection(&place.kind, &place.namespace), escape(&place.name))
}

pub fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}
