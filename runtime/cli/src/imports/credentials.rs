//! Reads the credentials that an import's `auth` names.

use orkestra_katalog::Text;
use orkestra_katalog::model::{AuthType, ImportAuth};

pub enum Credentials {
    Bearer(String),
    Basic(String, String),
}

/// GitHub takes a token as a bearer token for a file, and as a password for git and its registry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GithubToken {
    AsBearer,
    AsPassword,
}

impl Credentials {
    pub fn of(auth: Option<&ImportAuth>, github: GithubToken) -> Result<Option<Self>, String> {
        let Some(auth) = auth else { return Ok(None) };
        let read = |key: &str, name: &Option<Text>| {
            let name = name.as_ref().ok_or_else(|| format!("its `auth` needs `{key}`"))?;
            let value = std::env::var(name.as_str()).ok().map(|value| value.trim().to_owned());
            let value = value.filter(|value| !value.is_empty());
            let value =
                value.ok_or_else(|| format!("the environment variable `{name}` of its `auth` is not set"))?;
            match value.contains(char::is_control) {
                true => {
                    Err(format!("the environment variable `{name}` of its `auth` has more than one line"))
                }
                false => Ok(value),
            }
        };
        let token = || read("fromEnv", &auth.from_env);
        Ok(Some(match auth.r#type {
            AuthType::Github if github == GithubToken::AsPassword => {
                Self::Basic("x-access-token".into(), token()?)
            }
            AuthType::Bearer | AuthType::Github => Self::Bearer(token()?),
            AuthType::Basic => {
                let password =
                    auth.password_from_env.as_ref().map(|_| read("passwordFromEnv", &auth.password_from_env));
                Self::Basic(
                    read("usernameFromEnv", &auth.username_from_env)?,
                    password.transpose()?.unwrap_or_default(),
                )
            }
        }))
    }

    /// The value of an `Authorization` header.
    pub fn header(&self) -> String {
        use base64::prelude::{BASE64_STANDARD, Engine};
        match self {
            Self::Bearer(token) => format!("Bearer {token}"),
            Self::Basic(name, password) => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{password}")))
            }
        }
    }
}
