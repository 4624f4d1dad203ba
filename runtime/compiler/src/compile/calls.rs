//! Compiles `external`.

use std::time::Duration;

use orkestra_core::Backoff;
use orkestra_core::expr::Text;
use orkestra_core::operator::steps::{Call, Credential};
use orkestra_katalog::model::{Auth, ExternalCall};
use orkestra_katalog::{Code, Diagnostic, Spanned};
use orkestra_template::Step;

use super::expressions::{Compiler, Use};
use super::tuning::backoff;

const TIMEOUT: Duration = Duration::from_secs(10);
const RETRY: Backoff = Backoff {
    max_attempts: Some(3),
    ..Backoff::doubling(Duration::from_millis(500), Duration::from_secs(30))
};

impl Compiler<'_> {
    pub fn calls(&mut self, calls: &[ExternalCall]) -> Vec<Call> {
        let mut compiled = Vec::new();
        for (at, call) in calls.iter().enumerate() {
            if calls[..at].iter().any(|earlier| earlier.name == call.name) {
                let message = format!("two calls are named `{}`", call.name.value);
                self.report_dangling(
                    Diagnostic::new(Code::DuplicateName, call.name.span, message)
                        .with_help("give one another `name`"),
                );
            }
            if call.fires.in_reconcile() {
                compiled.push(self.within(call.import, |compiler| compiler.call(call)));
            } else {
                self.report(super::admission::webhook_only(call.name.span));
            }
        }
        compiled
    }

    fn call(&mut self, call: &ExternalCall) -> Call {
        let start = self.uses.len();
        let for_each = self.for_each(call.for_each.as_ref());
        let per_event = self.uses[start..].iter().any(|read| pending_of(read).is_some());
        let url = self.text(&call.url);
        if let Some(Err(problem)) =
            url.literal().filter(|url| !url.contains("{{")).map(orkestra_core::reconcile::parse_url)
        {
            self.report_dangling(
                Diagnostic::new(Code::Url, call.url.span, problem)
                    .with_help("write it as `https://host/path`"),
            );
        }
        let token = call
            .token
            .as_ref()
            .map(|token| ("Authorization".to_owned(), Credential::Token(self.text(token))));
        if let (Some(token), Some(_)) = (&call.token, &call.auth) {
            self.report(Diagnostic::new(Code::Auth, token.span, "give `auth` or `token`, not both"));
        }
        Call {
            name: self.fixed(&call.name),
            when: self.conditions(&call.when, &call.or),
            for_each,
            per_event,
            method: self.optional(call.method.as_ref()).unwrap_or(Text::Literal("GET".into())),
            trusted_start: url.is_untrusted().then(|| self.trusted_start(&call.url)),
            url,
            headers: self.pairs(&call.headers),
            body: self.optional(call.body.as_ref()),
            auth: call.auth.as_ref().and_then(|auth| self.auth(auth)).or(token),
            timeout: call.timeout.map_or(TIMEOUT, |timeout| timeout.0),
            expected_status: call.expected_status.iter().map(|text| self.expected_status(text)).collect(),
            discard_body: call.discard_body,
            continue_on_error: call.continue_on_error,
            cache_for: call.cache_for.as_ref().map(|text| self.duration(text)),
            retry: call.retry_backoff.as_ref().map(|given| backoff(given, RETRY)),
            sleep: call.sleep.map(|sleep| sleep.0),
            import: call.import,
        }
    }

    fn expected_status(&mut self, text: &orkestra_katalog::Text) -> Text {
        if !orkestra_template::is_template(text)
            && let Err(problem) = orkestra_core::reconcile::parse_status(text)
        {
            self.report(
                Diagnostic::new(Code::BadValue, text.span, problem)
                    .with_help("write a status such as `200`, a list such as `[200, 204]`, or a template"),
            );
        }
        self.text(text)
    }

    /// A duration, or a template that gives one.
    pub fn duration(&mut self, text: &orkestra_katalog::Text) -> Text {
        if !orkestra_template::is_template(text)
            && !text.is_empty()
            && let Err(problem) = orkestra_katalog::parse_duration(text)
        {
            self.report(
                Diagnostic::new(Code::Duration, text.span, problem)
                    .with_help("write a duration such as `30s`, `1h30m` or `7d`"),
            );
        }
        self.text(text)
    }

    /// The longest start of a URL's template that is whole and reads nothing untrusted.
    fn trusted_start(&mut self, url: &orkestra_katalog::Text) -> Text {
        const MOST_ACTIONS: usize = 32;
        let (mut longest, sites) = (Text::Literal(String::new()), self.sites.len());
        for (end, _) in url.match_indices("{{").take(MOST_ACTIONS) {
            if self.try_parse(&url[..end]).is_ok() {
                let start = self.text(&orkestra_katalog::Text::new(&url[..end], url.span));
                if start.is_untrusted() {
                    break;
                }
                longest = start;
            }
        }
        // The whole URL is checked already.
        self.sites.truncate(sites);
        longest
    }

    fn auth(&mut self, auth: &Spanned<Auth>) -> Option<(String, Credential)> {
        let credential = match (&auth.secret_ref, &auth.env) {
            (Some(secret), None) => Credential::Secret {
                name: self.text(&secret.name),
                namespace: self.optional(secret.namespace.as_ref()),
                key: self.fixed(&secret.key),
            },
            (None, Some(variable)) => Credential::Variable(self.fixed(variable)),
            _ => {
                self.report_dangling(Diagnostic::new(
                    Code::Auth,
                    auth.span,
                    "`auth` needs either `secretRef` or `env`",
                ));
                return None;
            }
        };
        Some((
            auth.header.as_ref().map_or_else(|| "Authorization".to_owned(), |header| self.fixed(header)),
            credential,
        ))
    }
}

/// The subscription whose `pending` this is a read of.
pub(super) fn pending_of(read: &Use) -> Option<&Step> {
    match &read.path[..] {
        [Step::Key(root), name, Step::Key(key), ..] if root == "events" && key == "pending" => Some(name),
        _ => None,
    }
}
