//! The CRDs that `olm-operator crds` prints, against upstream's.

use std::path::Path;

use anyhow::{Context, Result};
use kube::api::PostParams;
use serde_json::{Value, json};
use testbed::{Cluster, Kind, items, kind, olm, paths, text};

fn documents(yaml: &str) -> Result<Vec<Value>> {
    let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    Ok(serde_saphyr::from_multiple_with_options(yaml, options)?)
}

fn ours() -> Result<Vec<Value>> {
    documents(&String::from_utf8(
        std::process::Command::new(paths::binary("olm-operator")?).arg("crds").output()?.stdout,
    )?)
}

fn reference(folder: &Path, plural: &str) -> Result<Value> {
    documents(&std::fs::read_to_string(folder.join(format!("olm/{plural}.crd.yaml")))?)?.pop().context("an empty file")
}

/// Notes where our schema would drop or refuse what theirs keeps, or would treat a field of OLM's own differently.
fn compare(ours: &Value, theirs: &Value, at: &str, in_pod: bool, differences: &mut Vec<String>) {
    let in_pod = in_pod || ours["x-kubernetes-preserve-unknown-fields"] == true;
    let constraints =
        ["type", "x-kubernetes-int-or-string", "enum", "pattern", "minimum", "maximum", "minLength", "maxLength"];
    let behaviours = ["default", "format", "nullable", "x-kubernetes-list-type", "x-kubernetes-map-type"];
    let loosened = |key: &str| in_pod && ours[key].is_null();
    // An atomic list is what the API server assumes.
    let value = |schema: &Value, key: &str| match &schema[key] {
        Value::Number(number) => json!(number.as_f64()),
        atomic if key == "x-kubernetes-list-type" && atomic == "atomic" => Value::Null,
        other => other.clone(),
    };
    for key in constraints.iter().chain(&behaviours).filter(|key| !loosened(key)) {
        if value(ours, key) != value(theirs, key) {
            differences.push(format!("{at}: {key} is {}, not {}", ours[key], theirs[key]));
        }
    }
    if theirs["x-kubernetes-preserve-unknown-fields"] == true && ours["x-kubernetes-preserve-unknown-fields"] != true {
        differences.push(format!("{at}: unknown fields are dropped"));
    }
    let lacks = |a: &Value, b: &Value| items(a, "/required").iter().any(|name| !items(b, "/required").contains(name));
    if lacks(ours, theirs) || (!in_pod && lacks(theirs, ours)) {
        differences.push(format!("{at}: requires {}, not {}", ours["required"], theirs["required"]));
    }
    for (name, field) in theirs["properties"].as_object().into_iter().flatten() {
        match ours["properties"].get(name) {
            Some(own) => compare(own, field, &format!("{at}.{name}"), in_pod, differences),
            None if ours["x-kubernetes-preserve-unknown-fields"] == true => {}
            None => differences.push(format!("{at}.{name} is dropped")),
        }
    }
    for key in ["items", "additionalProperties"].into_iter().filter(|key| theirs[key].is_object()) {
        compare(&ours[key], &theirs[key], &format!("{at}[]"), in_pod, differences);
    }
}

#[test]
fn each_fits_into_the_annotation_of_a_client_side_apply() -> Result<()> {
    let sizes: Vec<_> = ours()?.iter().map(|crd| crd.to_string().len()).collect();
    assert!(sizes.len() == 6 && sizes.iter().all(|size| *size < 200 << 10), "{sizes:?}");
    Ok(())
}

#[test]
#[ignore = "needs STEWARD_REFERENCE_CRDS"]
fn names_versions_columns_and_schemas_are_upstreams() -> Result<()> {
    let folder = paths::outside("STEWARD_REFERENCE_CRDS")?;
    let outline = |crd: &Value| {
        let version = |it: &Value| {
            let columns =
                items(it, "/additionalPrinterColumns").iter().map(|it| json!([it["name"], it["type"], it["jsonPath"]]));
            json!([it["name"], it["served"], it["storage"], it["subresources"], columns.collect::<Value>()])
        };
        json!([
            crd["spec"]["names"],
            crd["spec"]["scope"],
            items(crd, "/spec/versions").iter().map(version).collect::<Value>()
        ])
    };
    let mut differences = Vec::new();
    for ours in ours()? {
        let plural = text(&ours, "/spec/names/plural");
        let mut theirs = reference(&folder, plural)?;
        if plural == "subscriptions" {
            // Our own columns come last, so that a script which counts upstream's still works.
            let columns =
                theirs["spec"]["versions"][0]["additionalPrinterColumns"].as_array_mut().context("no columns")?;
            for (name, path) in [
                ("Installed", ".status.installedCSV"),
                ("Ready", r#".status.conditions[?(@.type=="Ready")].status"#),
                ("Withheld", r#".status.conditions[?(@.type=="UpgradeWithheld")].reason"#),
            ] {
                columns.push(json!({"name": name, "type": "string", "jsonPath": path}));
            }
        }
        assert_eq!(outline(&ours), outline(&theirs));
        for (ours, theirs) in items(&ours, "/spec/versions").iter().zip(items(&theirs, "/spec/versions")) {
            let at = format!("{plural}/{}", text(ours, "/name"));
            compare(
                &ours["schema"]["openAPIV3Schema"],
                &theirs["schema"]["openAPIV3Schema"],
                &at,
                false,
                &mut differences,
            );
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    Ok(())
}

/// The JSON pointers of whatever `kept` lacks of `sent`.
fn lost(sent: &Value, kept: &Value, at: &str) -> Vec<String> {
    match sent {
        Value::Object(fields) if kept.is_object() => {
            fields.iter().flat_map(|(key, it)| lost(it, &kept[key], &format!("{at}/{key}"))).collect()
        }
        Value::Array(list) if kept.is_array() => {
            list.iter().enumerate().flat_map(|(i, it)| lost(it, &kept[i], &format!("{at}/{i}"))).collect()
        }
        _ if sent == kept => Vec::new(),
        _ => vec![at.to_owned()],
    }
}

/// Upstream's CRD under another name, so that it can stand beside ours.
const REFERENCE: Kind<'_> = Kind("upstream.example.com/v1alpha1", "Reference");

/// What the API server would store of a CSV's spec.
async fn stored(cluster: &Cluster, kind: Kind<'_>, spec: &Value) -> Result<Value> {
    let csv = json!({"apiVersion": kind.0, "kind": kind.1, "metadata": {"name": "probe"}, "spec": spec});
    let api = cluster.api(kind, "default");
    let created = api.create(&PostParams { dry_run: true, field_manager: None }, &serde_json::from_value(csv)?).await?;
    Ok(created.data["spec"].clone())
}

#[tokio::test]
#[ignore = "needs STEWARD_REFERENCE_CRDS and STEWARD_BUNDLES"]
async fn every_real_csv_keeps_what_upstreams_crd_keeps() -> Result<()> {
    let folder = paths::outside("STEWARD_REFERENCE_CRDS")?;
    let bundles = paths::outside("STEWARD_BUNDLES")?;
    let cluster = Cluster::shared().await?;
    let mut theirs = reference(&folder, "clusterserviceversions")?;
    let group = "upstream.example.com";
    theirs["metadata"] = json!({"name": format!("references.{group}")});
    theirs["spec"]["group"] = json!(group);
    theirs["spec"]["names"] = json!({"kind": REFERENCE.1, "plural": "references"});
    cluster.apply_crd(theirs).await?;

    let all = super::real_bundles::folders(&bundles)?;
    let mut compared = 0;
    for bundle in &all {
        let files = std::fs::read_dir(bundle.join("manifests"))?.map(|entry| std::fs::read_to_string(entry?.path()));
        let files = files.collect::<Result<Vec<_>, _>>()?;
        let file = files.iter().find(|it| it.lines().any(|line| line.trim_end() == "kind: ClusterServiceVersion"));
        let csv = documents(file.context("no CSV")?)?.pop().context("no CSV")?;
        let kept = stored(&cluster, kind::CSV, &csv["spec"]).await;
        let upstream = match stored(&cluster, REFERENCE, &csv["spec"]).await {
            // Some CSVs are valid only after a catalog, or `install`, has filled in their blanks.
            Err(refusal) if refusal.to_string().contains("Required value") => {
                assert!(kept.is_err(), "{}: only upstream says {refusal}", bundle.display());
                continue;
            }
            other => other?,
        };
        let kept = kept.with_context(|| bundle.display().to_string())?;
        compared += 1;
        let dropped_upstream = lost(&csv["spec"], &upstream, "");
        let mut dropped = lost(&csv["spec"], &kept, "");
        dropped.retain(|pointer| !dropped_upstream.contains(pointer));
        assert_eq!(dropped, [""; 0], "{}", bundle.display());
    }
    assert!(compared > all.len() / 2, "only {compared} of {} were compared", all.len());
    cluster.delete(kind::CRD, "", &format!("references.{group}")).await
}

#[tokio::test]
async fn a_pod_keeps_newer_fields_but_not_ill_typed_ones() -> Result<()> {
    let cluster = Cluster::shared().await?;
    let with = |field: &str, value| {
        olm::csv("app", "1.0.0").set(&format!("{}/{field}", olm::DEPLOYMENT_SPEC), value).body["spec"].take()
    };
    let newer = with("template/spec/fromTheFuture", json!({"a": 1}));
    assert_eq!(stored(&cluster, kind::CSV, &newer).await?, newer);
    let refused = stored(&cluster, kind::CSV, &with("replicas", json!("two"))).await.unwrap_err();
    assert!(refused.to_string().contains("replicas"), "{refused}");
    Ok(())
}
