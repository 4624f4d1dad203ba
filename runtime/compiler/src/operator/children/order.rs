//! The `id` of each child, and the order that `after` puts them in.

use orkestra_core::operator::steps::Declaration;
use orkestra_katalog::model::Child;
use orkestra_katalog::{Code, Diagnostic};

use crate::digraph::{cycles, dependency_order, format_cycle};
use crate::expr::Compiler;
use crate::suggest::suggest;

/// Resolves each `after`, and sorts the declarations by it.
pub(super) fn order_declarations(
    compiler: &mut Compiler<'_>,
    declared: &mut [(Child, Declaration)],
) -> Vec<usize> {
    let ids: Vec<_> = declared.iter().map(|(child, _)| child.id.clone()).collect();
    // The parts of an item of `manifests` or `helm` share its id.
    let is_later_part: Vec<_> =
        declared.iter().map(|(child, _)| child.part.is_some_and(|part| part > 0)).collect();
    let own_keys: Vec<_> = declared.iter().map(|(_, declaration)| declaration.keys.clone()).collect();
    for (at, (child, declaration)) in declared.iter_mut().enumerate() {
        if let Some(id) = child.id.as_ref().filter(|_| !is_later_part[at]) {
            let is_taken = |other: usize| {
                let names_kind = own_keys[other]
                    .as_ref()
                    .is_some_and(|(one, many)| *many == id.value || (other != at && *one == id.value));
                names_kind || (other < at && ids[other].as_ref() == Some(id))
            };
            if (0..ids.len()).any(is_taken) {
                let message =
                    format!("`.children.{}` already means something else: choose another `id`", id.value);
                compiler.report(Diagnostic::new(Code::DuplicateName, id.span, message));
            }
        }
        for id in &child.after {
            match ids.iter().position(|known| known.as_ref() == Some(id)) {
                Some(first) => {
                    let parts = is_later_part[first + 1..].iter().take_while(|is_later| **is_later).count();
                    declaration.after.extend(first..=first + parts);
                }
                None => {
                    let error = Diagnostic::new(
                        Code::Undeclared,
                        id.span,
                        format!("no child has `id: {}`", id.value),
                    );
                    compiler.report_if_complete(suggest(
                        error,
                        id,
                        ids.iter().flatten().map(|id| id.as_str()),
                    ));
                }
            }
        }
    }
    let dependencies: Vec<_> = declared.iter().map(|(_, declaration)| declaration.after.clone()).collect();
    dependency_order(&dependencies).unwrap_or_else(|_| {
        for cycle in cycles(&dependencies) {
            let ids: Vec<_> = cycle.iter().map(|at| &declared[*at].1.label).collect();
            let (child, _) = &declared[cycle[0]];
            let next = child.after.iter().find(|id| id.value == *ids[1 % ids.len()]);
            let message = format!("`{}` comes `after` itself: {}", ids[0], format_cycle(&ids));
            let error = Diagnostic::new(Code::Cycle, next.map_or(child.span, |id| id.span), message);
            compiler.report(error.with_help("remove one of these from an `after`"));
        }
        Vec::new()
    })
}
