//! What somebody asks to keep of a catalog.

use std::str::FromStr;

use olm_api::subscription::Subscription;
use olm_catalog::Catalog;
use versions::Range;

/// A package, or a part of it. It is written `PACKAGE[/CHANNEL][@RANGE]`.
#[derive(Clone, Debug)]
pub struct Wanted {
    /// The package.
    pub package: String,
    /// One channel, or else all.
    pub channel: Option<String>,
    /// Some versions, or else all.
    pub range: Option<Range>,
}

impl Wanted {
    /// What a Subscription can still be given from a catalog, or why that is nothing.
    pub fn by_subscription(subscription: &Subscription, catalog: &Catalog) -> Result<Self, String> {
        let spec = &subscription.spec;
        let package = catalog.package(&spec.name).ok_or_else(|| format!("the catalog has no package {}", spec.name))?;
        let channel = (!spec.channel.is_empty()).then(|| spec.channel.clone());
        let mut followed =
            package.channels().iter().filter(|it| channel.as_ref().is_none_or(|name| name == it.name())).peekable();
        if followed.peek().is_none() {
            return Err(format!("{} has no channel {} in the catalog", spec.name, spec.channel));
        }
        // Where the channel does not list the installed version, any of its entries may be the next step.
        let installed = subscription.status.as_ref().map_or("", |status| &status.installed_csv);
        let entry = followed.flat_map(|channel| channel.entries()).find(|entry| entry.name() == installed);
        let version = entry.and_then(|entry| package.bundle_of(entry).version());
        let range = version.and_then(|version| Range::parse_pin(&format!(">={version}")).ok());
        Ok(Self { package: spec.name.clone(), channel, range })
    }
}

impl FromStr for Wanted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, range) = match text.split_once('@') {
            Some((name, range)) => (name, Some(Range::parse_pin(range).map_err(|error| error.to_string())?)),
            None => (text, None),
        };
        let (package, channel) = match name.split_once('/') {
            Some((package, channel)) => (package, Some(channel.to_owned())),
            None => (name, None),
        };
        if package.is_empty() || channel.as_deref() == Some("") {
            return Err("write it as PACKAGE, PACKAGE/CHANNEL, PACKAGE@RANGE or PACKAGE/CHANNEL@RANGE".into());
        }
        Ok(Self { package: package.to_owned(), channel, range })
    }
}
