//! What an email says, and to whom.

use lettre::Message;
use lettre::message::Mailbox;
use lettre::message::header::ContentType;

use super::facts::facts;
use super::smtp::Server;
use super::{Letter, Unusable};
use crate::crd::{Time, channel};
use crate::delivery::attempt::{Attempt, Sent, Setback};
use crate::delivery::secrets::Values;
use crate::delivery::template::{Wording, or_default, verbatim};
use crate::delivery::text::{head, one_line};
use crate::guardian::Guardian;
use crate::model::Notice;

const LONGEST_SUBJECT: usize = 500;

pub struct Email {
    server: Server,
    from: Mailbox,
    to: Vec<Mailbox>,
    subject: Option<Wording>,
    body: Option<Wording>,
}

impl Email {
    pub async fn open(guardian: &Guardian, spec: &channel::Email) -> Result<Self, Unusable> {
        let from = mailbox("spec.email.from", &spec.from)?;
        let to =
            spec.to.iter().enumerate().map(|(index, text)| mailbox(&format!("spec.email.to[{index}]"), text));
        let to = to.collect::<Result<Vec<_>, _>>()?;
        let subject = Wording::parse("spec.email.subjectTemplate", spec.subject_template.as_deref())?;
        let body = Wording::parse("spec.email.bodyTemplate", spec.body_template.as_deref())?;
        let secret = &spec.smtp_secret_ref;
        let values =
            Values::read(guardian, "spec.email.smtpSecretRef", &secret.namespace, &secret.name).await?;
        Ok(Self { server: Server::new(&values)?, from, to, subject, body })
    }

    pub async fn send(&self, letter: &Letter<'_>) -> Attempt {
        let notice = letter.notice;
        let own =
            |wording: &Option<Wording>| wording.as_ref().map(|wording| wording.render(notice, verbatim));
        let (subject, subject_flaw) = or_default(own(&self.subject), || default_subject(notice));
        let (body, body_flaw) = or_default(own(&self.body), || default_body(notice));
        let message = (self.to.iter().cloned())
            .fold(Message::builder().from(self.from.clone()), |message, to| message.to(to))
            .subject(head(&one_line(&subject), LONGEST_SUBJECT))
            .message_id(Some(format!("<{}@{}>", letter.id, self.from.email.domain())))
            .header(ContentType::TEXT_PLAIN)
            .body(with_plain_lines(&body))
            .map_err(|error| Setback::passing(format!("cannot write the email: {error}")))?;
        let sent = self.server.send(&self.from, &self.to, &message.formatted()).await?;
        Ok(Sent { flaw: sent.flaw.or(subject_flaw).or(body_flaw) })
    }
}

fn mailbox(field: &str, text: &str) -> Result<Mailbox, Unusable> {
    let parsed = text.parse::<Mailbox>().ok();
    let plain =
        parsed.filter(|mailbox| !text.contains(char::is_control) && mailbox.email.to_string().is_ascii());
    plain.ok_or_else(|| {
        Unusable::invalid(
            field,
            format!("{text:?} is not one ASCII address, as in ops@example.com or Ops <ops@example.com>"),
        )
    })
}

/// Servers refuse a lone carriage return, or take it for the end of a line. Progress bars print many.
fn with_plain_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "")
}

fn default_subject(notice: &Notice) -> String {
    format!("[{}] {}", notice.severity.name().to_uppercase(), notice.title())
}

fn default_body(notice: &Notice) -> String {
    let mut body = format!("{}\n\n{}\n\nTime: {}\n", notice.title(), notice.message, Time::from(notice.at).0);
    body.extend(facts(notice).iter().map(|(label, value)| format!("{label}: {value}\n")));
    let (events, logs) =
        (notice.context.events.join("\n"), notice.context.logs.as_deref().unwrap_or_default());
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
