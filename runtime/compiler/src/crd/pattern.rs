//! Checks a `pattern`. The API server compiles it with Go's `regexp`, which has less syntax than Rust's `regex`.

use orkestra_functions::compile_pattern;
use regex_syntax::ast::{
    Ast, ClassSet, ClassSetItem, ClassUnicode, ClassUnicodeKind, Flag, Flags, FlagsItemKind, GroupKind,
    HexLiteralKind, Literal, LiteralKind, RepetitionKind, RepetitionRange, Span, parse,
};

/// How often Go lets counts repeat something, also where they are nested.
const MAX_REPEATS: u32 = 1000;

pub(super) fn check(pattern: &str) -> Result<(), String> {
    compile_pattern(pattern).map_err(|error| error.to_string())?;
    let tree = parse::Parser::new().parse(pattern).ok();
    match tree.and_then(|tree| refused(&tree, MAX_REPEATS)) {
        Some(Span { start, end }) => Err(format!(
            "the API server does not accept `{}` in a pattern",
            &pattern[start.offset..end.offset]
        )),
        None => Ok(()),
    }
}

/// The first part that Go refuses, or reads differently.
fn refused(tree: &Ast, repeats: u32) -> Option<Span> {
    match tree {
        Ast::Concat(all) => all.asts.iter().find_map(|one| refused(one, repeats)),
        Ast::Alternation(all) => all.asts.iter().find_map(|one| refused(one, repeats)),
        Ast::Flags(set) => has_rusts_flag(&set.flags).then_some(set.span),
        Ast::Literal(literal) => refused_escape(literal),
        Ast::ClassUnicode(class) => refused_property(class),
        Ast::ClassBracketed(class) => match &class.kind {
            ClassSet::Item(item) => refused_in_class(item),
            ClassSet::BinaryOp(_) => Some(class.span),
        },
        Ast::Group(group) => match &group.kind {
            GroupKind::NonCapturing(flags) => has_rusts_flag(flags).then_some(group.span),
            GroupKind::CaptureName { name, .. } => {
                name.name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_').then_some(name.span)
            }
            GroupKind::CaptureIndex(_) => None,
        }
        .or_else(|| refused(&group.ast, repeats)),
        Ast::Repetition(repetition) => {
            use RepetitionRange::{AtLeast, Bounded, Exactly};
            let count = match repetition.op.kind {
                RepetitionKind::Range(Exactly(count) | AtLeast(count) | Bounded(_, count)) => count.max(1),
                _ => 1,
            };
            match count > repeats || matches!(*repetition.ast, Ast::Repetition(_)) {
                true => Some(repetition.span),
                false => refused(&repetition.ast, repeats / count),
            }
        }
        _ => None,
    }
}

fn refused_in_class(item: &ClassSetItem) -> Option<Span> {
    match item {
        ClassSetItem::Union(all) => all.items.iter().find_map(refused_in_class),
        ClassSetItem::Literal(literal) => refused_escape(literal),
        ClassSetItem::Range(range) => refused_escape(&range.start).or_else(|| refused_escape(&range.end)),
        ClassSetItem::Unicode(class) => refused_property(class),
        ClassSetItem::Bracketed(inner) => Some(inner.span),
        _ => None,
    }
}

fn has_rusts_flag(flags: &Flags) -> bool {
    let is_rusts = |kind: &FlagsItemKind| {
        matches!(kind, FlagsItemKind::Flag(Flag::Unicode | Flag::CRLF | Flag::IgnoreWhitespace))
    };
    flags.items.iter().any(|item| is_rusts(&item.kind))
}

fn refused_escape(literal: &Literal) -> Option<Span> {
    let (LiteralKind::HexFixed(kind) | LiteralKind::HexBrace(kind)) = &literal.kind else { return None };
    (*kind != HexLiteralKind::X).then_some(literal.span)
}

/// Go knows only general categories and scripts.
fn refused_property(class: &ClassUnicode) -> Option<Span> {
    let is_known = match &class.kind {
        ClassUnicodeKind::OneLetter(_) => true,
        ClassUnicodeKind::Named(name) => {
            ["gc", "sc"].iter().any(|property| compile_pattern(&format!(r"\p{{{property}={name}}}")).is_ok())
        }
        ClassUnicodeKind::NamedValue { .. } => false,
    };
    (!is_known).then_some(class.span)
}
