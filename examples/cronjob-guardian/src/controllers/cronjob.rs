//! Reviews a CronJob, and hands its news to `emit`.

use std::sync::Arc;

use jiff::SignedDuration;
use orkestra::{Context, Failure, Outcome, Reconciler};
use serde_json::{Map, json};

use super::Named;
use crate::guardian::{Guardian, Subject, Trouble};
use crate::model::Ref;
use crate::rules::draft::Draft;
use crate::rules::retention::is_due_for_purge;
use crate::store::Committed;

/// Half of an Event's life, so that a restart still finds each Event that was written for these.
const NEWS_LASTS: SignedDuration = SignedDuration::from_mins(30);

pub(super) struct CronJobs(pub Arc<Guardian>);

impl Reconciler for CronJobs {
    type Resource = Named;

    async fn reconcile(&self, cronjob: &Named, _: &Context) -> Result<Outcome, Failure> {
        let draft = match self.0.review(&cronjob.metadata.id(), false).await {
            Ok(draft) => draft,
            Err(trouble) => return Ok(self.0.outage.wait_out(&trouble)),
        };
        let fresh = draft.dossier.announcements.iter().filter(|(_, news)| news.at > draft.now - NEWS_LASTS);
        let news: Map<_, _> = fresh.map(|(name, news)| (name.clone(), json!(news))).collect();
        Ok(Outcome::new().with_status(json!({"news": news})))
    }
}

impl Guardian {
    /// Brings what is stored of a CronJob up to date, whether it exists or not.
    pub async fn review(&self, id: &Ref, is_sweep: bool) -> Result<Draft, Trouble> {
        loop {
            let mut draft = self.draft(id).await?;
            let committed = match self.subject(id)? {
                Some(subject) => self.review_present(&mut draft, &subject, is_sweep).await?,
                None if draft.dossier.revision == 0 || !self.watches(&id.namespace) => Committed::Done,
                None => self.review_absent(&mut draft).await?,
            };
            // What is dropped changes the statistics.
            if committed == Committed::Done && !draft.forgets() {
                return Ok(draft);
            }
        }
    }

    async fn review_present(
        &self,
        draft: &mut Draft,
        subject: &Subject,
        is_sweep: bool,
    ) -> Result<Committed, Trouble> {
        if !subject.monitors.is_empty() {
            for job in self.signals.take_parked(&draft.id) {
                self.handle.wake("job", &draft.id.namespace, &job);
            }
        }
        self.refresh_stats(draft, subject, is_sweep).await?;
        draft.review(&self.scene(&subject.cronjob, &subject.monitors));
        self.commit(draft).await
    }

    async fn review_absent(&self, draft: &mut Draft) -> Result<Committed, Trouble> {
        draft.note_deletion();
        let committed = self.commit(draft).await?;
        if committed != Committed::Done || !is_due_for_purge(&draft.dossier, &self.settings, draft.now) {
            return Ok(committed);
        }
        draft.dossier.revision += i64::from(draft.is_changed());
        Ok(self.store.purge(&draft.id, &draft.dossier).await?)
    }

    pub(super) async fn refresh_stats(
        &self,
        draft: &mut Draft,
        subject: &Subject,
        is_sweep: bool,
    ) -> Result<(), Trouble> {
        if let Some(since) = draft.needs_samples(&subject.monitors, is_sweep) {
            let samples = self.store.samples(&draft.id, since).await?;
            draft.take_stats(&subject.monitors, samples);
        }
        Ok(())
    }
}
