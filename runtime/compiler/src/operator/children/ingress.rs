//! The certificate of an Ingress.

use orkestra_katalog::model::{self, Child, ChildForm};
use orkestra_katalog::shorthand::Shorthand;
use orkestra_katalog::{Node, Spanned};
use orkestra_template::is_template;

/// The Secret that an Ingress with `tls.create` asks for, as a declaration of its own.
pub(super) fn ingress_certificate(ingress: &Child) -> Option<Child> {
    let tls =
        ingress.body.get("tls").filter(|_| ingress.form == ChildForm::Shorthand(Shorthand::Ingresses))?;
    let create = tls
        .get("create")
        .and_then(Node::as_text)
        .filter(|create| orkestra_core::expr::cast::boolean(create) != Some(false))?;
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
    let form = ChildForm::Shorthand(Shorthand::Secrets);
    let Child { or, for_each, import, folded, .. } = ingress.clone();
    Some(Child {
        span,
        form,
        body,
        folded,
        when,
        or,
        for_each,
        import,
        has_status: Some(false),
        ..Child::default()
    })
}
