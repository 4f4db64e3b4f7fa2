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
async fn the_bare_name_at_a_terminal_prints_help() -> Result<()> {
    let home = Sandbox::new("terminal")?;
    // util-linux's `script` runs a command on a terminal of its own.
    let mut script = tokio::process::Command::new("script");
    script.args(["--quiet", "--command", "\"$PROGRAM\"", "/dev/null"]).env("PROGRAM", paths::binary("olm-operator")?);
    script.env("KUBECONFIG", home.dir().join("missing.yaml")).stdin(std::process::Stdio::null());
    let printed = String::from_utf8(script.output().await?.stdout)?;
    assert!(printed.contains("Usage:") && !printed.contains("credentials in KUBECONFIG"), "{printed}");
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
    let given = vec![format!("--tls-cert={}", cert.display()), format!("--tls-key={}", key.display())];
    let trusted = reqwest::Certificate::from_der(pair.cert.der())?;
    let client = || reqwest::Client::builder().no_proxy();
    let allowed = cluster.token("scraping", "prometheus").await?;
    let stranger = cluster.token("scraping", "stranger").await?;
    for (user, flags, client) in [
        ("tls", given, client().tls_certs_only([trusted]).build()?),
        ("self-signed", vec!["--metrics-secure".into()], client().tls_danger_accept_invalid_certs(true).build()?),
    ] {
        // Its Lease cannot be made, so it stays a standby and leaves the shared cluster to the operator that runs it.
        let standby = ["--leader-elect", "--leader-elect-resource-namespace=absent"];
        let operator = cluster.olm_operator().user(user).args(standby).args(flags).spawn()?;
        operator.logged("cannot use Lease absent/olm-operator").await?;
        for (path, token, status) in [
            ("healthz", "", 200),
            ("metrics", "", 401),
            ("metrics", "forged", 401),
            ("metrics", &stranger, 403),
            ("metrics", &allowed, 200),
        ] {
            let url = format!("https://{}/{path}", operator.address());
            eventually(&format!("{user}'s /{path} to answer {status}"), async || {
                let reply = client.get(&url).bearer_auth(token).send().await?;
                ensure!(reply.status() == status, "it answers {}", reply.status());
                Ok(())
            })
            .await?;
        }
        assert!(!operator.log().contains(&allowed));
    }
    Ok(())
}
