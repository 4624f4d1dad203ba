//! The specs of Services, Ingresses and NetworkPolicies.

use orkestra_katalog::shorthand::network::{Ingress, NetworkPolicy, Peer, PolicyPort, Service};
use orkestra_katalog::shorthand::{FieldError, Shorthand, TextMap};
use serde_json::{Value, json};

use super::labels::owned_selector;
use super::values::{choice, each, filled, protocol, unless_empty};
use super::{Expansion, default_name};
use crate::schema::int_or_text;

pub(super) fn service(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let service: Service = expansion.fields.take()?;
    let exposure = choice("type", service.r#type.as_deref(), &["ClusterIP", "NodePort", "LoadBalancer"])?;
    let headless = service.headless == Some(true);
    if headless && exposure != "ClusterIP" {
        let problem = format!("needs `type: ClusterIP`, but the type is {exposure}");
        return Err(FieldError::new("headless", problem).with_related(&["type"]));
    }
    Ok(json!({
        "type": exposure,
        "clusterIP": headless.then_some("None"),
        "selector": owned_selector(expansion.context, service.selector.unwrap_or_default().0),
        "ports": [{
            "port": service.port,
            "targetPort": service.target_port.as_deref().map_or(service.port.into(), int_or_text),
            "protocol": protocol("protocol", service.protocol.as_deref())?,
        }],
    }))
}

pub(super) fn ingress(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let ingress: Ingress = expansion.fields.take()?;
    let cr_name = expansion.context.cr_name;
    let port = match int_or_text(ingress.service_port.as_deref().unwrap_or("80")) {
        Value::String(name) => json!({"name": name}),
        number => json!({"number": number}),
    };
    let service = ingress.service_name.or_else(|| default_name(Shorthand::Services, cr_name));
    let path = json!({
        "path": ingress.path.as_deref().unwrap_or("/"),
        "pathType": choice("pathType", ingress.path_type.as_deref(), &["Prefix", "Exact", "ImplementationSpecific"])?,
        "backend": {"service": {"name": service, "port": port}},
    });
    let tls = ingress.tls.filter(|tls| tls.create == Some(true) || tls.secret_name.is_some()).map(|tls| {
        let mut hosts = filled(tls.hosts);
        if hosts.is_empty() {
            hosts.extend(ingress.host.clone());
        }
        let secret = tls.secret_name.unwrap_or_else(|| format!("{cr_name}-tls"));
        json!([{"secretName": secret, "hosts": unless_empty(hosts)}])
    });
    Ok(json!({
        "ingressClassName": ingress.class_name,
        "rules": [{"host": ingress.host, "http": {"paths": [path]}}],
        "tls": tls,
    }))
}

pub(super) fn policy(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let policy: NetworkPolicy = expansion.fields.take()?;
    let direction = |given: &String| choice("policyTypes", Some(given), &["Ingress", "Egress"]);
    let mut directions = filled(policy.policy_types).iter().map(direction).collect::<Result<Vec<_>, _>>()?;
    let is_copy = policy.from_network_policy.is_some();
    if directions.is_empty() && !is_copy {
        directions.extend(policy.ingress.as_ref().map(|_| "Ingress"));
        directions.extend(policy.egress.as_ref().map(|_| "Egress"));
    }
    // A copy keeps its source's rules unless it has a list of its own, even an empty one.
    let [own_ingress, own_egress] = [policy.ingress.is_some(), policy.egress.is_some()];
    let rules =
        |rules: Vec<Value>, is_own| if is_copy && is_own { rules.into() } else { unless_empty(rules) };
    let ingress =
        each("ingress", policy.ingress.unwrap_or_default(), |given| rule("from", given.from, given.ports))?;
    let egress =
        each("egress", policy.egress.unwrap_or_default(), |given| rule("to", given.to, given.ports))?;
    // A copy keeps its source's selector.
    let pods = policy.pod_selector.or_else(|| (!is_copy).then(TextMap::default));
    Ok(unless_empty(json!({
        "podSelector": pods.map(label_selector),
        "policyTypes": unless_empty(directions),
        "ingress": rules(ingress, own_ingress),
        "egress": rules(egress, own_egress),
    })))
}

/// A copied policy without `policyTypes` gets those of its source, plus the directions that it has rules for.
pub(crate) fn inherit_directions(source: &Value, own: &mut Value) {
    let governs = |(key, direction): &(&str, &str)| {
        own[*key].is_array()
            || source["policyTypes"].as_array().is_some_and(|all| all.contains(&json!(direction)))
    };
    if own["policyTypes"].is_null() && (own["ingress"].is_array() || own["egress"].is_array()) {
        let directions = [("ingress", "Ingress"), ("egress", "Egress")].into_iter().filter(governs);
        own["policyTypes"] = directions.map(|(_, direction)| direction).collect();
    }
}

/// A label selector in which no labels match everything.
pub(super) fn label_selector(labels: TextMap) -> Value {
    json!({"matchLabels": unless_empty(labels)})
}

/// An item that rendered empty is an error, since to Kubernetes it would allow everything.
fn rule(peers_key: &str, peers: Vec<Peer>, ports: Vec<PolicyPort>) -> Result<Value, FieldError> {
    let peers = each(peers_key, peers, |peer| {
        let block = peer
            .ip_block
            .map(|block| json!({"cidr": block.cidr, "except": unless_empty(filled(block.except))}));
        let peer = unless_empty(json!({
            "podSelector": peer.pod_selector.map(label_selector),
            "namespaceSelector": peer.namespace_selector.map(label_selector),
            "ipBlock": block,
        }));
        if peer.is_null() {
            let error = FieldError::new("podSelector", ", `namespaceSelector` or `ipBlock` is required");
            return Err(error.with_related(&["namespaceSelector", "ipBlock"]));
        }
        Ok(peer)
    })?;
    let ports = each("ports", ports, |PolicyPort { protocol: given, port }| {
        if given.is_none() && port.is_none() {
            return Err(FieldError::missing("port"));
        }
        Ok(
            json!({"protocol": protocol("protocol", given.as_deref())?, "port": port.as_deref().map(int_or_text)}),
        )
    })?;
    Ok(json!({peers_key: unless_empty(peers), "ports": unless_empty(ports)}))
}
