//! Version ranges in the grammar of Go's blang/semver, which differs from Cargo's: a bare version is exact, spaces mean
//! "and", and a pre-release counts like any other version.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::{fmt, str::FromStr};

use semver::Version;

/// A set of versions, such as `>=1.2.0 <2.0.0 || 3.x`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    text: String,
    alternatives: Vec<Vec<Bound>>,
}

/// Text that is not a range.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a version range such as \">=1.2.0 <2.0.0\"")]
pub struct InvalidRange(String);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Bound {
    /// Whether a version below, at and above this one passes.
    passes: [bool; 3],
    version: Version,
    /// With a wildcard, the first version that it no longer stands for.
    end: Option<Version>,
}

const OPERATORS: [(&str, [bool; 3]); 9] = [
    (">=", [false, true, true]),
    ("<=", [true, true, false]),
    ("!=", [true, false, true]),
    ("==", [false, true, false]),
    (">", [false, false, true]),
    ("<", [true, false, false]),
    ("!", [true, false, true]),
    ("=", [false, true, false]),
    ("", [false, true, false]),
];

impl Range {
    /// Whether the version is in the range.
    pub fn contains(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|bounds| bounds.iter().all(|bound| bound.admits(version)))
    }
}

impl Bound {
    fn admits(&self, version: &Version) -> bool {
        let covered = self.end.as_ref().is_some_and(|end| version.cmp_precedence(end).is_lt());
        match version.cmp_precedence(&self.version) {
            Less => self.passes[0],
            Greater if !covered => self.passes[2],
            Equal | Greater => self.passes[1],
        }
    }

    /// The bounds of one alternative.
    fn parse_all(mut text: &str) -> Option<Vec<Self>> {
        let mut bounds = Vec::new();
        while bounds.is_empty() || !text.trim().is_empty() {
            let (rest, passes) =
                OPERATORS.iter().find_map(|(sign, passes)| Some((text.trim_start().strip_prefix(sign)?, *passes)))?;
            let word;
            (word, text) = rest.trim_start().split_once(' ').unwrap_or((rest.trim_start(), ""));
            let fixed = word.trim_end_matches(".x");
            let version = crate::parse_lenient(fixed).ok()?;
            let end = match (fixed == word, fixed.contains('.')) {
                (true, _) => None,
                (false, true) => Some(Version::new(version.major, version.minor.checked_add(1)?, 0)),
                (false, false) => Some(Version::new(version.major.checked_add(1)?, 0, 0)),
            };
            bounds.push(Self { passes, version, end });
        }
        Some(bounds)
    }
}

impl FromStr for Range {
    type Err = InvalidRange;

    fn from_str(text: &str) -> Result<Self, InvalidRange> {
        let alternatives = text.split("||").map(Bound::parse_all).collect::<Option<_>>();
        Ok(Self { text: text.to_owned(), alternatives: alternatives.ok_or_else(|| InvalidRange(text.to_owned()))? })
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_hold_what_they_say() {
        let cases = [
            ("> 0.2.0", "0.2.1", "0.2.0"),
            ("1.2.3", "1.2.3+build", "1.2.4"),
            (">=1.0.0 <2.0.0", "2.0.0-rc.1", "2.0.0"),
            ("<1.0.0 || >=3.0.0 !3.1.0", "3.2.0", "3.1.0"),
            ("1.2.x", "1.2.9", "1.3.0"),
            ("<=1.x", "1.9.0", "2.0.0"),
            (">1.2.x", "1.3.0", "1.2.9"),
        ];
        for (text, inside, outside) in cases {
            let range: Range = text.parse().unwrap();
            assert!(range.contains(&inside.parse().unwrap()), "{inside} in {text}");
            assert!(!range.contains(&outside.parse().unwrap()), "{outside} in {text}");
        }
        for text in ["", ">=", "^1.2.3", "1.0.0 ||"] {
            assert!(text.parse::<Range>().is_err(), "{text}");
        }
    }
}
