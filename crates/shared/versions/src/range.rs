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
    /// Reads the range of a dependency or a `skipRange`, exactly as OLM's resolver does. It forgives no `v`, no
    /// missing number and no `||` without spaces around it. `str::parse` does the same.
    ///
    /// ```
    /// use versions::Range;
    ///
    /// assert!(Range::parse_strict(">= 1.2.0 <2.x").is_ok());
    /// assert!(Range::parse_strict(">=1.2").is_err());
    /// ```
    pub fn parse_strict(text: &str) -> Result<Self, InvalidRange> {
        let mut alternatives = Vec::new();
        for words in strict_words(text).split(|word| word == "||") {
            match words.iter().map(|word| Bound::parse_strict(word)).collect::<Option<Vec<_>>>() {
                Some(bounds) if !bounds.is_empty() => alternatives.push(bounds),
                _ => return Err(InvalidRange(text.to_owned())),
            }
        }
        Ok(Self { text: text.to_owned(), alternatives })
    }

    /// Reads a range that a person has typed to pin an operator. Besides the grammar of `skipRange` it takes that of
    /// OLM v1: commas, `^`, `~`, `A - B`, the wildcards `*` and `X`, and numbers left out, which are wildcards too.
    ///
    /// ```
    /// use versions::{Range, Version};
    ///
    /// let range = Range::parse_pin("^1.2, !=1.4.0")?;
    /// assert!(range.contains(&Version::new(1, 3, 0)) && !range.contains(&Version::new(2, 0, 0)));
    /// # Ok::<(), versions::InvalidRange>(())
    /// ```
    pub fn parse_pin(text: &str) -> Result<Self, InvalidRange> {
        let alternatives = text.split("||").map(Bound::parse_pinned_all).collect::<Option<_>>();
        Ok(Self { text: text.trim().to_owned(), alternatives: alternatives.ok_or_else(|| InvalidRange(text.into()))? })
    }

    /// Whether the version is in the range.
    pub fn contains(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|bounds| bounds.iter().all(|bound| bound.admits(version)))
    }
}

/// Splits at spaces, except those that follow a comparison. OLM overlooks a word of one character.
fn strict_words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for part in text.split(' ') {
        match words.last_mut() {
            Some(word) if word.ends_with(['<', '>', '=']) => word.push_str(part),
            _ => words.push(part.to_owned()),
        }
    }
    words.retain(|word| word.len() > 1);
    words
}

impl Bound {
    fn parse_strict(word: &str) -> Option<Self> {
        let (sign, text) = word.split_at(word.find(|c: char| c.is_ascii_digit())?);
        let passes = OPERATORS.iter().find(|(known, _)| *known == sign).map(|(_, passes)| *passes);
        if !word.contains('x') {
            return Some(Self { passes: passes?, version: text.parse().ok()?, end: None });
        }
        // OLM looks for a wildcard in any word with an x, and counts the dots to tell its place. So `1.x.x` is `1.0.x`.
        let lowest = text.replacen(".x.x", ".x", 1).replacen(".x", ".0", 1);
        let version: Version = if lowest.matches('.').count() == 1 { lowest + ".0" } else { lowest }.parse().ok()?;
        let end = match text.matches('.').count() {
            1 if text.ends_with(".x") => Some(Version::new(version.major.checked_add(1)?, 0, 0)),
            2 if text.ends_with(".x") => Some(Version::new(version.major, version.minor.checked_add(1)?, 0)),
            _ => None,
        };
        match (sign, passes) {
            // OLM drops an operator that it does not know, such as `^`, together with the wildcard.
            (_, None) => Some(Self { passes: [false, true, false], version, end: None }),
            (">=" | "<", Some(passes)) => Some(Self { passes, version, end }),
            _ if end.is_none() => None,
            // OLM asks for a version that is both below and above the wildcard, so no version passes.
            ("!" | "!=", _) => Some(Self { passes: [false; 3], version, end }),
            (_, Some(passes)) => Some(Self { passes, version, end }),
        }
    }

    fn admits(&self, version: &Version) -> bool {
        let covered = self.end.as_ref().is_some_and(|end| version.cmp_precedence(end).is_lt());
        match version.cmp_precedence(&self.version) {
            Less => self.passes[0],
            Greater if !covered => self.passes[2],
            Equal | Greater => self.passes[1],
        }
    }

    fn parse_pinned_all(text: &str) -> Option<Vec<Self>> {
        let text = match text.split_once(" - ") {
            Some((lowest, highest)) => format!(">={} <={}", lowest.trim(), highest.trim()),
            None => text.replace(',', " "),
        };
        let mut bounds = Vec::new();
        let mut words = text.split_whitespace();
        while let Some(word) = words.next() {
            let version = word.trim_start_matches(['<', '>', '=', '!', '^', '~']);
            let sign = &word[..word.len() - version.len()];
            bounds.push(Self::parse_pinned(sign, if version.is_empty() { words.next()? } else { version })?);
        }
        (!bounds.is_empty()).then_some(bounds)
    }

    fn parse_pinned(sign: &str, text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (version, given) = match text.parse::<Version>() {
            Ok(version) => (version, 3),
            Err(_) => {
                let mut parts: Vec<_> = text.splitn(3, '.').collect();
                while parts.pop_if(|part| matches!(*part, "x" | "X" | "*")).is_some() {}
                let number = |index| parts.get(index).map_or(Some(0), |part: &&str| part.parse().ok());
                (Version::new(number(0)?, number(1)?, number(2)?), parts.len())
            }
        };
        // How many of the leading numbers a version must share.
        let fixed = match (sign, version.major, version.minor) {
            ("^", 0, 0) => given,
            ("^", 0, _) | ("~", ..) => given.min(2),
            ("^", ..) => 1,
            _ => given,
        };
        let end = match fixed {
            0 => Some(format!("{}.0.0", u64::MAX)),
            // The lowest pre-release is the end, so that `1.x` does not take in 2.0.0-rc1.
            1 => Some(format!("{}.0.0-0", version.major.checked_add(1)?)),
            2 => Some(format!("{}.{}.0-0", version.major, version.minor.checked_add(1)?)),
            _ => None,
        };
        let sign = if matches!(sign, "^" | "~") { "=" } else { sign };
        let passes = OPERATORS.iter().find(|(known, _)| *known == sign)?.1;
        Some(Self { passes, version, end: end.map(|end| end.parse()).transpose().ok()? })
    }
}

impl FromStr for Range {
    type Err = InvalidRange;

    fn from_str(text: &str) -> Result<Self, InvalidRange> {
        Self::parse_strict(text)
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
        for text in ["", ">=", "^1.2.3", "1.0.0 ||", ">=1.2"] {
            assert!(text.parse::<Range>().is_err(), "{text}");
        }
    }

    #[test]
    fn strict_ranges_have_the_quirks_of_olms() {
        let refused =
            ["", ">=0.1", "<v9.0.0", ">=1.0.0,", "1.0.0 ||", "|| 1.0.0", "1.0.0||2.0.0", "^1.2.3", "1.0.0-next"];
        for text in refused {
            assert!(Range::parse_strict(text).is_err(), "{text}");
        }
        let cases = [
            (">=  1.0.0   < 2.0.0 ", "1.5.0", true),
            (">=1.0.0-next", "1.0.0", true),
            (">=1.0.0 , <2.0.0", "1.5.0", true),
            ("1.x.x", "1.0.5", true),
            ("1.x.x", "1.1.0", false),
            ("!=1.x", "2.0.0", false),
            ("^1.x", "1.0.0", true),
            ("^1.x", "1.0.1", false),
        ];
        for (text, version, inside) in cases {
            assert_eq!(Range::parse_strict(text).unwrap().contains(&version.parse().unwrap()), inside, "{text}");
        }
    }

    #[test]
    fn a_pin_takes_both_grammars() {
        for (pin, inside, outside) in [
            ("1.2.3", "1.2.3", "1.2.4"),
            ("v1.2", "1.2.9", "1.3.0"),
            ("1.x", "1.9.0", "2.0.0-rc1"),
            ("1.2.*", "1.2.0", "1.1.9"),
            ("~1.2.3", "1.2.9", "1.3.0"),
            ("~1", "1.9.0", "2.0.0"),
            ("^1.2.3", "1.9.0", "1.2.2"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("^0.0.3", "0.0.3", "0.0.4"),
            (">= 1.2, < 2", "1.2.0", "2.0.0"),
            (">=1.0.0 <1.1.0 || 3.x", "3.1.0", "1.1.0"),
            ("<=1.2", "1.2.7", "1.3.0"),
            ("1.2 - 1.4", "1.4.5", "1.5.0"),
            ("*, !=1.0.0", "7.0.0", "1.0.0"),
        ] {
            let range = Range::parse_pin(pin).unwrap();
            assert!(range.contains(&inside.parse().unwrap()), "{pin} lacks {inside}");
            assert!(!range.contains(&outside.parse().unwrap()), "{pin} has {outside}");
        }
        for pin in ["", "latest", "1.x.3", ">=", "1.2.3.4", "=>1.0.0", "1.0.0 ||"] {
            assert!(Range::parse_pin(pin).is_err(), "{pin}");
        }
    }
}
