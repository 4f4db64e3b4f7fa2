//! Every query is answered, and CoreDNS's metrics or its Corefile tell of trouble to come.

use conditions::Status::{False, True, Unknown};
use openshift_api::UPGRADEABLE;
use testbed::dns::Fault;

use super::*;
use crate::discovery::Corefile;

impl Scenario {
    /// Lets time pass with each replica at this count of failed reloads, and this checksum.
    fn reloaded(&mut self, seconds: i64, replicas: [(u64, &str); 2]) {
        for (pod, (failed_reloads, checksum)) in self.layout.pods.iter().zip(replicas) {
            let checksum = Some(checksum.to_owned()).filter(|checksum| !checksum.is_empty());
            let plugins = ["k8s_gateway".to_owned()].into();
            self.readings.insert(pod.ips[0], Reading { failed_reloads, checksum, plugins, ..Reading::default() });
        }
        self.pass(seconds);
    }

    fn edit_corefile(&mut self, line: &str) {
        self.layout.corefile = Corefile::parse(&format!(".:53 {{\nkubernetes cluster.local\n{line}\n}}")).unwrap();
    }
}

#[test]
fn a_failed_reload_blocks_an_upgrade_until_it_is_mended_and_restarts_change_nothing() {
    let mut scenario = Scenario::healthy(Layout::kubeadm());
    scenario.reloaded(60, [(0, ""); 2]);
    assert_eq!(scenario.writes, 0);

    for (checksum, status, reason, words) in
        [("bad", False, "CorefileInvalid", "see Upgradeable"), ("mended", True, "AsExpected", "All is well")]
    {
        scenario.reloaded(10, [(1, checksum); 2]);
        let writes = scenario.writes;
        scenario.restart();
        scenario.pass(600);
        scenario.says(UPGRADEABLE, status, reason, &[]);
        scenario.says(DEGRADED, False, "AsExpected", &[words]);
        assert_eq!(scenario.writes, writes);
    }
}

#[test]
fn a_failure_from_before_the_operator_is_unknown_unless_something_decides_it() {
    for (line, replicas, status, reason, words) in [
        ("errors", [(1, "a"), (1, "a")], Unknown, "CorefileUnverified", "log"),
        ("k8s_gateway", [(1, "a"), (1, "a")], Unknown, "CorefileUnverified", "log"),
        ("proxy", [(1, "a"), (1, "a")], False, "CorefileInvalid", "line 3 has the unknown directive proxy"),
        ("cahce 30", [(0, ""), (0, "")], False, "CorefileInvalid", "probably for cache"),
        ("errors", [(1, "a"), (0, "a")], True, "AsExpected", ""),
        ("views", [(0, ""), (0, "")], True, "AsExpected", ""),
        ("errors }\n#", [(0, ""), (0, "")], False, "CorefileInvalid", "line 3"),
    ] {
        let mut scenario = Scenario::new(Layout::kubeadm());
        scenario.edit_corefile(line);
        scenario.reloaded(20, replicas);
        scenario.says(UPGRADEABLE, status, reason, &[words]);
    }
}

#[test]
fn a_rejection_is_forgotten_with_the_replicas_or_the_metrics_that_told_of_it() {
    for restarted in [true, false] {
        let mut scenario = Scenario::healthy(Layout::kubeadm());
        scenario.reloaded(10, [(0, ""); 2]);
        scenario.reloaded(10, [(1, "bad"); 2]);
        if restarted {
            scenario.reloaded(10, [(0, ""); 2]);
        } else {
            scenario.readings.clear();
            scenario.pass(130);
        }
        scenario.says(UPGRADEABLE, True, "AsExpected", &[]);
    }
}

#[test]
fn replicas_may_differ_while_an_edit_spreads_or_if_the_file_reads_the_environment() {
    for (line, status, reason) in [("errors", False, "CorefilesDiffer"), ("bind {$POD_IP}", True, "AsExpected")] {
        let mut scenario = Scenario::healthy(Layout::kubeadm());
        scenario.edit_corefile(line);
        scenario.reloaded(240, [(0, "old"), (0, "new")]);
        assert_eq!(scenario.writes, 0);
        scenario.pass(10);
        scenario.says(UPGRADEABLE, status, reason, &[]);
    }
}

#[tokio::test]
async fn unhealthy_upstreams_and_rejected_queries_explain_a_finding_and_make_none() {
    let mut live = Live::start("").await;
    live.settle().await;
    for count in 1..=6 {
        let upstream_failures = [("192.0.2.1:53".into(), count), ("192.0.2.2:53".into(), 7)].into();
        let reading = Reading { upstream_failures, rejected_queries: count, ..Reading::default() };
        live.scenario.readings.insert([10, 244, 0, 1].into(), reading);
        live.rounds(1).await;
    }
    assert_eq!(live.scenario.writes, 0);

    live.replicas.iter().for_each(|replica| replica.set(Fault::NoForwarding));
    live.outlast_the_delay().await;
    live.scenario.says(DEGRADED, True, "Forwarding_ServerFailure", &["upstream 192.0.2.1:53;", "max_concurrent"]);
}
