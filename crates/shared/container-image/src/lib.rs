//! The files of a container image, streamed from a registry or an archive.
//!
//! Reading writes nothing to the disk and holds no layer in memory, so a caller keeps only what it wants of each file.
//! Layers may be plain, gzip or zstd. Everything that a registry or an archive sends is bounded in size, and a
//! registry that all but stops sending is given up. [`Image::pull`] is where a signature [`Policy`] is enforced.
//! The module [`push`] writes and copies images.
//!
//! ```no_run
//! use container_image::{Error, Image, Limits, RegistryOptions};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let limits = Limits::new(256 << 20, 50_000);
//! let image = Image::pull("registry.example/team/catalog:v1", &RegistryOptions::default(), limits).await?;
//! let list = move || {
//!     image.for_each_file(|file| {
//!         println!("{} has {} bytes", file.path(), file.size());
//!         Ok::<_, Error>(())
//!     })
//! };
//! tokio::task::spawn_blocking(list).await??;
//! # Ok(())
//! # }
//! ```

mod archive;
mod error;
mod image;
mod layers;
mod limits;
mod manifest;
mod memory;
pub mod push;
mod registry;
mod saved;
mod signature;

pub use archive::{File, Link, relative_path};
pub use error::Error;
pub use image::Image;
pub use limits::Limits;
pub use manifest::Descriptor;
pub use memory::{Memory, Reservation};
pub use oci_spec::distribution::Reference;
pub use registry::{
    Access, Blob, Logins, Mirror, RawManifest, RegistryOptions, Reply, Repository, check_reference, is_loopback,
    is_registry, parse_reference,
};
pub use signature::{Identity, Policy, PublicKey, Requirement, SignatureRule};
