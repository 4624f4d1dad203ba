//! Email, to a real mail server.

use orkestra_tests::{Value, json};

use super::mailpit::{IN_THE_CLEAR, Mailpit, PASSWORD, TLS, USERNAME};
use super::{fail, notification, post, recover, route, status, text};
use crate::fixture::Stage;

/// `more` is added to the Secret, and `email` to the block of that name.
fn channel(stage: &Stage<'_>, name: &str, mailpit: &Mailpit, more: Value, email: Value) -> String {
    let merged = |mut base: Value, more: Value| {
        base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        base
    };
    stage.secret(name, merged(mailpit.secret(), more));
    let usual = json!({
        "smtpSecretRef": {"name": name, "namespace": stage.namespace},
        "from": "Jörg's guardian <guardian@example.com>",
        "to": ["ops@example.com", "dev@example.com"],
    });
    stage.channel(name, json!({"type": "email", "email": merged(usual, email)}))
}

fn addresses(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().map(|entry| text(&entry["Address"])).collect()
}

/// The server notes the name of the EHLO in this header.
fn greeting(email: &Value) -> &str {
    text(&email["Headers"]["Received"][0])
}

#[test]
fn an_alert_and_its_recovery_arrive_over_starttls() {
    let (stage, mailpit) = (Stage::new(), Mailpit::start(&[TLS[0], TLS[1], "--smtp-require-starttls"]));
    route(&stage, &[&channel(&stage, "mail", &mailpit, json!({"ca.crt": mailpit.authority}), json!({}))]);
    fail(&stage, "backup");
    let _guardian = stage.start(&[]);

    let alert = mailpit.emails(1).remove(0);
    assert_eq!(alert["Subject"], stage.expand("[CRITICAL] CronJob $NS/backup failed"));
    assert_eq!(alert["From"], json!({"Name": "Jörg's guardian", "Address": "guardian@example.com"}));
    assert_eq!(addresses(&alert["To"]), ["ops@example.com", "dev@example.com"]);
    assert_eq!(alert["Username"], USERNAME);
    assert!(greeting(&alert).starts_with("from example.com "), "{alert}");
    assert!(text(&alert["Text"]).contains("Exit code: 137\r\nReason: OOMKilled"), "{alert}");

    recover(&stage, "backup");
    let recovery = mailpit.emails(2).remove(1);
    assert_eq!(recovery["Subject"], stage.expand("[CRITICAL] Resolved: CronJob $NS/backup failed"));
    assert_ne!(recovery["MessageID"], alert["MessageID"]);
}

#[test]
fn a_log_adds_no_header_and_does_not_end_the_email() {
    let (stage, mailpit) = (Stage::new(), Mailpit::start(&[TLS[0], TLS[1], "--smtp-require-tls"]));
    let templates =
        json!({"subjectTemplate": "{{ .Context.Logs }}", "bodyTemplate": "{{ .Key }}\n{{ .Context.Logs }}"});
    let channel = channel(
        &stage,
        "mail",
        &mailpit,
        json!({"tls": "implicit", "ca.crt": mailpit.authority, "ehlo": "mx.example.org"}),
        templates,
    );
    post(&stage, [(channel, notification("backup", "größe\r\nBcc: other@example.com\r\n.\r\n50%\r.\rend"))]);
    let _guardian = stage.start(&[]);

    let email = mailpit.emails(1).remove(0);
    assert!(greeting(&email).starts_with("from mx.example.org "), "{email}");
    assert_eq!(email["Subject"], "größe Bcc: other@example.com . 50% . end");
    assert!(addresses(&email["Bcc"]).is_empty() && email["Headers"]["Bcc"].is_null(), "{email}");
    let lines: Vec<_> = text(&email["Text"]).lines().collect();
    assert_eq!(lines, ["shop/backup/JobFailed", "größe", "Bcc: other@example.com", ".", "50%", ".", "end"]);
}

#[test]
fn nothing_is_sent_without_tls_a_trusted_certificate_or_the_right_password() {
    let (stage, plain, untrusted) = (Stage::new(), Mailpit::start(&[IN_THE_CLEAR]), Mailpit::start(&TLS));
    let cases = [
        ("no-tls", &plain, json!({"tls": "starttls"}), "STARTTLS is not supported"),
        ("stranger", &untrusted, json!({"ca.crt": plain.authority}), "invalid peer certificate"),
        ("password", &plain, json!({"password": "n0t-the-0ne"}), "the mail server refused the login: 535"),
    ];
    let channels =
        cases.map(|(name, mailpit, more, error)| (channel(&stage, name, mailpit, more, json!({})), error));
    post(&stage, channels.clone().map(|(channel, _)| (channel, notification("backup", ""))));
    let guardian = stage.start(&[]);

    for (channel, error) in &channels {
        let status = status(&stage, channel, |status| status["lastFailedError"].is_string());
        assert!(text(&status["lastFailedError"]).contains(error), "{status}");
    }
    assert!(plain.emails(0).is_empty() && untrusted.emails(0).is_empty());
    assert!([USERNAME, PASSWORD, "n0t-the-0ne"].iter().all(|secret| !guardian.log().contains(secret)));

    stage.secret("password", plain.secret());
    assert_eq!(plain.emails(1)[0]["Subject"], "[CRITICAL] CronJob shop/backup failed");
}

#[test]
fn an_unknown_recipient_does_not_keep_an_alert_from_the_others() {
    let (stage, mailpit) = (Stage::new(), Mailpit::start(&[IN_THE_CLEAR, "--smtp-allowed-recipients=^dev@"]));
    let channel = channel(&stage, "mail", &mailpit, json!({}), json!({}));
    post(&stage, [(channel.clone(), notification("backup", ""))]);
    let _guardian = stage.start(&[]);

    let status = status(&stage, &channel, |status| status["alertsSentTotal"] == 1);
    assert!(
        text(&status["lastFailedError"]).starts_with("spec.email.to[0] was not accepted: 550 "),
        "{status}"
    );
    assert_eq!(mailpit.emails(1)[0]["Subject"], "[CRITICAL] CronJob shop/backup failed");
}
