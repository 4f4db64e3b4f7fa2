//! What a watch selects, and the requests that read it.

use std::collections::BTreeMap;

use kube::{
    Resource,
    api::{ApiResource, DynamicObject, ListParams, VersionMatch, WatchParams},
    core::{Request, Selector, SelectorExt, Status},
};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;

use crate::item::{Envelope, Raw};

type Built = kube::Result<http::Request<Vec<u8>>>;

/// Which objects a cache holds.
#[derive(Clone)]
pub struct Watch {
    pub(crate) name: String,
    pub(crate) labels: Selector,
    pub(crate) gate: Option<watch::Receiver<Option<bool>>>,
    pub(crate) resource: ApiResource,
    pub(crate) metadata_only: bool,
    namespace: Option<String>,
    fields: Option<String>,
    page_size: u32,
}

impl Watch {
    /// Every object of kind `K`, in all namespaces.
    pub fn of<K: Resource<DynamicType = ()>>() -> Self {
        Self::resource(ApiResource::erase::<K>(&()))
    }

    /// Every object of a kind that has no Rust type.
    pub fn resource(resource: ApiResource) -> Self {
        Self {
            name: resource.plural.clone(),
            labels: Selector::default(),
            gate: None,
            resource,
            namespace: None,
            fields: None,
            metadata_only: false,
            page_size: 100,
        }
    }

    /// The name in logs and metrics, for when the kind's plural is taken.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    /// Only objects in `namespace`.
    #[must_use]
    pub fn namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self }
    }

    /// Only objects with matching labels.
    #[must_use]
    pub fn labels(self, labels: impl Into<Selector>) -> Self {
        Self { labels: labels.into(), ..self }
    }

    /// Only objects that match a field selector, such as `metadata.name=cluster`.
    #[must_use]
    pub fn fields(self, selector: &str) -> Self {
        Self { fields: Some(selector.to_owned()), ..self }
    }

    /// Asks the server for metadata alone.
    #[must_use]
    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    /// Objects per page where a list has to come from etcd; 100 by default.
    #[must_use]
    pub fn page_size(self, page_size: u32) -> Self {
        Self { page_size, ..self }
    }

    /// For an optional kind: watches only while `served` holds `Some(true)`, and is synced and empty while it holds
    /// `Some(false)`. Such a cache is outside the barrier and the readiness check.
    #[must_use]
    pub fn only_while(self, served: watch::Receiver<Option<bool>>) -> Self {
        Self { gate: Some(served), ..self }
    }

    /// Whether the API server keeps this kind in its watch cache. By default it keeps all but Events.
    pub(crate) fn has_watch_cache(&self) -> bool {
        !(self.resource.plural == "events" && matches!(self.resource.group.as_str(), "" | "events.k8s.io"))
    }

    /// Whether the server has to look at more objects than it returns.
    pub(crate) fn is_filtered(&self) -> bool {
        self.fields.is_some() || !self.labels.selects_all()
    }

    /// Whether the watch would show this object, which is of its kind.
    pub(crate) fn selects(&self, object: &Raw) -> serde_json::Result<bool> {
        #[derive(Deserialize)]
        struct Labelled {
            labels: Option<BTreeMap<String, String>>,
        }
        if self.namespace.as_ref().is_some_and(|namespace| namespace != object.key().namespace()) {
            return Ok(false);
        }
        if !self.labels.selects_all() {
            let labels = serde_json::from_str::<Envelope<Labelled>>(object.json())?.metadata.labels;
            if !self.labels.matches(&labels.unwrap_or_default()) {
                return Ok(false);
            }
        }
        match &self.fields {
            Some(fields) => Ok(matches_fields(fields, &serde_json::from_str(object.json())?)),
            None => Ok(true),
        }
    }

    /// One page of the newest state.
    pub(crate) fn page_request(&self, continue_token: Option<String>) -> Built {
        self.list_request(&ListParams { limit: Some(self.page_size), continue_token, ..self.list_params() })
    }

    /// The whole list from the server's watch cache, at `revision` or later. A limit would send it to etcd.
    pub(crate) fn cached_list_request(&self, revision: u64) -> Built {
        self.list_request(&self.list_params().at(&revision.to_string()).matching(VersionMatch::NotOlderThan))
    }

    /// The cheapest list that tells the server's newest revision.
    pub(crate) fn revision_request(&self) -> Built {
        // Our right to list may be limited to one name. Any other selector would only make the server search.
        let field_selector = self.fields.clone().filter(|fields| fields.starts_with("metadata.name="));
        let params = ListParams { field_selector, limit: Some(1), ..ListParams::default() };
        self.collection().list_metadata(&params).map_err(kube::Error::BuildRequest)
    }

    /// The changes after `revision`, or without one a streamed list and then the changes.
    pub(crate) fn watch_request(&self, revision: Option<&str>, seconds: u32) -> Built {
        let ListParams { label_selector, field_selector, .. } = self.list_params();
        let send_initial_events = revision.is_none();
        let params = WatchParams { label_selector, field_selector, send_initial_events, ..WatchParams::default() }
            .timeout(seconds);
        let revision = revision.unwrap_or("0");
        let request = if self.metadata_only {
            self.collection().watch_metadata(&params, revision)
        } else {
            self.collection().watch(&params, revision)
        };
        request.map_err(kube::Error::BuildRequest)
    }

    fn collection(&self) -> Request {
        Request::new(DynamicObject::url_path(&self.resource, self.namespace.as_deref()))
    }

    fn list_params(&self) -> ListParams {
        let label_selector = (!self.labels.selects_all()).then(|| self.labels.to_string());
        ListParams { label_selector, field_selector: self.fields.clone(), ..ListParams::default() }
    }

    fn list_request(&self, params: &ListParams) -> Built {
        let request =
            if self.metadata_only { self.collection().list_metadata(params) } else { self.collection().list(params) };
        request.map_err(kube::Error::BuildRequest)
    }

    /// What went wrong and what to do about it, free of anything that changes from one attempt to the next.
    pub(crate) fn advice(&self, error: &kube::Error) -> String {
        let ApiResource { plural, group, version, .. } = &self.resource;
        let kind = if group.is_empty() { plural.clone() } else { format!("{plural}.{group}") };
        match refusal(error).map(|status| status.code) {
            Some(404) => {
                format!("the cluster does not serve {kind} at {version}: install its CustomResourceDefinition")
            }
            Some(403) => {
                let scope = self.namespace.as_ref().map_or("the whole cluster".into(), |ns| format!("namespace {ns}"));
                format!("not allowed to list and watch {kind} in {scope}: grant the operator's account those verbs")
            }
            Some(401) => "the API server rejects the operator's credentials: renew its token or kubeconfig".into(),
            Some(_) => "the API server is failing requests: check its health".into(),
            None => "cannot reach the API server: check its address and the network path to it".into(),
        }
    }
}

/// The server's own answer, if that is what the error is.
pub(crate) fn refusal(error: &kube::Error) -> Option<&Status> {
    if let kube::Error::Api(status) = error { Some(status) } else { None }
}

/// Only the server can judge a field that is not a string at that path in the JSON, so such a field counts as a match.
fn matches_fields(selector: &str, object: &Value) -> bool {
    selector.split(',').all(|requirement| {
        let Some((path, wanted)) = requirement.split_once('=') else { return true };
        let (path, must_equal) = path.strip_suffix('!').map_or((path, true), |path| (path, false));
        let value = path.split('.').fold(object, |value, field| &value[field]);
        value.as_str().is_none_or(|value| (value == wanted.trim_start_matches('=')) == must_equal)
    })
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Event;

    use super::*;

    #[test]
    fn a_watch_selects_by_namespace_labels_and_fields() {
        let json = r#"{"metadata": {"namespace": "a", "name": "x", "labels": {"app": "web"}}, "reason": "Killed"}"#;
        let object = Raw::parse(json.into()).unwrap();
        let all = Watch::of::<Event>;
        for (watch, is_selected) in [
            (all().namespace("a"), true),
            (all().namespace("b"), false),
            (all().labels(Selector::from_iter([("app", "web")])), true),
            (all().labels(Selector::from_iter([("app", "db")])), false),
            (all().fields("metadata.name=x,reason==Killed"), true),
            (all().fields("metadata.name=x,reason!=Killed"), false),
            (all().fields("metadata.name=y"), false),
            (all().fields("source=kubelet"), true),
        ] {
            assert_eq!(watch.selects(&object).unwrap(), is_selected, "{:?} {:?}", watch.namespace, watch.list_params());
        }
    }
}
