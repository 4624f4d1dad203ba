//! Compiles one declaration that makes children.

use std::collections::HashMap;
use std::sync::Arc;

use orkestra_core::expr::{Needs, Text, Tree};
use orkestra_core::operator::steps::{Declaration, DeclarationKind, Source, context_keys};
use orkestra_core::schema::{self, TypeRef};
use orkestra_core::{Reads, shorthand};
use orkestra_katalog::model::{self, Child, ChildForm};
use orkestra_katalog::shorthand::Shorthand;
use orkestra_katalog::{Code, Diagnostic, Node, NodeKind};
use orkestra_template::{Step, is_template};

use super::autoscale::{compile_autoscale, workload_reads};
use super::state::ChildCompiler;
use crate::expr::{Compiler, TypeCheckStep};
use crate::operator::delivery::handled_since;
use crate::operator::revision;
use crate::suggest::suggest;

/// The keys that decide which children a declaration has, and whether they are kept. They are hashed into its
/// revision.
const DELETION_KEYS: &[&str] = &[
    "when",
    "or",
    "forEach",
    "reconcile",
    "prune",
    "retain",
    "once",
    "rotateAfter",
    "apiVersion",
    "kind",
    "name",
    "namespace",
    "toNamespaces",
    "metadata.name",
    "metadata.namespace",
    "tls.create",
    "tls.secretName",
];

/// The same for a chart, where any value can decide which objects there are.
const CHART_DELETION_KEYS: &[&str] = &[
    "when",
    "or",
    "forEach",
    "reconcile",
    "prune",
    "retain",
    "releaseName",
    "namespace",
    "values",
    "skipHooks",
    "clusterKinds",
];

pub(super) fn compile_declaration(
    state: &mut ChildCompiler<'_, '_>,
    child: &Child,
    label: String,
    block: usize,
) -> Declaration {
    compile_part(state, child, label, block, None)
}

/// `chart_kind` is the kind that it takes from a chart, if it is an item of `helm`.
pub(super) fn compile_part(
    state: &mut ChildCompiler<'_, '_>,
    child: &Child,
    label: String,
    block: usize,
    chart_kind: Option<usize>,
) -> Declaration {
    let is_chart = chart_kind.is_some();
    let shorthand = match child.form {
        ChildForm::Shorthand(shorthand) => Some(shorthand),
        ChildForm::Custom | ChildForm::Manifests | ChildForm::Helm => None,
    };
    check_profiles(state, child, shorthand);
    let mut body = Body(child.body.clone());
    let kind_name = match shorthand {
        Some(shorthand) => Ok(TypeRef::new(shorthand.api_version(), shorthand.kind())),
        None => match [body.text(&["apiVersion"]), body.text(&["kind"])].map(Option::unwrap_or_default) {
            [api_version, kind] if is_template(&api_version) || is_template(&kind) => {
                Err([api_version, kind])
            }
            [api_version, kind] => Ok(TypeRef::new(api_version.value, kind.value)),
        },
    };
    let (type_ref, kind) = match chart_kind {
        Some(at) => (state.kinds[at].name.exact(), Ok(at)),
        None => (kind_name.as_ref().ok().cloned(), kind_name.map(|type_ref| state.kind((&type_ref).into()))),
    };
    let built_in = type_ref.as_ref().filter(|_| child.part.is_some()).and_then(schema::built_in);
    let keys = match &built_in {
        Some(kind) => context_keys(&kind.type_ref.kind),
        None => context_keys(shorthand.map_or("custom", Shorthand::kind)),
    };
    let (force, has_managed_kinds) =
        (state.reconcile.force_conflict, !state.reconcile.managed_resources.is_empty());
    let mut declaration = state.compiler.within(child.import, |compiler| {
        let start = compiler.reads.len();
        let metadata = |key| match key {
            "name" if is_chart => vec!["releaseName"],
            _ if is_chart || shorthand.is_some() => vec![key],
            _ => vec!["metadata", key],
        };
        let mut handles = None;
        let ((for_each, when, kind, name, namespace, to_namespaces), identity_needs) =
            compiler.tracking(|compiler| {
                let for_each = compiler.for_each(child.for_each.as_ref());
                handles = handled_since(compiler, start);
                let kind = kind.map_or_else(
                    |written| templated_kind(compiler, &written, has_managed_kinds),
                    DeclarationKind::Fixed,
                );
                let name = compiler.optional(body.text(&metadata("name")).as_ref());
                let namespace = compiler.optional(body.text(&metadata("namespace")).as_ref());
                let to_namespaces = shorthand
                    .and_then(|_| body.take(&["toNamespaces"]))
                    .map(|node| compiler.tree(&node, true));
                (for_each, compiler.conditions(&child.when, &child.or), kind, name, namespace, to_namespaces)
            });
        body.take(&["metadata", "namespaced"]);
        if is_chart {
            body = Body(body.take(&["values"]).unwrap_or_default());
        }
        let source =
            shorthand.and_then(Shorthand::source_key).and_then(|key| body.0.get(key)).and_then(Node::as_text);
        let source = source.map(|name| Source {
            name: compiler.text(&name),
            namespace: compiler.optional(body.text(&["fromNamespace"]).as_ref()),
        });
        let secret =
            |key| body.0.get(key).filter(|_| shorthand.is_some_and(|shorthand| shorthand.kind() == "Secret"));
        let certificate = secret("tls").map(|node| compiler.tree(node, true));
        let rotate_after = secret("rotateAfter").and_then(Node::as_text).map(|text| compiler.duration(&text));
        let once = secret("once")
            .and_then(Node::as_text)
            .is_some_and(|once| compiler.fixed(&once).eq_ignore_ascii_case("true"))
            || certificate.is_some()
            || rotate_after.is_some();
        // A `forEach` item that is named `child` hides `.child`.
        let is_hidden = compiler.bound.iter().any(|(key, _)| key == "child");
        // A hash of an input in a Secret would let a reader of labels guess a weak password.
        let is_secret = type_ref == Some(TypeRef::new("v1", "Secret"));
        let may_hash_body = is_chart || (child.recreate && !is_secret);
        compiler.type_check_steps.extend((!is_hidden).then_some(TypeCheckStep::Child(type_ref)));
        let mut deciding = compiler.reads_since(start);
        let body_start = compiler.reads.len();
        let overlay = shorthand.and_then(|_| body.take(&[shorthand::OVERLAY]));
        let mut tree = compiler.tree(&body.0, shorthand.is_some());
        if let (Some(overlay), Tree::Map(fields)) = (&overlay, &mut tree) {
            // It is part of a manifest, so its numbers keep their type.
            fields.push((shorthand::OVERLAY.into(), compiler.tree(overlay, false)));
        }
        if let (true, Tree::Map(fields)) = (child.keeps_data_keys, &mut tree) {
            fields.iter_mut().filter(|(key, _)| key == "data").for_each(|(_, data)| keep_keys(data));
        }
        if is_chart && child_reads_since(compiler, body_start).is_some() {
            let error = Diagnostic::new(Code::Chart, body.0.span, "`values` cannot read `.child`");
            compiler.report(error.with_help("they are for the whole release; read `.children` instead"));
        }
        let managed = !once && (block == 1 || child.reconcile);
        let autoscale =
            child.autoscale.as_ref().map(|autoscale| compile_autoscale(compiler, autoscale, managed));
        let adopt = compile_flag(compiler, child.adopt.as_ref());
        let keep_start = compiler.reads.len();
        let [prune, retain] = [&child.prune, &child.retain].map(|text| compile_flag(compiler, text.as_ref()));
        // A chart's own word on keeping an object is unknown once it no longer makes it.
        let evaluates_prune_policy =
            child.id.is_some() && !is_chart && depend_only_on_cr(compiler, [&prune, &retain], keep_start);
        let mut child_reads = child_reads_since(compiler, body_start);
        if autoscale.is_some() {
            child_reads.get_or_insert_default().merge(&workload_reads());
        }
        deciding.merge(&compiler.reads_since(if may_hash_body { body_start } else { keep_start }));
        let deletion_keys = if is_chart { CHART_DELETION_KEYS } else { DELETION_KEYS };
        let id = child.id.as_ref().map(|id| compiler.fixed(id)).filter(|_| child.part.is_none());
        Declaration {
            revision: revision::of_declaration(child, deletion_keys, block, &deciding, &state.inputs),
            content: match is_secret {
                true => Arc::default(),
                false => revision::of_content(child, &compiler.reads_since(start), &state.inputs),
            },
            makes_crs: false,
            label: id.clone().unwrap_or(label),
            id,
            keys: (child.has_status != Some(false)).then_some(keys),
            span: child.span,
            import: child.import,
            block,
            when,
            for_each,
            handles,
            kind,
            namespace,
            to_namespaces,
            name,
            identity_needs,
            follows_own_writes: revision::has_own_writes(&deciding),
            is_declared: true,
            shorthand,
            chart: None,
            body: tree,
            source,
            certificate,
            rotate_after,
            once,
            managed,
            outlives_cr: false,
            force: child.force_conflict.or(force).unwrap_or(true),
            recreate: child.recreate,
            writes_status: !is_chart && child.has_status != Some(false),
            sleep: child.sleep.map(|sleep| sleep.0),
            adopt,
            prune,
            retain,
            evaluates_prune_policy,
            shared: child.shared,
            child_reads,
            after: Vec::new(),
            ready_when: compile_ready_when(compiler, &child.ready_when),
            autoscale,
        }
    });
    let job = TypeRef::new("batch/v1", "Job");
    let is_job = matches!(declaration.kind, DeclarationKind::Fixed(at) if state.kinds.get(at).is_some_and(|kind| kind.name.may_mean(&job)));
    declaration.handles.take_if(|_| !is_job || is_chart);
    record_namespaces(state, &declaration);
    declaration
}

fn record_namespaces(state: &mut ChildCompiler<'_, '_>, declaration: &Declaration) {
    let has_dynamic_namespace =
        declaration.to_namespaces.is_some() || matches!(declaration.namespace, Some(Text::Template { .. }));
    for kind in
        state.kinds.iter_mut().enumerate().filter(|(at, _)| declaration.may_be(*at)).map(|(_, kind)| kind)
    {
        kind.has_dynamic_namespace |= has_dynamic_namespace;
        kind.namespaces.extend(
            declaration
                .namespace
                .iter()
                .filter_map(Text::literal)
                .filter(|name| !name.is_empty())
                .map(str::to_owned),
        );
    }
}

fn check_profiles(state: &mut ChildCompiler<'_, '_>, child: &Child, shorthand: Option<Shorthand>) {
    for (path, class) in shorthand.into_iter().flat_map(shorthand::profile_fields) {
        let written =
            path.split('.').try_fold(&child.body, |node, key| node.get(key)).and_then(Node::as_text);
        let known = shorthand::profile_names(class.key(), &state.profiles);
        if let Some(name) =
            written.filter(|name| !is_template(name) && !name.is_empty() && !known.contains(name))
        {
            let error = Diagnostic::new(
                Code::UnknownProfile,
                name.span,
                format!("`profiles.{}` has no `{}`", class.key(), name.value),
            );
            state.compiler.report_if_complete(suggest(error, &name, known.iter().map(String::as_str)));
        }
    }
}

fn templated_kind(
    compiler: &mut Compiler<'_>,
    [api_version, kind]: &[orkestra_katalog::Text; 2],
    has_managed_kinds: bool,
) -> DeclarationKind {
    if !has_managed_kinds {
        let span = if is_template(kind) { kind.span } else { api_version.span };
        let error = Diagnostic::new(
            Code::TemplatedKind,
            span,
            "the kinds of children must be known before the first pass",
        );
        compiler.report_if_complete(
            error.with_help("list each kind that this may give in `reconcile.managedResources`"),
        );
    }
    DeclarationKind::Templated { api_version: compiler.text(api_version), kind: compiler.text(kind) }
}

/// `true`, `false`, or a template that gives one.
fn compile_flag(compiler: &mut Compiler<'_>, text: Option<&orkestra_katalog::Text>) -> Option<Text> {
    let text = text?;
    if !is_template(text) && orkestra_core::expr::cast::boolean(text).is_none() {
        compiler.report(Diagnostic::new(
            Code::WrongType,
            text.span,
            format!("`{}` is not true, false or a template", text.value),
        ));
    }
    Some(compiler.text(text))
}

/// Whether at least one of these flags is a template, and none reads the item of a `forEach`. What the
/// functions that they call read is in `reads`, from `start` on.
fn depend_only_on_cr(compiler: &Compiler<'_>, flags: [&Option<Text>; 2], start: usize) -> bool {
    let reads = flags.into_iter().flatten().filter_map(|text| match text {
        Text::Template { template, .. } => Some(template.reads()),
        Text::Literal(_) => None,
    });
    let reads: Vec<_> = reads.collect();
    let direct = reads.iter().flatten().map(|read| &read.path);
    let mut paths = direct.chain(compiler.reads[start..].iter().map(|read| &read.path));
    let is_of_item = |path: &Vec<Step>| match path.first() {
        Some(Step::Key(root)) => compiler.bound.iter().any(|(key, _)| key == root),
        _ => !compiler.bound.is_empty(),
    };
    !reads.is_empty() && !paths.any(is_of_item)
}

/// The paths under `.child` that were read since `reads` had the length `start`.
fn child_reads_since(compiler: &Compiler<'_>, start: usize) -> Option<Reads> {
    let mut reads = None::<Reads>;
    for read in &compiler.reads[start..] {
        if let [Step::Key(root), path @ ..] = &read.path[..]
            && root == "child"
        {
            reads.get_or_insert_default().add(path);
        }
    }
    reads.filter(|_| !compiler.bound.iter().any(|(key, _)| key == "child"))
}

/// A child's `readyWhen`, in which `.child` is that child.
fn compile_ready_when(
    compiler: &mut Compiler<'_>,
    conditions: &model::Conditions,
) -> orkestra_core::expr::condition::Conditions {
    compiler.bound.push(("child".into(), Needs::CHILDREN));
    let (compiled, needs) = compiler.tracking(|compiler| compiler.conditions(conditions, &[]));
    if let Some(first) = conditions
        .first()
        .filter(|_| !needs.any_of(Needs::CHILDREN | Needs::CROSS | Needs::EXTERNAL | Needs::EVENTS))
    {
        let warning =
            Diagnostic::new(Code::ReadyWhen, first.span, "this `readyWhen` reads only the CR, not the child");
        compiler.report(warning.with_help("the child is `.child`, as in `field: child.status.phase`"));
    }
    compiled
}

/// Makes each value of `data`, a map or a list of `{key, value}`, empty instead of missing.
fn keep_keys(data: &mut Tree) {
    match data {
        Tree::List(pairs) => pairs.iter_mut().for_each(keep_keys),
        Tree::Map(declarations) => {
            for (_, value) in declarations {
                if let Tree::Text(text) = value {
                    *value = Tree::OrEmpty(text.clone());
                }
            }
        }
        _ => {}
    }
}

/// A declaration's body. The keys that the reconcile handles itself are removed from it as they are compiled.
struct Body(Node);

impl Body {
    fn take(&mut self, path: &[&str]) -> Option<Node> {
        let (last, parents) = path.split_last()?;
        let mut node = &mut self.0;
        for key in parents {
            let NodeKind::Map(map) = &mut node.kind else { return None };
            node = map.get_mut(*key)?;
        }
        let NodeKind::Map(map) = &mut node.kind else { return None };
        map.shift_remove(*last)
    }

    fn text(&mut self, path: &[&str]) -> Option<orkestra_katalog::Text> {
        self.take(path)?.as_text()
    }
}

/// Each child with a label that gives its position, such as `onCreate.jobs[0]`. That of a document of `manifests`
/// has its item's id or position and its kind, such as `app.Service`, and a number if the kind is repeated.
pub(super) fn labelled<'a>(block: &str, children: &'a [Child]) -> impl Iterator<Item = (&'a Child, String)> {
    let mut counts = HashMap::<_, usize>::new();
    let (mut item, mut kinds) = (String::new(), Vec::new());
    children.iter().map(move |child| {
        let key = if child.part.is_some() { ChildForm::Manifests.key() } else { child.form.key() };
        if child.part.is_none_or(|part| part == 0) {
            let count = counts.entry(key).or_default();
            (item, kinds) = (format!("{block}.{key}[{count}]"), Vec::new());
            *count += 1;
        }
        let Some(kind) = child.part.and(child.body.get("kind")).and_then(Node::as_str) else {
            return (child, item.clone());
        };
        let label = part_label(child, &item, kind, &kinds);
        kinds.push(kind);
        (child, label)
    })
}

/// The label of a part of the item with the label `item`. `earlier` has the kinds of the parts before it.
pub(super) fn part_label(child: &Child, item: &str, kind: &str, earlier: &[&str]) -> String {
    let item = child.id.as_ref().map_or(item, |id| id.as_str());
    match earlier.iter().filter(|other| **other == kind).count() {
        0 => format!("{item}.{kind}"),
        repeats => format!("{item}.{kind}[{repeats}]"),
    }
}
