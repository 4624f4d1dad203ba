//! Why a Job failed, from its Pod, Events and logs.

use std::collections::BTreeMap;

use super::fixes::{Failed, suggest};
use crate::cluster::{Container, Job, Phase, Pod};
use crate::crd::monitor::{IncludeContext, MonitorSpec};
use crate::model::{AlertContext, Ref, Run};
use crate::text::{head, tail, without_colours};

/// The largest log excerpt in an alert.
pub const ALERT_LOG_BYTES: usize = 16 << 10;

/// A Job's Pod, Events and logs. Any part may be missing, because Pods and Events get deleted.
#[derive(Debug, Clone, Default)]
pub struct Diagnostics {
    pub pod: Option<Pod>,
    /// The oldest first.
    pub events: Vec<String>,
    /// The end of each container's log.
    pub logs: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Cause {
    pub exit_code: Option<i32>,
    pub reason: Option<String>,
}

impl Cause {
    /// Picks the most specific reason. Nearly every failed Job has BackoffLimitExceeded, so that ranks last.
    pub fn of(job: &Job, pod: Option<&Pod>) -> Self {
        let ended = pod.and_then(failed_container).map(|failed| failed.ended);
        let of_container = ended.and_then(|ended| ended.reason.clone());
        let of_job = job.end().and_then(|end| end.reason.clone());
        let was_deleted = |reason: &String| [Run::REPLACED, Run::DELETED].contains(&&**reason);
        let reason = (of_job.clone().filter(was_deleted))
            .or(pod.and_then(|pod| pod.status.reason.clone()))
            .or(of_container.clone().filter(|reason| reason == "OOMKilled"))
            // The exit that it backs off from says more.
            .or(pod.and_then(waiting_reason).filter(|reason| reason != "CrashLoopBackOff" || ended.is_none()))
            .or(of_job.clone().filter(|reason| reason != "BackoffLimitExceeded"))
            .or(of_container)
            .or(of_job);
        let reason = reason.map(|reason| head(&reason, 128).to_owned());
        Self { exit_code: ended.and_then(|ended| ended.exit_code), reason }
    }
}

struct FailedContainer<'a> {
    container: &'a Container,
    ended: &'a Phase,
    is_previous: bool,
}

pub fn has_failed_container(pod: &Pod) -> bool {
    failed_container(pod).is_some()
}

/// Whether this container failed before its last restart, so that its previous log is the one that says why.
pub fn is_from_before_restart(pod: &Pod, container: &str) -> bool {
    failed_container(pod).is_some_and(|failed| failed.is_previous && failed.container.name == container)
}

fn failed_container(pod: &Pod) -> Option<FailedContainer<'_>> {
    // Sidecars are listed with the init containers, and are killed when another container has failed.
    let mut containers = pod.status.container_statuses.iter().chain(&pod.status.init_container_statuses);
    containers.find_map(|container| failure_of(container, pod))
}

fn failure_of<'a>(container: &'a Container, pod: &Pod) -> Option<FailedContainer<'a>> {
    let (current, previous) = (container.state.terminated.as_ref(), container.last_state.terminated.as_ref());
    // A Pod that is being deleted ends with the signal that stopped it, which hides why its Job gave up.
    let was_stopped = pod.metadata.deletion_timestamp.is_some() && previous.is_some();
    let (ended, is_previous) = match current {
        Some(current) if !was_stopped || current.reason.as_deref() == Some("OOMKilled") => (current, false),
        _ => (previous?, true),
    };
    ended.exit_code.filter(|code| *code != 0).map(|_| FailedContainer { container, ended, is_previous })
}

/// Why a container is waiting, ignoring the reasons that every normal start has.
pub(super) fn waiting_reason(pod: &Pod) -> Option<String> {
    pod.containers().find_map(|container| match container.state.waiting.as_ref()?.reason.as_deref()? {
        "ContainerCreating" | "PodInitializing" => None,
        // The kubelet alternates between the two.
        "ErrImagePull" => Some("ImagePullBackOff".to_owned()),
        reason => Some(head(reason, 128).to_owned()),
    })
}

pub fn included(spec: &MonitorSpec) -> IncludeContext {
    spec.alerting.as_ref().map(|alerting| alerting.include_context.clone()).unwrap_or_default()
}

/// The containers whose logs a monitor asks for.
pub fn containers<'a>(pod: &'a Pod, include: &IncludeContext) -> Vec<&'a str> {
    let mut all = pod.spec.containers.iter().chain(pod.containers());
    let named = all.find(|container| Some(&container.name) == include.log_container_name.as_ref());
    let failed = failed_container(pod).map(|failed| failed.container);
    let main = named.or(failed).or(pod.spec.containers.first()).map(|container| &*container.name);
    let inits = pod.status.init_container_statuses.iter().filter(|_| include.include_init_container_logs);
    inits.map(|container| &*container.name).filter(|name| Some(*name) != main).chain(main).collect()
}

impl Diagnostics {
    /// Fills in what is missing from what was gathered earlier about the same Pod, or about any if none is left.
    pub fn or_earlier(mut self, earlier: Self) -> Self {
        let uid = |diagnostics: &Self| diagnostics.pod.as_ref().map(|pod| pod.metadata.uid.clone());
        if self.pod.is_none() || uid(&self) == uid(&earlier) {
            self.logs.retain(|_, log| !log.is_empty());
            self.logs = earlier.logs.into_iter().chain(self.logs).collect();
            self.pod = self.pod.or(earlier.pod);
        }
        self
    }

    /// Joins the last `lines` of each container that `include` asks for, and keeps the last `bytes` of the result.
    pub fn logs_for(&self, include: &IncludeContext, lines: usize, bytes: usize) -> Option<String> {
        let names = containers(self.pod.as_ref()?, include);
        let parts = names.iter().filter_map(|name| {
            let log = self.logs.get(*name).map(|log| log.trim_end()).filter(|log| !log.is_empty())?;
            let start = log.rmatch_indices('\n').nth(lines.saturating_sub(1)).map_or(0, |(at, _)| at + 1);
            Some(if names.len() > 1 {
                format!("==> {name} <==\n{}", &log[start..])
            } else {
                log[start..].to_owned()
            })
        });
        let text = parts.collect::<Vec<_>>().join("\n");
        (!text.is_empty()).then(|| tail(&text, bytes).to_owned())
    }

    /// Builds the context of one monitor's alert.
    pub fn context(&self, cronjob: &Ref, job: &Job, cause: Cause, spec: &MonitorSpec) -> AlertContext {
        let include = included(spec);
        let logs = self.logs_for(&include, include.log_lines as usize, ALERT_LOG_BYTES);
        let logs = logs.as_deref().map(without_colours);
        let failed = Failed {
            namespace: cronjob.namespace.clone(),
            name: cronjob.name.clone(),
            job_name: job.metadata.name.clone(),
            exit_code: cause.exit_code,
            reason: cause.reason.clone(),
            logs: logs.clone().unwrap_or_default(),
            events: self.events.clone(),
        };
        let patterns = spec.alerting.as_ref().map_or(&[][..], |alerting| &alerting.suggested_fix_patterns);
        AlertContext {
            suggested_fix: include.suggested_fixes.then(|| suggest(patterns, &failed)).flatten(),
            logs: logs.filter(|_| include.logs),
            events: if include.events { failed.events } else { Vec::new() },
            pod_status: self.pod.as_ref().filter(|_| include.pod_status).map(describe),
            exit_code: cause.exit_code,
            reason: cause.reason,
            ..AlertContext::default()
        }
    }
}

fn describe(pod: &Pod) -> String {
    let words = |phase: &Phase| {
        let reason = phase.reason.as_deref().unwrap_or("not running");
        phase.exit_code.map_or_else(|| reason.to_owned(), |code| format!("{reason}, exit code {code}"))
    };
    let containers = pod.containers().map(|Container { name, state, last_state, .. }| {
        let now =
            state.terminated.as_ref().or(state.waiting.as_ref()).map_or_else(|| "running".into(), words);
        let before = last_state.terminated.as_ref().map(|ended| format!(" (before that: {})", words(ended)));
        format!("{name}: {now}{}", before.unwrap_or_default())
    });
    let whole = format!("Pod {} is {}", pod.metadata.name, pod.status.phase);
    let parts: Vec<_> = std::iter::once(whole).chain(pod.status.message.clone()).chain(containers).collect();
    head(&parts.join("; "), 1024).to_owned()
}
