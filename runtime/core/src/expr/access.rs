//! Renders network policies, roles and bindings without ever widening them.
//!
//! Elsewhere, a key whose template gives no value is left out. In these kinds Kubernetes reads a missing
//! selector or list as "everything", so leaving it out would grant more than the Katalog says.

use serde_json::{Map, Value, json};

use super::{Scope, Text, Tree};
use crate::schema::{Schema, TypeRef};

/// The role of a value in its object, which decides what happens if it renders empty. The items of a list
/// have the same role as the list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    /// Leaving it out allows nothing more.
    Other,
    Profiles,
    PolicyManifest,
    PolicySpec,
    PolicyShorthand,
    /// The `ingress` or `egress` rules. Each allows more traffic, so one that matches nothing is dropped.
    Traffic,
    /// The peers or the ports of a rule, which matches nothing if none is left.
    Choices,
    Rbac,
    Grants,
    Subjects,
    /// `resourceNames`, of which at least one must remain.
    Names,
    /// As [`Self::Names`], but `""` is the core group.
    Groups,
    /// A selector or another restriction, of which no part may be missing.
    Limit,
    /// As [`Self::Limit`], but `""` is a value.
    Label,
}

impl Part {
    /// The whole of a child of this kind.
    pub fn of(kind: &TypeRef, is_shorthand: bool) -> Self {
        match (kind.group(), kind.kind.as_str()) {
            ("networking.k8s.io", "NetworkPolicy") if is_shorthand => Self::PolicyShorthand,
            ("networking.k8s.io", "NetworkPolicy") => Self::PolicyManifest,
            ("rbac.authorization.k8s.io", _) => Self::Rbac,
            _ => Self::Other,
        }
    }

    fn field(self, key: &str, parent: &Tree) -> Self {
        match (self, key) {
            (Self::Profiles, "networkPolicies") => Self::PolicyShorthand,
            (Self::PolicyManifest, "spec") => Self::PolicySpec,
            (Self::PolicySpec | Self::PolicyShorthand, "ingress" | "egress") => Self::Traffic,
            (Self::Traffic, "from" | "to" | "ports") => Self::Choices,
            (Self::Rbac, "rules") => Self::Grants,
            (Self::Rbac, "subjects") => Self::Subjects,
            (Self::Grants, "resourceNames") => Self::Names,
            (Self::Grants, "apiGroups") => Self::Groups,
            // A kind that a template chooses may be one that has no namespace.
            (Self::Subjects, "namespace") if parent.field("kind").and_then(template).is_some() => Self::Other,
            (Self::PolicySpec | Self::PolicyShorthand, "podSelector")
            | (Self::Choices, "podSelector" | "namespaceSelector" | "ipBlock" | "port")
            | (Self::Rbac, "aggregationRule")
            | (Self::Subjects, "kind" | "namespace")
            | (Self::Limit, "matchLabels" | "matchExpressions" | "values" | "except") => Self::Limit,
            (Self::Limit | Self::Label, _) => Self::Label,
            _ => Self::Other,
        }
    }

    /// As [`Tree::evaluate`], but the result never grants more access than the tree spells out.
    pub fn evaluate(self, tree: &Tree, scope: &Scope<'_>, schema: &Schema) -> Result<Value, String> {
        Ok(self.build(tree, "", scope, schema)?.unwrap_or_default())
    }

    /// None if its templates have left nothing that could match.
    fn build(
        self,
        tree: &Tree,
        path: &str,
        scope: &Scope<'_>,
        schema: &Schema,
    ) -> Result<Option<Value>, String> {
        match tree {
            _ if self == Self::Other => tree.evaluate(scope, schema).map(Some),
            Tree::Map(fields) => self.build_map(tree, fields, path, scope, schema),
            Tree::List(items) => {
                let (mut kept, schema) = (Vec::new(), schema.item().unwrap_or(Schema::any()));
                for (index, item) in items.iter().enumerate() {
                    let value = self.build(item, &format!("{path}[{index}]"), scope, schema)?;
                    kept.extend(value.filter(|value| !value.is_null()));
                }
                Ok((items.is_empty() || !kept.is_empty()).then(|| kept.into()))
            }
            _ => {
                let value = tree.evaluate(scope, schema)?;
                if template(tree).is_none() {
                    return Ok(Some(value));
                }
                self.check_rendered(value).map_err(|AllowsMore| allows_more(tree, path, scope))
            }
        }
    }

    fn build_map(
        self,
        tree: &Tree,
        fields: &[(String, Tree)],
        path: &str,
        scope: &Scope<'_>,
        schema: &Schema,
    ) -> Result<Option<Value>, String> {
        let has_preset = || {
            let mut names = ["profile", "fromNetworkPolicy"].into_iter().filter_map(|key| tree.field(key));
            names.any(|name| name.evaluate(scope, Schema::any()).is_ok_and(|name| !is_blank(&name)))
        };
        let (mut map, mut has_lost_egress) = (Map::new(), false);
        for (key, inner) in fields {
            let (part, path) = (self.field(key, tree), format!("{path}.{key}"));
            let value = match part.build(inner, &path, scope, schema.field(key).unwrap_or(Schema::any()))? {
                Some(value) => value,
                None if part == Self::Choices => return Ok(None),
                None if part == Self::Traffic => {
                    // As in any other field, a missing value leaves what the profile or the source says.
                    if has_preset()
                        && template(inner).is_some()
                        && !inner.evaluate(scope, Schema::any())?.is_array()
                    {
                        continue;
                    }
                    has_lost_egress |= key == "egress";
                    json!([])
                }
                None if matches!(part, Self::Grants | Self::Subjects) => json!([]),
                None => return Err(allows_more(inner, &path, scope)),
            };
            if !value.is_null() || matches!(inner, Tree::Bare(..)) {
                map.insert(key.clone(), value);
            }
        }
        // Without `policyTypes`, Kubernetes restricts egress only if the policy has an egress rule.
        if self == Self::PolicySpec && has_lost_egress && map.get("policyTypes").is_none_or(is_blank) {
            map.insert("policyTypes".into(), json!(["Ingress", "Egress"]));
        }
        Ok((self != Self::Choices || fields.is_empty() || !map.is_empty()).then(|| map.into()))
    }

    /// Checks the value of a template. It returns `None` if the value is empty and can be dropped.
    fn check_rendered(self, mut value: Value) -> Result<Option<Value>, AllowsMore> {
        let is_nothing = |value: &Value| is_blank(value) && !(self == Self::Groups && value == "");
        match self {
            Self::Traffic | Self::Choices | Self::Names | Self::Groups => {
                if let Value::Array(items) = &mut value {
                    // In a list that is given whole, `{}` is Kubernetes' own way to say "all".
                    items.retain(|item| item.is_object() || !is_nothing(item));
                }
                if is_nothing(&value) {
                    return Ok(None);
                }
            }
            Self::Label if value == "" => {}
            Self::Limit | Self::Label | Self::PolicySpec => {
                let has_gap = value.as_array().is_some_and(|items| items.iter().any(is_blank));
                if has_gap
                    || is_blank(&value)
                    || (self != Self::PolicySpec && !any_at_depth(&value, is_scalar))
                {
                    return Err(AllowsMore);
                }
            }
            Self::Grants if value.is_null() => return Ok(Some(value)),
            Self::Grants => {}
            _ => return Ok(Some(value)),
        }
        // A null is what `dict` makes of a missing value.
        if any_at_depth(&value, Value::is_null) { Err(AllowsMore) } else { Ok(Some(value)) }
    }
}

struct AllowsMore;

fn allows_more(tree: &Tree, path: &str, scope: &Scope<'_>) -> String {
    let path = path.trim_start_matches('.');
    let problem =
        format!("`{path}` rendered empty or with a value missing, which would allow more than is written");
    let first = if let Tree::List(items) = tree { items.iter().find_map(template) } else { template(tree) };
    first.map_or_else(|| problem.clone(), |text| text.error(scope, &problem))
}

fn template(tree: &Tree) -> Option<&Text> {
    match tree {
        Tree::Text(text) | Tree::Required(text, _) | Tree::OrEmpty(text) if text.literal().is_none() => {
            Some(text)
        }
        _ => None,
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        _ => value.is_null() || value == "",
    }
}

fn is_scalar(value: &Value) -> bool {
    !value.is_array() && !value.is_object()
}

/// Whether the test is true of the value, or of any value inside it.
fn any_at_depth(value: &Value, test: fn(&Value) -> bool) -> bool {
    test(value)
        || match value {
            Value::Array(items) => items.iter().any(|item| any_at_depth(item, test)),
            Value::Object(map) => map.values().any(|item| any_at_depth(item, test)),
            _ => false,
        }
}
