//! Matches expected fields against an object, and shows where they differ.

use orkestra_core::schema::Schema;
use orkestra_katalog::{Node, NodeKind, Span, Text};
use serde_json::Value;

/// An expected value that is not there.
#[derive(Debug)]
pub struct Difference {
    /// Where it was expected.
    pub span: Span,
    /// Its path from the top, such as `.spec.ports[0].name`.
    pub path: String,
    /// Null if nothing was expected.
    pub expected: Value,
    /// Null if there is nothing.
    pub actual: Value,
}

impl Difference {
    /// The path, then what was expected and what there is.
    pub fn lines(&self, masked: bool) -> [String; 3] {
        let show = |value: &Value| match value {
            Value::Null => "(absent)".to_owned(),
            _ if masked => "(hidden)".to_owned(),
            _ => value.to_string(),
        };
        [
            self.path.clone(),
            format!("  - expected: {}", show(&self.expected)),
            format!("  + actual:   {}", show(&self.actual)),
        ]
    }
}

/// Where `actual`, which is at `path`, lacks what `expected` has.
pub fn differences(expected: &Node, actual: &Value, path: &str) -> Vec<Difference> {
    let same = match (&expected.kind, actual) {
        (NodeKind::Map(fields), Value::Object(_) | Value::Null) if !fields.is_empty() => {
            let field =
                |(key, node): (&Text, _)| differences(node, &actual[key.as_str()], &format!("{path}.{key}"));
            return fields.iter().flat_map(field).collect();
        }
        (NodeKind::List(wanted), Value::Array(items)) if !wanted.is_empty() => {
            return in_list(wanted, items, path);
        }
        (NodeKind::Map(_), _) => actual.is_object(),
        (NodeKind::List(wanted), Value::Null) => wanted.is_empty(),
        (NodeKind::Scalar(scalar), Value::Number(number)) if number.is_f64() || scalar.value.is_f64() => {
            scalar.value.as_f64() == number.as_f64()
        }
        _ => expected.to_json() == *actual,
    };
    if same { Vec::new() } else { vec![whole(expected, actual, path.to_owned())] }
}

/// The first expected key that the schema lacks, and the schema that lacks it.
pub fn impossible<'a>(expected: &'a Node, schema: &'a Schema) -> Option<(&'a Text, &'a Schema)> {
    match &expected.kind {
        NodeKind::Map(fields) => fields.iter().find_map(|(key, node)| match schema.field(key) {
            Some(field) => impossible(node, field),
            None => Some((key, schema)),
        }),
        NodeKind::List(items) => items.iter().find_map(|node| impossible(node, schema.item()?)),
        _ => None,
    }
}

fn whole(expected: &Node, actual: &Value, path: String) -> Difference {
    Difference { span: expected.span, path, expected: expected.to_json(), actual: actual.clone() }
}

/// The first wanted item without a match is compared with the item that is most like it.
fn in_list(wanted: &[Node], items: &[Value], path: &str) -> Vec<Difference> {
    let mut next = 0;
    for node in wanted {
        let compare = |index| (index, differences(node, &items[index], &format!("{path}[{index}]")));
        let is_namesake = |index: usize| {
            let same = |key| node.get(key).is_some_and(|name| name.to_json() == items[index][key]);
            ["name", "type"].into_iter().any(same)
        };
        let distance =
            |(index, found): &(usize, Vec<_>)| (!found.is_empty(), !is_namesake(*index), found.len());
        match (next..items.len()).map(compare).min_by_key(distance) {
            Some((index, found)) if found.is_empty() => next = index + 1,
            Some((_, found)) => return found,
            None => return vec![whole(node, &Value::Null, format!("{path}[{next}]"))],
        }
    }
    Vec::new()
}

#[cfg(test)]
mod tests {
    use orkestra_katalog::{Sources, parse_documents};

    use super::*;

    #[test]
    fn fields_match_as_a_subset() {
        for (expected, actual, paths) in [
            ("{a: 1}", "{a: 1, b: 2}", ""),
            ("{a: 1}", "{a: 1.0}", ""),
            ("{a: 1}", "{a: '1'}", ".a"),
            ("{a: {b: 1, c: 2}}", "{}", ".a.b .a.c"),
            ("{a: {b: 1}}", "{a: text}", ".a"),
            ("{a: {}}", "{}", ".a"),
            ("{a: null}", "{}", ""),
            ("{a: null}", "{a: false}", ".a"),
            ("{a: []}", "{}", ""),
            ("{a: []}", "{a: [1]}", ".a"),
            ("{a: [1, 3]}", "{a: [1, 2, 3]}", ""),
            ("{a: [3, 1]}", "{a: [1, 2, 3]}", ".a[3]"),
            ("{a: [{name: y, v: 1}]}", "{a: [{name: x, v: 1}, {name: y, v: 2}]}", ".a[1].v"),
        ] {
            let parse = |text| parse_documents("test", text, &mut Sources::default()).unwrap().remove(0);
            let found = differences(&parse(expected), &parse(actual).to_json(), "");
            let found: Vec<_> = found.into_iter().map(|difference| difference.path).collect();
            assert_eq!(found.join(" "), paths, "{expected} in {actual}");
        }
    }
}
