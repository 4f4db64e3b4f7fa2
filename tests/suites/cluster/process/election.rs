//! Two replicas and one Lease.

use std::time::Duration;

use anyhow::{Result, ensure};
use testbed::{Cluster, Operator, eventually, kind, olm, text};

async fn replica(cluster: &Cluster, name: &str) -> Result<Operator> {
    cluster.olm_operator().args(["--leader-elect"]).user(name).env("POD_NAME", name).start().await
}

async fn leads(replica: &Operator, expected: bool) -> Result<()> {
    eventually(&format!("{}'s leadership to be {expected}", replica.user()), async || {
        let leader = replica.metric("steward_leader", &[]).await?;
        ensure!(leader == Some(expected.into()), "steward_leader is {leader:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn only_the_holder_of_the_lease_writes_through_stops_stalls_and_outages() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.apply_crds("deploy/crds/olm").await?;
    cluster.tenant("shop").await?;
    let holder = async || -> Result<String> {
        Ok(text(&cluster.get(kind::LEASE, "default", "olm-operator").await?, "/spec/holderIdentity").to_owned())
    };

    // A clean stop frees the Lease, so that nobody has to wait for it to run out.
    let mut first = replica(&cluster, "first").await?;
    leads(&first, true).await?;
    assert!(holder().await?.starts_with("first_"));
    assert!(first.terminate().await?.success());
    assert_eq!(holder().await?, "");

    // A process that elects no leader gives way to one that does.
    let mut unelected = cluster.olm_operator().user("unelected").start().await?;
    leads(&unelected, true).await?;
    first.restart().await?;
    leads(&unelected, false).await?;
    unelected.kill();

    // A standby is ready, and writes nothing.
    leads(&first, true).await?;
    let mut audit = cluster.audit("second")?;
    let second = replica(&cluster, "second").await?;
    cluster.install("shop", olm::csv("shop", "1.0.0")).await?;
    leads(&second, false).await?;
    let requests = audit.take_all()?;
    assert!(requests.count() > 0 && requests.writes() == 0, "{requests}");

    // While the Lease is held, a process that elects no leader, as on a laptop, writes nothing either.
    let mut audit = cluster.audit("laptop")?;
    let mut laptop = cluster.olm_operator().user("laptop").start().await?;
    laptop.logged("standing by").await?;
    cluster.tenant("bank").await?;
    cluster.install("bank", olm::csv("bank", "1.0.0")).await?;
    let requests = audit.take_all()?;
    assert!(requests.count() > 0 && requests.writes() == 0, "{requests}");
    laptop.kill();

    // A leader that stalls past its lease wakes up to a backlog of work, and leaves all of it alone. It is
    // stalled at rest, as a write that it began while it led may be past recall.
    let mut audit = cluster.audit("first")?;
    audit.until_quiet(Duration::from_secs(2)).await?;
    first.freeze()?;
    leads(&second, true).await?;
    cluster.install("shop", olm::csv("shop", "1.1.0").replaces("1.0.0")).await?;
    first.thaw()?;
    first.logged("standing by").await?;
    cluster.install("shop", olm::csv("shop", "1.2.0").replaces("1.1.0")).await?;
    let requests = audit.take()?;
    assert_eq!(requests.writes(), 0, "{requests}");
    first.kill();

    // A leader that cannot renew steps down by itself, and needs no restart to lead again.
    cluster.stop_api_server()?;
    leads(&second, false).await?;
    cluster.start_api_server().await?;
    cluster.install("shop", olm::csv("shop", "1.3.0").replaces("1.2.0")).await?;
    assert!(holder().await?.starts_with("second_"));
    Ok(())
}
