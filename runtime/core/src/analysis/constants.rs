//! The values of texts that are the same for every CR, such as `{{ .inputs.namespace }}`.

use jiff::Timestamp;
use orkestra_functions::Host;
use serde_json::{Value, json};

use crate::Operator;
use crate::expr::condition::Conditions;
use crate::expr::{ForEach, Needs, Scope, Text, Tree};
use crate::operator::steps::Entry;
use crate::schema::Schema;

/// Evaluates what an entry or a call holds.
#[derive(Clone, Copy)]
pub struct Constants<'a> {
    pub operator: &'a Operator,
    /// `.ork.namespace`, if it is known.
    pub home: Option<&'a str>,
    pub import: Option<usize>,
    pub for_each: Option<&'a ForEach>,
}

impl<'a> Constants<'a> {
    pub fn new(operator: &'a Operator, home: Option<&'a str>) -> Self {
        Self { operator, home, import: None, for_each: None }
    }

    pub fn within(self, entry: &'a Entry) -> Self {
        Self { import: entry.import, for_each: entry.for_each.as_ref(), ..self }
    }

    /// Every value that a text can have, if they are known.
    pub fn texts(self, text: &Text) -> Option<Vec<String>> {
        match text.literal() {
            Some(literal) => Some(vec![literal.to_owned()]),
            None => self.each(text.needs(), |scope| text.render_public(scope)),
        }
    }

    /// Every value that a tree can have, if they are known.
    pub fn values(self, tree: &Tree) -> Option<Vec<Value>> {
        self.each(tree.needs(), |scope| tree.evaluate_public(scope, Schema::any()))
    }

    /// The namespaces of an entry's children, if the Katalog decides them; empty for the CR's own.
    pub fn namespaces(self, entry: &'a Entry) -> Option<Vec<String>> {
        match (&entry.to_namespaces, &entry.namespace) {
            (Some(list), _) => Some(crate::json::strings(&self.within(entry).values(list)?.into())),
            (None, Some(text)) => self.within(entry).texts(text),
            (None, None) => Some(vec![String::new()]),
        }
    }

    /// Whether conditions that depend on this fail for every CR, at any time.
    pub fn rule_out(self, when: &Conditions, needs: Needs) -> bool {
        when.all.iter().chain(&when.any).all(|condition| condition.clock.is_empty())
            && self.each(needs, |scope| when.are_true(scope)).is_some_and(|holds| !holds.contains(&true))
    }

    fn each<T>(self, needs: Needs, evaluate: impl Fn(&Scope<'_>) -> Result<T, String>) -> Option<Vec<T>> {
        if needs != Needs::default() || self.operator.steps.reads_figures {
            return None;
        }
        let mut scope = Scope::new(&self.operator.definitions, &Nowhere, json!({}));
        if let Some(mut ork) = scope.data().get("ork").cloned() {
            ork["namespace"] = self.home?.into();
            scope.set("ork", ork);
        }
        // A list from the CR is empty here; what read its items would need the CR, so they do not matter.
        let repetitions = scope.within(self.import, &[], |scope| ForEach::expand(self.for_each, scope));
        let repetitions = repetitions.ok().filter(|all| !all.is_empty()).unwrap_or_else(|| vec![Vec::new()]);
        repetitions.iter().map(|bindings| scope.within(self.import, bindings, &evaluate).ok()).collect()
    }
}

/// Nothing that reads the clock or chance is evaluated.
struct Nowhere;

impl Host for Nowhere {
    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }

    fn fill_random(&self, _: &mut [u8]) {}

    fn operates(&self, _: &str, _: &str) -> bool {
        false
    }
}
