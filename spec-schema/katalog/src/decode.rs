//! Builds the model from a [`Node`] through serde, keeping positions.
//!
//! Serde's own `flatten` and `untagged` buffer their input, which loses positions. Instead, a field that is
//! renamed to `$self` receives the whole map of its struct, and a type with several spellings is read as a
//! [`Node`] first.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, IntoDeserializer, SeqAccess, Visitor};
use serde_json::Value;

use crate::{FileId, Map, Node, NodeKind, Scalar, Span, Spanned};

const SPANNED: &str = "$spanned";
const NODE: &str = "$node";
const SELF: &str = "$self";

/// Builds a `T` from `node`, with an error of the caller's type.
pub(crate) fn decode<T: DeserializeOwned, E: de::Error>(node: &Node) -> Result<T, E> {
    T::deserialize(Source::Node(node)).map_err(E::custom)
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Node(&'a Node),
    Text(&'a str, Span),
    Number(u32),
}

impl<'de> IntoDeserializer<'de, Error> for Source<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

fn entries(map: &Map<Node>) -> impl Iterator<Item = (Source<'_>, Source<'_>)> {
    map.iter().map(|(key, node)| (Source::Text(key, key.span), Source::Node(node)))
}

impl<'a> Source<'a> {
    fn text(self) -> Option<&'a str> {
        match self {
            Self::Node(node) => node.as_str(),
            Self::Text(text, _) => Some(text),
            Self::Number(_) => None,
        }
    }

    fn span(self) -> Span {
        match self {
            Self::Node(node) => node.span,
            Self::Text(_, span) => span,
            Self::Number(_) => Span::default(),
        }
    }
}

impl<'de> Deserializer<'de> for Source<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Text(text, _) => visitor.visit_str(text),
            Self::Number(number) => visitor.visit_u32(number),
            Self::Node(node) => match &node.kind {
                NodeKind::Null => visitor.visit_unit(),
                NodeKind::Scalar(scalar) => {
                    scalar.value.clone().deserialize_any(visitor).map_err(de::Error::custom)
                }
                NodeKind::List(items) => {
                    visitor.visit_seq(SeqDeserializer::new(items.iter().map(Source::Node)))
                }
                NodeKind::Map(map) => visitor.visit_map(MapDeserializer::new(entries(map))),
            },
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.text() {
            Some(text) => visitor.visit_str(text),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Node(node) if node.is_null() => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value, Error> {
        let Span { file, start, end } = self.span();
        let position = [file.0, start, end].map(Source::Number).into_iter();
        match name {
            SPANNED => visitor.visit_seq(SeqDeserializer::new(position.chain([self]))),
            // A node is passed as its position, a tag for its kind, and its contents. A scalar's contents are
            // its text and then its value.
            NODE => {
                let shape = match self {
                    Self::Node(Node { kind: NodeKind::Null, .. }) => 0,
                    Self::Node(Node { kind: NodeKind::List(_), .. }) => 1,
                    Self::Node(Node { kind: NodeKind::Map(_), .. }) => 2,
                    _ => 3,
                };
                visitor.visit_seq(SeqDeserializer::new(position.chain([Source::Number(shape), self, self])))
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let Self::Node(Node { kind: NodeKind::Map(map), span }) = self else {
            return self.deserialize_any(visitor);
        };
        let known = entries(map).filter(|(key, _)| key.text().is_some_and(|key| key != SELF));
        let whole = fields.contains(&SELF).then_some((Source::Text(SELF, *span), self));
        visitor.visit_map(MapDeserializer::new(known.chain(whole)))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        match self.text() {
            Some(text) => visitor.visit_enum(text.into_deserializer()),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct seq tuple
        tuple_struct map identifier
    }
}

fn next<'de, T: Deserialize<'de>, A: SeqAccess<'de>>(parts: &mut A) -> Result<T, A::Error> {
    parts.next_element()?.ok_or_else(|| de::Error::custom("a value without its position"))
}

fn next_span<'de, A: SeqAccess<'de>>(parts: &mut A) -> Result<Span, A::Error> {
    Ok(Span { file: FileId(next(parts)?), start: next(parts)?, end: next(parts)? })
}

struct SpannedVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for SpannedVisitor<T> {
    type Value = Spanned<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value read by the Katalog loader")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Spanned<T>, A::Error> {
        Ok(Spanned { span: next_span(&mut parts)?, value: next(&mut parts)? })
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(SPANNED, SpannedVisitor(PhantomData))
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value read by the Katalog loader")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Node, A::Error> {
        let span = next_span(&mut parts)?;
        let kind = match next::<u32, A>(&mut parts)? {
            0 => NodeKind::Null,
            1 => NodeKind::List(next(&mut parts)?),
            2 => NodeKind::Map(next(&mut parts)?),
            _ => NodeKind::Scalar(Scalar { text: next(&mut parts)?, value: next::<Value, A>(&mut parts)? }),
        };
        Ok(Node { kind, span })
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(NODE, NodeVisitor)
    }
}
