//! The tasks of `olm-csv-plan`, as a controller that the engine can run.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use olm_csv_plan::{Lane, Task};
use reconciler::{Applier, Controller, Lock, Plan, QueueSpec, Snapshot, Unknown};

use crate::{
    cluster::{peek, with_inputs},
    events::Events,
    lookups::Sources,
    writes::Writes,
};

const INSTALLS: &str = "installs";
const FAN_OUTS: &str = "copies";
const SUMMARIES: &str = "summaries";

pub(crate) struct CsvController {
    pub sources: Arc<Sources>,
    pub events: Events,
}

impl Controller for CsvController {
    type Task = Task;
    type Lookups = Sources;
    type Writes = olm_csv_plan::Plan;

    const QUEUES: &'static [QueueSpec] = &[
        QueueSpec::new(INSTALLS, 8),
        // Many workers, so that a tenant's few copies never wait for a worker. The engine bounds the requests.
        QueueSpec::new(FAN_OUTS, 16),
        QueueSpec::new(SUMMARIES, 16).delayed(Duration::from_millis(250)),
    ];

    fn queue_of(task: &Task) -> &'static str {
        match task.lane() {
            Lane::Install => INSTALLS,
            Lane::FanOut => FAN_OUTS,
            Lane::Summary => SUMMARIES,
        }
    }

    fn initial_tasks(&self) -> Vec<Task> {
        Task::standing(&self.sources.settings)
    }

    fn lookups(&self) -> &Sources {
        &self.sources
    }

    fn plan(&self, task: &Task, snapshot: &Snapshot<'_, Sources>) -> Plan<olm_csv_plan::Plan> {
        with_inputs(&self.sources, snapshot, |inputs| {
            let plan = task.plan(inputs);
            let locks = task.locks(inputs, &plan);
            let wake = plan.wake;
            let retired = plan.retired;
            let locks = locks
                .iter()
                .map(|lock| if lock.is_shared() { Lock::shared(lock.key()) } else { Lock::exclusive(lock.key()) });
            Plan::new(plan).locks(locks).wake_at(wake).retire(retired)
        })
    }

    async fn apply(&self, task: &Task, plan: &olm_csv_plan::Plan, applier: &Applier<'_>) -> anyhow::Result<()> {
        let writes = Writes { task, sources: &self.sources, events: &self.events, applier };
        match task.lane() {
            Lane::FanOut => writes.side_by_side(plan).await?,
            Lane::Install | Lane::Summary => writes.in_order(plan).await?,
        }
        self.events.forget_trouble(task);
        Ok(())
    }

    async fn report_unknown(&self, task: &Task, unknown: &Unknown, applier: &Applier<'_>) -> anyhow::Result<()> {
        // A first list that is slow is no fault, and `/readyz` tells of it.
        if matches!(unknown, Unknown::Loading(_)) {
            return Ok(());
        }
        let Some(subject) = task.subject() else { return Ok(()) };
        let cause = unknown.to_string();
        let (note, doubt) = peek(&self.sources, |inputs| {
            inputs.cluster.get(subject.kind, &subject.namespace, &subject.name)?;
            task.note_stall(inputs, &cause)
        });
        // If we cannot even see the subject, the API server is most likely away and can be told nothing.
        if doubt.is_some() {
            return Ok(());
        }
        self.events.stalled(task, &self.sources.caches, &cause);
        if let Some(note) = note {
            let writes = Writes { task, sources: &self.sources, events: &self.events, applier };
            writes.write(&note, None).await.with_context(|| format!("cannot set the status of {subject}"))?;
        }
        Ok(())
    }
}
