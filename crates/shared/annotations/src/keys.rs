//! Rook's component keys. They are case-sensitive. An operator may use any others beside them.

/// Every component but [`CLUSTER_METADATA`].
pub const ALL: &str = "all";
/// The cluster's own metadata, to which [`ALL`] does not apply.
pub const CLUSTER_METADATA: &str = "clusterMetadata";
/// Ceph managers.
pub const MGR: &str = "mgr";
/// The Ceph dashboard.
pub const DASHBOARD: &str = "dashboard";
/// Ceph monitors.
pub const MON: &str = "mon";
/// Key rotation jobs.
pub const KEY_ROTATION: &str = "keyrotation";
/// Jobs that prepare OSDs.
pub const OSD_PREPARE: &str = "prepareosd";
/// OSDs.
pub const OSD: &str = "osd";
/// Cleanup jobs.
pub const CLEANUP: &str = "cleanup";
/// The Ceph metrics exporter.
pub const CEPH_EXPORTER: &str = "exporter";
/// Jobs that detect versions.
pub const CMD_REPORTER: &str = "cmdreporter";
/// Crash collectors.
pub const CRASH_COLLECTOR: &str = "crashcollector";
/// Metadata servers.
pub const MDS: &str = "mds";
/// Object gateways.
pub const RGW: &str = "rgw";
/// The arbiter monitor of a stretched cluster.
pub const ARBITER: &str = "arbiter";
/// Monitoring resources.
pub const MONITORING: &str = "monitoring";
