//! What a bundle would change and what speaks against it, found before anything is approved.

use kube::Client;
use olm_api::{
    Targets,
    csv::{ClusterServiceVersion, ClusterServiceVersionStatus, CrdDescription},
};
use olm_install::{Facts, Installed, Origin, Request, Review};
use olm_install_client::Cluster;
use olm_subscription_plan::{
    Chosen,
    view::{CrdVersion, CsvView},
};
use queueinformer::Cache;

use super::Content;
use crate::install_plan::bundle_of;

pub async fn review(
    client: &Client,
    csvs: &Cache<CsvView>,
    chosen: &Chosen,
    content: Content,
) -> anyhow::Result<Review> {
    let Content { name, objects, warnings, share, .. } = content;
    let bundle = bundle_of(&chosen.install.package, &name, objects).map_err(anyhow::Error::msg)?;
    let facts = Facts { installed: installed(csvs), ..Facts::default() };
    let targets = Some(Targets::from_wire(&chosen.targets));
    let overrides = chosen.permits.into();
    Cluster::apart(client.clone(), chosen.namespace.clone(), async move |cluster| {
        let _share = share;
        let namespace = &cluster.namespace;
        let origin = Origin::InstallPlan;
        let request = Request {
            origin,
            rehearses: false,
            compares: true,
            targets,
            overrides,
            ..Request::new(&bundle, namespace)
        };
        let revision = olm_install_client::revise(cluster, &request, facts).await?;
        let mut review = Review::of(&revision, &bundle, namespace);
        review.warnings.extend(warnings);
        Ok(review)
    })
    .await
}

/// The operators of all namespaces, as the installer wants them.
pub fn installed(csvs: &Cache<CsvView>) -> Vec<Installed> {
    let convert = |view: &CsvView| {
        let mut csv = ClusterServiceVersion::default();
        csv.metadata.namespace = Some(view.id.namespace().into());
        csv.metadata.name = Some(view.id.name().into());
        csv.metadata.uid = Some(view.id.uid.clone());
        csv.spec.version = view.installed.version.to_string();
        csv.spec.replaces.clone_from(&view.installed.replaces);
        csv.metadata.annotations = Some(view.instructions.clone());
        csv.spec.custom_resource_definitions.owned = view.owned_crds.iter().map(description).collect();
        csv.spec.custom_resource_definitions.required = view.required_crds.iter().map(description).collect();
        csv.status = Some(ClusterServiceVersionStatus { phase: view.installed.phase, ..Default::default() });
        let package = view.package().map_or_else(|| olm_bundle::package_of(&csv.metadata), str::to_owned);
        Installed::new(package, csv)
    };
    let mut all: Vec<_> = csvs.all().iter().map(|view| convert(view)).collect();
    all.sort_by(|a, b| a.version.cmp(&b.version));
    all
}

fn description(crd: &CrdVersion) -> CrdDescription {
    CrdDescription { name: crd.name.clone(), version: crd.version.clone(), ..CrdDescription::default() }
}
