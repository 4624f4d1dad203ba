//! `external`: HTTP calls whose results templates read.

use super::{Backoff, Conditions, Duration, Either, FilePath, Fires, ForEach, backoff, blocks, words};
use crate::{Map, Spanned, Text};

blocks! {
    /// An HTTP call. Its result is `.external.<name>`.
    #[schemars(extend("if" = {"required": ["include"]}, "else" = {"required": ["name", "url"]}))]
    pub struct ExternalCall {
        /// The key under `.external`.
        pub name: Text,
        /// A template for the URL.
        pub url: Text,
        /// The HTTP method. The default is `GET`.
        pub method: Option<Text>,
        /// Request headers. The values are templates.
        pub headers: Map<Text>,
        /// A template for the request's body, sent as JSON.
        pub body: Option<Text>,
        /// Where the credential comes from.
        pub auth: Option<Spanned<Auth>>,
        /// A bearer token: a template, in which `$VAR` reads the environment. Prefer `auth`.
        pub token: Option<Text>,
        /// The timeout of each attempt. The default is `10s`.
        pub timeout: Option<Duration>,
        /// The statuses that count as success; a template may give one, or a list. The default is any 2xx.
        pub expected_status: Vec<Text>,
        /// Read only the headers of the response, so that the size of its body does not matter.
        pub discard_body: bool,
        /// Record a failure in the result instead of failing the reconcile.
        pub continue_on_error: bool,
        /// The call is made only if all of these conditions are true.
        pub when: Conditions,
        /// The call is made only if at least one of these conditions is true.
        pub or: Conditions,
        /// Makes one call per item of a list or map.
        pub for_each: Option<ForEach>,
        /// How long the result is reused: a duration, or a template that gives one.
        #[schemars(extend("format" = "go-duration-or-template"))]
        pub cache_for: Option<Text>,
        /// The wait before a failed call is retried: a duration, or a block.
        #[serde(deserialize_with = "backoff")]
        #[schemars(with = "Either<Duration, Backoff>")]
        pub retry_backoff: Option<Backoff>,
        /// How long to wait before making the call.
        pub sleep: Option<Duration>,
        /// Whether a call under `validation` or `mutation` is made during a reconcile.
        pub fires: Fires,
        /// The protocol.
        pub protocol: Protocol,
        /// With `protocol: prometheus`: a template for an instant query in PromQL.
        pub query: Option<Text>,
        /// A file whose `calls` replace this item.
        pub include: Option<FilePath>,
        /// The index in `reconcile.imports` of the Motif that it came from.
        #[serde(skip)]
        pub import: Option<usize>,
    }

    /// A credential, from `secretRef` or from `env`.
    pub struct Auth {
        /// A key of a Secret.
        pub secret_ref: Option<SecretRef>,
        /// An environment variable of the runtime.
        pub env: Option<Text>,
        /// The header that carries it. The default is `Authorization`, as a bearer token.
        pub header: Option<Text>,
    }

    /// A key of a Secret.
    #[schemars(extend("required" = ["name", "key"]))]
    pub struct SecretRef {
        /// The Secret's name.
        pub name: Text,
        /// Its namespace. The default is the runtime's.
        pub namespace: Option<Text>,
        /// The key in its data.
        pub key: Text,
    }
}

words! {
    /// The protocol of a call.
    #[derive(Default)]
    pub enum Protocol {
        /// HTTP or HTTPS, as the URL says.
        #[default]
        Http,
        /// The query API of the Prometheus at the URL.
        Prometheus,
    }
}
