//! Which credentials to try for an image, from pull secrets or from what `docker login` and `podman login` stored.
//!
//! Keys are matched by the kubelet's rules (`pkg/credentialprovider`), and as there, every match is tried in turn.

use std::{collections::BTreeMap, env, fs, path::PathBuf, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use docker_credential::{DockerCredential, get_credential_from_reader};
use oci_spec::distribution::Reference;
use serde::Deserialize;
use serde_json::json;

use super::reference::{canonical_registry, split_port};
use crate::Error;

/// The key under which Docker stores Docker Hub's credentials.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";
/// Each login that is tried costs the registry a request.
const MOST_TRIED: usize = 32;

/// One way to prove who we are.
#[derive(Clone, PartialEq)]
pub(super) enum Login {
    Password {
        user: String,
        secret: String,
    },
    /// An OAuth refresh token, which a token server exchanges for a token.
    IdentityToken(String),
}

/// Credentials that come from elsewhere than this user's files, such as from pull secrets.
#[derive(Clone)]
pub struct Logins {
    /// The entries of each config, in the order in which the configs were added.
    configs: Vec<Arc<Entries>>,
    pub(super) advice: &'static str,
}

type Entries = BTreeMap<String, Entry>;

/// Go reads field names in any letter case, and some tools write them as Go names them.
#[derive(Deserialize)]
struct Entry {
    #[serde(alias = "Auth")]
    auth: Option<String>,
    #[serde(alias = "Username")]
    username: Option<String>,
    #[serde(alias = "Password")]
    password: Option<String>,
    #[serde(alias = "IdentityToken", alias = "identityToken")]
    identitytoken: Option<String>,
}

/// Docker's `config.json`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    auths: Option<Entries>,
    creds_store: Option<String>,
    cred_helpers: Option<BTreeMap<String, String>>,
}

impl Logins {
    /// No credentials yet. `advice` tells a user what to check when a registry refuses access.
    pub fn new(advice: &'static str) -> Self {
        Self { configs: Vec::new(), advice }
    }

    /// Adds the `auths` of a `config.json`, and returns whether the text was one. Its credential helpers do not count,
    /// since a helper is a program, and whoever wrote the text must not get to run a program.
    pub fn add_config(&mut self, json: &[u8]) -> bool {
        let Some(config) = parse::<Config>(json) else { return false };
        self.configs.extend(config.auths.map(Arc::new));
        true
    }

    /// How many entries all configs have together.
    pub fn entries(&self) -> usize {
        self.configs.iter().map(|entries| entries.len()).sum()
    }

    /// Adds a `.dockercfg`, the older format that is only the entries, and returns whether the text was one.
    pub fn add_dockercfg(&mut self, json: &[u8]) -> bool {
        let Some(entries) = parse(json) else { return false };
        self.configs.push(Arc::new(entries));
        true
    }
}

impl std::fmt::Debug for Logins {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Logins({})", self.configs.len())
    }
}

/// The parser's error is dropped, since it may quote a password.
fn parse<T: serde::de::DeserializeOwned>(json: &[u8]) -> Option<T> {
    serde_json::from_str(&encoding_rs::UTF_8.decode(json).0).ok()
}

/// The logins to try for an image, in order. Without `given` they come from this user's files, which may run a helper.
pub(super) fn for_image(image: &Reference, given: Option<&Logins>) -> Result<Vec<Login>, Error> {
    let mut found = Found::default();
    match given {
        Some(given) => given.configs.iter().for_each(|entries| found.add_matching(entries, image)),
        None => {
            for config in files().iter().filter_map(|path| parse::<Config>(&fs::read(path).ok()?)) {
                // As in Docker, a helper comes before what an earlier login left in the file.
                found.logins.extend(ask_helper(&config, image));
                found.add_matching(&config.auths.unwrap_or_default(), image);
            }
        }
    }
    if found.logins.is_empty() && found.has_damaged_entry {
        let advice = advice(image, given);
        return Err(Error::DamagedCredentials { registry: image.registry().to_owned(), advice });
    }
    found.logins.truncate(MOST_TRIED);
    Ok(found.logins)
}

/// What to do when the registry of this image refuses access.
pub(super) fn advice(image: &Reference, given: Option<&Logins>) -> String {
    match given {
        Some(given) => given.advice.to_owned(),
        None => format!("check the name, or run `docker login {}`", image.registry()),
    }
}

#[derive(Default)]
struct Found {
    logins: Vec<Login>,
    has_damaged_entry: bool,
}

impl Found {
    /// A longer path comes first, and a host that is named exactly comes before a pattern.
    fn add_matching(&mut self, entries: &Entries, image: &Reference) {
        let keyed = entries.iter().map(|(key, entry)| (Key::parse(key), entry));
        let mut matching: Vec<_> = keyed.filter(|(key, _)| key.covers(image)).collect();
        matching.sort_by_key(|(key, _)| (std::cmp::Reverse(key.path.len()), key.registry.contains('*')));
        for (_, entry) in matching {
            if let Some(token) = entry.identitytoken.clone().filter(|token| !token.is_empty()) {
                self.add(Login::IdentityToken(token));
            }
            match entry.user_and_password() {
                Some((user, secret)) if !secret.is_empty() => self.add(Login::Password { user, secret }),
                // Some registries take a token as the user's name, with no password.
                Some((user, secret)) if !user.is_empty() && entry.identitytoken.is_none() => {
                    self.add(Login::Password { user, secret });
                }
                Some(_) => {}
                None => self.has_damaged_entry = true,
            }
        }
    }

    fn add(&mut self, login: Login) {
        if !self.logins.contains(&login) {
            self.logins.push(login);
        }
    }
}

impl Entry {
    /// None if `auth` cannot be decoded. If `auth` is there, the two other fields do not count.
    fn user_and_password(&self) -> Option<(String, String)> {
        // The `base64` command wraps its lines, and not every tool pads.
        let encoded = self.auth.as_deref().unwrap_or_default().replace(['\r', '\n', ' ', '='], "");
        if encoded.is_empty() {
            return Some((self.username.clone().unwrap_or_default(), self.password.clone().unwrap_or_default()));
        }
        let decoded = String::from_utf8(BASE64_STANDARD_NO_PAD.decode(encoded).ok()?).ok()?;
        decoded.split_once(':').map(|(user, secret)| (user.to_owned(), secret.to_owned()))
    }
}

/// The key of an entry: a registry, in which each label may be a pattern, and the start of a repository's path.
struct Key<'a> {
    registry: String,
    path: &'a str,
}

impl<'a> Key<'a> {
    fn parse(key: &'a str) -> Self {
        let key = key.strip_prefix("https://").or(key.strip_prefix("http://")).unwrap_or(key);
        let (registry, path) = key.split_once('/').unwrap_or((key, ""));
        // These are the paths of the registry's API, which stand for the whole registry.
        let path = path.strip_prefix("v1/").or(path.strip_prefix("v2/")).unwrap_or(path);
        Self { registry: canonical_registry(registry), path }
    }

    fn covers(&self, image: &Reference) -> bool {
        let registry = canonical_registry(image.registry());
        let (patterns, wanted_port) = split_port(&self.registry);
        let (labels, port) = split_port(&registry);
        let fits = |(pattern, label): (&str, &str)| {
            pattern == label || glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(label))
        };
        port == wanted_port
            && format!("{}/", image.repository()).starts_with(self.path)
            && patterns.split('.').count() == labels.split('.').count()
            && patterns.split('.').zip(labels.split('.')).all(fits)
    }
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

/// A helper also fails when it merely has nothing for this registry, so a failure is not reported.
fn ask_helper(config: &Config, image: &Reference) -> Option<Login> {
    let server = if image.registry() == "docker.io" { DOCKER_HUB_KEY } else { image.registry() };
    let helpers = json!({"credHelpers": config.cred_helpers, "credsStore": config.creds_store});
    match get_credential_from_reader(helpers.to_string().as_bytes(), server).ok()? {
        DockerCredential::UsernamePassword(user, secret) => Some(Login::Password { user, secret }),
        DockerCredential::IdentityToken(token) => Some(Login::IdentityToken(token)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::parse_reference;

    /// The logins for an image, each as `USER:PASSWORD` or as its token.
    fn tried(image: &str, configs: &[Value]) -> Result<Vec<String>, Error> {
        let mut logins = Logins::new("advice");
        for auths in configs {
            assert!(logins.add_config(format!("\u{feff}{}", json!({"auths": auths})).as_bytes()));
        }
        let describe = |login| match login {
            Login::Password { user, secret } => format!("{user}:{secret}"),
            Login::IdentityToken(token) => token,
        };
        Ok(for_image(&parse_reference(image)?, Some(&logins))?.into_iter().map(describe).collect())
    }

    fn entry(user: &str) -> Value {
        json!({"username": user, "password": "x"})
    }

    #[test]
    fn a_key_covers_what_it_covers_for_the_kubelet() {
        let image = "reg.example.com/team/app";
        for (key, image, is_covered) in [
            ("reg.example.com/", image, true),
            ("Reg.Example.com", image, true),
            ("https://reg.example.com/v2/", image, true),
            ("reg.example.com/v2/team/", image, true),
            ("reg.example.com/other", image, false),
            ("https://*.example.com/team", image, true),
            ("re*.example.com", image, true),
            ("*.com", image, false),
            ("*.example.org", image, false),
            ("reg.example.com:5000", image, false),
            ("*.example.com", "reg.example.com:5000/app", false),
            ("*.example.com:5000", "reg.example.com:5000/app", true),
            ("[::1]:5000", "[::1]:5000/app", true),
            ("docker.io", "busybox", true),
            ("https://index.docker.io/v1/", "docker.io/team/app", true),
            ("index.docker.io", image, false),
        ] {
            assert_eq!(!tried(image, &[json!({key: entry("ada")})]).unwrap().is_empty(), is_covered, "{key} {image}");
        }
    }

    #[test]
    fn every_match_is_tried_and_the_most_specific_first() {
        let first =
            json!({"*.example.com": entry("star"), "a.example.com": entry("host"), "a.example.com/app": entry("path")});
        let second = json!({"a.example.com": entry("later"), "https://a.example.com": entry("host")});
        assert_eq!(tried("a.example.com/app", &[first, second]).unwrap(), ["path:x", "host:x", "star:x", "later:x"]);
    }

    #[test]
    fn an_entry_is_read_in_each_form_that_tools_write() {
        // The encoded texts are `ada:secret` and `ada:`.
        for (entry, expected) in [
            (json!({"auth": "YWRhOnNlY3JldA==", "username": "bob", "password": "older"}), "ada:secret"),
            (json!({"auth": "YWRhOnNl\nY3JldA", "identitytoken": ""}), "ada:secret"),
            (json!({"auth": "", "Username": "ada", "Password": "secret"}), "ada:secret"),
            (json!({"auth": "YWRhOg==", "identitytoken": "refresh"}), "refresh"),
        ] {
            assert_eq!(tried("a.example/app", &[json!({"a.example": entry})]).unwrap(), [expected]);
        }
        let damaged = json!({"a.example": {"auth": "!"}});
        assert!(matches!(
            tried("a.example/app", std::slice::from_ref(&damaged)),
            Err(Error::DamagedCredentials { .. })
        ));
        assert_eq!(tried("a.example/app", &[damaged, json!({"a.example": entry("ada")})]).unwrap(), ["ada:x"]);
    }
}
