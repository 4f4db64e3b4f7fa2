//! Where a bundle goes in the chain of versions that its namespace has.

use olm_bundle::Bundle;
use versions::Chains;

use crate::installed::Installed;

#[derive(Clone, Debug, Default)]
pub struct Lineage {
    /// The package's ClusterServiceVersions in this namespace.
    pub own: Vec<Installed>,
    /// The one with the bundle's own name, from an earlier run.
    pub same: Option<Installed>,
    /// The one that the bundle replaces.
    pub predecessor: Option<Installed>,
    /// The successors of `same`, newest first, which have to go for it to run again.
    pub abandoned: Vec<Installed>,
    pub is_downgrade: bool,
}

impl Lineage {
    pub fn of(bundle: &Bundle, namespace: &str, installed: &[Installed]) -> Self {
        let related = |it: &&Installed| {
            it.package == bundle.package || it.name == bundle.name() || it.name == bundle.csv.spec.replaces
        };
        let own: Vec<_> = installed.iter().filter(|it| it.namespace == namespace).filter(related).cloned().collect();
        let chains = Chains::new(own.iter().map(|it| (it.name.as_str(), Some(it.csv.spec.replaces.as_str()))));
        let find = |name: &str| own.iter().find(|it| it.name == name).cloned();

        let same = find(bundle.name());
        let (predecessor, abandoned) = match &same {
            Some(same) => {
                let successors = chains.descendants(&same.name).into_iter().rev().filter_map(find).collect();
                (chains.predecessor(&same.name).and_then(find), successors)
            }
            None => (chains.heads().into_iter().filter_map(find).max_by(|a, b| a.version.cmp(&b.version)), Vec::new()),
        };
        let current = same.as_ref().or(predecessor.as_ref());
        let is_downgrade =
            !abandoned.is_empty() || current.is_some_and(|it| it.version.cmp_precedence(&bundle.version).is_gt());
        Self { own, same, predecessor, abandoned, is_downgrade }
    }

    /// The ClusterServiceVersion that the package is at or on its way to.
    pub fn latest(&self) -> Option<&Installed> {
        self.abandoned.first().or(self.same.as_ref()).or(self.predecessor.as_ref())
    }

    pub fn includes(&self, other: &Installed) -> bool {
        self.own.iter().any(|it| it.namespace == other.namespace && it.name == other.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::install::fixtures::{hello, installed};

    #[tokio::test]
    async fn a_bundle_finds_its_place() {
        let name = |version: &str| format!("hello-operator.v{version}");
        // What is installed, as version and replaced version; then the predecessor, the abandoned, and a downgrade.
        let cases: [(&[_], _, &[&str], _); 6] = [
            (&[], None, &[], false),
            (&[("0.0.1", "")], Some("0.0.1"), &[], false),
            (&[("0.0.1", ""), ("0.1.0", "0.0.1")], Some("0.1.0"), &[], false),
            (&[("0.1.0", ""), ("0.2.0", "0.1.0")], Some("0.1.0"), &[], false),
            (&[("0.3.0", "0.2.0")], Some("0.3.0"), &[], true),
            (&[("0.2.0", ""), ("0.3.0", "0.2.0"), ("0.4.0", "0.3.0")], None, &["0.4.0", "0.3.0"], true),
        ];
        let bundle = hello("0.2.0").await;
        for (chain, predecessor, abandoned, is_downgrade) in cases {
            let mut all: Vec<_> = chain.iter().map(|(it, old)| installed("ns", &name(it), &name(old))).collect();
            all.extend([installed("elsewhere", &name("9.0.0"), ""), installed("ns", "other.v9.0.0", "")]);
            let lineage = Lineage::of(&bundle, "ns", &all);
            assert_eq!(lineage.predecessor.map(|it| it.name), predecessor.map(name), "{chain:?}");
            assert_eq!(lineage.abandoned.iter().map(|it| it.version.to_string()).collect::<Vec<_>>(), abandoned);
            assert_eq!(lineage.is_downgrade, is_downgrade, "{chain:?}");
        }
    }
}
