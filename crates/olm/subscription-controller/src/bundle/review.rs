//! What a bundle would change and what speaks against it, found before anything is approved.

use kube::Client;
use olm_api::{Targets, csv::ClusterServiceVersion};
use olm_install::{Object, Obstacle, ObstacleKind, Review, diff};
use reconciler::{Reader, Target, found};

use super::{Chosen, Content};
use crate::install_plan::{CrdVerdict, built_in_kind, check_crd};

pub async fn review(client: &Client, chosen: &Chosen, content: Content) -> anyhow::Result<Review> {
    let (reader, namespace, bundle) = (Reader::new(client.clone()), &chosen.namespace, &content.bundle()?);
    let mut installed = None;
    if let (true, Some(name)) = (chosen.install.is_upgrade, &chosen.install.replaces) {
        let json = found(reader.get(&Target::of::<ClusterServiceVersion>(namespace, name)).await)?;
        installed = json.map(|json| serde_json::from_str(&json)).transpose()?;
    }
    let mut live = Vec::<Object>::new();
    for (id, _) in diff::compared_objects(bundle, namespace) {
        let Some((resource, _)) = built_in_kind(&id.api.kind) else { continue };
        let target = Target::new(resource, id.namespace.as_deref().unwrap_or_default(), &id.name);
        live.extend(found(reader.get(&target).await)?.map(|json| serde_json::from_str(&json)).transpose()?);
    }

    let mut review = Review { differences: diff::between(installed.as_ref(), &live, bundle), ..Review::default() };
    for live in live.iter().filter(|live| live.kind() == "CustomResourceDefinition") {
        let Some(new) = content.objects.iter().find(|it| it.kind() == live.kind() && it.name() == live.name()) else {
            continue;
        };
        let CrdVerdict { refusal, loss, .. } = check_crd(&reader, live, new).await;
        review.obstacles.extend(refusal.map(|message| Obstacle { kind: ObstacleKind::RefusedCrd, message }));
        if !chosen.permits.data_loss {
            review.obstacles.extend(loss.map(|message| Obstacle { kind: ObstacleKind::DataLoss, message }));
        }
    }

    let (name, spec) = (bundle.name(), &bundle.csv.spec);
    let targets = Targets::from_wire(&chosen.targets);
    if let (false, Some(mode)) = (targets.is_empty(), targets.unsupported_mode(namespace, &spec.install_modes)) {
        let message = format!("{name} lacks the install mode {mode}, which the OperatorGroup needs");
        review.obstacles.push(Obstacle { kind: ObstacleKind::CannotRun, message });
    } else if let Ok(least) = versions::parse_lenient(&spec.min_kube_version) {
        let cluster = versions::parse_lenient(&client.apiserver_version().await?.git_version)?;
        if (cluster.major, cluster.minor, cluster.patch) < (least.major, least.minor, least.patch) {
            let message = format!("{name} needs Kubernetes {least}, and this is {cluster}");
            review.obstacles.push(Obstacle { kind: ObstacleKind::CannotRun, message });
        }
    }
    review.warnings = content.warnings;
    Ok(review)
}
