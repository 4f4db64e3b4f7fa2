//! This program's name, version and standard output.

use std::io::Write;

pub const NAME: &str = env!("CARGO_PKG_NAME");
/// What the agents go by, in their series and in the label of their pods.
pub const AGENT_NAME: &str = "dns-status-agent";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> std::io::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}
