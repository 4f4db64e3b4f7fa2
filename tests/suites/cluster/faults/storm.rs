//! The faults, and an operator that is exposed to them.

use std::{cell::Cell, convert::Infallible, time::Duration};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use testbed::{Cluster, Launch, Mishap, Operator, Proxy, kind, text};
use tokio::time::{sleep, timeout};

/// What the operator suffers throughout one stage of a test.
#[derive(Clone, Copy, Debug)]
pub enum Weather {
    /// SIGKILL, again and again, each time right after one of its next few writes.
    Kills { at_most_every: u32 },
    /// The first write goes wrong, and then one request in six.
    BadNetwork,
}

/// What happens to the cluster once, while the operator is at work.
#[derive(Clone, Copy, Debug)]
pub enum Incident {
    ApiServerRestarts,
    WatchHistoryLost,
    /// This CRD is deleted, with its objects, and put back.
    CrdRemoved(&'static str),
}

/// An operator that reaches the API server through a proxy.
pub struct Exposed {
    pub operator: Operator,
    proxy: Proxy,
    /// How often the operator has been killed.
    pub kills: u32,
}

impl Exposed {
    pub async fn start(cluster: &Cluster, launch: Launch<'_>) -> Result<Self> {
        let proxy = cluster.proxy("exposed").await?;
        Ok(Self { operator: launch.user("exposed").kubeconfig(&proxy.kubeconfig).start().await?, proxy, kills: 0 })
    }

    /// Lets `weather` rage until `stage` is done, which has to happen in spite of it.
    ///
    /// Fails if the operator was never hit. The stage has to make it write, which is when the first fault strikes.
    pub async fn during(&mut self, weather: Weather, rng: Rng, stage: impl Future<Output = Result<()>>) -> Result<()> {
        let kills = Cell::new(0);
        let mishaps = self.proxy.mishaps();
        let Self { operator, proxy, .. } = self;
        let stage = async {
            stage.await?;
            // The stage can see the effect of a write a moment before the operator is killed for it.
            let was_hit = async {
                while kills.get() == 0 && proxy.mishaps() == mishaps {
                    sleep(Duration::from_millis(20)).await;
                }
            };
            timeout(Duration::from_secs(10), was_hit).await.context("no fault struck, so the stage proved nothing")
        };
        // Biased, so that the weather is set before the stage takes its first step.
        let outcome = tokio::select! {
            biased;
            Err(failure) = suffer(operator, proxy, weather, rng, &kills) => Err(failure),
            outcome = stage => outcome,
        };
        self.kills += kills.get();
        self.proxy.clear();
        self.operator.ensure_running()?;
        outcome.with_context(|| format!("under {weather:?}"))
    }

    /// Fails unless the operator is ready and falls silent.
    pub async fn at_rest(&mut self, cluster: &Cluster) -> Result<()> {
        self.operator.ready().await?;
        let mut audit = cluster.audit("exposed")?;
        let last = audit.until_quiet(Duration::from_secs(2)).await?;
        ensure!(last.count() < 200, "the operator was slow to fall silent: {last}");
        Ok(())
    }
}

async fn suffer(
    operator: &mut Operator,
    proxy: &Proxy,
    weather: Weather,
    mut rng: Rng,
    kills: &Cell<u32>,
) -> Result<Infallible> {
    match weather {
        Weather::Kills { at_most_every } => loop {
            // The first kill comes early, so that even the shortest stage has a kill.
            let most = if kills.get() == 0 { at_most_every.div_ceil(5) } else { at_most_every };
            proxy.halt_after(rng.u32(1..=most)).await;
            operator.ensure_running()?;
            operator.kill();
            kills.update(|kills| kills + 1);
            proxy.clear();
            operator.respawn()?;
        },
        Weather::BadNetwork => {
            let mut has_hit_a_write = false;
            proxy.set_weather(move |method, _| {
                if method == http::Method::GET || std::mem::replace(&mut has_hit_a_write, true) {
                    return mishap(&mut rng, method);
                }
                std::iter::repeat_with(|| mishap(&mut rng, method)).flatten().next()
            });
            std::future::pending().await
        }
    }
}

fn mishap(rng: &mut Rng, method: &http::Method) -> Option<Mishap> {
    match rng.u8(..48) {
        0 => Some(Mishap::Refused(429)),
        1 => Some(Mishap::Refused(500)),
        2 => Some(Mishap::Refused(503)),
        3 | 4 => Some(Mishap::Delayed(Duration::from_millis(rng.u64(..1000)))),
        5 => Some(Mishap::Cut),
        6 => Some(Mishap::ReplyLost),
        // Cutting all connections restarts every watch. If a read could cut them again, the cuts would never end.
        7 if method != http::Method::GET => Some(Mishap::AllCut),
        7 => Some(Mishap::Cut),
        _ => None,
    }
}

impl Incident {
    /// One of the two outages, by turns, as each takes seconds.
    pub fn outage(seed: u64) -> Self {
        if seed.is_multiple_of(2) { Self::WatchHistoryLost } else { Self::ApiServerRestarts }
    }

    /// Strikes after a moment, when the operator has begun to react to the test's last step.
    pub async fn strike(self, cluster: &Cluster, mut rng: Rng) -> Result<()> {
        sleep(Duration::from_millis(rng.u64(..200))).await;
        match self {
            Self::ApiServerRestarts => cluster.restart_api_server().await,
            Self::WatchHistoryLost => cluster.lose_watch_history().await,
            Self::CrdRemoved(name) => {
                let mut crd = cluster.get(kind::CRD, "", name).await?;
                cluster.delete(kind::CRD, "", name).await?;
                cluster.wait_gone(kind::CRD, "", name).await?;
                sleep(Duration::from_millis(rng.u64(..1500))).await;
                crd["metadata"] = json!({"name": text(&crd, "/metadata/name")});
                crd["status"] = Value::Null;
                cluster.apply_crd(crd).await
            }
        }
    }
}
