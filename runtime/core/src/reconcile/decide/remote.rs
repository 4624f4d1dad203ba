//! Calls a remote reconciler over HTTP.

use serde_json::{Value, json};

use super::given_events::Failure;
use crate::events::is_refusal;
use crate::expr::{FLAGS, Secrets};
use crate::json;
use crate::operator::steps::{Reconciler, Remote};
use crate::reconcile::children::{ChildSet, view_by_kind};
use crate::reconcile::context::Context;
use crate::reconcile::cr;
use crate::reconcile::external::{build_request, may_send_secrets, parse_url};
use crate::reconciler::Decision;
use crate::reconciler::wire::{self, Gvk, RemoteReply};
use crate::schema::{Kind, Schema};

/// Returns the decision, and the error that the reply has beside it.
pub(super) async fn call(
    ctx: &mut Context<'_>,
    reconciler: &Reconciler,
    remote: &Remote,
    children: &ChildSet,
) -> Result<(Decision, Option<String>), Failure> {
    let failure = |message| Failure { message, is_refusal: false };
    let describe = |problem: String| failure(format!("the remote reconciler {problem}"));
    // What it depends on cannot be watched.
    ctx.scope.poll();
    let mut request = build_request(ctx, &remote.call, &Vec::new())
        .await
        .map_err(|error| describe(format!("cannot be called: {error}")))?;
    let body = payload(ctx, reconciler, remote, children, may_send_secrets(&request)).map_err(failure)?;
    request.body = Some(json!(body).to_string());
    request.headers.push(("Content-Type".into(), "application/json".into()));

    let reply = ctx.world.call(&request).await;
    let reply = reply
        .map_err(|error| describe(format!("at {} gave no usable reply: {error}", origin(&request.url))))?;
    if reply.status != 200 {
        // A reconciler often says why it failed in the body of a 500.
        let body: Value = serde_json::from_str(&reply.body).unwrap_or_default();
        let why = body["error"].as_str().map(|error| format!(": {error}")).unwrap_or_default();
        let failure = describe(format!("answered with status {}{why}", reply.status));
        return Err(Failure { is_refusal: is_refusal(reply.status.into()), ..failure });
    }
    RemoteReply::read(&reply.body).map_err(|problem| describe(format!("sent a malformed reply: {problem}")))
}

/// The body of the request. Unless the host is `trusted`, it has no Secret's value.
fn payload(
    ctx: &Context<'_>,
    reconciler: &Reconciler,
    remote: &Remote,
    children: &ChildSet,
    trusted: bool,
) -> Result<wire::RemoteRequest, String> {
    let strip = |object: &mut Value, hidden: &[Vec<String>]| {
        if !trusted {
            Secrets::default().conceal(object, 0);
        }
        hidden.iter().for_each(|path| drop(json::remove(object, path)));
    };
    let mut object = cr::normalized(ctx);
    strip(&mut object, &remote.hidden_of_cr);
    let args = match trusted {
        true => reconciler.args.evaluate(&ctx.scope, Schema::any()),
        false => reconciler.args.evaluate_public(&ctx.scope, Schema::any()),
    }?;
    let mut prepared = ctx.scope.view(!trusted).data.clone();
    keep_what_is_read(ctx, &mut prepared);
    remote.hidden_of_cr.iter().for_each(|path| drop(json::remove(&mut prepared, path)));
    prepared["args"] = args.clone();
    flags_as_text(&mut prepared);
    json::map(&mut prepared).remove("children");
    if remote.sends_children {
        let is_sent = |kind: &Kind| {
            let is_named = |name: &String| {
                [&kind.type_ref.kind, &kind.plural].iter().any(|own| own.eq_ignore_ascii_case(name))
            };
            remote.sent_kinds.is_empty() || remote.sent_kinds.iter().any(is_named)
        };
        prepared["children"] =
            view_by_kind(children, is_sent, |child| strip(child, &remote.hidden_of_children));
    }
    let type_ref = ctx.cr().type_ref();
    let gvk = Gvk {
        group: type_ref.group().into(),
        version: type_ref.version().into(),
        kind: type_ref.kind.clone(),
    };
    Ok(wire::RemoteRequest { key: ctx.cr().key().to_string(), gvk, object, prepared, args })
}

/// Narrows the CR's fields in a copy of the scope, as [`cr::normalized`] narrows the CR.
fn keep_what_is_read(ctx: &Context<'_>, data: &mut Value) {
    let reads = &ctx.operator.primary.reads;
    if reads.is_whole() {
        return;
    }
    for key in json::map(&mut ctx.cr().value()).keys() {
        let kept = json::map(data).remove(key).zip(reads.at(key));
        json::map(data).extend(kept.map(|(value, reads)| (key.clone(), reads.project(&value))));
    }
}

/// The protocol has `found` and `called` as text.
fn flags_as_text(data: &mut Value) {
    for (root, flag) in FLAGS {
        let items = data.get_mut(root).and_then(Value::as_object_mut).into_iter().flatten();
        for (_, item) in items {
            let results = item.get_mut("results").and_then(Value::as_array_mut).into_iter().flatten();
            let as_text = |result: &mut Value| {
                if let Some(value) = result.get_mut(flag) {
                    *value = orkestra_template::to_text(value).into_owned().into();
                }
            };
            results.for_each(as_text);
            as_text(item);
        }
    }
}

/// Where a URL leads, without its path or a login, which may be secret.
fn origin(url: &str) -> String {
    parse_url(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
}
