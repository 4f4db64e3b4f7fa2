//! The limits of an OperatorGroup that names a ServiceAccount.
//!
//! Whoever writes a CSV under such a group is a tenant, and may have written its annotations and status too. An install
//! is made with the account's token, so the API server holds the install to the account's rights. Code that writes
//! with our own rights has to check with [`ScopedAccount`] first.

use k8s_openapi::api::rbac::v1::PolicyRule;
use olm_api::Targets;

use super::{Grants, rules::rule};
use crate::{
    Account, Inputs,
    kind::RBAC_GROUP,
    view::{ApiService, Cached, Crd, Csv, GROUP, Group, View},
};

/// The ServiceAccount whose rights limit the CSVs of one namespace.
pub(crate) struct ScopedAccount {
    group: Cached<Group>,
}

impl ScopedAccount {
    /// `None` if the CSVs in `namespace` are trusted. A second OperatorGroup without a ServiceAccount does not lift the
    /// limit that the first group sets.
    pub fn of(inputs: &Inputs<'_>, namespace: &str) -> Option<Self> {
        let mut groups = inputs.within(GROUP, namespace).into_iter();
        groups.find(|group| !group.spec.service_account_name.is_empty()).map(|group| Self { group })
    }

    pub fn account(&self) -> Account {
        Account { namespace: self.group.namespace().into(), name: self.group.spec.service_account_name.clone() }
    }

    /// The namespaces that the admin opened to the tenant.
    pub fn targets(&self) -> &Targets {
        &self.group.targets
    }

    fn cluster_rights(&self, inputs: &Inputs<'_>) -> Grants {
        Grants::cluster_wide(inputs, (self.group.namespace(), &self.group.spec.service_account_name), |_| true)
    }

    /// Whether a CRD is really the CSV's. Any CSV can list any CRD as owned, so the proof has to be on the CRD, which
    /// the tenant cannot edit, or in the account's rights.
    pub fn may_own_crd(&self, inputs: &Inputs<'_>, csv: &View<Csv>, crd: &View<Crd>) -> bool {
        if is_olms(crd.name()) {
            return false;
        }
        let update = rule(&["update"], "apiextensions.k8s.io", "customresourcedefinitions", Some(crd.name()));
        crd.came_with(&csv.meta) || self.cluster_rights(inputs).allow(&update)
    }

    /// Whether an APIService is really the CSV's. Its owner labels are written with the account's token.
    pub fn may_own_api_service(&self, csv: &View<Csv>, service: &View<ApiService>) -> bool {
        !is_olms(service.name()) && service.meta.is_labelled_for(&csv.meta)
    }

    /// Tells for each rule whether the API server would let the account grant it in the whole cluster.
    pub fn could_grant_cluster_wide(&self, inputs: &Inputs<'_>) -> impl Fn(&PolicyRule) -> bool + use<> {
        let rights = self.cluster_rights(inputs);
        let may = |verbs: &[&str], resource: &str| rights.allow(&rule(verbs, RBAC_GROUP, resource, None));
        let may_create = may(&["create"], "clusterroles") && may(&["create"], "clusterrolebindings");
        let may_escalate = may(&["escalate", "bind"], "clusterroles");
        move |wanted| may_create && (may_escalate || rights.allow(wanted))
    }
}

/// Whether a CRD or APIService of this name serves one of OLM's own groups. Rights on those would lift the scope.
fn is_olms(name: &str) -> bool {
    name.strip_suffix(olm_api::GROUP).is_some_and(|prefix| prefix.ends_with('.'))
}
