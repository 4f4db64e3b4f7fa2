//! An OperatorGroup's ServiceAccount bounds what an install may do.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{Node, kind, olm, text};

const APP: &str = "scoped";

#[tokio::test]
async fn a_scoped_account_cannot_exceed_its_rights() -> Result<()> {
    let node = Node::turn().await?;
    node.apply_crds("deploy/crds/olm").await?;
    node.push_pause("example.test/pause:1.0.0").await?;
    let operator = node.olm_operator().start().await?;
    node.namespace_with_group(APP, json!({"targetNamespaces": [APP], "serviceAccountName": "installer"})).await?;
    node.create(APP, json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "installer"}})).await?;
    node.apply_crd(olm::crd(APP, &["v1"])).await?;
    let mut own_requests = node.audit(operator.user())?;
    let refused = |csv: &Value| {
        let message = text(csv, "/status/message");
        message.contains("forbidden") && message.contains("system:serviceaccount:scoped:installer")
    };

    let plain = node.submit(APP, olm::csv(APP, "1.0.0")).await?;
    node.wait_for(kind::CSV, APP, &plain, refused).await?;
    assert_eq!(node.find(kind::DEPLOYMENT, APP, APP).await?, None);

    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"});
    let owns_its_namespace = json!({
        "apiVersion": kind::ROLE_BINDING.0, "kind": "RoleBinding", "metadata": {"name": "installer"},
        "roleRef": role, "subjects": [{"kind": "ServiceAccount", "name": "installer", "namespace": APP}],
    });
    node.create(APP, owns_its_namespace).await?;
    node.wait_phase(APP, &plain, "Succeeded").await?;

    // A webhook needs cluster-scoped objects, which no right within a namespace gives.
    let greedy = olm::csv(APP, "1.1.0").replaces("1.0.0");
    let greedy = node.submit(APP, greedy.webhook("ValidatingAdmissionWebhook")).await?;
    node.wait_for(kind::CSV, APP, &greedy, refused).await?;
    for cluster_scoped in [kind::VALIDATING_WEBHOOKS, kind::CLUSTER_ROLE_BINDING] {
        assert_eq!(node.list(cluster_scoped, "", &format!("olm.owner={greedy}")).await?, [] as [Value; 0]);
    }
    let installing = ["deployments", "services", "secrets", "validatingwebhookconfigurations"];
    let created_with_its_own_rights =
        own_requests.take()?.only(|request| request.code == 201 && installing.contains(&request.resource.as_str()));
    assert_eq!(created_with_its_own_rights.count(), 0, "{created_with_its_own_rights}");

    node.delete(kind::NAMESPACE, "", APP).await?;
    node.wait_gone(kind::CSV, APP, &greedy).await?;
    node.wait_gone(kind::CSV, APP, &plain).await
}
