//! Compiles the keys for a typed or remote reconciler.

use std::time::Duration;

use orkestra_core::Reads;
use orkestra_core::operator::steps::{Reconciler, Remote};
use orkestra_katalog::model::{self, ExternalCall, Reconcile};
use orkestra_katalog::{Code, Diagnostic, Map, Node, Span};

use super::calls::compile_calls;
use crate::expr::Compiler;

const TIMEOUT: Duration = Duration::from_secs(30);

/// The user's reconciler, if the entry has one. `entry` is the position of the entry's name.
pub(super) fn compile_reconciler(
    compiler: &mut Compiler<'_>,
    reconcile: &Reconcile,
    entry: Span,
) -> Option<Reconciler> {
    if let (Some(remote), Some(true)) = (&reconcile.remote, reconcile.default) {
        compiler.report(Diagnostic::new(Code::Reconciler, remote.span, "`remote` needs `default: false`"));
    }
    if !reconcile.is_delegated() {
        if let Some(reads) = &reconcile.reads {
            let message = "`reconcile.reads` is for a reconciler of your own";
            let help = "set `default: false` beside it, or remove it: what templates read is known";
            compiler
                .report_if_complete(Diagnostic::new(Code::Reconciler, reads.span, message).with_help(help));
        }
        if let Some(span) =
            reconcile.args.keys().map(|key| key.span).chain(reconcile.timeout.map(|_| entry)).next()
        {
            let error = Diagnostic::new(
                Code::Reconciler,
                span,
                "`reconcile.args` and `reconcile.timeout` are for a reconciler of your own",
            );
            compiler.report_if_complete(error.with_help("set `default: false` beside them, or remove them"));
        }
        return None;
    }
    for block in [&reconcile.on_create, &reconcile.on_reconcile] {
        let first = block
            .children
            .iter()
            .map(|child| child.span)
            .chain(block.external.iter().map(|call| call.name.span))
            .next();
        if let Some(span) = first {
            let warning = Diagnostic::new(
                Code::NoEffect,
                span,
                "this block has no effect, because the entry's own reconciler decides",
            );
            compiler.report(warning.with_help("return these children from the reconciler"));
        }
    }
    let remote = reconcile.remote.as_ref();
    let args: Map<Node> = reconcile
        .args
        .iter()
        .chain(remote.iter().flat_map(|remote| &remote.args))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    let timeout =
        remote.and_then(|remote| remote.timeout).or(reconcile.timeout).map_or(TIMEOUT, |timeout| timeout.0);
    Some(Reconciler {
        args: compiler.tree(&Node::map(args, entry), false),
        timeout,
        remote: remote.and_then(|remote| compile_remote(compiler, remote, timeout)),
        span: remote.map_or(entry, |remote| remote.span),
    })
}

/// The fields of the CR that `reconcile.reads` declares.
pub(super) fn reconciler_reads(compiler: &mut Compiler<'_>, reconcile: &Reconcile) -> Reads {
    let Some(paths) = &reconcile.reads else { return Reads::whole() };
    let mut reads = Reads::identity();
    reads.merge(&Reads::of(&[&["metadata", "resourceVersion"], &["metadata", "deletionTimestamp"]]));
    for path in &paths.value {
        match Reads::dotted(path) {
            Some(more) => reads.merge(&more),
            None => {
                let message = format!("`{}` is not a path of keys with dots between them", path.value);
                let help = "write it as in `spec.ports.*.name`, where `*` stands for each element";
                compiler.report(Diagnostic::new(Code::Path, path.span, message).with_help(help));
            }
        }
    }
    reads
}

fn compile_remote(
    compiler: &mut Compiler<'_>,
    remote: &model::Remote,
    timeout: Duration,
) -> Option<Box<Remote>> {
    let text = |text: &str| orkestra_katalog::Text::new(text, remote.endpoint.span);
    let call = ExternalCall {
        name: text("to the remote reconciler"),
        url: remote.endpoint.clone(),
        method: Some(text("POST")),
        auth: remote.auth.clone(),
        timeout: Some(model::Duration(timeout)),
        ..ExternalCall::default()
    };
    let model::Payload { object, children } = &remote.payload;
    Some(Box::new(Remote {
        call: compile_calls(compiler, &[call]).pop()?,
        hidden_of_cr: object.exclude.iter().filter_map(|path| compiler.dotted(path)).collect(),
        hidden_of_children: children.exclude.iter().filter_map(|path| compiler.dotted(path)).collect(),
        sends_children: children.enabled != Some(false),
        sent_kinds: children.resources.iter().map(|kind| compiler.fixed(kind)).collect(),
    }))
}
