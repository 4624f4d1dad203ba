//! Compiles `enrich` and `enrichAll`.

use orkestra_core::operator::Enrichment;
use orkestra_core::operator::steps::Enrich;
use orkestra_core::{ChildKind, Reads};
use orkestra_katalog::model::Entry;
use orkestra_katalog::{Code, Diagnostic};
use orkestra_template::Step;

use crate::expr::Compiler;
use crate::suggest::suggest;

/// It must run after all templates are compiled. What none of them reads is left out, and costs nothing.
pub(super) fn compile_enrich(
    compiler: &mut Compiler<'_>,
    entry: &Entry,
    kinds: &mut [ChildKind],
) -> Vec<Enrich> {
    let mut all = Vec::new();
    for (name, conditions) in &entry.enrich {
        let when = compiler.conditions(&conditions.when, &conditions.or);
        let is_named = |key: &Enrichment| key.targets().any(|target| target.eq_ignore_ascii_case(name));
        if !Enrichment::all().any(|key| is_named(&key)) {
            let error =
                Diagnostic::new(Code::BadValue, name.span, format!("`enrich` has no `{}`", name.value));
            compiler.report(suggest(error, name, Enrichment::all().flat_map(Enrichment::targets)));
        }
        all.extend(Enrichment::all().filter(is_named).map(|key| Enrich { key, when: when.clone() }));
    }
    if entry.enrich_all {
        all = Enrichment::all().map(|key| Enrich { key, when: Default::default() }).collect();
    }
    warn_of_missing(compiler, &all);

    let children = compiler.reads_since(0).at("children").cloned().unwrap_or_default();
    let (one, many) = (children.under_any(), children.under_any().under_any());
    let is_read = |key: Enrichment| {
        [&one, &many].iter().any(|reads| reads.at(key.key()).is_some())
            || (key == Enrichment::ReplicaSets && children.at("replicaset").is_some())
    };
    all.retain(|enrich| is_read(enrich.key));
    // Conditions may read what the items without any have added.
    all.sort_by_key(|enrich| !enrich.when.is_empty());
    for kind in kinds.iter_mut() {
        // Warnings need only a uid, and a workload's selector, which are always kept.
        let needs_more = |key: Enrichment| !matches!(key, Enrichment::Pods | Enrichment::Warnings);
        if all.iter().any(|enrich| needs_more(enrich.key) && enrich.key.applies_to(&kind.name.name)) {
            kind.read_by_templates.merge(&Reads::of(&[
                &["spec"],
                &["status"],
                &["metadata", "ownerReferences"],
            ]));
        }
    }
    all
}

fn warn_of_missing(compiler: &mut Compiler<'_>, enriched: &[Enrich]) {
    let mut warnings = Vec::new();
    for read in &compiler.reads {
        let [Step::Key(root), rest @ ..] = &read.path[..] else { continue };
        let is_read =
            |key: &Enrichment| rest.iter().take(3).any(|it| matches!(it, Step::Key(own) if own == key.key()));
        let Some(key) = Enrichment::all().find(is_read).filter(|_| root == "children") else { continue };
        let supplies =
            |it: &Enrich| it.key == key || (key, it.key) == (Enrichment::Owner, Enrichment::ReplicaSets);
        if !enriched.iter().any(supplies) {
            let warning =
                Diagnostic::warning(Code::Undeclared, read.span, format!("`{}` is always empty", key.key()));
            let target = key.targets().next().unwrap_or_default();
            warnings.push(warning.with_help(format!("add `enrich: [{target}]` to the entry")));
        }
    }
    warnings.dedup_by_key(|warning| warning.span);
    compiler.diagnostics.extend(warnings);
}
