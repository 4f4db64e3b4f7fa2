//! Small bundles and operators for the tests.

use serde_json::{Value, json};

use crate::bundle::Bundle;
use crate::installed::Installed;
use crate::object::Object;

pub fn object(json: Value) -> Object {
    serde_json::from_value(json).unwrap()
}

pub fn csv(version: &str) -> Value {
    let modes = ["OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"];
    let rules = json!([{"verbs": ["get"], "apiGroups": [""], "resources": ["pods"]}]);
    json!({
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {"name": format!("hello-operator.v{version}")},
        "spec": {
            "version": version,
            "installModes": modes.map(|mode| json!({"type": mode, "supported": true})),
            "install": {"strategy": "deployment", "spec": {
                "permissions": [{"serviceAccountName": "hello", "rules": rules}],
                "deployments": [{"name": "hello", "spec": {}}],
            }},
        },
    })
}

pub fn hello(version: &str) -> Bundle {
    Bundle::new("hello-operator", [&csv(version)]).unwrap()
}

pub fn installed(namespace: &str, name: &str, replaces: &str) -> Installed {
    let (package, version) = name.rsplit_once(".v").unwrap();
    let metadata = json!({"name": name, "namespace": namespace, "uid": format!("{namespace}/{name}")});
    let csv = json!({"metadata": metadata, "spec": {"version": version, "replaces": replaces}});
    Installed::new(package.to_owned(), serde_json::from_value(csv).unwrap())
}
