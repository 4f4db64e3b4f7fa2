//! What a bundle would change in the cluster.

use anyhow::Result;
use olm_install::diff::{Difference, Topic};
use olm_install::{Bundle, Facts, Origin, Request, Revision};
use serde::Serialize;

use crate::cluster::{Cluster, unless_forbidden};
use crate::installed;
use crate::terminal::{self, Tone};

#[derive(Serialize)]
pub struct Changes {
    /// The CSV that is installed, if there is one.
    pub from: Option<String>,
    pub to: String,
    pub differences: Vec<Difference>,
    /// The objects that the user may not read, and that are therefore left out.
    pub unread: Vec<String>,
}

impl Changes {
    /// `replaces` is the CSV that the bundle takes the place of, if that is installed.
    pub async fn of(cluster: &Cluster, bundle: &Bundle, replaces: &str) -> Result<Self> {
        let mut bundle = bundle.clone();
        replaces.clone_into(&mut bundle.csv.spec.replaces);
        let mut request = Request::new(&bundle, &cluster.namespace);
        request.origin = Origin::InstallPlan;
        request.rehearses = false;
        request.compares = true;
        // What stands in the way is the controller's to say, since it can read every namespace.
        request.overrides.skip_crd_check = true;
        let installed = match unless_forbidden(installed::list(cluster, None).await)? {
            Some(all) => all,
            None => installed::list(cluster, Some(&cluster.namespace)).await?,
        };
        let revision = olm_install_client::revise(cluster, &request, Facts { installed, ..Facts::default() }).await?;
        Ok(Self::in_revision(&revision, &bundle))
    }

    pub fn in_revision(revision: &Revision, bundle: &Bundle) -> Self {
        let newest = revision.before.last().filter(|csv| csv.name != bundle.name()).map(|csv| &csv.name);
        Self {
            from: revision.replaces.as_ref().map(|csv| &csv.name).or(newest).cloned(),
            to: bundle.name().into(),
            differences: revision.differences.clone(),
            unread: revision.unread.iter().map(ToString::to_string).collect(),
        }
    }

    fn heading(&self) -> String {
        match &self.from {
            Some(from) => format!("From {from} to {}", self.to),
            None => format!("{}, which is new", self.to),
        }
    }

    /// Each difference with its label, and what can be said of a rollback.
    fn rows(&self) -> Vec<(Tone, &'static str, &str)> {
        let mut rows = Vec::new();
        for Difference { topic, text, .. } in &self.differences {
            let (tone, label) = match topic {
                Topic::Rollback => (Tone::Bad, "rollback"),
                Topic::Right => (Tone::Waiting, "rights"),
                Topic::Webhook => (Tone::Waiting, "webhooks"),
                Topic::Dependency => (Tone::Plain, "APIs"),
                Topic::Crd => (Tone::Plain, "CRDs"),
                Topic::Object => (Tone::Plain, "objects"),
                Topic::Image => (Tone::Plain, "images"),
            };
            rows.push((tone, label, text.as_str()));
        }
        let can_go_back = self.differences.iter().all(|it| it.topic != Topic::Rollback);
        if self.from.is_some() && self.unread.is_empty() && can_go_back {
            rows.push((Tone::Good, "rollback", "no new storage version stands in the way"));
        }
        rows
    }

    pub fn print(&self) {
        terminal::print_parts(&[(Tone::Heading, &format!("{}:", self.heading()))]);
        let cells = |(tone, label, text): (Tone, &str, &str)| vec![(tone, label.into()), (Tone::Plain, text.into())];
        terminal::print_table("  ", &self.rows().into_iter().map(cells).collect::<Vec<_>>());
        self.warn_of_unread();
    }

    /// Prints a section of a Markdown document.
    pub fn print_markdown(&self) {
        terminal::print(format_args!("### {}", markdown_text(&self.heading())));
        for line in ["", "| Topic | Change |", "|---|---|"] {
            terminal::print(line);
        }
        for (_, label, text) in self.rows() {
            terminal::print(format_args!("| {label} | {} |", markdown_text(text)));
        }
        terminal::print("");
        self.warn_of_unread();
    }

    fn warn_of_unread(&self) {
        if !self.unread.is_empty() {
            terminal::warn(format_args!("left out, since you may not read them: {}", self.unread.join(", ")));
        }
    }
}

/// Text from a bundle, such that it can make no markup, link or mention in a pull request.
pub fn markdown_text(text: &str) -> String {
    let needs_quoting = |word: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, ',' | '-' | '\'' | ';');
        !word.trim_end_matches(['.', ':']).chars().all(is_plain)
    };
    let quote = |word: &str| {
        // In a table, a bar ends the cell even inside a code span.
        if needs_quoting(word) { format!("`{}`", word.replace('`', "'").replace('|', "\\|")) } else { word.to_owned() }
    };
    text.split_whitespace().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundles_text_stays_text_in_markdown() {
        assert_eq!(markdown_text("gains get, list on secrets"), "gains get, list on secrets");
        assert_eq!(markdown_text("runs a|b\n@team <b> `x` *"), r"runs `a\|b` `@team` `<b>` `'x'` `*`");
    }
}
