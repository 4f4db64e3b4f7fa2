//! The order in which several bundles go in.

use olm_bundle::Bundle;

/// Providers come before the bundles that need them, and a package's versions rise. Otherwise the order given stands,
/// as it does within a circle of needs, which then shows as a need that is not met.
pub fn by_needs(mut waiting: Vec<Bundle>) -> Vec<Bundle> {
    let comes_after = |bundle: &Bundle, other: &Bundle| match bundle.package == other.package {
        true => bundle.version > other.version,
        false => bundle.needs.iter().any(|need| need.is_met_by(other)),
    };
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let free = waiting.iter().position(|bundle| !waiting.iter().any(|other| comes_after(bundle, other)));
        ordered.push(waiting.remove(free.unwrap_or(0)));
    }
    ordered
}

#[cfg(test)]
mod tests {
    use olm_bundle::Need;

    use super::*;
    use crate::install::fixtures::hello;

    #[tokio::test]
    async fn providers_go_first_and_versions_rise() {
        let needs = vec![Need::Package { name: "hello-operator".into(), range: ">=0.2.0".parse().unwrap() }];
        let user = Bundle { package: "user".into(), needs, ..hello("0.1.0").await };
        let ordered = by_needs(vec![user, hello("0.2.0").await, hello("0.1.0").await]);
        let names: Vec<_> = ordered.iter().map(|it| format!("{} {}", it.package, it.version)).collect();
        assert_eq!(names, ["hello-operator 0.1.0", "hello-operator 0.2.0", "user 0.1.0"]);
    }
}
