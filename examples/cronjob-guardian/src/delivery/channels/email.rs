//! The email channel: builds the message and its list of recipients.

use lettre::Message;
use lettre::message::Mailbox;
use lettre::message::header::ContentType;

use super::fields::fields;
use super::smtp::Server;
use crate::crd::{Time, channel};
use crate::delivery::attempt::{Attempt, Outgoing, SendError, Sent};
use crate::delivery::error::ChannelError;
use crate::delivery::secrets::SecretData;
use crate::delivery::template::{MessageTemplate, or_default, verbatim};
use crate::guardian::Guardian;
use crate::model::Notification;
use crate::text::{abbreviate, one_line};

const MAX_SUBJECT: usize = 500;

pub struct Email {
    server: Server,
    from: Mailbox,
    to: Vec<Mailbox>,
    subject: Option<MessageTemplate>,
    body: Option<MessageTemplate>,
}

impl Email {
    pub async fn open(guardian: &Guardian, spec: &channel::Email) -> Result<Self, ChannelError> {
        let from = mailbox("spec.email.from", &spec.from)?;
        let to =
            spec.to.iter().enumerate().map(|(index, text)| mailbox(&format!("spec.email.to[{index}]"), text));
        let to = to.collect::<Result<Vec<_>, _>>()?;
        let subject = MessageTemplate::parse("spec.email.subjectTemplate", spec.subject_template.as_deref())?;
        let body = MessageTemplate::parse("spec.email.bodyTemplate", spec.body_template.as_deref())?;
        let secret = &spec.smtp_secret_ref;
        let values =
            SecretData::read(guardian, "spec.email.smtpSecretRef", &secret.namespace, &secret.name).await?;
        Ok(Self { server: Server::new(&values)?, from, to, subject, body })
    }

    pub async fn send(&self, outgoing: &Outgoing<'_>) -> Attempt {
        let notification = outgoing.notification;
        let own = |template: &Option<MessageTemplate>| {
            template.as_ref().map(|template| template.render(notification, verbatim))
        };
        let (subject, subject_warning) = or_default(own(&self.subject), || default_subject(notification));
        let (body, body_warning) = or_default(own(&self.body), || default_body(notification));
        let message = (self.to.iter().cloned())
            .fold(Message::builder().from(self.from.clone()), |message, to| message.to(to))
            .subject(abbreviate(&one_line(&subject), MAX_SUBJECT))
            .message_id(Some(format!("<{}@{}>", outgoing.id, self.from.email.domain())))
            .header(ContentType::TEXT_PLAIN)
            .body(with_plain_lines(&body))
            .map_err(|error| SendError::transient(format!("cannot write the email: {error}")))?;
        let sent = self.server.send(&self.from, &self.to, &message.formatted()).await?;
        Ok(Sent { warning: sent.warning.or(subject_warning).or(body_warning) })
    }
}

fn mailbox(field: &str, text: &str) -> Result<Mailbox, ChannelError> {
    let parsed = text.parse::<Mailbox>().ok();
    let plain =
        parsed.filter(|mailbox| !text.contains(char::is_control) && mailbox.email.to_string().is_ascii());
    plain.ok_or_else(|| {
        ChannelError::invalid(
            field,
            format!("{text:?} is not one ASCII address, as in ops@example.com or Ops <ops@example.com>"),
        )
    })
}

/// Servers reject a lone carriage return, or treat it as a line end. Progress bars in logs print many.
fn with_plain_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "")
}

fn default_subject(notification: &Notification) -> String {
    format!("[{}] {}", notification.severity.name().to_uppercase(), notification.title())
}

fn default_body(notification: &Notification) -> String {
    let mut body = format!(
        "{}\n\n{}\n\nTime: {}\n",
        notification.title(),
        notification.message,
        Time::from(notification.at).0
    );
    body.extend(fields(notification).iter().map(|(label, value)| format!("{label}: {value}\n")));
    let (events, logs) =
        (notification.context.events.join("\n"), notification.context.logs.as_deref().unwrap_or_default());
    let sections = [("Events", events.trim_end()), ("Logs", logs.trim_end())];
    body.extend(
        sections
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(label, text)| format!("\n{label}:\n{text}\n")),
    );
    body
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_one_address() {
        for good in ["ops@example.com", "Jürgen Ops <ops@example.com>", r#""Ops, night" <ops@example.com>"#]
        {
            assert_eq!(mailbox("to", good).unwrap().email.to_string(), "ops@example.com");
        }
        for bad in [
            "",
            "ops",
            "a@example.com, b@example.com",
            "a@example.com\r\nBcc: b@example.com",
            "ü@example.com",
        ] {
            assert!(mailbox("to", bad).is_err(), "{bad}");
        }
    }
}
