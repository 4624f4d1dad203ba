//! The SMTP client.

use std::net::IpAddr;
use std::time::Duration;

use lettre::message::Mailbox;
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, Certificate, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::ClientId;

use crate::delivery::attempt::{Attempt, Retry, SendError, Sent};
use crate::delivery::error::ChannelError;
use crate::delivery::redact::Redactor;
use crate::delivery::secrets::SecretData;

const SUBMISSION_PORT: u16 = 587;
const IMPLICIT_TLS_PORT: u16 = 465;
const TOO_LARGE: u16 = 552;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const QUIT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Encryption {
    Implicit,
    StartTls,
    StartTlsIfOffered,
    None,
}

pub struct Server {
    host: String,
    port: u16,
    /// The name to greet with, in place of the sender's domain.
    own_name: Option<String>,
    encryption: Encryption,
    authority: Option<Certificate>,
    credentials: Option<Credentials>,
    redactor: Redactor,
}

impl Server {
    pub fn new(values: &SecretData) -> Result<Self, ChannelError> {
        let host = values.required("host")?.trim();
        let address = host.parse::<IpAddr>().ok();
        if address.is_none() && !is_host_name(host) {
            return Err(
                values.invalid_key("host", "is not a host's name or address; the port has a key of its own")
            );
        }
        let port = values.optional("port")?.map_or(Some(SUBMISSION_PORT), |port| port.trim().parse().ok());
        let port = port
            .filter(|port| *port > 0)
            .ok_or_else(|| values.invalid_key("port", "is not a port's number"))?;
        let own_name = values.optional("ehlo")?.map(str::trim);
        if own_name.is_some_and(|name| !is_host_name(name)) {
            return Err(values.invalid_key("ehlo", "is not a domain name"));
        }
        let login = match (values.optional("username")?, values.optional("password")?) {
            (None, None) => None,
            _ => Some([values.required("username")?, values.required("password")?]),
        };
        let is_loopback = host == "localhost" || address.is_some_and(|address| address.is_loopback());
        let encryption = match values.optional("tls")?.map(str::trim) {
            None if port == IMPLICIT_TLS_PORT => Encryption::Implicit,
            None if is_loopback => Encryption::StartTlsIfOffered,
            None | Some("starttls") => Encryption::StartTls,
            Some("implicit") => Encryption::Implicit,
            Some("none") if is_loopback || login.is_none() => Encryption::None,
            Some("none") => {
                return Err(values.invalid_key("tls", "would have the password sent in the clear"));
            }
            Some(_) => return Err(values.invalid_key("tls", "must be starttls, implicit or none")),
        };
        let certificate = |pem: &str| {
            let parsed =
                Certificate::from_pem(pem.as_bytes()).ok().filter(|_| pem.contains("BEGIN CERTIFICATE"));
            parsed.ok_or_else(|| values.invalid_key("ca.crt", "is not a certificate in PEM"))
        };
        Ok(Self {
            host: host.to_owned(),
            port,
            own_name: own_name.map(Into::into),
            encryption,
            authority: values.optional("ca.crt")?.map(certificate).transpose()?,
            credentials: login.map(|[username, password]| Credentials::new(username.into(), password.into())),
            redactor: Redactor::of(login.into_iter().flatten().chain([host])),
        })
    }

    /// If the server permanently rejects one recipient, the others still get the message.
    pub async fn send(&self, from: &Mailbox, to: &[Mailbox], message: &[u8]) -> Attempt {
        // Google's relay refuses an address or a Pod's bare name, and asks for the sender's domain.
        let own_name = self.own_name.as_deref().unwrap_or(from.email.domain());
        let mut server = self
            .connect(ClientId::Domain(own_name.to_owned()))
            .await
            .map_err(|error| self.send_error("cannot connect to the mail server", &error))?;
        if let Some(credentials) = &self.credentials {
            server.auth(DEFAULT_MECHANISMS, credentials).await.map_err(|error| match error.status() {
                // The text of this reply may echo the credentials in Base64.
                Some(code) => SendError::transient(format!("the mail server refused the login: {code}")),
                None if error.is_client() => self.send_error("cannot log in to the mail server", &error),
                None => SendError::transient("the mail server broke off the login"),
            })?;
        }
        let sender = Mail::new(Some(from.email.clone()), Vec::new());
        server
            .command(sender)
            .await
            .map_err(|error| self.send_error("spec.email.from was not accepted", &error))?;
        let mut rejections = Vec::new();
        for (index, recipient) in to.iter().enumerate() {
            if let Err(error) = server.command(Rcpt::new(recipient.email.clone(), Vec::new())).await {
                let failure = self.send_error(&format!("spec.email.to[{index}] was not accepted"), &error);
                if !error.is_permanent() || rejections.len() + 1 == to.len() {
                    return Err(failure);
                }
                rejections.push(failure.message);
            }
        }
        let refused = |error: Error| {
            let is_too_large = error.status().is_some_and(|code| u16::from(code) == TOO_LARGE);
            let retry = if is_too_large { Retry::Limited } else { Retry::Later };
            SendError { retry, ..self.send_error("the email was not accepted", &error) }
        };
        server.command(Data).await.map_err(refused)?;
        server.message(message).await.map_err(refused)?;
        // The server has accepted the message, so its answer to QUIT does not matter.
        let _ = tokio::time::timeout(QUIT_TIMEOUT, server.quit()).await;
        Ok(Sent { warning: rejections.into_iter().next() })
    }

    async fn connect(&self, name: ClientId) -> Result<AsyncSmtpConnection, Error> {
        let tls = || {
            let known = TlsParameters::builder(self.host.clone());
            self.authority.iter().fold(known, |known, one| known.add_root_certificate(one.clone())).build()
        };
        let implicit = (self.encryption == Encryption::Implicit).then(tls).transpose()?;
        let address = (self.host.as_str(), self.port);
        let mut server =
            AsyncSmtpConnection::connect_tokio1(address, Some(CONNECT_TIMEOUT), &name, implicit, None)
                .await?;
        let upgrades = match self.encryption {
            Encryption::StartTls => true,
            Encryption::StartTlsIfOffered => server.can_starttls(),
            Encryption::Implicit | Encryption::None => false,
        };
        if upgrades {
            server.starttls(tls()?, &name).await?;
        }
        Ok(server)
    }

    fn send_error(&self, what: &str, error: &Error) -> SendError {
        let code = error.status().map(|code| format!("{code} ")).unwrap_or_default();
        SendError::transient(format!("{what}: {code}{}", self.redactor.cause(error)))
    }
}

fn is_host_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOGIN: [(&str, &str); 2] = [("username", "guardian"), ("password", "hunter2")];

    fn encryption(host: &str, more: &[(&str, &str)]) -> Result<Encryption, String> {
        let server = Server::new(&SecretData::sample(&[&[("host", host)], more].concat()));
        server.map(|server| server.encryption).map_err(|error| error.to_string())
    }

    #[test]
    fn a_password_goes_in_the_clear_only_to_loopback() {
        let in_the_clear = [LOGIN[0], LOGIN[1], ("tls", "none")];
        for host in ["mail.example", "localhost.example", "127.0.0.1.example", "192.0.2.1"] {
            assert_eq!(encryption(host, &LOGIN), Ok(Encryption::StartTls));
            assert_eq!(encryption(host, &[("port", "465\n")]), Ok(Encryption::Implicit));
            assert_eq!(encryption(host, &[("tls", "none")]), Ok(Encryption::None));
            assert!(encryption(host, &in_the_clear).unwrap_err().ends_with("password sent in the clear"));
        }
        for host in ["localhost", "127.0.0.1", "::1"] {
            assert_eq!(encryption(host, &LOGIN), Ok(Encryption::StartTlsIfOffered));
            assert_eq!(encryption(host, &in_the_clear), Ok(Encryption::None));
        }
    }

    #[test]
    fn a_bad_value_is_named_by_its_key_and_not_shown() {
        let cases = [
            ("host", ("host", "mail.example:2525")),
            ("port", ("port", "70000")),
            ("tls", ("tls", "perhaps")),
            ("ehlo", ("ehlo", "a.example\r\nQUIT")),
            ("ca.crt", ("ca.crt", "garbage")),
            ("username", LOGIN[1]),
        ];
        for (key, entry) in cases {
            let error = encryption("mail.example", &[entry]).unwrap_err();
            assert!(error.contains(&format!("the key {key:?}")) && !error.contains(entry.1), "{error}");
        }
    }
}
