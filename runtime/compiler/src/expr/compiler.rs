//! Compiles the templates of one entry, and keeps the state that all parts of the entry share.

use std::collections::HashMap;

use orkestra_core::Reads;
use orkestra_core::expr::{FIRST_SENTINEL, Needs, Text, Tree, first_user_function};
use orkestra_functions::Source;
use orkestra_katalog::model::Note;
use orkestra_katalog::{Code, Diagnostic, Node, NodeKind, Sources, Span};
use orkestra_template::{Step, Template, is_template};

use super::functions::FunctionTable;
use super::records::{CONTEXT_KEYS, ContextRead, Expressions, TypeCheckStep};

/// What a call of a user's function, or a read of a Motif's input, depends on.
#[derive(Debug, Clone, Default)]
pub(super) struct Dependencies {
    pub reads: Vec<ContextRead>,
    pub needs: Needs,
}

/// The state of compiling one entry.
pub(crate) struct Compiler<'a> {
    pub sources: &'a Sources,
    pub diagnostics: &'a mut Vec<Diagnostic>,
    /// Every read so far, in the order of compiling.
    pub reads: Vec<ContextRead>,
    /// The names in `observe.events`.
    pub subscriptions: Vec<String>,
    /// What the type checker will check against the schemas.
    pub type_check_steps: Vec<TypeCheckStep>,
    pub unique_paths: Vec<Vec<String>>,
    /// The import whose inputs are in the context.
    pub import: Option<usize>,
    /// The keys that are in the context only within the current child or call, such as `item`.
    pub bound: Vec<(String, Needs)>,
    pub in_gate: bool,
    /// The function that is being parsed.
    pub(super) in_function: Option<&'a Note>,
    /// Whether loading removed something because of an error.
    pub incomplete: bool,
    pub(super) functions: FunctionTable<'a>,
    pub(super) function_dependencies: Vec<Dependencies>,
    pub(super) input_dependencies: Vec<HashMap<String, Dependencies>>,
    needs: Needs,
    /// How many reads were of a bound key. They are not among `reads`.
    bound_reads: usize,
}

impl<'a> Compiler<'a> {
    pub fn new(
        sources: &'a Sources,
        diagnostics: &'a mut Vec<Diagnostic>,
        functions: FunctionTable<'a>,
        incomplete: bool,
    ) -> Self {
        Self {
            sources,
            diagnostics,
            reads: Vec::new(),
            subscriptions: Vec::new(),
            type_check_steps: Vec::new(),
            unique_paths: Vec::new(),
            import: None,
            bound: Vec::new(),
            in_gate: false,
            in_function: None,
            incomplete,
            function_dependencies: vec![Dependencies::default(); functions.user.len()],
            functions,
            input_dependencies: Vec::new(),
            needs: Needs::default(),
            bound_reads: 0,
        }
    }

    pub fn finish(self) -> Expressions {
        let function_spans =
            self.functions.user.iter().map(|(function, _)| function.expression.span).collect();
        Expressions { reads: self.reads, type_check_steps: self.type_check_steps, function_spans }
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    /// Reports that something is missing or undeclared, unless loading may have removed it because of an
    /// error.
    pub fn report_if_complete(&mut self, diagnostic: Diagnostic) {
        if !self.incomplete {
            self.report(diagnostic);
        }
    }

    /// Runs `compile`, and also returns what the expressions that it compiled depend on.
    pub fn tracking<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> (T, Needs) {
        let outer = std::mem::take(&mut self.needs);
        let compiled = compile(self);
        let needs = self.needs;
        self.needs |= outer;
        (compiled, needs)
    }

    /// Runs `compile` in a new scope, in which `.inputs` are those of `import` and more keys may be bound.
    pub fn within<T>(&mut self, import: Option<usize>, compile: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, bound) = (std::mem::replace(&mut self.import, import), self.bound.len());
        self.type_check_steps.push(TypeCheckStep::Enter(import));
        let compiled = compile(self);
        self.type_check_steps.push(TypeCheckStep::Leave);
        self.import = outer;
        self.bound.truncate(bound);
        compiled
    }

    /// Everything that was read since `reads` had the length `start`.
    pub fn reads_since(&self, start: usize) -> Reads {
        let mut reads = Reads::default();
        self.reads[start..].iter().for_each(|read| reads.add(&read.path));
        reads
    }

    /// Runs `compile`, and also returns whether all that it read is under these paths.
    pub(super) fn reads_only<T>(
        &mut self,
        paths: &[&[&str]],
        compile: impl FnOnce(&mut Self) -> T,
    ) -> (T, bool) {
        let (start, bound_reads) = (self.reads.len(), self.bound_reads);
        let compiled = compile(self);
        let is_under = |read: &ContextRead, path: &[&str]| {
            let is_at =
                |(at, key): (usize, &&str)| matches!(read.path.get(at), Some(Step::Key(own)) if own == key);
            path.iter().enumerate().all(is_at)
        };
        let is_within = self.reads[start..].iter().all(|read| paths.iter().any(|path| is_under(read, path)));
        (compiled, is_within && self.bound_reads == bound_reads)
    }

    /// Runs `compile`, and returns its reads instead of recording them. They count only where the result is
    /// used.
    pub(super) fn deferred<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> (T, Dependencies) {
        let (start, outer) = (self.reads.len(), self.needs);
        let (compiled, needs) = self.tracking(compile);
        self.needs = outer;
        let mut seen = std::collections::HashSet::new();
        let reads = self.reads.drain(start..).filter(|read| seen.insert(read.clone())).collect();
        (compiled, Dependencies { reads, needs })
    }

    pub fn text(&mut self, text: &orkestra_katalog::Text) -> Text {
        match is_template(text).then(|| self.parse(text)).flatten() {
            Some(template) => {
                let ((), needs) = self.tracking(|compiler| compiler.record(&template, text));
                self.type_check_steps.push(TypeCheckStep::Template(template.clone(), text.span));
                Text::Template { template: Box::new(template), span: text.span, needs }
            }
            None => Text::Literal(text.value.clone()),
        }
    }

    pub fn optional(&mut self, text: Option<&orkestra_katalog::Text>) -> Option<Text> {
        text.map(|text| self.text(text))
    }

    pub fn pairs(&mut self, map: &orkestra_katalog::Map<orkestra_katalog::Text>) -> Vec<(String, Text)> {
        map.iter().map(|(key, value)| (self.fixed(key), self.text(value))).collect()
    }

    /// A string that must not be a template.
    pub fn fixed(&mut self, text: &orkestra_katalog::Text) -> String {
        if is_template(text) {
            let error = Diagnostic::new(Code::NotATemplate, text.span, "a template cannot be used here");
            self.report(error.with_help(
                "write the text itself; keys, and what is needed before there is a CR, are fixed",
            ));
        }
        text.value.clone()
    }

    pub fn all_fixed(&mut self, texts: &[orkestra_katalog::Text]) -> Vec<String> {
        texts.iter().map(|text| self.fixed(text)).collect()
    }

    /// A duration, or a template that gives one.
    pub fn duration(&mut self, text: &orkestra_katalog::Text) -> Text {
        if !is_template(text)
            && !text.is_empty()
            && let Err(problem) = orkestra_katalog::parse_duration(text)
        {
            self.report(
                Diagnostic::new(Code::Duration, text.span, problem)
                    .with_help("write a duration such as `30s`, `1h30m` or `7d`"),
            );
        }
        self.text(text)
    }

    /// Reports an expression that reads more than the CR, although it is evaluated before anything else is
    /// known.
    pub fn allow_only_cr(&mut self, needs: Needs, span: Span, what: &str) {
        if needs.any_of(Needs::CHILDREN | Needs::EVENTS | Needs::CROSS | Needs::EXTERNAL)
            && !self.read_everything()
        {
            let message = format!(
                "{what} can read only the CR: it is evaluated before children, Events, `cross` and calls"
            );
            self.report(
                Diagnostic::new(Code::TooEarly, span, message)
                    .with_help("read only `.spec`, `.metadata`, `.status` and `.inputs` here"),
            );
        }
    }

    /// Whether some template reads the whole context. That is allowed: it gets whatever is known at the time.
    fn read_everything(&self) -> bool {
        self.reads.iter().any(|read| read.path.is_empty())
    }

    /// With `as_text`, bare numbers and booleans become the text that they were written as.
    pub fn tree(&mut self, node: &Node, as_text: bool) -> Tree {
        const SELECTORS: [&str; 4] = ["selector", "podSelector", "namespaceSelector", "matchLabels"];
        match &node.kind {
            NodeKind::Null => Tree::Bare(serde_json::Value::Null, String::new()),
            NodeKind::Scalar(scalar) if !as_text && !scalar.value.is_string() => {
                Tree::Bare(scalar.value.clone(), scalar.text.clone())
            }
            NodeKind::Scalar(scalar) => {
                Tree::Text(self.text(&orkestra_katalog::Text::new(scalar.text.clone(), node.span)))
            }
            NodeKind::List(items) => Tree::List(items.iter().map(|item| self.tree(item, as_text)).collect()),
            NodeKind::Map(entries) => {
                let compile = |(key, node): (&orkestra_katalog::Text, &Node)| {
                    let tree = self.tree(node, as_text);
                    (
                        self.fixed(key),
                        if SELECTORS.contains(&key.as_str()) { required_labels(tree) } else { tree },
                    )
                };
                Tree::Map(entries.iter().map(compile).collect())
            }
        }
    }

    /// Parses a template without recording its reads or reporting its errors.
    pub fn try_parse(&self, source: &str) -> Result<Template, orkestra_template::Error> {
        let parameters = self.in_function.iter().flat_map(|function| &function.params);
        let parameters: Vec<_> = parameters.map(|name| name.as_str()).collect();
        Template::parse_with(
            source,
            &self.functions.seen_from(self.import, self.in_function.is_some()),
            &parameters,
        )
    }

    pub fn parse(&mut self, text: &orkestra_katalog::Text) -> Option<Template> {
        let error = match self.try_parse(text) {
            Ok(template) => return Some(template),
            Err(error) => error,
        };
        let word = text.get(error.span.clone()).unwrap_or_default();
        let is_unknown_function = error.kind == orkestra_template::ErrorKind::UnknownFunction;
        let is_sentinel = is_unknown_function && (word.ends_with("Changed") || word == "deletionStarted");
        let sentinel =
            is_sentinel.then(|| "a sentinel must be listed in `preReconcile.sentinels`".to_owned());
        let result_keyword = (is_unknown_function && matches!(word, "return" | "yield"))
            .then(|| format!("`{word}` can be used only in a note of `notes.functions`"));
        let help = orkestra_functions::advice(text, error.span.clone())
            .or(sentinel)
            .or(result_keyword)
            .or(error.help);
        let span = self.sources.narrow(text.span, text, error.span);
        let diagnostic = Diagnostic { help, ..Diagnostic::new(Code::Template, span, error.message) };
        // A Motif that could not be loaded may have had the function.
        if is_unknown_function && self.functions.has_imports {
            self.report_if_complete(diagnostic);
        } else {
            self.report(diagnostic);
        }
        None
    }

    pub fn record(&mut self, template: &Template, text: &orkestra_katalog::Text) {
        // Finding the position of a read scans the whole text, so the reads of a huge template all point at
        // its start.
        const MAX_SCANNED: usize = 1 << 18;
        let reads = template.reads();
        let is_huge = reads.len().saturating_mul(text.len()) > MAX_SCANNED;
        for read in reads {
            let written = text.get(read.span.clone()).unwrap_or_default();
            let is_explicit = read.path.iter().rev().find_map(|step| match step {
                Step::Key(key) => {
                    Some(written.contains(&format!(".{key}")) || written.contains(&format!("\"{key}\"")))
                }
                Step::Each => None,
            });
            let span = if is_huge { text.span } else { self.sources.narrow(text.span, text, read.span) };
            self.read(ContextRead { path: read.path, span, is_explicit: is_explicit.unwrap_or(false) });
        }
        for call in template.calls() {
            if let Some(function) = call.id.checked_sub(first_user_function()) {
                self.include(&self.function_dependencies[function].clone());
            } else if call.id >= FIRST_SENTINEL && !self.in_gate {
                let message = format!("the sentinel `{}` can be used only in a preReconcile gate", call.name);
                self.report(
                    Diagnostic::new(Code::Sentinel, self.sources.narrow(text.span, text, call.span), message)
                        .with_help("move this test to `preReconcile.enqueueGate` or `reconcileGate`"),
                );
            } else if let Some(function) = orkestra_functions::all().get(call.id) {
                self.needs |= match function.source {
                    Source::Pure => Needs::default(),
                    Source::Clock => Needs::CLOCK,
                    Source::Random => Needs::RANDOM,
                };
            }
        }
    }

    /// Records a read. A read of a bound key or of a Motif's input counts as a read of what that was computed
    /// from.
    pub fn read(&mut self, mut read: ContextRead) {
        let Some(Step::Key(root)) = read.path.first() else {
            read.path.clear();
            self.needs |= Needs::UNTRUSTED;
            self.reads.push(read);
            return;
        };
        if let Some((_, needs)) = self.bound.iter().rev().find(|(key, _)| key == root) {
            self.needs |= *needs;
            self.bound_reads += 1;
        } else if let Some(inputs) =
            self.import.filter(|_| root == "inputs").and_then(|at| self.input_dependencies.get(at))
        {
            let named = |name: &String| !matches!(read.path.get(1), Some(Step::Key(key)) if key != name);
            let of_inputs: Vec<_> = inputs
                .iter()
                .filter(|(name, _)| named(name))
                .map(|(_, dependencies)| dependencies.clone())
                .collect();
            of_inputs.iter().for_each(|dependencies| self.include(dependencies));
        } else {
            let known = CONTEXT_KEYS.iter().find(|(key, _)| key == root);
            self.needs |= known.map_or(Needs::CR, |(_, needs)| needs.unwrap_or_default());
            self.reads.push(read);
        }
    }

    fn include(&mut self, dependencies: &Dependencies) {
        self.reads.extend(dependencies.reads.iter().cloned());
        self.needs |= dependencies.needs;
    }
}

fn required_labels(selector: Tree) -> Tree {
    let Tree::Map(labels) = selector else { return selector };
    let require = |(key, tree)| match tree {
        Tree::Text(text @ Text::Template { span, .. }) => (key, Tree::Required(text, span)),
        tree => (key, tree),
    };
    Tree::Map(labels.into_iter().map(require).collect())
}
