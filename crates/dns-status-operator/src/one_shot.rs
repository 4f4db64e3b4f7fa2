//! What `check` and `explain` share: one look at the cluster, a verdict, and the exit status that follows from it.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use dns_api::{DnsReport, DnsReportStatus, REPORT_NAME};
use kube::{Client, Resource, api::ListParams, core::Request};
use queueinformer::{Informers, Metrics};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::discovery::{Observer, Overrides, Snapshot};

pub const CANNOT_TELL: u8 = 3;
const API_WAIT: Duration = Duration::from_secs(20);
const PAGE_SIZE: u32 = 500;

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Output {
    #[default]
    Table,
    Json,
}

/// A verdict. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
pub enum Health {
    Healthy,
    #[default]
    Unknown,
    Faulty,
}

impl From<Health> for ExitCode {
    fn from(verdict: Health) -> Self {
        match verdict {
            Health::Healthy => Self::SUCCESS,
            Health::Faulty => Self::FAILURE,
            Health::Unknown => CANNOT_TELL.into(),
        }
    }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = executor.block_on(work);
    // A name lookup that hangs must not hold up the exit.
    executor.shutdown_background();
    Ok(outcome)
}

pub async fn connect(context: Option<&str>) -> Result<Client> {
    Client::try_from(operator_runtime::credentials_for(context).await?)
        .map_err(|error| anyhow!("Cannot use the credentials: {error}"))
}

pub async fn discover(client: &Client, overrides: &Overrides) -> Result<Snapshot> {
    // Watches retry for ever, so one plain request goes first and fails at once if it has to.
    let one_service = Request::new("/api/v1/services").list_metadata(&ListParams::default().limit(1))?;
    send::<serde::de::IgnoredAny>(client, one_service, "list Services").await?;
    let informers = Informers::new(client.clone(), &Metrics::new(&Default::default())?, CancellationToken::new());
    let mut observer = Observer::new(client.clone(), &informers, overrides);
    let snapshot = timeout(API_WAIT, observer.snapshot()).await;
    snapshot.map_err(|_| anyhow!("Cannot find the DNS servers: {}", informers.ready().err().unwrap_or_default()))
}

/// Sends one request. `action` completes "Cannot …" in the error.
pub async fn send<T: DeserializeOwned>(client: &Client, request: http::Request<Vec<u8>>, action: &str) -> Result<T> {
    let reply = timeout(API_WAIT, client.request_text(request)).await.context("The API server does not answer")?;
    let reply = reply.map_err(|error| match error {
        kube::Error::Api(status) => anyhow!("Cannot {action}: {}", status.message),
        other => anyhow!("Cannot reach the API server: {other}"),
    })?;
    serde_json::from_str(&reply).with_context(|| format!("Cannot {action}"))
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMetadata,
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct PageMetadata {
    #[serde(rename = "continue")]
    next: Option<String>,
}

/// How much of each object a list brings.
#[derive(Clone, Copy)]
pub enum Detail {
    Whole,
    Metadata,
}

/// Lists objects of kind `K` page by page, each decoded as a `T`.
pub async fn list<K: Resource<DynamicType = ()>, T: DeserializeOwned>(
    client: &Client,
    namespace: Option<&str>,
    params: ListParams,
    detail: Detail,
) -> Result<Vec<T>> {
    list_at(client, &K::url_path(&(), namespace), params, detail).await
}

/// The same for the collection at any path of the API.
pub async fn list_at<T: DeserializeOwned>(
    client: &Client,
    path: &str,
    params: ListParams,
    detail: Detail,
) -> Result<Vec<T>> {
    let requests = Request::new(path);
    let action = format!("list {}", path.rsplit('/').next().unwrap_or(path));
    let mut params = params.limit(PAGE_SIZE);
    let mut all = Vec::new();
    loop {
        let request = match detail {
            Detail::Whole => requests.list(&params)?,
            Detail::Metadata => requests.list_metadata(&params)?,
        };
        let page: Page<T> = send(client, request, &action).await?;
        all.extend(page.items.into_iter().flatten());
        params.continue_token = page.metadata.next.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(all);
        }
    }
}

pub fn named(name: &str) -> ListParams {
    ListParams::default().fields(&format!("metadata.name={name}"))
}

/// The status of the DNSReport, if there is one and we may read it.
pub async fn stored_report(client: &Client) -> Option<DnsReportStatus> {
    #[derive(Deserialize)]
    struct WireReport {
        status: Option<DnsReportStatus>,
    }
    // The operator's own account, which `helm test` uses, may list reports but not get them.
    list::<DnsReport, WireReport>(client, None, named(REPORT_NAME), Detail::Whole).await.ok()?.pop()?.status
}
