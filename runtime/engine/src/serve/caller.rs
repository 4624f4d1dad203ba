//! Who has sent a request to a program's routes.

use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::error::Error;

/// Who has sent a request. It is among the extensions of each one that reaches the service of
/// [`Routes`](crate::Routes). A route that shows or changes objects with the runtime's account should ask
/// whether the caller could have done so with their own.
///
/// ```
/// use axum::{Extension, http::StatusCode};
///
/// async fn logs(Extension(caller): Extension<orkestra::Caller>) -> StatusCode {
///     match caller.may("get", "", "pods/log", "default", "web-0").await {
///         Ok(true) => StatusCode::OK,
///         Ok(false) => StatusCode::FORBIDDEN,
///         Err(_) => StatusCode::SERVICE_UNAVAILABLE,
///     }
/// }
/// ```
#[derive(Clone)]
pub struct Caller(Option<Arc<(Value, Cluster)>>);

impl Caller {
    /// The caller of a runtime that listens on loopback, where no token is checked.
    pub(super) const LOCAL: Self = Self(None);

    /// `user` is as a TokenReview gives it.
    pub(super) fn new(user: Value, cluster: Cluster) -> Self {
        Self(Some(Arc::new((user, cluster))))
    }

    /// Whether the cluster lets the caller do this; always, if the runtime listens on loopback. Each call is
    /// one SubjectAccessReview. The resource is a plural, with or without a subresource. `""` is the core
    /// group, all namespaces, or all names.
    ///
    /// # Errors
    ///
    /// If the review fails. The kind is [`Forbidden`](crate::ErrorKind::Forbidden) if the runtime may not
    /// create SubjectAccessReviews, and [`Connection`](crate::ErrorKind::Connection) if the API server does
    /// not answer.
    ///
    /// ```
    /// # async fn example(caller: orkestra::Caller) -> Result<(), orkestra::Error> {
    /// let sees_all = caller.may("list", "batch", "cronjobs", "", "").await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn may(
        &self,
        verb: &str,
        group: &str,
        resource: &str,
        namespace: &str,
        name: &str,
    ) -> Result<bool, Error> {
        let Some((user, cluster)) = self.0.as_deref() else { return Ok(true) };
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let attributes = json!({
            "verb": verb, "group": group, "resource": resource, "subresource": subresource,
            "namespace": namespace, "name": name,
        });
        let answer = cluster.user_may(user, attributes).await;
        answer
            .map_err(|error| Error::from_api(format!("cannot check what the caller may do: {error}"), error))
    }

    /// The caller's user name in the cluster; none if the runtime listens on loopback, where no token is
    /// asked for.
    ///
    /// ```
    /// # fn example(caller: orkestra::Caller) {
    /// tracing::info!("Suspended by {}", caller.name().unwrap_or("a local user"));
    /// # }
    /// ```
    pub fn name(&self) -> Option<&str> {
        self.0.as_deref().map(|(user, _)| user["username"].as_str().unwrap_or_default())
    }
}

/// Callers are equal if they are the same user with the same groups, so that answers of [`Caller::may`] can be kept.
impl PartialEq for Caller {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_deref().map(|(user, _)| user) == other.0.as_deref().map(|(user, _)| user)
    }
}

impl Eq for Caller {}

impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller").field("name", &self.name()).finish_non_exhaustive()
    }
}
