//! What a compiled expression reads, including through the Katalog's functions and the inputs of Motifs.

use std::collections::HashSet;

use orkestra_template::{Step, Template};

use crate::Operator;
use crate::expr::condition::{Conditions, Test};
use crate::expr::{Needs, Selector, Text, Tree, first_user_function};

/// The paths that some expressions of one operator read. Each path ends before its first list index.
pub struct ReadPaths<'a> {
    operator: &'a Operator,
    pub paths: Vec<Vec<String>>,
    /// The templates that were followed, by the address of their text.
    seen: HashSet<usize>,
}

impl<'a> ReadPaths<'a> {
    pub fn new(operator: &'a Operator) -> Self {
        Self { operator, paths: Vec::new(), seen: HashSet::new() }
    }

    /// Adds the reads of a text. `import` is the Motif that the text comes from, if any.
    pub fn text(mut self, text: &'a Text, import: Option<usize>) -> Self {
        let mut open: Vec<_> = template(text).map(|template| (template, import)).into_iter().collect();
        let definitions = &self.operator.definitions;
        while let Some((next, import)) = open.pop() {
            if !self.seen.insert(next.source().as_ptr().addr()) {
                continue;
            }
            for read in next.reads() {
                let key = |step| if let Step::Key(key) = step { Some(key) } else { None };
                open.extend(self.read(read.path.into_iter().map_while(key).collect(), import));
            }
            let called =
                next.calls().into_iter().filter_map(|call| call.id.checked_sub(first_user_function()));
            let functions = called.filter_map(|at| definitions.functions.get(at));
            open.extend(
                functions.filter_map(|function| Some((function.template.as_ref()?, function.import))),
            );
        }
        self
    }

    /// Records a path, or returns the templates that it stands for if it is an input of a Motif.
    fn read(&mut self, path: Vec<String>, import: Option<usize>) -> Vec<(&'a Template, Option<usize>)> {
        match import.and_then(|at| self.operator.definitions.imports.get(at)) {
            Some(inputs) if path.first().is_some_and(|root| root == "inputs") => {
                let named = inputs.iter().filter(|input| path.get(1).is_none_or(|key| *key == input.name));
                let trees = named.flat_map(|input| [&input.value].into_iter().chain(&input.default));
                trees.flat_map(leaves).filter_map(template).map(|one| (one, None)).collect()
            }
            _ => {
                self.paths.push(path);
                Vec::new()
            }
        }
    }

    /// Adds the reads of conditions.
    pub fn conditions(mut self, conditions: &'a Conditions, import: Option<usize>) -> Self {
        for condition in conditions.all.iter().chain(&conditions.any) {
            match &condition.field {
                Some(Selector::Path { keys, .. }) => self.paths.push(keys.clone()),
                Some(Selector::Template(text)) => self = self.text(text, import),
                Some(Selector::Query { needs, .. }) if needs.any_of(Needs::EVENTS) => {
                    self.paths.push(vec!["events".to_owned()]);
                }
                _ => {}
            }
            for test in &condition.tests {
                if let Test::Templated(_, text) = test {
                    self = self.text(text, import);
                }
            }
        }
        self
    }

    /// Whether anything at, above or below `root` followed by `rest` is read.
    pub fn touches(&self, root: &str, rest: &[impl AsRef<str>]) -> bool {
        let keys = || [root].into_iter().chain(rest.iter().map(AsRef::as_ref));
        self.paths.iter().any(|path| path.iter().zip(keys()).all(|(read, key)| read == key))
    }
}

fn template(text: &Text) -> Option<&Template> {
    if let Text::Template { template, .. } = text { Some(template) } else { None }
}

/// The strings of a tree, in order.
pub fn leaves(tree: &Tree) -> Vec<&Text> {
    match tree {
        Tree::Bare(..) => Vec::new(),
        Tree::Text(text) | Tree::OrEmpty(text) | Tree::Required(text, _) => vec![text],
        Tree::List(items) => items.iter().flat_map(leaves).collect(),
        Tree::Map(entries) => entries.iter().flat_map(|(_, tree)| leaves(tree)).collect(),
    }
}

/// For each event of an operator, the subscriptions that it depends on: directly, or through status fields.
pub fn event_dependencies(operator: &Operator) -> Vec<Vec<usize>> {
    let emit = &operator.steps.emit;
    let mut dependencies = vec![Vec::new(); emit.events.len()];
    if emit.events.is_empty() || !operator.subscriptions.iter().any(|subscription| subscription.is_read) {
        return dependencies;
    }
    let paths = || ReadPaths::new(operator);
    let fields: Vec<_> = (emit.fields.iter())
        .map(|field| {
            (&field.path, paths().text(&field.value, field.import).conditions(&field.when, field.import))
        })
        .collect();
    let events: Vec<_> = (emit.events.iter())
        .map(|event| {
            let texts = [&event.reason, &event.message].into_iter().chain(&event.occurred_at);
            texts.fold(paths(), |paths, text| paths.text(text, None)).conditions(&event.when, None)
        })
        .collect();
    for (at, subscription) in operator.subscriptions.iter().enumerate() {
        let reads_it = |paths: &ReadPaths<'_>| paths.touches("events", &[&subscription.name]);
        let (mut dependent, mut others): (Vec<_>, Vec<_>) =
            fields.iter().partition(|(_, paths)| reads_it(paths));
        let mut followed = 0;
        while let Some(&(path, _)) = dependent.get(followed) {
            dependent.extend(others.extract_if(.., |(_, paths)| paths.touches("status", path)));
            followed += 1;
        }
        for (event, dependencies) in events.iter().zip(&mut dependencies) {
            if reads_it(event) || dependent.iter().any(|(path, _)| event.touches("status", path)) {
                dependencies.push(at);
            }
        }
    }
    dependencies
}
