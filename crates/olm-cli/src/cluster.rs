//! The user's cluster, reached as kubectl would reach it, and objects of any kind in it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use kube::api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::{ObjectList, TypeMeta};
use kube::{Api, Client, ResourceExt};
use olm_api::csv::ClusterServiceVersion;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const FIELD_MANAGER: &str = "olm-cli";
const PAGE: u32 = 250;

/// kubectl's flags for choosing a cluster.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The namespace [default: that of the context]
    #[arg(short, long, value_parser = namespace_name)]
    namespace: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

pub fn namespace_name(text: &str) -> Result<String, &'static str> {
    let allowed = text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    let fits = allowed && (1..=63).contains(&text.len()) && text.trim_matches('-') == text;
    fits.then(|| text.to_owned()).ok_or("a namespace is up to 63 lowercase letters, digits and inner hyphens")
}

impl Connection {
    /// Connects, and makes sure that the cluster has OLM's CRDs.
    pub async fn open(&self) -> Result<Cluster> {
        let credentials = operator_runtime::kubectl_credentials(self.kubeconfig.as_deref(), self.context.as_deref());
        let mut config = credentials.await.context("cannot load the kubeconfig")?;
        config.connect_timeout = Some(Duration::from_secs(10));
        config.read_timeout = Some(Duration::from_secs(70));
        // kube would retry a 503 for minutes, and that is how an unavailable APIService answers.
        config.default_retry = false;
        let address = config.cluster_url.to_string();
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let client = Client::try_from(config).map_err(|error| anyhow!("cannot use the kubeconfig: {error}"))?;
        let cluster = Cluster { client, namespace, discovered: RefCell::default() };
        let csvs = cluster.served(&types::<ClusterServiceVersion>()).await;
        csvs.with_context(|| format!("cannot use the cluster at {address}; check --kubeconfig and --context"))?
            .context(
                "this cluster has no ClusterServiceVersions: install the olm-operator chart, or run \
             `olm-operator crds | kubectl apply --server-side -f -` and start the controller",
            )?;
        Ok(cluster)
    }
}

/// The `apiVersion` and `kind` of a type.
pub fn types<K: k8s_openapi::Resource>() -> TypeMeta {
    TypeMeta { api_version: K::API_VERSION.into(), kind: K::KIND.into() }
}

/// An object with only a name. The namespace is empty if the kind has none.
pub fn named(types: TypeMeta, namespace: &str, name: &str) -> DynamicObject {
    let mut object = DynamicObject { types: Some(types), metadata: Default::default(), data: json!({}) };
    object.metadata.name = Some(name.to_owned());
    object.metadata.namespace = (!namespace.is_empty()).then(|| namespace.to_owned());
    object
}

pub fn kind(object: &DynamicObject) -> &str {
    object.types.as_ref().map_or("", |types| &types.kind)
}

/// Displays an object as `Kind namespace/name`.
pub struct Title<'a>(pub &'a DynamicObject);

impl fmt::Display for Title<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.0.namespace().map(|namespace| namespace + "/").unwrap_or_default();
        write!(f, "{} {namespace}{}", kind(self.0), self.0.name_any())
    }
}

/// The API server's answer to a request that it did not carry out.
#[derive(Debug)]
pub struct Rejection {
    pub code: u16,
    pub message: String,
}

impl Rejection {
    pub fn of(error: &anyhow::Error) -> Option<&Self> {
        error.downcast_ref()
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Rejection {}

/// Sends a request, again if the server is too busy for it, as it is while it takes in large CRDs.
async fn send<T>(mut request: impl AsyncFnMut() -> kube::Result<T>) -> Result<T> {
    let (mut pause, mut timeouts) = (Duration::from_millis(100), 0);
    loop {
        match request().await {
            Ok(answer) => return Ok(answer),
            Err(kube::Error::Api(status)) if status.code == 504 && timeouts < 4 => timeouts += 1,
            Err(kube::Error::Api(status)) if status.code == 429 && pause.as_secs() < 10 => {
                tokio::time::sleep(pause).await
            }
            Err(kube::Error::Api(status)) => {
                return Err(Rejection { code: status.code, message: status.message }.into());
            }
            // Each layer of a transport error repeats the next, so the innermost says it all.
            Err(error) => return Err(anyhow!("{}", anyhow::Error::from(error).root_cause())),
        }
        pause *= 2;
    }
}

fn unless_missing<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if Rejection::of(&error).is_some_and(|it| it.code == 404) => Ok(None),
        other => other.map(Some),
    }
}

/// A kind that the cluster serves.
#[derive(Clone, Debug)]
pub struct Served {
    pub resource: ApiResource,
    pub namespaced: bool,
    /// Whether its objects are stored, as opposed to computed like metrics and reviews.
    pub stored: bool,
}

/// Whether a write happens.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Real,
    DryRun,
}

pub struct Cluster {
    pub client: Client,
    /// The namespace that the user chose.
    pub namespace: String,
    discovered: RefCell<HashMap<String, Vec<Served>>>,
}

impl Cluster {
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
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let list = send(async || match group {
            "" => self.client.list_core_api_resources(version).await,
            _ => self.client.list_api_group_resources(api_version).await,
        });
        let list = unless_missing(list.await).with_context(|| format!("discovering {api_version}"))?;
        let resources = list.into_iter().flat_map(|list| list.resources).filter(|it| !it.name.contains('/'));
        let kinds: Vec<_> = resources
            .map(|it| Served {
                namespaced: it.namespaced,
                stored: ["list", "delete"].iter().all(|verb| it.verbs.iter().any(|has| has == verb)),
                resource: ApiResource {
                    group: group.into(),
                    version: version.into(),
                    api_version: api_version.into(),
                    kind: it.kind,
                    plural: it.name,
                },
            })
            .collect();
        self.discovered.borrow_mut().insert(api_version.to_owned(), kinds.clone());
        Ok(kinds)
    }

    /// Forgets which kinds are served, after CRDs have changed.
    pub fn rediscover(&self) {
        self.discovered.borrow_mut().clear();
    }

    pub async fn served(&self, types: &TypeMeta) -> Result<Option<Served>> {
        Ok(self.kinds(&types.api_version).await?.into_iter().find(|served| served.resource.kind == types.kind))
    }

    fn api(&self, served: &Served, namespace: &str) -> Api<DynamicObject> {
        if served.namespaced && !namespace.is_empty() {
            Api::namespaced_with(self.client.clone(), namespace, &served.resource)
        } else {
            Api::all_with(self.client.clone(), &served.resource)
        }
    }

    async fn api_of(&self, object: &DynamicObject) -> Result<Api<DynamicObject>> {
        let served = self.served(&object.types.clone().unwrap_or_default()).await?;
        let unserved = || Rejection { code: 404, message: format!("the cluster does not serve {}", kind(object)) };
        Ok(self.api(&served.ok_or_else(unserved)?, &object.namespace().unwrap_or_default()))
    }

    /// The stored object with the same kind and name.
    pub async fn get(&self, like: &DynamicObject) -> Result<Option<DynamicObject>> {
        let get = async {
            let api = self.api_of(like).await?;
            send(async || api.get(&like.name_any()).await).await
        };
        unless_missing(get.await).with_context(|| format!("reading {}", Title(like)))
    }

    /// Visits the objects of a kind a page at a time. An empty namespace means all; an unserved kind has none.
    pub async fn each(
        &self,
        types: &TypeMeta,
        namespace: &str,
        params: ListParams,
        mut visit: impl FnMut(DynamicObject),
    ) -> Result<()> {
        let Some(served) = self.served(types).await? else { return Ok(()) };
        let (api, mut params) = (self.api(&served, namespace), params.limit(PAGE));
        loop {
            let page = send(async || api.list(&params).await).await;
            let page = unless_missing(page).with_context(|| format!("listing {}", served.resource.plural))?;
            let Some(ObjectList { items, metadata, .. }) = page else { return Ok(()) };
            // Items of built-in kinds come without their kind.
            items.into_iter().for_each(|item| visit(DynamicObject { types: Some(types.clone()), ..item }));
            match metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(()),
            }
        }
    }

    /// The objects that match a label selector, without their spec and status.
    pub async fn names(&self, types: &TypeMeta, namespace: &str, selector: &str) -> Result<Vec<DynamicObject>> {
        let mut all = Vec::new();
        let keep = |mut object: DynamicObject| {
            object.metadata.managed_fields = None;
            all.push(DynamicObject { data: json!({}), ..object });
        };
        self.each(types, namespace, ListParams::default().labels(selector), keep).await?;
        Ok(all)
    }

    /// The objects that match a label selector. One that does not decode keeps its metadata.
    pub async fn list<K>(&self, namespace: &str, selector: &str) -> Result<Vec<K>>
    where
        K: k8s_openapi::Resource + DeserializeOwned,
    {
        let mut all = Vec::new();
        let decode = |object: DynamicObject| {
            let bare = json!({"metadata": object.metadata});
            all.extend(serde_json::from_value(json!(object)).or_else(|_| serde_json::from_value(bare)));
        };
        self.each(&types::<K>(), namespace, ListParams::default().labels(selector), decode).await?;
        Ok(all)
    }

    pub async fn create(&self, object: &DynamicObject, mode: Mode) -> Result<DynamicObject> {
        let params = PostParams { dry_run: mode == Mode::DryRun, field_manager: Some(FIELD_MANAGER.into()) };
        let api = self.api_of(object).await?;
        send(async || api.create(&params, object).await).await.with_context(|| format!("creating {}", Title(object)))
    }

    /// Server-side apply, which leaves alone the fields that others set and the object does not.
    pub async fn apply(&self, object: &DynamicObject, mode: Mode) -> Result<DynamicObject> {
        self.patch(object, &Patch::Apply(json!(object)), mode).await
    }

    pub async fn merge(&self, object: &DynamicObject, patch: Value, mode: Mode) -> Result<DynamicObject> {
        self.patch(object, &Patch::Merge(patch), mode).await
    }

    async fn patch(&self, object: &DynamicObject, patch: &Patch<Value>, mode: Mode) -> Result<DynamicObject> {
        let force = matches!(patch, Patch::Apply(_));
        let params = PatchParams { dry_run: mode == Mode::DryRun, force, ..PatchParams::apply(FIELD_MANAGER) };
        let api = self.api_of(object).await?;
        let patched = send(async || api.patch(&object.name_any(), &params, patch).await).await;
        patched.with_context(|| format!("writing {}", Title(object)))
    }

    /// Deletes the very object that was read, if it is still there.
    pub async fn delete(&self, object: &DynamicObject) -> Result<()> {
        let params =
            DeleteParams::background().preconditions(Preconditions { uid: object.uid(), resource_version: None });
        let api = self.api_of(object).await?;
        match send(async || api.delete(&object.name_any(), &params).await).await {
            Err(error) if !Rejection::of(&error).is_some_and(|it| [404, 409].contains(&it.code)) => {
                Err(error.context(format!("deleting {}", Title(object))))
            }
            _ => Ok(()),
        }
    }

    /// The first of these objects that is still there.
    pub async fn survivor(&self, objects: &[DynamicObject]) -> Result<Option<DynamicObject>> {
        for object in objects {
            if let Some(live) = self.get(object).await?.filter(|live| live.uid() == object.uid()) {
                return Ok(Some(live));
            }
        }
        Ok(None)
    }
}
