//! The four types of channel. The reconciler and the sender both open a channel, which validates it, so `Ready`
//! means that it can be used.

mod email;
mod fields;
mod http;
mod pagerduty;
mod slack;
mod smtp;
mod webhook;

use std::time::Duration;

use super::attempt::{Attempt, ChannelLimits, Outgoing, with_timeout};
use super::error::ChannelError;
use crate::crd::channel::{ChannelSpec, ChannelType};
use crate::guardian::Guardian;

const SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// A test alert must finish within the timeout of the reconcile that sends it.
const TEST_TIMEOUT: Duration = Duration::from_secs(20);

/// A validated channel, with the current content of its Secret.
pub enum Destination {
    Slack(slack::Slack),
    PagerDuty(pagerduty::PagerDuty),
    Webhook(webhook::Webhook),
    Email(email::Email),
}

impl Destination {
    pub async fn open(guardian: &Guardian, spec: &ChannelSpec) -> Result<Self, ChannelError> {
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
            return Err(ChannelError::invalid(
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
            _ => return Err(ChannelError::invalid(wanted, "is missing, and spec.type asks for it")),
        })
    }

    pub async fn send(&self, outgoing: &Outgoing<'_>) -> Attempt {
        let sending = async {
            match self {
                Self::Slack(slack) => slack.send(outgoing.notification).await,
                Self::PagerDuty(pagerduty) => pagerduty.send(outgoing.notification).await,
                Self::Webhook(webhook) => webhook.send(outgoing).await,
                Self::Email(email) => email.send(outgoing).await,
            }
        };
        with_timeout(SEND_TIMEOUT, sending).await
    }

    /// Sends a test alert. At PagerDuty it also resolves the incident.
    pub async fn send_test(&self, outgoing: &Outgoing<'_>) -> Attempt {
        match self {
            Self::PagerDuty(pagerduty) => pagerduty.send_test(outgoing.notification, TEST_TIMEOUT).await,
            _ => with_timeout(TEST_TIMEOUT, self.send(outgoing)).await,
        }
    }
}

pub fn limits(spec: &ChannelSpec) -> ChannelLimits {
    let gap = if spec.type_ == ChannelType::Slack { slack::GAP } else { Duration::ZERO };
    ChannelLimits { rate: spec.rate_limiting.into(), gap }
}
