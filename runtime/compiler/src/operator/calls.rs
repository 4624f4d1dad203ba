//! Compiles `external`.

use std::time::Duration;

use orkestra_core::Backoff;
use orkestra_core::expr::Text;
use orkestra_core::operator::steps::{Call, Credential};
use orkestra_katalog::model::{Auth, ExternalCall, Protocol};
use orkestra_katalog::{Code, Diagnostic, Spanned};

use super::delivery::handled_since;
use super::tuning::backoff;
use crate::expr::Compiler;

const TIMEOUT: Duration = Duration::from_secs(10);
const RETRY: Backoff = Backoff {
    max_attempts: Some(3),
    ..Backoff::doubling(Duration::from_millis(500), Duration::from_secs(30))
};

/// Compiles the calls of a gate or of `onDelete`, none of which handles a pending Event.
pub(super) fn compile_calls(compiler: &mut Compiler<'_>, calls: &[ExternalCall]) -> Vec<Call> {
    compile_reconcile_calls(compiler, calls).into_iter().map(|call| Call { handles: None, ..call }).collect()
}

pub(super) fn compile_reconcile_calls(compiler: &mut Compiler<'_>, calls: &[ExternalCall]) -> Vec<Call> {
    check_call_names(compiler, calls);
    for call in calls.iter().filter(|call| !call.fires.in_reconcile()) {
        let message =
            "this would never run: it has `fires.reconcile: false`, and only a reconcile makes these calls";
        let help = "remove `fires`, or move the call under `validation` or `mutation`";
        compiler.report(Diagnostic::new(Code::WebhookOnly, call.name.span, message).with_help(help));
    }
    calls.iter().map(|call| compiler.within(call.import, |compiler| compile_call(compiler, call))).collect()
}

pub(super) fn check_call_names(compiler: &mut Compiler<'_>, calls: &[ExternalCall]) {
    for (at, call) in calls.iter().enumerate() {
        if calls[..at].iter().any(|earlier| earlier.name == call.name) {
            let message = format!("two calls are named `{}`", call.name.value);
            compiler.report_if_complete(
                Diagnostic::new(Code::DuplicateName, call.name.span, message)
                    .with_help("give one another `name`"),
            );
        }
    }
}

pub(super) fn compile_call(compiler: &mut Compiler<'_>, call: &ExternalCall) -> Call {
    check_url(compiler, &call.url);
    compile_call_to(compiler, call)
}

pub(super) fn check_url(compiler: &mut Compiler<'_>, url: &orkestra_katalog::Text) {
    if !orkestra_template::is_template(url)
        && let Err(problem) = orkestra_core::reconcile::parse_url(url)
    {
        compiler.report_if_complete(
            Diagnostic::new(Code::Url, url.span, problem).with_help("write it as `https://host/path`"),
        );
    }
}

/// As [`compile_call`], for a URL that cannot be checked yet.
pub(super) fn compile_call_to(compiler: &mut Compiler<'_>, call: &ExternalCall) -> Call {
    let start = compiler.reads.len();
    let for_each = compiler.for_each(call.for_each.as_ref());
    let per_event = compiler.reads[start..].iter().any(|read| read.pending_of().is_some());
    let handles = handled_since(compiler, start);
    let url = compiler.text(&call.url);
    let token = call
        .token
        .as_ref()
        .map(|token| ("Authorization".to_owned(), Credential::Token(compiler.text(token))));
    if let (Some(token), Some(_)) = (&call.token, &call.auth) {
        compiler.report(Diagnostic::new(Code::Auth, token.span, "give `auth` or `token`, not both"));
    }
    Call {
        name: compiler.fixed(&call.name),
        when: compiler.conditions(&call.when, &call.or),
        for_each,
        per_event,
        handles,
        method: compiler.optional(call.method.as_ref()).unwrap_or(Text::Literal("GET".into())),
        trusted_start: url.is_untrusted().then(|| trusted_start(compiler, &call.url)),
        url,
        variables_in: None,
        query: compile_query(compiler, call),
        headers: compiler.pairs(&call.headers),
        body: compiler.optional(call.body.as_ref()),
        auth: call.auth.as_ref().and_then(|auth| compile_auth(compiler, auth)).or(token),
        timeout: call.timeout.map_or(TIMEOUT, |timeout| timeout.0),
        expected_status: call.expected_status.iter().map(|text| expected_status(compiler, text)).collect(),
        discard_body: call.discard_body,
        continue_on_error: call.continue_on_error,
        cache_for: call.cache_for.as_ref().map(|text| compiler.duration(text)),
        retry: call.retry_backoff.as_ref().map(|given| backoff(given, RETRY)),
        sleep: call.sleep.map(|sleep| sleep.0),
        import: call.import,
    }
}

fn compile_query(compiler: &mut Compiler<'_>, call: &ExternalCall) -> Option<Text> {
    let error = |span, message: &str| Diagnostic::new(Code::BadValue, span, message);
    match (call.protocol, &call.query) {
        (Protocol::Http, None) => {}
        (Protocol::Http, Some(query)) => {
            let help = "set that beside it, or put the query into `url`";
            compiler.report_if_complete(
                error(query.span, "`query` needs `protocol: prometheus`").with_help(help),
            );
        }
        (Protocol::Prometheus, None) => {
            let missing =
                Diagnostic::new(Code::MissingKey, call.name.span, "a call to Prometheus needs a `query`");
            compiler.report_if_complete(missing);
        }
        (Protocol::Prometheus, Some(_)) => {
            let of_http = call
                .method
                .iter()
                .chain(&call.body)
                .chain(call.expected_status.first())
                .map(|text| text.span);
            for span in of_http.chain(call.discard_body.then_some(call.name.span)) {
                let message =
                    "a call to Prometheus has no `method`, `body`, `expectedStatus` or `discardBody`";
                compiler.report(error(span, message).with_help("remove it"));
            }
        }
    }
    compiler.optional(call.query.as_ref())
}

fn expected_status(compiler: &mut Compiler<'_>, text: &orkestra_katalog::Text) -> Text {
    if !orkestra_template::is_template(text)
        && let Err(problem) = orkestra_core::reconcile::parse_status(text)
    {
        compiler.report(
            Diagnostic::new(Code::BadValue, text.span, problem)
                .with_help("write a status such as `200`, a list such as `[200, 204]`, or a template"),
        );
    }
    compiler.text(text)
}

/// The longest prefix of a URL's template that parses and reads nothing untrusted.
fn trusted_start(compiler: &mut Compiler<'_>, url: &orkestra_katalog::Text) -> Text {
    const MAX_ACTIONS: usize = 32;
    let (mut longest, steps) = (Text::Literal(String::new()), compiler.type_check_steps.len());
    for (end, _) in url.match_indices("{{").take(MAX_ACTIONS) {
        if compiler.try_parse(&url[..end]).is_ok() {
            let start = compiler.text(&orkestra_katalog::Text::new(&url[..end], url.span));
            if start.is_untrusted() {
                break;
            }
            longest = start;
        }
    }
    // The prefixes need no type check, because the whole URL has one.
    compiler.type_check_steps.truncate(steps);
    longest
}

fn compile_auth(compiler: &mut Compiler<'_>, auth: &Spanned<Auth>) -> Option<(String, Credential)> {
    let credential = match (&auth.secret_ref, &auth.env) {
        (Some(secret), None) => Credential::Secret {
            name: compiler.text(&secret.name),
            namespace: compiler.optional(secret.namespace.as_ref()),
            key: compiler.fixed(&secret.key),
        },
        (None, Some(variable)) => Credential::Variable(compiler.fixed(variable)),
        _ => {
            compiler.report_if_complete(Diagnostic::new(
                Code::Auth,
                auth.span,
                "`auth` needs either `secretRef` or `env`",
            ));
            return None;
        }
    };
    Some((
        auth.header.as_ref().map_or_else(|| "Authorization".to_owned(), |header| compiler.fixed(header)),
        credential,
    ))
}
