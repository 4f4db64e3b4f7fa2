//! The name of an image, by the grammar of the distribution specification.
//!
//! oci-spec has a parser too, but its pattern allows any letter of Unicode at each of a tag's 128 places. Compiled,
//! that takes 7 MiB for as long as the process lives, and no registry takes such a tag.

use std::{net::IpAddr, sync::LazyLock};

use oci_spec::distribution::{ParseError, Reference};
use regex::Regex;

use crate::Error;

const DOCKER_HUB: &str = "docker.io";
const LONGEST_REPOSITORY: usize = 255;

#[expect(clippy::unwrap_used, reason = "the pattern is fixed, and the tests compile it")]
static GRAMMAR: LazyLock<Regex> = LazyLock::new(|| {
    let label = "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?";
    let host = format!(r"(?:{label}(?:\.{label})*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?");
    let component = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
    let tag = "[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127}";
    let digest = "[a-zA-Z][a-zA-Z0-9]*(?:[-_+.][a-zA-Z][a-zA-Z0-9]*)*:[a-fA-F0-9]{32,}";
    let name = format!("(?:{host}/)?{component}(?:/{component})*");
    Regex::new(&format!("^(?<name>{name})(?::(?<tag>{tag}))?(?:@(?<digest>{digest}))?$")).unwrap()
});

/// Reads the name of an image. A name with neither a tag nor a digest gets the tag `latest`.
pub fn parse_reference(text: &str) -> Result<Reference, Error> {
    parse(text).map_err(|error| Error::InvalidReference(error.to_string()))
}

/// Says whether a container engine would take this as the name of an image, and why not.
///
/// ```
/// assert!(container_image::check_reference("registry.example/team/app:v1").is_ok());
/// assert!(container_image::check_reference("registry.example/team/app:").is_err());
/// ```
pub fn check_reference(reference: &str) -> Result<(), Error> {
    parse_reference(reference).map(drop)
}

/// Whether the part of an image's name before the first `/` names a registry, and not a namespace of Docker Hub.
pub fn is_registry(first_part: &str) -> bool {
    first_part == "localhost" || first_part.contains(['.', ':'])
}

/// Whether a registry, given as `HOST` or `HOST:PORT`, is on this machine.
///
/// ```
/// assert!(container_image::is_loopback("localhost") && container_image::is_loopback("[::1]:5000"));
/// assert!(!container_image::is_loopback("localhost.example.com:5000"));
/// ```
pub fn is_loopback(registry: &str) -> bool {
    let (host, _) = split_port(registry);
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// The host of a registry and its port, if it names one. An IPv6 address keeps its brackets.
pub(crate) fn split_port(registry: &str) -> (&str, Option<&str>) {
    match registry.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
        _ => (registry, None),
    }
}

/// One spelling for all that lead to the same registry, so that no other spelling escapes a rule about that registry.
pub(crate) fn canonical_registry(registry: &str) -> String {
    let (host, port) = split_port(registry);
    let host = match host.to_ascii_lowercase() {
        host if host == "index.docker.io" || host == "registry-1.docker.io" => DOCKER_HUB.to_owned(),
        // The parser of addresses knows the many spellings of an IP address.
        host => reqwest::Url::parse(&format!("https://{host}"))
            .ok()
            .and_then(|url| url.host_str().map(str::to_owned))
            .unwrap_or(host),
    };
    match port.map(|port| port.trim_start_matches('0')) {
        None | Some("443") => host,
        Some(port) => format!("{host}:{port}"),
    }
}

fn parse(text: &str) -> Result<Reference, ParseError> {
    if text.is_empty() {
        return Err(ParseError::NameEmpty);
    }
    let parts = GRAMMAR.captures(text).ok_or(ParseError::ReferenceInvalidFormat)?;
    let (registry, repository) = split_name(&parts["name"]);
    if repository.len() > LONGEST_REPOSITORY {
        return Err(ParseError::NameTooLong);
    }
    let tag = parts.name("tag").map(|tag| tag.as_str().to_owned());
    let Some(digest) = parts.name("digest").map(|digest| digest.as_str().to_owned()) else {
        return Ok(Reference::with_tag(registry, repository, tag.unwrap_or_else(|| "latest".into())));
    };
    check_digest(&digest)?;
    Ok(match tag {
        Some(tag) => Reference::with_tag_and_digest(registry, repository, tag, digest),
        None => Reference::with_digest(registry, repository, digest),
    })
}

/// The registry and the repository. A name whose first part is no host belongs to Docker Hub.
fn split_name(name: &str) -> (String, String) {
    let (registry, repository) = match name.split_once('/') {
        Some(("index.docker.io", rest)) => (DOCKER_HUB, rest),
        Some((host, rest)) if is_registry(host) => (host, rest),
        _ => (DOCKER_HUB, name),
    };
    let is_official = registry == DOCKER_HUB && !repository.contains('/');
    (registry.into(), if is_official { format!("library/{repository}") } else { repository.into() })
}

fn check_digest(digest: &str) -> Result<(), ParseError> {
    let (digits, length) = match digest.split_once(':') {
        Some(("sha256", digits)) => (digits, 64),
        Some(("sha384", digits)) => (digits, 96),
        Some(("sha512", digits)) => (digits, 128),
        _ => return Err(ParseError::DigestUnsupported),
    };
    if digits.len() == length { Ok(()) } else { Err(ParseError::DigestInvalidLength) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_in_ascii_are_read_as_oci_spec_reads_them() {
        let hosts =
            ["", "/", "localhost/", "Team/", "docker.io/", "index.docker.io/", "A-1.example:5000/", "-a.example/"];
        let longest = "a".repeat(255);
        let too_long = "a".repeat(256);
        let paths = ["", "app", "team/app", "a__b--c.d", "a___b", "a..b", "app-", "App", "a//b", &longest, &too_long];
        let tags = ["", ":", ":v1.0_A-b", ":.v1", &format!(":{}", "t".repeat(128)), &format!(":{}", "t".repeat(129))];
        let digest = |algorithm, length| format!("@{algorithm}:{}", "a".repeat(length));
        let digests = [
            String::new(),
            "@".into(),
            digest("sha256", 64),
            digest("sha256", 63),
            digest("sha512", 128),
            digest("md5", 32),
        ];
        for host in hosts {
            for path in paths {
                for tag in tags {
                    for digest in &digests {
                        let text = format!("{host}{path}{tag}{digest}");
                        assert_eq!(parse(&text), text.parse(), "{text}");
                    }
                }
            }
        }
    }

    #[test]
    fn a_tag_is_ascii() {
        assert_eq!(parse("app:vé"), Err(ParseError::ReferenceInvalidFormat));
    }
}
