//! The inventory label that an operator puts on its children.

use std::collections::BTreeSet;

use super::WatchNamespaces;
use crate::object::inventory::{NAMESPACES, item, join};
use crate::{Operator, json};

/// The value of the inventory label on an operator's children.
pub fn inventory_of(operator: &Operator) -> String {
    let homes = ["*".to_owned()];
    let scope = WatchNamespaces::new(operator, &homes, true);
    let mut named: BTreeSet<_> = operator.child_kinds.iter().flat_map(|kind| scope.children(kind)).collect();
    named.remove("*");
    let has_dynamic_namespace = operator.child_kinds.iter().any(|kind| kind.has_dynamic_namespace);
    let namespaces = (has_dynamic_namespace || !named.is_empty()).then(|| {
        format!("{NAMESPACES}{}", &json::hash(&serde_json::json!([named, has_dynamic_namespace]))[..6])
    });
    join(operator.child_kinds.iter().map(|kind| item(&kind.name)).chain(namespaces))
}
