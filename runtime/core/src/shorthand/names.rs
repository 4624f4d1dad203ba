//! The names that shorthands choose.

use orkestra_katalog::shorthand::Shorthand;

const MAX_DNS_LABEL: usize = 63;

/// The name of a child whose entry gives none. Volumes and claims have to be named.
pub fn default_name(shorthand: Shorthand, cr_name: &str) -> Option<String> {
    let suffix = match shorthand {
        Shorthand::Namespaces => "-ns",
        Shorthand::Secrets => "-secret",
        Shorthand::ConfigMaps => "-config",
        Shorthand::NetworkPolicies => "-netpol",
        Shorthand::ResourceQuotas => "-quota",
        Shorthand::LimitRanges => "-limits",
        Shorthand::ClusterRoles => "-cluster-role",
        Shorthand::ClusterRoleBindings => "-crb",
        Shorthand::ServiceAccounts => "-sa",
        Shorthand::Roles => "-role",
        Shorthand::RoleBindings => "-rolebinding",
        Shorthand::ReplicaSets => "-replicaset",
        Shorthand::Deployments => "-deployment",
        Shorthand::Services => "-svc",
        Shorthand::Jobs => "-job",
        Shorthand::CronJobs => "-cronjob",
        Shorthand::StatefulSets => "",
        Shorthand::Ingresses => "-ingress",
        Shorthand::Hpa => "-hpa",
        Shorthand::Pdb => "-pdb",
        Shorthand::Pods => "-pod",
        Shorthand::PersistentVolumes | Shorthand::PersistentVolumeClaims => return None,
    };
    Some(format!("{cr_name}{suffix}"))
}

/// The object's name as a DNS label: an object's name may have dots and be longer.
pub(super) fn container_name(object_name: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let name: String = object_name.chars().map(allowed).take(MAX_DNS_LABEL).collect();
    match name.trim_matches('-') {
        "" => "main",
        trimmed => trimmed,
    }
    .to_owned()
}
