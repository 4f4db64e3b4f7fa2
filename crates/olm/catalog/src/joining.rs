//! Joins the parts of one package once all are known, and finds what is wrong between them.

use std::sync::Arc;

use crate::builder::{ChannelDraft, Declaration, Draft, Subject};
use crate::catalog::Format;
use crate::problem::Problems;
use crate::{Bundle, Channel, Impact, Package};

/// How many channels a message names.
const MOST_NAMED: usize = 100;

pub(crate) fn join(name: Arc<str>, draft: Draft, format: Format, problems: &mut Problems) -> Package {
    let Draft { declaration, channels: drafted, bundles, deprecations, fault } = draft;
    let bundles: Box<[Bundle]> = bundles.into_values().collect();
    let mut faults = Vec::new();

    let mut channels = Vec::new();
    for (channel, ChannelDraft { origin, mut entries }) in drafted {
        let mut missing = Vec::new();
        entries.retain_mut(|entry| {
            let found = bundles.binary_search_by(|bundle| bundle.name.cmp(&entry.name));
            match found {
                Ok(index) => entry.bundle = index,
                Err(_) => missing.push(entry.name.clone()),
            }
            found.is_ok()
        });
        // Channels can share a long name, and can lack any number of bundles, so a message quotes little.
        if let [first, others @ ..] = &missing[..] {
            let mut message = format!("channel {channel:.253} lists {first:.253}, but there is no such bundle");
            if !others.is_empty() {
                message += &format!("; {} more of its bundles are missing too", others.len());
            }
            faults.push((origin.clone(), message));
        }
        channels.push(Channel::new(channel, origin, entries));
    }

    let is_declared = declaration.is_some();
    let Declaration { origin, default_channel, content } = declaration.unwrap_or_else(|| {
        let origins = channels.iter().map(|it| &it.origin).chain(bundles.iter().map(|it| &it.origin));
        let origin = origins.chain(deprecations.values().map(|(origin, _)| origin)).next();
        Declaration { origin: origin.cloned().unwrap_or_default(), default_channel: Arc::default(), content: None }
    });
    let channels = channels.into();
    let mut package =
        Package { name, default_channel, channels, bundles, deprecation: None, fault: None, content, origin };
    if let Some(message) = incompleteness(&package, is_declared, format) {
        faults.insert(0, (package.origin.clone(), message));
    }

    // An object that could not be read is reported already. The faults that merely follow from its loss are left out.
    package.fault = fault.map(Box::new);
    if package.fault.is_none() {
        for (origin, message) in faults {
            let problem = origin.problem(Impact::Unusable, Some(&package.name), message);
            package.fault.get_or_insert_with(|| Box::new(problem.clone()));
            problems.push(problem);
        }
    }
    if package.fault.is_none() {
        for channel in &package.channels {
            if let Err(broken) = channel.chain() {
                let message = format!("channel {} {broken}", channel.name);
                problems.push(channel.origin.problem(Impact::Unusable, Some(&package.name), message));
            }
        }
        for (subject, (origin, message)) in deprecations {
            if let Err(cause) = deprecate(&mut package, &subject, message) {
                problems.push(origin.problem(Impact::Refused, Some(&package.name), cause));
            }
        }
    }
    package
}

fn incompleteness(package: &Package, is_declared: bool, format: Format) -> Option<String> {
    if !is_declared {
        return Some("no olm.package object has this name; add one, or correct the field package".into());
    }
    if package.channels.is_empty() {
        let mut properties = package.bundles.iter().flat_map(Bundle::properties);
        return Some(if properties.any(|property| property.type_() == "olm.channel") {
            "its bundles name their channels in olm.channel properties, an obsolete form that opm no longer reads \
             either; list the bundles in olm.channel objects instead"
                .into()
        } else {
            "it has no channel".into()
        });
    }
    // Upstream's resolver does without a default channel, so a server need not name one.
    if format != Format::Grpc && package.channel(&package.default_channel).is_none() {
        let names: Vec<_> = package.channels.iter().map(Channel::name).take(MOST_NAMED).collect();
        return Some(format!(
            "defaultChannel is {:?}, but must be one of {}",
            package.default_channel,
            names.join(", ")
        ));
    }
    None
}

fn deprecate(package: &mut Package, subject: &Subject, message: Arc<str>) -> Result<(), String> {
    let missing = |kind, name| format!("olm.deprecations names the {kind} {name}, which does not exist");
    let slot = match subject {
        Subject::Package => &mut package.deprecation,
        Subject::Channel(name) => {
            let index = package.channels.binary_search_by(|channel| channel.name.cmp(name));
            &mut package.channels[index.map_err(|_| missing("channel", name))?].deprecation
        }
        Subject::Bundle(name) => {
            let index = package.bundles.binary_search_by(|bundle| bundle.name.cmp(name));
            &mut package.bundles[index.map_err(|_| missing("bundle", name))?].deprecation
        }
    };
    *slot = Some(message);
    Ok(())
}
