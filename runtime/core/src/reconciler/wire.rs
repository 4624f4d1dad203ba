//! The JSON that a remote reconciler is sent, and that it answers with.

use std::time::Duration;

use orkestra_katalog::shorthand::Shorthand;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Decision, DesiredChild};

/// The wait after `"result": "requeue"` without `requeueAfter`.
const REQUEUE_AFTER: Duration = Duration::from_secs(5);

type Object = Map<String, Value>;

/// The body of the POST that a remote reconciler gets in each reconcile. Later releases may add keys.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "Orkestra remote reconciler request")]
pub struct RemoteRequest {
    /// `namespace/name` of the CR, or its bare name if it is cluster-scoped.
    pub key: String,
    /// The type of the CR.
    pub gvk: Gvk,
    /// The CR, after `normalize` and without `metadata.managedFields`.
    #[schemars(with = "Object")]
    pub object: Value,
    /// What templates see: the keys of the CR, and `children`, `cross`, `events`, `external`, `inputs`
    /// and `args`, where there are any.
    #[schemars(with = "Object")]
    pub prepared: Value,
    /// The entry's `args`, rendered for this CR.
    #[schemars(with = "Object")]
    pub args: Value,
}

/// A group, version and kind.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Gvk {
    /// Empty for the core group.
    pub group: String,
    /// Such as `v1`.
    pub version: String,
    /// Such as `Website`.
    pub kind: String,
}

/// The body of a remote reconciler's answer, which must have status 200.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(title = "Orkestra remote reconciler reply")]
pub struct RemoteReply {
    /// How the reconcile went.
    result: ReplyResult,
    /// A duration such as `30s`, after which there is another reconcile. With `requeue`, the default is `5s`.
    #[schemars(regex(pattern = r"^(0|([0-9.]+[a-zµ]+)*)$"))]
    requeue_after: Option<String>,
    /// What went wrong. Only with the result `error`.
    error: Option<String>,
    /// Merged into the CR's status. A null removes a field, and conditions are merged by their type.
    status: Option<Object>,
    /// All the children that should exist; the others are deleted. Without this key, the children stay
    /// as they are.
    #[schemars(with = "Option<Vec<Resource>>")]
    resources: Option<Vec<Object>>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum ReplyResult {
    /// A success.
    Ok,
    /// A success that wants another reconcile soon.
    Requeue,
    /// A failure, which is retried with a growing wait. No child is changed.
    Error,
}

/// A child. Only the schema comes from this type, so that an error can say more than "no variant fits".
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code)]
enum Resource {
    /// A whole manifest.
    #[schemars(rename_all = "camelCase")]
    Manifest { api_version: String, kind: String, metadata: Object },
    /// A shorthand, such as `deployment`, and its fields.
    Shorthand(ShorthandChild),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ShorthandChild {
    r#type: String,
    #[serde(default)]
    fields: Object,
}

impl RemoteReply {
    /// What a body decides, and its error if it reports one.
    pub fn read(body: &str) -> Result<(Decision, Option<String>), String> {
        // serde would accept a list as the fields in their order.
        if !body.trim_start().starts_with('{') {
            return Err("it is not a JSON object".into());
        }
        let mut parser = serde_json::Deserializer::from_str(body);
        let reply: Self = serde_path_to_error::deserialize(&mut parser).map_err(without_values)?;
        parser.end().map_err(|error| error.to_string())?;
        let requeue_after = reply.requeue_after.filter(|text| !text.is_empty());
        let requeue_after = requeue_after.map(|text| orkestra_katalog::parse_duration(&text)).transpose();
        let requeue_after = requeue_after
            .map_err(|problem| format!("requeueAfter: {problem}"))?
            .filter(|wait| !wait.is_zero());
        let error = reply.error.filter(|error| !error.is_empty());
        let error = match (&reply.result, error) {
            (ReplyResult::Error, error) => {
                Some(error.unwrap_or_else(|| "the remote reconciler failed, and gave no `error`".into()))
            }
            (_, Some(_)) => return Err("it has an `error`, and its `result` is not \"error\"".into()),
            (_, None) => None,
        };
        let desired_child =
            |(at, resource)| desired_child(resource).map_err(|problem| format!("resources[{at}]: {problem}"));
        let decision = Decision {
            children: reply
                .resources
                .map(|all| all.into_iter().enumerate().map(desired_child).collect())
                .transpose()?,
            status: reply.status.map(Value::Object).unwrap_or_default(),
            requeue_after: requeue_after.or((reply.result == ReplyResult::Requeue).then_some(REQUEUE_AFTER)),
            waiting_for: None,
        };
        Ok((decision, error))
    }
}

fn desired_child(resource: Object) -> Result<DesiredChild, String> {
    // A Secret's manifest has a `type` too.
    if resource.contains_key("kind") || !resource.contains_key("type") {
        return Ok(DesiredChild::Manifest(resource.into()));
    }
    let ShorthandChild { r#type, fields } =
        serde_path_to_error::deserialize(Value::Object(resource)).map_err(without_values)?;
    let is_named = |shorthand: &&Shorthand| {
        let (singular, _) = crate::operator::steps::context_keys(shorthand.kind());
        [shorthand.kind(), shorthand.key(), &singular].iter().any(|name| name.eq_ignore_ascii_case(&r#type))
    };
    let shorthand =
        Shorthand::ALL.iter().find(is_named).ok_or_else(|| format!("there is no shorthand {type:?}"))?;
    Ok(DesiredChild::Shorthand(*shorthand, fields.into()))
}

/// The parser's error quotes a string of the wrong type, and a reply may contain Secrets.
fn without_values(error: serde_path_to_error::Error<serde_json::Error>) -> String {
    crate::expr::without_quotes(&error.to_string())
}

/// The JSON Schemas of the request and the reply.
pub fn schemas() -> [Value; 2] {
    [schemars::schema_for!(RemoteRequest).to_value(), schemars::schema_for!(RemoteReply).to_value()]
}
