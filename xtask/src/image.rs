//! `cargo xtask image`: one static, non-root, reproducible image per operator.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use container_image::{Reference, RegistryOptions, parse_reference};
use image_builder::{Image, Recipe};
use testbed::paths;

use crate::cargo;

pub const OPERATORS: [&str; 2] = ["olm-operator", "dns-status-operator"];
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The first place where a TLS library looks for the system's authorities.
const CA_FILE: &str = "/etc/ssl/certs/ca-certificates.crt";
const LINKER_SCRIPT: &str = "xtask/commands-last.ld";
const MAX_BYTES: usize = 15_000_000;
/// The commands in upstream's three Deployments, and those of registry pods and unpack Jobs.
const OTHER_NAMES: [&str; 8] =
    ["olm", "catalog", "package-server", "opm", "configmap-server", "cpb", "copy-content", "cp"];

#[derive(clap::Args, Default)]
pub struct Args {
    /// Also upload the images as REGISTRY/<operator>:<version>, with the credentials of `docker login`.
    #[arg(long, value_name = "REGISTRY")]
    push: Option<String>,
    #[command(flatten)]
    programs: Programs,
}

/// Where the programs in the images come from.
#[derive(clap::Args, Default)]
pub struct Programs {
    /// For tests: build nothing, and take the programs in this folder, such as target/debug. The images then hold the
    /// shared libraries that the programs need, and nothing is compressed.
    #[arg(long, value_name = "DIR")]
    prebuilt: Option<PathBuf>,
}

impl Programs {
    pub fn are_prebuilt(&self) -> bool {
        self.prebuilt.is_some()
    }

    /// The folder that holds the programs for an architecture, as Rust names it.
    pub fn folder(&self, architecture: &str) -> Result<PathBuf> {
        self.prebuilt.clone().map_or_else(|| build_static_for(architecture), Ok)
    }

    pub fn assemble(&self, name: &str, binary: PathBuf, architecture: &str) -> Result<Image> {
        let recipe = recipe(name, &binary, architecture)?;
        if self.are_prebuilt() {
            return testbed::with_shared_libraries(recipe, &binary)?.build();
        }
        let image = recipe.compressed().build()?;
        ensure!(image.size() < MAX_BYTES, "the {name} image has grown to {} bytes", image.size());
        Ok(image)
    }
}

pub async fn run(args: &Args) -> Result<()> {
    // A mistake in the destination should not cost a build.
    let destinations = OPERATORS.map(|name| args.push.as_deref().map(|registry| destination(registry, name)));
    let destinations = destinations.into_iter().map(Option::transpose).collect::<Result<Vec<_>>>()?;
    let binaries = args.programs.folder(env::consts::ARCH)?;
    let folder = paths::target("images")?;
    fs::create_dir_all(&folder)?;

    for (name, destination) in OPERATORS.into_iter().zip(destinations) {
        let image = args.programs.assemble(name, binaries.join(name), env::consts::ARCH)?;
        // An archive of a test's image could be taken for that of a release.
        if !args.programs.are_prebuilt() {
            let archive = folder.join(format!("{name}.tar"));
            image.save(&archive, &format!("localhost/{name}"), VERSION)?;
            println!("{}  {:.1} MB  {}", archive.display(), image.size() as f64 / 1e6, image.digest());
        }
        if let Some(reference) = destination {
            image.push_to(&reference, &RegistryOptions::default()).await?;
            println!("pushed {reference}");
        }
    }
    Ok(())
}

/// The Containerfile describes the same contents.
fn recipe(name: &str, binary: &Path, architecture: &str) -> Result<Recipe> {
    let program = format!("/bin/{name}");
    let mut recipe = Recipe::new()
        .file(&program, binary)?
        .data("/licenses/LICENSE", fs::read(paths::workspace("LICENSE"))?)
        .architecture(architecture)
        .entrypoint(&[&program])
        .user("65532:65532")
        .label("org.opencontainers.image.title", name)
        .label("org.opencontainers.image.version", VERSION)
        .label("org.opencontainers.image.licenses", env!("CARGO_PKG_LICENSE"));
    if name == "olm-operator" {
        for other_name in OTHER_NAMES {
            recipe = recipe.link(&format!("/bin/{other_name}"), name);
        }
        for (variable, value) in testbed::OLM_IMAGE_ENV {
            recipe = recipe.env(variable, value);
        }
        recipe = recipe.data(CA_FILE, public_authorities());
    }
    Ok(recipe)
}

/// Mozilla's root certificates, without which no registry can be trusted. The build machine's certificates would make
/// the image differ from one machine to the next, and might publish a private authority.
fn public_authorities() -> String {
    let mut file =
        "# Mozilla's root certificates, from the Common CA Database, under CDLA-Permissive-2.0.\n".to_owned();
    for certificate in webpki_root_certs::TLS_SERVER_ROOT_CERTS {
        file += &pem::encode(&pem::Pem::new("CERTIFICATE", certificate.to_vec()));
    }
    file
}

/// Builds the operators with no shared library and no path of this machine in them, and returns their folder.
pub fn build_static() -> Result<PathBuf> {
    build_static_for(env::consts::ARCH)
}

/// [`build_static`] for an architecture as Rust names it. A cross build needs that Rust target and Debian's cross gcc.
fn build_static_for(architecture: &str) -> Result<PathBuf> {
    ensure!(
        cfg!(all(target_os = "linux", target_env = "gnu")),
        "this builds for the machine that it runs on, which must be Linux with glibc. Elsewhere use the Containerfile"
    );
    // Naming the target keeps the flags away from procedural macros, which cannot be static.
    let target = format!("{architecture}-unknown-linux-gnu");
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let cargo_home = cargo_home.context("set HOME or CARGO_HOME")?;
    let mut flags = vec![
        "-Ctarget-feature=+crt-static".to_owned(),
        format!("--remap-path-prefix={}=/cargo", cargo_home.display()),
        // The linker script matches the crates in a symbol. Only v0 symbols name the crates of type arguments.
        "-Csymbol-mangling-version=v0".to_owned(),
        "-Clink-arg=-T".to_owned(),
        format!("-Clink-arg={}", paths::workspace(LINKER_SCRIPT).display()),
    ];
    if architecture != env::consts::ARCH {
        flags.push(format!("-Clinker={architecture}-linux-gnu-gcc"));
    }
    let glibc = Command::new("getconf").arg("GNU_LIBC_VERSION").output().context("starting getconf")?;
    if architecture == "x86_64" && reads_packed_relocations(&String::from_utf8_lossy(&glibc.stdout)) {
        flags.push("-Clink-arg=-Wl,-z,pack-relative-relocs".to_owned());
    }
    // With a target folder of its own, the static build neither blocks nor invalidates other builds.
    let folder = paths::target("static")?;
    cargo::run(
        cargo::command()
            .args(["build", "--release", "--locked", "--target", &target])
            .args(OPERATORS.map(|name| format!("--package={name}")))
            .arg("--target-dir")
            .arg(&folder)
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")),
    )?;
    Ok(folder.join(target).join("release"))
}

/// Packed relocations save most of a MiB of memory, but a program that has an older glibc in it would crash on them.
fn reads_packed_relocations(glibc: &str) -> bool {
    let numbers: Vec<u32> =
        glibc.trim().trim_start_matches("glibc ").split('.').map_while(|n| n.parse().ok()).collect();
    numbers >= vec![2, 36]
}

pub fn destination(registry: &str, name: &str) -> Result<Reference> {
    let reference = format!("{}/{name}:{VERSION}", registry.trim_end_matches('/'));
    parse_reference(&reference).with_context(|| format!("{reference} is no image name; give a HOST or HOST/PATH"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relocations_are_packed_only_for_a_glibc_that_reads_them() {
        for (glibc, packed) in [("glibc 2.35\n", false), ("glibc 2.36\n", true), ("glibc 2.41.9000", true), ("", false)]
        {
            assert_eq!(reads_packed_relocations(glibc), packed, "{glibc}");
        }
    }

    #[test]
    fn the_containerfile_sets_the_same_environment() -> Result<()> {
        let containerfile = fs::read_to_string(paths::workspace("Containerfile"))?;
        for (variable, value) in testbed::OLM_IMAGE_ENV {
            assert!(containerfile.contains(&format!(" {variable}={value}")), "{variable}");
        }
        Ok(())
    }

    /// The linker passes over a pattern that matches nothing, so a renamed crate would cost memory unnoticed.
    #[test]
    fn the_linker_script_names_only_crates_that_exist() -> Result<()> {
        let locked = fs::read_to_string(paths::workspace("Cargo.lock"))?.replace('-', "_");
        let script = fs::read_to_string(paths::workspace(LINKER_SCRIPT))?;
        let patterns: Vec<_> = script.split(".text.*_").skip(1).filter_map(|rest| rest.split('*').next()).collect();
        assert!(patterns.len() > 20, "{patterns:?}");
        for pattern in patterns {
            let name = pattern.trim_start_matches(|c: char| c.is_ascii_digit());
            assert_eq!(pattern, format!("{}{name}", name.len()), "a mangled name begins with its length");
            assert!(locked.contains(&format!("name = \"{name}\"")), "{LINKER_SCRIPT} names {name}, which is no crate");
        }
        Ok(())
    }

    #[test]
    fn the_olm_image_has_authorities_to_pull_with() -> Result<()> {
        let archive = tempfile::NamedTempFile::new()?;
        let image = Programs::default().assemble("olm-operator", paths::workspace("LICENSE"), "x86_64")?;
        image.save(archive.path(), "localhost/test", "1")?;
        let image = container_image::Image::open(archive.path(), container_image::Limits::new(1 << 20, 100))?;
        let mut authorities = 0;
        image.for_each_file(|file| {
            if file.path() == "etc/ssl/certs/ca-certificates.crt" {
                authorities = pem::parse_many(std::io::read_to_string(file)?)?.len();
            }
            anyhow::Ok(())
        })?;
        assert!(authorities > 50, "{authorities}");
        Ok(())
    }
}
