//! Functions on IP addresses.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;

use crate::arguments::Arguments;
use crate::function::function;
use crate::{Error, Function, ResultType};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "cidrContains cidr ip",
            ResultType::Boolean,
            "Whether the network contains the address; false if either is missing.",
            (r#"{{ cidrContains "10.0.0.0/8" "10.96.0.7" }}"#, "true"),
            contains,
        ),
        function(
            "ipValid s",
            ResultType::Boolean,
            "Whether `s` is an IPv4 or IPv6 address.",
            (r#"{{ ipValid "10.0.0.256" }}"#, "false"),
            |a| Ok(address(&a.text(0)?).is_some().into()),
        ),
        function(
            "ipIsPrivate s",
            ResultType::Boolean,
            "Whether `s` is an address in 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16 or fc00::/7.",
            (r#"{{ ipIsPrivate "172.20.1.1" }}"#, "true"),
            |a| Ok(address(&a.text(0)?).is_some_and(is_private).into()),
        ),
    ]
}

/// An IPv4 address written as IPv6 counts as the IPv4 one.
fn address(text: &str) -> Option<IpAddr> {
    text.parse().ok().map(|address: IpAddr| address.to_canonical())
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_private(),
        IpAddr::V6(address) => address.is_unique_local(),
    }
}

fn contains(a: &Arguments) -> Result<Value, Error> {
    let network = a.parsed(0, "a network such as 10.0.0.0/8", |text| text.parse::<IpNet>().ok())?;
    let address = a.parsed(1, "an IP address", address)?;
    Ok(network.zip(address).is_some_and(|(network, address)| network.contains(&address)).into())
}
