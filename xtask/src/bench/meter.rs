//! Measuring one workload of a running operator.

use std::time::{Duration, Instant};

use anyhow::Result;
use testbed::{Audit, Cluster, Operator};
use tokio::time::sleep;

use super::figures::{Figures, Metric};

/// The silence after which an operator counts as done with a workload.
const GAP: Duration = Duration::from_secs(3);

pub struct Meter<'a> {
    pub operator: Operator,
    pub figures: &'a mut Figures,
    audit: Audit,
    cpu_before: Duration,
}

/// What a workload cost.
pub struct Cost {
    pub cpu: f64,
    pub peak: f64,
    pub requests: f64,
}

impl<'a> Meter<'a> {
    /// The first workload includes the operator's start.
    pub fn start(cluster: &Cluster, launch: testbed::Launch<'_>, figures: &'a mut Figures) -> Result<Self> {
        let audit = cluster.audit("measured")?;
        Ok(Self { operator: launch.user("measured").spawn()?, figures, audit, cpu_before: Duration::ZERO })
    }

    /// Waits out the effects of preparation, and leaves them out of the next workload.
    pub async fn settle(&mut self) -> Result<()> {
        self.audit.until_quiet(GAP).await?;
        self.reset()
    }

    /// Leaves what has happened so far out of the next workload.
    pub fn reset(&mut self) -> Result<()> {
        self.audit.take()?;
        self.cpu_before = self.operator.cpu()?;
        Ok(())
    }

    /// Times `work`, and counts what the operator does until it falls silent.
    pub async fn timed(&mut self, workload: &str, work: impl Future<Output = Result<()>>) -> Result<Cost> {
        let start = Instant::now();
        work.await?;
        let seconds = start.elapsed().as_secs_f64();
        let requests = self.audit.until_quiet(GAP).await?;
        self.record(workload, Some(seconds), &requests)
    }

    /// Counts what the operator does in a fixed time.
    pub async fn held(&mut self, workload: &str, seconds: u64) -> Result<Cost> {
        sleep(Duration::from_secs(seconds)).await;
        let requests = self.audit.take()?;
        self.record(workload, None, &requests)
    }

    /// Kills the operator and starts it again.
    pub fn restart(&mut self) -> Result<()> {
        self.cpu_before = Duration::ZERO;
        self.operator.respawn()
    }

    fn record(&mut self, workload: &str, seconds: Option<f64>, requests: &testbed::Requests) -> Result<Cost> {
        self.operator.ensure_running()?;
        let total = self.operator.cpu()?;
        let cpu = (total - std::mem::replace(&mut self.cpu_before, total)).as_secs_f64();
        let cost = Cost { cpu, peak: self.operator.peak_mib()?, requests: requests.count() as f64 };
        let mut values = Vec::from_iter(seconds.map(|seconds| (Metric::Seconds, seconds)));
        values.extend([
            (Metric::Cpu, cost.cpu),
            (Metric::Peak, cost.peak),
            (Metric::Requests, cost.requests),
            (Metric::Writes, requests.writes() as f64),
            (Metric::Failed, requests.failed() as f64),
        ]);
        self.figures.record(workload, &values);
        Ok(cost)
    }
}
