//! The `auth-provider` named `oidc`: an ID token that a refresh token renews.
//!
//! kube's own ignores the provider's CA, needs a client secret, and does not store a new refresh token. Many
//! providers accept each one only once, so that would sign kubectl out.

use std::collections::HashMap;
use std::io::Write;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, RequestBuilder};
use serde_json::{Map, Value};

use super::credential::{Credential, bearer, pem};
use super::kubeconfig::{UserEntry, read_file};
use crate::cluster::root_cause;

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
const DEADLINE: Duration = Duration::from_secs(20);

type Settings = HashMap<String, String>;

/// One user's tokens, and their provider.
pub struct Oidc {
    settings: Settings,
    entry: Option<UserEntry>,
}

impl Oidc {
    /// `settings` is the `config` of the `auth-provider` in `entry`.
    pub fn new(settings: Settings, entry: Option<UserEntry>) -> Self {
        Self { settings, entry }
    }

    /// An ID token that lasts beyond `until`, or else a new one.
    pub async fn credential(&mut self, until: Timestamp) -> Result<Credential, String> {
        // kubectl or another process may have renewed the tokens since.
        if let Some(stored) = self.stored().filter(|stored| expiry(stored) > expiry(&self.settings)) {
            self.settings = stored;
        }
        if expiry(&self.settings).is_none_or(|expiry| expiry <= until) {
            self.refresh().await.map_err(|why| format!("cannot renew the OIDC token: {why}"))?;
            if let Some(entry) = &self.entry
                && let Err(why) = self.store(entry)
            {
                tracing::warn!("The renewed OIDC tokens cannot be stored in {}: {why}", entry.file.display());
            }
        }
        let authorization = Some(bearer(self.setting(ID_TOKEN)?)?);
        Ok(Credential { authorization, certificate: None, expires: expiry(&self.settings) })
    }

    fn optional(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn setting(&self, key: &str) -> Result<&str, String> {
        self.optional(key).ok_or_else(|| format!("the auth-provider has no {key}"))
    }

    async fn refresh(&mut self) -> Result<(), String> {
        let grant = [("grant_type", "refresh_token"), ("refresh_token", self.setting(REFRESH_TOKEN)?)];
        let (client, id) = (self.client()?, self.setting("client-id")?);
        let issuer = self.setting("idp-issuer-url")?.trim_end_matches('/');
        let provider = answer(client.get(format!("{issuer}/.well-known/openid-configuration"))).await?;
        let request =
            client.post(provider["token_endpoint"].as_str().ok_or("the issuer has no token_endpoint")?);
        let mut form = HashMap::from(grant);
        form.insert("client_id", id);
        let methods = provider["token_endpoint_auth_methods_supported"].as_array();
        let request = match self.optional("client-secret") {
            Some(secret) if !methods.is_some_and(|all| all.contains(&"client_secret_post".into())) => {
                let encode =
                    |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                request.basic_auth(encode(id), Some(encode(secret)))
            }
            secret => {
                form.extend(secret.map(|secret| ("client_secret", secret)));
                request
            }
        };
        let tokens = answer(request.form(&form)).await?;
        let id_token = tokens["id_token"].as_str().ok_or("the issuer has sent no id_token")?;
        self.settings.insert(ID_TOKEN.into(), id_token.into());
        if let Some(token) = tokens["refresh_token"].as_str().filter(|token| !token.is_empty()) {
            self.settings.insert(REFRESH_TOKEN.into(), token.into());
        }
        Ok(())
    }

    fn client(&self) -> Result<Client, String> {
        const AUTHORITY: &str = "idp-certificate-authority";
        let mut builder = Client::builder().https_only(true).redirect(Policy::none()).timeout(DEADLINE);
        let data = self.optional(&format!("{AUTHORITY}-data"));
        if let Some(roots) = pem(AUTHORITY, data, self.optional(AUTHORITY))? {
            let roots =
                Certificate::from_pem_bundle(&roots).map_err(|_| format!("{AUTHORITY} is not PEM"))?;
            builder = builder.tls_certs_only(roots);
        }
        builder.build().map_err(|error| root_cause(&error))
    }

    fn stored(&self) -> Option<Settings> {
        let entry = self.entry.as_ref()?;
        let mut documents = read_file(&entry.file).ok()?;
        let stored = settings_in(&mut documents, &entry.name)?.iter();
        Some(stored.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect())
    }

    /// Replaces the file in one step, so that neither a crash nor a reader can find half of it.
    fn store(&self, entry: &UserEntry) -> Result<(), Box<dyn std::error::Error>> {
        let file = entry.file.canonicalize()?;
        let permissions = file.metadata()?.permissions();
        if permissions.readonly() {
            return Err("it is read-only".into());
        }
        let mut documents = read_file(&file)?;
        let stored = settings_in(&mut documents, &entry.name).ok_or("it no longer has the user")?;
        for key in [ID_TOKEN, REFRESH_TOKEN] {
            stored.insert(key.into(), self.setting(key)?.into());
        }
        let mut next = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
        next.write_all(serde_saphyr::to_string_multiple(&documents)?.as_bytes())?;
        next.as_file().set_permissions(permissions)?;
        next.as_file().sync_all()?;
        next.persist(file)?;
        Ok(())
    }
}

fn settings_in<'a>(documents: &'a mut [Value], user: &str) -> Option<&'a mut Map<String, Value>> {
    let mut users = documents.iter_mut().filter_map(|it| it.get_mut("users")?.as_array_mut()).flatten();
    users.find(|named| named["name"] == user)?.pointer_mut("/user/auth-provider/config")?.as_object_mut()
}

/// The claim `exp` of the ID token.
fn expiry(settings: &Settings) -> Option<Timestamp> {
    let claims = settings.get(ID_TOKEN)?.split('.').nth(1)?.trim_end_matches('=');
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?).ok()?;
    Timestamp::from_second(claims["exp"].as_f64()? as i64).ok()
}

/// Of a refusal it shows only the code, since the description may quote a token.
async fn answer(request: RequestBuilder) -> Result<Value, String> {
    let reply =
        request.send().await.map_err(|error| format!("cannot reach the issuer: {}", root_cause(&error)))?;
    let status = reply.status();
    let body = reply.bytes().await.map_err(|error| root_cause(&error))?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    match body["error"].as_str() {
        _ if status.is_success() => Ok(body),
        Some(code) => Err(format!("the issuer answers {code:?}; sign in again")),
        None => Err(format!("the issuer answers {status}")),
    }
}
