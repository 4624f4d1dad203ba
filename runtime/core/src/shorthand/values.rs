//! Small steps that many expansions share.

use orkestra_katalog::shorthand::{FieldError, TextMap};
use serde::Serialize;
use serde_json::{Value, json};

/// The one of `choices` that `given` spells in any case; the first if nothing is given.
pub(super) fn choice(
    field: &str,
    given: Option<&str>,
    choices: &[&'static str],
) -> Result<&'static str, FieldError> {
    let found = choices.iter().find(|choice| given.is_none_or(|given| choice.eq_ignore_ascii_case(given)));
    found.copied().ok_or_else(|| {
        FieldError::new(
            field,
            format!("must be one of {}, but is {:?}", choices.join(", "), given.unwrap_or_default()),
        )
    })
}

/// A port's protocol. The default is spelled out because server-side apply keys ports by it.
pub(super) fn protocol(field: &str, given: Option<&str>) -> Result<&'static str, FieldError> {
    choice(field, given, &["TCP", "UDP", "SCTP"])
}

/// The items that did not render empty.
pub(super) fn filled(mut items: Vec<String>) -> Vec<String> {
    items.retain(|item| !item.is_empty());
    items
}

/// The amounts that did not render empty, or null if there are none.
pub(super) fn quantities(map: Option<TextMap>) -> Value {
    let mut map = map.unwrap_or_default().0;
    map.retain(|_, quantity| !quantity.is_empty());
    unless_empty(map)
}

/// A list or map, or null if it holds nothing: the API server would not store it.
pub(super) fn unless_empty(value: impl Serialize) -> Value {
    let mut value = json!(value);
    drop_nulls(&mut value);
    match &value {
        Value::Array(items) if items.is_empty() => Value::Null,
        Value::Object(map) if map.is_empty() => Value::Null,
        _ => value,
    }
}

/// Converts each item, putting `list[index].` before the field that an error starts with.
pub(super) fn each<T, U>(
    list: &str,
    items: Vec<T>,
    mut convert: impl FnMut(T) -> Result<U, FieldError>,
) -> Result<Vec<U>, FieldError> {
    let located = |(index, item)| convert(item).map_err(|error| error.under(&format!("{list}[{index}]")));
    items.into_iter().enumerate().map(located).collect()
}

/// Removes the keys that are null, at every depth.
pub(super) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(map) => map.retain(|_, value| {
            drop_nulls(value);
            !value.is_null()
        }),
        _ => {}
    }
}
