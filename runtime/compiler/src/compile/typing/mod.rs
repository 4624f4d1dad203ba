//! Infers the types of an entry's expressions from schemas, and warns of what they rule out.
//!
//! Compiling leaves a trail of [`Site`]s, which is followed once the whole entry is known. Where a
//! type is unknown, nothing is said.

mod calls;
mod comparisons;
mod context;
mod kinds;
mod paths;
mod printf;
mod samples;
mod templates;
mod ty;
mod values;

use std::collections::{HashMap, HashSet};

use orkestra_core::Operator;
use orkestra_core::expr::Selector;
use orkestra_core::schema::TypeRef;
use orkestra_katalog::{Code, Diagnostic, Sources, Span, Spanned, model};
use orkestra_template::Template;

use self::context::Context;
pub(super) use self::samples::check_samples;
use self::ty::Ty;
use super::Declared;
use super::catalog::Catalog;
use super::expressions::Compiler;

/// Something that was compiled. What an expression is made of comes before it.
pub(super) enum Site {
    /// Opens a scope, with the inputs of this import.
    Enter(Option<usize>),
    /// Opens a scope whose context is an observed object.
    EnterObserved,
    Leave,
    Template(Template, Span),
    Selector(Selector, Span),
    Condition(Box<Spanned<model::Condition>>),
    /// Binds the items of the selector at this place, also under an alias.
    ForEach(Span, Option<String>),
    /// Binds `.child`.
    Child(Option<TypeRef>),
}

/// What is in the context for a part of an entry only.
#[derive(Default)]
struct Frame {
    import: Option<usize>,
    is_observed: bool,
    bound: Vec<(String, Ty)>,
}

struct Checker<'a> {
    sources: &'a Sources,
    declared: &'a Declared<'a>,
    context: Context<'a>,
    frame: Frame,
    /// The type of each template and selector so far.
    types: HashMap<Span, Ty>,
    /// The type of each match of a JSONPath that may have several.
    matches: HashMap<Span, Ty>,
    /// The user's notes that are called. The others may be meant for another entry's kind.
    called: Vec<usize>,
    findings: Vec<Diagnostic>,
}

pub(super) fn check(
    compiler: &mut Compiler<'_>,
    declared: &Declared<'_>,
    operator: &Operator,
    catalog: &Catalog,
) {
    let mut checker = Checker {
        sources: compiler.sources,
        declared,
        context: Context::new(declared.subject.kind.as_deref(), operator, catalog),
        frame: Frame::default(),
        types: HashMap::new(),
        matches: HashMap::new(),
        called: Vec::new(),
        findings: Vec::new(),
    };
    let ever_bound = checker.follow(std::mem::take(&mut compiler.sites));
    checker.written_values(operator, catalog);
    checker.named_kinds(catalog);

    // A note sees the keys that its caller has bound.
    checker.frame.bound = ever_bound.into_iter().map(|key| (key, Ty::Unknown)).collect();
    let mut checked = HashSet::new();
    while let Some(at) = checker.called.pop() {
        let note = &operator.definitions.functions[at];
        if let Some(template) = note.template.as_ref().filter(|_| checked.insert(at)) {
            checker.frame.import = note.import;
            checker.template(template, compiler.library.user[at].0.expression.span);
        }
    }
    checker.findings.into_iter().for_each(|finding| compiler.report_dangling(finding));
}

impl Checker<'_> {
    /// Checks each site, and gives every key that any of them binds.
    fn follow(&mut self, sites: Vec<Site>) -> HashSet<String> {
        let (mut outer, mut ever_bound) = (Vec::new(), HashSet::new());
        for site in sites {
            match site {
                Site::Enter(import) => {
                    let inner = Frame { import, bound: self.frame.bound.clone(), ..self.frame };
                    outer.push(std::mem::replace(&mut self.frame, inner));
                }
                Site::EnterObserved => {
                    let inner = Frame { is_observed: true, ..Frame::default() };
                    outer.push(std::mem::replace(&mut self.frame, inner));
                }
                Site::Leave => {
                    let inner = std::mem::replace(&mut self.frame, outer.pop().unwrap_or_default());
                    ever_bound.extend(inner.bound.into_iter().map(|(key, _)| key));
                }
                Site::Template(template, span) => {
                    let ty = self.template(&template, span);
                    self.types.insert(span, ty);
                }
                Site::Selector(selector, span) => self.selector(&selector, span),
                Site::Condition(condition) => self.condition(&condition),
                Site::ForEach(span, alias) => self.for_each(span, alias),
                Site::Child(type_ref) => {
                    let child = self.context.child(type_ref.map(|type_ref| (&type_ref).into()).as_ref());
                    self.frame.bound.push(("child".into(), child.shown_as(".child")));
                }
            }
        }
        ever_bound
    }

    fn type_at(&self, span: Span) -> Ty {
        self.types.get(&span).cloned().unwrap_or_default()
    }

    fn report(&mut self, span: Span, finding: Diagnostic) {
        self.findings.push(Diagnostic { span: Some(span), ..finding });
    }
}

/// A warning that has yet to be given its place.
fn finding(code: Code, message: String) -> Diagnostic {
    Diagnostic::warning(code, None, message)
}
