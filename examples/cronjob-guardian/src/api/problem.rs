//! Error replies.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Unavailable;
use crate::store::StoreError;

pub type Result<T> = std::result::Result<T, Problem>;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Problem {
    #[serde(skip)]
    status: StatusCode,
    error: Fault,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Fault {
    code: Code,
    message: String,
    /// What the database or the cluster said.
    details: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Code {
    InvalidRequest,
    Forbidden,
    NotFound,
    InternalError,
    ServiceUnavailable,
    OutcomeUnknown,
}

impl Problem {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, Code::InvalidRequest, message)
    }

    pub fn wrong_method() -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, Code::InvalidRequest, "this route takes another method")
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, Code::Forbidden, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, Code::NotFound, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, Code::InternalError, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, Code::ServiceUnavailable, message)
    }

    /// The error of a write, which may have been carried out unless the cluster has refused it.
    pub fn of_write(error: kube::Error) -> Self {
        if matches!(&error, kube::Error::Api(status) if status.code < 500 && status.code != 409) {
            return error.into();
        }
        let message = "the cluster gave no clear answer, so it may or may not have made the change";
        Self::new(StatusCode::GATEWAY_TIMEOUT, Code::OutcomeUnknown, message).because(error)
    }

    fn new(status: StatusCode, code: Code, message: impl Into<String>) -> Self {
        Self { status, error: Fault { code, message: message.into(), details: None } }
    }

    fn because(mut self, cause: impl ToString) -> Self {
        self.error.details = Some(cause.to_string());
        self
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Self::unavailable("the database is not available").because(error)
    }
}

impl From<orkestra::Error> for Problem {
    fn from(error: orkestra::Error) -> Self {
        Self::unavailable("the cluster is not available").because(error)
    }
}

impl From<Unavailable> for Problem {
    fn from(error: Unavailable) -> Self {
        match error {
            Unavailable::Store(error) => error.into(),
            other => Self::unavailable("the cluster is not available").because(other),
        }
    }
}

impl From<kube::Error> for Problem {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.code == 404 => Self::not_found(status.message),
            kube::Error::Api(status) if status.code < 500 && status.code != 429 => {
                Self::internal("the cluster refused CronJob Guardian's request").because(status.message)
            }
            kube::Error::Api(status) => {
                Self::unavailable("the cluster is not available").because(status.message)
            }
            other => Self::unavailable("the cluster is not available").because(other),
        }
    }
}
