//! One-layer OCI images, made from local files with no container engine. The same files give the same bytes.
//!
//! ```no_run
//! # async fn example() -> anyhow::Result<()> {
//! let recipe = image_builder::Recipe::new().file("/bin/app", "target/app")?.entrypoint(&["/bin/app"]);
//! recipe.build()?.push("127.0.0.1:5000/app:1").await
//! # }
//! ```

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::{Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use container_image::is_loopback;
use flate2::{Compression, write::GzEncoder};
use oci_client::{
    Client, Reference, RegistryOperation,
    client::{ClientConfig, ClientProtocol},
    errors::OciDistributionError,
    manifest::{
        IMAGE_CONFIG_MEDIA_TYPE, IMAGE_LAYER_GZIP_MEDIA_TYPE, IMAGE_LAYER_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
        OCI_IMAGE_MEDIA_TYPE,
    },
    secrets::RegistryAuth,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

/// What goes into an image.
#[derive(Default)]
#[must_use]
pub struct Recipe {
    architecture: Option<String>,
    entries: BTreeMap<PathBuf, Entry>,
    entrypoint: Vec<String>,
    user: String,
    /// As `NAME=value`, beside `PATH`.
    env: Vec<String>,
    labels: BTreeMap<String, String>,
    compressed: bool,
}

enum Entry {
    File { content: Vec<u8>, mode: u32 },
    Link(PathBuf),
}

impl Recipe {
    /// An empty image that runs as root.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a local file, which anyone may read and run.
    pub fn file(self, path: &str, source: impl AsRef<Path>) -> Result<Self> {
        let content = fs::read(&source).with_context(|| format!("reading {}", source.as_ref().display()))?;
        Ok(self.with(path, Entry::File { content, mode: 0o755 }))
    }

    /// Adds a file that anyone may read.
    pub fn data(self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.with(path, Entry::File { content: content.into(), mode: 0o644 })
    }

    /// Adds a symbolic link.
    pub fn link(self, path: &str, target: &str) -> Self {
        self.with(path, Entry::Link(target.into()))
    }

    /// Sets the program to run, and its first arguments.
    pub fn entrypoint(self, command: &[&str]) -> Self {
        Self { entrypoint: command.iter().map(ToString::to_string).collect(), ..self }
    }

    /// Sets the user, as `UID` or `UID:GID`.
    pub fn user(self, user: &str) -> Self {
        Self { user: user.into(), ..self }
    }

    /// Adds an environment variable.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push(format!("{name}={value}"));
        self
    }

    /// Adds a label.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Compresses the layer. That takes seconds, so images that stay on this machine go without.
    pub fn compressed(self) -> Self {
        Self { compressed: true, ..self }
    }

    fn with(mut self, path: &str, entry: Entry) -> Self {
        self.entries.insert(path.trim_start_matches('/').into(), entry);
        self
    }

    /// Says which architecture its programs are for, as Rust names it, if that is not this machine's.
    pub fn architecture(self, architecture: &str) -> Self {
        Self { architecture: Some(architecture.into()), ..self }
    }

    /// Makes the image.
    pub fn build(self) -> Result<Image> {
        let files = Blob::new(archive(&self.entries)?);
        let architecture = match self.architecture.as_deref().unwrap_or(std::env::consts::ARCH) {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        let env = [vec!["PATH=/bin".to_owned()], self.env].concat();
        let config = Blob::json(json!({
            "architecture": architecture,
            "os": "linux",
            "config": {"Entrypoint": self.entrypoint, "User": self.user, "Env": env, "Labels": self.labels},
            "rootfs": {"type": "layers", "diff_ids": [files.digest]},
        }));
        let (layer, layer_type) = if self.compressed {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
            gzip.write_all(&files.bytes)?;
            (Blob::new(gzip.finish()?), IMAGE_LAYER_GZIP_MEDIA_TYPE)
        } else {
            (files, IMAGE_LAYER_MEDIA_TYPE)
        };
        let manifest = Blob::json(json!({
            "schemaVersion": 2,
            "mediaType": OCI_IMAGE_MEDIA_TYPE,
            "config": config.descriptor(IMAGE_CONFIG_MEDIA_TYPE),
            "layers": [layer.descriptor(layer_type)],
        }));
        Ok(Image { manifest, config, layer })
    }
}

/// A tar archive in order of name, with every folder listed, owned by root and dated 1970.
fn archive(entries: &BTreeMap<PathBuf, Entry>) -> Result<Vec<u8>> {
    let header = |kind, mode, size: usize| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size as u64);
        header.set_uid(0);
        header.set_gid(0);
        header
    };
    let mut tar = tar::Builder::new(Vec::new());
    let folders: BTreeSet<_> = entries.keys().flat_map(|path| path.ancestors().skip(1)).collect();
    for folder in folders.into_iter().filter(|folder| !folder.as_os_str().is_empty()) {
        tar.append_data(&mut header(EntryType::Directory, 0o755, 0), folder, std::io::empty())?;
    }
    for (path, entry) in entries {
        match entry {
            Entry::File { content, mode } => {
                tar.append_data(&mut header(EntryType::Regular, *mode, content.len()), path, content.as_slice())?;
            }
            Entry::Link(target) => tar.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)?,
        }
    }
    Ok(tar.into_inner()?)
}

struct Blob {
    bytes: Vec<u8>,
    digest: String,
}

impl Blob {
    fn new(bytes: Vec<u8>) -> Self {
        Self { digest: format!("sha256:{}", hex::encode(Sha256::digest(&bytes))), bytes }
    }

    /// `Value` sorts its keys, which the typed OCI models, with their hash maps, do not.
    fn json(document: Value) -> Self {
        Self::new(document.to_string().into_bytes())
    }

    fn descriptor(&self, media_type: &str) -> Value {
        json!({"mediaType": media_type, "digest": self.digest, "size": self.bytes.len()})
    }
}

fn blob_path(digest: &str) -> PathBuf {
    Path::new("blobs").join(digest.replace(':', "/"))
}

/// A finished image.
pub struct Image {
    manifest: Blob,
    config: Blob,
    layer: Blob,
}

impl Image {
    /// The digest by which a registry knows it.
    pub fn digest(&self) -> &str {
        &self.manifest.digest
    }

    /// How many bytes a pull transfers.
    pub fn size(&self) -> usize {
        self.blobs().iter().map(|blob| blob.bytes.len()).sum()
    }

    fn blobs(&self) -> [&Blob; 3] {
        [&self.manifest, &self.config, &self.layer]
    }

    /// Writes an OCI archive that loads as `name:tag`. It also has the index that older `docker load` looks for.
    pub fn save(&self, path: &Path, name: &str, tag: &str) -> Result<()> {
        let reference = format!("{name}:{tag}");
        let mut manifest = self.manifest.descriptor(OCI_IMAGE_MEDIA_TYPE);
        manifest["annotations"] =
            json!({"org.opencontainers.image.ref.name": tag, "io.containerd.image.name": reference});
        let index = json!({"schemaVersion": 2, "mediaType": OCI_IMAGE_INDEX_MEDIA_TYPE, "manifests": [manifest]});
        let [config, layer] = [&self.config, &self.layer].map(|blob| blob_path(&blob.digest));
        let documents = [
            ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
            ("index.json", index),
            ("manifest.json", json!([{"Config": config, "RepoTags": [reference], "Layers": [layer]}])),
        ];
        let documents = documents.map(|(path, document)| (path.into(), document.to_string().into_bytes()));
        let blobs = self.blobs().map(|blob| (blob_path(&blob.digest), blob.bytes.clone()));
        let files =
            documents.into_iter().chain(blobs).map(|(path, content)| (path, Entry::File { content, mode: 0o644 }));
        fs::write(path, archive(&files.collect())?).with_context(|| format!("writing {}", path.display()))
    }

    /// Reads back what [`save`](Self::save) wrote.
    pub fn load(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("opening {}; run `cargo xtask image`", path.display()))?;
        let mut files = BTreeMap::<PathBuf, Vec<u8>>::new();
        for entry in tar::Archive::new(file).entries()? {
            let mut entry = entry?;
            let content = files.entry(entry.path()?.into()).or_default();
            entry.read_to_end(content)?;
        }
        let mut take = |name: PathBuf| files.remove(&name).with_context(|| format!("the archive lacks {name:?}"));
        let index = serde_json::from_slice(&take("index.json".into())?)?;
        let mut blob = |parent: &Value, pointer| {
            let digest = parent.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            take(blob_path(digest)).map(Blob::new)
        };
        let manifest = blob(&index, "/manifests/0/digest")?;
        let parts = serde_json::from_slice(&manifest.bytes)?;
        Ok(Self { manifest, config: blob(&parts, "/config/digest")?, layer: blob(&parts, "/layers/0/digest")? })
    }

    /// Uploads it to a registry that asks for no credentials.
    pub async fn push(&self, reference: &str) -> Result<()> {
        self.push_as(&reference.parse()?, &RegistryAuth::Anonymous).await
    }

    /// Uploads it: over plain HTTP to a registry on loopback, and over HTTPS to any other. This needs an
    /// installed rustls provider.
    pub async fn push_as(&self, reference: &Reference, auth: &RegistryAuth) -> Result<()> {
        let client = client(reference)?;
        let upload = async {
            client.auth(reference, auth, RegistryOperation::Push).await?;
            for blob in [&self.layer, &self.config] {
                located_or_not(client.push_blob(reference, blob.bytes.clone(), &blob.digest).await)?;
            }
            let media_type = http::HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
            located_or_not(client.push_manifest_raw(reference, self.manifest.bytes.clone(), media_type).await)
        };
        upload.await.with_context(|| format!("pushing {reference}"))
    }
}

fn client(reference: &Reference) -> Result<Client> {
    let protocol = if is_loopback(reference.registry()) { ClientProtocol::Http } else { ClientProtocol::Https };
    Ok(Client::try_from(ClientConfig { protocol, use_monolithic_push: true, ..ClientConfig::default() })?)
}

/// Uploads one image for each platform, and an index of them under `reference`. Returns the digest of the index.
pub async fn push_index(images: &[Image], reference: &Reference, auth: &RegistryAuth) -> Result<String> {
    let mut manifests = Vec::new();
    for image in images {
        let config: Value = serde_json::from_slice(&image.config.bytes)?;
        // oci-client panics on a push by digest if the registry names no location, so each image gets a tag too.
        let architecture = config["architecture"].as_str().unwrap_or_default();
        let tag = format!("{}-{architecture}", reference.tag().unwrap_or("latest"));
        image
            .push_as(&Reference::with_tag(reference.registry().into(), reference.repository().into(), tag), auth)
            .await?;
        let mut manifest = image.manifest.descriptor(OCI_IMAGE_MEDIA_TYPE);
        manifest["platform"] = json!({"os": config["os"], "architecture": config["architecture"]});
        manifests.push(manifest);
    }
    let index =
        Blob::json(json!({"schemaVersion": 2, "mediaType": OCI_IMAGE_INDEX_MEDIA_TYPE, "manifests": manifests}));
    let (client, media_type) = (client(reference)?, http::HeaderValue::from_static(OCI_IMAGE_INDEX_MEDIA_TYPE));
    client.auth(reference, auth, RegistryOperation::Push).await?;
    let pushed = located_or_not(client.push_manifest_raw(reference, index.bytes, media_type).await);
    pushed.with_context(|| format!("pushing {reference}"))?;
    Ok(index.digest)
}

/// Some registries accept an upload without saying where it went, which nothing here needs to know.
fn located_or_not(upload: Result<String, OciDistributionError>) -> Result<(), OciDistributionError> {
    match upload {
        Ok(_) | Err(OciDistributionError::RegistryNoLocationError) => Ok(()),
        Err(error) => Err(error),
    }
}
