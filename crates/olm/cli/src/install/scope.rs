//! A bundle is installed with the user's own rights. Where the namespace's OperatorGroup names an account, this says
//! what of the install that account could not have done.

use anyhow::Result;
use olm_api::group::OperatorGroup;
use olm_install::{Action, Revision};

use crate::cluster::{Cluster, Rejection};
use crate::terminal;

pub async fn warn_of_excess(cluster: &Cluster, plan: &Revision) -> Result<()> {
    let groups = cluster.list::<OperatorGroup>(Some(&cluster.namespace), &["spec.serviceAccountName"]).await?;
    let Some(account) = groups.iter().map(|group| &group.spec.service_account_name).find(|name| !name.is_empty())
    else {
        return Ok(());
    };
    let user = format!("system:serviceaccount:{}:{account}", cluster.namespace);
    let mut beyond = Vec::new();
    // A plan creates CRDs with the controller's rights, whichever account the group names.
    let is_scoped = |action, kind: &str| {
        matches!(action, Action::Create | Action::Update | Action::Recreate) && kind != "CustomResourceDefinition"
    };
    for step in plan.steps.iter().filter(|step| is_scoped(step.action, step.object.kind())) {
        let Err(error) = cluster.rehearse_as(&user, &step.object).await else { continue };
        match Rejection::of(&error) {
            Some(rejection) if rejection.message.contains("cannot impersonate") => {
                terminal::warn(format_args!(
                    "this runs with your rights, which cannot be compared with those of the group's account {account}"
                ));
                return Ok(());
            }
            Some(rejection) if rejection.code == 403 => beyond.push(step.object.id().to_string()),
            _ => {}
        }
    }
    if !beyond.is_empty() {
        terminal::warn(format_args!(
            "this goes beyond the group's account {account}, which may not create {}",
            beyond.join(", ")
        ));
    }
    Ok(())
}
