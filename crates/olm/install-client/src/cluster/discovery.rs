//! Which kinds the cluster serves.

use anyhow::{Context, Result};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Resource, core::Request};
use olm_api::validity;
use olm_install::Api;

use super::Cluster;
use super::send::{Rejection, send, unless_missing};

/// A kind that the cluster serves.
#[derive(Clone, Debug)]
pub struct Served {
    /// Its group, version and name.
    pub api: Api,
    /// Its name in a path.
    pub plural: String,
    /// Whether its objects are in namespaces.
    pub namespaced: bool,
    /// Whether its objects are stored, as opposed to computed like metrics and reviews.
    pub stored: bool,
}

impl Served {
    /// The kind as kube describes kinds.
    pub fn resource(&self) -> ApiResource {
        let (group, version) = self.api.group_and_version();
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, &self.api.kind), &self.plural)
    }

    /// Builds the requests for its objects in one namespace, or in all.
    pub(super) fn requests(&self, namespace: Option<&str>) -> Request {
        Request::new(DynamicObject::url_path(&self.resource(), if self.namespaced { namespace } else { None }))
    }
}

/// A kind that has one version in every cluster with OLM, and so needs no discovery.
pub fn built_in(kind: &str) -> Option<Served> {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    const OLM: &str = "operators.coreos.com/v1alpha1";
    let (api_version, namespaced) = match kind {
        "ClusterServiceVersion" | "Subscription" => (OLM, true),
        "CustomResourceDefinition" => ("apiextensions.k8s.io/v1", false),
        "ConfigMap" | "Secret" | "Service" | "ServiceAccount" => ("v1", true),
        "Role" | "RoleBinding" => (RBAC, true),
        "ClusterRole" | "ClusterRoleBinding" => (RBAC, false),
        "Deployment" => ("apps/v1", true),
        _ => return None,
    };
    let plural = format!("{}s", kind.to_lowercase());
    Some(Served { api: Api::new(api_version, kind), plural, namespaced, stored: true })
}

impl Cluster {
    /// The version that the API server reports.
    pub async fn version(&self) -> Result<String> {
        Ok(send(async || self.client.apiserver_version().await).await.context("reading the version")?.git_version)
    }

    /// Every version of every API group, the preferred one first. A kind may be served in any one of them alone.
    pub async fn api_versions(&self) -> Result<Vec<String>> {
        let groups = send(async || self.client.list_api_groups().await).await.context("listing API groups")?.groups;
        let versions = groups.into_iter().flat_map(|group| group.versions).map(|version| version.group_version);
        Ok(versions.chain(["v1".to_owned()]).collect())
    }

    /// The kinds of one group and version; none if it is not served.
    pub async fn kinds(&self, api_version: &str) -> Result<Vec<Served>> {
        if let Some(known) = self.discovered.borrow().get(api_version) {
            return Ok(known.clone());
        }
        // The group and the version go into the path of a request, and a bundle can state anything.
        let (group, version) = api_version.split_once('/').unwrap_or(("core", api_version));
        if !validity::is_dns_subdomain(group) || !validity::is_dns_label(version) {
            return Ok(Vec::new());
        }
        let list = send(async || {
            if api_version.contains('/') {
                self.client.list_api_group_resources(api_version).await
            } else {
                self.client.list_core_api_resources(api_version).await
            }
        });
        let list = unless_missing(list.await).with_context(|| format!("discovering {api_version}"))?;
        let resources = list.into_iter().flat_map(|list| list.resources).filter(|it| !it.name.contains('/'));
        let kinds: Vec<_> = resources
            .map(|it| Served {
                api: Api::new(api_version, &it.kind),
                plural: it.name,
                namespaced: it.namespaced,
                stored: ["list", "delete"].iter().all(|verb| it.verbs.iter().any(|has| has == verb)),
            })
            .collect();
        self.discovered.borrow_mut().insert(api_version.to_owned(), kinds.clone());
        Ok(kinds)
    }

    /// Forgets which kinds are served, after CRDs have changed.
    pub fn rediscover(&self) {
        self.discovered.borrow_mut().clear();
    }

    /// How the cluster serves a kind, if it does.
    pub async fn served(&self, api: &Api) -> Result<Option<Served>> {
        // The command line has to find out whether OLM's kinds are there.
        if let Some(known) =
            built_in(&api.kind).filter(|it| it.api == *api && !api.api_version.starts_with(olm_api::GROUP))
        {
            return Ok(Some(known));
        }
        Ok(self.kinds(&api.api_version).await?.into_iter().find(|served| served.api == *api))
    }

    /// Like [`served`](Self::served), but a kind that is not served is an error.
    pub async fn must_serve(&self, api: &Api) -> Result<Served> {
        let unserved = || Rejection { code: 404, message: format!("the cluster does not serve {}", api.kind) };
        Ok(self.served(api).await?.ok_or_else(unserved)?)
    }
}
