//! Telling our own Deployment from others.

/// Whether a pod belongs to a Deployment, whose pods are named `<deployment>-<template hash>-<suffix>`.
pub fn is_pod_of(pod: &str, deployment: &str) -> bool {
    pod.rsplitn(3, '-').nth(2) == Some(deployment)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_own_deployment_is_told_from_one_whose_name_begins_like_it() {
        assert!(is_pod_of("olm-operator-5d8f7c9b4-x2k9p", "olm-operator"));
        assert!(!is_pod_of("olm-operator-steward-5d8f7c9b4-x2k9p", "olm-operator"));
    }
}
