//! Certificates, webhooks, conversion and aggregated APIs.

use k8s_openapi::ByteString;
use olm_csv_plan::{Kind, Task};
use serde_json::{Value, json};

use crate::{fixtures::*, model::*};

fn decoded(base64: &Value) -> String {
    String::from_utf8(serde_json::from_value::<ByteString>(base64.clone()).unwrap().0).unwrap()
}

fn everything() -> Value {
    let conversion = with(webhook("ConversionWebhook"), "", json!({"generateName": "convert.example.com"}));
    let hooks = json!([webhook("ValidatingAdmissionWebhook"), conversion]);
    with(converting(), "/spec", json!({"webhookdefinitions": hooks, "apiservicedefinitions": {"owned": [api_entry()]}}))
}

fn bundles(model: &Model) -> Vec<String> {
    let places = [
        (Kind::ValidatingWebhook, "/webhooks/0/clientConfig/caBundle"),
        (Kind::ApiService, "/spec/caBundle"),
        (Kind::Crd, "/spec/conversion/webhook/clientConfig/caBundle"),
    ];
    places
        .iter()
        .flat_map(|(kind, pointer)| {
            model.all(*kind).into_iter().map(|(_, object)| decoded(object.pointer(pointer).unwrap()))
        })
        .collect()
}

fn ca(model: &Model) -> String {
    decoded(&model.all(Kind::Secret)[0].1["data"]["olmCAKey"])
}

fn converter(model: &Model) -> &str {
    text(model.object(&crd()), "/spec/conversion/webhook/clientConfig/service/name")
}

#[test]
fn after_each_write_of_a_rotation_every_client_trusts_whatever_a_pod_may_serve() {
    let mut model = Model::with_group(json!({})).running(everything());
    let old = ca(&model);
    model.wait(729 * 24 * 3600);
    model.runs_pods = false;
    // Applying only the first write of each plan is the same as a restart after each write.
    while let Some(write) = Task::csv(HOME, "app.v1").plan(&model.inputs()).writes.first() {
        model.apply(write);
        assert!(
            bundles(&model).iter().all(|bundle| bundle.contains(&old) && bundle.contains(&ca(&model))),
            "after {write:?}"
        );
    }
    assert_ne!(ca(&model), old);
    assert_eq!(model.object(&deployment())["metadata"]["generation"], 2);
    model.runs_pods = true;
    model.settle();
    assert_eq!(bundles(&model), vec![ca(&model); 3]);
    assert_eq!(text(model.object(&v(1)), "/status/certsRotateAt"), "2033-12-29T00:00:00Z");
}

#[test]
fn an_upgrade_keeps_the_certificate_and_rolls_out_once() {
    let mut model = Model::with_group(json!({})).running(everything());
    let before = ca(&model);
    model.submit(&v(2), with(everything(), "/spec", json!({"replaces": "app.v1"})));
    model.settle();
    assert_eq!((model.phase(&v(1)), model.phase(&v(2)), bundles(&model)), ("gone", "Succeeded", vec![before; 3]));
    assert_eq!(model.object(&deployment())["metadata"]["generation"], 2);
}

/// A successor of version 1 that takes over the aggregated API, and whose pods never start.
fn start_bad_upgrade(model: &mut Model) {
    model.submit(&v(2), broken(with(aggregating(), "/spec", json!({"replaces": "app.v1"}))));
    model.settle();
    assert_eq!(model.phase(&v(1)), "Replacing");
    assert_eq!(api_service_owner(model), "app.v2");
}

fn api_service_owner(model: &Model) -> &str {
    text(model.object(&at(Kind::ApiService, "", API)), "/metadata/labels/olm.owner")
}

#[test]
fn undoing_an_upgrade_hands_the_api_service_back_without_deleting_it() {
    let api_service = at(Kind::ApiService, "", API);
    let mut model = Model::tenant().running(aggregating());
    let before = model.object(&api_service).clone();
    start_bad_upgrade(&mut model);

    // The finalizer runs to its end before the predecessor's task can take the APIService back.
    model.delete(&v(2));
    while !model.run(&Task::csv(HOME, "app.v2")).writes.is_empty() {}
    assert_eq!(model.phase(&v(2)), "gone");
    assert_eq!(api_service_owner(&model), "app.v1");

    model.settle();
    assert_eq!(model.phase(&v(1)), "Succeeded");
    assert_eq!(model.object(&api_service)["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(model.object(&api_service)["spec"], before["spec"]);
}

#[test]
fn an_api_service_is_not_handed_to_a_predecessor_that_does_not_serve_it() {
    let mut without_the_api = Model::tenant().running(plain());
    start_bad_upgrade(&mut without_the_api);

    let mut never_installed = Model::tenant();
    never_installed.submit(&v(1), with(aggregating(), "/spec", json!({"minKubeVersion": "9.0.0"})));
    never_installed.settle();
    start_bad_upgrade(&mut never_installed);

    for (case, mut model) in [("without the API", without_the_api), ("never installed", never_installed)] {
        model.delete(&v(2));
        model.settle();
        assert_eq!(model.phase(&v(2)), "gone", "{case}");
        assert!(model.all(Kind::ApiService).is_empty(), "{case}");
    }
}

#[test]
fn conversion_is_held_until_a_successor_takes_it_and_ends_with_the_last_csv() {
    let mut model = Model::with_group(json!({})).running(converting());
    let needy =
        json!({"replaces": "app.v1", "customresourcedefinitions": {"required": [{"name": "absent.example.com"}]}});
    model.submit(&v(2), with(converting(), "/spec", needy));
    model.settle();
    model.patch(&crd(), json!({"spec": {"conversion": null}}));
    model.settle();
    assert_eq!((model.phase(&v(1)), converter(&model)), ("Succeeded", "app-service"));
    model.delete(&v(2));
    model.settle();
    assert_eq!((model.phase(&v(1)), converter(&model)), ("Succeeded", "app-service"));
    model.delete(&v(1));
    model.settle();
    assert_eq!(model.object(&crd())["spec"]["conversion"], json!({"strategy": "None"}));
}

#[test]
fn editing_the_last_webhook_out_ends_its_conversion_and_its_rights() {
    let mut model = Model::with_group(json!({})).running(converting());
    model.patch(&v(1), json!({"spec": {"webhookdefinitions": null}}));
    model.settle();
    assert_eq!(model.object(&crd())["spec"]["conversion"], json!({"strategy": "None"}));
    assert_eq!(model.names(Kind::RoleBinding), ["home/app.v1", "home/app.v1-app"]);
}

#[test]
fn an_operator_that_loses_its_apis_is_sent_no_more_requests() {
    let mut model = Model::with_group(json!({})).running(everything());
    model.patch(
        &group(),
        json!({"metadata": {"annotations": {"olm.providedAPIs": ""}}, "spec": {"staticProvidedAPIs": true}}),
    );
    model.settle();
    assert_eq!([Kind::ValidatingWebhook, Kind::ApiService, Kind::Deployment].map(|kind| model.all(kind).len()), [0; 3]);
}

#[test]
fn a_required_api_service_is_left_to_its_owner() {
    let mut model = Model::tenant();
    let theirs = at(Kind::ApiService, "", API);
    model.create(&theirs, json!({}));
    let model =
        model.running(with(admitting(), "/spec", json!({"apiservicedefinitions": {"required": [api_entry()]}})));
    assert!(model.log.iter().all(|write| write.target != theirs));
    assert_eq!(model.all(Kind::ValidatingWebhook).len(), 1);
}

#[test]
fn a_dotted_deployment_has_one_name_for_its_service() {
    let csv = with(admitting(), "/spec/install/spec/deployments/0", json!({"name": "a.b"}));
    let model = Model::tenant().running(with(csv, "/spec/webhookdefinitions/0", json!({"deploymentName": "a.b"})));
    assert_eq!(model.names(Kind::Service), ["home/a-b-service"]);
    assert_eq!(text(&model.all(Kind::ValidatingWebhook)[0].1, "/webhooks/0/clientConfig/service/name"), "a-b-service");
}

#[test]
fn a_webhook_follows_its_groups_scope_and_is_repaired() {
    let mut model = Model::tenant().running(admitting());
    let hook = model.all(Kind::ValidatingWebhook)[0].0.clone();
    let label = format!("olm.operatorgroup.uid/{}", text(model.object(&group()), "/metadata/uid"));
    assert_eq!(model.object(&hook)["webhooks"][0]["namespaceSelector"], json!({"matchLabels": {label: ""}}));
    model.patch(&group(), json!({"spec": {"targetNamespaces": null}}));
    model.settle();
    let global = model.object(&hook)["webhooks"].clone();
    assert_eq!(global[0]["namespaceSelector"], Value::Null);
    model.patch(&hook, json!({"webhooks": null}));
    model.settle();
    assert_eq!(model.object(&hook)["webhooks"], global);
}

#[test]
fn a_key_that_does_not_fit_the_certificate_is_replaced() {
    let mut model = Model::tenant().running(admitting());
    let before = ca(&model);
    let secret = model.all(Kind::Secret)[0].0.clone();
    model.patch(&secret, json!({"data": {"tls.key": ByteString(b"junk".to_vec())}}));
    model.settle();
    assert!(ca(&model) != before && decoded(&model.object(&secret)["data"]["tls.key"]).contains("PRIVATE KEY"));
}

#[test]
fn a_clock_that_is_set_back_brings_no_write() {
    let mut model = Model::with_group(json!({})).running(everything());
    model.log.clear();
    model.wait(-3600);
    model.settle();
    assert!(model.log.is_empty(), "{:?}", model.log);
}

#[test]
fn somebody_elses_service_or_secret_is_not_overwritten() {
    for theirs in [at(Kind::Service, HOME, "app-service"), at(Kind::Secret, HOME, "app-service-cert")] {
        let mut model = Model::tenant();
        model.create(&theirs, json!({"metadata": {"labels": {"team": "shop"}}}));
        model.submit(&v(1), admitting());
        model.settle();
        assert!(model.state(&v(1)).starts_with("Failed OwnerConflict: unable to adopt"), "{}", model.state(&v(1)));
        assert!(model.log.iter().all(|write| write.target != theirs));

        model.delete(&theirs);
        model.settle();
        assert_eq!(model.phase(&v(1)), "Succeeded");
    }
}
