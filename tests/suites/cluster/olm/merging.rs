//! A property of the Deployment merge, against the API server's own defaults and `managedFields`: an upgrade from spec
//! A to spec B ends as a fresh install of B does, and keeps what others added to either.

use anyhow::{Result, ensure};
use fastrand::Rng;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use testbed::{
    items, kind,
    olm::{self, Csv, DEPLOYMENT_SPEC},
    text,
};

use super::app::{App, CSV_CONTAINER, CSV_POD, private_cluster};

/// The CSVs of one case have this many Deployments, each with specs of its own.
const DEPLOYMENTS: usize = 12;

/// Each field that an author may set, and the values to choose from. Leaving it out is a choice too.
fn choices() -> Vec<(String, Value)> {
    let term = |key| json!({"weight": 1, "preference": {"matchExpressions": [{"key": key, "operator": "Exists"}]}});
    let affinity = |terms| json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}});
    let spread = |key| json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "ScheduleAnyway"});
    let field = |path| json!({"fieldRef": {"fieldPath": path}});
    let probes = json!([{"httpGet": {"port": 80, "path": "/a"}, "periodSeconds": 5}, {"tcpSocket": {"port": 80}}, {"exec": {"command": ["true"]}}]);
    let deployment = json!({
        "replicas": [1, 2],
        "minReadySeconds": [0, 1],
        "progressDeadlineSeconds": [700],
        "strategy": [{}, {"type": "Recreate"}, {"type": "RollingUpdate"}, {"rollingUpdate": {"maxSurge": 2}}],
        "template/metadata/annotations": [{"a": "1"}, {"a": "2", "b": "1"}],
    });
    let pod = json!({
        "imagePullSecrets": [[{"name": "a"}], [{"name": "b"}, {"name": "a"}], []],
        "nodeSelector": [{"a": "1"}, {"b": "1"}],
        "affinity": [affinity(json!([term("a")])), affinity(json!([term("a"), term("b")])), {}],
        "topologySpreadConstraints": [[spread("a")], [spread("b"), spread("a")]],
        "hostAliases": [[{"ip": "127.0.0.2", "hostnames": ["a", "b"]}], [{"ip": "127.0.0.2", "hostnames": ["a"]}]],
        "securityContext": [{}, {"runAsUser": 1, "supplementalGroups": [1, 2]}, {"seccompProfile": {"type": "RuntimeDefault"}}],
        "volumes": [[{"name": "a", "emptyDir": {}}], [{"name": "a", "secret": {"secretName": "a"}}, {"name": "b", "configMap": {"name": "b"}}]],
        "initContainers": [[{"name": "a", "image": "example.test/a:1"}], [{"name": "b", "image": "example.test/b"}, {"name": "a", "image": "example.test/a"}]],
        "readinessGates": [[{"conditionType": "a"}], [{"conditionType": "b"}]],
        "dnsConfig": [{"options": [{"name": "ndots", "value": "1"}]}, {"searches": ["a.example.com"]}],
        "terminationGracePeriodSeconds": [5, 10],
        "serviceAccountName": ["other"],
        "automountServiceAccountToken": [false],
    });
    let container = json!({
        "image": ["example.test/a:latest", "example.test/a:1"],
        "imagePullPolicy": ["Never"],
        "args": [["a"], ["b", "a"], []],
        "env": [[{"name": "A", "value": "1"}], [{"name": "B", "value": ""}, {"name": "A", "valueFrom": field("metadata.name")}], [{"name": "A"}]],
        "envFrom": [[{"secretRef": {"name": "a"}}], [{"configMapRef": {"name": "a"}}, {"secretRef": {"name": "a"}}]],
        "ports": [[{"containerPort": 80, "name": "a"}], [{"containerPort": 81, "name": "a"}, {"containerPort": 80}], [{"containerPort": 80, "protocol": "UDP"}]],
        "resources": [{}, {"limits": {"cpu": "1000m", "memory": "1Gi"}}, {"limits": {"cpu": 2}, "requests": {"cpu": "1"}}],
        "securityContext": [{"capabilities": {"drop": ["ALL"], "add": ["KILL"]}}, {"capabilities": {"drop": ["KILL"]}, "privileged": false}],
        "livenessProbe": probes,
        "lifecycle": [{"preStop": {"sleep": {"seconds": 1}}}, {"preStop": {"exec": {"command": ["true"]}}}],
    });
    let mut all = Vec::new();
    for (place, fields) in [(DEPLOYMENT_SPEC, deployment), (CSV_POD, pod), (CSV_CONTAINER, container)] {
        all.extend(
            fields
                .as_object()
                .into_iter()
                .flatten()
                .map(|(field, values)| (format!("{place}/{field}"), values.clone())),
        );
    }
    all
}

fn random_csv(app: &App, major: u32, rng: &mut Rng) -> Csv {
    let mut deployments = Vec::new();
    for at in 0..DEPLOYMENTS {
        let mut csv = olm::csv(app.name, "1.0.0");
        for (pointer, values) in choices() {
            if rng.bool()
                && let Some(value) = rng.choice(items(&values, ""))
            {
                csv = csv.set(&pointer, value.clone());
            }
        }
        deployments.push(json!({"name": format!("d{at}"), "spec": csv.body.pointer(DEPLOYMENT_SPEC)}));
    }
    app.csv(major).set("/spec/install/spec/deployments", deployments.into())
}

/// Adds to every Deployment what another controller might, in places that no choice sets or takes away.
async fn add_as_another_manager(app: &App) -> Result<()> {
    let params = PatchParams { field_manager: Some("injector".into()), ..PatchParams::default() };
    for at in 0..DEPLOYMENTS {
        let pod = json!({"tolerations": [{"operator": "Exists"}], "imagePullSecrets": [{"name": "theirs"}],
            "containers": [{"name": "manager", "env": [{"name": "THEIRS", "value": "1"}]}]});
        let patch = json!({"spec": {"template": {"metadata": {"annotations": {"theirs": "1"}}, "spec": pod}}});
        app.cluster.api(kind::DEPLOYMENT, app.name).patch(&format!("d{at}"), &params, &Patch::Strategic(patch)).await?;
    }
    Ok(())
}

/// The Deployments' specs. The place of another manager's list item depends on when it was added, so such items go
/// last.
async fn specs(app: &App) -> Result<Vec<Value>> {
    let mut specs = Vec::new();
    for at in 0..DEPLOYMENTS {
        let mut spec = app.get(kind::DEPLOYMENT, &format!("d{at}")).await?["spec"].take();
        for list in ["/template/spec/imagePullSecrets", "/template/spec/containers/0/env"] {
            let items = spec.pointer_mut(list).and_then(Value::as_array_mut).into_iter();
            items.for_each(|items| items.sort_by_key(|item| text(item, "/name").eq_ignore_ascii_case("theirs")));
        }
        specs.push(spec);
    }
    Ok(specs)
}

#[tokio::test]
async fn an_upgrade_ends_as_a_fresh_install_does_and_keeps_what_others_added() -> Result<()> {
    // So many Deployments would slow the tests that share a cluster.
    let cluster = private_cluster().await?;
    let _operator = cluster.olm_operator().start().await?;
    let app = App::new(&cluster, "merged").await?;
    for seed in crate::faults::seeds()? {
        let mut rng = Rng::with_seed(seed);
        let old = random_csv(&app, 1, &mut rng);
        let new = random_csv(&app, 2, &mut rng);
        app.install(old.clone()).await?;
        add_as_another_manager(&app).await?;
        let name = app.upgrade(new.clone()).await?;
        let upgraded = specs(&app).await?;

        uninstall(&app, &name).await?;
        app.install(new).await?;
        add_as_another_manager(&app).await?;
        for (at, (upgraded, fresh)) in upgraded.iter().zip(specs(&app).await?).enumerate() {
            let before = &old.body["spec"]["install"]["spec"]["deployments"][at];
            ensure!(
                *upgraded == fresh,
                "seed {seed}: from {before}\nan upgrade gave {upgraded}\na fresh install {fresh}"
            );
        }
        uninstall(&app, &name).await?;
    }
    Ok(())
}

/// The garbage collector would take the Deployments too, but only at its own pace.
async fn uninstall(app: &App, csv: &str) -> Result<()> {
    app.remove(kind::CSV, csv).await?;
    app.kubectl("delete deployments,roles,rolebindings,serviceaccounts --all --ignore-not-found").await.map(drop)
}
