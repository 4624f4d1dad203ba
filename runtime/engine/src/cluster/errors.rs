//! Builds `ApiError`s whose messages name the cause and the fix.

use orkestra_core::schema::Kind;
use orkestra_core::{ApiError, ObjectRef};
use serde::Deserialize;

/// What a request needs permission for.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub kind: &'a Kind,
    pub namespace: &'a str,
    /// The subresource with its leading slash, or empty.
    pub subresource: &'a str,
    pub verbs: &'a str,
}

impl<'a> Access<'a> {
    pub fn to(target: &'a ObjectRef, subresource: &'a str, verbs: &'a str) -> Self {
        Self { kind: &target.kind, namespace: &target.namespace, subresource, verbs }
    }

    fn missing_rule(self) -> String {
        let Self { kind, namespace, subresource, verbs } = self;
        let rule = format!(
            "{{apiGroups: [{:?}], resources: [{}{subresource}], verbs: [{verbs}]}}",
            kind.type_ref.group(),
            kind.plural
        );
        match (namespace, kind.namespaced) {
            ("", true) => format!("grant {rule} in a ClusterRole, or in a Role and run with --namespace"),
            ("", false) => format!("grant {rule} in a ClusterRole"),
            _ => format!("grant {rule} in a Role in {namespace}"),
        }
    }
}

/// The error for a reply with this status code. The body is a `Status` object, unless a proxy has answered.
pub fn api_error(code: u16, body: &str, access: Option<Access<'_>>) -> ApiError {
    #[derive(Deserialize)]
    struct Status {
        code: Option<u16>,
        message: String,
    }
    let status =
        serde_json::from_str(body).unwrap_or_else(|_| Status { code: None, message: body.trim().to_owned() });
    let code = status.code.unwrap_or(code);
    let lacks_permission =
        code == 403 && status.message.contains(" cannot ") && status.message.contains(" resource \"");
    let message = match access.filter(|_| lacks_permission) {
        Some(access) => format!("{}; {}", status.message, access.missing_rule()),
        None if code == 401 => {
            "the API server does not accept our credentials; they may have expired".to_owned()
        }
        None if status.message.is_empty() => format!("the API server answers with status {code}"),
        None => status.message,
    };
    ApiError { code, message }
}

/// The message of the innermost cause of an error. The outer layers only name the libraries that it went
/// through.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    match innermost.downcast_ref::<serde_json::Error>() {
        // Its text may quote the reply.
        Some(_) => "the reply cannot be read".to_owned(),
        None => innermost.to_string(),
    }
}

/// The error for a reply that cannot be parsed. It quotes none of the reply, which may contain a Secret.
pub fn unreadable(error: serde_json::Error) -> ApiError {
    ApiError::new(format!(
        "the API server's reply cannot be read ({:?} error at column {})",
        error.classify(),
        error.column()
    ))
}
