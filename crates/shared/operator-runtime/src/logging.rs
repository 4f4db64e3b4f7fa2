//! Structured logs on standard error.

use tracing::{Subscriber, level_filters::LevelFilter};
use tracing_subscriber::{
    Layer,
    field::MakeExt,
    filter::Targets,
    fmt::{self, MakeWriter},
    layer::SubscriberExt,
};

/// How log lines are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    /// One line of text per entry.
    #[default]
    Text,
    /// One JSON object per line.
    Json,
}

/// kube logs the whole body of a response that it cannot decode, and that may be a Secret. These libraries also
/// return every error that they log, so the caller reports it once, with its context.
const SILENCED: [&str; 5] = ["kube_client", "kube_runtime", "hyper", "tower", "rustls"];

pub(crate) fn subscriber<W>(format: LogFormat, debug: bool, writer: W) -> impl Subscriber + Send + Sync
where
    W: for<'a> MakeWriter<'a> + Send + Sync + 'static,
{
    let filter = Targets::new()
        .with_default(if debug { LevelFilter::DEBUG } else { LevelFilter::INFO })
        .with_targets(SILENCED.map(|target| (target, LevelFilter::OFF)));
    let lines = fmt::layer().with_writer(writer).with_ansi(false).with_target(debug);
    let lines = match format {
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        LogFormat::Text => lines.fmt_fields(fmt::format::debug_fn(write_field).delimited(" ")).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter)
}

/// Escapes control characters, so that text from the cluster can neither forge a line nor drive a terminal.
fn write_field(
    line: &mut fmt::format::Writer<'_>,
    field: &tracing::field::Field,
    value: &dyn std::fmt::Debug,
) -> std::fmt::Result {
    if field.name() != "message" {
        write!(line, "{field}=")?;
    }
    format!("{value:?}")
        .chars()
        .try_for_each(|c| if c.is_control() { write!(line, "{}", c.escape_default()) } else { line.write_char(c) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(format: LogFormat, debug: bool, log: impl FnOnce()) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        tracing::subscriber::with_default(subscriber(format, debug, file.reopen().unwrap()), log);
        std::fs::read_to_string(file.path()).unwrap()
    }

    #[test]
    fn response_bodies_stay_out_even_of_debug_logs() {
        let text = logged(LogFormat::Text, true, || {
            tracing::warn!(target: "kube_client::client", "hunter2");
            tracing::debug!("ours");
        });
        assert!(text.contains("ours") && !text.contains("hunter2"), "{text}");
    }

    #[test]
    fn an_entry_is_one_line_of_plain_text() {
        let text = logged(LogFormat::Text, false, || tracing::info!(name = %"a\nb", "c\u{1b}[2J"));
        assert!(text.ends_with("c\\u{1b}[2J name=a\\nb\n"), "{text}");
    }

    #[test]
    fn json_entries_have_their_fields_at_the_top() {
        let text = logged(LogFormat::Json, false, || {
            tracing::debug!("hidden");
            tracing::info!(name = "a", "hello");
        });
        let entry: serde_json::Value = serde_json::from_str(&text).unwrap();
        assert_eq!([&entry["level"], &entry["message"], &entry["name"]], ["INFO", "hello", "a"]);
    }
}
