//! Functions on Services and Ingresses.

use serde_json::Value;

use super::readers::{each, integer_of, is_set, list_text, text, text_of};
use crate::arguments::{Arguments, items};
use crate::function::{Paths, function};
use crate::{Error, Function, ResultType};

const ADDRESSES: Paths = &[&["status", "loadBalancer", "ingress"]];

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "serviceClusterIP obj",
            ResultType::Text,
            "`spec.clusterIP`.",
            ("{{ serviceClusterIP .children.service }}", "10.96.0.7"),
            text,
        )
        .reads(&[&["spec", "clusterIP"]]),
        function(
            "serviceNodePort obj",
            ResultType::Integer,
            "The node port of the first port.",
            ("{{ serviceNodePort .children.service }}", "30080"),
            |a| Ok(integer_of(&a.field(0)?[0]["nodePort"])?.into()),
        )
        .reads(&[&["spec", "ports"]]),
        function(
            "serviceLoadBalancerIP obj",
            ResultType::Text,
            "The IP of the load balancer's first address.",
            ("{{ serviceLoadBalancerIP .children.service }}", "203.0.113.9"),
            |a| first(a, "ip"),
        )
        .reads(ADDRESSES),
        function(
            "serviceLoadBalancerHost obj",
            ResultType::Text,
            "The host name of the load balancer's first address.",
            ("{{ serviceLoadBalancerHost .children.service }}", "lb.example.com"),
            |a| first(a, "hostname"),
        )
        .reads(ADDRESSES),
        function(
            "endpointsReady obj",
            ResultType::Boolean,
            "Whether a Service in `.children`, an EndpointSlice or an Endpoints object has a ready address. \
             Any other Service is an error.",
            ("{{ endpointsReady .children.endpointslice }}", "true"),
            endpoints_ready,
        )
        .reads(&[&["endpoints"], &["subsets"], &["kind"]]),
        function(
            "ingressReady obj",
            ResultType::Boolean,
            "Whether the Ingress has an address.",
            ("{{ ingressReady .children.ingress }}", "true"),
            |a| {
                Ok(items(a.field(0)?)
                    .iter()
                    .any(|address| is_set(&address["ip"]) || is_set(&address["hostname"]))
                    .into())
            },
        )
        .reads(ADDRESSES),
        function(
            "ingressIP obj",
            ResultType::Text,
            "The IP of the first address.",
            ("{{ ingressIP .children.ingress }}", "203.0.113.10"),
            |a| first(a, "ip"),
        )
        .reads(ADDRESSES),
        function(
            "ingressHost obj",
            ResultType::Text,
            "The host name of the first address.",
            ("{{ ingressHost .children.ingress }}", "edge.example.com"),
            |a| first(a, "hostname"),
        )
        .reads(ADDRESSES),
        function(
            "ingressClassName obj",
            ResultType::Text,
            "`spec.ingressClassName`.",
            ("{{ ingressClassName .children.ingress }}", "nginx"),
            text,
        )
        .reads(&[&["spec", "ingressClassName"]]),
        function(
            "ingressRules obj",
            ResultType::Text,
            "The hosts of the rules, joined by commas.",
            ("{{ ingressRules .children.ingress }}", "example.com, www.example.com"),
            |a| each(a, "host"),
        )
        .reads(&[&["spec", "rules"]]),
        function(
            "ingressTLSHosts obj",
            ResultType::Text,
            "The hosts under `spec.tls`, joined by commas.",
            ("{{ ingressTLSHosts .children.ingress }}", "example.com"),
            |a| list_text(items(a.field(0)?).iter().flat_map(|tls| items(&tls["hosts"]))),
        )
        .reads(&[&["spec", "tls"]]),
    ]
}

/// A key of the first element of the declared list.
fn first(a: &Arguments, key: &str) -> Result<Value, Error> {
    Ok(text_of(&a.field(0)?[0][key]))
}

fn endpoints_ready(a: &Arguments) -> Result<Value, Error> {
    if a.field(2)? == "Service" && a.field(0)?.is_null() {
        return Err(Error::other(
            "only a Service in .children lists its endpoints: pass that, or pass its EndpointSlice",
        ));
    }
    // In a slice, an endpoint without a `ready` condition counts as ready.
    let in_slice = items(a.field(0)?)
        .iter()
        .any(|endpoint| endpoint["conditions"]["ready"] != false && is_set(&endpoint["addresses"]));
    Ok((in_slice || items(a.field(1)?).iter().any(|subset| is_set(&subset["addresses"]))).into())
}
