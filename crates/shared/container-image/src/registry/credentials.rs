//! What `docker login` and `podman login` have stored.

use std::{env, fs, path::PathBuf};

use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};
use oci_spec::distribution::Reference;
use serde_json::{Value, json};

use crate::Error;

/// The key under which Docker stores Docker Hub's credentials.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";
/// Azure, which is where identity tokens come from, takes one as the password of this user.
const IDENTITY_TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

#[derive(Clone)]
pub(super) struct Password {
    pub(super) user: String,
    pub(super) secret: String,
}

/// Credentials that come from elsewhere than this user's files, such as from pull secrets.
#[derive(Clone, PartialEq, Eq)]
pub struct Logins(Vec<Value>);

impl Logins {
    /// Each of the `configs` has the form of Docker's `config.json`. Only its `auths` count, since a credential helper
    /// is a program, and whoever wrote the config must not get to run one.
    pub fn new(configs: Vec<Value>) -> Self {
        Self(configs.iter().map(|config| json!({"auths": config["auths"]})).collect())
    }
}

impl std::fmt::Debug for Logins {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Logins({})", self.0.len())
    }
}

/// The password for an image, from the first of the `logins` that has one, or without those, from the first file.
pub(super) fn stored(image: &Reference, logins: Option<Logins>) -> Result<Option<Password>, Error> {
    let read = |path| serde_json::from_slice(&fs::read(path).ok()?).ok();
    for config in logins.map_or_else(|| files().into_iter().filter_map(read).collect(), |logins| logins.0) {
        match look_up(&config, image) {
            Ok(DockerCredential::UsernamePassword(user, secret)) => return Ok(Some(Password { user, secret })),
            Ok(DockerCredential::IdentityToken(secret)) => {
                return Ok(Some(Password { user: IDENTITY_TOKEN_USER.into(), secret }));
            }
            Err(CredentialRetrievalError::CredentialDecodingError) => {
                return Err(Error::DamagedCredentials { registry: image.registry().to_owned() });
            }
            // A credential helper also fails when it merely has nothing for this registry.
            Err(_) => {}
        }
    }
    Ok(None)
}

/// The file that the user named for Podman, then Docker's, then those of containers-auth.json(5).
fn files() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let in_home = |folder| Some(variable("HOME")?.join(folder));
    let docker = variable("DOCKER_CONFIG").or_else(|| in_home(".docker"));
    let podman = [variable("XDG_RUNTIME_DIR"), variable("XDG_CONFIG_HOME").or_else(|| in_home(".config"))];

    let mut files = Vec::from_iter(variable("REGISTRY_AUTH_FILE"));
    files.extend(docker.as_ref().map(|folder| folder.join("config.json")));
    files.extend(podman.into_iter().chain([docker]).flatten().map(|folder| folder.join("containers/auth.json")));
    files
}

fn look_up(config: &Value, image: &Reference) -> Result<DockerCredential, CredentialRetrievalError> {
    let ask = |config: &Value, key: &str| get_credential_from_reader(config.to_string().as_bytes(), key);
    let server = if image.registry() == "docker.io" { DOCKER_HUB } else { image.registry() };

    // As in Docker, a helper comes before what an earlier login left in the file.
    let helpers = json!({"credHelpers": config["credHelpers"], "credsStore": config["credsStore"]});
    if let Ok(credential) = ask(&helpers, server) {
        return Ok(credential);
    }
    // Podman also stores credentials for a repository or an organisation. The longest key counts.
    let inline = json!({"auths": config["auths"]});
    let full_name = format!("{}/{}", image.registry(), image.repository());
    let mut key = full_name.as_str();
    while let Some((parent, _)) = key.rsplit_once('/') {
        if config["auths"].get(key).is_some() {
            return ask(&inline, key);
        }
        key = parent;
    }
    let exact = ask(&inline, server);
    let mut keys = config["auths"].as_object().into_iter().flat_map(|auths| auths.keys());
    match keys.find(|key| is_pattern_for(key, server)) {
        Some(pattern) if exact.is_err() => ask(&inline, pattern),
        _ => exact,
    }
}

/// The kubelet lets a star in a pull secret's key stand for one label of the host, as in `*.example.com`.
fn is_pattern_for(key: &str, server: &str) -> bool {
    key.contains('*')
        && key.split('.').count() == server.split('.').count()
        && key
            .split('.')
            .zip(server.split('.'))
            .all(|(wanted, label)| wanted == label || (wanted == "*" && !label.contains(':')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_one_label_and_an_exact_key_comes_first() {
        // The values are `star:x` and `exact:x`.
        let config =
            json!({"auths": {"*.example.com": {"auth": "c3Rhcjp4"}, "b.example.com": {"auth": "ZXhhY3Q6eA=="}}});
        for (host, user) in [
            ("a.example.com", Some("star")),
            ("b.example.com", Some("exact")),
            ("a.b.example.com", None),
            ("a.example.com:5000", None),
            ("a.example.org", None),
        ] {
            let image = format!("{host}/team/app").parse().unwrap();
            let found = stored(&image, Some(Logins::new(vec![config.clone()]))).unwrap();
            assert_eq!(found.map(|password| password.user).as_deref(), user, "{host}");
        }
    }
}
