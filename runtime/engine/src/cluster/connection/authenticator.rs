//! Keeps one user's credential current, for all clients of a process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use kube::config::AuthInfo;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::credential::Credential;
use super::exec;
use super::kubeconfig::UserEntry;
use super::oidc::Oidc;

/// How long before its expiry a credential is renewed.
const MARGIN: Duration = Duration::from_secs(10);
/// The shortest time between two renewals, so that refused requests do not each run a plugin.
const PAUSE: Duration = Duration::from_secs(1);
/// How often the files of tokens and certificates are read again.
const REREAD: Duration = Duration::from_mins(1);
/// Long enough for a person to sign in through a browser.
const DEADLINE: Duration = Duration::from_mins(3);

/// The source of a user's credentials. Clones share the current one.
#[derive(Clone)]
pub struct Authenticator {
    state: Arc<Mutex<State>>,
    is_refused: Arc<AtomicBool>,
}

struct State {
    user: AuthInfo,
    oidc: Option<Oidc>,
    current: Result<Credential, String>,
    renewed: Instant,
    /// By the wall clock, which goes on while a laptop sleeps.
    renew_at: Option<Timestamp>,
}

impl Authenticator {
    /// Gets the first credential.
    pub async fn new(user: AuthInfo, entry: Option<UserEntry>) -> Result<Self, String> {
        let oidc = match &user.auth_provider {
            Some(provider) if provider.name == "oidc" => Some(Oidc::new(provider.config.clone(), entry)),
            Some(provider) => {
                let name = &provider.name;
                return Err(format!(
                    "kubectl has dropped the auth-provider {name:?} too; use its exec plugin"
                ));
            }
            None => None,
        };
        let mut state =
            State { user, oidc, current: Err(String::new()), renewed: Instant::now(), renew_at: None };
        state.renew(false).await;
        state.current.as_ref()?;
        Ok(Self { state: Arc::new(Mutex::new(state)), is_refused: Arc::default() })
    }

    /// The credential for a request, which is renewed first if that is due.
    pub async fn credential(&self) -> Result<Credential, String> {
        let mut state = self.state.clone().lock_owned().await;
        if state.renewed.elapsed() < PAUSE {
            return state.current.clone();
        }
        let is_refused = self.is_refused.swap(false, Ordering::Relaxed);
        if !is_refused && state.renew_at.is_none_or(|time| Timestamp::now() < time) {
            return state.current.clone();
        }
        // A task, so that a request that gives up does not end a sign-in or lose a new refresh token.
        let renewal = tokio::spawn(async move {
            state.renew(is_refused).await;
            state.current.clone()
        });
        renewal.await.map_err(|error| error.to_string())?
    }

    /// Notes that the server has answered 401, so that the next request gets a new credential.
    pub fn refused(&self) {
        self.is_refused.store(true, Ordering::Relaxed);
    }
}

impl State {
    async fn renew(&mut self, is_refused: bool) {
        let late = |_| Err(format!("the sign-in has taken over {} minutes", DEADLINE.as_secs() / 60));
        let outcome = timeout(DEADLINE, self.obtain()).await.unwrap_or_else(late);
        let now = Timestamp::now();
        self.renewed = Instant::now();
        match outcome {
            Ok((credential, renew_at)) => (self.current, self.renew_at) = (Ok(credential), renew_at),
            Err(why) => {
                self.renew_at = Some(now);
                let lasts = |old: &Credential| old.expires.is_none_or(|expiry| now < expiry);
                if is_refused || !self.current.as_ref().is_ok_and(lasts) {
                    self.current = Err(why);
                }
            }
        }
    }

    /// A credential, and when to renew it. As in kubectl, a plugin runs only if the entry has none itself.
    async fn obtain(&mut self) -> Result<(Credential, Option<Timestamp>), String> {
        let own = Credential::of_entry(&self.user)?;
        let credential = match (&mut self.oidc, &self.user.exec) {
            (Some(oidc), _) if own.authorization.is_none() => Credential {
                certificate: own.certificate,
                ..oidc.credential(Timestamp::now() + MARGIN).await?
            },
            (_, Some(plugin)) if own.authorization.is_none() && own.certificate.is_none() => {
                exec::run(plugin).await?
            }
            _ => return Ok((own, Some(Timestamp::now() + REREAD))),
        };
        let renew_at = credential.expires.map(|expiry| expiry.checked_sub(MARGIN).unwrap_or(expiry));
        Ok((credential, renew_at))
    }
}
