//! Fills an entry's blocks from the profiles that they name. What the entry spells out wins.

use std::sync::LazyLock;

use orkestra_katalog::shorthand::{FieldError, ProfileClass, Shorthand, scalar_text};
use serde_json::{Value, json};

use crate::json::{self, is_blank};

const SECCOMP: &str = "seccompProfile";

/// The built-in profiles, in the form of a Katalog's `profiles` block.
static BUILT_IN: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("profiles.json")).unwrap_or_default());

/// The dotted paths at which an entry of `shorthand` can name a profile, and the class of each.
pub fn profile_fields(shorthand: Shorthand) -> &'static [(&'static str, ProfileClass)] {
    const WORKLOAD: &[(&str, ProfileClass)] = &[
        ("rollingUpdate.profile", ProfileClass::RollingUpdate),
        ("resources.profile", ProfileClass::Resources),
        ("probes.startup.profile", ProfileClass::Probes),
        ("probes.liveness.profile", ProfileClass::Probes),
        ("probes.readiness.profile", ProfileClass::Probes),
        ("podSecurity.profile", ProfileClass::PodSecurity),
        ("securityContext.profile", ProfileClass::ContainerSecurity),
    ];
    match shorthand {
        Shorthand::Deployments | Shorthand::StatefulSets => WORKLOAD,
        Shorthand::ReplicaSets | Shorthand::Pods | Shorthand::Jobs | Shorthand::CronJobs => &WORKLOAD[1..],
        Shorthand::Hpa => &[("behavior.profile", ProfileClass::Hpa)],
        Shorthand::Pdb => &[("behavior.profile", ProfileClass::Pdb)],
        Shorthand::NetworkPolicies => &[("profile", ProfileClass::NetworkPolicies)],
        Shorthand::ResourceQuotas => &[("profile", ProfileClass::ResourceQuotas)],
        Shorthand::LimitRanges => &[("profile", ProfileClass::LimitRanges)],
        _ => &[],
    }
}

/// The names in a class, such as `resources`: those of the Katalog's `profiles`, then the built-in ones.
pub fn profile_names(class: &str, profiles: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for name in members(class, profiles).filter_map(|profile| scalar_text(&profile["name"])) {
        if !names.iter().any(|known| *known == name) {
            names.push(name.into_owned());
        }
    }
    names
}

fn members<'a>(class: &str, profiles: &'a Value) -> impl Iterator<Item = &'a Value> {
    [&profiles[class], &BUILT_IN[class]].into_iter().filter_map(Value::as_array).flatten()
}

pub(super) fn apply(shorthand: Shorthand, fields: &mut Value, profiles: &Value) -> Result<(), FieldError> {
    for &(path, class) in profile_fields(shorthand) {
        let mut steps = path.split('.').take_while(|step| *step != "profile");
        let Some(block) = steps.try_fold(&mut *fields, |value, step| value.get_mut(step)) else { continue };
        let name = match scalar_text(&block["profile"]).filter(|name| !name.is_empty()) {
            Some(name) => name.into_owned(),
            None if class == ProfileClass::Probes && block.is_object() => "standard".to_owned(),
            None => continue,
        };
        let is_named = |profile: &&Value| scalar_text(&profile["name"]).is_some_and(|own| own == name);
        let mut profile = members(class.key(), profiles).find(is_named).cloned().ok_or_else(|| {
            let hint = match profile_names(class.key(), profiles).join(", ") {
                known if known.is_empty() => String::new(),
                known => format!(", or use one of: {known}"),
            };
            FieldError::new(
                path,
                format!("names the unknown profile {name:?}; declare it in `profiles.{}`{hint}", class.key()),
            )
        })?;
        if let Some(profile) = profile.as_object_mut() {
            profile.retain(|key, _| key != "name" && key != "description");
        }
        match class {
            // An autoscaler's profile also holds its bounds and its target.
            ProfileClass::Hpa => fill(fields, profile),
            // A budget's two bounds exclude each other.
            ProfileClass::Pdb if !is_blank(&block["minAvailable"]) || !is_blank(&block["maxUnavailable"]) => {
            }
            // On the container, a preset's filter would override a stricter one on the Pod.
            ProfileClass::ContainerSecurity => {
                let filter = json::remove(&mut profile, &[SECCOMP]);
                fill(block, profile);
                if let Some(filter) = filter.filter(|_| is_blank(&fields["podSecurity"][SECCOMP])) {
                    fill(fields, json!({"podSecurity": {SECCOMP: filter}}));
                }
            }
            _ => fill(block, profile),
        }
    }
    Ok(())
}

fn fill(own: &mut Value, preset: Value) {
    match (own, preset) {
        (Value::Object(own), Value::Object(preset)) => {
            for (key, value) in preset {
                fill(own.entry(key).or_insert(Value::Null), value);
            }
        }
        (own, preset) if is_blank(own) => *own = preset,
        _ => {}
    }
}
