//! Which requests go through a proxy, by the rules of Go's `httpproxy`, which the kubelet and the runtimes use.
//!
//! reqwest's own reading of `NO_PROXY` knows neither `*.example.com` nor an entry with a port.

use std::net::IpAddr;

use ipnet::IpNet;
use reqwest::{Proxy, Url};

use super::reference::{is_loopback, split_port};

/// The proxies that the environment names.
pub(super) fn from_environment() -> Proxy {
    let variable = |name: &str| {
        let spellings = [name.to_owned(), name.to_lowercase()];
        spellings.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
    };
    let for_https = variable("HTTPS_PROXY").or(variable("ALL_PROXY"));
    let for_http = variable("HTTP_PROXY").or(variable("ALL_PROXY"));
    let exemptions = variable("NO_PROXY").unwrap_or_default().to_lowercase();
    Proxy::custom(move |url| {
        let proxy = if url.scheme() == "https" { &for_https } else { &for_http };
        proxy.clone().filter(|_| !is_exempt(url, &exemptions))
    })
}

fn is_exempt(url: &Url, exemptions: &str) -> bool {
    let host = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or_default().to_string();
    is_loopback(host) || exemptions.split(',').any(|entry| exempts(entry.trim(), host, &port))
}

fn exempts(entry: &str, host: &str, port: &str) -> bool {
    let address = |text: &str| text.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return address(host).is_some_and(|address| network.contains(&address));
    }
    // The last colon of a bare IPv6 address starts no port.
    let (name, wanted_port) = if entry.parse::<IpAddr>().is_ok() { (entry, None) } else { split_port(entry) };
    if name.is_empty() || wanted_port.is_some_and(|wanted| wanted != port) {
        return false;
    }
    if address(name).is_some() {
        return address(name) == address(host);
    }
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => host == name || host.ends_with(&format!(".{name}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (exemptions, authority, expected) in [
            ("", "a.example", false),
            ("", "[::1]:5000", true),
            ("*", "a.example", true),
            ("b.example, a.example", "a.example:5000", true),
            ("example", "a.example", true),
            ("ample", "a.example", false),
            ("*.example", "a.example", true),
            (".a.example", "a.example", false),
            ("a.example:5000", "a.example:5000", true),
            ("a.example:5000", "a.example", false),
            ("a.example:443", "a.example", true),
            ("192.0.2.0/24", "192.0.2.7", true),
            ("192.0.2.7:80", "192.0.2.7", false),
            ("2001:db8::1", "[2001:db8::1]:5000", true),
            ("[2001:db8::1]:5000", "[2001:db8::1]:5000", true),
        ] {
            let url = format!("https://{authority}/v2/").parse().unwrap();
            assert_eq!(is_exempt(&url, exemptions), expected, "{exemptions} {authority}");
        }
    }
}
