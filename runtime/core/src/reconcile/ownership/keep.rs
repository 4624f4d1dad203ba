//! Evaluates `adopt`, `prune` and `retain`, which decide for how long a child is kept.

use std::sync::Arc;

use crate::expr::{Bindings, Scope, Text, cast};
use crate::operator::steps::Declaration;
use crate::schema::TypeRef;
use crate::{Keep, Object, ObjectRef};

/// Whether deleting an object of this type loses data. Such a child is not pruned unless its declaration says so.
pub fn holds_data(type_ref: &TypeRef) -> bool {
    type_ref.group().is_empty()
        && ["PersistentVolume", "PersistentVolumeClaim", "Namespace"].contains(&type_ref.kind.as_str())
}

/// The bindings of a target, with its existing object as `.child` if the declaration reads that.
pub(crate) fn with_child(
    declaration: &Declaration,
    bindings: &Bindings,
    live: Option<&Arc<Object>>,
) -> Bindings {
    let child =
        live.filter(|_| declaration.child_reads.is_some()).map(|live| ("child".to_owned(), live.value()));
    child.into_iter().chain(bindings.iter().cloned()).collect()
}

/// Evaluates `adopt`, `prune` or `retain`. Returns none if it is absent or empty.
pub(crate) fn evaluate_flag(
    scope: &mut Scope<'_>,
    declaration: &Declaration,
    bindings: &Bindings,
    text: Option<&Text>,
) -> Result<Option<bool>, String> {
    let Some(text) = text else { return Ok(None) };
    scope.within(declaration.import, bindings, |scope| match text.render_public(scope)?.as_str() {
        "" => Ok(None),
        word => cast::boolean(word)
            .map(Some)
            .ok_or_else(|| text.error(scope, &format!("{word:?} is not true or false"))),
    })
}

pub(crate) fn evaluate_keep(
    scope: &mut Scope<'_>,
    declaration: &Declaration,
    child: &ObjectRef,
    bindings: &Bindings,
) -> Result<Keep, String> {
    let retain = evaluate_flag(scope, declaration, bindings, declaration.retain.as_ref())?;
    let prune = evaluate_flag(scope, declaration, bindings, declaration.prune.as_ref())?;
    Ok(keep(retain, prune, declaration.once || holds_data(&child.kind.type_ref)))
}

fn keep(retain: Option<bool>, prune: Option<bool>, holds_data: bool) -> Keep {
    match retain {
        Some(true) => Keep::Forever,
        _ if prune.unwrap_or(!holds_data) => Keep::WhileNamed,
        _ => Keep::WithOwner,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_pruned_only_on_request_and_retain_wins() {
        assert_eq!(keep(None, None, false), Keep::WhileNamed);
        assert_eq!(keep(None, None, true), Keep::WithOwner);
        assert_eq!(keep(Some(false), Some(true), true), Keep::WhileNamed);
        assert_eq!(keep(Some(true), Some(true), false), Keep::Forever);
    }
}
