//! Other people's catalogs.

use anyhow::{Context, Result};
use olm_catalog::{Catalog, Impact, Keep};

use crate::{grpc, outline, usable, workspace};

#[tokio::test]
#[ignore = "needs STEWARD_CATALOGS"]
async fn every_sample_loads_but_the_obsolete_one() -> Result<()> {
    let folder =
        workspace(std::env::var_os("STEWARD_CATALOGS").context("STEWARD_CATALOGS is not set")?).join("samples");
    let mut loaded = 0;
    for sample in std::fs::read_dir(&folder)? {
        let path = sample?.path();
        if path.ends_with("obsolete") {
            continue;
        }
        let catalog = Catalog::open(&path, Keep::Everything)?;
        let problems = catalog.check()?;
        assert!(problems.iter().all(|problem| problem.impact == Impact::Warning), "{problems:#?}");
        assert_eq!(usable(&catalog).len(), 1, "{}", path.display());
        let expected = outline(&catalog);
        assert_eq!(outline(&grpc::through_a_server(catalog.into()).await?), expected, "{}", path.display());
        loaded += 1;
    }
    assert!(loaded > 0);

    let obsolete = Catalog::open(&folder.join("obsolete"), Keep::Graph)?;
    assert!(usable(&obsolete).is_empty());
    assert!(obsolete.problems()[0].message.contains("an obsolete form"), "{:?}", obsolete.problems());
    Ok(())
}
