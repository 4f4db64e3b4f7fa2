//! All output. Bundles and clusters supply much of the text, so everything is escaped here, on its way out.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::Duration;

use console::{Alignment, Style, style};
use indicatif::ProgressBar;
use olm_api::text::is_active;
use serde::Serialize;

fn inert(text: impl Display) -> String {
    olm_api::text::inert(&text.to_string())
}

/// The first failure to print. It is reported at the end, so that a full disk cuts no install short.
static LOST_OUTPUT: OnceLock<io::Error> = OnceLock::new();

/// Prints text of our own as it is. A closed pipe is the reader's way of saying that it has seen enough.
pub fn print_trusted(text: &str) {
    if let Err(error) = writeln!(io::stdout(), "{}", text.trim_end())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        LOST_OUTPUT.get_or_init(|| error);
    }
}

/// Fails if any of the result could not be printed.
pub fn all_printed() -> anyhow::Result<()> {
    LOST_OUTPUT.get().map_or(Ok(()), |error| Err(anyhow::anyhow!("cannot write the output: {error}")))
}

/// Prints one line of the result.
pub fn print(line: impl Display) {
    print_trusted(&inert(line));
}

/// How a piece of text should strike the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Heading,
    Good,
    Waiting,
    Bad,
}

impl Tone {
    fn paint(self, text: impl Display) -> String {
        let style = match self {
            Self::Plain => Style::new(),
            Self::Heading => Style::new().bold(),
            Self::Good => Style::new().green(),
            Self::Waiting => Style::new().yellow(),
            Self::Bad => Style::new().red(),
        };
        style.apply_to(inert(text)).to_string()
    }
}

/// Prints one line made of parts, in colour on a terminal.
pub fn print_parts(parts: &[(Tone, &str)]) {
    print_trusted(&parts.iter().map(|(tone, text)| tone.paint(text)).collect::<String>());
}

/// A longer cell pushes only its own row aside. This is as long as an object's name can be.
const WIDEST_COLUMN: usize = 253;

/// Prints rows in aligned columns.
pub fn print_table(indent: &str, rows: &[Vec<(Tone, String)>]) {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|(tone, text)| tone.paint(text)).collect()).collect();
    let width = |column| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| console::measure_text_width(cell)).max()
    };
    let widths: Vec<_> = (0..).map_while(width).map(|width| width.min(WIDEST_COLUMN)).collect();
    for row in &rows {
        let cells = row.iter().zip(&widths).map(|(cell, width)| console::pad_str(cell, *width, Alignment::Left, None));
        print_trusted(&format!("{indent}{}", cells.collect::<Vec<_>>().join("   ")));
    }
}

pub fn warn(line: impl Display) {
    let _ = writeln!(io::stderr(), "{} {}", style("warning:").for_stderr().yellow().bold(), inert(line));
}

pub fn error(headline: &str, causes: &[String]) {
    let _ = writeln!(io::stderr(), "{} {}", style("error:").for_stderr().red().bold(), inert(headline));
    for cause in causes {
        let _ = writeln!(io::stderr(), "  - {}", inert(cause));
    }
}

/// Asks a question that only "y" or "yes" agrees to.
pub async fn confirm(question: &str) -> bool {
    let _ = write!(io::stderr(), "{} [y/N] ", inert(question));
    let (answer, answered) = tokio::sync::oneshot::channel();
    // A thread of its own, since the runtime would wait for a blocking task after Ctrl-C.
    std::thread::spawn(move || answer.send(io::stdin().lines().next()));
    matches!(answered.await, Ok(Some(Ok(line))) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str()))
}

/// What is being waited for: a spinner on a terminal, and elsewhere a line for each change.
pub struct Progress {
    spinner: ProgressBar,
    shown: String,
}

impl Progress {
    pub fn new() -> Self {
        let spinner = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
        if let Ok(look) = indicatif::ProgressStyle::with_template("  {spinner} {elapsed:>3} {wide_msg}") {
            spinner.set_style(look);
        }
        Self { spinner, shown: String::new() }
    }

    pub fn show(&mut self, state: &str) {
        if self.shown != state {
            state.clone_into(&mut self.shown);
            if self.spinner.is_hidden() {
                print(format_args!("  waiting   {state}"));
            } else {
                self.spinner.set_message(inert(state));
                self.spinner.enable_steady_tick(Duration::from_millis(100));
            }
        }
    }
}

/// A format for programs to read.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn print(self, value: &impl Serialize) -> anyhow::Result<()> {
        print_trusted(&self.render(value)?);
        Ok(())
    }

    fn render(self, value: &impl Serialize) -> anyhow::Result<String> {
        let json = serde_json::to_string_pretty(value)?;
        let escape = |c| if c != '\n' && is_active(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
        let text = match self {
            Self::Json => json.clone(),
            Self::Yaml => serde_saphyr::to_string(value)?,
        };
        // The YAML writer leaves some active characters bare. JSON is YAML too, and can escape any.
        let bare = text.contains(|c| c != '\n' && is_active(c));
        Ok(if bare { json.chars().map(escape).collect() } else { text })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\u{1b}[2J\r\nb\u{9b}\u{202e}é";

    #[test]
    fn control_characters_are_shown_not_obeyed() {
        assert_eq!(inert(HOSTILE), r"a\u{1b}[2J\r\nb\u{9b}\u{202e}é");
    }

    #[test]
    fn both_formats_keep_the_value_and_stay_inert() {
        for format in [Format::Json, Format::Yaml] {
            let text = format.render(&[HOSTILE]).unwrap();
            assert!(!text.contains(|c| c != '\n' && is_active(c)), "{text:?}");
            assert_eq!(serde_saphyr::from_str::<Vec<String>>(&text).unwrap(), [HOSTILE]);
        }
    }
}
