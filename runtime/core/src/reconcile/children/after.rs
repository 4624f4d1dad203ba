//! What `after` holds an entry back for. A wait that only the entry's own children can end holds nothing back.

use orkestra_functions::readiness::{is_pending_claim, references};
use serde_json::Value;

use super::{Roster, Standing, Target};
use crate::analysis::ReadPaths;
use crate::object::drift;
use crate::operator::steps::Entry;
use crate::reconcile::Pass;
use crate::shorthand::pod_labels_path;
use crate::{ObjectRef, World, json};

impl<'a, W: World> Pass<'a, W> {
    /// The label of the entry that this one has to wait for.
    pub(super) async fn awaited(
        &mut self,
        waiting: usize,
        standings: &[Vec<Standing>],
        roster: &Roster,
    ) -> Option<&'a str> {
        let entries = &self.steps.children.entries;
        for &other in &entries[waiting].after {
            if is_unready(&standings[other]) && !self.is_circular(waiting, other, standings, roster).await {
                return Some(&entries[other].label);
            }
        }
        None
    }

    /// Whether `awaited`, or what that waits for in turn, cannot become ready without `waiting`.
    async fn is_circular(
        &mut self,
        waiting: usize,
        awaited: usize,
        standings: &[Vec<Standing>],
        roster: &Roster,
    ) -> bool {
        if self.mounts_pending_claim(waiting, awaited, roster).await {
            return true;
        }
        let (mut open, mut seen) = (vec![awaited], Vec::new());
        while let Some(next) = open.pop() {
            if seen.contains(&next) || !is_unready(&standings[next]) {
                continue;
            }
            seen.push(next);
            if self.needs(next, waiting, roster).await {
                return true;
            }
            if standings[next].iter().any(|standing| matches!(standing, Standing::Held(_))) {
                open.extend(&self.steps.children.entries[next].after);
            }
        }
        false
    }

    /// Whether a Pod of `waiting` uses a claim of `awaited` that is not known to be bound without one.
    async fn mounts_pending_claim(&mut self, waiting: usize, awaited: usize, roster: &Roster) -> bool {
        let may_need_a_pod = |target: &&Target| {
            roster.live(target).map(|live| live.value()).is_some_and(|claim| {
                let class = json::text(&claim, &["spec", "storageClassName"]);
                is_pending_claim(&claim) && self.scope.binding_modes.get(class) != Some(&false)
            })
        };
        let is_claim = |target: &&Target| target.place.kind.type_ref.kind == "PersistentVolumeClaim";
        let claims: Vec<_> = wanted(roster, awaited).filter(is_claim).filter(may_need_a_pod).collect();
        !claims.is_empty()
            && (self.manifests(waiting, roster).await.iter())
                .any(|(user, manifest)| claims.iter().any(|claim| requires(user, manifest, &claim.place)))
    }

    /// Whether the children of `entry` exist, and name, select or are judged by those of `other`.
    async fn needs(&mut self, entry: usize, other: usize, roster: &Roster) -> bool {
        if wanted(roster, entry).all(|target| roster.live(target).is_none()) {
            return false;
        }
        let entries = &self.steps.children.entries;
        let judged_by =
            ReadPaths::new(self.operator).conditions(&entries[entry].ready_when, entries[entry].import);
        if own_keys(&entries[other], entries).any(|key| judged_by.touches("children", &[key])) {
            return true;
        }
        let reads_endpoints = judged_by.paths.iter().flatten().any(|key| key.starts_with("endpoints"));
        let mut selectors = Vec::new();
        for (place, mut manifest) in self.manifests(entry, roster).await {
            if wanted(roster, other).any(|target| requires(&place, &manifest, &target.place)) {
                return true;
            }
            match place.kind.type_ref.kind.as_str() {
                "Service" if reads_endpoints => selectors.push(manifest["spec"]["selector"].take()),
                "PodDisruptionBudget" if !entries[entry].ready_when.is_empty() => {
                    selectors.push(json::get(&manifest, &["spec", "selector", "matchLabels"]).clone());
                }
                _ => {}
            }
        }
        !selectors.is_empty()
            && self.manifests(other, roster).await.iter().any(|(place, manifest)| {
                let labels = pod_labels_path(&place.kind).map(|path| json::get(manifest, path));
                labels.is_some_and(|labels| {
                    selectors.iter().any(|selector| drift::has_entries(labels, selector))
                })
            })
    }

    /// What an entry would write. An error is left for its own turn to report.
    async fn manifests(&mut self, index: usize, roster: &Roster) -> Vec<(ObjectRef, Value)> {
        let mut all = Vec::new();
        for target in wanted(roster, index) {
            // A Secret names nothing, and may take a key pair to render.
            if !drift::is_secret(&target.place.kind)
                && let Ok(body) = self.render(&self.steps.children.entries[index], target).await
            {
                all.push((target.place.clone(), body.manifest));
            }
        }
        all
    }
}

fn is_unready(standings: &[Standing]) -> bool {
    standings.iter().any(|standing| *standing != Standing::Ready)
}

fn wanted(roster: &Roster, entry: usize) -> impl Iterator<Item = &Target> {
    roster.entries[entry].targets.iter().filter(|target| target.wanted)
}

/// The keys of `.children` that stand for this entry and no other.
fn own_keys<'e>(entry: &'e Entry, all: &[Entry]) -> impl Iterator<Item = &'e String> {
    let is_only_one = all.iter().filter(|other| other.keys == entry.keys).count() == 1;
    let of_kind = entry.keys.iter().filter(move |_| is_only_one).flat_map(|(one, many)| [one, many]);
    entry.id.iter().chain(of_kind)
}

/// Whether the manifest for `user` requires the object at `used`.
fn requires(user: &ObjectRef, manifest: &Value, used: &ObjectRef) -> bool {
    (used.namespace.is_empty() || used.namespace == user.namespace)
        && references::required(&manifest["spec"]).contains(&(&used.kind.type_ref.kind, &used.name))
}
