//! The OLM chart as `helm template` and Argo CD render it, with no look at the cluster.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use testbed::{Cluster, items, text};

use super::OLM;

async fn render(cluster: &Cluster, values: &Value, flags: &[&str]) -> Result<Vec<Value>> {
    let flags = [flags, &["--set=crds.install=false"]].concat();
    Ok(serde_saphyr::from_str_multiple(&cluster.release(OLM).deploy("template", values, &flags).await?)?)
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Result<&'a Value> {
    objects.iter().find(|object| object["kind"] == kind).with_context(|| format!("there is no {kind}"))
}

fn arguments(objects: &[Value]) -> Result<Vec<&str>> {
    let arguments = items(of_kind(objects, "Deployment")?, "/spec/template/spec/containers/0/args");
    Ok(arguments.iter().filter_map(Value::as_str).collect())
}

pub async fn is_right_without_a_cluster_or_asks_for_the_value(cluster: &Cluster) -> Result<()> {
    let mut values = json!({"catalogs": [{"name": "main", "image": "example.test/catalog:1"}]});
    let on_a_bare_cluster = render(cluster, &values, &[]).await?;
    for kind in ["CatalogSource", "OperatorGroup"] {
        let annotations = &of_kind(&on_a_bare_cluster, kind)?["metadata"]["annotations"];
        assert!(annotations["helm.sh/hook"].is_null(), "Argo CD would never sync an edit to the {kind}");
    }

    let has_olm = ["--api-versions=operators.coreos.com/v1alpha1/CatalogSource"];
    let refusal = render(cluster, &values, &has_olm).await.err().context("the global namespace was guessed")?;
    assert!(refusal.to_string().contains("set globalCatalogNamespace"), "{refusal}");
    values["globalCatalogNamespace"] = json!("olm");
    let objects = render(cluster, &values, &has_olm).await?;
    assert_eq!(of_kind(&objects, "CatalogSource")?["metadata"]["namespace"], "olm");
    assert!(arguments(&objects)?.contains(&"--global-namespace=olm"));
    Ok(())
}

pub async fn passes_on_the_settings_for_pulls(cluster: &Cluster) -> Result<()> {
    let by_default = render(cluster, &json!({}), &[]).await?;
    for flag in ["--signature-policy", "--pull-secret-namespaces", "--catalog-memory"] {
        assert!(!arguments(&by_default)?.iter().any(|argument| argument.starts_with(flag)), "{flag}");
    }

    let strict = json!({"default": [{"type": "reject"}]});
    let lax = json!({"default": [{"type": "insecureAcceptAnything"}]});
    let as_typed = json!(format!("{lax:#}\n").replace('\n', "\r\n"));
    let mut checksums = Vec::new();
    for (given, meant) in [(&strict, &strict), (&as_typed, &lax)] {
        let pull = json!({"signaturePolicy": given, "secretNamespaces": ["a", "b"], "catalogMemory": 200});
        let objects = render(cluster, &json!({"pull": pull}), &[]).await?;
        let config_map = of_kind(&objects, "ConfigMap")?;
        assert_eq!(&text(config_map, "/data/policy.json").parse::<Value>()?, meant);
        let template = &of_kind(&objects, "Deployment")?["spec"]["template"];
        let volume = items(template, "/spec/volumes").last().context("there is no volume")?;
        let mount = items(template, "/spec/containers/0/volumeMounts").last().context("there is no mount")?;
        assert_eq!([&volume["configMap"]["name"], &volume["name"]], [&config_map["metadata"]["name"], &mount["name"]]);
        let policy = format!("--signature-policy={}/policy.json", text(mount, "/mountPath"));
        for flag in [&policy, "--pull-secret-namespaces=a,b", "--catalog-memory=200"] {
            assert!(arguments(&objects)?.contains(&flag), "{flag}");
        }
        checksums.push(template["metadata"]["annotations"].clone());
    }
    assert_ne!(checksums[0], checksums[1], "the process reads the policy only at its start");
    Ok(())
}
