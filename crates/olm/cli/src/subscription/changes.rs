//! What a bundle would change in the cluster.

use anyhow::Result;
use olm_api::csv::ClusterServiceVersion;
use olm_install::diff::{self, Difference, Topic};
use olm_install::{Api, Bundle};
use serde::Serialize;
use serde_json::json;

use crate::cluster::{Cluster, unless_forbidden};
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
        let mut installed = None;
        if olm_api::validity::is_dns_subdomain(replaces) {
            let id = Api::of::<ClusterServiceVersion>().named(Some(&cluster.namespace), replaces);
            installed = cluster.get(&id).await?.map(|csv| serde_json::from_value(json!(csv))).transpose()?;
        }
        let (mut live, mut unread) = (Vec::new(), Vec::new());
        for (id, as_in_bundle) in diff::compared_objects(bundle, &cluster.namespace) {
            match unless_forbidden(cluster.get(&id).await)? {
                Some(found) => live.extend(found),
                None => {
                    unread.push(id.to_string());
                    live.push(as_in_bundle.clone());
                }
            }
        }
        let differences = diff::between(installed.as_ref(), &live, bundle);
        Ok(Self { from: installed.and_then(|csv| csv.metadata.name), to: bundle.name().into(), differences, unread })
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
                _ => (Tone::Plain, "images"),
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
