//! A registry, and catalogs of made-up operators to put into it.

use std::{collections::BTreeMap, net::Ipv4Addr, path::Path, process::Command};

use anyhow::Result;
use image_builder::Recipe;
use serde_json::{Value, json};

use crate::{
    Cluster, Operator, Process, Sandbox, Tool, condition, eventually, free_address, http_get, items, kind, olm, text,
};

/// The global catalog namespace.
pub const GLOBAL: &str = "olm";
/// The label by which an image says where its catalog is.
pub const FOLDER_LABEL: &str = "operators.operatorframework.io.index.configs.v1";

/// One version of an app, as a bundle. In a catalog it replaces the version of that app which is listed before it.
#[derive(Clone)]
pub struct Bundle {
    /// The app, which is also the package.
    pub app: String,
    /// The CSV.
    pub csv: Value,
    /// The other objects, of which the first is the app's CRD.
    pub objects: Vec<Value>,
}

/// The plain bundle of an app.
pub fn bundle(app: &str, version: &str) -> Bundle {
    Bundle { app: app.into(), csv: olm::csv(app, version).body, objects: vec![olm::crd(app, &["v1"])] }
}

impl Bundle {
    /// Makes the operator require the CRD of another app.
    #[must_use]
    pub fn needs(mut self, app: &str) -> Self {
        let owned = olm::csv(app, "0.0.0").body["spec"]["customresourcedefinitions"]["owned"].take();
        self.csv["spec"]["customresourcedefinitions"]["required"] = owned;
        self
    }

    /// Gives the operator an image that cannot be pulled.
    #[must_use]
    pub fn broken(self) -> Self {
        let image = format!("example.test/broken:{}", text(&self.csv, "/spec/version"));
        self.running(&image)
    }

    /// Sets the operator's image.
    #[must_use]
    pub fn running(mut self, image: &str) -> Self {
        self.csv["spec"]["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"]["containers"][0]["image"] =
            json!(image);
        self
    }

    /// Adds an object.
    #[must_use]
    pub fn with(mut self, object: Value) -> Self {
        self.objects.push(object);
        self
    }

    /// The bundle's image.
    pub fn recipe(&self) -> Recipe {
        let annotations = json!({"annotations": {"operators.operatorframework.io.bundle.package.v1": self.app}});
        let mut recipe = Recipe::new().data("/metadata/annotations.yaml", annotations.to_string()).compressed();
        for (index, object) in [&self.csv].into_iter().chain(&self.objects).enumerate() {
            recipe = recipe.data(&format!("/manifests/{index}.json"), object.to_string());
        }
        recipe
    }

    /// The repository and tag of the bundle's image.
    pub fn tag(&self) -> String {
        format!("{}-bundle:{}", self.app, text(&self.csv, "/spec/version"))
    }

    fn entry(&self, registry: &str) -> Value {
        let spec = &self.csv["spec"];
        let crds = &spec["customresourcedefinitions"];
        let mut properties =
            vec![json!({"type": "olm.package", "value": {"packageName": self.app, "version": spec["version"]}})];
        for (list, type_) in [("/owned", "olm.gvk"), ("/required", "olm.gvk.required")] {
            for crd in items(crds, list) {
                let group = text(crd, "/name").trim_start_matches("widgets.");
                properties.push(
                    json!({"type": type_, "value": {"group": group, "version": crd["version"], "kind": crd["kind"]}}),
                );
            }
        }
        let annotations = self.csv["metadata"].get("annotations").cloned().unwrap_or(json!({}));
        let metadata = json!({"displayName": spec["displayName"], "installModes": spec["installModes"], "annotations": annotations});
        properties.push(json!({"type": "olm.csv.metadata", "value": metadata}));
        let operator = text(spec, "/install/spec/deployments/0/spec/template/spec/containers/0/image");
        json!({
            "schema": "olm.bundle", "package": self.app, "name": self.csv["metadata"]["name"], "properties": properties,
            "image": format!("{registry}/{}", self.tag()), "relatedImages": [{"name": "operator", "image": operator}],
        })
    }
}

/// A file-based catalog of these bundles, whose images are in `registry`. Each app has the one channel `stable`.
pub fn catalog(registry: &str, bundles: &[Bundle]) -> String {
    let mut objects = Vec::new();
    let mut channels = BTreeMap::<&str, Vec<Value>>::new();
    for bundle in bundles {
        let entries = channels.entry(&bundle.app).or_default();
        entries.push(
            json!({"name": bundle.csv["metadata"]["name"], "replaces": entries.last().map(|it| it["name"].clone())}),
        );
        objects.push(bundle.entry(registry));
    }
    for (app, entries) in channels {
        objects.push(json!({"schema": "olm.package", "name": app, "defaultChannel": "stable"}));
        objects.push(json!({"schema": "olm.channel", "package": app, "name": "stable", "entries": entries}));
    }
    objects.iter().map(|object| format!("{object}\n")).collect()
}

/// The catalog of the demo and the manual: a shop that needs a database, and an update that asks for one more right.
pub fn example() -> [Bundle; 3] {
    let described = |mut bundle: Bundle, summary: &str| {
        bundle.csv["metadata"]["annotations"] = json!({"description": summary});
        bundle
    };
    let [first, mut second] =
        ["1.0.0", "1.1.0"].map(|it| described(bundle("shop", it).needs("database"), "Runs web shops."));
    second.csv["spec"]["install"]["spec"]["permissions"][0]["rules"][0]["resources"] = json!(["configmaps", "secrets"]);
    [described(bundle("database", "2.0.0"), "Runs databases."), first, second]
}

/// What follows the [`example`]: a release of the shop whose image cannot be pulled, and its fix.
pub fn example_sequel() -> [Bundle; 2] {
    let [_, _, latest] = example();
    let release = |version: &str| {
        let mut bundle = latest.clone().running(&format!("example.test/pause:{version}"));
        bundle.csv["metadata"]["name"] = json!(format!("shop.v{version}"));
        bundle.csv["spec"]["version"] = json!(version);
        bundle
    };
    [release("1.2.0").broken(), release("1.2.1")]
}

/// A registry that speaks plain HTTP and asks for no credentials. It keeps its images in memory.
pub struct Registry {
    /// The host and port.
    pub address: String,
    /// The server's process, which a test may kill.
    pub process: Process,
    port: u16,
}

impl Cluster {
    /// Starts a registry that is reached at `host`, which is loopback or else the address of a test's own node.
    pub async fn registry(&self, host: Ipv4Addr) -> Result<Registry> {
        Registry::start_at(self.sandbox(), host).await
    }

    /// Applies the CRDs of all roles, and makes the namespace [`GLOBAL`].
    pub async fn prepare_for_catalogs(&self) -> Result<()> {
        self.apply_crds("deploy/crds/olm").await?;
        self.apply_crds("deploy/crds/olm/catalog").await?;
        self.create_namespace(GLOBAL).await.map(drop)
    }

    /// The arguments for all roles with direct pulls. On a cluster from [`Cluster::start_for_packages`], the process
    /// then registers its package API, and the API server reaches it.
    pub async fn all_roles(&self) -> Result<Vec<String>> {
        let service = json!({"type": "ExternalName", "externalName": "127.0.0.1"});
        self.apply(
            GLOBAL,
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "packages"}, "spec": service}),
        )
        .await?;
        let owner =
            json!({"apiVersion": kind::CLUSTER_ROLE.0, "kind": "ClusterRole", "metadata": {"name": "packages"}});
        self.apply("", owner).await?;
        let mut args = Vec::from(
            ["--roles=all", "--pull=direct", "--bind-address=127.0.0.1", "--package-owner=packages"].map(str::to_owned),
        );
        args.push(format!("--package-service={GLOBAL}/packages"));
        args.push(format!("--secure-port={}", free_address()?.port()));
        args.push(format!("--cache-dir={}", self.sandbox().dir().join("catalogs").display()));
        Ok(args)
    }

    /// Starts `olm-operator` with [all roles](Self::all_roles), and waits until the API server reaches its package API.
    pub async fn start_all_roles(&self, program: Option<&Path>) -> Result<Operator> {
        let launch = self.olm_operator().args(self.all_roles().await?);
        let operator = if let Some(program) = program { launch.program(program) } else { launch }.start().await?;
        let is_available = |api: &Value| condition(api, "Available")["status"] == "True";
        self.wait_for(kind::API_SERVICE, "", "v1.packages.operators.coreos.com", is_available).await?;
        Ok(operator)
    }

    /// Makes or changes a CatalogSource of type grpc. `spec` has its other fields.
    pub async fn source(&self, namespace: &str, name: &str, mut spec: Value) -> Result<()> {
        spec["sourceType"] = json!("grpc");
        let source = json!({"apiVersion": kind::CATALOG_SOURCE.0, "kind": "CatalogSource", "metadata": {"name": name}, "spec": spec});
        self.apply(namespace, source).await.map(drop)
    }

    /// Makes a CatalogSource that polls this image often, and waits until its catalog has been read.
    pub async fn offer(&self, namespace: &str, name: &str, image: &str) -> Result<Value> {
        self.source(namespace, name, json!({"image": image, "updateStrategy": {"registryPoll": {"interval": "2s"}}}))
            .await?;
        self.wait_connection(namespace, name, "READY").await
    }

    /// Waits until a CatalogSource's connection is in this state, and returns the source.
    pub async fn wait_connection(&self, namespace: &str, name: &str, state: &str) -> Result<Value> {
        self.wait_for(kind::CATALOG_SOURCE, namespace, name, |it| {
            it["status"]["connectionState"]["lastObservedState"] == state
        })
        .await
    }

    /// Subscribes to an app of the global source `main`, with the fields of the patch's `metadata` and `spec` added.
    pub async fn subscribe(&self, namespace: &str, app: &str, patch: Value) -> Result<()> {
        let spec = json!({"name": app, "channel": "stable", "source": "main", "sourceNamespace": GLOBAL});
        let mut subscription = json!({"apiVersion": kind::SUBSCRIPTION.0, "kind": "Subscription", "metadata": {"name": app}, "spec": spec});
        for part in ["metadata", "spec"] {
            for (field, value) in patch[part].as_object().into_iter().flatten() {
                subscription[part][field] = value.clone();
            }
        }
        self.apply(namespace, subscription).await.map(drop)
    }

    /// Waits until a Subscription is Ready with this version of its app.
    pub async fn wait_ready(&self, namespace: &str, app: &str, version: &str) -> Result<Value> {
        let csv = format!("{app}.v{version}");
        // While an upgrade is held, Ready is about the old version.
        let runs = |it: &Value| {
            let ready = condition(it, "Ready");
            it["status"]["installedCSV"] == csv
                && ready["status"] == "True"
                && text(ready, "/message").starts_with(&csv)
        };
        self.wait_for(kind::SUBSCRIPTION, namespace, app, runs).await
    }

    /// Makes or changes the UpgradePolicy of one app.
    pub async fn policy(&self, app: &str, mut spec: Value) -> Result<()> {
        spec["packages"] = json!([app]);
        let kind::Kind(api_version, kind) = kind::UPGRADE_POLICY;
        self.apply("", json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": app}, "spec": spec}))
            .await?;
        let is_valid = |policy: &Value| condition(policy, "Valid")["status"] == "True";
        self.wait_for(kind::UPGRADE_POLICY, "", app, is_valid).await.map(drop)
    }
}

impl Registry {
    /// Starts a registry on loopback, with no need for a cluster.
    pub async fn start(sandbox: &Sandbox) -> Result<Self> {
        Self::start_at(sandbox, Ipv4Addr::LOCALHOST).await
    }

    async fn start_at(sandbox: &Sandbox, host: Ipv4Addr) -> Result<Self> {
        let port = free_address()?.port();
        let listen = format!("--address={}:{port}", if host.is_loopback() { host } else { Ipv4Addr::UNSPECIFIED });
        let mut command = Command::new(Tool::Crane.path().await?);
        let process = sandbox.spawn(&format!("registry-{port}"), command.args(["registry", "serve", &listen]))?;
        eventually("the registry", async || http_get(&format!("http://127.0.0.1:{port}/v2/")).await).await?;
        Ok(Self { address: format!("{host}:{port}"), process, port })
    }

    /// Uploads an image as `REPOSITORY:TAG`, and returns its whole name.
    pub async fn push(&self, tag: &str, recipe: Recipe) -> Result<String> {
        crate::install_tls_provider();
        recipe.build()?.push(&format!("127.0.0.1:{}/{tag}", self.port)).await?;
        Ok(format!("{}/{tag}", self.address))
    }

    /// Uploads the catalogs with which the tutorial publishes a broken release, and then its fix.
    pub async fn publish_sequel(&self, example: &[Bundle], [broken, fix]: [Bundle; 2]) -> Result<()> {
        let mut bundles = example.to_vec();
        for (name, bundle) in [("broken-release", broken), ("fixed-release", fix)] {
            bundles.push(bundle);
            self.publish(name, &bundles).await?;
        }
        Ok(())
    }

    /// Uploads these bundles and a [`catalog`] of them as `NAME:latest`, and returns the name of that image.
    pub async fn publish(&self, name: &str, bundles: &[Bundle]) -> Result<String> {
        for bundle in bundles {
            self.push(&bundle.tag(), bundle.recipe()).await?;
        }
        let recipe = Recipe::new()
            .data("/configs/catalog.json", catalog(&self.address, bundles))
            .label(FOLDER_LABEL, "/configs");
        self.push(&format!("{name}:latest"), recipe).await
    }
}
