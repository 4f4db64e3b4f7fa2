//! Parsers for the values that flags of several parts take.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use operator_runtime::parse_duration;

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    match parse_duration(text).map_err(|error| error.to_string())? {
        Duration::ZERO => Err("it must be longer than zero".into()),
        duration => Ok(duration),
    }
}

/// Names go into URLs and field selectors, so only what Kubernetes allows in one gets through.
pub fn object_name(text: &str) -> Result<String, String> {
    let is_label = |label: &str| {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        !label.is_empty() && label.chars().all(allowed) && label.trim_matches('-') == label
    };
    if text.len() <= 253 && text.split('.').all(is_label) {
        Ok(text.to_owned())
    } else {
        Err("expected a Kubernetes name: lower-case letters, digits, '-' and '.'".into())
    }
}

pub fn redirect(text: &str) -> Result<(IpAddr, SocketAddr), String> {
    let parsed = text.split_once('=').and_then(|(from, to)| Some((from.parse().ok()?, to.parse().ok()?)));
    parsed.ok_or_else(|| "expected IP=ADDRESS:PORT, such as 10.96.0.10=127.0.0.1:5353".into())
}
