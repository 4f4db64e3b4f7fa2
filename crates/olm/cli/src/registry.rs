//! The flags of every subcommand that pulls images.

use std::path::PathBuf;

use olm_bundle::RegistryOptions;

/// How to reach a registry.
#[derive(Debug, clap::Args)]
pub struct RegistryArgs {
    /// Pull images over HTTP. A registry on localhost needs no telling
    #[arg(long)]
    plain_http: bool,
    /// Trust the authorities in this PEM file for registries, beside the system's
    #[arg(long, value_name = "FILE")]
    registry_ca: Option<PathBuf>,
    /// Accept any certificate from a registry
    #[arg(long)]
    registry_skip_tls_verify: bool,
}

impl RegistryArgs {
    pub fn options(&self) -> RegistryOptions {
        let mut options = RegistryOptions::default();
        options.plain_http = self.plain_http;
        options.ca_file.clone_from(&self.registry_ca);
        options.skip_tls_verify = self.registry_skip_tls_verify;
        options
    }
}
