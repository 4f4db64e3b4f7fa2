//! The programs that registry pods and unpack Jobs run, each with as much of its upstream namesake's command line as
//! those use. With them, one image serves for the controller and for everything that it starts.

mod copy;
mod extract;
mod serve;

use std::{path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};

/// The names under which the binary is one of these programs.
pub const PROGRAMS: [&str; 5] = ["opm", "configmap-server", "cpb", "copy-content", "cp"];

#[derive(Parser)]
#[command(multicall = true)]
enum Program {
    /// Serves a file-based catalog, or unpacks a bundle
    #[command(subcommand)]
    Opm(Opm),
    /// Serves the catalog in a ConfigMap
    ConfigmapServer(serve::ConfigMapArgs),
    /// Copies the manifests and metadata of the bundle whose image it runs in
    Cpb { destination: PathBuf },
    /// Copies a catalog out of the image that it runs in
    CopyContent(copy::ContentArgs),
    /// Copies a file or a folder
    Cp(copy::CpArgs),
}

#[derive(Subcommand)]
enum Opm {
    /// Serves a file-based catalog over gRPC
    Serve(serve::FolderArgs),
    #[command(subcommand)]
    Alpha(Alpha),
}

#[derive(Subcommand)]
enum Alpha {
    #[command(subcommand)]
    Bundle(Bundle),
}

#[derive(Subcommand)]
enum Bundle {
    /// Writes a bundle's manifests into a ConfigMap
    Extract(extract::Args),
}

/// Runs the program that the binary was called as. Its last line of output is what its pod's status shows.
pub fn main() -> ExitCode {
    let outcome = match Program::parse() {
        Program::Opm(Opm::Serve(args)) => block_on(serve::folder(args)),
        Program::Opm(Opm::Alpha(Alpha::Bundle(Bundle::Extract(args)))) => block_on(extract::run(args)),
        Program::ConfigmapServer(args) => block_on(serve::config_map(args)),
        Program::Cpb { destination } => copy::bundle("/".as_ref(), &destination),
        Program::CopyContent(args) => copy::content(&args),
        Program::Cp(args) => copy::cp(&args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn block_on(program: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    crate::block_on(program).flatten()
}

async fn client() -> anyhow::Result<kube::Client> {
    Ok(operator_runtime::credentials().await?.try_into()?)
}
