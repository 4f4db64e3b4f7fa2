//! How to run the process.

use crate::{
    election::ElectionArgs,
    logging::LogFormat,
    server::{ListenAddress, TlsFiles},
};

/// How to run the process. Start from [`Settings::new`] and set what differs.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The operator's name: its User-Agent, and the default name of its Lease.
    pub name: &'static str,
    /// The operator's version.
    pub version: &'static str,
    /// How log lines are written.
    pub log_format: LogFormat,
    /// Whether to log at debug level.
    pub debug: bool,
    /// Where to serve probes and metrics. By default port 8080, or 8443 with TLS.
    pub listen: Option<ListenAddress>,
    /// Serve TLS, and ask for a token at `/metrics`.
    pub tls: Option<TlsFiles>,
    /// Do the same without [`tls`](Self::tls), with a self-signed certificate that is made at each start.
    pub secure_metrics: bool,
    /// The jobs that the process does. A process that elects no leader holds still while another process of this
    /// operator holds a Lease for any of them. If there are none, it looks at no Lease.
    pub roles: Vec<&'static str>,
    /// Whether and where to elect a leader.
    pub election: ElectionArgs,
    /// The source component of Events. By default the operator's name.
    pub event_source: &'static str,
    /// The kubeconfig context. By default the current one.
    pub context: Option<String>,
    /// The kubeconfig to use, in place of `KUBECONFIG` and the pod's credentials.
    pub kubeconfig: Option<std::path::PathBuf>,
}

impl Settings {
    /// Text logs, plain HTTP and no election.
    pub fn new(name: &'static str, version: &'static str) -> Self {
        Self {
            name,
            version,
            log_format: LogFormat::default(),
            debug: false,
            listen: None,
            tls: None,
            secure_metrics: false,
            roles: Vec::new(),
            election: ElectionArgs::default(),
            event_source: name,
            context: None,
            kubeconfig: None,
        }
    }
}
