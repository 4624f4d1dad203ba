//! Keys of the format that this runtime does not implement, and keys that do nothing.

use crate::diagnostic::excerpt;
use crate::{Code, Diagnostic, Node, NodeKind, Span, Text};

const REMOVE: &str = "remove it";
const NO_GO_CODE: &str = "Go code cannot be loaded: use templates, `remote`, or a reconciler in Rust";
const NO_GATEWAY: &str = "remove it; CRs are written with `kubectl` or a GitOps tool, under Kubernetes' RBAC";
const WITH_CUSTOM: &str = "declare such objects under `custom`";

/// The blocks that list children.
const CHILD_LISTS: &str = "Block OnDelete DeleteGroup MotifResources MotifBlock";

/// Each row has names of blocks in the model, keys that they do not support, and what to do instead.
const UNSUPPORTED: &[(&str, &str, &str)] = &[
    (
        "Katalog",
        "notification",
        "emit an Event, and have an operator that observes it call your chat or pager",
    ),
    (
        "Katalog OperatorBox Reconcile",
        "providers",
        "declare the CRs of an operator for that service under `custom`",
    ),
    (
        "KomposerImports",
        "helm",
        "push the Katalog with `orkestra push`, and list it under `imports.registry`",
    ),
    ("Gateway", "api applyAPI webhooks clusters standalone", NO_GATEWAY),
    ("Entry", "serve idp", NO_GATEWAY),
    ("ApiTypes", "location", "remove it; the type is then handled as plain data"),
    ("OperatorBox Reconcile", "hooks constructor", NO_GO_CODE),
    (
        "OperatorBox Reconcile Runtime",
        "rollback rollBackOnError",
        "revert the CR where it is kept, such as in git; `runtime.rollout` stops a bad change to the Katalog",
    ),
    (
        "OperatorBox Reconcile Block OnDelete DeleteGroup",
        "git docker",
        "remove it, and do that work in a Job",
    ),
    (
        "Child",
        "autoscale",
        "it is for `deployments`, `statefulSets` and `replicaSets`; declare an `hpa` here",
    ),
];

/// Rows as in [`UNSUPPORTED`], for keys that occur in published Katalogs and have no effect.
const NO_EFFECT: &[(&str, &str, &str)] = &[
    (
        CHILD_LISTS,
        "daemonSets serviceMonitors podSecurityPolicies priorityClasses runtimeClasses podTemplates \
         priorityLevelConfigurations storageClasses storageLocations storagePools storageBackups \
         storageSnapshots storageVolumes",
        WITH_CUSTOM,
    ),
    (CHILD_LISTS, "volumes volumeMounts", "move it into the workload that needs it"),
    ("ApiTypes", "object objectList alias apiPath", REMOVE),
    ("Condition ValidationRule", "notify source", REMOVE),
    ("Watch", "index", REMOVE),
    ("Note", "shadow", "remove it; your own function always replaces a built-in one"),
    (
        "Entry OperatorBox Runtime",
        "autoscale",
        "an idle worker costs nothing, so set `reconcile.workers` to the most that you want; the default is 16",
    ),
    ("Queue", "behaviour", "the queue holds each CR at most once, so it never has to drop anything"),
    ("Queue", "shared", "each operator has its own queue, and they share the process's threads"),
    (
        "Gate",
        "eventAware",
        "changes that queue up share one reconcile, in which the sentinels of all of them are true",
    ),
    ("ExternalCall", "poolSize", "connections are pooled anyway; `reconcile.maxCalls` limits the calls"),
    ("Compatibility", "orkestra", "it names versions of the Go runtime"),
    ("PublishTests", "e2e intent", "`orkestra push` runs only `simulate.yaml`"),
    (
        "Signing",
        "expectedIdentities",
        "signatures are not checked; use `cosign verify` on the digest in the lock file",
    ),
    ("Conversion", "participant", REMOVE),
    ("Switch", "conversionWindow", REMOVE),
];

fn unsupported(what: &str, span: Span, help: &str) -> Diagnostic {
    Diagnostic::new(Code::Unsupported, span, format!("{what} is not supported")).with_help(help)
}

/// The error or warning for a key that the format has and the model does not.
pub(super) fn key(block: &str, key: &Text) -> Option<Diagnostic> {
    let block = block.split('.').next().unwrap_or_default();
    let has = |words: &str, wanted: &str| words.split(' ').any(|word| word == wanted);
    let help = |table: &[(&str, &str, &'static str)]| {
        table.iter().find(|(blocks, keys, _)| has(blocks, block) && has(keys, key)).map(|(.., help)| *help)
    };
    let no_effect =
        |help| Diagnostic::new(Code::NoEffect, key.span, format!("`{key}` has no effect")).with_help(help);
    help(UNSUPPORTED)
        .map(|help| unsupported(&format!("`{key}`"), key.span, help))
        .or_else(|| help(NO_EFFECT).map(no_effect))
}

/// Whether an unsupported key is `false` or empty. It then asks for the default behaviour, and is accepted.
pub(super) fn asks_for_nothing(value: &Node) -> bool {
    match &value.kind {
        NodeKind::Null => true,
        NodeKind::Scalar(scalar) => scalar.value == false,
        NodeKind::List(items) => items.is_empty(),
        NodeKind::Map(map) => map.is_empty(),
    }
}

/// The error for a value that the format has and this runtime does not implement.
pub(super) fn value(block: &str, key: &str, value: &Node) -> Option<Diagnostic> {
    let text = value.as_str()?;
    let help = match (block, key, text) {
        ("Entry", "mode", "typed") => "remove it; the type is then handled as plain data",
        ("ExternalCall", "protocol", "redis" | "postgres" | "mongo" | "grpc" | "kafka" | "nats" | "mqtt") => {
            "read its exporter's metrics with `protocol: prometheus`, call it over HTTP, or write a reconciler"
        }
        _ => return None,
    };
    Some(unsupported(&format!("`{key}: {}`", excerpt(text)), value.span, help))
}
