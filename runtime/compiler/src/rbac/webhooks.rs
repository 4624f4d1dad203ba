//! The permissions that the webhooks need, each on one object.

use std::collections::HashSet;

use super::permission::Permission;
use crate::Program;
use crate::webhooks::Names;

/// An install brings its webhook configurations, and the runtime only fills them in. It must not be able to create
/// them, or a Pod that is stopping could put them back after an uninstall. `creates` is for other set-ups.
pub(super) fn permissions(program: &Program, names: &Names, creates: bool) -> HashSet<Permission> {
    let mut all = HashSet::new();
    let mut add = |group: &str, resource: &str, namespace: &str, name: &str, creates: bool| {
        let verbs = ["list", "watch", "patch"].into_iter().chain(creates.then_some("create"));
        let named = |verb| Permission {
            name: Some(name.to_owned()),
            ..Permission::literal(group, resource, namespace, verb)
        };
        all.extend(verbs.map(named));
    };
    add("", "secrets", &names.namespace, &names.secret, true);
    for resource in ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"] {
        add("admissionregistration.k8s.io", resource, "", &names.configuration, creates);
    }
    for name in program.converted_crds() {
        add("apiextensions.k8s.io", "customresourcedefinitions", "", name, false);
    }
    all
}
