//! Reads a rendered entry into the shorthand structs. Templates often change a value's type, so types are
//! converted where possible.
//!
//! A scalar is converted to the type that the field has. A field that is null or `""` counts as absent.
//! In a list, null is dropped and a nested list is spliced in; a lone value stands for a list of one.

use serde::de::value::StringDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::{FieldError, scalar_text};

/// The keys of a rendered entry that have not been read yet.
pub struct Fields(Map<String, Value>);

impl Fields {
    /// Starts reading an entry.
    pub fn new(entry: Map<String, Value>) -> Self {
        Self(entry)
    }

    /// Removes the keys that the struct `T` has, and reads them.
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<T, FieldError> {
        T::deserialize(Group(&mut self.0))
    }

    /// Fails if a key was never taken.
    pub fn finish(self) -> Result<(), FieldError> {
        const PROBLEM: &str = "is not a known field; other fields of the kind go under `overlay`";
        self.0.keys().next().map_or(Ok(()), |key| Err(FieldError::new(key, PROBLEM)))
    }
}

/// Hands a struct only the keys that it asks for.
struct Group<'a>(&'a mut Map<String, Value>);

impl<'de> Deserializer<'de> for Group<'_> {
    type Error = FieldError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FieldError> {
        Lenient(Value::Object(std::mem::take(self.0))).deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, FieldError> {
        let own = fields.iter().filter_map(|field| self.0.remove_entry(*field)).collect();
        Lenient(Value::Object(own)).deserialize_struct(name, fields, visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

struct Lenient(Value);

impl Lenient {
    fn wanted(&self, wanted: &str) -> FieldError {
        let found = match scalar_text(&self.0) {
            Some(text) => format!("{:?}", text.chars().take(60).collect::<String>()),
            None if self.0.is_array() => "a list".to_owned(),
            None => "a map".to_owned(),
        };
        de::Error::custom(format!("must be {wanted}, but is {found}"))
    }
}

impl<'de> Deserializer<'de> for Lenient {
    type Error = FieldError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FieldError> {
        self.0.deserialize_any(visitor).map_err(de::Error::custom)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FieldError> {
        visitor.visit_some(self)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FieldError> {
        visitor.visit_str(&scalar_text(&self.0).ok_or_else(|| self.wanted("text"))?)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FieldError> {
        let integer = scalar_text(&self.0).and_then(|text| text.parse().ok());
        visitor.visit_i64(integer.ok_or_else(|| self.wanted("a whole number"))?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FieldError> {
        match scalar_text(&self.0).map(|text| text.to_ascii_lowercase()).as_deref() {
            Some("true" | "yes" | "1") => visitor.visit_bool(true),
            Some("false" | "no" | "0") => visitor.visit_bool(false),
            _ => Err(self.wanted("true or false")),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FieldError> {
        let listed = |value| match value {
            Value::Array(items) => items,
            lone => vec![lone],
        };
        let items: Vec<_> =
            listed(self.0).into_iter().flat_map(listed).filter(|item| !item.is_null()).collect();
        visitor.visit_seq(Items(items.into_iter().enumerate()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, FieldError> {
        let Value::Object(mut map) = self.0 else { return Err(self.wanted("a map")) };
        map.retain(|_, value| !value.is_null() && *value != "");
        visitor.visit_map(Entries { rest: map.into_iter(), current: Default::default() })
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct map enum identifier ignored_any
    }
}

struct Items(std::iter::Enumerate<std::vec::IntoIter<Value>>);

impl<'de> SeqAccess<'de> for Items {
    type Error = FieldError;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, FieldError> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        seed.deserialize(Lenient(item)).map(Some).map_err(|error| error.under(&format!("[{index}]")))
    }
}

struct Entries {
    rest: serde_json::map::IntoIter,
    current: (String, Value),
}

impl<'de> MapAccess<'de> for Entries {
    type Error = FieldError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, FieldError> {
        let Some(entry) = self.rest.next() else { return Ok(None) };
        self.current = entry;
        seed.deserialize(StringDeserializer::new(self.current.0.clone())).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, FieldError> {
        let (key, value) = std::mem::take(&mut self.current);
        seed.deserialize(Lenient(value)).map_err(|error| error.under(&key))
    }
}
