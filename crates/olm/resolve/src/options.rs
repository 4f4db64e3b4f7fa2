//! What a Subscription's options make of upstream's candidates. With none set, these stay exactly as they are.

use std::collections::HashSet;
use std::ptr;

use olm_api::subscription::OptionKey;
use olm_catalog::Entry;
use versions::{Range, Version};

use crate::offers::{Offer, Offers};
use crate::request::{Installed, Subscription};
use crate::resolution::Cause;

const VERSION: OptionKey = OptionKey::Version;

pub fn apply<'a>(mut offers: Offers<'a>, subscription: &Subscription, installed: Option<&Installed>) -> Offers<'a> {
    if subscription.is_held {
        return Offers::default().up_to(Cause::Held, "it is held at what it has installed".into());
    }
    let pin = match subscription.pin.as_deref().map(Range::parse_pin).transpose() {
        Ok(pin) => pin,
        Err(error) => return refuse(format!("the annotation {VERSION} cannot be read: {error}")),
    };
    match &pin {
        // An obstacle hides some of the channel, so nothing can be said about what the pin leaves.
        Some(_) if offers.obstacle.is_some() => offers.candidates.clear(),
        Some(pin) => offers = pinned(offers, pin, subscription, installed),
        None if subscription.allows_jump && offers.candidates.is_empty() => {
            let newer = offers.head.filter(|head| installed.is_some_and(|csv| is_above(head, &csv.version)));
            offers.candidates.extend(newer);
        }
        None => {}
    }
    let mut hint = String::new();
    if let Some(csv) = installed {
        hint = get_past_bad_versions(&mut offers, subscription, csv, pin.as_ref());
    }

    let reason = |offer: &Offer| {
        let name = offer.entry.name();
        subscription.passed_over.get(name).or(subscription.postponed.get(name))
    };
    if let Some(best) = offers.candidates.first()
        && let Some(reason) = reason(best)
    {
        offers.withheld = Some((best.entry.name(), format!("{reason}{hint}")));
    }
    offers.candidates.retain(|offer| reason(offer).is_none());
    offers
}

/// Adds the candidates that lie beyond those which are passed over. A patch release has the same migrations as the bad
/// version, so it can stand in for that version. Anything further is a jump.
///
/// Returns the words to add to the message if only a jump would help, and otherwise an empty text.
fn get_past_bad_versions(
    offers: &mut Offers,
    subscription: &Subscription,
    installed: &Installed,
    pin: Option<&Range>,
) -> String {
    let is_passed_over = |offer: &Offer| subscription.passed_over.contains_key(offer.entry.name());
    let is_bad_upgrade = |offer: &Offer| is_passed_over(offer) && is_above(offer, &installed.version);
    if !offers.candidates.iter().any(is_bad_upgrade) {
        return String::new();
    }
    let mut on_the_chain = offers.entries.clone();
    on_the_chain
        .retain(|offer| offer.channel.chain().unwrap_or_default().as_ptr_range().contains(&ptr::from_ref(offer.entry)));
    let mut goals = on_the_chain.clone();
    goals.retain(|offer| pin.is_none_or(|pin| is_inside(offer, pin)));
    let mut usable = without(&leading_to(&goals, &on_the_chain), &offers.candidates);

    let mut index = 0;
    while let Some(&bad) = offers.candidates.get(index) {
        let fixes = if is_bad_upgrade(&bad) { &usable[..] } else { &[] };
        match fixes.iter().position(|offer| is_patch_release_of(offer, &bad)) {
            Some(fix) => offers.candidates.insert(index, usable.remove(fix)),
            None => index += 1,
        }
    }
    if !offers.candidates.iter().all(is_passed_over) {
        return String::new();
    }
    let worst = offers.candidates.iter().filter_map(|offer| offer.bundle().version()).max();
    goals.retain(|offer| !is_passed_over(offer) && worst.is_some_and(|worst| is_above(offer, worst)));
    match goals.first() {
        Some(_) if subscription.allows_jump => {
            offers.candidates = goals;
            String::new()
        }
        Some(goal) => format!(
            "; {} is newer, but may rely on what that version does; set the annotation {}=true to go there anyway",
            goal.entry.name(),
            OptionKey::AllowJump
        ),
        None => String::new(),
    }
}

fn is_patch_release_of(offer: &Offer, bad: &Offer) -> bool {
    let Some(version) = offer.bundle().version() else { return false };
    let Some(bad_version) = bad.bundle().version() else { return false };
    is_patch_release(version, bad_version) && offer.entry.upgrades(bad.entry.name(), bad_version)
}

/// Whether `version` is newer than `other`, and has the same major and minor number.
pub fn is_patch_release(version: &Version, other: &Version) -> bool {
    version.major == other.major && version.minor == other.minor && version > other
}

fn is_inside(offer: &Offer, pin: &Range) -> bool {
    offer.bundle().version().is_some_and(|version| pin.contains(version))
}

fn refuse<'a>(message: String) -> Offers<'a> {
    Offers::default().up_to(Cause::Unsatisfiable, message)
}

fn is_above(offer: &Offer, version: &Version) -> bool {
    offer.bundle().version().is_some_and(|own| own.cmp_precedence(version).is_gt())
}

fn pinned<'a>(
    mut offers: Offers<'a>,
    pin: &Range,
    subscription: &Subscription,
    installed: Option<&Installed>,
) -> Offers<'a> {
    let mut inside = offers.entries.clone();
    inside.retain(|offer| is_inside(offer, pin));
    if let Some(head) = offers.head
        && !is_inside(&head, pin)
        && installed.is_none_or(|csv| is_above(&head, &csv.version))
    {
        let name = head.entry.name();
        offers.withheld = Some((name, format!("{name} is available, but the annotation {VERSION} is \"{pin}\"")));
    }
    let none_inside = || {
        let package = &subscription.package;
        refuse(format!("the annotation {VERSION} is \"{pin}\", but the channel has no such version of {package}"))
    };

    let Some(csv) = installed else {
        if subscription.starting_csv.is_empty() {
            offers.candidates = inside;
        } else if !inside.is_empty() {
            let on_the_way = leading_to(&inside, &offers.entries);
            let start =
                offers.candidates.iter().find(|it| on_the_way.iter().any(|to| to.entry.name() == it.entry.name()));
            // A pin that has moved below the first version wins, or a reinstall from Git would never end up there.
            offers.candidates = start.map_or(inside, |start| vec![*start]);
        } else {
            offers.candidates.clear();
        }
        return if offers.candidates.is_empty() { none_inside() } else { offers };
    };

    let is_there = pin.contains(&csv.version);
    offers.candidates = if is_there { inside.clone() } else { leading_to(&inside, &offers.entries) };
    offers.candidates.retain(|offer| offer.entry.name() != csv.name && offer.entry.upgrades(&csv.name, &csv.version));
    if !offers.candidates.is_empty() {
        return offers;
    }
    let (higher, lower): (Vec<_>, Vec<_>) = inside.into_iter().partition(|offer| is_above(offer, &csv.version));
    let needs = |what: &str, key: OptionKey| {
        refuse(format!(
            "the annotation {VERSION} is \"{pin}\", which {what} the installed {}; set {key}=true to allow that",
            csv.name
        ))
    };
    if subscription.allows_jump && !higher.is_empty() {
        offers.candidates = higher;
    } else if is_there {
        return offers;
    } else if !higher.is_empty() {
        return needs("no upgrade leads to from", OptionKey::AllowJump);
    } else if lower.is_empty() {
        return none_inside();
    } else if subscription.allows_downgrade {
        offers.candidates = lower;
    } else {
        return needs("means a rollback of", OptionKey::AllowDowngrade);
    }
    offers
}

/// The `goals`, and after them the other `entries` from which upgrades lead to a goal, nearest first.
fn leading_to<'a>(goals: &[Offer<'a>], entries: &[Offer<'a>]) -> Vec<Offer<'a>> {
    let mut found = goals.to_vec();
    let mut others = without(entries, goals);
    let mut next = 0;
    while let Some(&later) = found.get(next) {
        next += 1;
        let upgrades = later.entry.upgrade_test();
        let precedes = |it: &mut Offer| it.bundle().version().is_some_and(|version| upgrades(it.entry.name(), version));
        found.extend(others.extract_if(.., precedes));
    }
    found
}

/// The `offers` whose channel entry is not among the `excluded`.
fn without<'a>(offers: &[Offer<'a>], excluded: &[Offer<'a>]) -> Vec<Offer<'a>> {
    let excluded: HashSet<*const Entry> = excluded.iter().map(|offer| ptr::from_ref(offer.entry)).collect();
    offers.iter().filter(|offer| !excluded.contains(&ptr::from_ref(offer.entry))).copied().collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use olm_api::csv::ClusterServiceVersion;
    use olm_catalog::{Keep, Reader};
    use serde_json::json;

    use crate::{Group, Installed, Request, Resolution, Source, SourceId, Subscription, resolve};

    /// The chain is 1.0.0, 1.1.0, 1.2.0, 2.0.0, and the last also skips all of 1.x.
    fn outcome(installed: &str, change: impl FnOnce(&mut Subscription)) -> Resolution {
        let versions = ["1.0.0", "1.1.0", "1.2.0", "2.0.0"];
        let mut entries: Vec<_> = versions.iter().map(|version| json!({"name": format!("a.v{version}")})).collect();
        for index in 1..entries.len() {
            entries[index]["replaces"] = entries[index - 1]["name"].clone();
        }
        entries[3]["skipRange"] = json!("1.x");
        let mut text = json!({"schema": "olm.package", "name": "a", "defaultChannel": "s"}).to_string();
        text += &json!({"schema": "olm.channel", "package": "a", "name": "s", "entries": entries}).to_string();
        for version in versions {
            let properties = json!([{"type": "olm.package", "value": {"packageName": "a", "version": version}}]);
            let name = format!("a.v{version}");
            text +=
                &json!({"schema": "olm.bundle", "package": "a", "name": name, "image": "x", "properties": properties})
                    .to_string();
        }
        let mut reader = Reader::new(Keep::Graph);
        reader.read("catalog.json", text.as_bytes()).unwrap();

        let mut request = Request::new("team", "olm");
        request.groups.push(Group::default());
        request.sources.push(Source::new(SourceId::new("olm", "main"), Ok(Arc::new(reader.finish().unwrap()))));
        let mut subscription = Subscription::new("a", "a");
        if !installed.is_empty() {
            subscription.installed_csv = format!("a.v{installed}");
            let csv = json!({"metadata": {"name": subscription.installed_csv}, "spec": {"version": installed}});
            request.installed.push(Installed::from(&serde_json::from_value::<ClusterServiceVersion>(csv).unwrap()));
        }
        change(&mut subscription);
        request.subscriptions.push(subscription);
        resolve(&request)
    }

    fn summary(resolution: &Resolution) -> String {
        let blocked = resolution.blocked.iter().map(|blocked| blocked.message.as_str());
        resolution.install.iter().map(|install| install.bundle.as_str()).chain(blocked).collect()
    }

    #[test]
    fn a_pin_is_gone_to_and_stayed_in() {
        for (installed, pin, expected) in [
            ("", "1.x", "a.v1.2.0"),
            ("1.0.0", "1.2.0", "a.v1.1.0"),
            ("1.0.0", "1.x", "a.v1.1.0"),
            ("1.0.0", "2", "a.v2.0.0"),
            ("", "3.x", "no such version"),
            ("", "newest", "cannot be read"),
            ("2.0.0", "1.x", "steward.dev/allow-downgrade"),
            ("0.5.0", "1.x", "steward.dev/allow-jump"),
        ] {
            let said = summary(&outcome(installed, |it| it.pin = Some(pin.into())));
            assert!(said.contains(expected), "{installed} pinned to {pin}: {said}");
        }
        let there = outcome("1.2.0", |it| it.pin = Some("1.x".into()));
        assert_eq!((summary(&there).as_str(), there.withheld[0].bundle.as_str()), ("", "a.v2.0.0"));
    }

    #[test]
    fn a_rollback_or_a_jump_replaces_what_is_installed() {
        let back = outcome("2.0.0", |it| {
            it.pin = Some("1.x".into());
            it.allows_downgrade = true;
        });
        assert_eq!((summary(&back).as_str(), back.install[0].replaces.as_deref()), ("a.v1.2.0", Some("a.v2.0.0")));
        assert_eq!(summary(&outcome("0.5.0", |_| {})), "");
        assert_eq!(summary(&outcome("0.5.0", |it| it.allows_jump = true)), "a.v2.0.0");
    }

    #[test]
    fn a_bundle_that_is_passed_over_gives_way_to_the_next() {
        let resolution = outcome("", |it| drop(it.passed_over.insert("a.v2.0.0".into(), "too new".into())));
        assert_eq!((summary(&resolution).as_str(), resolution.withheld[0].message.as_str()), ("a.v1.2.0", "too new"));
        assert!(outcome("1.0.0", |it| it.is_held = true).install.is_empty());
    }
}
