//! The reviews that say who a user is, and what a user may do.

use std::sync::Arc;

use orkestra_core::schema::{Kind, Shape, TypeRef};
use orkestra_core::{ApiError, ObjectRef};
use serde_json::{Value, json};

use super::client::Cluster;
use super::errors::unreadable;

const AUTHORIZATION: &str = "authorization.k8s.io/v1";

impl Cluster {
    /// The user that a token belongs to, or `None` if the cluster does not accept it.
    pub(crate) async fn review_token(&self, token: &str) -> Result<Option<Value>, ApiError> {
        let mut status =
            self.review("authentication.k8s.io/v1", "TokenReview", json!({"token": token})).await?;
        Ok((status["authenticated"] == true).then(|| status["user"].take()))
    }

    /// Whether a user may use this verb on a non-resource URL.
    pub(crate) async fn user_may_use_url(
        &self,
        user: &Value,
        verb: &str,
        path: &str,
    ) -> Result<bool, ApiError> {
        self.review_user(user, "nonResourceAttributes", json!({"verb": verb, "path": path})).await
    }

    /// Whether a user may do what these `resourceAttributes` describe.
    pub(crate) async fn user_may(&self, user: &Value, attributes: Value) -> Result<bool, ApiError> {
        self.review_user(user, "resourceAttributes", attributes).await
    }

    async fn review_user(&self, user: &Value, key: &str, attributes: Value) -> Result<bool, ApiError> {
        let spec = json!({
            "user": user["username"],
            "uid": user["uid"],
            "groups": user["groups"],
            "extra": user["extra"],
            key: attributes,
        });
        Ok(self.review(AUTHORIZATION, "SubjectAccessReview", spec).await?["allowed"] == true)
    }

    /// Whether our own account may do what these `resourceAttributes` describe. Asking needs no permission.
    pub(crate) async fn we_may(&self, attributes: Value) -> Result<bool, ApiError> {
        let spec = json!({"resourceAttributes": attributes});
        Ok(self.review(AUTHORIZATION, "SelfSubjectAccessReview", spec).await?["allowed"] == true)
    }

    /// The name of our own account. Asking needs no permission.
    pub(crate) async fn own_username(&self) -> Result<String, ApiError> {
        let status = self.review("authentication.k8s.io/v1", "SelfSubjectReview", Value::Null).await?;
        Ok(status["userInfo"]["username"].as_str().unwrap_or_default().to_owned())
    }

    async fn review(&self, api_version: &str, kind: &str, spec: Value) -> Result<Value, ApiError> {
        let kind = Arc::new(Kind {
            type_ref: TypeRef::new(api_version, kind),
            plural: format!("{}s", kind.to_lowercase()),
            namespaced: false,
            has_status: false,
            built_in: true,
            schema: Arc::new(Shape::Any.into()),
        });
        let body = if spec.is_null() { json!({}) } else { json!({"spec": spec}) };
        let reply = self.create(&ObjectRef::new(&kind, "", ""), &body).await?;
        Ok(serde_json::from_str::<Value>(&reply).map_err(unreadable)?["status"].take())
    }
}
