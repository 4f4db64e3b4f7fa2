//! Other places that have the same images.

use oci_spec::distribution::Reference;

use super::reference::split_port;

/// Says that the images of a registry or a repository are also somewhere else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mirror {
    /// A registry, a repository or what lies between, such as `quay.io/team`. `*.example.com` stands for those hosts.
    pub source: String,
    /// What takes the place of `source` in an image's name, in the order in which to try them.
    pub mirrors: Vec<String>,
    /// Whether the mirrors serve an image that is named by its digest.
    pub serves_digests: bool,
    /// Whether the mirrors serve an image that is named by a tag.
    pub serves_tags: bool,
    /// Whether the source itself must not be tried.
    pub hides_source: bool,
}

impl Mirror {
    /// Mirrors that serve tags and digests, with the source as the last resort.
    pub fn new(source: String, mirrors: Vec<String>) -> Self {
        Self { source, mirrors, serves_digests: true, serves_tags: true, hides_source: false }
    }

    /// What follows the source in a repository's full name, if it begins so.
    fn rest<'a>(&self, name: &'a str) -> Option<&'a str> {
        let rest = match self.source.strip_prefix('*') {
            Some(domain) => {
                let (registry, path) = name.split_at(name.find('/')?);
                split_port(registry).0.ends_with(domain).then_some(path)?
            }
            None => name.strip_prefix(self.source.trim_end_matches('/'))?,
        };
        (rest.is_empty() || rest.starts_with('/')).then_some(rest)
    }
}

/// The names under which to look for an image, in order. Only the mirrors of the longest source that fits count.
pub(super) fn places(image: &Reference, mirrors: &[Mirror]) -> Vec<String> {
    let name = format!("{}/{}", image.registry(), image.repository());
    let version =
        image.digest().map_or_else(|| format!(":{}", image.tag().unwrap_or("latest")), |digest| format!("@{digest}"));
    let serves = |mirror: &&Mirror| if image.digest().is_some() { mirror.serves_digests } else { mirror.serves_tags };
    let mut fitting: Vec<_> =
        mirrors.iter().filter(serves).filter_map(|mirror| Some((mirror, mirror.rest(&name)?))).collect();
    // A host that is named exactly comes before a wildcard, and a longer wildcard before a shorter.
    let closeness = |(mirror, rest): &(&Mirror, &str)| {
        let wildcard = mirror.source.strip_prefix('*');
        (std::cmp::Reverse(rest.len()), wildcard.map_or(usize::MAX, str::len))
    };
    let closest = fitting.iter().map(closeness).max();
    fitting.retain(|candidate| Some(closeness(candidate)) == closest);

    let mut places = Vec::new();
    for (mirror, rest) in &fitting {
        places.extend(mirror.mirrors.iter().map(|place| format!("{}{rest}{version}", place.trim_end_matches('/'))));
    }
    if places.is_empty() || fitting.iter().all(|(mirror, _)| !mirror.hides_source) {
        places.push(format!("{name}{version}"));
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_source_that_fits_decides() {
        let mirror = |source: &str, place: &str| Mirror::new(source.into(), vec![place.into()]);
        let mirrors = [
            mirror("a.example", "m.example/all"),
            Mirror { hides_source: true, ..mirror("a.example/team", "m.example/team") },
            Mirror { serves_tags: false, ..mirror("b.test", "m.example/digests") },
            mirror("*.c.example", "m.example/wild"),
            mirror("*.example", "m.example/wider"),
        ];
        for (image, expected) in [
            ("a.example/teams/x:1", &["m.example/all/teams/x:1", "a.example/teams/x:1"][..]),
            ("a.example/team/x", &["m.example/team/x:latest"]),
            ("b.test/x:1", &["b.test/x:1"]),
            ("eu.c.example:5000/x:1", &["m.example/wild/x:1", "eu.c.example:5000/x:1"]),
            ("eu.c.example/x:1", &["m.example/wild/x:1", "eu.c.example/x:1"]),
        ] {
            assert_eq!(places(&image.parse().unwrap(), &mirrors), expected);
        }
    }
}
