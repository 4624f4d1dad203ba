//! Builds nodes from the parser's events, without recursion, resolving anchors and merge keys.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;
use serde_saphyr::granit_parser::{self, Event, Options, Parser, ScalarStyle, StrInput, Tag};

use super::{scalar, syntax};
use crate::diagnostic::excerpt;
use crate::limits::{Budget, MAX_NESTING, too_deep};
use crate::{Code, Diagnostic, FileId, Map, Node, NodeKind, Scalar, Span, Text};

#[derive(Default)]
pub(super) struct Parsed {
    pub documents: Vec<Node>,
    /// Where a key was first written, and its repeat.
    pub duplicates: Vec<(Span, Text)>,
}

/// Which value a repeated key has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Repeated {
    First,
    Last,
}

/// A list or map that has begun. A map's items are its keys and values in turn.
struct Open {
    is_map: bool,
    anchor: usize,
    start: Span,
    items: Vec<Node>,
}

struct Builder<'a> {
    text: &'a str,
    repeated: Repeated,
    budget: &'a mut Budget,
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    parsed: Parsed,
}

pub(super) fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    Parser::new_from_str_with_options(text, options)
}

pub(super) fn bytes(span: &granit_parser::Span) -> Range<usize> {
    span.byte_range().unwrap_or_default()
}

/// Parses `masked`, which is `text` with letters in place of the `templates`. Their values are taken from
/// `text`.
pub(super) fn build(
    file: FileId,
    text: &str,
    masked: &str,
    templates: &[Range<usize>],
    repeated: Repeated,
    budget: &mut Budget,
) -> Result<Parsed, Diagnostic> {
    let mut builder = Builder {
        text,
        repeated,
        budget,
        open: Vec::new(),
        anchors: HashMap::new(),
        parsed: Parsed::default(),
    };
    for event in parser(masked) {
        let (event, location) = event.map_err(|error| syntax::explain(&error, file, text))?;
        let range = bytes(&location);
        let span = Span::new(file, range.start, range.end);
        if let Some(tag) = event.tag().filter(|tag| !tag.is_yaml_core_schema() && tag.original() != "!") {
            let start = location.tag_span().map_or(range.start, |tag| bytes(&tag).start);
            return Err(syntax::unknown_tag(&tag.original(), Span::new(file, start, range.end)));
        }
        match event {
            Event::Scalar(value, style, anchor, tag) => {
                let node = match templates.binary_search_by_key(&range.start, |template| template.start) {
                    Ok(_) => Node::string(text.get(range).unwrap_or_default(), span),
                    Err(_) => scalar(&value, style, tag.as_deref(), span),
                };
                builder.add(node, anchor)?;
            }
            Event::Alias(anchor) => builder.alias(anchor, span)?,
            Event::SequenceStart(_, anchor, _) => builder.begin(false, anchor, span)?,
            Event::MappingStart(_, anchor, _) => builder.begin(true, anchor, span)?,
            Event::SequenceEnd | Event::MappingEnd => builder.end(span)?,
            _ => {}
        }
    }
    Ok(builder.parsed)
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>, span: Span) -> Node {
    let is_typed = match tag {
        Some(tag) => matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null")),
        None => style == ScalarStyle::Plain,
    };
    if !is_typed {
        return Node::string(text, span);
    }
    match scalar::typed(text) {
        Value::Null => Node { kind: NodeKind::Null, span },
        value => Node { kind: NodeKind::Scalar(Scalar { text: text.to_owned(), value }), span },
    }
}

impl Builder<'_> {
    fn begin(&mut self, is_map: bool, anchor: usize, start: Span) -> Result<(), Diagnostic> {
        if self.open.len() == MAX_NESTING {
            return Err(too_deep(start));
        }
        self.open.push(Open { is_map, anchor, start, items: Vec::new() });
        Ok(())
    }

    fn end(&mut self, end: Span) -> Result<(), Diagnostic> {
        let Some(Open { is_map, anchor, start, items }) = self.open.pop() else { return Ok(()) };
        let span = Span { end: end.end.max(start.end), ..start };
        let node = if is_map { Node::map(self.entries(items)?, span) } else { Node::list(items, span) };
        self.add(node, anchor)
    }

    fn alias(&mut self, anchor: usize, span: Span) -> Result<(), Diagnostic> {
        let node = self.anchors.get(&anchor).ok_or_else(|| {
            Diagnostic::new(Code::Syntax, span, "this alias is inside the value that it stands for")
                .with_help("an alias can only repeat a value that has ended")
        })?;
        let copy = self.budget.copy(node, self.open.len(), span)?;
        self.add(copy, 0)
    }

    fn add(&mut self, node: Node, anchor: usize) -> Result<(), Diagnostic> {
        if anchor != 0 {
            self.anchors.insert(anchor, self.budget.copy(&node, 0, node.span)?);
        }
        match self.open.last_mut() {
            Some(open) => open.items.push(node),
            None if node.is_null() => {}
            None => self.parsed.documents.push(node),
        }
        Ok(())
    }

    fn written(&self, span: Span) -> &str {
        self.text.get(span.start as usize..span.end as usize).unwrap_or_default()
    }

    /// A map's own keys win over merged ones, and an earlier merge over a later one.
    fn entries(&mut self, items: Vec<Node>) -> Result<Map<Node>, Diagnostic> {
        let mut own = Map::with_capacity(items.len() / 2);
        let mut merged = Vec::new();
        let mut items = items.into_iter();
        while let (Some(key), Some(value)) = (items.next(), items.next()) {
            let key = match key.kind {
                NodeKind::Scalar(scalar) => Text::new(scalar.text, key.span),
                NodeKind::Null => Text::new(self.written(key.span), key.span),
                _ => return Err(syntax::key_is_not_text(key.span, self.text)),
            };
            if self.written(key.span) == "<<" {
                merged.extend(merge_sources(value, key.span)?);
            } else if let Some((first, _)) = own.get_key_value(&key) {
                let first: &Text = first;
                self.parsed.duplicates.push((first.span, key.clone()));
                if self.repeated == Repeated::Last {
                    own.insert(key, value);
                }
            } else {
                own.insert(key, value);
            }
        }
        if merged.is_empty() {
            return Ok(own);
        }
        let mut all = Map::new();
        for (key, value) in merged.into_iter().flatten().filter(|(key, _)| !own.contains_key(key)) {
            all.entry(key).or_insert(value);
        }
        all.extend(own);
        Ok(all)
    }
}

fn merge_sources(value: Node, key: Span) -> Result<Vec<Map<Node>>, Diagnostic> {
    let sources = match value.kind {
        NodeKind::List(items) => items,
        _ => vec![value],
    };
    let map = |node: Node| match node.kind {
        NodeKind::Map(map) => Ok(map),
        _ => {
            let found = node.as_str().map(|text| format!(", not `{}`", excerpt(text))).unwrap_or_default();
            Err(Diagnostic::new(Code::Syntax, key, format!("`<<` merges maps{found}"))
                .with_help("write `<<: *name`, where `&name` marks a map"))
        }
    };
    sources.into_iter().map(map).collect()
}
