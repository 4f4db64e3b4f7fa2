//! Picks the tests that read other people's files, by the variables that name those files' folders.
//!
//! Such a test is marked `#[ignore = "needs VARIABLE"]`. The test harness cannot select by that reason, so we read it
//! from the source.

use std::{env, fs};

use anyhow::Result;

/// An ignored test.
#[derive(Debug, PartialEq)]
struct Test {
    name: String,
    variables: Vec<String>,
}

/// The flags that make the test harness run each ignored test whose variables are all set.
pub fn harness_flags() -> Result<Vec<String>> {
    let mut tests = Vec::new();
    for entry in ignore::Walk::new(testbed::paths::workspace("")) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            tests.extend(ignored_tests(&fs::read_to_string(path)?));
        }
    }
    Ok(flags(tests, |variable| env::var_os(variable).is_some()))
}

fn ignored_tests(source: &str) -> Vec<Test> {
    let mut tests = Vec::new();
    let mut reason = None;
    for line in source.lines().map(str::trim) {
        if line.starts_with("#[ignore") {
            reason = Some(line);
        } else if let Some((_, signature)) = line.split_once("fn ")
            && let Some((name, _)) = signature.split_once('(')
            && let Some(reason) = reason.take()
        {
            let variables = reason.split([' ', ',', '"']).filter(|word| word.starts_with("STEWARD_"));
            tests.push(Test { name: name.to_owned(), variables: variables.map(str::to_owned).collect() });
        }
    }
    tests
}

fn flags(tests: Vec<Test>, is_set: impl Fn(&str) -> bool) -> Vec<String> {
    let can_run = |test: &Test| !test.variables.is_empty() && test.variables.iter().all(|variable| is_set(variable));
    if !tests.iter().any(can_run) {
        return Vec::new();
    }
    let mut flags = vec!["--include-ignored".to_owned()];
    for test in tests.iter().filter(|test| !can_run(test)) {
        eprintln!("ignoring {}, which needs {}", test.name, test.variables.join(" and "));
        flags.extend(["--skip".to_owned(), test.name.clone()]);
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ignored_test_runs_only_with_all_of_its_folders() {
        let source = "#[test]\nfn plain() {}\n#[ignore = \"needs STEWARD_A\"]\n#[tokio::test]\nasync fn one() {}\n#[test]\n#[ignore = \"needs STEWARD_A and STEWARD_B\"]\nfn both() {}";
        let with = |set: &[&str]| flags(ignored_tests(source), |variable| set.contains(&variable)).join(" ");
        assert_eq!(with(&[]), "");
        assert_eq!(with(&["STEWARD_B"]), "");
        assert_eq!(with(&["STEWARD_A"]), "--include-ignored --skip both");
        assert_eq!(with(&["STEWARD_A", "STEWARD_B"]), "--include-ignored");
    }
}
