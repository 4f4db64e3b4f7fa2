//! Starting up, and serving metrics over TLS.

use anyhow::{Result, ensure};
use testbed::{Cluster, Sandbox, eventually, output, paths};

#[tokio::test]
async fn missing_credentials_are_one_clear_message() -> Result<()> {
    let home = Sandbox::new("no-credentials")?;
    for (kubeconfig, advice) in [("", "set KUBECONFIG, run in a pod"), ("missing.yaml", "KUBECONFIG (missing.yaml)")] {
        let mut operator = tokio::process::Command::new(paths::binary("olm-operator")?);
        operator.env_clear().env("HOME", home.dir()).env("KUBECONFIG", kubeconfig).current_dir(home.dir());
        let failure = output(&mut operator).await.unwrap_err().to_string();
        assert!(failure.contains(advice) && failure.matches("ERROR").count() == 1, "{failure}");
    }
    Ok(())
}

#[tokio::test]
async fn under_tls_only_accounts_with_the_right_may_scrape() -> Result<()> {
    let cluster = Cluster::shared().await?;
    cluster.create_namespace("scraping").await?;
    for command in [
        "create serviceaccount prometheus --namespace=scraping",
        "create serviceaccount stranger --namespace=scraping",
        "create clusterrole scraping --verb=get --non-resource-url=/metrics",
        "create clusterrolebinding scraping --clusterrole=scraping --serviceaccount=scraping:prometheus",
    ] {
        cluster.kubectl(&command.split(' ').collect::<Vec<_>>()).await?;
    }
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    let cert = cluster.sandbox().write("scraping/tls.crt", pair.cert.pem())?;
    let key = cluster.sandbox().write("scraping/tls.key", pair.signing_key.serialize_pem())?;
    // Its Lease cannot be made, so it stays a standby and leaves the shared cluster to the operator that runs it.
    let launch =
        cluster.olm_operator().user("tls").args(["--leader-elect", "--leader-elect-resource-namespace=absent"]);
    let operator =
        launch.args([format!("--tls-cert={}", cert.display()), format!("--tls-key={}", key.display())]).spawn()?;
    operator.logged("cannot use Lease absent/olm-operator").await?;

    let trusted = reqwest::Certificate::from_der(pair.cert.der())?;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([trusted]).build()?;
    let (allowed, stranger) =
        (cluster.token("scraping", "prometheus").await?, cluster.token("scraping", "stranger").await?);
    for (path, token, status) in [
        ("healthz", "", 200),
        ("metrics", "", 401),
        ("metrics", "forged", 401),
        ("metrics", &stranger, 403),
        ("metrics", &allowed, 200),
    ] {
        eventually(&format!("/{path} to answer {status}"), async || {
            let reply = client.get(format!("https://{}/{path}", operator.address())).bearer_auth(token).send().await?;
            ensure!(reply.status() == status, "it answers {}", reply.status());
            Ok(())
        })
        .await?;
    }
    assert!(!operator.log().contains(&allowed));
    Ok(())
}
