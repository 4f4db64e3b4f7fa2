//! The status of a DNSReport as it is stored.

use dns_api::{Diagnosis, DnsReportStatus};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReportStatus {
    #[serde(flatten)]
    pub summary: DnsReportStatus,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
}

impl ReportStatus {
    /// Whether anything is failing, however recently it began.
    pub fn shows_a_fault(&self) -> bool {
        !self.summary.failing_targets.is_empty() || !self.diagnosis.findings.is_empty()
    }

    /// The status to store in place of this one, unless it is the same. Transition times and others' conditions stay.
    pub fn updated_to(&self, mut verdict: Self) -> Option<Self> {
        let mut conditions = self.summary.conditions.clone();
        conditions::merge(&mut conditions, verdict.summary.conditions);
        verdict.summary.conditions = conditions;
        Some(verdict).filter(|status| status != self)
    }
}
