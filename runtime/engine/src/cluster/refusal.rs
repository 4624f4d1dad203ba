//! Turns the client's errors into words that name the cause and the fix.

use orkestra_plan::schema::Kind;
use orkestra_plan::{Place, Refusal};

/// What a request needs permission for.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub kind: &'a Kind,
    pub namespace: &'a str,
    /// With its slash, or empty.
    pub subresource: &'a str,
    pub verbs: &'a str,
}

impl<'a> Access<'a> {
    pub fn to(place: &'a Place, subresource: &'a str, verbs: &'a str) -> Self {
        Self { kind: &place.kind, namespace: &place.namespace, subresource, verbs }
    }

    fn remedy(self) -> String {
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

pub fn refusal(error: &kube::Error, access: Option<Access<'_>>) -> Refusal {
    let kube::Error::Api(status) = error else { return Refusal::new(describe(error)) };
    let lacks_permission =
        status.code == 403 && status.message.contains(" cannot ") && status.message.contains(" resource \"");
    let message = match access.filter(|_| lacks_permission) {
        Some(access) => format!("{}; {}", status.message, access.remedy()),
        None if status.code == 401 => {
            "the API server does not accept our credentials; they may have expired".to_owned()
        }
        None => status.message.clone(),
    };
    Refusal { code: status.code, message }
}

/// The innermost cause of an error; the layers around it only name libraries.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    match innermost.downcast_ref::<serde_json::Error>() {
        // Its text may quote the reply.
        Some(_) => "the reply cannot be read".to_owned(),
        None => innermost.to_string(),
    }
}
