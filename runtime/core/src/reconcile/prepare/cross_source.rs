//! Reads an item of `observe.cross` from another runtime or a service, over HTTP.

use orkestra_katalog::model::SourceProtocol;
use serde_json::{Map, Value, json};

use crate::operator::steps::CrossSource;
use crate::reconcile::context::Context;
use crate::reconcile::external::Calls;
use crate::reconcile::memory::Memory;
use crate::{json, well_known};

/// What the source says, or none if it has no such thing. Any other failure is an error, so that no child is
/// deleted because a server is down.
pub(super) async fn fetch(
    ctx: &mut Context<'_>,
    memory: &mut Memory,
    calls: &mut Calls,
    source: &CrossSource,
    (namespace, name): (&str, &str),
) -> Result<Option<Value>, String> {
    let mut path = match &source.asks {
        None => vec![],
        Some((entry, SourceProtocol::Cr)) => vec!["katalog", entry, "cr", namespace, name],
        Some((entry, SourceProtocol::Events)) => vec!["katalog", entry, "cr", namespace, name, "events"],
        Some((entry, SourceProtocol::Health)) => vec!["katalog", entry, "health"],
        Some((entry, SourceProtocol::Info | SourceProtocol::Metrics)) => vec!["katalog", entry],
    };
    path.retain(|name| !name.is_empty());
    let result = calls.call(ctx, memory, &source.call, &Vec::new(), &path).await?;
    let object = object_in(result.unwrap_or_default())?;
    // Its health says nothing yet, and would read as bad.
    let asks_health = matches!(source.asks, Some((_, SourceProtocol::Health)));
    if asks_health && object.as_ref().is_some_and(|health| health["state"] == "pending") {
        return Err("its source has not started that operator, or is a standby".into());
    }
    Ok(object)
}

fn object_in(mut result: Value) -> Result<Option<Value>, String> {
    let error = json::text(&result, &["error"]);
    if !error.is_empty() {
        return Err(format!("its source cannot be read: {error}"));
    }
    let said = json::text(&result, &["json", "error"]);
    if result["statusCode"] == 404 && said.starts_with(well_known::NO_OPERATOR) {
        return Err(format!("its source says: {}", json::shorten(said, 300)));
    }
    // An empty body is what a simulation's `skipExternal` answers.
    if result["statusCode"] == 404 || (result["statusCode"] == 200 && result["body"] == "") {
        return Ok(None);
    }
    let mut object = result["json"].take();
    if !object.is_object() {
        return Err(format!("its source answers {}, but with no JSON object", result["statusCode"]));
    }
    if let Some(children) = object["children"].as_array().filter(|_| object.get("isKonductor").is_some()) {
        object["children"] = by_kind(children).into();
    }
    Ok((object["found"] != false && object["found"] != "false").then_some(object))
}

/// This runtime lists a CR's children. Templates read them as the Go runtime has them, by kind.
fn by_kind(children: &[Value]) -> Map<String, Value> {
    let entry = |child: &Value| {
        let mut child = child.as_object()?.clone();
        child.insert("ready".into(), json!(child.get("state")? == "ready"));
        Some((child.get("kind")?.as_str()?.to_lowercase(), child.into()))
    };
    children.iter().filter_map(entry).collect()
}
