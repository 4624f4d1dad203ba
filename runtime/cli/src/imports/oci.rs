//! Talks to an OCI registry, with Docker's credentials.

use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use orkestra_katalog::imports::{Artifact, is_loopback, sha256};
use orkestra_katalog::limits::MAX_BYTES;
use orkestra_katalog::model::ImportAuth;
use reqwest::StatusCode;

use super::credentials::{Credentials, GithubToken};
use super::https::client_for;
use super::layout;
use super::transfer::{FetchError, Fetched, TIMEOUT, USER_AGENT, progress_bar, read_body};

/// Registries beyond loopback that speak plain HTTP, with commas between them.
const INSECURE: &str = "ORKESTRA_INSECURE_REGISTRIES";

/// One repository of a registry.
pub struct Repository {
    client: Client,
    reference: Reference,
    auth: RegistryAuth,
    /// What to say if the registry refuses.
    advice: String,
}

impl Repository {
    pub async fn open(
        registry: &str,
        repository: &str,
        version: &str,
        auth: Option<&ImportAuth>,
    ) -> Result<Self, FetchError> {
        let mut config = ClientConfig {
            user_agent: USER_AGENT,
            connect_timeout: Some(TIMEOUT),
            read_timeout: Some(TIMEOUT),
            // The files are small, and some registries mishandle chunks.
            use_monolithic_push: true,
            ..ClientConfig::default()
        };
        let is_insecure =
            std::env::var(INSECURE).is_ok_and(|all| all.split(',').any(|one| one.trim() == registry));
        if is_insecure || (is_loopback(registry) && speaks_plain_http(registry).await) {
            config.protocol = ClientProtocol::Http;
        }
        if is_loopback(registry) {
            // Naming a proxy that applies to nothing is this client's only way to ignore the environment's.
            config.http_proxy = Some(format!("http://{registry}"));
            config.no_proxy = Some("*,0.0.0.0/0,::/0".into());
        }
        let (auth, advice) = match Credentials::of(auth, GithubToken::AsPassword)? {
            Some(Credentials::Bearer(token)) => (RegistryAuth::Bearer(token), CHECK_AUTH.into()),
            Some(Credentials::Basic(name, password)) => {
                (RegistryAuth::Basic(name, password), CHECK_AUTH.into())
            }
            None => docker_login(registry),
        };
        orkestra::internal::install_cryptography();
        let client = Client::try_from(config).map_err(|why| format!("cannot make a client: {why}"))?;
        let with_version = if version.contains(':') { Reference::with_digest } else { Reference::with_tag };
        Ok(Self {
            client,
            reference: with_version(registry.into(), repository.into(), version.into()),
            auth,
            advice,
        })
    }

    /// The manifest and its digest, or none if the registry has no such version.
    async fn manifest(&self, reference: &Reference) -> Result<Option<(Vec<u8>, String)>, FetchError> {
        let accepted = [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE];
        match self.client.pull_manifest_raw(reference, &self.auth, &accepted).await {
            Ok((bytes, _)) => Ok(Some((bytes.to_vec(), sha256(&bytes)))),
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) => Err(self.explain(error)),
        }
    }

    /// Pulls the version that has this digest, or else the one that the reference names.
    pub async fn pull(&self, pinned: Option<&str>) -> Result<Fetched, FetchError> {
        let by_digest = pinned.map(|digest| self.reference.clone_with_digest(digest.into()));
        let manifest = self.manifest(by_digest.as_ref().unwrap_or(&self.reference)).await?;
        let (bytes, digest) = manifest.ok_or_else(|| match pinned {
            Some(digest) => format!(
                "the registry no longer has its pinned version, {digest}\n\
                 help: `orkestra update` pins what the registry has now"
            ),
            None => "the registry has no such artifact".to_owned(),
        })?;
        let manifest: OciImageManifest = serde_json::from_slice(&bytes)
            .map_err(|why| format!("its manifest is not that of an artifact: {why}"))?;
        let layers: Vec<_> =
            manifest.layers.iter().filter(|layer| layout::title_of(layer).is_some()).collect();
        let size = layers.iter().fold(0, |sum: u64, layer| sum.saturating_add(layer.size.unsigned_abs()));
        if size > MAX_BYTES as u64 {
            return Err(format!("with {size} bytes, {}", Artifact::TOO_LARGE).into());
        }
        let (bar, mut artifact) = (progress_bar(&self.reference.whole(), Some(size)), Artifact::default());
        let mut links = Vec::new();
        for layer in layers {
            // By its digest alone, since a descriptor's `urls` could name any host.
            let blob = self.client.pull_blob_stream(&self.reference, layer.digest.as_str()).await;
            let bytes = read_body(blob.map_err(|error| self.explain(error))?.stream, &bar).await;
            let bytes =
                bytes.map_err(|why| format!("`{}`: {why}", layout::title_of(layer).unwrap_or_default()))?;
            links.extend(layout::add_layer(layer, bytes, &mut artifact)?);
        }
        artifact.add_links(&links)?;
        Ok(Fetched { digest, artifact })
    }

    /// Pushes an artifact, and returns its digest. Without `replaces`, a tag that has other contents is an error.
    pub async fn push(
        &self,
        artifact: &Artifact,
        manifest: &OciImageManifest,
        replaces: bool,
    ) -> Result<String, FetchError> {
        let explain = |error| self.explain(error);
        let body = serde_json::to_vec(manifest).map_err(|why| why.to_string())?;
        let digest = sha256(&body);
        self.client.auth(&self.reference, &self.auth, RegistryOperation::Push).await.map_err(explain)?;
        match self.manifest(&self.reference).await? {
            Some((_, existing)) if existing == digest => return Ok(digest),
            Some((_, existing)) if !replaces => {
                let help = "give this version a new number, or add --force to move the tag";
                return Err(format!("the tag exists with other contents, {existing}\nhelp: {help}").into());
            }
            _ => {}
        }
        let blobs: Vec<_> = artifact.files().map(|(_, bytes)| bytes).chain([layout::CONFIG]).collect();
        let bar =
            progress_bar(&self.reference.whole(), Some(blobs.iter().map(|blob| blob.len() as u64).sum()));
        for blob in blobs {
            // As a stream, because `push_blob` refuses an empty file.
            let (stream, size) = (futures::stream::iter([Ok(blob.to_vec().into())]), blob.len() as u64);
            self.client
                .push_blob_stream(&self.reference, stream, &sha256(blob), Some(size))
                .await
                .map_err(explain)?;
            bar.inc(size);
        }
        let media_type = http::HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
        self.client.push_manifest_raw(&self.reference, body, media_type).await.map_err(explain)?;
        Ok(digest)
    }

    fn explain(&self, error: OciDistributionError) -> FetchError {
        use OciDistributionError::{
            AuthenticationFailure, DigestError, RequestError, ServerError, UnauthorizedError,
        };
        let is_refusal = has_code(&error, &[OciErrorCode::Unauthorized, OciErrorCode::Denied]);
        match error {
            RequestError(error) => error.into(),
            DigestError(why) => format!("it has changed under its digest: {why}").into(),
            AuthenticationFailure(_) | UnauthorizedError { .. } | ServerError { code: 401 | 403, .. } => {
                self.refusal()
            }
            _ if is_refusal => self.refusal(),
            ServerError { code: code @ 500.., .. } => {
                FetchError::Unreachable(format!("the registry answers {code}"))
            }
            other => format!("{:.500}", other.to_string().trim_end()).into(),
        }
    }

    fn refusal(&self) -> FetchError {
        format!("the registry refuses access\nhelp: {}", self.advice).into()
    }
}

const CHECK_AUTH: &str = "check the variables of the import's `auth`";

fn has_code(error: &OciDistributionError, codes: &[OciErrorCode]) -> bool {
    matches!(error, OciDistributionError::RegistryError { envelope, .. }
        if envelope.errors.iter().any(|error| codes.contains(&error.code)))
}

fn is_absent(error: &OciDistributionError) -> bool {
    has_code(error, &[OciErrorCode::ManifestUnknown, OciErrorCode::NameUnknown, OciErrorCode::NotFound])
        || matches!(error, OciDistributionError::ServerError { code: 404, .. })
}

/// A registry on loopback may speak either protocol.
async fn speaks_plain_http(registry: &str) -> bool {
    let Ok(client) = client_for(registry).build() else { return false };
    let response = client.get(format!("http://{registry}/v2/")).send().await;
    response.is_ok_and(|response| response.status() != StatusCode::BAD_REQUEST)
}

/// What `docker login` has stored, and the advice for a refusal. A public artifact needs no login, so a broken
/// credential helper is no error yet.
fn docker_login(registry: &str) -> (RegistryAuth, String) {
    // The name under which a registry takes an identity token as a password.
    const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    let log_in = format!("log in with `docker login {registry}` or `oras login {registry}`");
    let basic = |name, password| {
        (RegistryAuth::Basic(name, password), format!("check the account's rights, or {log_in}"))
    };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(name, password)) => basic(name, password),
        Ok(DockerCredential::IdentityToken(token)) => basic(TOKEN_USER.into(), token),
        // A helper also fails if it only has no login for this registry.
        Err(
            CredentialRetrievalError::NoCredentialConfigured
            | CredentialRetrievalError::ConfigNotFound
            | CredentialRetrievalError::ConfigReadError
            | CredentialRetrievalError::HelperFailure { .. },
        ) => (RegistryAuth::Anonymous, log_in),
        Err(why) => (RegistryAuth::Anonymous, format!("Docker's credentials cannot be read: {why}")),
    }
}
