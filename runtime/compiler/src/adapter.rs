//! Compiles an adapter of `orkestra scan`.

use std::sync::Arc;

use orkestra_core::KindName;
use orkestra_core::expr::condition::Conditions;
use orkestra_katalog::model::adapter::{self as model, Health, HealthRule};
use orkestra_katalog::model::{Operator, OperatorBox};
use orkestra_katalog::{Code, Diagnostic, Sources, Span, Spanned, Text, did_you_mean};
use orkestra_template::Step;

use crate::expr::{CONTEXT_KEYS, Compiler, FunctionTable};

const OBJECT_KEYS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// A compiled adapter: the kinds of one operator, and how to read their health.
#[derive(Debug)]
pub struct CompiledAdapter {
    /// The operator's name.
    pub name: String,
    /// The kinds, in the order in which they are written.
    pub kinds: Vec<CompiledKind>,
}

/// One kind of an adapter.
#[derive(Debug)]
pub struct CompiledKind {
    /// The kind, with the version that the adapter prefers.
    pub name: KindName,
    /// The name of its resource.
    pub plural: String,
    /// The first rule that is true for an object gives its health.
    pub rules: Vec<Rule>,
    /// The type of the status condition that gives the health if no rule does.
    pub condition: Option<String>,
}

/// One item of a kind's `rules`.
#[derive(Debug)]
pub struct Rule {
    /// The health of the objects for which `when` is true.
    pub state: Health,
    /// The rule's `when` and `or`.
    pub when: Conditions,
    /// What the report shows beside an unhealthy object.
    pub reason: Option<Reason>,
    /// Where the rule is written.
    pub span: Span,
}

/// Where the reason for an unhealthy object comes from.
#[derive(Debug)]
pub enum Reason {
    /// The text of `reason`.
    Fixed(String),
    /// The field of `reasonField`, as the keys below `status`.
    Field(Vec<String>),
}

/// Compiles an adapter, and adds its errors and warnings to `diagnostics`.
pub fn compile(
    written: &model::Adapter,
    sources: &Arc<Sources>,
    diagnostics: &mut Vec<Diagnostic>,
) -> CompiledAdapter {
    let (no_entry, incomplete) = (OperatorBox::default(), diagnostics.iter().any(Diagnostic::is_error));
    let mut compiler = Compiler::new(sources, diagnostics, FunctionTable::new(&[], &no_entry), incomplete);
    let mut kinds = Vec::new();
    for kind in &written.spec.kinds {
        let rules: Vec<_> = kind.rules.iter().map(|rule| compile_rule(&mut compiler, rule)).collect();
        let condition = kind.condition.as_ref().map(|name| condition_type(&mut compiler, name));
        let version = kind.version.as_ref().map(|version| version.value.clone());
        kinds.push(CompiledKind {
            name: KindName { group: Some(kind.group.value.clone()), version, name: kind.kind.value.clone() },
            plural: kind.plural.value.clone(),
            rules,
            condition,
        });
    }
    check_object_reads(&mut compiler);
    let name = written.metadata.name.as_ref().map(|name| compiler.fixed(name)).unwrap_or_default();
    CompiledAdapter { name, kinds }
}

fn compile_rule(compiler: &mut Compiler<'_>, rule: &Spanned<HealthRule>) -> Rule {
    if rule.when.is_empty() && rule.or.is_empty() {
        let error = Diagnostic::new(Code::MissingKey, rule.span, "this rule has no `when` and no `or`");
        compiler.report_if_complete(error.with_help("say when it applies; what no rule covers is `unknown`"));
    }
    let operators = rule.when.iter().chain(&rule.or).filter_map(|one| one.operator.as_ref());
    for unique in operators.filter(|operator| operator.value == Operator::Unique) {
        let message = "`unique` compares objects, and a rule sees only one";
        compiler.report(Diagnostic::new(Code::Condition, unique.span, message));
    }
    if let Some(reason) = rule.reason.as_ref().or(rule.reason_field.as_ref()) {
        let mut report_error =
            |message| compiler.report(Diagnostic::new(Code::BadValue, reason.span, message));
        if rule.state != Health::Unhealthy {
            report_error("only unhealthy objects are listed, so this reason would never be shown");
        } else if rule.reason.is_some() && rule.reason_field.is_some() {
            report_error("a rule takes `reason` or `reasonField`, not both");
        }
    }
    let fixed = rule.reason.as_ref().map(|text| Reason::Fixed(compiler.fixed(text)));
    let field = rule.reason_field.as_ref().and_then(|path| reason_field(compiler, path));
    let when = compiler.conditions(&rule.when, &rule.or);
    Rule { state: rule.state, when, reason: fixed.or(field), span: rule.span }
}

/// Accepts only a field under `status` that is not a message. A report must show no spec and no free
/// text, whoever wrote the adapter.
fn reason_field(compiler: &mut Compiler<'_>, path: &Text) -> Option<Reason> {
    let is_free_text = |key: &String| ["message", "error"].iter().any(|it| key.to_lowercase().ends_with(it));
    let keys = orkestra_core::json::dotted(path).unwrap_or_default();
    let message = match &keys[..] {
        [.., last] if is_free_text(last) => "a report shows no message, since one may quote a credential",
        [root, below @ ..] if root == "status" && !below.is_empty() => {
            return Some(Reason::Field(below.to_vec()));
        }
        _ => "`reasonField` takes a dotted path under `status`",
    };
    let help = "name a field that holds one word, such as `status.phase`, or write a fixed `reason`";
    compiler.report(Diagnostic::new(Code::BadValue, path.span, message).with_help(help));
    None
}

fn condition_type(compiler: &mut Compiler<'_>, name: &Text) -> String {
    if name.is_empty() || name.contains([' ', '=', '{', '$']) || name.starts_with("status.") {
        let error = Diagnostic::new(Code::BadValue, name.span, "this is not the type of a condition");
        compiler
            .report(error.with_help("write only the type, as in `condition: Ready`; tests go under `rules`"));
    }
    name.value.clone()
}

fn check_object_reads(compiler: &mut Compiler<'_>) {
    for read in std::mem::take(&mut compiler.reads) {
        let Some(Step::Key(root)) = read.path.first() else { continue };
        if CONTEXT_KEYS.iter().any(|(key, _)| key == root) {
            let message = format!("an adapter sees only the object, which has no `{root}`");
            compiler.report(Diagnostic::new(Code::Path, read.span, message));
        } else if !OBJECT_KEYS.contains(&root.as_str()) {
            let meant = did_you_mean(root, OBJECT_KEYS).map_or(format!("status.{root}"), str::to_owned);
            let message = format!("few objects have `{root}` at the top");
            let warning = Diagnostic::warning(Code::Path, read.span, message);
            compiler.report(warning.with_help(format!("did you mean `{meant}`?")));
        }
    }
}
