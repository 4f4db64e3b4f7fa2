//! The series that every operator's process has.

use prometheus::{IntGauge, Opts, PullingGauge, Registry};

use crate::election::Leadership;

pub(crate) fn registry(name: &str, version: &str, leadership: Leadership) -> prometheus::Result<Registry> {
    let registry = Registry::new();
    #[cfg(target_os = "linux")]
    registry.register(Box::new(linux::Process::new()))?;

    let build = Opts::new("steward_build_info", "Always 1; the labels name the operator and its version.");
    let build = IntGauge::with_opts(build.const_label("operator", name).const_label("version", version))?;
    build.set(1);
    registry.register(Box::new(build))?;

    let leads = Box::new(move || f64::from(leadership.is_leader()));
    let leader = PullingGauge::new("steward_leader", "1 while this replica may write, 0 while it stands by.", leads)?;
    registry.register(Box::new(leader))?;
    Ok(registry)
}

#[cfg(target_os = "linux")]
mod linux {
    use prometheus::{
        core::{Collector, Desc},
        process_collector::ProcessCollector,
        proto::{Counter, MetricFamily},
    };

    /// The standard `process_` series. The library counts CPU time in whole seconds, of which a quiet operator uses
    /// one in an hour, so that a graph of its rate would be all spikes.
    pub(super) struct Process(ProcessCollector);

    impl Process {
        pub(super) fn new() -> Self {
            Self(ProcessCollector::for_self())
        }
    }

    impl Collector for Process {
        fn desc(&self) -> Vec<&Desc> {
            self.0.desc()
        }

        fn collect(&self) -> Vec<MetricFamily> {
            let mut families = self.0.collect();
            if let Some(cpu) = families.iter_mut().find(|family| family.name() == "process_cpu_seconds_total")
                && let Some(series) = cpu.mut_metric().first_mut()
                && let Ok(stat) = procfs::process::Process::myself().and_then(|process| process.stat())
            {
                let mut seconds = Counter::default();
                seconds.set_value((stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64);
                series.set_counter(seconds);
            }
            families
        }
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        #[test]
        fn cpu_time_has_fractions_of_a_second() {
            let registry = prometheus::Registry::new();
            registry.register(Box::new(Process::new())).unwrap();
            // Scraping is the work that moves the counter.
            let has_fraction = (0..100_000).any(|_| {
                let text = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
                text.lines().any(|line| line.starts_with("process_cpu_seconds_total ") && line.contains('.'))
            });
            assert!(has_fraction);
        }
    }
}
