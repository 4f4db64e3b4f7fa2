//! The flags of every subcommand that pulls images.

use std::{path::PathBuf, sync::Arc};

use container_image::Requirement;
use olm_images::{Policy, RegistryOptions};

/// How to reach a registry, and which of its images to accept.
#[derive(Debug, clap::Args)]
pub struct RegistryArgs {
    /// Reach registries over HTTP. A registry on localhost does not need this flag
    #[arg(long)]
    plain_http: bool,
    /// Trust the authorities in this PEM file for registries, beside the system's
    #[arg(long, value_name = "FILE")]
    registry_ca: Option<PathBuf>,
    /// Accept any certificate from a registry
    #[arg(long)]
    registry_skip_tls_verify: bool,
    /// Pull only images that meet this containers-policy.json
    #[arg(long, value_name = "FILE")]
    signature_policy: Option<PathBuf>,
}

impl RegistryArgs {
    /// A signature policy that cannot be read refuses every image, and the refusal says what is wrong with the policy.
    pub fn options(&self) -> RegistryOptions {
        let refusing = |error: container_image::Error| Policy::new(vec![Requirement::Reject(error.to_string())]);
        let policy = self.signature_policy.as_deref().map(|path| Policy::read(path).unwrap_or_else(refusing));
        RegistryOptions {
            plain_http: self.plain_http,
            ca_file: self.registry_ca.clone(),
            skip_tls_verify: self.registry_skip_tls_verify,
            policies: policy.map(Arc::new).into_iter().collect(),
            ..RegistryOptions::default()
        }
    }
}
