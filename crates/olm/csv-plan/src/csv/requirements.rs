//! What a CSV needs of the cluster, as `status.requirementStatus`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use k8s_openapi::api::rbac::v1::PolicyRule;
use olm_api::{
    csv::{DependentStatus, GroupVersionKind, Phase, RequirementState as State, RequirementStatus},
    hash, names,
};

use super::ReplacementChain;
use crate::{
    Blocker, Discovery, Index, Inputs, Kind, Target,
    access::Grants,
    kind::RBAC_GROUP,
    view::{API_SERVICE, ApiEntry, CRD, Csv, SERVICE_ACCOUNT, View},
};

/// No watch tells when an aggregated server starts to list a kind, so we ask again after this long.
pub(super) const REDISCOVER: SignedDuration = SignedDuration::from_secs(3);

/// Four times what the largest published bundles list.
const MOST_LISTED_RULE_BYTES: usize = 512 * 1024;
/// What the fields around a rule's text take.
const LISTED_RULE_OVERHEAD: usize = 100;

#[derive(Default)]
pub(super) struct Requirements {
    pub statuses: Vec<RequirementStatus>,
    /// Empty if all are met.
    pub unmet: Vec<Blocker>,
    pub recheck: Option<SignedDuration>,
}

fn entry(kind: Kind, name: &str, status: State, message: &str) -> RequirementStatus {
    let (group, version) = kind.group_and_version();
    RequirementStatus {
        group: group.into(),
        version: version.into(),
        kind: kind.name().into(),
        name: name.into(),
        status,
        message: message.into(),
        ..RequirementStatus::default()
    }
}

impl Requirements {
    pub fn check(inputs: &Inputs<'_>, csv: &View<Csv>, chain: &ReplacementChain) -> Self {
        let mut all = Self::default();
        all.kube_version(inputs, csv);
        all.crds(inputs, csv, chain);
        all.api_services(inputs, csv);
        csv.spec.native_apis.iter().for_each(|api| all.native_api(inputs, csv, api));
        all.accounts(inputs, csv);
        all.bound_rule_listing();
        all
    }

    /// The status repeats every rule, and has to fit into the same object as the spec. Unmet rules are in the message.
    fn bound_rule_listing(&mut self) {
        let rules = self.statuses.iter().flat_map(|status| &status.dependents);
        if rules.map(|rule| rule.message.len() + LISTED_RULE_OVERHEAD).sum::<usize>() > MOST_LISTED_RULE_BYTES {
            self.statuses.iter_mut().for_each(|status| status.dependents.clear());
        }
    }

    fn kube_version(&mut self, inputs: &Inputs<'_>, csv: &View<Csv>) {
        let minimum = &csv.spec.min_kube_version;
        if minimum.is_empty() {
            return;
        }
        let outcome = match inputs.cluster.server_version(minimum) {
            Some(server) => versions::check_min_kube_version(minimum, &server).map_err(|unmet| unmet.to_string()),
            None => Err("Server version discovery error".into()),
        };
        self.statuses.push(match outcome {
            Ok(met) => entry(Kind::Csv, csv.name(), State::Present, &met.to_string()),
            Err(message) => {
                let problem = format!("does not meet minKubeVersion {minimum} ({message})");
                self.unmet.push(Blocker::new("Kubernetes", problem, "upgrade the cluster, or correct minKubeVersion"));
                self.recheck = Some(inputs.settings.interval);
                entry(Kind::Csv, csv.name(), State::PresentNotSatisfied, &message)
            }
        });
    }

    fn crds(&mut self, inputs: &Inputs<'_>, csv: &View<Csv>, chain: &ReplacementChain) {
        let mut versions = BTreeMap::<&str, Vec<&String>>::new();
        for crd in csv.spec.crds.owned.iter().chain(&csv.spec.crds.required) {
            versions.entry(&crd.name).or_default().push(&crd.version);
        }
        for (name, versions) in versions {
            let mut unmet = |status, message: &str, problem: String, step: &str| {
                self.unmet.push(Blocker::new(Target::new(Kind::Crd, "", name), problem, step));
                entry(Kind::Crd, name, status, message)
            };
            let Some(crd) = inputs.get(CRD, "", name) else {
                let create = "see why its InstallPlan has not created the CRD, or with no plan run `olm-operator install` with the bundle";
                let step = if csv.owns_crd(name) { create } else { "install the operator that owns it" };
                self.statuses.push(unmet(State::NotPresent, "CRD is not present", "is missing".into(), step));
                continue;
            };
            let came_with = |csv: &View<Csv>| crd.came_with(&csv.meta);
            let earlier: Vec<_> = chain.ancestors.iter().filter(|old| came_with(old)).map(|old| old.name()).collect();
            let update = "see why its InstallPlan has not updated the CRD, or with no plan run `olm-operator install` with the bundle";
            self.statuses.push(if csv.owns_crd(name) && !earlier.is_empty() && !came_with(csv) {
                let earlier = earlier.join(", ");
                let message = format!("CRD installed alongside other CSV(s): {earlier}");
                unmet(
                    State::PresentNotSatisfied,
                    &message,
                    format!("is still the one that came with {earlier}"),
                    update,
                )
            } else if let Some(version) = versions.iter().find(|version| !crd.served.contains(version)) {
                unmet(State::NotPresent, "CRD version not served", format!("does not serve version {version}"), update)
            } else if !crd.established {
                let message = "CRD is present but the Established condition is False (not available)";
                unmet(State::PresentNotAvailable, message, "is not established".into(), "look at its conditions")
            } else {
                let message = "CRD is present and Established condition is true";
                RequirementStatus { uuid: crd.meta.uid().into(), ..entry(Kind::Crd, name, State::Present, message) }
            });
        }
    }

    fn api_services(&mut self, inputs: &Inputs<'_>, csv: &View<Csv>) {
        let owned = &csv.spec.api_services.owned;
        let required = &csv.spec.api_services.required;
        let mut seen: BTreeSet<_> = owned.iter().map(ApiEntry::api).collect();
        for api in required.iter().filter(|api| seen.insert(api.api())) {
            let name = api.api_service();
            let served = self.served(inputs, csv, &api.group, &api.version, &api.kind);
            self.statuses.push(match served {
                Ok(uuid) => RequirementStatus { uuid, ..entry(Kind::ApiService, &name, State::Present, "") },
                Err(problem) => {
                    let step = "install or repair the operator that serves it";
                    self.unmet.push(Blocker::new(Target::new(Kind::ApiService, "", &name), problem, step));
                    entry(Kind::ApiService, &name, State::NotPresent, "")
                }
            });
        }
        for api in owned {
            let name = api.api_service();
            let is_found = csv.deployment(&api.deployment_name).is_some();
            if !is_found {
                let problem = format!("names the Deployment {:?}, which the CSV lacks", api.deployment_name);
                self.unmet.push(Blocker::new(
                    Target::new(Kind::ApiService, "", &name),
                    problem,
                    "correct deploymentName",
                ));
            }
            let status = if is_found { State::DeploymentFound } else { State::DeploymentNotFound };
            self.statuses.push(entry(Kind::ApiService, &name, status, ""));
        }
    }

    /// The UID of the APIService behind a kind, or what is wrong with that APIService. Built-in groups have APIServices
    /// too.
    fn served(
        &mut self,
        inputs: &Inputs<'_>,
        csv: &Csv,
        group: &str,
        version: &str,
        kind: &str,
    ) -> Result<String, String> {
        let service = inputs.get(API_SERVICE, "", &names::api_service(version, group)).ok_or("is missing")?;
        if let Some(reason) = &service.outage {
            return Err(format!("is not available ({reason})"));
        }
        let is_served = match &inputs.find(CRD, Index::Defines(group, kind))[..] {
            [crd, ..] => crd.established && crd.served.iter().any(|served| served == version),
            [] => match inputs.cluster.discover(group, version, kind) {
                Discovery::Served => true,
                Discovery::Absent if !service.is_aggregated => false,
                answer => {
                    self.recheck = Some(REDISCOVER);
                    // A failed read is not absence, so it cannot fail an operator that runs.
                    answer != Discovery::Absent && csv.phase == Phase::Succeeded
                }
            },
        };
        is_served.then(|| service.meta.uid().into()).ok_or_else(|| format!("does not serve {kind}"))
    }

    fn native_api(&mut self, inputs: &Inputs<'_>, csv: &Csv, api: &GroupVersionKind) {
        let GroupVersionKind { group, version, kind } = api.clone();
        let name = names::api_service(&version, &group);
        let (status, message) = if self.served(inputs, csv, &group, &version, &kind).is_ok() {
            (State::Present, "Native API exists".into())
        } else {
            let object = format!("API {}", names::provided_api(&kind, &version, &group));
            self.unmet.push(Blocker::new(object, "is not served", "enable it, or use a cluster that has it"));
            (State::NotPresent, "Native API does not exist".into())
        };
        self.statuses.push(RequirementStatus { group, version, kind, name, status, message, ..Default::default() });
    }

    fn accounts(&mut self, inputs: &Inputs<'_>, csv: &View<Csv>) {
        let mut rules = BTreeMap::<&str, Vec<(bool, &PolicyRule)>>::new();
        for (cluster_wide, list) in [(false, &csv.strategy().permissions), (true, &csv.strategy().cluster_permissions)]
        {
            for permission in list {
                let listed = rules.entry(&permission.service_account_name).or_default();
                listed.extend(permission.rules.iter().map(|rule| (cluster_wide, rule)));
            }
        }
        for (name, rules) in rules {
            let status = self.account(inputs, csv, name, &rules);
            self.statuses.push(status);
        }
    }

    fn account(
        &mut self,
        inputs: &Inputs<'_>,
        csv: &View<Csv>,
        name: &str,
        rules: &[(bool, &PolicyRule)],
    ) -> RequirementStatus {
        let namespace = csv.namespace();
        let kind = Kind::ServiceAccount;
        let object = Target::new(kind, namespace, name);
        let Some(account) = inputs.get(SERVICE_ACCOUNT, namespace, name) else {
            self.unmet.push(Blocker::new(object, "is missing", "create it, with the roles that the CSV lists"));
            return entry(kind, name, State::NotPresent, "Service account does not exist");
        };
        if !account.meta.is_owned_by(csv.meta.uid())
            && let Some(owner) = account.meta.csv_owners().next()
        {
            let problem = format!("belongs to the CSV {}", owner.name);
            self.unmet.push(Blocker::new(object, problem, "add this CSV to its ownerReferences"));
            let message = "Service account is owned by another ClusterServiceVersion";
            return entry(kind, name, State::PresentNotSatisfied, message);
        }

        let everywhere = Grants::cluster_wide(inputs, (namespace, name), |_| true);
        let here = Grants::in_namespace(inputs, (namespace, name), namespace, |_| true);
        let mut status = entry(kind, name, State::Present, "");
        for &(cluster_wide, rule) in rules {
            let (grants, scope) = if cluster_wide { (&everywhere, "cluster") } else { (&here, "namespaced") };
            let is_allowed = grants.allow(rule);
            if !is_allowed {
                status.status = State::PresentNotSatisfied;
                status.message = "Policy rule not satisfied for service account".into();
                let step =
                    format!("bind it to a {} that has this rule", if cluster_wide { "ClusterRole" } else { "Role" });
                self.unmet.push(Blocker::new(&object, format!("lacks the {scope} right to {}", in_words(rule)), step));
            }
            status.dependents.push(DependentStatus {
                group: RBAC_GROUP.into(),
                version: "v1".into(),
                kind: "PolicyRule".into(),
                status: if is_allowed { State::Satisfied } else { State::NotSatisfied },
                message: format!("{scope} rule:{}", hash::rule_json(rule)),
                ..DependentStatus::default()
            });
        }
        status
    }
}

fn in_words(rule: &PolicyRule) -> String {
    let list = |list: &Option<Vec<String>>| list.as_deref().unwrap_or_default().join(",");
    let mut words = format!("{} {}{}", rule.verbs.join(","), list(&rule.resources), list(&rule.non_resource_urls));
    for (label, items) in [("in", list(&rule.api_groups)), ("named", list(&rule.resource_names))] {
        if !items.is_empty() {
            words += &format!(" {label} {items}");
        }
    }
    words
}
