//! What a copy of a CSV holds.

use std::collections::BTreeMap;

use olm_api::{
    csv::{ClusterServiceVersionStatus, Reason},
    names,
};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{Csv, View, Wire, parse};
use crate::{Kind, fields::digest};

type Labels = BTreeMap<String, String>;

pub(super) fn copied_labels(labels: &Labels, origin: &str) -> Labels {
    let mut labels = labels.clone();
    labels.retain(|key, _| !key.starts_with(names::COMPONENT_LABEL_PREFIX));
    labels.insert(names::COPIED_FROM.into(), origin.into());
    labels
}

fn copied_annotations(annotations: &Labels) -> Labels {
    let is_copied =
        |key: &str| ![names::TARGET_NAMESPACES, names::LAST_APPLIED, olm_api::tuning::CONFIG].contains(&key);
    annotations.iter().filter(|(key, _)| is_copied(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Argo CD, Flux and Helm take whatever has one of these marks for their own, and would prune or report a copy.
pub(super) fn without_tracking(mut marks: Labels) -> Labels {
    let is_tracking = |key: &str| {
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        key == "app.kubernetes.io/instance"
            || matches!(domain, "argocd.argoproj.io" | "meta.helm.sh")
            || domain.ends_with(".fluxcd.io")
    };
    marks.retain(|key, _| !is_tracking(key));
    marks
}

fn copied_status(original: ClusterServiceVersionStatus, origin: &str) -> ClusterServiceVersionStatus {
    let message = format!("The operator is running in {origin} but is managing this namespace");
    ClusterServiceVersionStatus { reason: Reason::Copied, message, ..original }
}

/// What a copy holds, as two hashes. We keep nothing else of a copy's content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CopyContent {
    /// Of its spec, labels and annotations.
    pub body: u64,
    /// Of its status.
    pub status: u64,
}

impl CopyContent {
    fn new(spec_and_labels: u64, annotations: &Labels, status: &ClusterServiceVersionStatus) -> Self {
        Self { body: digest((spec_and_labels, annotations)), status: digest(serde_json::to_string(status).ok()) }
    }

    /// What the copies of an original should hold.
    pub(crate) fn due_from(csv: &View<Csv>, settings: &crate::Settings) -> Self {
        let status = copied_status(csv.status.unpack(), csv.namespace());
        let annotations = copied_annotations(&csv.annotations);
        if settings.copies_without_tracking {
            return Self::new(csv.untracked_digest, &without_tracking(annotations), &status);
        }
        Self::new(csv.copied_digest, &annotations, &status)
    }

    /// The content of a copy as the server returned it.
    pub fn of_copy(json: &str) -> serde_json::Result<Self> {
        let wire: Wire<'_> = serde_json::from_str(json)?;
        let spec_and_labels = digest((wire.spec.map(RawValue::get), &wire.metadata.labels));
        Ok(Self::new(spec_and_labels, &wire.metadata.annotations()?, &parse(wire.status).unwrap_or_default()))
    }
}

/// An original, read in full once for all the copies of a plan.
pub struct CopySource {
    name: String,
    labels: Labels,
    annotations: Labels,
    spec: Option<Box<RawValue>>,
    status: ClusterServiceVersionStatus,
    content: CopyContent,
}

impl CopySource {
    /// From the JSON of the original.
    pub fn new(json: &str) -> serde_json::Result<Self> {
        let wire: Wire<'_> = serde_json::from_str(json)?;
        let origin = &wire.metadata.namespace;
        let labels = copied_labels(&wire.metadata.labels, origin);
        let annotations = copied_annotations(&wire.metadata.annotations()?);
        let status = copied_status(parse(wire.status).unwrap_or_default(), origin);
        let content = CopyContent::new(digest((wire.spec.map(RawValue::get), &labels)), &annotations, &status);
        Ok(Self {
            name: wire.metadata.name,
            labels,
            annotations,
            spec: wire.spec.map(RawValue::to_owned),
            status,
            content,
        })
    }

    /// The same, for [`Settings::copies_without_tracking`](crate::Settings::copies_without_tracking).
    #[must_use]
    pub fn without_tracking(self) -> Self {
        let labels = without_tracking(self.labels);
        let annotations = without_tracking(self.annotations);
        let content =
            CopyContent::new(digest((self.spec.as_deref().map(RawValue::get), &labels)), &annotations, &self.status);
        Self { labels, annotations, content, ..self }
    }

    /// What its copies should hold.
    pub fn content(&self) -> CopyContent {
        self.content
    }

    /// The status of its copies.
    pub fn status(&self) -> &impl Serialize {
        &self.status
    }

    /// The copy for `namespace`, without its status. With a `revision`, the body replaces the copy at that revision.
    pub fn body(&self, namespace: &str, revision: Option<u64>) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Body<'a> {
            api_version: &'a str,
            kind: &'a str,
            metadata: Metadata<'a>,
            spec: Option<&'a RawValue>,
        }
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata<'a> {
            namespace: String,
            name: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            resource_version: Option<String>,
            labels: &'a Labels,
            annotations: &'a Labels,
        }
        let Self { name, labels, annotations, .. } = self;
        let resource_version = revision.map(|revision| revision.to_string());
        let metadata = Metadata { namespace: namespace.into(), name, resource_version, labels, annotations };
        Body { api_version: Kind::Copy.api_version(), kind: Kind::Copy.name(), metadata, spec: self.spec.as_deref() }
    }
}
