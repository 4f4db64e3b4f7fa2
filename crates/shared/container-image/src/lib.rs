//! The files of a container image, streamed from a registry or an archive.
//!
//! Nothing is written to the disk, and no layer is held in memory, so a caller keeps only what it wants of each file.
//! Layers may be plain, gzip or zstd. Everything that a registry or an archive sends is bounded in size, and a
//! registry that all but stops sending is given up.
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
mod registry;
mod saved;

pub use archive::{File, relative_path};
pub use error::Error;
pub use image::Image;
pub use limits::Limits;
pub use registry::{Logins, Mirror, RegistryOptions, check_reference, is_loopback};
