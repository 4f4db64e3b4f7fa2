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
use bytes::Bytes;
use container_image::{
    Access, Reference, RegistryOptions, Repository, parse_reference,
    push::{INDEX_TYPE, MANIFEST_TYPE, ManifestText, Target, digest_of},
};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

const CONFIG_TYPE: &str = "application/vnd.oci.image.config.v1+json";
const LAYER_TYPE: &str = "application/vnd.oci.image.layer.v1.tar";
const GZIP_LAYER_TYPE: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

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
    File {
        content: Vec<u8>,
        mode: u32,
    },
    /// A local file of data, which is read when the image is built.
    Local(PathBuf),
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

    /// Adds a local file that anyone may read. It is never in memory as a whole.
    pub fn data_from(self, path: &str, source: impl Into<PathBuf>) -> Self {
        self.with(path, Entry::Local(source.into()))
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
        let (layer, layer_type, files_digest) = if self.compressed {
            let gzip = GzEncoder::new(Vec::new(), Compression::default());
            let Hashing { output: gzip, hasher } =
                archive(&self.entries, Hashing { output: gzip, hasher: Sha256::new() })?;
            (Blob::new(gzip.finish()?), GZIP_LAYER_TYPE, format!("sha256:{}", hex::encode(hasher.finalize())))
        } else {
            let files = Blob::new(archive(&self.entries, Vec::new())?);
            let digest = files.digest.clone();
            (files, LAYER_TYPE, digest)
        };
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
            "rootfs": {"type": "layers", "diff_ids": [files_digest]},
        }));
        let manifest = Blob::json(json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": config.descriptor(CONFIG_TYPE),
            "layers": [layer.descriptor(layer_type)],
        }));
        Ok(Image { manifest, config, layer })
    }
}

/// A tar archive in order of name, with every folder listed, owned by root and dated 1970.
fn archive<W: Write>(entries: &BTreeMap<PathBuf, Entry>, output: W) -> Result<W> {
    let header = |kind, mode, size: usize| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size as u64);
        header.set_uid(0);
        header.set_gid(0);
        header
    };
    let mut tar = tar::Builder::new(output);
    let folders: BTreeSet<_> = entries.keys().flat_map(|path| path.ancestors().skip(1)).collect();
    for folder in folders.into_iter().filter(|folder| !folder.as_os_str().is_empty()) {
        tar.append_data(&mut header(EntryType::Directory, 0o755, 0), folder, std::io::empty())?;
    }
    for (path, entry) in entries {
        match entry {
            Entry::File { content, mode } => {
                tar.append_data(&mut header(EntryType::Regular, *mode, content.len()), path, content.as_slice())?;
            }
            Entry::Local(source) => {
                let mut append = || {
                    let file = File::open(source)?;
                    let size = file.metadata()?.len();
                    tar.append_data(&mut header(EntryType::Regular, 0o644, size as usize), path, file.take(size))
                };
                append().with_context(|| format!("cannot read {}", source.display()))?;
            }
            Entry::Link(target) => tar.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)?,
        }
    }
    Ok(tar.into_inner()?)
}

/// Takes the digest of what passes on its way to the compressor.
struct Hashing<W> {
    output: W,
    hasher: Sha256,
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let count = self.output.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.output.flush()
    }
}

struct Blob {
    bytes: Bytes,
    digest: String,
}

impl Blob {
    fn new(bytes: Vec<u8>) -> Self {
        Self { digest: digest_of(&bytes), bytes: bytes.into() }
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
        let mut manifest = self.manifest.descriptor(MANIFEST_TYPE);
        manifest["annotations"] =
            json!({"org.opencontainers.image.ref.name": tag, "io.containerd.image.name": reference});
        let index = json!({"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": [manifest]});
        let [config, layer] = [&self.config, &self.layer].map(|blob| blob_path(&blob.digest));
        let documents = [
            ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
            ("index.json", index),
            ("manifest.json", json!([{"Config": config, "RepoTags": [reference], "Layers": [layer]}])),
        ];
        let documents = documents.map(|(path, document)| (path.into(), document.to_string().into_bytes()));
        let blobs = self.blobs().map(|blob| (blob_path(&blob.digest), blob.bytes.to_vec()));
        let files =
            documents.into_iter().chain(blobs).map(|(path, content)| (path, Entry::File { content, mode: 0o644 }));
        fs::write(path, archive(&files.collect(), Vec::new())?).with_context(|| format!("writing {}", path.display()))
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

    /// Uploads it as the default options reach a registry: with the credentials of `docker login`, and over HTTPS
    /// unless the registry is on loopback.
    pub async fn push(&self, reference: &str) -> Result<()> {
        self.push_to(&parse_reference(reference)?, &RegistryOptions::default()).await
    }

    /// Uploads it.
    pub async fn push_to(&self, reference: &Reference, options: &RegistryOptions) -> Result<()> {
        let upload = async {
            let repository = Repository::connect(reference.clone(), options, Access::Push).await?;
            self.write_to(Target::Registry(&repository), reference.tag()).await
        };
        upload.await.with_context(|| reference.to_string())
    }

    /// Writes it to a registry or a layout.
    pub async fn write_to(&self, target: Target<'_>, tag: Option<&str>) -> Result<()> {
        for blob in [&self.layer, &self.config] {
            target.put_blob(&blob.digest, blob.bytes.clone()).await?;
        }
        Ok(target.put_manifest(&ManifestText::new(self.manifest.bytes.clone(), MANIFEST_TYPE), tag).await?)
    }
}

/// Uploads one image for each platform, and an index of them under `reference`. Returns the digest of the index.
pub async fn push_index(images: &[Image], reference: &Reference, options: &RegistryOptions) -> Result<String> {
    let upload = async {
        let repository = Repository::connect(reference.clone(), options, Access::Push).await?;
        let target = Target::Registry(&repository);
        let mut manifests = Vec::new();
        for image in images {
            image.write_to(target, None).await?;
            let config: Value = serde_json::from_slice(&image.config.bytes)?;
            let mut manifest = image.manifest.descriptor(MANIFEST_TYPE);
            manifest["platform"] = json!({"os": config["os"], "architecture": config["architecture"]});
            manifests.push(manifest);
        }
        let index = json!({"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": manifests});
        let index = ManifestText::new(index.to_string(), INDEX_TYPE);
        target.put_manifest(&index, reference.tag()).await?;
        anyhow::Ok(index.digest)
    };
    upload.await.with_context(|| reference.to_string())
}
