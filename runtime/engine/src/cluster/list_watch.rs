//! Lists and watches, as text that the caller parses only as far as it needs.

use std::time::Duration;

use ::http::Request;
use ::http::header::{ACCEPT, ACCEPT_ENCODING};
use http_body_util::BodyExt;
use kube::client::Body;
use orkestra_core::schema::Kind;
use orkestra_core::{ApiError, ObjectRef, Pick};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::client::{Cluster, JSON, collection, counted, escape};
use super::errors::{Access, api_error, root_cause, unreadable};

const PAGE_SIZE: usize = 500;
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
/// The server ends a watch after this long, which spreads the watches over its replicas again.
const WATCH_SECONDS: std::ops::Range<u32> = 300..600;
/// The server sends the headers of a watch at once, so a longer wait means that it is stuck.
const OPEN_DEADLINE: Duration = Duration::from_secs(10);

/// The namespace and the selectors of a list or a watch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Selection {
    /// Empty for all namespaces, or a cluster-scoped kind.
    pub namespace: String,
    /// A label selector, or empty.
    pub labels: String,
    /// A field selector, or empty.
    pub fields: String,
    /// Whether it only tells which objects change. Then a list has at most one item, and a watch only metadata.
    pub only_changes: bool,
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

    /// The objects that a lookup picks. For Warnings it is all of them, since they are few.
    pub fn picked(namespace: &str, pick: &Pick) -> Self {
        let all = Self { namespace: namespace.to_owned(), ..Self::default() };
        match pick {
            Pick::Name(name) => Self::named(namespace, name),
            Pick::Labels(labels) => Self { labels: labels.to_string(), ..all },
            Pick::WarningsAbout(_) => Self { fields: selector([("type", "Warning")]), ..all },
        }
    }

    fn url(&self, kind: &Kind, start: &str, last: (&str, &str)) -> String {
        let terms = [("labelSelector", &*self.labels), ("fieldSelector", &*self.fields), last];
        let terms = terms.iter().filter(|(_, value)| !value.is_empty());
        let terms: String = terms.map(|(key, value)| format!("&{key}={}", escape(value))).collect();
        format!("{}?{start}{terms}", collection(kind, &self.namespace))
    }
}

/// Builds a label or field selector that requires each pair. Values are escaped, so none can add a term.
pub fn selector(pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let escape = |value: &str| value.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
    let terms: Vec<_> = pairs
        .into_iter()
        .map(|(key, value)| format!("{}={}", key.as_ref(), escape(value.as_ref())))
        .collect();
    terms.join(",")
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMeta {
    r#continue: String,
    resource_version: String,
}

/// The `resourceVersion` of an object.
pub fn version_of(text: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Header {
        metadata: ListMeta,
    }
    let header: Header = serde_json::from_str(text).ok()?;
    Some(header.metadata.resource_version).filter(|version| !version.is_empty())
}

impl Cluster {
    /// Calls `each` for every selected object, reading a page at a time. Returns the `resourceVersion` of the
    /// list.
    pub async fn list(
        &self,
        kind: &Kind,
        selection: &Selection,
        each: impl FnMut(&str),
    ) -> Result<String, ApiError> {
        self.list_as(JSON, "list", kind, selection, each).await
    }

    /// As [`Self::list`], but an error about permissions also asks for `watch`.
    pub(crate) async fn list_to_watch(
        &self,
        kind: &Kind,
        selection: &Selection,
        each: impl FnMut(&str),
    ) -> Result<String, ApiError> {
        let accept = if selection.only_changes { METADATA_LIST } else { JSON };
        self.list_as(accept, "list, watch", kind, selection, each).await
    }

    /// As [`Self::list`], with only the metadata of each object.
    pub async fn list_metadata(
        &self,
        kind: &Kind,
        selection: &Selection,
        each: impl FnMut(&str),
    ) -> Result<String, ApiError> {
        self.list_as(METADATA_LIST, "list", kind, selection, each).await
    }

    async fn list_as(
        &self,
        accept: &str,
        verbs: &str,
        kind: &Kind,
        selection: &Selection,
        mut each: impl FnMut(&str),
    ) -> Result<String, ApiError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: ListMeta,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        let access = Access { kind, namespace: &selection.namespace, subresource: "", verbs };
        let (mut next, limit) = (String::new(), if selection.only_changes { 1 } else { PAGE_SIZE });
        loop {
            let url = selection.url(kind, &format!("limit={limit}"), ("continue", &next));
            let text =
                self.send("list", Request::get(url).header(ACCEPT, accept), Vec::new(), Some(access)).await?;
            let page: Page<'_> = serde_json::from_str(&text).map_err(unreadable)?;
            page.items.iter().flatten().for_each(|item| each(item.get()));
            next = page.metadata.r#continue;
            if next.is_empty() || selection.only_changes {
                return Ok(page.metadata.resource_version);
            }
        }
    }

    /// Reads one object, if it exists. It lists by name, so that it needs only the permissions of a watch,
    /// and not `get`.
    pub async fn fetch(&self, target: &ObjectRef) -> Result<Option<String>, ApiError> {
        let (mut found, selection) = (None, Selection::named(&target.namespace, &target.name));
        self.list(&target.kind, &selection, |text| found = Some(text.to_owned())).await?;
        Ok(found)
    }

    /// The `managedFields` of one object, which no cache keeps.
    pub async fn managed_fields(&self, target: &ObjectRef) -> Result<Vec<Value>, ApiError> {
        let (mut object, selection) = (Ok(Value::Null), Selection::named(&target.namespace, &target.name));
        self.list_metadata(&target.kind, &selection, |text| object = serde_json::from_str(text)).await?;
        Ok(object.map_err(unreadable)?["metadata"]["managedFields"].as_array().cloned().unwrap_or_default())
    }

    /// Opens a watch for the changes after `version`. Opening may take no longer than `deadline`.
    pub(crate) async fn watch(
        &self,
        kind: &Kind,
        selection: &Selection,
        version: &str,
        deadline: Duration,
    ) -> Result<WatchStream, ApiError> {
        let access = Access { kind, namespace: &selection.namespace, subresource: "", verbs: "list, watch" };
        let start =
            format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={}", fastrand::u32(WATCH_SECONDS));
        // A proxy that compresses a stream holds its events back.
        let request = Request::get(selection.url(kind, &start, ("resourceVersion", version)))
            .header(ACCEPT, if selection.only_changes { METADATA } else { JSON })
            .header(ACCEPT_ENCODING, "identity");
        let open = |request| self.open(request, Vec::new(), Some(access));
        let body = counted("watch", deadline.min(OPEN_DEADLINE), request, open).await?;
        Ok(WatchStream { body, lines: Lines::default() })
    }
}

/// A watch event, with its object as JSON text.
#[derive(Debug, PartialEq, Eq)]
pub enum WatchEvent<'a> {
    /// Added or modified.
    Applied(&'a str),
    /// Deleted, or no longer selected.
    Deleted(&'a str),
    /// Nothing has changed up to this object's version.
    Bookmark(&'a str),
}

/// An open watch.
pub struct WatchStream {
    body: Body,
    lines: Lines,
}

impl WatchStream {
    /// The next event, or `None` once the server has ended the watch. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Option<WatchEvent<'_>>, ApiError> {
        while !self.lines.has_one() {
            let Some(frame) = self.body.frame().await else { return Ok(None) };
            if let Ok(bytes) = frame.map_err(|error| ApiError::new(root_cause(&error)))?.into_data() {
                self.lines.append(&bytes);
            }
        }
        parse_watch_event(self.lines.take()).map(Some)
    }
}

fn parse_watch_event(line: &[u8]) -> Result<WatchEvent<'_>, ApiError> {
    #[derive(Deserialize)]
    struct Line<'a> {
        r#type: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    // Resuming from the same version would receive the same line again. The code 410 causes a relist instead.
    let garbled = |error| ApiError { code: 410, ..unreadable(error) };
    let Line { r#type, object } = serde_json::from_slice(line).map_err(garbled)?;
    match r#type {
        "ERROR" => Err(api_error(500, object.get(), None)),
        "BOOKMARK" => Ok(WatchEvent::Bookmark(object.get())),
        "DELETED" => Ok(WatchEvent::Deleted(object.get())),
        _ => Ok(WatchEvent::Applied(object.get())),
    }
}

/// A buffer that splits the chunks of a stream into lines.
#[derive(Default)]
struct Lines {
    bytes: Vec<u8>,
    /// The offset of the next line, and the offset up to which it has been searched for a line break.
    start: usize,
    searched: usize,
}

impl Lines {
    fn append(&mut self, bytes: &[u8]) {
        self.bytes.drain(..self.start);
        (self.start, self.searched) = (0, self.searched - self.start);
        self.bytes.extend_from_slice(bytes);
    }

    fn has_one(&mut self) -> bool {
        let end = memchr::memchr(b'\n', &self.bytes[self.searched..]);
        self.searched = end.map_or(self.bytes.len(), |end| self.searched + end);
        end.is_some()
    }

    fn take(&mut self) -> &[u8] {
        let line = self.start..self.searched;
        (self.start, self.searched) = (line.end + 1, line.end + 1);
        &self.bytes[line]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_however_they_are_cut() {
        let text = "one\ntwö\nthree\nunfinished".as_bytes();
        for size in 1..=text.len() {
            let (mut lines, mut found) = (Lines::default(), Vec::new());
            for piece in text.chunks(size) {
                lines.append(piece);
                while lines.has_one() {
                    found.push(String::from_utf8(lines.take().to_vec()).unwrap());
                }
            }
            assert_eq!(found, ["one", "twö", "three"], "in pieces of {size}");
        }
    }

    #[test]
    fn an_error_in_a_watch_keeps_its_code_and_a_garbled_line_is_not_quoted() {
        let expired = parse_watch_event(br#"{"type":"ERROR","object":{"code":410,"message":"too old"}}"#);
        assert_eq!(expired, Err(ApiError { code: 410, message: "too old".into() }));
        assert!(
            !parse_watch_event(br#"{"type":"ADDED","object":{"data":secret"#)
                .unwrap_err()
                .message
                .contains("secret")
        );
    }
}
