//! Compiles `onDelete`, in both of its modes.

use std::time::Duration;

use orkestra_core::operator::steps::{Declaration, OnDelete};
use orkestra_katalog::model::{self, Child, ChildForm, Timeout};
use orkestra_katalog::{Code, Diagnostic};

use super::declaration::{compile_declaration, labelled};
use super::shorthand_errors::check_shorthand;
use super::state::ChildCompiler;
use crate::operator::calls::compile_calls;

const DELETE_TIMEOUT: Duration = Duration::from_mins(5);

pub(in crate::operator) fn compile_on_delete(state: &mut ChildCompiler<'_, '_>) -> OnDelete {
    let model::OnDelete { ordered, groups, timeout, block } = &state.reconcile.on_delete;
    let mut compiled = OnDelete {
        when: state.compiler.conditions(&block.when, &block.or),
        calls: compile_calls(state.compiler, &block.external),
        jobs: Vec::new(),
        groups: Vec::new(),
        has_default_timeout: timeout.is_none(),
        timeout: match timeout {
            None => Some(DELETE_TIMEOUT),
            Some(Timeout::After(timeout)) => Some(timeout.0),
            Some(Timeout::Never) => None,
        },
    };
    let blocks = groups.iter().map(|group| &group.block).chain([block]);
    let of_files = |child: &&Child| matches!(child.form, ChildForm::Manifests | ChildForm::Helm);
    if let Some(child) = blocks.flat_map(|block| &block.children).find(of_files) {
        let message = format!("`{}` cannot be used in onDelete", child.form.key());
        let help = "its objects go with their CR anyway; to delete one in order, name it under `custom`";
        state.compiler.report(Diagnostic::new(Code::Unsupported, child.span, message).with_help(help));
        return compiled;
    }
    let mut unused: Vec<(&Child, &str)> = Vec::new();
    if !ordered {
        for (child, label) in labelled("onDelete", &block.children) {
            if child.form.key() == "jobs" {
                check_shorthand(state.compiler, child, &state.profiles);
                compiled
                    .jobs
                    .push(Declaration { outlives_cr: true, ..compile_declaration(state, child, label, 0) });
            } else {
                unused.push((
                    child,
                    "without `ordered: true`, onDelete only runs `jobs`; children go with their CR anyway",
                ));
            }
        }
        unused.extend(
            groups
                .iter()
                .flat_map(|group| &group.block.children)
                .map(|child| (child, "`groups` needs `ordered: true`")),
        );
    } else {
        if !groups.is_empty() {
            unused.extend(
                block
                    .children
                    .iter()
                    .map(|child| (child, "beside `groups`, only the groups are deleted in order")),
            );
        }
        let unconditional = model::Block { children: block.children.clone(), ..model::Block::default() };
        for group in
            groups.iter().map(|group| &group.block).chain(groups.is_empty().then_some(&unconditional))
        {
            let declarations = labelled("onDelete", &group.children)
                .map(|(child, label)| compile_declaration(state, child, label, 0))
                .collect();
            compiled.groups.push((state.compiler.conditions(&group.when, &group.or), declarations));
        }
    }
    for (child, why) in unused {
        state
            .compiler
            .report(Diagnostic::new(Code::NoEffect, child.span, "this entry has no effect").with_help(why));
    }
    for call in groups.iter().flat_map(|group| &group.block.external) {
        state.compiler.report(Diagnostic::new(
            Code::Unsupported,
            call.name.span,
            "a group cannot make calls: move this to `onDelete.external`",
        ));
    }
    compiled
}
