//! `reconcile.remote`: a reconciler behind a URL.

use super::{Auth, Duration, ManagedResource, Protocol, blocks};
use crate::{Map, Node, Spanned, Text};

blocks! {
    /// A reconciler in any language. It receives each CR over HTTP, and responds with children and status.
    #[schemars(extend("required" = ["endpoint"]))]
    pub struct Remote {
        /// The URL to POST to; a template.
        pub endpoint: Text,
        /// How long it may take to answer. The default is `30s`.
        pub timeout: Option<Duration>,
        /// Where the credential comes from.
        pub auth: Option<Spanned<Auth>>,
        /// The protocol.
        pub r#type: Protocol,
        /// Values to include in the request. Their strings may be templates.
        pub args: Map<Node>,
        /// The kinds of the children that it may return.
        pub managed_resources: Vec<Spanned<ManagedResource>>,
        /// What to leave out of the request.
        pub payload: Payload,
    }

    /// What to leave out of the request.
    pub struct Payload {
        /// What to leave out of the CR.
        pub object: ObjectPayload,
        /// What to leave out of the children.
        pub children: ChildrenPayload,
    }

    /// What to leave out of the CR.
    pub struct ObjectPayload {
        /// Dot paths of the fields to leave out.
        pub exclude: Vec<Text>,
    }

    /// What to leave out of the children.
    pub struct ChildrenPayload {
        /// Whether to send any. The default is `true`.
        pub enabled: Option<bool>,
        /// Send only the children of these kinds, each by its name or plural.
        pub resources: Vec<Text>,
        /// Dot paths of the fields to leave out of each child.
        pub exclude: Vec<Text>,
    }
}
