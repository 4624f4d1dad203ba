//! Calls a typed reconciler, which is Rust code in this process.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::operator::steps::Reconciler;
use crate::reconcile::children::ChildSet;
use crate::reconcile::context::Context;
use crate::reconcile::cr;
use crate::reconcile::memory::Memory;
use crate::reconcile::outcome::{Abort, ErrorKind, ReconcileError};
use crate::reconciler::{Decision, DeclaredNames, Phase, ReconcilerError, ReconcilerInput};
use crate::schema::Schema;
use crate::{Operator, json};

/// After a terminal error, the reconciler is not called again until the CR changes.
pub(super) async fn call(
    ctx: &Context<'_>,
    memory: &mut Memory,
    reconciler: &Reconciler,
    phase: Phase,
    children: &ChildSet,
) -> Result<Decision, Abort> {
    let code = ctx
        .world
        .typed_reconciler()
        .ok_or_else(|| "no reconciler is registered for this entry".to_owned())?;
    let cr = cr::normalized(ctx);
    let metadata = &cr["metadata"];
    let version = json::hash(&json!([
        phase == Phase::CleanUp,
        metadata["generation"],
        metadata["labels"],
        metadata["annotations"],
        content(&cr)
    ]));
    let earlier = memory.extended().and_then(|extended| extended.terminal_error.clone());
    let result = match earlier.filter(|(of, _)| *of == version) {
        Some((_, message)) => Err(ReconcilerError { message, terminal: true }),
        None => code.run(phase, input(ctx, reconciler, cr, children)?, reconciler.timeout).await,
    };
    result.map_err(|ReconcilerError { message, terminal }| {
        // It is redacted before it is remembered, since a Secret may have another value when it is repeated.
        let message = ctx.scope.secrets.redact(&message);
        // It may have refused one of the Events that it was given, and not the CR.
        if terminal && ctx.deliveries.listed() == 0 {
            memory.extend().terminal_error = Some((version, message.clone()));
        }
        Abort::Failed(ReconcileError { kind: ErrorKind::Other, message, retry: !terminal })
    })
}

fn input(
    ctx: &Context<'_>,
    reconciler: &Reconciler,
    cr: Value,
    children: &ChildSet,
) -> Result<ReconcilerInput, String> {
    let in_scope = |key: &str| -> BTreeMap<_, _> {
        ctx.scope.data()[key].as_object().cloned().into_iter().flatten().collect()
    };
    let cross = in_scope("cross").into_iter().filter_map(|(alias, view)| Some((alias, found_object(view)?)));
    Ok(ReconcilerInput {
        uid: ctx.cr().uid.clone(),
        key: ctx.cr().key().clone(),
        declared: declared(ctx.operator, children),
        children: children.all().map(|child| child.value()).collect(),
        cross: cross.collect(),
        events: in_scope("events"),
        args: reconciler.args.evaluate(&ctx.scope, Schema::any())?,
        cr,
    })
}

fn declared(operator: &Operator, children: &ChildSet) -> DeclaredNames {
    let kinds = operator.child_kinds.iter().zip(&children.kinds);
    DeclaredNames {
        kinds: kinds
            .map(|(listed, kind)| kind.as_ref().map_or(&listed.name.name, |kind| &kind.type_ref.kind).clone())
            .collect(),
        cross: operator.steps.cross.iter().map(|cross| cross.alias.clone()).collect(),
        events: operator.subscriptions.iter().map(|subscription| subscription.name.clone()).collect(),
    }
}

/// The content of a CR: its spec, or a built-in kind's `data`, which has no generation.
fn content(cr: &Value) -> Value {
    cr.as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

/// The object behind a value of `.cross`, without what was added for templates.
fn found_object(mut view: Value) -> Option<Value> {
    let found = json::map(&mut view).remove("found")? == true;
    remove_added_keys(&mut view);
    view.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten().for_each(remove_added_keys);
    found.then_some(view)
}

fn remove_added_keys(view: &mut Value) {
    let Some(object) = view.as_object_mut() else { return };
    object.retain(|key, value| match key.as_str() {
        "name" | "namespace" | "labels" | "annotations" => false,
        "spec" | "status" => *value != json!({}),
        _ => true,
    });
}
