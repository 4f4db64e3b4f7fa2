//! Kubeconfigs and proxy variables that work for kubectl, with the controller and with a command.
//!
//! Every server is one of our own on loopback. The name `api.example.invalid` is only ever sent to such a proxy.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use testbed::{Sandbox, output, paths};
use tokio::{io::AsyncReadExt, net::TcpListener, process::Command, time::timeout};

use crate::mock;

const CONTROLLER: &str = "--listen-address=127.0.0.1:0";
const COMMAND: &str = "status";

/// A home folder, and a port that stands for whatever is to be reached first.
struct Workstation {
    home: Sandbox,
    listener: TcpListener,
    address: String,
}

impl Workstation {
    async fn new(name: &str) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        Ok(Self { home: Sandbox::new(name)?, address: listener.local_addr()?.to_string(), listener })
    }

    fn write_kubeconfig(&self, file: &str, server: &str, user: Value) -> Result<()> {
        let kubeconfig = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
            "users": [{"name": "test", "user": user}],
        });
        self.home.write(file, kubeconfig.to_string()).map(drop)
    }

    fn command(&self, argument: &str, variables: &[(&str, &str)]) -> Result<Command> {
        let mut command = Command::new(paths::binary("olm-operator")?);
        command.arg(argument).env_clear().env("HOME", self.home.dir()).envs(variables.iter().copied());
        command.current_dir(self.home.dir()).kill_on_drop(true);
        Ok(command)
    }

    /// Asserts what the controller, and then a command, first send to the port.
    async fn both_send(&self, variables: &[(&str, &str)], expected: &str) -> Result<()> {
        for argument in [CONTROLLER, COMMAND] {
            let mut child = self.command(argument, variables)?.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
            let accepted = timeout(Duration::from_secs(60), self.listener.accept()).await;
            let (mut stream, _) = accepted.with_context(|| format!("{argument} with {variables:?} sent nothing"))??;
            let mut bytes = Vec::with_capacity(4096);
            stream.read_buf(&mut bytes).await?;
            child.kill().await?;
            let sent = String::from_utf8_lossy(&bytes);
            assert!(sent.contains(expected), "{argument} with {variables:?} sent {sent:?}");
            // The controller opens many connections, which must not pass for the next program's.
            while timeout(Duration::from_millis(1), self.listener.accept()).await.is_ok() {}
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_missing_file_is_passed_over_and_a_token_file_may_end_in_a_newline() -> Result<()> {
    let workstation = Workstation::new("kubeconfig-list").await?;
    workstation.home.write("token", "secret\r\n")?;
    workstation.write_kubeconfig(
        "present",
        &format!("http://{}", workstation.address),
        json!({"tokenFile": "token"}),
    )?;
    workstation.both_send(&[("KUBECONFIG", "missing:present:")], "authorization: Bearer secret\r\n").await
}

#[tokio::test]
async fn a_broken_kubeconfig_is_an_error_even_in_a_pod() -> Result<()> {
    let workstation = Workstation::new("kubeconfig-broken").await?;
    workstation.home.write("broken", "clusters: [")?;
    workstation.home.write(".kube/config", "clusters: [")?;
    let port = workstation.listener.local_addr()?.port().to_string();
    for (argument, kubeconfig, blamed) in [
        (CONTROLLER, "broken", "KUBECONFIG (broken)"),
        (COMMAND, "broken", "KUBECONFIG (broken)"),
        (COMMAND, "missing", "KUBECONFIG (missing)"),
        (COMMAND, "", ".kube/config"),
    ] {
        let variables =
            [("KUBECONFIG", kubeconfig), ("KUBERNETES_SERVICE_HOST", "127.0.0.1"), ("KUBERNETES_SERVICE_PORT", &port)];
        let failure =
            output(&mut workstation.command(argument, &variables)?).await.err().context("it succeeded")?.to_string();
        assert!(failure.contains("cannot use the credentials in") && failure.contains(blamed), "{failure}");
    }
    Ok(())
}

#[tokio::test]
async fn an_expired_oidc_token_is_refreshed() -> Result<()> {
    let token = |expiry: u64| format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string()));
    let expired = token(1);
    let fresh = token(99_999_999_999);
    let issued = json!({"id_token": fresh}).to_string();
    let (issuer, certificate) = mock::serve_tls(move |request, address| {
        if request.starts_with("POST /token") {
            return mock::reply("200 OK", &issued);
        }
        mock::reply("200 OK", json!({"token_endpoint": format!("https://{address}/token")}).to_string())
    })?;
    let workstation = Workstation::new("kubeconfig-oidc").await?;
    workstation.home.write("issuer.pem", certificate)?;
    let config = json!({
        "id-token": expired,
        "refresh-token": "again",
        "idp-issuer-url": format!("https://{issuer}"),
        "client-id": "test",
        "client-secret": "test",
    });
    let user = json!({"auth-provider": {"name": "oidc", "config": config}});
    workstation.write_kubeconfig(".kube/config", &format!("http://{}", workstation.address), user)?;
    workstation.both_send(&[("SSL_CERT_FILE", "issuer.pem")], &format!("Bearer {fresh}")).await
}

#[tokio::test]
async fn a_proxy_is_used_as_kubectl_uses_it() -> Result<()> {
    let workstation = Workstation::new("kubeconfig-proxy").await?;
    let proxy = workstation.address.as_str();
    let tunnel = "CONNECT api.example.invalid:6443 ";
    workstation.write_kubeconfig(".kube/config", "https://api.example.invalid:6443", json!({}))?;
    workstation.both_send(&[("HTTPS_PROXY", proxy), ("NO_PROXY", "other.invalid,")], tunnel).await?;
    let socks_greeting = "\x05\x01\x00";
    workstation.both_send(&[("https_proxy", &format!("socks5://{proxy}"))], socks_greeting).await?;

    // The port is now both the server and the proxy, and is greeted as a server.
    workstation.write_kubeconfig(".kube/config", &format!("https://{proxy}"), json!({}))?;
    let tls_handshake = "\x16\x03\x01";
    workstation.both_send(&[("HTTPS_PROXY", &format!("http://{proxy}"))], tls_handshake).await
}
