//! What OpenShift tells its nodes about images, which direct pulls follow too.

mod objects;
mod watches;

use std::{collections::BTreeMap, sync::Arc};

use container_image::Requirement;
use olm_images::{Mirror, Policy};
use queueinformer::ObjectKey;

use self::objects::{ImageConfig, ImagePolicy, MirrorSet, RegistrySources};

/// Where the cluster's pull secret and the ConfigMap of its authorities are.
pub const NAMESPACE: &str = "openshift-config";

/// The cluster's configuration for images. Outside OpenShift it is empty.
#[derive(Debug, Default, PartialEq)]
pub struct ClusterConfig {
    pub mirrors: Vec<Mirror>,
    /// The name of the ConfigMap that has authorities for registries.
    pub authorities_config_map: Option<String>,
    has_image_config: bool,
    /// The allowed or blocked registries.
    registry_policy: Option<Arc<Policy>>,
    cluster_policy: Option<Arc<Policy>>,
    namespace_policies: BTreeMap<String, Arc<Policy>>,
}

impl ClusterConfig {
    fn new(config: Option<&ImageConfig>, mirror_sets: &[Arc<MirrorSet>], policies: &[Arc<ImagePolicy>]) -> Self {
        let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
        for policy in policies {
            by_namespace.entry(policy.metadata.namespace.clone()).or_default().push(&**policy);
        }
        let cluster_policy = by_namespace.remove("").map(|policies| combined(&policies));
        let authorities = config.map(|config| config.spec.additional_trusted_ca.name.clone());
        Self {
            mirrors: mirror_sets.iter().flat_map(|set| set.mirrors()).collect(),
            authorities_config_map: authorities.filter(|name| !name.is_empty()),
            has_image_config: config.is_some(),
            registry_policy: config.and_then(|config| registry_policy(&config.spec.registry_sources)),
            cluster_policy,
            namespace_policies: by_namespace.into_iter().map(|(name, policies)| (name, combined(&policies))).collect(),
        }
    }

    /// The pull secret that every node has.
    pub fn pull_secret(&self) -> Option<ObjectKey> {
        self.has_image_config.then(|| ObjectKey::new(NAMESPACE, "pull-secret"))
    }

    /// The policies that count in every namespace.
    pub fn policies(&self) -> impl Iterator<Item = &Arc<Policy>> {
        self.registry_policy.iter().chain(&self.cluster_policy)
    }

    /// The ImagePolicies of a namespace. As on a node, they do not count where a ClusterImagePolicy does.
    pub fn namespace_policy(&self, namespace: &str, image: &str) -> Option<Arc<Policy>> {
        let policy = self.namespace_policies.get(namespace)?;
        let is_overruled = self.cluster_policy.as_ref().is_some_and(|cluster| cluster.has_scope_for(image));
        (!is_overruled).then(|| policy.clone())
    }
}

fn combined(policies: &[&ImagePolicy]) -> Arc<Policy> {
    let mut combined = Policy::new(vec![Requirement::Accept]);
    for policy in policies {
        require(&mut combined, &policy.spec.scopes, &policy.requirement());
    }
    Arc::new(combined)
}

fn registry_policy(sources: &RegistrySources) -> Option<Arc<Policy>> {
    if sources.allowed_registries.is_empty() && sources.blocked_registries.is_empty() {
        return None;
    }
    let reject = |how| Requirement::Reject(format!("the cluster's image configuration {how} its registry"));
    let default = if sources.allowed_registries.is_empty() { Requirement::Accept } else { reject("does not allow") };
    let mut policy = Policy::new(vec![default]);
    require(&mut policy, &sources.allowed_registries, &Requirement::Accept);
    require(&mut policy, &sources.blocked_registries, &reject("blocks"));
    Some(Arc::new(policy))
}

fn require(policy: &mut Policy, scopes: &[String], requirement: &Requirement) {
    for scope in scopes {
        // Such a scope matches no image on a node either.
        if let Err(cause) = policy.require(scope, requirement.clone()) {
            tracing::warn!(cause, "passing over a scope of the cluster's image configuration");
        }
    }
}

#[cfg(test)]
mod tests {
    use olm_images::SignatureRule;
    use serde_json::{Value, from_value, json};

    use super::*;

    fn is_restricted(config: &ClusterConfig, image: &str) -> bool {
        SignatureRule::of(image, &config.policies().cloned().collect::<Vec<_>>()) != SignatureRule::Unrestricted
    }

    #[test]
    fn allowed_and_blocked_registries_count() {
        let with = |sources: Value| {
            ClusterConfig::new(Some(&from_value(json!({"spec": {"registrySources": sources}})).unwrap()), &[], &[])
        };
        let blocking = with(json!({"blockedRegistries": ["*.example", "no scope"]}));
        assert!(is_restricted(&blocking, "a.example/app") && !is_restricted(&blocking, "a.test/app"));
        let allowing = with(json!({"allowedRegistries": ["a.example/team"]}));
        assert!(is_restricted(&allowing, "a.example/app") && !is_restricted(&allowing, "a.example/team/app"));
        assert!(!is_restricted(&with(json!({})), "a.example/app"));
    }

    #[test]
    fn a_namespaces_policy_counts_only_there_and_only_where_the_cluster_has_none() {
        let policy = |namespace, scope| {
            let spec = json!({"scopes": [scope], "policy": {"rootOfTrust": {"policyType": "PKI"}}});
            Arc::new(from_value(json!({"metadata": {"name": "p", "namespace": namespace}, "spec": spec})).unwrap())
        };
        let config = ClusterConfig::new(None, &[], &[policy("", "a.example/team"), policy("shop", "a.example")]);
        assert!(is_restricted(&config, "a.example/team/app") && !is_restricted(&config, "a.example/app"));
        assert!(config.namespace_policy("shop", "a.example/app").is_some());
        assert!(config.namespace_policy("shop", "a.example/team/app").is_none());
        assert!(config.namespace_policy("bank", "a.example/app").is_none());
    }
}
