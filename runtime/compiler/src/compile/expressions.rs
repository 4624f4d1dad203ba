//! Compiles the templates of one entry, and records what each of them reads.

use std::collections::HashMap;

use orkestra_core::Reads;
use orkestra_core::expr::{FIRST_SENTINEL, Needs, Text, Tree, first_user_function};
use orkestra_functions::Source;
use orkestra_katalog::model::Note;
use orkestra_katalog::{Code, Diagnostic, Node, NodeKind, Sources, Span};
use orkestra_template::{Step, Template, is_template};

use super::library::Notes;
use super::typing::Site;

/// The keys of the context that are not the CR's, and what reading each depends on.
pub(super) const CONTEXT_KEYS: [(&str, Option<Needs>); 9] = [
    ("children", Some(Needs::CHILDREN)),
    ("events", Some(Needs::EVENTS)),
    ("cross", Some(Needs::CROSS)),
    ("external", Some(Needs::EXTERNAL)),
    ("metrics", Some(Needs::CLOCK)),
    ("health", Some(Needs::CLOCK)),
    ("inputs", None),
    ("profiles", None),
    ("ork", None),
];

/// One read of the context.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Use {
    pub path: Vec<Step>,
    pub span: Span,
    /// Whether the author wrote the path out, as against a note that looks into its argument.
    pub spelled: bool,
}

/// What a note or an input stands for.
#[derive(Debug, Clone, Default)]
pub(super) struct Footprint {
    pub uses: Vec<Use>,
    pub needs: Needs,
}

/// The state of compiling one entry.
pub(super) struct Compiler<'a> {
    pub sources: &'a Sources,
    pub diagnostics: &'a mut Vec<Diagnostic>,
    /// Every read so far, in the order of compiling.
    pub uses: Vec<Use>,
    /// What is to be checked against the schemas.
    pub sites: Vec<Site>,
    pub unique_paths: Vec<Vec<String>>,
    /// The import whose inputs are in the context.
    pub import: Option<usize>,
    /// Keys that are in the context for the current entry only.
    pub bound: Vec<(String, Needs)>,
    pub in_gate: bool,
    /// The note that is being parsed.
    pub in_note: Option<&'a Note>,
    /// Loading left something out, so a name that leads nowhere may have been there.
    pub incomplete: bool,
    pub library: Notes<'a>,
    pub note_footprints: Vec<Footprint>,
    pub input_footprints: Vec<HashMap<String, Footprint>>,
    needs: Needs,
}

impl<'a> Compiler<'a> {
    pub fn new(
        sources: &'a Sources,
        diagnostics: &'a mut Vec<Diagnostic>,
        library: Notes<'a>,
        incomplete: bool,
    ) -> Self {
        Self {
            sources,
            diagnostics,
            uses: Vec::new(),
            sites: Vec::new(),
            unique_paths: Vec::new(),
            import: None,
            bound: Vec::new(),
            in_gate: false,
            in_note: None,
            incomplete,
            note_footprints: vec![Footprint::default(); library.user.len()],
            library,
            input_footprints: Vec::new(),
            needs: Needs::default(),
        }
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    /// Reports a name that leads nowhere, unless an earlier error may be why.
    pub fn report_dangling(&mut self, diagnostic: Diagnostic) {
        if !self.incomplete {
            self.report(diagnostic);
        }
    }

    /// Compiles something, and tells what it depends on.
    pub fn tracking<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> (T, Needs) {
        let outer = std::mem::take(&mut self.needs);
        let compiled = compile(self);
        let needs = self.needs;
        self.needs |= outer;
        (compiled, needs)
    }

    /// Compiles an entry that may come from a Motif and may bind keys of its own.
    pub fn within<T>(&mut self, import: Option<usize>, compile: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, bound) = (std::mem::replace(&mut self.import, import), self.bound.len());
        self.sites.push(Site::Enter(import));
        let compiled = compile(self);
        self.sites.push(Site::Leave);
        self.import = outer;
        self.bound.truncate(bound);
        compiled
    }

    /// All that was read since `uses` had this length.
    pub fn reads_since(&self, start: usize) -> Reads {
        let mut reads = Reads::default();
        self.uses[start..].iter().for_each(|read| reads.add(&read.path));
        reads
    }

    /// Compiles something whose reads count only where it is used.
    pub fn aside<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> (T, Footprint) {
        let (start, outer) = (self.uses.len(), self.needs);
        let (compiled, needs) = self.tracking(compile);
        self.needs = outer;
        let mut seen = std::collections::HashSet::new();
        let uses = self.uses.drain(start..).filter(|read| seen.insert(read.clone())).collect();
        (compiled, Footprint { uses, needs })
    }

    pub fn text(&mut self, text: &orkestra_katalog::Text) -> Text {
        match is_template(text).then(|| self.parse(text)).flatten() {
            Some(template) => {
                let ((), needs) = self.tracking(|compiler| compiler.record(&template, text));
                self.sites.push(Site::Template(template.clone(), text.span));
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

    /// A string that cannot be a template.
    pub fn fixed(&mut self, text: &orkestra_katalog::Text) -> String {
        if is_template(text) {
            let error = Diagnostic::new(Code::NotATemplate, text.span, "a template cannot be used here");
            self.report(error.with_help(
                "write the text itself; keys, and what is needed before there is a CR, are fixed",
            ));
        }
        text.value.clone()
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
        let parameters = self.in_note.iter().flat_map(|note| &note.params);
        let parameters: Vec<_> = parameters.map(|name| name.as_str()).collect();
        Template::parse_with(
            source,
            &self.library.seen_from(self.import, self.in_note.is_some()),
            &parameters,
        )
    }

    pub fn parse(&mut self, text: &orkestra_katalog::Text) -> Option<Template> {
        let error = match self.try_parse(text) {
            Ok(template) => return Some(template),
            Err(error) => error,
        };
        let word = text.get(error.span.clone()).unwrap_or_default();
        let is_unknown_note = error.kind == orkestra_template::ErrorKind::UnknownFunction;
        let is_sentinel = is_unknown_note && (word.ends_with("Changed") || word == "deletionStarted");
        let sentinel =
            is_sentinel.then(|| "a sentinel must be listed in `preReconcile.sentinels`".to_owned());
        let giving = (is_unknown_note && matches!(word, "return" | "yield"))
            .then(|| format!("`{word}` can be used only in a note of `notes.functions`"));
        let help =
            orkestra_functions::advice(text, error.span.clone()).or(sentinel).or(giving).or(error.help);
        let span = self.sources.narrow(text.span, text, error.span);
        let diagnostic = Diagnostic { help, ..Diagnostic::new(Code::Template, span, error.message) };
        // A Motif that could not be loaded may have had the note.
        if is_unknown_note && self.library.has_imports {
            self.report_dangling(diagnostic);
        } else {
            self.report(diagnostic);
        }
        None
    }

    pub fn record(&mut self, template: &Template, text: &orkestra_katalog::Text) {
        // Placing a read scans the whole text, so those of a huge template all point at its start.
        const MOST_SCANNED: usize = 1 << 18;
        let reads = template.reads();
        let is_huge = reads.len().saturating_mul(text.len()) > MOST_SCANNED;
        for read in reads {
            let written = text.get(read.span.clone()).unwrap_or_default();
            let spelled = read.path.iter().rev().find_map(|step| match step {
                Step::Key(key) => {
                    Some(written.contains(&format!(".{key}")) || written.contains(&format!("\"{key}\"")))
                }
                Step::Each => None,
            });
            let span = if is_huge { text.span } else { self.sources.narrow(text.span, text, read.span) };
            self.read(Use { path: read.path, span, spelled: spelled.unwrap_or(false) });
        }
        for call in template.calls() {
            if let Some(note) = call.id.checked_sub(first_user_function()) {
                self.include(&self.note_footprints[note].clone());
            } else if call.id >= FIRST_SENTINEL && !self.in_gate {
                let message = format!("the sentinel `{}` can be used only in a preReconcile gate", call.name);
                self.report(
                    Diagnostic::new(Code::Sentinel, self.sources.narrow(text.span, text, call.span), message)
                        .with_help("move this test to `preReconcile.enqueueGate` or `reconcileGate`"),
                );
            } else if let Some(note) = orkestra_functions::all().get(call.id) {
                self.needs |= match note.source {
                    Source::Pure => Needs::default(),
                    Source::Clock => Needs::CLOCK,
                    Source::Random => Needs::RANDOM,
                };
            }
        }
    }

    /// Records a read, or what it stands for if it is of a bound key or a Motif's input.
    pub fn read(&mut self, mut read: Use) {
        let Some(Step::Key(root)) = read.path.first() else {
            read.path.clear();
            self.needs |= Needs::UNTRUSTED;
            self.uses.push(read);
            return;
        };
        if let Some((_, needs)) = self.bound.iter().rev().find(|(key, _)| key == root) {
            self.needs |= *needs;
        } else if let Some(inputs) =
            self.import.filter(|_| root == "inputs").and_then(|at| self.input_footprints.get(at))
        {
            let named = |name: &String| !matches!(read.path.get(1), Some(Step::Key(key)) if key != name);
            let footprints: Vec<_> = inputs
                .iter()
                .filter(|(name, _)| named(name))
                .map(|(_, footprint)| footprint.clone())
                .collect();
            footprints.iter().for_each(|footprint| self.include(footprint));
        } else {
            let known = CONTEXT_KEYS.iter().find(|(key, _)| key == root);
            self.needs |= known.map_or(Needs::CR, |(_, needs)| needs.unwrap_or_default());
            self.uses.push(read);
        }
    }

    fn include(&mut self, footprint: &Footprint) {
        self.uses.extend(footprint.uses.iter().cloned());
        self.needs |= footprint.needs;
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
