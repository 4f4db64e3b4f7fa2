//! What CoreDNS's configuration says of the cluster's zone and of the servers' metrics.

pub mod source;
mod syntax;

use std::net::IpAddr;

use dns_probe::parse_name;
use hickory_proto::rr::Name;

use self::syntax::{SyntaxError, UnusualDirective};

/// Which Services the servers leave out of their zone on purpose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hiding {
    /// No Service that we query is hidden.
    Nothing,
    /// The configuration cannot be read, or imports more.
    #[default]
    Unknown,
    /// Servers watch the hidden Services, so the zone's serial moves: `ignore empty_service`, `namespace_labels`.
    AfterWatching,
    /// Servers do not even watch the hidden Services: `labels`.
    BeforeWatching,
}

/// The settings of the `kubernetes` plugin, and what else matters to us. The default stands for a Corefile that is not known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Corefile {
    /// The plugin's first forward zone.
    pub domain: Option<Name>,
    /// The only namespaces that the `kubernetes` plugin serves, if the Corefile lists any.
    pub namespaces: Vec<String>,
    pub hiding: Hiding,
    /// Whether the `kubernetes` plugin passes unknown names on to the next plugin. The answer for such a name then says
    /// nothing about the `kubernetes` plugin.
    pub falls_through: bool,
    /// Where each replica serves metrics to other pods, if it does.
    pub metrics_port: Option<u16>,
    /// Whether the file takes values from the environment, so that its checksum may differ from one replica to the next.
    pub reads_environment: bool,
    pub syntax_error: Option<SyntaxError>,
    pub unusual_directives: Vec<UnusualDirective>,
}

impl Corefile {
    /// `None` if the text does not use the `kubernetes` plugin.
    pub fn parse(text: &str) -> Option<Self> {
        let (corefile, uses_the_plugin) = Self::parse_any(text);
        uses_the_plugin.then_some(corefile)
    }

    /// Also says whether the text uses the `kubernetes` plugin.
    fn parse_any(text: &str) -> (Self, bool) {
        let lines = syntax::lines(text);
        let mut words = lines.iter().flat_map(|line| &line.words);
        let mut corefile = Self {
            reads_environment: words.any(|word| word.contains("{$") || word.contains("{%")),
            syntax_error: syntax::first_error(&lines),
            unusual_directives: syntax::unusual_directives(&lines),
            ..Self::default()
        };
        let mut uses_the_plugin = false;
        let mut in_block = false;
        for line in &lines {
            let words: Vec<_> = line.words.iter().map(String::as_str).collect();
            match words.as_slice() {
                ["kubernetes", zones @ ..] if !in_block => {
                    if !std::mem::replace(&mut uses_the_plugin, true) {
                        corefile.hiding = Hiding::Nothing;
                    }
                    corefile.domain = corefile.domain.take().or_else(|| forward_zone(zones));
                    in_block = zones.last() == Some(&"{");
                }
                ["prometheus", address, ..] => corefile.metrics_port = corefile.metrics_port.or(open_port(address)),
                ["}", ..] => in_block = false,
                [option, values @ ..] if in_block => corefile.apply_option(option, values),
                _ => {}
            }
        }
        (corefile, uses_the_plugin)
    }

    fn apply_option(&mut self, option: &str, values: &[&str]) {
        let hiding = match option {
            "labels" => Hiding::BeforeWatching,
            "ignore" | "namespace_labels" => Hiding::AfterWatching,
            "import" => Hiding::Unknown,
            "fallthrough" => {
                self.falls_through |= values.is_empty() || values.iter().any(|zone| !is_reverse(zone));
                return;
            }
            // A name from the server's environment.
            "namespaces" if values.iter().any(|name| name.contains('{')) => Hiding::AfterWatching,
            "namespaces" => return self.namespaces.extend(values.iter().map(ToString::to_string)),
            _ => return,
        };
        self.hiding = self.hiding.max(hiding);
    }

    pub fn serves(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|served| served == namespace)
    }
}

/// The port of a listening address, unless only the pod itself can connect to it.
fn open_port(address: &str) -> Option<u16> {
    let (host, port) = address.rsplit_once(':')?;
    let is_loopback = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    if is_loopback || host == "localhost" { None } else { port.parse().ok() }
}

/// A reverse zone is given by its name or as a range of addresses.
fn is_reverse(zone: &str) -> bool {
    zone.contains('/') || zone.trim_end_matches('.').ends_with(".arpa")
}

fn forward_zone(zones: &[&str]) -> Option<Name> {
    zones.iter().filter(|zone| !zone.contains(['{', '}']) && !is_reverse(zone)).find_map(|zone| parse_name(zone).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corefile_gives_the_domain() {
        for (line, domain) in [
            ("kubernetes cluster.local in-addr.arpa ip6.arpa {", Some("cluster.local.")),
            ("\tkubernetes   10.0.0.0/8 in-addr.arpa. Corp.Example. # ours", Some("corp.example.")),
            ("# kubernetes old.example\nkubernetes {", None),
        ] {
            let found = Corefile::parse(&format!(".:53 {{\n  errors\n{line}\n  }}\n}}\n")).unwrap().domain;
            assert_eq!(found.map(|name| name.to_string()).as_deref(), domain);
        }
        assert_eq!(Corefile::parse(".:53 {\n  forward . 192.0.2.1\n}"), None);
    }

    #[test]
    fn metrics_are_read_only_where_other_pods_can_connect() {
        for (address, port) in [
            (":9153", Some(9153)),
            ("\"0.0.0.0:9253\" # ours", Some(9253)),
            ("{$POD_IP}:9153", Some(9153)),
            ("", None),
            ("127.0.0.1:9153", None),
            ("[::1]:9153", None),
            ("localhost:9153", None),
        ] {
            let found = Corefile::parse(&format!(".:53 {{\nkubernetes\nprometheus {address}\n}}")).unwrap();
            assert_eq!((found.metrics_port, found.reads_environment), (port, address.contains('$')), "{address}");
        }
    }

    #[test]
    fn missing_names_fall_through_unless_only_reverse_zones_do() {
        for (option, falls_through) in [
            ("ttl 30", false),
            ("fallthrough in-addr.arpa ip6.arpa. 10.0.0.0/8", false),
            ("fallthrough", true),
            ("fallthrough in-addr.arpa cluster.local", true),
        ] {
            let found = Corefile::parse(&format!(".:53 {{\nkubernetes cluster.local {{\n{option}\n}}\n}}")).unwrap();
            assert_eq!(found.falls_through, falls_through, "{option}");
        }
    }

    #[test]
    fn only_the_plugins_own_options_hide_services() {
        for (options, hiding, serves_shop) in [
            ("pods insecure\r\n# ignore empty_service", Hiding::Nothing, true),
            ("ignore empty_service", Hiding::AfterWatching, true),
            ("namespace_labels team", Hiding::AfterWatching, true),
            ("labels tier notin (secret)\r\nignore empty_service", Hiding::BeforeWatching, true),
            ("namespaces default kube-system", Hiding::Nothing, false),
            ("namespaces default\r\nnamespaces \"shop\"", Hiding::Nothing, true),
            ("namespaces {$SERVED}", Hiding::AfterWatching, true),
            ("import more", Hiding::Unknown, true),
        ] {
            let text = format!(".:53 {{\r\nkubernetes cluster.local {{\r\n{options}\r\n}}\r\nimport custom/*\r\n}}");
            let found = Corefile::parse(&text).unwrap();
            assert_eq!((found.hiding, found.serves("shop")), (hiding, serves_shop), "{options}");
        }
    }
}
