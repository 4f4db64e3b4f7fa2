//! Pulls a bundle image from its registry.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol, linux_amd64_resolver};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::ImageIndexEntry;
use oci_client::{Client, Reference, secrets::RegistryAuth};

use super::{Budget, Files, archive};
use crate::limits;

const PATIENCE: Duration = Duration::from_secs(30);

/// The files of an image.
pub async fn pull(reference: &str, plain_http: bool) -> Result<Files, String> {
    let image: Reference = reference.parse().map_err(|error| format!("not a path or an image reference: {error}"))?;
    let config = ClientConfig {
        protocol: if plain_http || is_loopback(image.registry()) {
            ClientProtocol::Http
        } else {
            ClientProtocol::Https
        },
        platform_resolver: Some(Box::new(any_platform)),
        connect_timeout: Some(PATIENCE),
        read_timeout: Some(PATIENCE),
        ..ClientConfig::default()
    };
    let client = Client::try_from(config).map_err(|error| failure(&error))?;
    let (manifest, _) = match client.pull_image_manifest(&image, &credentials(&image)?).await {
        Ok(found) => found,
        Err(OciDistributionError::UnauthorizedError { .. } | OciDistributionError::AuthenticationFailure(_)) => {
            return Err(format!(
                "the registry refused access; check the name, or run `docker login {}`",
                image.registry()
            ));
        }
        Err(error) => return Err(failure(&error)),
    };

    let mut budget = Budget::default();
    manifest.layers.iter().try_for_each(|layer| budget.spend(layer.size.unsigned_abs()))?;
    let (mut layers, mut received) = (Vec::new(), 0);
    for layer in &manifest.layers {
        // By digest alone, so that the manifest cannot send us to other hosts. The stream verifies it.
        let mut chunks = client.pull_blob_stream(&image, layer.digest.as_str()).await.map_err(|it| failure(&it))?;
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.try_next().await.map_err(|error| failure(&error))? {
            received += chunk.len() as u64;
            limits::size("the image", received, limits::TOTAL_BYTES)?;
            bytes.extend_from_slice(&chunk);
        }
        layers.push(bytes);
    }
    archive::stack(&layers)
}

/// A bundle is the same on every platform, but an index may also list attestations.
fn any_platform(entries: &[ImageIndexEntry]) -> Option<String> {
    linux_amd64_resolver(entries).or_else(|| entries.first().map(|entry| entry.digest.clone()))
}

fn is_loopback(registry: &str) -> bool {
    let host = registry.rsplit_once(':').map_or(registry, |(host, _)| host).trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// What `docker login` or `podman login` stored for the image's registry.
fn credentials(image: &Reference) -> Result<RegistryAuth, String> {
    let server = if image.registry() == "docker.io" { "https://index.docker.io/v1/" } else { image.registry() };
    let docker = docker_credential::get_credential(server);
    match docker.or_else(|error| docker_credential::get_podman_credential(image.registry()).map_err(|_| error)) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
        // Azure, which is where identity tokens come from, takes one as the password of this user.
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(RegistryAuth::Basic("00000000-0000-0000-0000-000000000000".into(), token))
        }
        Err(CredentialRetrievalError::CredentialDecodingError) => {
            Err(format!("the stored credentials are damaged; run `docker login {}`", image.registry()))
        }
        // A credential helper also fails when it merely has nothing for this registry.
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}

fn failure(error: &(dyn Error + 'static)) -> String {
    let causes: Vec<_> = std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect();
    format!("cannot pull the image: {}", causes.join(": "))
}
