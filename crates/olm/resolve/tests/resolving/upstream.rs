//! Agreement with upstream's recorded answers.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use olm_resolve::{Resolution, resolve};
use serde_json::{Value, json};

use crate::cases::{self, items, text};

fn installs(answer: &Value) -> BTreeSet<[String; 6]> {
    let fields = ["bundle", "package", "channel", "catalog", "replaces", "newSubscription"];
    items(&answer["install"]).iter().map(|step| fields.map(|field| text(&step[field]).to_owned())).collect()
}

/// Where upstream resolves, we give one of its answers. Where it gives up we may go on in part, but must say why.
fn agrees(case: &Value, ours: &Resolution) -> bool {
    let resolved: Vec<_> =
        items(&case["answers"]).iter().filter(|it| it["outcome"] == "resolved").map(installs).collect();
    if resolved.is_empty() {
        let may_only_warn = items(&case["tags"]).contains(&json!("orphan")) || case["answers"][0]["outcome"] == "error";
        return !ours.blocked.is_empty() || !ours.adopted.is_empty() || may_only_warn && !ours.warnings.is_empty();
    }
    if !ours.blocked.is_empty() {
        return items(&case["catalogs"]).iter().any(|catalog| catalog["opmRefuses"].is_string());
    }
    // Upstream orders Subscriptions at random, and some of its answers are too rare to have been recorded.
    resolved.contains(&installs(&json!(ours))) || case["incomplete"] == true && !ours.install.is_empty()
}

#[test]
#[ignore = "needs STEWARD_CATALOGS"]
fn every_recorded_case_gets_one_of_upstreams_answers() -> Result<()> {
    let folder = PathBuf::from(std::env::var_os("STEWARD_CATALOGS").context("STEWARD_CATALOGS is not set")?);
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../..").join(folder);
    let community = cases::catalog(cases::unpacked(&folder.join("community.jsonl.gz"))?)?;
    let mut count = 0;
    let mut disagreements = Vec::new();
    for file in ["cases-synthetic.jsonl.gz", "cases-real.jsonl.gz"] {
        for case in cases::read(&folder.join(file))? {
            let ours = resolve(&cases::request(&case, &community)?);
            count += 1;
            if !agrees(&case, &ours) {
                disagreements.push(format!("{}: we give {}, upstream {}", case["id"], json!(ours), case["answers"]));
            }
        }
    }
    println!("{} of {count} cases agree", count - disagreements.len());
    assert!(count > 0 && disagreements.is_empty(), "{}", disagreements.join("\n\n"));
    Ok(())
}
