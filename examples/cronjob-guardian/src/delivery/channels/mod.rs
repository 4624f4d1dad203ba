//! The four types of channel. Opening one validates it, so what is `Ready` is what can be sent to.

mod email;
mod facts;
mod http;
mod pagerduty;
mod slack;
mod smtp;
mod webhook;

use std::fmt::Display;
use std::time::Duration;

use super::attempt::{Attempt, Pace, Setback};
use crate::crd::channel::{ChannelSpec, ChannelType};
use crate::guardian::Guardian;
use crate::model::Notice;

const SEND_LIMIT: Duration = Duration::from_secs(30);
/// A test alert must end within the time limit of the reconcile that sends it.
const TRIAL_LIMIT: Duration = Duration::from_secs(20);

/// Why nothing can be sent to a channel. It names the field, and no Secret's value.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Unusable {
    /// The spec or its Secret is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The API server does not hand out the Secret.
    #[error("{0}")]
    Unreadable(String),
}

impl Unusable {
    pub fn invalid(field: &str, why: impl Display) -> Self {
        Self::Invalid(format!("{field}: {why}"))
    }
}

pub struct Letter<'a> {
    /// The same in each attempt, so that a receiver can tell a repetition.
    pub id: &'a str,
    pub notice: &'a Notice,
}

/// A channel, with the present content of its Secret.
pub enum Destination {
    Slack(slack::Slack),
    PagerDuty(pagerduty::PagerDuty),
    Webhook(webhook::Webhook),
    Email(email::Email),
}

impl Destination {
    pub async fn open(guardian: &Guardian, spec: &ChannelSpec) -> Result<Self, Unusable> {
        let blocks = [
            (ChannelType::Slack, "spec.slack", spec.slack.is_some()),
            (ChannelType::Pagerduty, "spec.pagerduty", spec.pagerduty.is_some()),
            (ChannelType::Webhook, "spec.webhook", spec.webhook.is_some()),
            (ChannelType::Email, "spec.email", spec.email.is_some()),
        ];
        let wanted = blocks.iter().find(|(type_, ..)| *type_ == spec.type_).map_or("", |(_, field, _)| field);
        if let Some((_, field, _)) =
            blocks.iter().find(|(type_, _, is_there)| *is_there && *type_ != spec.type_)
        {
            return Err(Unusable::invalid(
                field,
                format!("has no effect, since spec.type asks for {wanted}"),
            ));
        }
        Ok(match spec {
            ChannelSpec { slack: Some(block), .. } => Self::Slack(slack::Slack::open(guardian, block).await?),
            ChannelSpec { pagerduty: Some(block), .. } => {
                Self::PagerDuty(pagerduty::PagerDuty::open(guardian, block).await?)
            }
            ChannelSpec { webhook: Some(block), .. } => {
                Self::Webhook(webhook::Webhook::open(guardian, block).await?)
            }
            ChannelSpec { email: Some(block), .. } => Self::Email(email::Email::open(guardian, block).await?),
            _ => return Err(Unusable::invalid(wanted, "is missing, and spec.type asks for it")),
        })
    }

    pub async fn send(&self, letter: &Letter<'_>) -> Attempt {
        let sending = async {
            match self {
                Self::Slack(slack) => slack.send(letter.notice).await,
                Self::PagerDuty(pagerduty) => pagerduty.send(letter.notice).await,
                Self::Webhook(webhook) => webhook.send(letter).await,
                Self::Email(email) => email.send(letter).await,
            }
        };
        within(SEND_LIMIT, sending).await
    }

    /// Sends a test alert, which leaves nothing open.
    pub async fn try_out(&self, letter: &Letter<'_>) -> Attempt {
        match self {
            Self::PagerDuty(pagerduty) => pagerduty.try_out(letter.notice, TRIAL_LIMIT).await,
            _ => within(TRIAL_LIMIT, self.send(letter)).await,
        }
    }
}

pub fn pace(spec: &ChannelSpec) -> Pace {
    let gap = if spec.type_ == ChannelType::Slack { slack::GAP } else { Duration::ZERO };
    Pace { rate: spec.rate_limiting.into(), gap }
}

async fn within(limit: Duration, attempt: impl Future<Output = Attempt>) -> Attempt {
    let late = |_| Err(Setback::passing(format!("the server did not answer within {} s", limit.as_secs())));
    tokio::time::timeout(limit, attempt).await.unwrap_or_else(late)
}
