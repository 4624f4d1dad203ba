//! The values of texts that are the same for every CR, such as `{{ .inputs.namespace }}`.

use orkestra_functions::NullHost;
use serde_json::{Value, json};

use crate::Operator;
use crate::expr::condition::Conditions;
use crate::expr::{ForEach, Needs, Scope, Text, Tree};
use crate::operator::steps::Declaration;
use crate::schema::Schema;

/// Evaluates the templates of a declaration or a call at compile time, where they depend on no CR.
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

    pub fn within(self, declaration: &'a Declaration) -> Self {
        Self { import: declaration.import, for_each: declaration.for_each.as_ref(), ..self }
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

    /// The namespaces of a declaration's children, if the Katalog decides them; empty for the CR's own.
    pub fn namespaces(self, declaration: &'a Declaration) -> Option<Vec<String>> {
        match (&declaration.to_namespaces, &declaration.namespace) {
            (Some(list), _) => Some(crate::json::strings(&self.within(declaration).values(list)?.into())),
            (None, Some(text)) => self.within(declaration).texts(text),
            (None, None) => Some(vec![String::new()]),
        }
    }

    /// Whether these conditions, which depend on `needs`, are false for every CR at all times.
    pub fn rule_out(self, when: &Conditions, needs: Needs) -> bool {
        when.all.iter().chain(&when.any).all(|condition| condition.clock.is_empty())
            && self.each(needs, |scope| when.are_true(scope)).is_some_and(|results| !results.contains(&true))
    }

    fn each<T>(self, needs: Needs, evaluate: impl Fn(&Scope<'_>) -> Result<T, String>) -> Option<Vec<T>> {
        if needs != Needs::default() || self.operator.steps.reads_health_or_metrics {
            return None;
        }
        let mut scope = Scope::new(&self.operator.definitions, &NullHost, json!({}));
        if let Some(mut ork) = scope.data().get("ork").cloned() {
            ork["namespace"] = self.home?.into();
            scope.set("ork", ork);
        }
        // A `forEach` over a list in the CR finds no items here. That is harmless: a text that reads an item
        // depends on the CR, and was rejected above.
        let repetitions = scope.within(self.import, &[], |scope| ForEach::expand(self.for_each, scope));
        let repetitions = repetitions.ok().filter(|all| !all.is_empty()).unwrap_or_else(|| vec![Vec::new()]);
        repetitions.iter().map(|bindings| scope.within(self.import, bindings, &evaluate).ok()).collect()
    }
}
