//! The decisions of `olm-operator`'s ClusterServiceVersion controller, as pure functions.
//!
//! ```text
//! JSON --decode--> view in a Cluster --Task::plan--> Plan --the controller--> API server
//! ```
//!
//! A [`Task`] names one thing to look after. Planning it reads small views through the [`Cluster`] trait and returns
//! the [`Write`]s that are due, in order, and at most a time to look again. There is no client, clock or `async` here,
//! and everything follows from stored state: a plan that is cut short at any write is simply made again.
//!
//! Each folder uses only those above it in this table.
//!
//! | Folder | Holds |
//! |---|---|
//! | `fields` | comparing and merging JSON as the API server stores it |
//! | `view` | what we keep of each kind |
//! | `plan` | writes, and how to word the common ones |
//! | `access` | what an account may do, and what a scoped OperatorGroup allows |
//! | `group` | OperatorGroups, and whether a CSV is a member of one |
//! | `rbac` | the roles and bindings that follow from a CSV |
//! | `csv` | a CSV's phases, requirements and install |
//! | `copies`, `components`, `openshift` | copied CSVs, Operator objects, and ClusterOperators |

mod access;
mod certs;
mod cluster;
mod components;
mod copies;
mod csv;
mod explain;
mod fields;
mod group;
mod kind;
mod openshift;
mod plan;
mod rbac;
mod scheduling;
mod settings;
mod task;
mod timing;
mod view;

pub use certs::{IssueError, Issued};
pub use cluster::{Cluster, Discovery, Inputs, Scope};
pub use explain::{CertificateReport, CsvSummary, DeploymentReport, Explanation, PodReport, WebhookReport};
pub use kind::{Kind, Target};
pub use plan::{Account, Action, Blocker, Event, Fallback, Plan, Rollout, Warning, Write};
pub use scheduling::Lock;
pub use settings::{COMPONENTS, FIELD_MANAGER, ROTATE, Settings};
pub use task::{Lane, Task};
pub use view::{CopyContent, CopySource, Index, Meta, Object, decode};
