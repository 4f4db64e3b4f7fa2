//! Reads a containers-policy.json(5). As in other readers of the format, an unknown or repeated field is an error.

use std::{collections::BTreeMap, fmt, fs, marker::PhantomData, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny, MapAccess, Visitor},
};

use super::{Identity, Policy, PublicKey, Requirement};
use crate::Error;

/// The transports of containers/image. Only `docker` bears on registries, and a misspelling of it must not pass.
const TRANSPORTS: [&str; 11] = [
    "atomic",
    "containers-storage",
    "dir",
    "docker",
    "docker-archive",
    "docker-daemon",
    "oci",
    "oci-archive",
    "ostree",
    "sif",
    "tarball",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with the field `default`")]
struct PolicyFile {
    default: Vec<Written>,
    transports: Option<UniqueKeys<UniqueKeys<Vec<Written>>>>,
}

/// A requirement as the file has it.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", deny_unknown_fields)]
enum Written {
    InsecureAcceptAnything {},
    Reject {},
    SigstoreSigned(Box<Sigstore>),
    SignedBy(IgnoredAny),
    SignedBaseLayer(IgnoredAny),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Sigstore {
    key_path: Option<String>,
    key_paths: Option<Vec<String>>,
    key_data: Option<String>,
    key_datas: Option<Vec<String>>,
    fulcio: Option<IgnoredAny>,
    pki: Option<IgnoredAny>,
    rekor_public_key_path: Option<IgnoredAny>,
    rekor_public_key_paths: Option<IgnoredAny>,
    rekor_public_key_data: Option<IgnoredAny>,
    rekor_public_key_datas: Option<IgnoredAny>,
    signed_identity: Option<Identity>,
}

impl Policy {
    /// Reads a policy's file, and the keys that it names.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = fs::read(path).map_err(|error| error.to_string());
        bytes.and_then(|bytes| parse(&bytes)).map_err(|cause| Error::InvalidPolicy { path: path.to_owned(), cause })
    }
}

fn parse(bytes: &[u8]) -> Result<Policy, String> {
    let file: PolicyFile =
        serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0).map_err(|error| error.to_string())?;
    let mut transports = file.transports.map(|transports| transports.0).unwrap_or_default();
    if let Some(unknown) = transports.keys().find(|name| !TRANSPORTS.contains(&name.as_str())) {
        return Err(format!("there is no transport {unknown:?}; the rules for registries go under \"docker\""));
    }
    let mut scopes = transports.remove("docker").map(|scopes| scopes.0).unwrap_or_default();
    let default = requirements(file.default, "the default")?;
    let mut policy = match scopes.remove("") {
        Some(written) => Policy::new(requirements(written, "the default for registries")?),
        None => Policy::new(default),
    };
    for (scope, written) in scopes {
        for requirement in requirements(written, &format!("the scope {scope}"))? {
            policy.require(&scope, requirement)?;
        }
    }
    Ok(policy)
}

/// `owner` names the scope or the default that has these requirements.
fn requirements(written: Vec<Written>, owner: &str) -> Result<Vec<Requirement>, String> {
    if written.is_empty() {
        return Err(format!("{owner} has no requirement; give it insecureAcceptAnything or reject"));
    }
    let requirement = |written| match written {
        Written::InsecureAcceptAnything {} => Ok(Requirement::Accept),
        Written::Reject {} => Ok(Requirement::Reject(format!("{owner} is to reject"))),
        Written::SignedBy(_) | Written::SignedBaseLayer(_) => Ok(Requirement::uncheckable(owner, "a GPG signature")),
        Written::SigstoreSigned(sigstore) => sigstore.requirement(owner).map_err(|cause| format!("{owner}: {cause}")),
    };
    written.into_iter().map(requirement).collect()
}

impl Requirement {
    /// Stands for a requirement that we cannot check, and which is therefore never met. `owner` is who has it.
    pub fn uncheckable(owner: &str, what: &str) -> Self {
        Self::Reject(format!("{owner} requires {what}, which Steward cannot check"))
    }
}

impl Sigstore {
    fn requirement(self, owner: &str) -> Result<Requirement, String> {
        let roots = [
            self.key_path.is_some(),
            self.key_paths.is_some(),
            self.key_data.is_some(),
            self.key_datas.is_some(),
            self.fulcio.is_some(),
            self.pki.is_some(),
        ];
        if roots.into_iter().filter(|is_given| *is_given).count() != 1 {
            return Err(
                "sigstoreSigned needs exactly one of keyPath, keyPaths, keyData, keyDatas, fulcio and pki".into()
            );
        }
        if self.fulcio.is_some() {
            return Ok(Requirement::uncheckable(owner, "a keyless signature"));
        }
        if self.pki.is_some() {
            return Ok(Requirement::uncheckable(owner, "a signature with a certificate"));
        }
        let logs = [
            self.rekor_public_key_path,
            self.rekor_public_key_paths,
            self.rekor_public_key_data,
            self.rekor_public_key_datas,
        ];
        if logs.iter().any(Option::is_some) {
            return Ok(Requirement::uncheckable(owner, "an entry in a transparency log"));
        }

        let mut keys = Vec::new();
        for path in self.key_path.into_iter().chain(self.key_paths.into_iter().flatten()) {
            let pem = fs::read(&path).map_err(|error| format!("cannot read the key {path}: {error}"))?;
            keys.push(PublicKey::from_pem(&pem).map_err(|cause| format!("cannot use the key {path}: {cause}"))?);
        }
        for data in self.key_data.into_iter().chain(self.key_datas.into_iter().flatten()) {
            let pem = BASE64_STANDARD.decode(data.replace(['\r', '\n'], ""));
            let pem = pem.map_err(|_| "keyData must be the key's PEM file, encoded as base64")?;
            keys.push(PublicKey::from_pem(&pem).map_err(|cause| format!("cannot use the key in keyData: {cause}"))?);
        }
        if keys.is_empty() {
            return Err("the list of keys is empty".into());
        }
        let identity = self.signed_identity.unwrap_or(Identity::MatchRepoDigestOrExact {});
        identity.validate()?;
        Ok(Requirement::Signed { keys, identity })
    }
}

/// A map that refuses a repeated key. serde's own maps keep the last value, which would drop a rule unnoticed.
struct UniqueKeys<T>(BTreeMap<String, T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for UniqueKeys<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(UniqueKeysVisitor(PhantomData))
    }
}

struct UniqueKeysVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for UniqueKeysVisitor<T> {
    type Value = UniqueKeys<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Self::Value, A::Error> {
        let mut map = BTreeMap::new();
        while let Some((key, value)) = access.next_entry::<String, T>()? {
            if map.insert(key.clone(), value).is_some() {
                return Err(de::Error::custom(format!("{key:?} is given twice")));
            }
        }
        Ok(UniqueKeys(map))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::signature::identity::Name;

    fn key_data() -> String {
        BASE64_STANDARD.encode(rcgen::KeyPair::generate().unwrap().public_key_pem())
    }

    fn with_scope(requirement: Value) -> String {
        let docker = json!({"a.example": [requirement], "": [{"type": "insecureAcceptAnything"}]});
        json!({"default": [{"type": "reject"}], "transports": {"docker": docker, "dir": {}}}).to_string()
    }

    #[test]
    fn what_cannot_be_checked_is_not_met_and_costs_only_its_scope() {
        for (requirement, words) in [
            (json!({"type": "signedBy", "keyType": "GPGKeys", "keyPath": "/key"}), "GPG"),
            (json!({"type": "sigstoreSigned", "fulcio": {}, "rekorPublicKeyPath": "/key"}), "keyless"),
            (json!({"type": "sigstoreSigned", "pki": {}}), "certificate"),
            (json!({"type": "sigstoreSigned", "keyData": key_data(), "rekorPublicKeyData": ""}), "transparency log"),
        ] {
            let policy = parse(format!("\u{feff}{}\r\n", with_scope(requirement)).as_bytes()).unwrap();
            let of = |image| policy.requirements(&Name::parse(image).unwrap());
            assert!(matches!(of("a.example/app"), [Requirement::Reject(reason)] if reason.contains(words)), "{words}");
            assert_eq!(of("b.example/app"), [Requirement::Accept]);
        }
    }

    #[test]
    fn a_slip_of_the_pen_makes_the_policy_unreadable() {
        let signed = |identity| json!({"type": "sigstoreSigned", "keyData": key_data(), "signedIdentity": identity});
        let reject = r#"[{"type": "reject"}]"#;
        for (text, words) in [
            ("{}".to_owned(), "missing field `default`"),
            (r#"{"default": []}"#.to_owned(), "no requirement"),
            (format!(r#"{{"default": {reject}, "transport": {{}}}}"#), "unknown field `transport`"),
            (format!(r#"{{"default": {reject}, "transports": {{"Docker": {{}}}}}}"#), "no transport"),
            (
                format!(r#"{{"default": {reject}, "transports": {{"docker": {{"": {reject}, "": {reject}}}}}}}"#),
                "twice",
            ),
            (with_scope(json!({"type": "sigstoreSignd"})), "unknown variant"),
            (with_scope(json!({"type": "insecureAcceptAnything", "keyPath": "/key"})), "unknown field"),
            (with_scope(json!({"type": "sigstoreSigned"})), "exactly one"),
            (with_scope(json!({"type": "sigstoreSigned", "keyPaths": []})), "empty"),
            (with_scope(json!({"type": "sigstoreSigned", "keyPath": "/no/such/key"})), "/no/such/key"),
            (with_scope(json!({"type": "sigstoreSigned", "keyData": "-----BEGIN"})), "base64"),
            (with_scope(json!({"type": "sigstoreSigned", "keyData": key_data(), "rekorKey": ""})), "unknown field"),
            (with_scope(signed(json!({"type": "matchRepository", "dockerRepository": "a"}))), "unknown field"),
            (with_scope(signed(json!({"type": "exactReference", "dockerReference": "a.example/b"}))), "with a tag"),
        ] {
            let error = parse(text.as_bytes()).unwrap_err();
            assert!(error.contains(words), "{text}: {error}");
        }
    }
}
