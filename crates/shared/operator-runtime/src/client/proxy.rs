//! Which proxy, if any, leads to the API server.

use std::{env, net::IpAddr};

use anyhow::Context;
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

/// The variables by which Go programs, kubectl among them, choose a proxy.
pub(super) struct ProxyVariables {
    https_proxy: Option<String>,
    http_proxy: Option<String>,
    no_proxy: String,
}

impl ProxyVariables {
    pub(super) fn from_env() -> Self {
        let variable = |name: &str| {
            let mut values = [name, &name.to_lowercase()].map(env::var).into_iter().flatten();
            values.find(|value| !value.is_empty())
        };
        let no_proxy = variable("NO_PROXY").unwrap_or_default();
        Self { https_proxy: variable("HTTPS_PROXY"), http_proxy: variable("HTTP_PROXY"), no_proxy }
    }

    /// The proxy for `server`. A proxy in the kubeconfig is used whatever the environment variables say.
    pub(super) fn proxy_for(&self, server: &Uri, in_kubeconfig: Option<&str>) -> anyhow::Result<Option<Uri>> {
        let in_variable = if server.scheme_str() == Some("http") { &self.http_proxy } else { &self.https_proxy };
        let proxy = match (in_kubeconfig, in_variable) {
            (Some(proxy), _) if !proxy.is_empty() => proxy,
            (_, Some(proxy)) if !is_loopback(server) && !self.exempts(server) => proxy,
            _ => return Ok(None),
        };
        let url = if proxy.contains("://") { proxy.parse() } else { format!("http://{proxy}").parse() };
        // The address is not quoted, since it may hold a password.
        url.map(Some).context("the proxy in proxy-url, HTTPS_PROXY or HTTP_PROXY is no URL")
    }

    /// hyper's matcher knows addresses, networks and domains. Go's list may also have `*.domain`, a port, or `*`.
    fn exempts(&self, server: &Uri) -> bool {
        let default_port = if server.scheme_str() == Some("http") { 80 } else { 443 };
        let port = format!(":{}", server.port_u16().unwrap_or(default_port));
        let mut entries = Vec::new();
        for entry in self.no_proxy.split(',').map(str::trim) {
            if entry == "*" {
                return true;
            }
            entries.push(entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['*', '[', ']']));
        }
        Matcher::builder().all("http://any.invalid").no(entries.join(",")).build().intercept(server).is_none()
    }
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(proxy: &str, no_proxy: &str, server: &str, in_kubeconfig: Option<&str>) -> Option<String> {
        let variables = ProxyVariables { https_proxy: Some(proxy.into()), http_proxy: None, no_proxy: no_proxy.into() };
        variables.proxy_for(&server.parse().unwrap(), in_kubeconfig).unwrap().map(|url| url.to_string())
    }

    #[test]
    fn the_servers_that_go_exempts_are_exempt() {
        let cases = [
            ("", "https://api.example.test:6443", true),
            ("", "https://127.0.0.1:6443", false),
            ("", "https://[::1]:6443", false),
            ("", "https://localhost", false),
            ("", "http://api.example.test", false),
            ("example.test", "https://api.example.test", false),
            ("example.test", "https://api.otherexample.test", true),
            (",other.test, .example.test,", "https://api.example.test", false),
            ("other.test,", "https://api.example.test", true),
            ("*.example.test", "https://api.example.test", false),
            ("api.example.test:6443", "https://api.example.test:6443", false),
            ("api.example.test:6443", "https://api.example.test", true),
            ("192.0.2.0/24", "https://192.0.2.7:6443", false),
            ("192.0.2.7:443", "https://192.0.2.7", false),
            ("a.test,*", "https://192.0.2.7", false),
        ];
        for (no_proxy, server, proxied) in cases {
            assert_eq!(chosen("proxy.test:1", no_proxy, server, None).is_some(), proxied, "{server}, {no_proxy:?}");
        }
    }

    #[test]
    fn a_proxy_may_lack_its_scheme_and_the_kubeconfigs_always_counts() {
        let server = "https://api.example.test";
        assert_eq!(chosen("proxy.test:3128", "", server, None).unwrap(), "http://proxy.test:3128/");
        assert_eq!(chosen("socks5://proxy.test:1080", "", server, Some("")).unwrap(), "socks5://proxy.test:1080/");
        assert_eq!(chosen("a.test", "*", "https://localhost", Some("http://b.test")).unwrap(), "http://b.test/");
    }
}
