//! Finds the cluster, and the credentials for it.
//!
//! A source that is present but broken is an error. Falling through to the next could reach another cluster.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail};
use kube::{
    Config,
    config::{AuthInfo, ExecAuthCluster, Kubeconfig, KubeconfigError},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::proxy::ProxyVariables;

/// Finds credentials as Go controllers do: `KUBECONFIG`, then the pod's, then the home kubeconfig.
pub async fn credentials() -> anyhow::Result<Config> {
    credentials_for(None).await
}

/// Like [`credentials`], but for a context of the kubeconfig if one is named. The pod's credentials have none.
pub async fn credentials_for(context: Option<&str>) -> anyhow::Result<Config> {
    if variable("KUBECONFIG").is_none() && context.is_none() && is_in_pod() {
        return from_pod();
    }
    kubectl_credentials(None, context).await
}

/// Finds credentials as kubectl does: the file given, then `KUBECONFIG`, then the home kubeconfig, then the pod's.
pub async fn kubectl_credentials(kubeconfig: Option<&Path>, context: Option<&str>) -> anyhow::Result<Config> {
    if let Some(path) = kubeconfig {
        return from_file(path, context);
    }
    if let Some(list) = variable("KUBECONFIG") {
        let config = merge(env::split_paths(&list)).and_then(|kubeconfig| select(kubeconfig, context));
        return config.with_context(|| format!("cannot use the credentials in KUBECONFIG ({})", list.display()));
    }
    match env::home_dir().map(|home| home.join(".kube/config")) {
        // A dangling symlink counts as a broken kubeconfig, not as an absent kubeconfig.
        Some(path) if path.symlink_metadata().is_ok() => from_file(&path, context),
        _ if context.is_none() && is_in_pod() => from_pod(),
        _ => bail!("found no cluster credentials: set KUBECONFIG, run in a pod, or create ~/.kube/config"),
    }
}

fn variable(name: &str) -> Option<std::ffi::OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

pub(crate) fn is_in_pod() -> bool {
    variable("KUBERNETES_SERVICE_HOST").is_some()
}

fn from_pod() -> anyhow::Result<Config> {
    Config::incluster().context("cannot use the pod's credentials: mount its service account token, or set KUBECONFIG")
}

fn from_file(path: &Path, context: Option<&str>) -> anyhow::Result<Config> {
    let config = Kubeconfig::read_from(path).map_err(flatten).and_then(|kubeconfig| select(kubeconfig, context));
    config.with_context(|| format!("cannot use the credentials in {}", path.display()))
}

/// kube's messages already include their causes.
fn flatten(error: KubeconfigError) -> anyhow::Error {
    anyhow!("{error}")
}

/// As in kubectl, a file that does not exist is passed over.
fn merge(paths: impl Iterator<Item = PathBuf>) -> anyhow::Result<Kubeconfig> {
    let mut found = Vec::new();
    for path in paths {
        match Kubeconfig::read_from(path) {
            Err(KubeconfigError::ReadConfig(error, _)) if error.kind() == io::ErrorKind::NotFound => {}
            result => found.push(result.map_err(flatten)?),
        }
    }
    if found.is_empty() {
        bail!("no such file exists");
    }
    found.into_iter().try_fold(Kubeconfig::default(), Kubeconfig::merge).map_err(flatten)
}

/// The configuration for one context. kube's own function for this also reads the proxy variables, and fails on values
/// that kubectl takes.
fn select(kubeconfig: Kubeconfig, context: Option<&str>) -> anyhow::Result<Config> {
    let Kubeconfig { contexts, clusters, auth_infos, current_context, .. } = kubeconfig;
    let name = context.or(current_context.as_deref()).context("it has no current context")?;
    let context = contexts.into_iter().find(|named| named.name == name).and_then(|named| named.context);
    let context = context.with_context(|| format!("it has no context {name:?}"))?;
    let cluster = clusters.into_iter().find(|named| named.name == context.cluster).and_then(|named| named.cluster);
    let cluster = cluster.with_context(|| format!("it has no cluster {:?}", context.cluster))?;
    let user = auth_infos.into_iter().find(|named| Some(&named.name) == context.user.as_ref());

    let server = cluster.server.as_deref().context("its cluster has no server")?;
    let mut config = Config::new(server.parse().with_context(|| format!("the server {server:?} is no URL"))?);
    config.proxy_url = ProxyVariables::from_env().proxy_for(&config.cluster_url, cluster.proxy_url.as_deref())?;
    config.default_namespace = context.namespace.filter(|name| !name.is_empty()).unwrap_or(config.default_namespace);
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.tls_server_name.clone_from(&cluster.tls_server_name);

    // This form of the cluster has its authorities loaded, whether they were inline or in a file.
    let loaded = ExecAuthCluster::try_from(&cluster).map_err(flatten)?;
    if let Some(pem) = &loaded.certificate_authority_data {
        let authorities = CertificateDer::pem_slice_iter(pem).map(|der| der.map(|der| der.to_vec()));
        config.root_cert = Some(authorities.collect::<Result<_, _>>().context("its certificate authority is no PEM")?);
    }
    config.auth_info = user.and_then(|named| named.auth_info).unwrap_or_default();
    if let Some(plugin) = &mut config.auth_info.exec
        && plugin.provide_cluster_info
    {
        plugin.cluster = Some(loaded);
    }
    trim_token_file(&mut config.auth_info);
    Ok(config)
}

/// kube sends a token file as it is, final newline included. Such a file is read here instead, and only once.
fn trim_token_file(user: &mut AuthInfo) {
    if user.token.is_none()
        && let Some(Ok(content)) = user.token_file.as_ref().map(fs::read_to_string)
        && content.trim() != content
    {
        user.token = Some(content.trim().to_owned().into());
    }
}
