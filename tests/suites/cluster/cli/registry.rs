//! Pulling from a registry that wants a password. The node tests pull from a real one, which has no such setting.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;
use sha2::{Digest, Sha256};
use testbed::{Sandbox, paths};

use super::{BAD_BUNDLE, Run, example};

/// Serves the example bundle under any tag, to those who send this secret. The tag `tampered` names other content.
fn serve(secret: String) -> Result<String> {
    let mut layer = tar::Builder::new(Vec::new());
    layer.append_dir_all(".", example("0.1.0"))?;
    let layer = layer.into_inner()?;
    let manifest = |content: &[u8]| {
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(content)));
        let blob =
            json!({"mediaType": "application/vnd.oci.image.layer.v1.tar", "digest": digest, "size": content.len()});
        json!({"schemaVersion": 2, "config": blob, "layers": [blob]}).to_string()
    };
    let (genuine, tampered) = (manifest(&layer), manifest(b"other"));
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            let (status, body) = match () {
                () if !request.contains(&secret) => ("401 Unauthorized", &[][..]),
                () if request.contains("/manifests/tampered") => ("200 OK", tampered.as_bytes()),
                () if request.contains("/manifests/") => ("200 OK", genuine.as_bytes()),
                () => ("200 OK", &layer[..]),
            };
            let headers = format!(
                "www-authenticate: Basic realm=\"test\"\r\nconnection: close\r\ncontent-length: {}",
                body.len()
            );
            let _ = stream.write_all(&[format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n").as_bytes(), body].concat());
        }
    });
    Ok(address)
}

#[test]
fn an_image_is_pulled_with_dockers_credentials_and_verified() -> Result<()> {
    let secret = BASE64_STANDARD.encode("user:password");
    let (sandbox, registry) = (Sandbox::new("registry")?, serve(secret.clone())?);
    let check = |tag: &str| -> Result<Run> {
        let mut command = std::process::Command::new(paths::binary("olm-operator")?);
        command.env_clear().env("DOCKER_CONFIG", sandbox.dir()).args(["check", &format!("{registry}/hello:{tag}")]);
        Ok(command.output()?.into())
    };
    check("1")?.ends(BAD_BUNDLE, &[&format!("docker login {registry}")]);
    sandbox.write("config.json", json!({"auths": {&registry: {"auth": secret}}}).to_string())?;
    check("1")?.ends(0, &["hello-operator 0.1.0"]);
    check("tampered")?.ends(BAD_BUNDLE, &["cannot pull the image", "digest"]);
    Ok(())
}
