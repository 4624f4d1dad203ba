//! Plans the children that a user's reconciler has returned. Each becomes a declaration without templates, and from
//! there takes the same path as a declared one.

use std::collections::HashSet;

use orkestra_katalog::Span;
use orkestra_katalog::shorthand::Shorthand;
use orkestra_template::to_text;
use serde_json::Value;

use super::plan::{Declarations, Plan};
use crate::expr::{Needs, Text, Tree};
use crate::operator::steps::{Declaration, DeclarationKind, Source, Steps};
use crate::reconcile::children::{self, ChildSet, ChildStatus, Target};
use crate::reconcile::context::Context;
use crate::reconcile::manifest;
use crate::reconcile::memory::Memory;
use crate::reconciler::DesiredChild;
use crate::schema::TypeRef;
use crate::{Keep, Operator, json, well_known};

/// Fails if any returned child is invalid, so that none of them is written.
pub(super) async fn plan(
    ctx: &mut Context<'_>,
    memory: &Memory,
    mut children: ChildSet,
    returned: Option<Vec<DesiredChild>>,
    waiting_for: Option<String>,
    span: Span,
) -> Result<Plan, String> {
    let mut waiting =
        Vec::from_iter(waiting_for.map(|why| ChildStatus::Waiting(ctx.scope.secrets.redact(&why))));
    let Some(returned) = returned else {
        return Ok(Plan { declarations: Declarations::Unchanged, children, waiting });
    };
    let (mut declarations, mut seen, mut quota) =
        (Vec::new(), HashSet::new(), ctx.steps.children.max_children);
    for (at, child) in returned.into_iter().enumerate() {
        let describe =
            |problem: String| format!("the reconciler's child at index {at} cannot be used: {problem}");
        let declaration = match declaration_for(ctx.operator, child, span, &children) {
            Ok(declaration) => declaration,
            Err(UnusableChild::Invalid(problem)) => return Err(describe(problem)),
            Err(UnusableChild::NotInstalled(status)) => {
                waiting.push(status);
                continue;
            }
        };
        let named = children::expand(ctx, &declaration, &Ok(true), &mut quota, &children);
        if let Some(ChildStatus::Error(problem)) = &named.blocker {
            return Err(describe(problem.clone()));
        }
        for target in &named.targets {
            check_namespaces(ctx, &declaration, target)?;
            if !seen.insert(target.id.clone()) {
                return Err(format!("the reconciler returned {} twice", target.object_ref));
            }
            if !declaration.once {
                manifest::render(ctx, &declaration, target).await?;
            }
        }
        children.declarations.push(named);
        declarations.push(declaration);
    }
    children::read_unlabelled(ctx, memory, &mut children).await;
    children.resolve_duplicates();
    children.set_selector_changes(&manifest::find_selector_changes(ctx, &declarations, &children));
    Ok(Plan { declarations: Declarations::Returned(declarations), children, waiting })
}

/// The reconciler may have taken any namespace from the CR, so each is checked as if the CR had chosen it.
fn check_namespaces(ctx: &Context<'_>, declaration: &Declaration, target: &Target) -> Result<(), String> {
    let child = &target.object_ref;
    let source = declaration.source.as_ref().and_then(|source| source.namespace.as_ref()?.literal());
    for namespace in source.into_iter().chain([child.namespace.as_str()]).filter(|name| !name.is_empty()) {
        ctx.check_namespace(Needs::CR, namespace).map_err(|_| {
            format!(
                "{child} is barred: a reconciler reaches namespace {namespace:?} only if \
                 runtime.targetNamespaces lists it"
            )
        })?;
    }
    Ok(())
}

/// Why a returned child has no declaration.
enum UnusableChild {
    /// Its kind is in `managedResources`, and is not installed in the cluster.
    NotInstalled(ChildStatus),
    Invalid(String),
}

fn declaration_for(
    operator: &Operator,
    child: DesiredChild,
    span: Span,
    children: &ChildSet,
) -> Result<Declaration, UnusableChild> {
    let (shorthand, body) = match child {
        DesiredChild::Manifest(manifest) => (None, manifest),
        DesiredChild::Shorthand(shorthand, fields) => (Some(shorthand), fields),
    };
    let type_ref = match shorthand {
        Some(shorthand) => TypeRef::new(shorthand.api_version(), shorthand.kind()),
        None => TypeRef::new(json::text(&body, &["apiVersion"]), json::text(&body, &["kind"])),
    };
    if type_ref.api_version.is_empty() || type_ref.kind.is_empty() {
        return Err(UnusableChild::Invalid("it needs `apiVersion` and `kind`".into()));
    }
    for (index, (declared, kind)) in operator.child_kinds.iter().zip(&children.kinds).enumerate() {
        match kind {
            Ok(kind) if kind.type_ref == type_ref => {
                return Ok(declaration(index, shorthand, body, span, &operator.steps));
            }
            Err(status) if declared.name.may_mean(&type_ref) => {
                return Err(UnusableChild::NotInstalled(status.clone()));
            }
            _ => {}
        }
    }
    Err(UnusableChild::Invalid(format!("{} is not in managedResources", type_ref.to_string().escape_debug())))
}

fn declaration(
    kind: usize,
    shorthand: Option<Shorthand>,
    mut body: Value,
    span: Span,
    steps: &Steps,
) -> Declaration {
    /// The fields that the API server sets. It would reject or act on them if an object came back as it was read.
    const SERVER_SET: [&str; 7] = [
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "deletionTimestamp",
        "managedFields",
        "ownerReferences",
    ];
    let literal = |value: Option<&Value>| {
        value.filter(|value| !value.is_null()).map(|value| Text::Literal(to_text(value).into_owned()))
    };
    let bare = |value: Option<&Value>| {
        value.filter(|value| !value.is_null()).map(|value| Tree::Bare(value.clone(), String::new()))
    };
    match shorthand {
        // Everything that a reconciler returns is kept up to date.
        Some(_) => drop(json::remove(&mut body, &["reconcile"])),
        None => SERVER_SET.iter().for_each(|key| drop(json::remove(&mut body, &["metadata", key]))),
    }
    let metadata = if shorthand.is_some() { &body } else { &body["metadata"] };
    let field = |key: &str| shorthand.and_then(|_| body.get(key));
    let of_secret =
        |key: &str| field(key).filter(|_| shorthand.is_some_and(|shorthand| shorthand.kind() == "Secret"));
    let (certificate, rotate_after) = (bare(of_secret("tls")), literal(of_secret("rotateAfter")));
    let once = of_secret("once").is_some_and(|once| to_text(once) == "true")
        || certificate.is_some()
        || rotate_after.is_some();
    let asks_for = |keep: Keep| metadata["annotations"][well_known::KEEP].as_str() == keep.annotation();
    let source = literal(shorthand.and_then(Shorthand::source_key).and_then(field));
    Declaration {
        // Each Job is a declaration of its own, so none waits for another.
        label: json::text(metadata, &["name"]).to_owned(),
        revision: steps.revisions.context.clone(),
        span,
        kind: DeclarationKind::Fixed(kind),
        namespace: literal(metadata.get("namespace")),
        to_namespaces: bare(field("toNamespaces")),
        name: literal(metadata.get("name")),
        shorthand,
        source: source.map(|name| Source { name, namespace: literal(field("fromNamespace")) }),
        certificate,
        rotate_after,
        once,
        managed: !once,
        force: steps.children.force,
        writes_status: true,
        prune: asks_for(Keep::WithOwner).then(|| Text::Literal("false".into())),
        retain: asks_for(Keep::Forever).then(|| Text::Literal("true".into())),
        body: Tree::Bare(body, String::new()),
        ..Declaration::default()
    }
}
