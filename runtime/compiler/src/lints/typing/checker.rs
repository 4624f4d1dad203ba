//! The state of the type checker, and the types of paths into the context.

use std::collections::HashMap;

use jsonpath_rust::parser::model::{Segment, Selector as Pick};
use orkestra_core::Operator;
use orkestra_core::expr::{Selector, json_path_key};
use orkestra_core::schema::Shape;
use orkestra_katalog::{Code, Diagnostic, Sources, Span, did_you_mean};
use orkestra_template::is_truthy;

use super::context::{Context, EVENT};
use super::ty::{Known, Ty, is_collection, is_scalar};
use crate::expr::CONTEXT_KEYS;
use crate::resolve::{DeclaredEntry, KnownKinds};
use crate::suggest::suggest;

const NAMED: [&str; 5] = ["children", "cross", "events", "external", "inputs"];

/// What is in the context only within one child, call or gate.
#[derive(Default)]
pub(super) struct LocalScope {
    pub import: Option<usize>,
    pub is_observed: bool,
    pub bound: Vec<(String, Ty)>,
}

pub(super) struct Checker<'a> {
    pub sources: &'a Sources,
    pub declared: &'a DeclaredEntry<'a>,
    pub context: Context<'a>,
    pub scope: LocalScope,
    /// The type of each template and selector so far.
    pub types: HashMap<Span, Ty>,
    /// The type of each match of a JSONPath that may have several.
    pub matches: HashMap<Span, Ty>,
    /// The user's functions that this entry calls. The others are not checked, since they may be for another
    /// kind.
    pub called: Vec<usize>,
    pub warnings: Vec<Diagnostic>,
}

impl<'a> Checker<'a> {
    pub fn new(declared: &'a DeclaredEntry<'a>, operator: &'a Operator, known_kinds: &'a KnownKinds) -> Self {
        Self {
            sources: &operator.definitions.sources,
            declared,
            context: Context::new(declared.primary.kind.as_deref(), operator, known_kinds),
            scope: LocalScope::default(),
            types: HashMap::new(),
            matches: HashMap::new(),
            called: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn type_at(&self, span: Span) -> Ty {
        self.types.get(&span).cloned().unwrap_or_default()
    }

    /// Adds a warning, and gives it its position.
    pub fn report(&mut self, span: Span, warning: Diagnostic) {
        self.warnings.push(Diagnostic { span: Some(span), ..warning });
    }

    /// The type under a key, or why there is nothing there.
    pub fn key(&self, ty: &Ty, key: &str) -> Result<Ty, Diagnostic> {
        match ty {
            Ty::Unknown => Ok(Ty::Unknown),
            Ty::Root => self.top(key),
            Ty::Names("inputs") => Ok(self.input(key)),
            Ty::Names(root) => Ok(self.context.named(root, key)),
            Ty::Known(known) => self.field(known, key),
        }
    }

    fn top(&self, key: &str) -> Result<Ty, Diagnostic> {
        if let Some((_, ty)) = self.scope.bound.iter().rfind(|(bound, _)| bound == key) {
            Ok(ty.clone())
        } else if let Some(root) = NAMED.into_iter().find(|root| *root == key) {
            Ok(Ty::Names(root))
        } else if key == "request" {
            Ok(self.context.request())
        } else if CONTEXT_KEYS.iter().any(|(known, _)| *known == key) {
            Ok(Ty::Unknown)
        } else {
            self.key(&self.context.cr, key)
        }
    }

    pub fn root(&self) -> Ty {
        if self.scope.is_observed { Ty::Unknown } else { Ty::Root }
    }

    /// A Motif's input has the type of the list or map that its import gives, unless a default could replace
    /// that.
    fn input(&self, name: &str) -> Ty {
        let imports = &self.declared.entry.operator_box.reconcile.imports;
        let Some(import) = self.scope.import.and_then(|at| imports.get(at)) else { return Ty::Unknown };
        let default = import
            .inputs
            .iter()
            .find(|input| input.name.as_str() == name)
            .and_then(|input| input.default.as_ref());
        let given = import.with.get(name).filter(|node| node.as_str().is_some());
        given
            .map(|node| self.type_at(node.span))
            .filter(|ty| is_collection(ty.shape()) && !default.is_some_and(|node| is_truthy(&node.to_json())))
            .unwrap_or_default()
    }

    fn field(&self, known: &Known, key: &str) -> Result<Ty, Diagnostic> {
        let step = format!(".{key}");
        let Shape::Object { fields, others } = &known.schema.shape else {
            let message = format!("{}, so it has no `{step}`", known.described());
            let help = match known.schema.shape {
                _ if is_top(key) => root_hint(key),
                Shape::List(_) => "go through it with `range` or `forEach`, or take one element".to_owned(),
                _ => "only a map has keys".to_owned(),
            };
            return Err(Diagnostic::new(Code::UnknownField, None, message).with_help(help));
        };
        match (fields.get(key), others) {
            (Some(field), _) => Ok(known.part(field, &step)),
            (None, Some(other)) => {
                self.misspelt_status_field(known, key).map_or_else(|| Ok(known.part(other, &step)), Err)
            }
            (None, None) => Err(self.missing(known, key)),
        }
    }

    fn missing(&self, known: &Known, key: &str) -> Diagnostic {
        let Known { shown, owner, .. } = known;
        let is_event = &**owner == EVENT && known.schema.declares("reason");
        let message = match is_event {
            true => format!("this is always empty: an Event has no `{key}`"),
            false if known.schema.declares("found") && known.schema.declares("items") => {
                format!("`{shown}.{key}` is always empty: this read gives a list")
            }
            false => format!("`{shown}.{key}` is always empty: the schema of {owner} has no such field"),
        };
        let warning = Diagnostic::new(Code::UnknownField, None, message);
        let bound = self.scope.bound.iter().map(|(key, _)| key.as_str());
        let beside = CONTEXT_KEYS.iter().map(|(key, _)| *key).chain(bound).filter(|_| shown.is_empty());
        match key {
            "note" if is_event => warning.with_help("its text is `message`"),
            "involvedObject" if is_event => warning.with_help("the object that it is about is `regarding`"),
            "items" if shown.starts_with(".cross") && known.schema.declares("found") => {
                warning.with_help("for a list, give the read `strategy: all`")
            }
            _ if shown.starts_with(".spec") && is_top(key) => warning.with_help(root_hint(key)),
            _ => {
                let names = known.schema.field_names().filter(|name| *name != "_placeholder");
                suggest(warning, key, names.chain(beside))
            }
        }
    }

    /// A warning if a key of a free-form status looks like a misspelling of a field that the Katalog writes.
    fn misspelt_status_field(&self, known: &Known, key: &str) -> Option<Diagnostic> {
        let is_status = self.context.declares_status && known.shown.starts_with(".status");
        let alike =
            known.schema.field_names().filter(|name| is_status && name.len().abs_diff(key.len()) <= 1);
        let near = did_you_mean(key, alike)?;
        let message = format!("no item of `emit.status.fields` writes `{}.{key}`", known.shown);
        Some(Diagnostic::new(Code::UnknownField, None, message).with_help(format!("did you mean `{near}`?")))
    }

    pub fn path(&mut self, from: Ty, keys: &[String], span: Span) -> Ty {
        keys.iter().try_fold(from, |ty, key| self.key(&ty, key)).unwrap_or_else(|warning| {
            self.report(span, warning);
            Ty::Unknown
        })
    }

    pub fn selector(&mut self, selector: &Selector, span: Span) {
        let (query, singular) = match selector {
            Selector::Template(_) => return,
            Selector::Query { query, singular, .. } => (query, *singular),
            Selector::Path { keys, .. } => {
                let ty = self.path(self.root(), keys, span);
                self.types.insert(span, ty);
                return;
            }
        };
        let mut ty = self.root();
        for segment in &query.segments {
            ty = match segment {
                Segment::Selector(Pick::Name(name)) => {
                    json_path_key(name).map_or(Ty::Unknown, |key| self.path(ty, &[key.to_owned()], span))
                }
                Segment::Selector(_) => ty.element(),
                _ => Ty::Unknown,
            };
        }
        if singular { &mut self.types } else { &mut self.matches }.insert(span, ty);
    }

    pub fn for_each(&mut self, span: Span, alias: Option<String>) {
        let items = self.type_at(span);
        let (item, value) = match (self.matches.get(&span), items.shape()) {
            (Some(each), _) => (each.clone(), None),
            (None, Shape::List(_)) => (items.element(), None),
            (None, Shape::Object { .. }) => (Ty::of(Shape::String, ".item"), Some(items.element())),
            (None, _) => (Ty::Unknown, Some(Ty::Unknown)),
        };
        if let Some(known) = items.known().filter(|known| is_scalar(&known.schema.shape)) {
            let message = format!("`forEach` needs a list or a map, but {}", known.described());
            let help = "name a list or a map, or make one with a note such as `split`";
            self.report(span, Diagnostic::warning(Code::WrongType, None, message).with_help(help));
        }
        let bound = &mut self.scope.bound;
        bound.extend([("index".into(), Ty::of(Shape::Integer, ".index")), ("item".into(), item.clone())]);
        bound.extend(value.map(|value| ("value".to_owned(), value)));
        bound.extend(alias.map(|alias| (alias, item)));
    }
}

fn is_top(key: &str) -> bool {
    matches!(key, "spec" | "metadata" | "status") || NAMED.contains(&key)
}

fn root_hint(key: &str) -> String {
    format!("inside `with` and `range` the dot moves; the top is `$`, as in `$.{key}`")
}
