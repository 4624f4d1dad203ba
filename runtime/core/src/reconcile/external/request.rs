//! Builds the request of an `external` call, and decides whether it may carry credentials.

use std::cell::OnceCell;
use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use url::Url;

use super::prometheus;
use crate::expr::{Bindings, Scope, Text};
use crate::operator::Restrictions;
use crate::operator::steps::{Call, Credential};
use crate::reconcile::context::Context;
use crate::reconcile::render::{checked_ref, needs_of, rendered_or};
use crate::schema::TypeRef;
use crate::{Reads, Request, World, json};

static SECRET_DATA: LazyLock<Arc<Reads>> = LazyLock::new(|| Arc::new(Reads::of(&[&["data"]])));

/// Parses a URL. The error does not show it, since it may contain a token.
pub fn parse_url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            Err("the URL must start with http:// or https://".into())
        }
        Err(error) => Err(format!("the URL is not valid: {error}")),
    }
}

/// Parses an item of `expectedStatus`.
pub fn parse_status(text: &str) -> Result<u16, String> {
    let status = text.parse().ok().filter(|status| (100..600).contains(status));
    status.ok_or_else(|| format!("{text:?} is not an HTTP status, which is a number from 100 to 599"))
}

/// Renders the request, and adds its credentials if its host may have them.
pub(crate) async fn build_request(
    ctx: &mut Context<'_>,
    call: &Call,
    bindings: &Bindings,
) -> Result<Request, String> {
    build_request_below(ctx, call, bindings, &[]).await
}

/// As [`build_request`], with these names added to the path of the call's URL.
pub(super) async fn build_request_below(
    ctx: &mut Context<'_>,
    call: &Call,
    bindings: &Bindings,
    path: &[&str],
) -> Result<Request, String> {
    let start = call.variables_in.as_ref().map(|start| expand_set_variables(start, ctx.world)).transpose()?;
    let location =
        Location { start, path: if call.query.is_some() { &prometheus::QUERY_PATH } else { path } };
    let render = |scope: &Scope<'_>| render_request(call, &location, &ctx.steps.restrictions, scope);
    let RenderedRequest { mut request, mut credentials, has_login, embeds_secret } =
        ctx.scope.within(call.import, bindings, render)?;
    if !may_send_secrets(&request) {
        let why = "the CR chose its host, which runtime.allowedHosts does not list";
        if embeds_secret || has_login {
            return Err(format!("its URL or body holds a credential, and {why}"));
        }
        if call.auth.is_some() || !credentials.is_empty() {
            ctx.skip(format!("the call {} is made without credentials, because {why}", call.name));
        }
        return Ok(request);
    }
    if let Some((header, credential)) = &call.auth {
        let token = read_credential(ctx, call, credential, bindings).await?;
        if !token.is_empty() {
            let scheme = if header.eq_ignore_ascii_case("authorization") { "Bearer " } else { "" };
            ctx.scope.secrets.add(&token);
            credentials.retain(|(name, _)| !name.eq_ignore_ascii_case(header));
            credentials.push((header.clone(), format!("{scheme}{token}")));
        }
    }
    for (_, value) in &credentials {
        // A server may echo only what follows `Bearer` or `Basic`.
        ctx.scope.secrets.add(value.split_once(' ').map_or(value, |(_, token)| token));
    }
    request.headers.append(&mut credentials);
    Ok(request)
}

/// Whether the Katalog's author chose the request's host, or allows it.
pub(crate) fn may_send_secrets(request: &Request) -> bool {
    !request.untrusted_host || request.allowed_host
}

async fn read_credential(
    ctx: &mut Context<'_>,
    call: &Call,
    credential: &Credential,
    bindings: &Bindings,
) -> Result<String, String> {
    let token = match credential {
        Credential::Variable(name) => {
            ctx.world.variable(name).ok_or_else(|| format!("the environment variable {name} is not set"))?
        }
        Credential::Token(text) => {
            let token = ctx.scope.within(call.import, bindings, |scope| text.render(scope))?;
            // A CR must not be able to name one of the runtime's environment variables.
            if text.is_untrusted() {
                token
            } else {
                expand_variables(&token, |name| ctx.world.variable(name))
            }
        }
        Credential::Secret { name, namespace, key } => {
            let home = ctx.world.home_namespace();
            let render = |scope: &Scope<'_>| {
                Ok((rendered_or(namespace.as_ref(), home, scope)?, name.render_nonsecret(scope)?))
            };
            let (secret_namespace, secret_name) = ctx.scope.within(call.import, bindings, render)?;
            // Without a namespace, a CR that chooses the name would choose among the runtime's own Secrets.
            let chosen_by = if namespace.is_none() { name.needs() } else { needs_of(namespace.as_ref()) };
            ctx.check_namespace(chosen_by, &secret_namespace)?;
            read_secret(ctx, &secret_namespace, &secret_name, key).await?
        }
    };
    Ok(token.trim().to_owned())
}

async fn read_secret(ctx: &Context<'_>, namespace: &str, name: &str, key: &str) -> Result<String, String> {
    let kind = crate::schema::built_in(&TypeRef::new("v1", "Secret")).ok_or("Secrets are unknown")?;
    let object_ref = checked_ref(&kind, namespace, name)?;
    let secret = ctx.look_up(&object_ref, &SECRET_DATA).await?;
    let secret = secret.ok_or_else(|| format!("{object_ref} does not exist"))?.value();
    let encoded = secret["data"].get(key).map(|_| json::text(&secret, &["data", key]));
    let bytes = encoded.and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
    bytes
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .ok_or_else(|| format!("{object_ref} has no text under the key {key}"))
}

/// A request before it is known whether its host may have credentials.
struct RenderedRequest {
    request: Request,
    /// The headers that are credentials, which are not in `request` yet.
    credentials: Vec<(String, String)>,
    /// Whether the author wrote a `user:password@` before a host that the CR chose.
    has_login: bool,
    /// Whether the URL or the body contains a Secret's value.
    embeds_secret: bool,
}

/// How a request's URL differs from what its template gives.
struct Location<'a> {
    /// What takes the place of [`Call::variables_in`].
    start: Option<String>,
    /// Added to the path.
    path: &'a [&'a str],
}

fn render_request(
    call: &Call,
    location: &Location<'_>,
    restrictions: &Restrictions,
    scope: &Scope<'_>,
) -> Result<RenderedRequest, String> {
    let render = |text: &Text| {
        let text = text.render(scope)?;
        let expanded = call.variables_in.as_ref().zip(location.start.as_ref());
        Ok::<_, String>(expanded.map(|(written, start)| text.replacen(written, start, 1)).unwrap_or(text))
    };
    let text = render(&call.url)?;
    let mut url = parse_url(&text).map_err(|problem| call.url.error(scope, &problem))?;
    if !location.path.is_empty()
        && let Ok(mut segments) = url.path_segments_mut()
    {
        segments.pop_if_empty().extend(location.path);
    }
    if let Some(query) = &call.query {
        url.query_pairs_mut().append_pair("query", &prometheus::render_query(query, scope)?);
    }
    let trusted_start = call.trusted_start.as_ref().map(render).transpose()?;
    let (mut headers, mut credentials) = (Vec::new(), Vec::new());
    for (name, value) in &call.headers {
        let is_credential = names_credential(name) || contains_secret(value, scope);
        let list = if is_credential { &mut credentials } else { &mut headers };
        list.push((name.clone(), value.render(scope)?));
    }
    let body = call.body.as_ref().map(|body| body.evaluate(scope)).transpose()?.map(|body| match body {
        serde_json::Value::String(text) => text,
        serde_json::Value::Null => String::new(),
        json => json.to_string(),
    });
    if body.is_some() && !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
        headers.push(("Content-Type".into(), "application/json".into()));
    }
    let request = Request {
        method: rendered_or(Some(&call.method), "GET", scope)?.to_uppercase(),
        untrusted_host: trusted_start.as_ref().is_some_and(|start| !fixes_host(start, &text)),
        allowed_host: restrictions
            .trusts_host(url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0)),
        url: url.to_string(),
        headers,
        body,
        timeout: call.timeout,
        expected_status: expected_status(call, scope)?,
        discard_body: call.discard_body,
    };
    let has_login = trusted_start.is_some_and(|start| start.contains('@'));
    let embeds_secret =
        [&call.url].into_iter().chain(&call.body).chain(&call.query).any(|text| contains_secret(text, scope));
    Ok(RenderedRequest { request, credentials, has_login, embeds_secret })
}

fn expected_status(call: &Call, scope: &Scope<'_>) -> Result<Vec<u16>, String> {
    let mut statuses = Vec::new();
    for text in &call.expected_status {
        let items = match text.evaluate_public(scope)? {
            serde_json::Value::Array(items) => items,
            one => vec![one],
        };
        for item in items.iter().map(orkestra_template::to_text).filter(|item| !item.is_empty()) {
            statuses.push(parse_status(&item).map_err(|problem| text.error(scope, &problem))?);
        }
    }
    Ok(statuses)
}

/// Whether a text contains a Secret's value, or is derived from one, for example by encoding it.
fn contains_secret(text: &Text, scope: &Scope<'_>) -> bool {
    !scope.secrets.is_empty()
        && (text.render(scope).is_ok_and(|open| scope.secrets.appear_in(&open))
            || text.depends_on_secret(scope))
}

/// Whether the whole authority of `url` lies within `start`, so that the rest cannot change the host.
fn fixes_host(start: &str, url: &str) -> bool {
    let Some((_, rest)) = url.split_once("://") else { return false };
    let authority = rest.find(['/', '?', '#', '\\']).unwrap_or(rest.len());
    authority > 0 && url.starts_with(start) && url.len() - rest.len() + authority <= start.len()
}

fn names_credential(header: &str) -> bool {
    let header = header.to_lowercase();
    header != "idempotency-key"
        && ["auth", "token", "key", "secret", "cookie", "password"].iter().any(|word| header.contains(word))
}

/// As [`expand_variables`], but an unset one is an error: without it, a URL would lead elsewhere.
fn expand_set_variables(text: &str, world: &dyn World) -> Result<String, String> {
    let unset = OnceCell::new();
    let expanded = expand_variables(text, |name| {
        world.variable(name).or_else(|| unset.set(name.to_owned()).ok().and(None))
    });
    unset.get().map_or(Ok(expanded), |name| Err(format!("the environment variable {name} is not set")))
}

/// Replaces `$NAME` and `${NAME}`; an unset one gives nothing, as in a shell.
fn expand_variables(text: &str, variable: impl Fn(&str) -> Option<String>) -> String {
    static REFERENCE: LazyLock<Option<regex::Regex>> =
        LazyLock::new(|| regex::Regex::new(r"\$(?:\{(\w+)\}|(\w+))").ok());
    let replace = |found: &regex::Captures<'_>| {
        found.get(1).or(found.get(2)).and_then(|name| variable(name.as_str())).unwrap_or_default()
    };
    REFERENCE
        .as_ref()
        .map_or_else(|| text.to_owned(), |reference| reference.replace_all(text, replace).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_trusted_only_if_the_author_wrote_all_of_it() {
        for (start, url, fixed) in [
            ("http://a.test/", "http://a.test/x", true),
            ("http://a.test", "http://a.test/x", true),
            ("http://a.test", "http://a.test.b.test/", false),
            ("http://a.test", "http://a.test@b.test/", false),
            ("http://a.test:", "http://a.test:1@b.test/", false),
            ("http://", "http:///b.test/", false),
            ("http://", "http://\\b.test/", false),
            ("", "http://a.test/", false),
        ] {
            assert_eq!(fixes_host(start, url), fixed, "{start} in {url}");
        }
    }

    #[test]
    fn variables_expand_in_both_spellings() {
        let variable = |name: &str| (name == "A").then(|| "1".to_owned());
        assert_eq!(expand_variables("$A-${A}x-$B-$", variable), "1-1x--$");
    }
}
