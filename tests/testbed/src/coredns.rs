//! Real cluster DNS for the node.

use anyhow::Result;
use serde_json::json;

use crate::{Node, Tool, kind};

const NAMESPACE: &str = "kube-system";
const IMAGE: &str = "example.test/coredns:1.8.4";
/// The node has no way out, so the second server stands in for an upstream resolver.
const COREFILE: &str = "
cluster.local:53 in-addr.arpa:53 ip6.arpa:53 {
    errors
    health :8080 {
        lameduck 5s
    }
    ready :8181
    prometheus :9153
    reload 2s 1s
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
    }
}
.:53 {
    template ANY ANY {
        rcode NOERROR
    }
}
";

impl Node {
    /// Runs CoreDNS as kubeadm lays it out, as the Deployment `coredns` with two replicas behind the Service `kube-dns`,
    /// and waits until both are ready.
    pub async fn install_coredns(&self) -> Result<()> {
        self.push_program(IMAGE, &Tool::CoreDns.path().await?).await?;
        let labels = json!({"k8s-app": "kube-dns"});
        let metadata = json!({"name": "coredns", "labels": labels});
        let ports = |key: &str| {
            [("dns", "UDP"), ("dns-tcp", "TCP")]
                .map(|(name, protocol)| json!({"name": name, "protocol": protocol, key: 53}))
        };
        let pod = json!({
            "serviceAccountName": "coredns",
            "dnsPolicy": "Default",
            "volumes": [{"name": "config", "configMap": {"name": "coredns"}}],
            "containers": [{
                "name": "coredns",
                "image": IMAGE,
                "args": ["-conf", "/etc/coredns/Corefile"],
                "ports": ports("containerPort"),
                "volumeMounts": [{"name": "config", "mountPath": "/etc/coredns"}],
                "readinessProbe": {"httpGet": {"path": "/ready", "port": 8181}, "periodSeconds": 1},
            }],
        });
        let may_view = json!({
            "apiVersion": kind::CLUSTER_ROLE.0, "kind": "ClusterRoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"},
            "subjects": [{"kind": "ServiceAccount", "name": "coredns", "namespace": NAMESPACE}],
        });
        self.apply("", may_view).await?;
        for object in [
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"Corefile": COREFILE}}),
            json!({
                "apiVersion": "v1", "kind": "Service", "metadata": {"name": "kube-dns", "labels": labels},
                "spec": {"clusterIP": Self::CLUSTER_DNS, "selector": labels, "ports": ports("port")},
            }),
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {
                "replicas": 2,
                "strategy": {"rollingUpdate": {"maxUnavailable": 1}},
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": pod},
            }}),
        ] {
            self.apply(NAMESPACE, object).await?;
        }
        self.wait_for(kind::DEPLOYMENT, NAMESPACE, "coredns", |dns| dns["status"]["readyReplicas"] == 2).await.map(drop)
    }
}
