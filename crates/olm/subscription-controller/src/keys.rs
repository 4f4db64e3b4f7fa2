//! From the planner's names for objects and accounts to the engine's.

use olm_subscription_plan::{Identity, Key};
use queueinformer::ObjectKey;
use reconciler::{Account, Target};

pub fn cache_key(key: &Key) -> ObjectKey {
    ObjectKey::new(key.namespace(), key.name())
}

pub fn key_of(metadata: &kube::api::ObjectMeta) -> ObjectKey {
    cache_key(&Identity::from(metadata).key)
}

pub fn address(target: &olm_subscription_plan::Target) -> Target {
    Target::new(target.resource.clone(), target.key.namespace(), target.key.name())
}

/// The ServiceAccount of this name, or without a name the controller's own account.
pub fn account(namespace: &str, name: Option<&str>) -> Account {
    match name {
        Some(name) => Account::Service { namespace: namespace.into(), name: name.into() },
        None => Account::Controller,
    }
}
