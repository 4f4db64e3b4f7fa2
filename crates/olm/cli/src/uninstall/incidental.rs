//! The objects that nobody would miss if their namespace went.

use olm_install::{Api, Object};

/// The groups and kinds that only record what ran in a namespace, or that show the objects of another kind.
const UNIMPORTANT_KINDS: [(&str, &str); 5] = [
    ("", "Event"),
    ("events.k8s.io", "Event"),
    ("coordination.k8s.io", "Lease"),
    ("authorization.openshift.io", "Role"),
    ("authorization.openshift.io", "RoleBinding"),
];
/// The groups and kinds of owners whose objects follow from them. An owner is judged in its own right.
const OWNERS: [(&str, &str); 5] = [
    (olm_api::GROUP, "ClusterServiceVersion"),
    (olm_api::GROUP, "OperatorCondition"),
    ("apps", "Deployment"),
    ("apps", "ReplicaSet"),
    ("", "Service"),
];
const RBAC: &str = "rbac.authorization.k8s.io";
/// The groups, kinds and names of what Kubernetes puts into every namespace.
const IN_EVERY_NAMESPACE: [(&str, &str, &str); 2] =
    [("", "ServiceAccount", "default"), ("", "ConfigMap", "kube-root-ca.crt")];
/// What OpenShift adds to that.
const IN_EVERY_PROJECT: [(&str, &str, &str); 6] = [
    ("", "ServiceAccount", "builder"),
    ("", "ServiceAccount", "deployer"),
    ("", "ConfigMap", "openshift-service-ca.crt"),
    (RBAC, "RoleBinding", "system:deployers"),
    (RBAC, "RoleBinding", "system:image-builders"),
    (RBAC, "RoleBinding", "system:image-pullers"),
];

fn group_and_kind(api: &Api) -> (&str, &str) {
    (api.group_and_version().0, &api.kind)
}

pub fn is_unimportant_kind(api: &Api) -> bool {
    UNIMPORTANT_KINDS.contains(&group_and_kind(api))
}

/// Whether an object is in this namespace only because the namespace or another object is.
pub fn is_incidental(object: &Object, namespace: &Object) -> bool {
    let (group, kind) = group_and_kind(&object.api);
    let named = (group, kind, object.name());
    let is_mirror =
        (group, kind) == ("", "Endpoints") && object.labels().contains_key("endpoints.kubernetes.io/managed-by");
    // With one more owner of any other kind, the object would outlive these.
    let mut owners = object.owners().iter().map(|owner| Api::new(&owner.api_version, &owner.kind));
    let is_owned = !object.owners().is_empty() && owners.all(|owner| OWNERS.contains(&group_and_kind(&owner)));
    if IN_EVERY_NAMESPACE.contains(&named) || is_mirror || is_owned {
        return true;
    }
    // Elsewhere, a ServiceAccount called `builder` is somebody's. OpenShift gives each namespace a range of user IDs.
    let is_openshift = namespace.annotations().contains_key("openshift.io/sa.scc.uid-range");
    is_openshift && (IN_EVERY_PROJECT.contains(&named) || ((group, kind) == ("", "Secret") && is_generated(object)))
}

/// Whether a Secret is the token or the pull secret that OpenShift generates for each ServiceAccount.
fn is_generated(secret: &Object) -> bool {
    let keys = ["kubernetes.io/service-account.name", "openshift.io/internal-registry-auth-token.service-account"];
    let Some(account) = keys.iter().find_map(|key| secret.annotations().get(*key)) else { return false };
    let Some((stem, random)) = secret.name().rsplit_once('-') else { return false };
    random.len() == 5 && matches!(stem.strip_prefix(account), Some("-token" | "-dockercfg"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn object(api_version: &str, kind: &str, metadata: Value) -> Object {
        Object::new(Api::new(api_version, kind), serde_json::from_value(metadata).unwrap())
    }

    #[test]
    fn only_what_the_platform_or_an_owner_made_is_incidental() {
        let plain = object("v1", "Namespace", json!({}));
        let project = object("v1", "Namespace", json!({"annotations": {"openshift.io/sa.scc.uid-range": "1000/1"}}));
        let named = |name| json!({"name": name});
        let of_builder = |name| json!({"name": name, "annotations": {"kubernetes.io/service-account.name": "builder"}});
        let (deployment, other) = (
            json!({"apiVersion": "apps/v1", "kind": "Deployment"}),
            json!({"apiVersion": "a.b/v1", "kind": "Service"}),
        );
        // The object; then whether it is incidental on Kubernetes, and on OpenShift.
        let cases = [
            (object("v1", "ServiceAccount", named("default")), true, true),
            (object("a.b/v1", "ServiceAccount", named("default")), false, false),
            (object("v1", "ServiceAccount", named("builder")), false, true),
            (object("rbac.authorization.k8s.io/v1", "RoleBinding", named("system:deployers")), false, true),
            (object("v1", "Secret", of_builder("builder-dockercfg-x7k2p")), false, true),
            (object("v1", "Secret", of_builder("builder-token-for-ci")), false, false),
            (object("v1", "Secret", named("builder-token-x7k2p")), false, false),
            (object("v1", "Secret", json!({"ownerReferences": [deployment]})), true, true),
            (object("v1", "Secret", json!({"ownerReferences": [deployment, other]})), false, false),
        ];
        for (object, on_kubernetes, on_openshift) in cases {
            let found = (is_incidental(&object, &plain), is_incidental(&object, &project));
            assert_eq!(found, (on_kubernetes, on_openshift), "{}", json!(object));
        }
    }
}
