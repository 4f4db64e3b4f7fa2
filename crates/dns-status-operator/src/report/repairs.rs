//! Putting back a status that somebody else has changed, without fighting a second writer at the API's speed.

use std::{collections::VecDeque, time::Duration};

use dns_api::DnsReportStatus;
use tokio::time::Instant;

/// At most this many repairs within [`WINDOW`].
const BURST: usize = 3;
const WINDOW: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Repairs {
    published: Option<DnsReportStatus>,
    recent: VecDeque<Instant>,
}

impl Repairs {
    /// How long a write of `verdict` has to wait. News never does.
    pub fn delay(&self, verdict: &DnsReportStatus, now: Instant) -> Option<Duration> {
        if self.recent.len() < BURST || !self.is_repair(verdict) {
            return None;
        }
        let oldest = self.recent.front()?;
        WINDOW.checked_sub(now - *oldest).filter(|left| !left.is_zero())
    }

    pub fn wrote(&mut self, verdict: DnsReportStatus, now: Instant) {
        if self.is_repair(&verdict) {
            self.recent.push_back(now);
            self.recent.drain(..self.recent.len().saturating_sub(BURST));
        }
        self.published = Some(verdict);
    }

    fn is_repair(&self, verdict: &DnsReportStatus) -> bool {
        self.published.as_ref() == Some(verdict)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_verdict_is_put_back_three_times_a_minute_and_a_new_one_at_once() {
        let mut repairs = Repairs::default();
        let same = DnsReportStatus::default();
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);
        for second in [0, 1, 2, 3] {
            assert_eq!(repairs.delay(&same, at(second)), None);
            repairs.wrote(same.clone(), at(second));
        }
        assert_eq!(repairs.delay(&same, at(4)), Some(Duration::from_secs(57)));
        assert_eq!(repairs.delay(&same, at(61)), None);
        let mut news = same;
        news.service = Some("a/b".into());
        assert_eq!(repairs.delay(&news, at(4)), None);
    }
}
