//! Pulling from registries that want a password, a token or TLS. The node tests pull from a real one, which has no such
//! settings.

use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use testbed::{Sandbox, paths};

use super::{BAD_BUNDLE, Run, example};
use crate::mock::{self, Reply, reply};

const PULLED: &[&str] = &["hello-operator 0.1.0"];

/// Serves the example bundle under any tag. The tag `tampered` names other content.
fn image() -> Result<impl Fn(&str) -> Reply + Send> {
    let mut layer = tar::Builder::new(Vec::new());
    layer.append_dir_all(".", example("0.1.0"))?;
    let layer = layer.into_inner()?;
    let manifest = |content: &[u8]| {
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(content)));
        let blob =
            json!({"mediaType": "application/vnd.oci.image.layer.v1.tar", "digest": digest, "size": content.len()});
        json!({"schemaVersion": 2, "layers": [blob]}).to_string()
    };
    let genuine = manifest(&layer);
    let tampered = manifest(&vec![0; layer.len()]);
    Ok(move |request: &str| {
        if request.contains("/manifests/tampered") {
            reply("200 OK", &tampered)
        } else if request.contains("/manifests/") {
            reply("200 OK", &genuine)
        } else {
            reply("200 OK", &layer)
        }
    })
}

fn login(password: &str) -> Value {
    json!({"auth": BASE64_STANDARD.encode(format!("user:{password}"))})
}

fn has_password(request: &str) -> bool {
    request.contains(&format!("Basic {}", BASE64_STANDARD.encode("user:right")))
}

fn registry_with_password() -> Result<String> {
    let image = image()?;
    let refusal = "401 Unauthorized\r\nwww-authenticate: Basic realm=\"test\"";
    mock::serve(move |request, _| if has_password(request) { image(request) } else { reply(refusal, "") })
}

/// Runs `check` with the sandbox as its home and its `PATH`.
fn check(home: &Sandbox, args: &[&str], variables: &[(&str, &str)]) -> Result<Run> {
    let mut command = std::process::Command::new(paths::binary("olm-operator")?);
    command.env_clear().env("HOME", home.dir()).env("PATH", home.dir()).envs(variables.iter().copied());
    Ok(command.current_dir(home.dir()).arg("check").args(args).output()?.into())
}

#[test]
fn an_image_is_pulled_with_dockers_credentials_and_verified() -> Result<()> {
    let home = Sandbox::new("registry")?;
    let registry = registry_with_password()?;
    let check = |tag: &str| check(&home, &[&format!("{registry}/hello:{tag}")], &[("DOCKER_CONFIG", ".")]);
    check("1")?.ends(BAD_BUNDLE, &[&format!("docker login {registry}")]);
    home.write("config.json", json!({"auths": {&registry: login("right")}}).to_string())?;
    check("1")?.ends(0, PULLED);
    check("tampered")?.ends(BAD_BUNDLE, &["cannot pull the image", "digest"]);
    Ok(())
}

#[test]
fn credentials_are_found_wherever_docker_and_podman_keep_them() -> Result<()> {
    let registry = registry_with_password()?;
    let for_host = json!({"auths": {&registry: login("right")}});
    let by_path = json!({"auths": {
        &registry: login("wrong"),
        format!("{registry}/team"): login("right"),
        format!("{registry}/team/other"): login("wrong"),
    }});
    let with_store = json!({"auths": {&registry: login("wrong")}, "credsStore": "test"});
    let cases = [
        (".config/containers/auth.json", &for_host),
        ("run/containers/auth.json", &by_path),
        ("named.json", &for_host),
        (".docker/config.json", &with_store),
    ];
    for (file, content) in cases {
        let home = Sandbox::new("registry-credentials")?;
        home.write(file, content.to_string())?;
        let helper = "#!/bin/sh\nread -r server\necho '{\"Username\": \"user\", \"Secret\": \"right\"}'";
        std::fs::set_permissions(home.write("docker-credential-test", helper)?, PermissionsExt::from_mode(0o755))?;
        let variables = [("XDG_RUNTIME_DIR", "run"), ("REGISTRY_AUTH_FILE", "named.json")];
        check(&home, &[&format!("{registry}/team/hello:1")], &variables)?.ends(0, PULLED);
    }
    Ok(())
}

#[test]
fn a_token_is_fetched_but_no_endless_one() -> Result<()> {
    let image = image()?;
    let registry = mock::serve(move |request, address| {
        if request.starts_with("GET /token?scope=repository%3Aendless") {
            mock::endless("200 OK")
        } else if request.starts_with("GET /token?scope=repository%3Ahello%3Apull&service=test ")
            && has_password(request)
        {
            reply("200 OK", r#"{"access_token": "granted"}"#)
        } else if request.contains("Bearer granted") {
            image(request)
        } else {
            let challenge = format!(r#"Bearer realm="http://{address}/token",service="test""#);
            reply(&format!("401 Unauthorized\r\nwww-authenticate: {challenge}"), "")
        }
    })?;
    let home = Sandbox::new("registry-token")?;
    let check = |name: &str| check(&home, &[&format!("{registry}/{name}")], &[]);
    check("hello")?.ends(BAD_BUNDLE, &["docker login"]);
    check("endless")?.ends(BAD_BUNDLE, &["the token is larger than the limit of 1 MiB"]);
    home.write(".docker/config.json", json!({"auths": {&registry: login("right")}}).to_string())?;
    check("hello")?.ends(0, PULLED);
    Ok(())
}

#[test]
fn a_host_that_the_registry_redirects_to_gets_no_password() -> Result<()> {
    let stored = image()?;
    let storage =
        mock::serve(move |request, _| if has_password(request) { reply("400 No", "") } else { stored(request) })?;
    let image = image()?;
    let registry = mock::serve(move |request, _| {
        if !has_password(request) {
            reply("401 Unauthorized", "")
        } else if request.contains("/blobs/") {
            reply(&format!("307 Elsewhere\r\nlocation: http://{storage}/layer"), "")
        } else {
            image(request)
        }
    })?;
    let home = Sandbox::new("registry-redirect")?;
    home.write(".docker/config.json", json!({"auths": {&registry: login("right")}}).to_string())?;
    check(&home, &[&format!("{registry}/hello:1")], &[])?.ends(0, PULLED);
    Ok(())
}

#[test]
fn a_private_authority_is_named_or_verification_skipped_and_loopback_takes_no_proxy() -> Result<()> {
    let image = image()?;
    let (registry, certificate) = mock::serve_tls(move |request, _| image(request))?;
    let home = Sandbox::new("registry-tls")?;
    let reference = format!("{registry}/hello:1");
    home.write("ca.pem", certificate)?;
    let proxy = format!("http://{}", mock::serve(|_, _| reply("502 Bad Gateway", ""))?);
    let check = |args: &[&str]| check(&home, args, &[("HTTPS_PROXY", &proxy), ("HTTP_PROXY", &proxy)]);
    check(&[&reference])?.ends(BAD_BUNDLE, &["certificate"]);
    check(&[&reference, "--registry-ca=ca.pem"])?.ends(0, PULLED);
    check(&[&reference, "--registry-skip-tls-verify"])?.ends(0, PULLED);
    Ok(())
}
