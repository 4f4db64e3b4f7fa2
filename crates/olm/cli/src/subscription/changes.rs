//! What a bundle would change in the cluster.

use anyhow::Result;
use olm_install::diff::{Difference, Topic};
use olm_install::{Bundle, Facts, Origin, Request, Revision};
use serde::Serialize;

use crate::cluster::{Cluster, unless_forbidden};
use crate::installed;
use crate::terminal::{self, Tone};

#[derive(Serialize)]
pub struct Changes {
    /// The CSV that is installed, if there is one.
    pub from: Option<String>,
    pub to: String,
    pub differences: Vec<Difference>,
    /// The objects that the user may not read, and that are therefore left out.
    pub unread: Vec<String>,
}

impl Changes {
    /// `replaces` is the CSV that the bundle takes the place of, if that is installed.
    pub async fn of(cluster: &Cluster, bundle: &Bundle, replaces: &str) -> Result<Self> {
        let mut bundle = bundle.clone();
        replaces.clone_into(&mut bundle.csv.spec.replaces);
        let mut request = Request::new(&bundle, &cluster.namespace);
        request.origin = Origin::InstallPlan;
        request.rehearses = false;
        request.compares = true;
        // What stands in the way is the controller's to say, since it can read every namespace.
        request.overrides.skip_crd_check = true;
        let installed = match unless_forbidden(installed::list(cluster, None).await)? {
            Some(all) => all,
            None => installed::list(cluster, Some(&cluster.namespace)).await?,
        };
        let revision = olm_install_client::revise(cluster, &request, Facts { installed, ..Facts::default() }).await?;
        Ok(Self::in_revision(&revision, &bundle))
    }

    pub fn in_revision(revision: &Revision, bundle: &Bundle) -> Self {
        let newest = revision.before.last().filter(|csv| csv.name != bundle.name()).map(|csv| &csv.name);
        Self {
            from: revision.replaces.as_ref().map(|csv| &csv.name).or(newest).cloned(),
            to: bundle.name().into(),
            differences: revision.differences.clone(),
            unread: revision.unread.iter().map(ToString::to_string).collect(),
        }
    }

    pub fn print(&self) {
        let heading = match &self.from {
            Some(from) => format!("From {from} to {}:", self.to),
            None => format!("{}, which is new:", self.to),
        };
        terminal::print_parts(&[(Tone::Heading, &heading)]);
        let mut rows = Vec::new();
        for Difference { topic, text, .. } in &self.differences {
            let (tone, label) = match topic {
                Topic::Rollback => (Tone::Bad, "rollback"),
                Topic::Right => (Tone::Waiting, "rights"),
                Topic::Webhook => (Tone::Waiting, "webhooks"),
                Topic::Dependency => (Tone::Plain, "APIs"),
                Topic::Crd => (Tone::Plain, "CRDs"),
                Topic::Object => (Tone::Plain, "objects"),
                Topic::Image => (Tone::Plain, "images"),
            };
            rows.push(vec![(tone, label.to_owned()), (Tone::Plain, text.clone())]);
        }
        if self.from.is_some()
            && self.unread.is_empty()
            && self.differences.iter().all(|it| it.topic != Topic::Rollback)
        {
            rows.push(vec![
                (Tone::Good, "rollback".into()),
                (Tone::Plain, "no new storage version stands in the way".into()),
            ]);
        }
        terminal::print_table("  ", &rows);
        if !self.unread.is_empty() {
            terminal::warn(format_args!("left out, since you may not read them: {}", self.unread.join(", ")));
        }
    }
}
