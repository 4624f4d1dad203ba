//! Compiles the entries of `onCreate`, `onReconcile` and `onDelete`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use orkestra_katalog::model::{self, Child, ChildForm, ManagedResource, Reconcile, Timeout};
use orkestra_katalog::shorthand::Shorthand;
use orkestra_katalog::{Diagnostic, Node, NodeKind, Spanned};
use orkestra_template::is_template;
use serde_json::Value;

use super::expressions::Compiler;
use super::manifests::kind_named;
use super::{dependency_order, suggest};
use crate::expr::{Needs, Text, Tree};
use crate::schema::TypeRef;
use crate::steps::{Entry, EntryKind, Family, OnDelete, Source};
use crate::{ChildKind, KindName, Reads, shorthand};

const MAX_CHILDREN: u32 = 1000;
const DELETE_TIMEOUT: Duration = Duration::from_mins(5);

/// Compiles children, and gathers their kinds.
pub(super) struct Nursery<'a, 'c> {
    pub compiler: &'a mut Compiler<'c>,
    pub kinds: Vec<ChildKind>,
    reconcile: &'a Reconcile,
    profiles: Value,
}

impl<'a, 'c> Nursery<'a, 'c> {
    pub fn new(compiler: &'a mut Compiler<'c>, reconcile: &'a Reconcile, profiles: Value) -> Self {
        let mut nursery = Self { compiler, kinds: Vec::new(), reconcile, profiles };
        for resource in &reconcile.managed_resources {
            if let Some(name) = nursery.managed_kind(resource) {
                nursery.kind(name);
            }
        }
        nursery
    }

    fn managed_kind(&mut self, resource: &Spanned<ManagedResource>) -> Option<KindName> {
        let Some(name) = resource.kind.as_ref().or(resource.plural.as_ref()) else {
            self.compiler.report_dangling(Diagnostic::error(
                "managed-resource",
                resource.span,
                "this needs `kind` or `plural`",
            ));
            return None;
        };
        let name = self.compiler.fixed(name);
        let mut text =
            |text: &Option<orkestra_katalog::Text>| text.as_ref().map(|text| self.compiler.fixed(text));
        Some(match text(&resource.api_version) {
            Some(api_version) => (&TypeRef::new(api_version, name)).into(),
            None => kind_named(text(&resource.group), text(&resource.version), &name),
        })
    }

    fn kind(&mut self, name: KindName) -> usize {
        self.kinds.iter().position(|kind| kind.name == name).unwrap_or_else(|| {
            self.kinds.push(ChildKind {
                name,
                namespaces: BTreeSet::new(),
                roams: false,
                read_by_templates: Reads::default(),
            });
            self.kinds.len() - 1
        })
    }

    /// Compiles `onCreate` and `onReconcile`; [`link_family`] completes them.
    pub fn family(&mut self, max_children: Option<u32>) -> Family {
        let start = self.compiler.uses.len();
        let mut declared = Vec::new();
        let mut blocks = Vec::new();
        for (block, (key, source)) in
            [("onCreate", &self.reconcile.on_create), ("onReconcile", &self.reconcile.on_reconcile)]
                .into_iter()
                .enumerate()
        {
            let (conditions, needs) =
                self.compiler.tracking(|compiler| compiler.conditions(&source.when, &source.or));
            blocks.push(conditions);
            for (child, label) in labelled(key, &source.children) {
                let certificate = ingress_certificate(child).map(|secret| (secret, format!("{label}.tls")));
                for (child, label) in certificate.into_iter().chain([(child.clone(), label)]) {
                    let mut entry = self.entry(&child, label, block);
                    entry.identity_needs |= needs;
                    declared.push((child, entry));
                }
            }
        }
        let order = self.order(&mut declared);
        Family {
            blocks,
            entries: declared.into_iter().map(|(_, entry)| entry).collect(),
            order,
            reads: None,
            read_by_entries: self.compiler.reads_since(start).at("children").cloned(),
            slice_reads: None,
            max_children: max_children.unwrap_or(MAX_CHILDREN) as usize,
            profiles: Tree::Map(Vec::new()),
        }
    }

    /// Resolves each `after`, and sorts the entries by it.
    fn order(&mut self, declared: &mut [(Child, Entry)]) -> Vec<usize> {
        let ids: Vec<_> = declared.iter().map(|(child, _)| child.id.clone()).collect();
        let own_keys: Vec<_> = declared.iter().map(|(_, entry)| entry.keys.clone()).collect();
        for (at, (child, entry)) in declared.iter_mut().enumerate() {
            if let Some(id) = &child.id {
                let is_taken = |other: usize| {
                    let names_kind = own_keys[other]
                        .as_ref()
                        .is_some_and(|(one, many)| *many == id.value || (other != at && *one == id.value));
                    names_kind || (other < at && ids[other].as_ref() == Some(id))
                };
                if (0..ids.len()).any(is_taken) {
                    let message =
                        format!("`.children.{}` already means something else: choose another `id`", id.value);
                    self.compiler.report(Diagnostic::error("duplicate-name", id.span, message));
                }
            }
            for id in &child.after {
                match ids.iter().position(|known| known.as_ref() == Some(id)) {
                    Some(dependency) => entry.after.push(dependency),
                    None => {
                        let error = Diagnostic::error(
                            "undeclared",
                            id.span,
                            format!("no child has `id: {}`", id.value),
                        );
                        self.compiler.report_dangling(suggest(
                            error,
                            id,
                            ids.iter().flatten().map(|id| id.as_str()),
                        ));
                    }
                }
            }
        }
        let dependencies: Vec<_> = declared.iter().map(|(_, entry)| entry.after.clone()).collect();
        dependency_order(&dependencies).unwrap_or_else(|at| {
            let (child, entry) = &declared[at];
            let message =
                format!("`{}` comes `after` itself, through the children that it names", entry.label);
            self.compiler.report(Diagnostic::error(
                "cycle",
                child.after.first().map_or(child.span, |id| id.span),
                message,
            ));
            Vec::new()
        })
    }

    pub fn on_delete(&mut self) -> OnDelete {
        let model::OnDelete { ordered, groups, timeout, block } = &self.reconcile.on_delete;
        let mut compiled = OnDelete {
            when: self.compiler.conditions(&block.when, &block.or),
            calls: self.compiler.calls(&block.external),
            jobs: Vec::new(),
            groups: Vec::new(),
            timeout: match timeout {
                None => Some(DELETE_TIMEOUT),
                Some(Timeout::After(timeout)) => Some(timeout.0),
                Some(Timeout::Never) => None,
            },
        };
        let mut unused: Vec<(&Child, &str)> = Vec::new();
        if !ordered {
            for (child, label) in labelled("onDelete", &block.children) {
                if child.form.key() == "jobs" {
                    compiled.jobs.push(Entry { outlives_cr: true, ..self.entry(child, label, 0) });
                } else {
                    unused.push((child, "without `ordered: true`, onDelete only runs `jobs`; children go with their CR anyway"));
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
                let entries = labelled("onDelete", &group.children)
                    .map(|(child, label)| self.entry(child, label, 0))
                    .collect();
                compiled.groups.push((self.compiler.conditions(&group.when, &group.or), entries));
            }
        }
        for (child, why) in unused {
            self.compiler.report(
                Diagnostic::warning("no-effect", child.span, "this entry has no effect").with_help(why),
            );
        }
        for call in groups.iter().flat_map(|group| &group.block.external) {
            self.compiler.report(Diagnostic::error(
                "unsupported",
                call.name.span,
                "a group cannot make calls: move this to `onDelete.external`",
            ));
        }
        compiled
    }

    fn entry(&mut self, child: &Child, label: String, block: usize) -> Entry {
        let shorthand = match child.form {
            ChildForm::Shorthand(shorthand) => Some(shorthand),
            ChildForm::Custom => None,
        };
        self.check_profiles(child, shorthand);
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
        let kind = kind_name.map(|type_ref| self.kind((&type_ref).into()));
        let (force, has_managed_kinds) =
            (self.reconcile.force_conflict, !self.reconcile.managed_resources.is_empty());
        let entry = self.compiler.within(child.import, |compiler| {
            let metadata = |key| if shorthand.is_some() { vec![key] } else { vec!["metadata", key] };
            let ((for_each, when, kind, name, namespace, to_namespaces), identity_needs) =
                compiler.tracking(|compiler| {
                    let for_each = compiler.for_each(child.for_each.as_ref());
                    let kind = kind.map_or_else(
                        |written| compiler.templated_kind(&written, has_managed_kinds),
                        EntryKind::Fixed,
                    );
                    let name = compiler.optional(body.text(&metadata("name")).as_ref());
                    let namespace = compiler.optional(body.text(&metadata("namespace")).as_ref());
                    let to_namespaces = shorthand
                        .and_then(|_| body.take(&["toNamespaces"]))
                        .map(|node| compiler.tree(&node, true));
                    (
                        for_each,
                        compiler.conditions(&child.when, &child.or),
                        kind,
                        name,
                        namespace,
                        to_namespaces,
                    )
                });
            body.take(&["metadata", "namespaced"]);
            let source = shorthand
                .and_then(Shorthand::source_key)
                .and_then(|key| body.0.get(key))
                .and_then(Node::as_text);
            let source = source.map(|name| Source {
                name: compiler.text(&name),
                namespace: compiler.optional(body.text(&["fromNamespace"]).as_ref()),
            });
            let secret = |key| {
                body.0.get(key).filter(|_| shorthand.is_some_and(|shorthand| shorthand.kind() == "Secret"))
            };
            let certificate = secret("tls").map(|node| compiler.tree(node, true));
            let rotate_after =
                secret("rotateAfter").and_then(Node::as_text).map(|text| compiler.duration(&text));
            let once = secret("once")
                .and_then(Node::as_text)
                .is_some_and(|once| compiler.fixed(&once).eq_ignore_ascii_case("true"))
                || certificate.is_some()
                || rotate_after.is_some();
            Entry {
                label: child.id.as_ref().map_or(label, |id| id.value.clone()),
                id: child.id.as_ref().map(|id| compiler.fixed(id)),
                keys: (child.has_status != Some(false)).then(|| context_keys(shorthand)),
                span: child.span,
                import: child.import,
                block,
                when,
                for_each,
                kind,
                namespace,
                to_namespaces,
                name,
                identity_needs,
                shorthand,
                body: compiler.tree(&body.0, shorthand.is_some()),
                source,
                certificate,
                rotate_after,
                once,
                managed: !once && (block == 1 || child.reconcile),
                outlives_cr: false,
                force: child.force_conflict.or(force).unwrap_or(true),
                recreate: child.recreate,
                writes_status: child.has_status != Some(false),
                sleep: child.sleep.map(|sleep| sleep.0),
                adopt: compiler.switch(child.adopt.as_ref()),
                prune: compiler.switch(child.prune.as_ref()),
                retain: compiler.switch(child.retain.as_ref()),
                after: Vec::new(),
                ready_when: compiler.ready_when(&child.ready_when),
            }
        });
        self.note_namespaces(&entry);
        entry
    }

    fn note_namespaces(&mut self, entry: &Entry) {
        let roams = entry.to_namespaces.is_some() || matches!(entry.namespace, Some(Text::Template { .. }));
        for kind in
            self.kinds.iter_mut().enumerate().filter(|(at, _)| entry.may_be(*at)).map(|(_, kind)| kind)
        {
            kind.roams |= roams;
            kind.namespaces.extend(
                entry
                    .namespace
                    .iter()
                    .filter_map(Text::literal)
                    .filter(|name| !name.is_empty())
                    .map(str::to_owned),
            );
        }
    }

    fn check_profiles(&mut self, child: &Child, shorthand: Option<Shorthand>) {
        for (path, class) in shorthand.into_iter().flat_map(shorthand::profile_fields) {
            let written =
                path.split('.').try_fold(&child.body, |node, key| node.get(key)).and_then(Node::as_text);
            let known = shorthand::profile_names(class.key(), &self.profiles);
            if let Some(name) =
                written.filter(|name| !is_template(name) && !name.is_empty() && !known.contains(name))
            {
                let error = Diagnostic::error(
                    "unknown-profile",
                    name.span,
                    format!("`profiles.{}` has no `{}`", class.key(), name.value),
                );
                self.compiler.report_dangling(suggest(error, &name, known.iter().map(String::as_str)));
            }
        }
    }
}

impl Compiler<'_> {
    fn templated_kind(
        &mut self,
        [api_version, kind]: &[orkestra_katalog::Text; 2],
        has_managed_kinds: bool,
    ) -> EntryKind {
        if !has_managed_kinds {
            let span = if is_template(kind) { kind.span } else { api_version.span };
            let error = Diagnostic::error(
                "templated-kind",
                span,
                "the kinds of children must be known before the first pass",
            );
            self.report_dangling(
                error.with_help("list each kind that this may give in `reconcile.managedResources`"),
            );
        }
        EntryKind::Templated { api_version: self.text(api_version), kind: self.text(kind) }
    }

    /// `true`, `false`, or a template that gives one.
    fn switch(&mut self, text: Option<&orkestra_katalog::Text>) -> Option<Text> {
        let text = text?;
        if !is_template(text) && crate::cast::boolean(text).is_none() {
            self.report(Diagnostic::error(
                "wrong-type",
                text.span,
                format!("`{}` is not true, false or a template", text.value),
            ));
        }
        Some(self.text(text))
    }

    /// A child's `readyWhen`, in which `.child` is that child.
    fn ready_when(&mut self, conditions: &model::Conditions) -> crate::condition::Conditions {
        self.bound.push(("child".into(), Needs::CHILDREN));
        let (compiled, needs) = self.tracking(|compiler| compiler.conditions(conditions, &[]));
        if let Some(first) = conditions
            .first()
            .filter(|_| !needs.any_of(Needs::CHILDREN | Needs::CROSS | Needs::EXTERNAL | Needs::EVENTS))
        {
            let warning = Diagnostic::warning(
                "ready-when",
                first.span,
                "this `readyWhen` reads only the CR, not the child",
            );
            self.report(warning.with_help("the child is `.child`, as in `field: child.status.phase`"));
        }
        compiled
    }
}

/// Tells the family and its kinds what is read of `.children`, once all else is compiled.
pub(super) fn link_family(family: &mut Family, kinds: &mut [ChildKind], reads: &Reads) {
    family.reads = reads.at("children").cloned();
    let children = family.reads.clone().unwrap_or_default();
    let mut slices = children.at("endpointslice").cloned();
    if let Some(many) = children.at("endpointslices") {
        slices.get_or_insert_default().merge(&many.under_any());
    }
    family.slice_reads = slices.filter(|_| !children.is_whole()).map(Arc::new);
    for entry in &family.entries {
        // What `readyWhen` reads of `.child` is not followed.
        let mut read = if entry.ready_when.is_empty() { Reads::default() } else { Reads::whole() };
        let singular = entry
            .keys
            .iter()
            .map(|(one, _)| &**one)
            .chain(entry.id.as_deref().filter(|_| !entry.is_repeated()));
        let plural = entry
            .keys
            .iter()
            .map(|(_, many)| &**many)
            .chain(entry.id.as_deref().filter(|_| entry.is_repeated()));
        singular.filter_map(|key| children.at(key)).for_each(|one| read.merge(one));
        plural.filter_map(|key| children.at(key)).for_each(|many| read.merge(&many.under_any()));
        for (_, kind) in kinds.iter_mut().enumerate().filter(|(at, _)| entry.may_be(*at)) {
            kind.read_by_templates.merge(&read);
        }
    }
}

/// Each child with its place in its block, such as `onCreate.jobs[0]`.
fn labelled<'a>(block: &str, children: &'a [Child]) -> impl Iterator<Item = (&'a Child, String)> {
    let of_one_form =
        children.chunk_by(|a, b| a.form == b.form).flat_map(|children| children.iter().enumerate());
    of_one_form.map(move |(at, child)| (child, format!("{block}.{}[{at}]", child.form.key())))
}

/// The singular and plural keys of a form in `.children`.
fn context_keys(shorthand: Option<Shorthand>) -> (String, String) {
    let kind = shorthand.map_or("custom", Shorthand::kind).to_lowercase();
    match kind.as_str() {
        "ingress" => (kind, "ingresses".into()),
        "networkpolicy" => (kind, "networkpolicies".into()),
        "persistentvolumeclaim" => ("pvc".into(), kind + "s"),
        "persistentvolume" => ("pv".into(), kind + "s"),
        "horizontalpodautoscaler" => ("hpa".into(), "hpas".into()),
        "poddisruptionbudget" => ("pdb".into(), "pdbs".into()),
        _ => (kind.clone(), kind + "s"),
    }
}

/// The Secret that an Ingress with `tls.create` asks for, as an entry of its own.
fn ingress_certificate(ingress: &Child) -> Option<Child> {
    let tls = ingress.body.get("tls").filter(|_| ingress.form.key() == "ingresses")?;
    let create = tls
        .get("create")
        .and_then(Node::as_text)
        .filter(|create| crate::cast::boolean(create) != Some(false))?;
    let span = tls.span;
    let map = |entries: Vec<(&str, Option<Node>)>| {
        Node::map(
            entries
                .into_iter()
                .filter_map(|(key, node)| Some((orkestra_katalog::Text::new(key, span), node?)))
                .collect(),
            span,
        )
    };
    let hosts =
        tls.get("hosts").cloned().or_else(|| Some(Node::list(vec![ingress.body.get("host")?.clone()], span)));
    let body = map(vec![
        (
            "name",
            tls.get("secretName").cloned().or_else(|| Some(Node::string("{{ $.metadata.name }}-tls", span))),
        ),
        ("namespace", ingress.body.get("namespace").cloned()),
        ("tls", Some(map(vec![("dnsNames", hosts), ("validFor", tls.get("validFor").cloned())]))),
    ]);
    let mut when = ingress.when.clone();
    if is_template(&create) {
        let equals = Some(orkestra_katalog::Text::new("true", create.span));
        when.push(Spanned::new(
            model::Condition { field: Some(create), equals, ..model::Condition::default() },
            span,
        ));
    }
    let form = ChildForm::Shorthand(Shorthand::from_key("secrets")?);
    let Child { or, for_each, import, .. } = ingress.clone();
    Some(Child { span, form, body, when, or, for_each, import, has_status: Some(false), ..Child::default() })
}

/// An entry's body, from which the keys that the pass handles itself are taken.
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
