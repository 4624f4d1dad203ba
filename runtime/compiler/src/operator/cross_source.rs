//! Compiles the `source` of a `cross` read into an HTTP call.

use std::time::Duration;

use orkestra_core::operator::steps::{Call, CrossSource};
use orkestra_katalog::model::{self, Auth, ExternalCall, SourceProtocol, Strategy};
use orkestra_katalog::{Code, Diagnostic, Spanned, Text};

use super::calls::{check_url, compile_call_to};
use crate::expr::Compiler;
use crate::resolve::Entries;

const TIMEOUT: Duration = Duration::from_secs(5);
const CACHE_FOR: &str = "30s";

/// The `source` of a read, unless it is about a CR that an entry of this runtime has.
pub(super) fn source_in_use<'a>(
    cross: &'a model::Cross,
    entries: Entries<'_>,
) -> Option<&'a Spanned<model::CrossSource>> {
    let is_local = entries.enabled.iter().any(|other| cross.crd.as_ref() == Some(other.name));
    cross
        .source
        .as_ref()
        .filter(|source| !is_local || source.protocol.is_some_and(|it| it != SourceProtocol::Cr))
}

pub(super) fn compile_source(
    compiler: &mut Compiler<'_>,
    cross: &model::Cross,
    source: &Spanned<model::CrossSource>,
) -> Option<Box<CrossSource>> {
    let asked = source.protocol.unwrap_or(SourceProtocol::Cr);
    let (url, entry) = match target(cross, source) {
        Ok(target) => target,
        Err(problem) => {
            compiler.report_if_complete(Diagnostic::new(Code::Cross, source.span, problem));
            return None;
        }
    };
    let text = |text: &str| Text::new(text, source.span);
    let auth = source.auth.as_ref();
    let secret = auth.filter(|auth| auth.secret_ref.is_some() || auth.token.is_none());
    // The Go runtime answers 503 for an operator that is not healthy.
    let statuses = ["200", "404"].into_iter().chain((asked == SourceProtocol::Health).then_some("503"));
    let call = ExternalCall {
        name: text("to its source"),
        url: url.clone(),
        token: auth.and_then(|auth| auth.token.clone()),
        auth: secret.map(|auth| {
            Spanned::new(Auth { secret_ref: auth.secret_ref.clone(), ..Auth::default() }, auth.span)
        }),
        timeout: Some(model::Duration(TIMEOUT)),
        expected_status: statuses.map(text).collect(),
        cache_for: source.cache_for.clone().or_else(|| Some(text(CACHE_FOR))),
        ..ExternalCall::default()
    };
    let variables_in =
        url.split("{{").next().map(str::trim).filter(|start| start.contains('$')).map(str::to_owned);
    if variables_in.is_none() {
        check_url(compiler, url);
    }
    let call = Call { variables_in, handles: None, ..compile_call_to(compiler, &call) };
    Some(Box::new(CrossSource { call, asks: entry.map(|entry| (compiler.fixed(entry), asked)) }))
}

/// The URL and, if that is a runtime's, the name of the entry there.
fn target<'a>(
    cross: &'a model::Cross,
    source: &'a model::CrossSource,
) -> Result<(&'a Text, Option<&'a Text>), &'static str> {
    let selector = &cross.selector;
    let has_labels = !selector.match_labels.is_empty()
        || !selector.match_expressions.is_empty()
        || selector.label_selector.is_some();
    if has_labels || cross.strategy.or(selector.strategy) == Some(Strategy::All) {
        return Err("a `source` gives one object by its name, and cannot list or select by labels");
    }
    if cross.kind.is_some() || !cross.label_selector.is_empty() {
        return Err("with `source`, name what to read by `crd`, or only by `as`");
    }
    match (&source.endpoint, &source.host, &cross.crd) {
        (Some(endpoint), ..) => Ok((endpoint, None)),
        (None, Some(host), Some(entry)) => Ok((host, Some(entry))),
        (None, Some(_), None) => Err("`host` needs `crd`, the name of the entry in that runtime"),
        (None, None, _) => Err("a `source` needs `endpoint` or `host`"),
    }
}
