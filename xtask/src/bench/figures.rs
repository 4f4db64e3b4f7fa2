//! Measurements, their medians, and the table of them.

use std::collections::BTreeMap;

/// A column of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray)]
pub enum Metric {
    Seconds,
    #[strum(to_string = "CPU seconds")]
    Cpu,
    #[strum(to_string = "Peak MiB")]
    Peak,
    Requests,
    Writes,
    Failed,
    /// Anything else; the row says what. These are listed below the table.
    #[strum(to_string = "=")]
    Other,
}

impl Metric {
    pub fn show(self, value: f64) -> String {
        let decimals = match self {
            Self::Seconds | Self::Cpu => 2,
            Self::Peak => 1,
            Self::Other if value.fract() != 0.0 => 2,
            _ => 0,
        };
        format!("{value:.decimals$}")
    }
}

/// Every run's measurements of one program, by workload in the order first measured.
#[derive(Default)]
pub struct Figures(Vec<(String, BTreeMap<Metric, Vec<f64>>)>);

pub fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    Some(sorted.get(sorted.len().checked_sub(1)? / 2)?.midpoint(sorted[sorted.len() / 2]))
}

impl Figures {
    pub fn record(&mut self, workload: &str, values: &[(Metric, f64)]) {
        let shown: Vec<_> = values.iter().map(|(metric, value)| format!("{metric} {}", metric.show(*value))).collect();
        eprintln!("  {workload}  {}", shown.join(", "));
        let row = self.0.iter().position(|(name, _)| name == workload).unwrap_or_else(|| {
            self.0.push((workload.to_owned(), BTreeMap::new()));
            self.0.len() - 1
        });
        for (metric, value) in values {
            self.0[row].1.entry(*metric).or_default().push(*value);
        }
    }

    pub fn note(&mut self, what: &str, value: f64) {
        self.record(what, &[(Metric::Other, value)]);
    }

    pub fn get(&self, workload: &str, metric: Metric) -> Option<f64> {
        median(self.0.iter().find(|(name, _)| name == workload)?.1.get(&metric)?)
    }

    /// Markdown. Where the peer has a figure too, a cell reads `ours / peer's (ratio)`.
    pub fn table(&self, peer: &Self) -> String {
        let cell = |workload, metric: Metric| match (self.get(workload, metric), peer.get(workload, metric)) {
            (None, _) => String::new(),
            (Some(ours), None) => metric.show(ours),
            (Some(ours), Some(theirs)) => {
                let ratio = if theirs > 0.0 { format!(" ({:.2})", ours / theirs) } else { String::new() };
                format!("{} / {}{ratio}", metric.show(ours), metric.show(theirs))
            }
        };
        let columns = || <Metric as strum::VariantArray>::VARIANTS.iter().filter(|metric| **metric != Metric::Other);
        let heads: String = columns().map(|metric| format!(" {metric} |")).collect();
        let mut table = format!("| Workload |{heads}\n|---|{}\n", "---|".repeat(columns().count()));
        let mut notes = String::new();
        for (workload, metrics) in &self.0 {
            if metrics.contains_key(&Metric::Other) {
                notes += &format!("- {workload}: {}\n", cell(workload, Metric::Other));
            } else {
                let cells: String = columns().map(|metric| format!(" {} |", cell(workload, *metric))).collect();
                table += &format!("| {workload} |{cells}\n");
            }
        }
        format!("{table}\n{notes}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_order_and_outliers() {
        assert_eq!([&[][..], &[9.0, 1.0, 2.0], &[4.0, 1.0]].map(median), [None, Some(2.0), Some(2.5)]);
    }

    #[test]
    fn a_cell_has_both_medians_and_their_ratio() {
        let mut ours = Figures::default();
        let mut peer = Figures::default();
        for requests in [10.0, 90.0, 20.0] {
            ours.record("install", &[(Metric::Requests, requests), (Metric::Failed, 0.0)]);
        }
        peer.record("install", &[(Metric::Requests, 80.0), (Metric::Failed, 0.0)]);
        assert_eq!(ours.table(&peer).lines().nth(2), Some("| install |  |  |  | 20 / 80 (0.25) |  | 0 / 0 |"));
    }
}
