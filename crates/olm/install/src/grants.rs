//! The rights that an install hands out, for whoever has to approve it.

use std::collections::BTreeMap;

use k8s_openapi::api::rbac::v1::{PolicyRule, RoleRef, Subject};
use olm_api::Targets;
use olm_api::csv::{WebhookDescription, WebhookType};
use serde::de::DeserializeOwned;

use crate::bundle::Bundle;
use crate::object::Object;
use crate::step::{Action, Step};

const AGGREGATE_TO: &str = "rbac.authorization.k8s.io/aggregate-to-";

/// Rights that somebody gets through an install.
#[derive(Clone, Debug, PartialEq)]
pub enum Grant {
    /// An entry of the CSV's permissions.
    Account {
        /// The ServiceAccount, in the operator's namespace.
        name: String,
        /// Where the rules hold, or `None` for an entry of `clusterPermissions`.
        within: Option<Targets>,
        /// The rules.
        rules: Vec<PolicyRule>,
    },
    /// A binding that the bundle carries.
    Binding {
        /// Who is bound.
        subjects: Vec<Subject>,
        /// Its namespace, unless it is a ClusterRoleBinding.
        namespace: Option<String>,
        /// The role.
        role: RoleRef,
        /// The role's rules if the bundle carries it too, and otherwise none.
        rules: Vec<PolicyRule>,
    },
    /// A role of the bundle that is aggregated into another.
    Aggregation {
        /// The name of that ClusterRole.
        into: String,
        /// The rules that it gains.
        rules: Vec<PolicyRule>,
    },
    /// The ClusterRoles `admin`, `edit` and `view` gain access to the APIs that the operator owns.
    OwnedApis,
    /// Pods that serve webhooks or APIs get their certificate and may delegate authentication.
    Serving,
    /// An admission webhook sees requests, and may refuse or change them.
    Webhook(Box<WebhookDescription>),
}

pub(crate) fn of(bundle: &Bundle, namespace: &str, targets: &Targets, steps: &[Step]) -> Vec<Grant> {
    let spec = &bundle.csv.spec;
    let mut grants = Vec::new();
    let watched = including(targets, namespace);
    for (permissions, within) in
        [(&spec.install.spec.cluster_permissions, None), (&spec.install.spec.permissions, Some(watched))]
    {
        for permission in permissions {
            let name = permission.service_account_name.clone();
            grants.push(Grant::Account { name, within: within.clone(), rules: permission.rules.clone() });
        }
    }

    let carried: BTreeMap<_, _> = bundle.objects.iter().map(|it| ((it.kind(), it.name()), it)).collect();
    for Step { object, action, .. } in steps {
        if *action == Action::Relink || !carried.contains_key(&(object.kind(), object.name())) {
            continue;
        }
        if object.kind().ends_with("Binding") {
            let role: RoleRef = field(object, "roleRef");
            let rules = carried.get(&(&role.kind, &role.name)).map(|role| field(role, "rules")).unwrap_or_default();
            let namespace = object.namespace().map(str::to_owned);
            grants.push(Grant::Binding { subjects: field(object, "subjects"), namespace, role, rules });
        }
        for into in object.labels().keys().filter_map(|key| key.strip_prefix(AGGREGATE_TO)) {
            grants.push(Grant::Aggregation { into: into.to_owned(), rules: field(object, "rules") });
        }
    }

    let serves_apis = !spec.api_service_definitions.owned.is_empty();
    if serves_apis || !spec.custom_resource_definitions.owned.is_empty() {
        grants.push(Grant::OwnedApis);
    }
    if serves_apis || !spec.webhook_definitions.is_empty() {
        grants.push(Grant::Serving);
    }
    for webhook in spec.webhook_definitions.iter().filter(|webhook| webhook.type_ != WebhookType::Conversion) {
        grants.push(Grant::Webhook(Box::new(webhook.clone())));
    }
    grants
}

/// All the namespaces that an operator acts in: its targets and its own.
pub(crate) fn including(targets: &Targets, namespace: &str) -> Targets {
    match targets {
        Targets::All => Targets::All,
        Targets::Namespaces(_) => Targets::from_wire(targets.named().chain([namespace])),
    }
}

/// A field that does not decode is a flaw, which the API server reports.
fn field<T: DeserializeOwned + Default>(object: &Object, name: &str) -> T {
    T::deserialize(&object.data[name]).unwrap_or_default()
}
