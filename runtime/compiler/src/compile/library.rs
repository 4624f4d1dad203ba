//! The notes that an entry's templates can call, and the inputs of its Motifs.

use std::collections::{HashMap, HashSet};

use orkestra_core::expr::{
    FIRST_SENTINEL, Input, Needs, RETURN, ResultMode, UserFunction, YIELD, first_user_function,
};
use orkestra_functions::StandardLibrary;
use orkestra_katalog::model::{Import, Note, OperatorBox, Sentinel};
use orkestra_katalog::{Code, Diagnostic, Node, NodeKind, Text};
use orkestra_template::{Library, Signature, Subject, Template, is_template};

use super::checks::is_identifier;
use super::dependency_order;
use super::expressions::Compiler;

/// Each link of a chain of notes takes a render's worth of stack.
const LONGEST_CHAIN: usize = 20;

/// The Katalog's own notes, those of the entry's Motifs, and the sentinels that it declares.
pub(super) struct Notes<'a> {
    /// With the import that each came from.
    pub user: Vec<(&'a Note, Option<usize>)>,
    pub has_imports: bool,
    /// A Motif that is imported twice has each of its notes twice.
    by_name: HashMap<&'a str, Vec<usize>>,
    sentinels: Vec<(String, Sentinel)>,
}

/// What a template of the entry, or of one of its imports, can call.
pub(super) struct Visible<'a> {
    notes: &'a Notes<'a>,
    import: Option<usize>,
    in_note: bool,
}

impl<'a> Notes<'a> {
    pub fn new(own: &'a [Note], operator: &'a OperatorBox) -> Self {
        let imports = operator.reconcile.imports.iter().enumerate();
        let imported = imports.flat_map(|(at, import)| import.notes.iter().map(move |note| (note, Some(at))));
        let user: Vec<_> = own.iter().map(|note| (note, None)).chain(imported).collect();
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (at, (note, _)) in user.iter().enumerate() {
            by_name.entry(note.name.as_str()).or_default().push(at);
        }
        let sentinels = operator.pre_reconcile.sentinels.iter();
        let has_imports = !operator.reconcile.imports.is_empty();
        Self { user, has_imports, by_name, sentinels: sentinels.map(|one| (one.name(), one.value)).collect() }
    }

    pub fn seen_from(&self, import: Option<usize>, in_note: bool) -> Visible<'_> {
        Visible { notes: self, import, in_note }
    }
}

impl Library for Visible<'_> {
    fn signature(&self, name: &str) -> Option<Signature> {
        let user = || {
            let named = self.notes.by_name.get(name)?;
            let nearest = named.iter().find(|at| self.notes.user[**at].1 == self.import).or(named.first())?;
            Some((first_user_function() + nearest, self.notes.user[*nearest].0.params.len()))
        };
        let sentinel = || {
            let (_, sentinel) = self.notes.sentinels.iter().find(|(known, _)| known == name)?;
            Some((FIRST_SENTINEL + *sentinel as usize, 0))
        };
        let giving = || match name {
            "return" if self.in_note => Some((RETURN, 1)),
            "yield" if self.in_note => Some((YIELD, 1)),
            _ => None,
        };
        match user().or_else(sentinel).or_else(giving) {
            Some((id, count)) => {
                Some(Signature { id, min_args: count, max_args: Some(count), subject: Subject::Whole })
            }
            None => StandardLibrary.signature(name),
        }
    }

    fn names(&self) -> Vec<&str> {
        let user = self.notes.user.iter().map(|(note, _)| note.name.as_str());
        let sentinels = self.notes.sentinels.iter().map(|(name, _)| name.as_str());
        user.chain(sentinels).chain(StandardLibrary.names()).collect()
    }
}

impl Compiler<'_> {
    /// Compiles the user's notes and the `with` of each import, each behind what it uses.
    pub fn define(&mut self, imports: &[Import]) -> (Vec<UserFunction>, Vec<Vec<Input>>) {
        let declared = self.library.user.clone();
        let mut notes = Vec::new();
        // The graph has a node for each note, then one for the `with` of each import.
        let mut dependencies: Vec<Vec<usize>> = Vec::new();
        for &(note, import) in &declared {
            self.check_note_name(&note.name);
            self.check_params(note);
            self.in_note = Some(note);
            let template = self.within(import, |compiler| compiler.parse(&note.expression));
            self.in_note = None;
            let output = self.output_of(note, template.as_ref());
            let inputs = import.map(|at| declared.len() + at);
            dependencies.push(template.iter().flat_map(notes_called).chain(inputs).collect());
            notes.push(UserFunction { template, import, is_random: false, output });
        }
        for import in imports {
            let is_templated = |name| import.with.get(name).and_then(Node::as_str).is_some_and(is_template);
            let defaults = import
                .inputs
                .iter()
                .filter(|input| is_templated(&input.name))
                .flat_map(|input| &input.default);
            dependencies.push(
                import.with.values().chain(defaults).flat_map(|node| self.notes_called_in(node)).collect(),
            );
        }

        self.input_footprints = vec![HashMap::new(); imports.len()];
        let mut withs = vec![Vec::new(); imports.len()];
        for at in self.order_notes(&dependencies, imports) {
            if let Some(import) = at.checked_sub(declared.len()) {
                withs[import] = self.define_inputs(import, &imports[import]);
            } else if let Some(template) = &notes[at].template {
                let (note, import) = declared[at];
                let record = |compiler: &mut Self| compiler.record(template, &note.expression);
                self.note_footprints[at] = self.aside(|compiler| compiler.within(import, record)).1;
                notes[at].is_random = self.note_footprints[at].needs.any_of(Needs::RANDOM);
            }
        }
        (notes, withs)
    }

    fn notes_called_in(&self, node: &Node) -> Vec<usize> {
        match &node.kind {
            NodeKind::Null => Vec::new(),
            NodeKind::Scalar(scalar) => self.try_parse(&scalar.text).iter().flat_map(notes_called).collect(),
            NodeKind::List(items) => items.iter().flat_map(|item| self.notes_called_in(item)).collect(),
            NodeKind::Map(map) => map.values().flat_map(|item| self.notes_called_in(item)).collect(),
        }
    }

    /// Each node behind those that it uses; none if evaluating them would not end, or go too deep.
    fn order_notes(&mut self, dependencies: &[Vec<usize>], imports: &[Import]) -> Vec<usize> {
        let notes = &self.library.user;
        let describe = |at: usize| match notes.get(at) {
            Some((note, _)) => (note.name.span, format!("the note `{}`", note.name.value)),
            None => (imports[at - notes.len()].motif.span, "the `with` of this import".to_owned()),
        };
        let error = match dependency_order(dependencies) {
            Ok(order) => {
                let mut depths = vec![0; order.len()];
                let too_deep = order.iter().copied().find(|&at| {
                    depths[at] = 1 + dependencies[at].iter().map(|used| depths[*used]).max().unwrap_or(0);
                    depths[at] > LONGEST_CHAIN
                });
                let Some((span, what)) = too_deep.map(describe) else { return order };
                let message =
                    format!("{what} goes past the limit of {LONGEST_CHAIN} notes that call each other");
                Diagnostic::new(Code::Limit, span, message)
                    .with_help("write some of them out in their callers")
            }
            Err(at) => {
                let (span, what) = describe(at);
                let help = match imports {
                    [] => "a note cannot call itself, directly or through other notes",
                    _ => {
                        "a note cannot call itself, and `with` cannot call a note of the Motif that it is for"
                    }
                };
                Diagnostic::new(Code::NoteCycle, span, format!("{what} depends on itself")).with_help(help)
            }
        };
        self.report(error);
        Vec::new()
    }

    fn check_note_name(&mut self, name: &Text) {
        let first = self.library.user[self.library.by_name[name.as_str()][0]].0.name.span;
        let problem = if !is_identifier(name) {
            "must be letters, digits and `_`, and not start with a digit".to_owned()
        } else if self.sources.location(first) != self.sources.location(name.span) {
            format!("is already declared at {}", self.sources.location(first))
        } else {
            return;
        };
        let message = format!("the note name `{}` {problem}", name.value);
        self.report(Diagnostic::new(Code::NoteName, name.span, message).with_help("give it another name"));
    }

    fn check_params(&mut self, note: &Note) {
        let mut seen = HashSet::new();
        for name in &note.params {
            let problem = match seen.insert(name.as_str()) {
                false => "is listed twice",
                true if is_identifier(name) => continue,
                true => "must be letters, digits and `_`, and not start with a digit",
            };
            let message = format!("the parameter `{}` {problem}", name.value);
            let help = "give each a name of its own, such as `host`, and read it as `$host`";
            self.report(Diagnostic::new(Code::NoteName, name.span, message).with_help(help));
        }
    }

    fn output_of(&mut self, note: &Note, template: Option<&Template>) -> ResultMode {
        let calls = template.map(Template::calls).unwrap_or_default();
        match [RETURN, YIELD].map(|id| calls.iter().any(|call| call.id == id)) {
            [false, false] => ResultMode::Printed,
            [true, false] => ResultMode::Returned,
            [returns, true] => {
                if returns {
                    let message = format!("the note `{}` has both `return` and `yield`", note.name.value);
                    let help = "`return` gives one value and `yield` builds a list: keep one of them";
                    self.report(Diagnostic::new(Code::Template, note.name.span, message).with_help(help));
                }
                ResultMode::Yielded
            }
        }
    }

    fn define_inputs(&mut self, at: usize, import: &Import) -> Vec<Input> {
        let mut inputs = Vec::new();
        for (name, node) in &import.with {
            let declared = import.inputs.iter().find(|input| input.name == *name);
            let templated = declared.filter(|_| node.as_str().is_some_and(is_template));
            let (input, footprint) = self.aside(|compiler| Input {
                name: name.value.clone(),
                value: compiler.tree(node, false),
                default: templated
                    .and_then(|input| input.default.as_ref())
                    .map(|node| compiler.tree(node, false)),
                required_at: templated
                    .filter(|input| input.required && input.default.is_none())
                    .map(|_| node.span),
                is_text: declared.is_some_and(|input| input.is_text()),
            });
            // Every input is evaluated for each entry of the Motif, so all of them must be cached.
            self.uses.extend(footprint.uses.iter().cloned());
            self.input_footprints[at].insert(name.value.clone(), footprint);
            inputs.push(input);
        }
        inputs
    }
}

fn notes_called(template: &Template) -> impl Iterator<Item = usize> + use<> {
    template.calls().into_iter().filter_map(|call| call.id.checked_sub(first_user_function()))
}
