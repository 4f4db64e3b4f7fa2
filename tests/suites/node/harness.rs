//! What the other tests take for granted about the node.

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Node, eventually, http_get, kind, olm, text};

#[tokio::test]
async fn a_real_pod_answers_at_its_service_address() -> Result<()> {
    let node = Node::turn().await?;
    node.create_namespace("harness").await?;
    node.push_pause("example.test/web:1").await?;
    let mut spec = olm::deployment_spec("web", "example.test/web:1");
    spec["template"]["spec"]["terminationGracePeriodSeconds"] = json!(0);
    spec["template"]["spec"]["containers"][0]["command"] =
        json!(["/bin/busybox", "httpd", "-f", "-p", "80", "-h", "/var/run/secrets/kubernetes.io/serviceaccount"]);
    let metadata = json!({"name": "web"});
    node.create("harness", json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}))
        .await?;
    let spec = json!({"selector": {"app": "web"}, "ports": [{"port": 80}]});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec});
    let url = format!("http://{}/namespace", text(&node.create("harness", service).await?, "/spec/clusterIP"));
    node.wait_for(kind::DEPLOYMENT, "harness", "web", |web| web["status"]["readyReplicas"] == 1).await?;
    eventually("the Service to answer", async || {
        let reply = http_get(&url).await?;
        ensure!(reply == (200, "harness".into()), "{reply:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_pod_resolves_names_through_coredns() -> Result<()> {
    let node = Node::turn().await?;
    node.install_coredns().await?;
    node.push_pause("example.test/shell:1").await?;
    let command = ["/bin/busybox", "nslookup", "-type=a", "kubernetes.default.svc.cluster.local"];
    let container = json!({"name": "ask", "image": "example.test/shell:1", "command": command});
    let spec = json!({"restartPolicy": "OnFailure", "containers": [container]});
    node.create("default", json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ask"}, "spec": spec}))
        .await?;
    node.wait_for(kind::POD, "default", "ask", |pod| pod["status"]["phase"] == "Succeeded").await?;
    assert!(node.kubectl(&["logs", "ask"]).await?.contains("10.96.0.1\n"));
    Ok(())
}
