//! The floor of the fan-out: a client that decides nothing, and only makes the two writes that each copy takes.

use std::time::Instant;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    api::{Patch, PatchParams, PostParams},
    core::Request,
};
use serde_json::{Value, json};
use testbed::{Cluster, kind, text};

use super::figures::{Figures, Metric};

const AT_ONCE: usize = 8;
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

/// Writes the `copies` again under other names. No operator may be running, since it would delete them.
pub async fn measure(cluster: &Cluster, copies: &[Value], figures: &mut Figures) -> Result<()> {
    let mut pairs = Vec::new();
    for copy in copies {
        let name = format!("plain-{}", text(copy, "/metadata/name"));
        let metadata = &copy["metadata"];
        let namespace = text(copy, "/metadata/namespace");
        let requests = Request::new(format!("/apis/{}/namespaces/{namespace}/clusterserviceversions", kind::CSV.0));
        let body = json!({
            "apiVersion": kind::CSV.0,
            "kind": kind::CSV.1,
            "metadata": {"name": name, "labels": metadata["labels"], "annotations": metadata["annotations"]},
            "spec": copy["spec"],
        });
        let status = Patch::Merge(json!({"status": copy["status"]}));
        pairs.push([
            requests.create(&PostParams::default(), serde_json::to_vec(&body)?)?,
            requests.patch_subresource("status", &name, &PatchParams::default(), &status)?,
        ]);
    }

    let client = &cluster.client();
    let start = Instant::now();
    let cpu_before = cluster.api_server_cpu()?;
    let writes = stream::iter(pairs).map(|pair| async move {
        for mut request in pair {
            request.headers_mut().insert("accept", METADATA_ONLY.parse()?);
            client.request_text(request).await?;
        }
        anyhow::Ok(())
    });
    writes.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    figures.record("the same copies by a plain client", &[(Metric::Seconds, start.elapsed().as_secs_f64())]);
    let cpu = cluster.api_server_cpu()? - cpu_before;
    figures.note("the API server's CPU seconds for the plain client", cpu.as_secs_f64());
    Ok(())
}
