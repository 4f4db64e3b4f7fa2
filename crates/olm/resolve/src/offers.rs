//! What the sources offer to a Subscription or for a requirement, in upstream's order of preference.

use olm_catalog::{Bundle, Channel, Entry, Matcher, Package, Property, TooCostly};

use crate::{Cause, Installed, Request, Source, Subscription, hints};

/// One bundle in one channel of one source.
#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub source: &'a Source,
    pub package: &'a Package,
    pub channel: &'a Channel,
    pub entry: &'a Entry,
}

impl<'a> Offer<'a> {
    pub fn bundle(&self) -> &'a Bundle {
        self.package.bundle_of(self.entry)
    }
}

/// Why a Subscription cannot go on.
#[derive(Clone)]
pub struct Obstacle {
    pub cause: Cause,
    pub message: String,
}

/// What there is for a Subscription.
#[derive(Default)]
pub struct Offers<'a> {
    /// Best first. With a CSV installed, these are its upgrades.
    pub candidates: Vec<Offer<'a>>,
    /// What hides the candidates that would come after those.
    pub obstacle: Option<Obstacle>,
    /// The head of the first channel that it follows.
    pub head: Option<Offer<'a>>,
    /// Every entry of the channels that the Subscription follows, if the Subscription has options that choose among
    /// entries.
    pub entries: Vec<Offer<'a>>,
    /// A bundle that its options keep from it, and why.
    pub withheld: Option<(&'a str, String)>,
}

pub fn for_subscription<'a>(
    request: &Request,
    sources: &[&'a Source],
    subscription: &Subscription,
    installed: Option<&Installed>,
) -> Offers<'a> {
    let starting_csv = if installed.is_none() { subscription.starting_csv.as_str() } else { "" };
    let mut offers = Offers::default();
    let mut exists = false;
    for &source in sources.iter().filter(|source| subscription.takes_source(source)) {
        let package = match &source.catalog {
            Ok(catalog) => catalog.package(&subscription.package),
            Err(cause) => return offers.up_to(Cause::SourceUnavailable, unavailable(source, cause)),
        };
        let Some(package) = package else { continue };
        if let Some(fault) = fault(source, package, None) {
            return offers.up_to(Cause::BrokenCatalog, fault);
        }
        let mut channels: Vec<_> =
            package.channels().iter().filter(|it| subscription.takes_channel(it.name())).collect();
        channels.sort_by_key(|channel| channel.name() != package.default_channel());
        for channel in channels {
            let offer = |entry| Offer { source, package, channel, entry };
            if subscription.pin.is_some() || subscription.allows_jump || !subscription.passed_over.is_empty() {
                offers.entries.extend(channel.entries().iter().map(offer));
            }
            if !starting_csv.is_empty() {
                // The starting CSV may be skipped or off the chain, and the channel need not have an order.
                offers
                    .candidates
                    .extend(channel.entries().iter().find(|entry| entry.name() == starting_csv).map(offer));
                exists = !offers.candidates.is_empty();
                continue;
            }
            if let Some(fault) = fault(source, package, Some(channel)) {
                return offers.up_to(Cause::BrokenCatalog, fault);
            }
            let fits = |entry: &&Entry| installed.is_none_or(|csv| entry.upgrades(&csv.name, &csv.version));
            offers.candidates.extend(channel.chain().unwrap_or_default().iter().filter(fits).map(offer));
            offers.head = offers.head.or(channel.head().map(offer));
            exists = true;
        }
    }
    if exists { offers } else { offers.up_to(Cause::Unsatisfiable, hints::not_found(request, sources, subscription)) }
}

impl Offers<'_> {
    pub fn up_to(self, cause: Cause, message: String) -> Self {
        Self { obstacle: Some(Obstacle { cause, message }), ..self }
    }
}

/// What one source has for a requirement.
#[derive(Default)]
pub struct Providers<'a> {
    /// Default channels first, and then by package, by channel, and from the head down.
    pub candidates: Vec<Offer<'a>>,
    /// The faults of the packages and channels that have a fitting bundle and cannot be used.
    pub faults: Vec<String>,
    /// A fitting bundle that is on no chain.
    pub skipped: Option<&'a Bundle>,
}

pub fn for_requirement<'a>(
    source: &'a Source,
    requirement: &Property,
    matcher: &mut Matcher,
) -> Result<Providers<'a>, TooCostly> {
    let mut providers = Providers::default();
    let Ok(catalog) = &source.catalog else { return Ok(providers) };
    for found in matcher.find(catalog, requirement)?.chunk_by(|a, b| a.package == b.package) {
        let package = &catalog.packages()[found[0].package];
        if let Some(fault) = fault(source, package, None) {
            providers.faults.push(fault);
            continue;
        }
        let fits = |entry: &&Entry| found.binary_search_by_key(&entry.bundle(), |position| position.bundle).is_ok();
        for channel in package.channels() {
            match channel.chain() {
                Ok(chain) => {
                    let offer = |entry| Offer { source, package, channel, entry };
                    providers.candidates.extend(chain.iter().filter(fits).map(offer));
                    let skipped = channel.entries()[chain.len()..].iter().find(fits);
                    providers.skipped = providers.skipped.or(skipped.map(|entry| package.bundle_of(entry)));
                }
                Err(_) if channel.entries().iter().any(|entry| fits(&entry)) => {
                    providers.faults.extend(fault(source, package, Some(channel)));
                }
                Err(_) => {}
            }
        }
    }
    providers.candidates.sort_by_key(|offer| offer.channel.name() != offer.package.default_channel());
    Ok(providers)
}

/// Why a package, or one of its channels, cannot be used.
fn fault(source: &Source, package: &Package, channel: Option<&Channel>) -> Option<String> {
    if let Some(problem) = package.fault() {
        return Some(format!("catalog {} has a package that cannot be used: {problem}", source.id));
    }
    let (channel, broken) = channel.and_then(|channel| Some((channel.name(), channel.chain().err()?)))?;
    Some(format!("channel {channel} of package {} in catalog {} {broken}", package.name(), source.id))
}

/// Upstream's words for a source that cannot be read.
pub fn unavailable(source: &Source, cause: &str) -> String {
    format!("error using catalogsource {}: {cause}", source.id)
}
