//! The decisions of `olm-operator`, as pure functions.
//!
//! ```text
//! JSON --decode--> view in a Cluster --Task::plan--> Plan --the controller--> API server
//! ```
//!
//! A [`Task`] names one thing to look after. Planning it reads small views through the [`Cluster`] trait and returns
//! the [`Write`]s that are due, in order, and at most a time to look again. There is no client, clock or `async` here,
//! and everything follows from stored state: a plan that is cut short at any write is simply made again.

mod adoption;
mod api_roles;
mod certs;
mod cluster;
mod cluster_operator;
mod condition;
mod config;
mod copies;
mod csv;
mod delegation;
mod explain;
mod fields;
mod group;
mod kind;
mod labelling;
mod operator;
mod orphans;
mod plan;
mod rights;
mod rules;
mod settings;
mod task;
mod view;
mod wanted;

pub use certs::{IssueError, Issued};
pub use cluster::{Cluster, Discovery, Scope, World};
pub use copies::{CopyContent, CopySource};
pub use csv::{Fallback, Rollout};
pub use explain::{CertificateReport, CsvSummary, DeploymentReport, Explanation, PodReport, WebhookReport};
pub use kind::{Kind, Target};
pub use plan::{Account, Action, Blocker, Event, Plan, Write};
pub use settings::{COMPONENTS, FIELD_MANAGER, PAUSED, ROTATE, Settings};
pub use task::{Lane, Task};
pub use view::{Index, Meta, Object, decode};
