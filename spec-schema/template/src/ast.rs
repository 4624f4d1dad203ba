//! The syntax tree. Functions and variables are already resolved in it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::Signature;

/// A stretch of the source, in bytes.
pub type Span = std::ops::Range<usize>;

/// A whole template.
#[derive(Debug)]
pub struct Document {
    /// The text that was parsed, which every span points into.
    pub source: String,
    /// What is rendered.
    pub main: Tree,
    /// What `define` and `block` declare, by name.
    pub definitions: BTreeMap<String, Tree>,
    /// Every call of a library function, in source order.
    pub calls: Vec<Call>,
}

/// A call of a library function.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    /// The function's [`Signature::id`].
    pub id: usize,
    /// The function's name.
    pub name: String,
    /// The name and the arguments written after it.
    pub span: Span,
}

/// A body with variables of its own.
#[derive(Debug)]
pub struct Tree {
    /// The body.
    pub nodes: Vec<Node>,
    /// How many variables it has. Each declaration has its own slot, and `$` has slot 0.
    pub slots: usize,
}

/// One piece of a body.
#[derive(Debug)]
pub enum Node {
    /// Text to copy, less what trim markers took.
    Text(Span),
    /// Prints its value, unless it sets a variable.
    Action(Pipeline),
    /// `if`, with its `else if`s.
    If(Choice),
    /// `with`, with its `else with`s.
    With(Choice),
    /// `range`.
    Range(Loop),
    /// `template`, or the call that a `block` implies.
    Invoke(Invocation),
    /// `break`.
    Break(Span),
    /// `continue`.
    Continue(Span),
}

impl Node {
    pub(crate) fn is_blank(&self, source: &str) -> bool {
        matches!(self, Node::Text(span) if source[span.clone()].trim().is_empty())
    }
}

/// Runs the first arm whose pipeline is true.
#[derive(Debug)]
pub struct Choice {
    /// At least one.
    pub arms: Vec<Arm>,
    /// The `else` body.
    pub otherwise: Vec<Node>,
}

/// Runs a body for each element.
#[derive(Debug)]
pub struct Loop {
    /// The collection and the body.
    pub each: Arm,
    /// The `else` body, for an empty collection.
    pub otherwise: Vec<Node>,
}

/// A pipeline and the body that it governs.
#[derive(Debug)]
pub struct Arm {
    /// What follows the keyword.
    pub pipeline: Pipeline,
    /// What follows the action.
    pub body: Vec<Node>,
}

/// Runs one of [`Document::definitions`].
#[derive(Debug)]
pub struct Invocation {
    /// The definition's name.
    pub name: String,
    /// Its dot.
    pub argument: Option<Pipeline>,
    /// Where the name is.
    pub span: Span,
}

/// Commands joined by `|`, each giving the next its last argument.
#[derive(Debug)]
pub struct Pipeline {
    /// The slots that receive the value: none, one, or in a `range` two.
    pub variables: Vec<usize>,
    /// Whether they exist already (`=`) rather than being declared (`:=`).
    pub assigns: bool,
    /// At least one.
    pub commands: Vec<Expr>,
    /// From the first command to the last.
    pub span: Span,
}

/// Something that has a value.
#[derive(Debug)]
pub struct Expr {
    /// What it is.
    pub kind: ExprKind,
    /// Where it is.
    pub span: Span,
}

/// The forms of an [`Expr`].
#[derive(Debug)]
pub enum ExprKind {
    /// A string, number, character, boolean or `nil`.
    Literal(Value),
    /// `.`
    Dot,
    /// A variable's slot.
    Variable(usize),
    /// Keys looked up in turn, as in `.a.b`, `$x.a` and `(f).a`.
    Fields(Box<Expr>, Vec<Field>),
    /// A function and the arguments written after it.
    Call(Callee, Vec<Expr>),
    /// A pipeline in parentheses.
    Group(Pipeline),
    /// A value followed by arguments. As in Go, that is an error only when it is reached.
    Misapplied(Box<Expr>),
}

/// One key of [`ExprKind::Fields`].
#[derive(Debug)]
pub struct Field {
    /// The key.
    pub name: String,
    /// The key and its dot.
    pub span: Span,
}

/// What a call calls.
#[derive(Debug)]
pub enum Callee {
    /// One of Go's.
    Builtin(Builtin),
    /// One of the host's, with its name.
    Library(String, Signature),
}

impl Callee {
    /// The name that it is called by.
    pub fn name(&self) -> &str {
        match self {
            Callee::Builtin(builtin) => builtin.name(),
            Callee::Library(name, _) => name,
        }
    }
}

macro_rules! builtins {
    ($($variant:ident $name:literal $min:literal $max:expr,)*) => {
        /// Go's built-in functions.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Builtin {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Builtin {
            /// Every built-in.
            pub const ALL: &[Builtin] = &[$(Builtin::$variant),*];

            /// The name that it is called by.
            pub fn name(self) -> &'static str {
                match self { $(Builtin::$variant => $name,)* }
            }

            /// The fewest and the most arguments that it takes.
            pub fn arity(self) -> (usize, Option<usize>) {
                match self { $(Builtin::$variant => ($min, $max),)* }
            }
        }
    };
}

builtins! {
    And "and" 1 None,
    Or "or" 1 None,
    Not "not" 1 Some(1),
    Eq "eq" 2 None,
    Ne "ne" 2 Some(2),
    Lt "lt" 2 Some(2),
    Le "le" 2 Some(2),
    Gt "gt" 2 Some(2),
    Ge "ge" 2 Some(2),
    Len "len" 1 Some(1),
    Index "index" 1 None,
    Slice "slice" 1 Some(4),
    Print "print" 0 None,
    Printf "printf" 1 None,
    Println "println" 0 None,
    Html "html" 0 None,
    Js "js" 0 None,
    UrlQuery "urlquery" 0 None,
}
