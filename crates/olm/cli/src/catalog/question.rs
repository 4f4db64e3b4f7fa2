//! The namespace that `resolve` and `images` are asked about, put together from arguments and files.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use olm_catalog::Keep;
use olm_resolve::{Group, Request, Source, SourceId, Subscription};
use serde_json::Value;

use super::load::Catalogs;
use crate::failure::Failure;

#[derive(Debug, clap::Args)]
#[command(mut_arg("arguments", |catalog| catalog.required(true)))]
pub struct Question {
    /// Packages to subscribe to, each as PACKAGE or PACKAGE/CHANNEL
    #[arg(value_name = "PACKAGE", required_unless_present = "files")]
    packages: Vec<String>,
    /// A file of Subscriptions, ClusterServiceVersions, OperatorGroups and CatalogSources, or - for the standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The namespace to resolve [default: that of the Subscriptions in the files]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The namespace whose catalogs all namespaces see
    #[arg(long, value_name = "NAMESPACE", default_value = "olm")]
    global_namespace: String,
    #[command(flatten)]
    catalogs: Catalogs,
}

impl Question {
    /// The request, and a warning for each thing that had to be assumed.
    pub async fn request(&self, keep: Keep) -> Result<(Request, Vec<String>), Failure> {
        let mut files = Vec::new();
        for path in &self.files {
            let owned = path.clone();
            let objects = tokio::task::spawn_blocking(move || read_objects(&owned)).await;
            files.push((path, objects.map_err(anyhow::Error::from)??));
        }
        let namespace = self.namespace(files.iter().flat_map(|(_, objects)| objects))?;
        let mut request = Request::new(&namespace, &self.global_namespace);

        let mut unnamed = Vec::new();
        for loaded in self.catalogs.load(keep).await? {
            let id = SourceId::new(loaded.namespace.as_ref().unwrap_or(&self.global_namespace), &loaded.name);
            if request.sources.iter().any(|source| source.id == id) {
                return Err(
                    anyhow::anyhow!("two catalogs are called {id}; name them, as in --catalog NAME=PLACE").into()
                );
            }
            unnamed.extend((!loaded.is_named).then_some(request.sources.len()));
            request.sources.push(Source::new(id, Ok(loaded.catalog)));
        }
        for (path, objects) in &files {
            for object in objects {
                request.add_object(object).with_context(|| path.display().to_string())?;
            }
        }
        if let [only] = unnamed[..] {
            name_after_subscriptions(&mut request, only);
        }

        let mut warnings = Vec::new();
        if request.groups.is_empty() {
            request.groups.push(Group::default());
            if !files.is_empty() {
                warnings.push(format!(
                    "the files have no OperatorGroup in {namespace}; a cluster installs nothing without one"
                ));
            }
        }
        for argument in &self.packages {
            let (package, channel) = argument.split_once('/').unwrap_or((argument, ""));
            let mut subscription = Subscription::new(package, package);
            channel.clone_into(&mut subscription.channel);
            request.subscriptions.push(subscription);
        }
        if request.subscriptions.is_empty() {
            warnings.push(format!("the files have no Subscription in {namespace}"));
        }
        Ok((request, warnings))
    }

    fn namespace<'a>(&self, objects: impl Iterator<Item = &'a Value>) -> Result<String> {
        if let Some(namespace) = &self.namespace {
            return Ok(namespace.clone());
        }
        let objects = objects.flat_map(|it| it["items"].as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        let subscriptions = objects.filter(|object| object["kind"] == "Subscription");
        let namespaces: BTreeSet<_> = subscriptions.filter_map(|it| it["metadata"]["namespace"].as_str()).collect();
        let names: Vec<_> = namespaces.into_iter().collect();
        ensure!(names.len() < 2, "the files have Subscriptions in {}; choose one with -n", names.join(", "));
        Ok(names.first().copied().unwrap_or("default").to_owned())
    }
}

fn read_objects(path: &Path) -> Result<Vec<Value>> {
    let name = path.display().to_string();
    if name == "-" {
        return Ok(olm_catalog::documents("the standard input", io::stdin())?);
    }
    Ok(olm_catalog::documents(&name, File::open(path).with_context(|| format!("cannot read {name}"))?)?)
}

/// If the Subscriptions name exactly one CatalogSource that has no catalog, the unnamed catalog stands for that source.
fn name_after_subscriptions(request: &mut Request, unnamed: usize) {
    let is_given = |id: &SourceId| request.sources.iter().any(|source| source.id == *id && source.catalog.is_ok());
    let wanted: BTreeSet<_> = request.subscriptions.iter().filter_map(|it| it.source.clone()).collect();
    let missing: Vec<_> = wanted.iter().filter(|id| !is_given(id)).collect();
    if let [id] = &missing[..]
        && !wanted.contains(&request.sources[unnamed].id)
    {
        let mut source = request.sources.remove(unnamed);
        match request.sources.iter_mut().find(|declared| declared.id == **id) {
            Some(declared) => declared.catalog = source.catalog,
            None => {
                source.id = (*id).clone();
                request.sources.push(source);
            }
        }
    }
}
