//! Reading the few metrics in which CoreDNS tells what no query shows.
//!
//! The counts of real clients' errors are left alone, since a client may ask for anything.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use anyhow::{Result, anyhow, ensure};
use futures::future::join_all;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::{body::Bytes, client::conn::http1};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpStream, time::timeout};

/// The metrics are read in every third round.
pub const ROUNDS_PER_READING: u32 = 3;
/// Replicas share their configuration and their upstreams, so a few of them speak for all.
const MAX_REPLICAS: usize = 8;
/// A replica with many zones serves some hundred kB.
const MAX_BYTES: usize = 4 << 20;

/// The counters of one replica at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub failed_reloads: u64,
    /// Of the latest Corefile that the replica has tried to reload, with success or not. There is none before a reload.
    pub checksum: Option<String>,
    /// The failed health checks of each upstream resolver.
    pub upstream_failures: BTreeMap<String, u64>,
    /// The queries that `forward` has turned away at `max_concurrent`.
    pub rejected_queries: u64,
    pub plugins: BTreeSet<String>,
}

impl Reading {
    /// Takes our few series from Prometheus's text format.
    pub fn parse(text: &str) -> Self {
        let mut reading = Self::default();
        for line in text.lines() {
            let Some((series, value)) = line.rsplit_once(' ') else { continue };
            let (name, labels) = series.split_once('{').unwrap_or((series, ""));
            // Large counts come as 1.2e+06.
            let count = || value.parse::<f64>().map_or(0, |count| count as u64);
            match name {
                "coredns_reload_failed_total" => reading.failed_reloads = count(),
                "coredns_reload_version_info" => reading.checksum = label(labels, "value"),
                "coredns_forward_max_concurrent_rejects_total" => reading.rejected_queries = count(),
                // CoreDNS 1.11 renamed the first of these to the second.
                "coredns_forward_healthcheck_failures_total" | "coredns_proxy_healthcheck_failures_total" => {
                    reading.upstream_failures.extend(label(labels, "to").map(|upstream| (upstream, count())));
                }
                "coredns_plugin_enabled" => reading.plugins.extend(label(labels, "name")),
                _ => {}
            }
        }
        reading
    }
}

/// The value of a label, made fit for a message. The values that we read hold no comma or quote.
fn label(labels: &str, name: &str) -> Option<String> {
    let value = labels.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix("=\""))?;
    Some(value.split('"').next()?.escape_default().take(253).collect())
}

/// Reads the first few of these replicas. A replica that does not serve its metrics to us is left out.
pub async fn read(replicas: &BTreeSet<IpAddr>, port: u16, limit: Duration) -> BTreeMap<IpAddr, Reading> {
    let read_one = async |replica: &IpAddr| {
        let fetched = timeout(limit, fetch(SocketAddr::new(*replica, port))).await;
        let reading = fetched.unwrap_or_else(|elapsed| Err(elapsed.into()));
        let reading = reading.inspect_err(|error| tracing::debug!(%replica, %error, "cannot read CoreDNS's metrics"));
        Some((*replica, reading.ok()?))
    };
    join_all(replicas.iter().take(MAX_REPLICAS).map(read_one)).await.into_iter().flatten().collect()
}

async fn fetch(address: SocketAddr) -> Result<Reading> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(TcpStream::connect(address).await?)).await?;
    let request = http::Request::get("/metrics").header("host", address.to_string()).body(Empty::<Bytes>::new())?;
    // The connection ends once the sender has been dropped, at the end of this block.
    let exchange = async move {
        let response = sender.send_request(request).await?;
        ensure!(response.status().is_success(), "the reply is {}", response.status());
        let body = Limited::new(response.into_body(), MAX_BYTES).collect().await.map_err(|error| anyhow!(error))?;
        Ok(Reading::parse(&String::from_utf8_lossy(&body.to_bytes())))
    };
    tokio::join!(exchange, connection).0
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpListener,
    };

    use super::*;

    const METRICS: &str = r#"# HELP coredns_reload_failed_total Failed reloads 7
coredns_dns_responses_total{rcode="SERVFAIL",server="dns://:53",zone="."} 900
coredns_forward_healthcheck_failures_total{to="192.0.2.1:53"} 10
coredns_proxy_healthcheck_failures_total{proxy_name="forward",to="[2001:db8::1]:53"} 1.2e+06
coredns_forward_max_concurrent_rejects_total 8
coredns_plugin_enabled{name="errors",server="dns://:53",zone="."} 1
coredns_reload_failed_total 1
coredns_reload_version_info{hash="md5",value="008dc814"} 1
"#;

    #[tokio::test]
    async fn the_series_of_old_and_new_versions_are_read_unless_the_reply_is_an_error_or_huge() {
        let expected = Reading {
            failed_reloads: 1,
            checksum: Some("008dc814".into()),
            upstream_failures: [("192.0.2.1:53".into(), 10), ("[2001:db8::1]:53".into(), 1_200_000)].into(),
            rejected_queries: 8,
            plugins: ["errors".into()].into(),
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let huge = "#".repeat(MAX_BYTES + 1);
        for (status, body, expected) in [(200, METRICS, Some(expected)), (401, METRICS, None), (200, &huge, None)] {
            let serve = async {
                let (mut stream, _) = listener.accept().await.unwrap();
                assert!(stream.read(&mut [0; 1024]).await.unwrap() > 0);
                let reply = format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len());
                // The client hangs up on a reply that is too large.
                let _ = stream.write_all(reply.as_bytes()).await;
            };
            let replicas = BTreeSet::from([address.ip()]);
            let (mut readings, ()) = tokio::join!(read(&replicas, address.port(), Duration::from_secs(30)), serve);
            assert_eq!(readings.remove(&address.ip()), expected);
        }
    }
}
