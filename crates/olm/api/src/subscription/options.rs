//! The options of a Subscription. They are annotations, so that they work on upstream's CRDs too.

use strum::IntoEnumIterator;

use super::{HISTORY, Subscription};
use crate::install_plan::Approval;

const PREFIX: &str = "steward.dev/";
/// A key that is at most this many keystrokes from an option's is taken for a slip.
const SLIP: usize = 2;

/// The key of one option.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "kebab-case", prefix = "steward.dev/")]
pub enum OptionKey {
    /// A version or range to go to and stay in.
    Version,
    /// `true` lets a lower version take the operator back.
    AllowDowngrade,
    /// `true` lets a newer version be installed even if no upgrade leads there.
    AllowJump,
    /// `uninstall` removes the operator with the Subscription.
    OnDelete,
    /// `true` lets that removal take away what another operator needs.
    IgnoreDependents,
    /// The CSV whose CRDs may drop fields that stored objects have.
    AcceptDataLoss,
    /// The CSV that may overwrite other people's objects.
    TakeOwnership,
    /// Changes to the operator's pods.
    Config,
    /// The CSV to go back from. The controller removes the annotation when it acts.
    Rollback,
    /// The CSV that was rolled back and is to be tried again. The controller removes the annotation when it acts.
    RetryUpgrade,
}

impl OptionKey {
    /// The annotation's key.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// What a Subscription asks for beyond its package, channel and source. See [`OptionKey`] for the meaning of each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// `spec.installPlanApproval`.
    pub approval: Approval,
    /// The version or range as the user typed it.
    pub pin: Option<String>,
    /// Whether `allow-downgrade` is on.
    pub allows_downgrade: bool,
    /// Whether `allow-jump` is on.
    pub allows_jump: bool,
    /// Whether `on-delete` says to uninstall.
    pub uninstalls: bool,
    /// Whether `ignore-dependents` is on.
    pub ignores_dependents: bool,
    /// The value of `accept-data-loss`.
    pub accepts_data_loss: Option<String>,
    /// The value of `take-ownership`.
    pub takes_ownership: Option<String>,
    /// The value of `rollback`.
    pub rollback: Option<String>,
    /// The value of `retry-upgrade`.
    pub retry_upgrade: Option<String>,
    /// Keys and values that look like slips, each with the right spelling. Any of these holds the Subscription, since
    /// to ignore a mistyped option would turn a safeguard off.
    pub mistakes: Vec<String>,
    /// The other keys under our prefix that mean nothing.
    pub unknown_keys: Vec<String>,
}

impl Options {
    /// Reads the options of a Subscription.
    pub fn of(subscription: &Subscription) -> Self {
        let mut options = Self::default();
        options.read_approval(&subscription.spec.install_plan_approval);
        for (key, value) in subscription.metadata.annotations.iter().flatten() {
            if let Some(option) = OptionKey::iter().find(|option| option.as_str() == key) {
                options.read(option, value.trim());
            } else if let Some(option) = OptionKey::iter().find(|option| is_slip_for(key, *option)) {
                options.mistakes.push(format!("the annotation {key} is no option; write {option}"));
            } else if key.starts_with(PREFIX) && key != HISTORY {
                options.unknown_keys.push(key.clone());
            }
        }
        options
    }

    fn read_approval(&mut self, text: &str) {
        let word = text.trim();
        if word.is_empty() || word.eq_ignore_ascii_case(Approval::Automatic.as_str()) {
            return;
        }
        self.approval = Approval::Manual;
        if !word.eq_ignore_ascii_case(Approval::Manual.as_str()) {
            self.mistakes.push(format!("spec.installPlanApproval is {text:?}; write Automatic or Manual"));
        }
    }

    fn read(&mut self, key: OptionKey, value: &str) {
        match key {
            OptionKey::Version => self.pin = Some(value.to_owned()),
            OptionKey::AllowDowngrade => self.allows_downgrade = self.switch(key, value, "true", "false"),
            OptionKey::AllowJump => self.allows_jump = self.switch(key, value, "true", "false"),
            OptionKey::OnDelete => self.uninstalls = self.switch(key, value, "uninstall", "keep"),
            OptionKey::IgnoreDependents => self.ignores_dependents = self.switch(key, value, "true", "false"),
            OptionKey::AcceptDataLoss => self.accepts_data_loss = self.csv_name(key, value),
            OptionKey::TakeOwnership => self.takes_ownership = self.csv_name(key, value),
            OptionKey::Rollback => self.rollback = self.csv_name(key, value),
            OptionKey::RetryUpgrade => self.retry_upgrade = self.csv_name(key, value),
            // The CSV role reads it, and reports on the CSV.
            OptionKey::Config => {}
        }
    }

    fn switch(&mut self, key: OptionKey, value: &str, on: &str, off: &str) -> bool {
        let is_on = value.eq_ignore_ascii_case(on);
        if !is_on && !value.eq_ignore_ascii_case(off) {
            self.mistakes.push(format!("the annotation {key} is {value:?}; write \"{on}\" or \"{off}\""));
        }
        is_on
    }

    fn csv_name(&mut self, key: OptionKey, value: &str) -> Option<String> {
        if ["", "true", "false", "yes"].iter().any(|word| value.eq_ignore_ascii_case(word)) {
            self.mistakes.push(format!("the annotation {key} is {value:?}; write the name of a ClusterServiceVersion"));
            return None;
        }
        Some(value.to_owned())
    }
}

fn is_slip_for(key: &str, option: OptionKey) -> bool {
    strsim::osa_distance(&key.to_lowercase(), option.as_str()) <= SLIP
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(key: &str, value: &str) -> Options {
        let mut subscription = Subscription::default();
        subscription.metadata.annotations = Some([(key.to_owned(), value.to_owned())].into());
        Options::of(&subscription)
    }

    #[test]
    fn a_slip_in_a_key_or_a_value_is_a_mistake_that_gives_the_spelling() {
        for (key, value, spelling) in [
            ("steward.dev/verison", "1.x", "write steward.dev/version"),
            ("stewart.dev/version", "1.x", "write steward.dev/version"),
            ("steward.dev/allowDowngrade", "true", "write steward.dev/allow-downgrade"),
            ("steward.dev/allow-jump", "yes", r#"write "true" or "false""#),
            ("steward.dev/on-delete", "remove", r#"write "uninstall" or "keep""#),
            ("steward.dev/accept-data-loss", "true", "write the name of a ClusterServiceVersion"),
        ] {
            let mistakes = options(key, value).mistakes;
            assert!(mistakes.len() == 1 && mistakes[0].ends_with(spelling), "{key}: {mistakes:?}");
        }
    }

    #[test]
    fn letter_case_and_spaces_around_a_value_do_not_matter() {
        assert_eq!(options("steward.dev/allow-jump", " True\n"), Options { allows_jump: true, ..Options::default() });
        for (text, approval, mistakes) in
            [("manual", Approval::Manual, 0), ("AUTOMATIC", Approval::Automatic, 0), ("Manuel", Approval::Manual, 1)]
        {
            let mut subscription = Subscription::default();
            subscription.spec.install_plan_approval = text.into();
            let options = Options::of(&subscription);
            assert_eq!((options.approval, options.mistakes.len()), (approval, mistakes), "{text}");
        }
    }

    #[test]
    fn other_keys_hold_nothing() {
        for name in ["approval", "outdated-plan", "dependencies", "crd-checks", "use-config-selector"] {
            let key = format!("{PREFIX}{name}");
            assert_eq!(options(&key, "x"), Options { unknown_keys: vec![key.clone()], ..Options::default() });
        }
        assert_eq!(options("example.com/version", "x"), Options::default());
        assert_eq!(options(HISTORY, "{}"), Options::default());
    }
}
