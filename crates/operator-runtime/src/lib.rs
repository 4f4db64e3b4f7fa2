//! The process around an operator: client, logs, metrics and health server, Lease, events, shutdown.
