//! Decides whether an unwanted child must stay for now, because what may replace it does not exist yet.

use serde_json::Value;

use crate::operator::steps::Declaration;
use crate::reconcile::children::{ChildSet, ChildStatus, DeclarationTargets, Target};
use crate::reconcile::memory::MissingChildren;
use crate::{Object, ObjectRef};

/// A child that no declaration wants.
#[derive(Clone, Copy)]
pub(super) struct Unwanted<'a> {
    pub id: &'a str,
    pub child: &'a Object,
    /// Whether a declaration still names it, and so has switched it off.
    pub is_named: bool,
    /// Whether the Katalog has changed since it was wanted, so that any declaration may be the one that made it.
    pub is_of_unknown_declaration: bool,
}

impl Unwanted<'_> {
    fn may_come_from(&self, declaration: &Declaration) -> bool {
        self.is_of_unknown_declaration
            || self.child.ownership.revision.as_ref() == Some(&declaration.revision)
    }

    /// Declarations with conditions may be variants of each other, one of which is wanted at a time.
    fn may_be_variant_of(&self, declaration: &Declaration) -> bool {
        self.is_named && !declaration.when.is_empty()
    }

    /// Whether it may be among the children that a declaration cannot list.
    pub fn may_be_unlisted_by(
        &self,
        declaration: &Declaration,
        named: &DeclarationTargets,
        children: &ChildSet,
    ) -> bool {
        let may_be_own = !self.is_named && self.may_come_from(declaration);
        let has_kind = children.may_come_from(self.child, declaration);
        match &named.blocker {
            _ if !named.is_partial => false,
            // Its kind is not installed, and may be meant to replace another kind.
            Some(ChildStatus::Waiting(_)) => may_be_own,
            // A changed chart that fails may also have lost a kind.
            Some(_) if declaration.chart.is_some() && may_be_own => true,
            Some(_) => has_kind && (may_be_own || self.may_be_variant_of(declaration)),
            None => has_kind && may_be_own,
        }
    }

    /// Whether a child that could not be created may be meant to replace it.
    pub fn may_be_replaced_by(
        &self,
        declaration: &Declaration,
        missing: &Target,
        before: Option<&MissingChildren>,
    ) -> bool {
        let (new, old) = (&missing.object_ref, ObjectRef::of(self.child));
        let (same_kind, same_name) = (have_same_purpose(new, &old), new.name == old.name);
        // The missing child was wanted together with this one, so it is no replacement.
        if before
            .is_some_and(|before| before.missing.contains(&missing.id) && before.wanted.contains(self.id))
        {
            false
        } else if new.namespace != old.namespace {
            // The copies of a repeated declaration do not replace each other.
            same_kind
                && same_name
                && declaration.is_declared
                && !declaration.is_repeated()
                && self.may_come_from(declaration)
        } else if self.may_come_from(declaration) {
            same_kind || (same_name && self.is_of_unknown_declaration)
        } else {
            same_kind && self.may_be_variant_of(declaration)
        }
    }
}

fn have_same_purpose(one: &ObjectRef, other: &ObjectRef) -> bool {
    let [one, other] = [one, other].map(|it| (it.kind.type_ref.group(), &it.kind.type_ref.kind));
    one == other || (one.0 == "apps" && other.0 == "apps")
}

/// Whether a spec refers to an object of this name, as a volume does to a ConfigMap.
pub(super) fn refers_to(spec: &Value, name: &str) -> bool {
    match spec {
        Value::Array(items) => items.iter().any(|item| refers_to(item, name)),
        Value::Object(map) => map.iter().any(|(key, value)| match key.as_str() {
            "metadata" => false,
            _ if key == "name" || key.ends_with("Name") => value == name,
            _ => refers_to(value, name),
        }),
        _ => false,
    }
}
