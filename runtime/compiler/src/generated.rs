//! Completes the CRDs that are generated from `schema`, once it is known what the operators write to status.

use std::sync::Arc;

use orkestra_core::Operator;
use orkestra_core::schema;
use orkestra_katalog::{Code, Diagnostic, Sources};

use crate::crd::{self, WrittenStatus};
use crate::expr::Expressions;
use crate::lints;
use crate::resolve::{DeclaredEntry, KnownKinds};

/// A status field may copy one of another generated kind, so the types are inferred again until they stay the same.
/// What a longer chain of copies leaves unknown accepts any value.
const ROUNDS: usize = 4;

pub(crate) fn infer_statuses(
    declared: &mut [DeclaredEntry<'_>],
    compiled: &mut [(Operator, Expressions)],
    known_kinds: &mut KnownKinds,
    sources: &Sources,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let (mut known, mut findings) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let generates = |at: &usize| compiled[*at].0.installation.is_generated;
        let infer = |at: usize| (at, written_status(&declared[at], declared, compiled, known_kinds));
        let inferred: Vec<_> = (0..declared.len()).filter(generates).map(infer).collect();
        if inferred == known {
            break;
        }
        findings.clear();
        for (at, written) in &inferred {
            let entry = declared[*at].entry;
            let generate = |schema| crd::generate(entry, schema, written, sources, &mut findings);
            let manifests =
                entry.schema.as_ref().and_then(generate).zip(compiled[*at].0.installation.crd.as_mut());
            let Some((mut body, manifest)) = manifests else { continue };
            crd::set_conversion(&mut body, entry, &mut findings);
            known_kinds.replace(&body);
            manifest.body = body;
        }
        for primary in declared.iter_mut().map(|one| &mut one.primary) {
            let defined = known_kinds.crd(&primary.name).map(|defined| Arc::clone(&defined.kind));
            primary.kind = defined.or(primary.kind.take());
        }
        known = inferred;
    }
    diagnostics.append(&mut findings);
    check_one_definition(declared, compiled, diagnostics);
}

/// What all the operators of an entry's kind write.
fn written_status(
    own: &DeclaredEntry<'_>,
    declared: &[DeclaredEntry<'_>],
    compiled: &[(Operator, Expressions)],
    known_kinds: &KnownKinds,
) -> WrittenStatus {
    let resource = |one: &DeclaredEntry<'_>| one.primary.kind.as_ref().map(|kind| kind.resource());
    let mut written =
        WrittenStatus { is_open: false, has_ready: false, is_inferred: true, ..WrittenStatus::UNKNOWN };
    for (one, (operator, expressions)) in declared.iter().zip(compiled) {
        let (emit, has_reconciler) = (&operator.steps.emit, operator.steps.reconciler.is_some());
        if resource(one) != resource(own) {
            continue;
        }
        // An operator that writes no status leaves it to another controller.
        written.is_open |= has_reconciler || !emit.status;
        written.has_ready |= emit.status && (emit.conditions || has_reconciler);
        written.has_observed_generation |= emit.status && emit.observed_generation;
        let types = lints::status_types(one, operator, expressions, known_kinds);
        written.fields.extend(emit.fields.iter().map(|field| field.path.clone()).zip(types));
    }
    written
}

fn check_one_definition(
    declared: &[DeclaredEntry<'_>],
    compiled: &[(Operator, Expressions)],
    diagnostics: &mut Vec<Diagnostic>,
) {
    let installations = || compiled.iter().map(|(operator, _)| &operator.installation);
    for (at, (one, own)) in declared.iter().zip(installations()).enumerate() {
        let differs = installations().take(at).position(|earlier| {
            let pair = earlier.crd.as_ref().zip(own.crd.as_ref());
            (earlier.is_generated || own.is_generated)
                && pair.is_some_and(|(a, b)| {
                    schema::crd::name(&a.body) == schema::crd::name(&b.body) && a.body != b.body
                })
        });
        if let Some(earlier) = differs {
            let message = format!(
                "`{}` and `{}` define the same kind differently",
                declared[earlier].name.value, one.name.value
            );
            let help = "give one the `schema`, with the other versions under `versions`, and the other only `apiTypes`";
            diagnostics.push(Diagnostic::new(Code::Schema, one.name.span, message).with_help(help));
        }
    }
}
