//! The kinds that a plan may install, and where the API server serves them.

use k8s_openapi::{
    api::{
        core::v1::{ConfigMap, Secret, Service, ServiceAccount},
        rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Client,
    api::{ApiResource, GroupVersionKind},
    discovery::{Scope, pinned_kind},
};
use olm_api::{csv::ClusterServiceVersion, subscription::Subscription};
use olm_install::Api;

/// The kinds that are written in one version, whichever their manifest states, and whether each is namespaced.
pub fn built_in_kind(kind: &str) -> Option<(ApiResource, bool)> {
    Some(match kind {
        "ClusterServiceVersion" => (ApiResource::erase::<ClusterServiceVersion>(&()), true),
        "CustomResourceDefinition" => (ApiResource::erase::<CustomResourceDefinition>(&()), false),
        "Subscription" => (ApiResource::erase::<Subscription>(&()), true),
        "ConfigMap" => (ApiResource::erase::<ConfigMap>(&()), true),
        "Secret" | "BundleSecret" => (ApiResource::erase::<Secret>(&()), true),
        "Service" => (ApiResource::erase::<Service>(&()), true),
        "ServiceAccount" => (ApiResource::erase::<ServiceAccount>(&()), true),
        "Role" => (ApiResource::erase::<Role>(&()), true),
        "RoleBinding" => (ApiResource::erase::<RoleBinding>(&()), true),
        "ClusterRole" => (ApiResource::erase::<ClusterRole>(&()), false),
        "ClusterRoleBinding" => (ApiResource::erase::<ClusterRoleBinding>(&()), false),
        _ => return None,
    })
}

pub fn is_allowed(kind: &str, further: &[String]) -> bool {
    // opm takes a PodMonitor into a bundle, but upstream's catalog operator does not install one.
    let is_standard = kind != "PodMonitor" && olm_bundle::KINDS.iter().any(|known| known.name == kind);
    is_standard || built_in_kind(kind).is_some() || further.iter().any(|allowed| allowed == kind)
}

/// Whether an operator works without objects of this kind.
pub fn is_optional(kind: &str) -> bool {
    olm_bundle::KINDS.iter().any(|known| known.name == kind && known.is_optional())
}

/// Asks the API server, and gives None if it does not serve the kind.
pub async fn discover(client: &Client, api: &Api) -> kube::Result<Option<(ApiResource, bool)>> {
    let (group, version) = api.group_and_version();
    // These go into the path of a request.
    if !(group.is_empty() || olm_api::validity::is_dns_subdomain(group)) || !olm_api::validity::is_dns_label(version) {
        return Ok(None);
    }
    match pinned_kind(client, &GroupVersionKind::gvk(group, version, &api.kind)).await {
        Ok((resource, capabilities)) => Ok(Some((resource, capabilities.scope == Scope::Namespaced))),
        Err(kube::Error::Discovery(_)) => Ok(None),
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        Err(error) => Err(error),
    }
}
