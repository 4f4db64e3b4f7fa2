//! Semantic versions in ClusterServiceVersions.

use std::fmt;

use semver::Version;

/// Text that is not a version, even read leniently.
#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not a version such as 1.2.3")]
pub struct InvalidVersion {
    text: String,
    source: semver::Error,
}

/// Reads a version the way OLM reads `spec.version`: spaces around it, a leading `v`, leading zeros and a missing
/// minor or patch number are all forgiven.
///
/// Order the results with [`Version::cmp_precedence`], which ignores build metadata as the standard demands.
///
/// ```
/// assert_eq!(versions::parse_lenient("v1.02")?.to_string(), "1.2.0");
/// assert!(versions::parse_lenient("1.2-rc.1").is_err());
/// # Ok::<(), versions::InvalidVersion>(())
/// ```
pub fn parse_lenient(text: &str) -> Result<Version, InvalidVersion> {
    let bare = without_v(text.trim());
    let (numbers, suffix) = bare.split_at(bare.find(['-', '+']).unwrap_or(bare.len()));
    let mut numbers: Vec<_> = numbers.split('.').map(without_leading_zeros).collect();
    // In "1.2-rc.1" nobody can tell which number is missing, so only a bare version is filled up.
    if suffix.is_empty() && numbers.len() < 3 {
        numbers.resize(3, "0");
    }
    Version::parse(&(numbers.join(".") + suffix)).map_err(|source| InvalidVersion { text: text.to_owned(), source })
}

fn without_v(text: &str) -> &str {
    text.strip_prefix('v').unwrap_or(text)
}

fn without_leading_zeros(number: &str) -> &str {
    match number.trim_start_matches('0') {
        "" if !number.is_empty() => "0",
        rest => rest,
    }
}

/// The server is new enough. Displays as OLM's requirement message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KubeVersionMet {
    minimum: String,
    server: String,
}

impl fmt::Display for KubeVersionMet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CSV minKubeVersion ({}) less than server version ({})", self.minimum, self.server)
    }
}

/// Why a `minKubeVersion` is not satisfied. Displays as OLM's requirement message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KubeVersionUnmet {
    /// The server is older than the minimum.
    #[error("CSV version requirement not met: minKubeVersion ({minimum}) > server version ({server})")]
    TooOld {
        /// The minimum, as written.
        minimum: String,
        /// The server's version, without its vendor's suffix.
        server: Version,
    },
    /// The minimum is not a full semantic version.
    #[error("CSV version parsing error")]
    InvalidMinimum,
    /// The server's version is not a full semantic version.
    #[error("Server version parsing error")]
    InvalidServer,
}

/// Compares a `minKubeVersion` with the `gitVersion` of an API server.
///
/// Both need all three numbers and may start with `v`. The server's is cut at the first `-`, because a vendor's suffix
/// would otherwise make it a pre-release, which is older than the release that it was built from.
///
/// ```
/// assert!(versions::check_min_kube_version("1.30.2", "v1.30.2-eks-1552ad0").is_ok());
///
/// let unmet = versions::check_min_kube_version("1.31.0", "v1.30.2").unwrap_err();
/// assert_eq!(unmet.to_string(), "CSV version requirement not met: minKubeVersion (1.31.0) > server version (1.30.2)");
/// ```
pub fn check_min_kube_version(minimum: &str, server: &str) -> Result<KubeVersionMet, KubeVersionUnmet> {
    let release = server.split_once('-').map_or(server, |(release, _vendor)| release);
    let have = parse_full(release).ok_or(KubeVersionUnmet::InvalidServer)?;
    let need = parse_full(minimum).ok_or(KubeVersionUnmet::InvalidMinimum)?;
    if need.cmp_precedence(&have).is_gt() {
        return Err(KubeVersionUnmet::TooOld { minimum: minimum.to_owned(), server: have });
    }
    Ok(KubeVersionMet { minimum: minimum.to_owned(), server: server.to_owned() })
}

fn parse_full(text: &str) -> Option<Version> {
    Version::parse(without_v(text)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lenient_parsing_forgives_what_olm_forgives() {
        let cases = [
            ("1", "1.0.0"),
            (" v1.2\n", "1.2.0"),
            ("2024.01.00", "2024.1.0"),
            ("1.2.03-rc.1+build-07", "1.2.3-rc.1+build-07"),
            ("0.0.0+x", "0.0.0+x"),
        ];
        for (text, version) in cases {
            assert_eq!(parse_lenient(text).unwrap().to_string(), version);
        }
        for text in ["", "v", "latest", "1..2", "1.2.3.4", "1.2+x", "1-rc", "vv1", "1.2.3-", "99999999999999999999"] {
            assert!(parse_lenient(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn min_kube_version_messages() {
        let cases = [
            ("v1.30.0", "v1.30.0-gke.1", Ok("CSV minKubeVersion (v1.30.0) less than server version (v1.30.0-gke.1)")),
            ("1.30.0+z", "v1.30.0+k3s1", Ok("CSV minKubeVersion (1.30.0+z) less than server version (v1.30.0+k3s1)")),
            ("1.9.0-0", "v1.10.0", Ok("CSV minKubeVersion (1.9.0-0) less than server version (v1.10.0)")),
            (
                "v2.0.0",
                "v1.3.0-x",
                Err("CSV version requirement not met: minKubeVersion (v2.0.0) > server version (1.3.0)"),
            ),
            ("1.30", "v1.30.0", Err("CSV version parsing error")),
            ("1.30", "devel", Err("Server version parsing error")),
        ];
        for (minimum, server, expected) in cases {
            let seen = check_min_kube_version(minimum, server).map(|met| met.to_string()).map_err(|e| e.to_string());
            assert_eq!(seen, expected.map(String::from).map_err(String::from));
        }
    }
}
