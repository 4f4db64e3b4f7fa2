//! The words and blocks of a Corefile.

/// The plugins of a standard build of CoreDNS, and `import`.
const STANDARD_DIRECTIVES: &str = "acl any auto autopath azure bind bufsize cache cancel chaos clouddns debug dns64 dnssec \
    dnstap erratic errors etcd file forward geoip grpc header health hosts import k8s_external kubernetes loadbalance local \
    log loop metadata minimal multisocket nsid on pprof prometheus ready reload rewrite root route53 secondary sign \
    template timeouts tls trace transfer tsig view whoami";

/// A line that has words.
pub struct Line {
    pub number: usize,
    /// How many blocks are open at its start. The directives of a server are at depth 1.
    pub depth: usize,
    pub words: Vec<String>,
}

impl Line {
    /// The name of the plugin that this line sets up, if it does.
    pub fn directive(&self) -> Option<&str> {
        self.words.first().map(String::as_str).filter(|word| self.depth == 1 && !word.contains(['{', '}']))
    }

    fn depth_at_end(&self) -> usize {
        self.words.iter().fold(self.depth, |depth, word| depth_after(word, depth))
    }
}

fn depth_after(word: &str, depth: usize) -> usize {
    match word {
        "{" => depth + 1,
        "}" => depth.saturating_sub(1),
        _ => depth,
    }
}

/// Splits the text as CoreDNS does: `#` begins a comment, and a quoted word may hold spaces and line breaks.
pub fn lines(text: &str) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    let mut number = 1;
    let mut starts_a_line = true;
    let mut chars = text.trim_start_matches('\u{feff}').chars().peekable();
    while let Some(first) = chars.next() {
        let mut word = String::new();
        match first {
            '\n' => {
                number += 1;
                starts_a_line = true;
                continue;
            }
            '#' => {
                while chars.next_if(|next| *next != '\n').is_some() {}
                continue;
            }
            space if space.is_whitespace() => continue,
            '"' => {
                while let Some(next) = chars.next().filter(|next| *next != '"') {
                    word.extend(if next == '\\' { chars.next() } else { Some(next) });
                }
            }
            _ => {
                word.push(first);
                word.extend(std::iter::from_fn(|| chars.next_if(|next| !next.is_whitespace() && *next != '#')));
            }
        }
        if std::mem::take(&mut starts_a_line) {
            lines.push(Line { number, depth: lines.last().map_or(0, Line::depth_at_end), words: Vec::new() });
        }
        number += word.matches('\n').count();
        if let Some(line) = lines.last_mut() {
            line.words.push(word);
        }
    }
    lines
}

/// A mistake that keeps CoreDNS from even parsing the file. CoreDNS counts no failed reload for these.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum SyntaxError {
    #[error("the block that begins on line {0} is never closed")]
    Unclosed(usize),
    #[error("the }} on line {0} needs a line of its own")]
    MisplacedBrace(usize),
}

/// Finds only what CoreDNS is certain to refuse. CoreDNS forgives a spare brace, and a missing brace if the file ends
/// in a brace.
pub fn first_error(lines: &[Line]) -> Option<SyntaxError> {
    let mut server = lines.first()?;
    for line in lines {
        if line.depth == 0 {
            server = line;
        }
        // A snippet, whose name is in parentheses, is parsed only where it is imported.
        let is_snippet = server.words.first().is_some_and(|word| word.starts_with('('));
        if line.directive().is_some() && !is_snippet && line.depth_at_end() == 0 {
            return Some(SyntaxError::MisplacedBrace(line.number));
        }
    }
    let last = lines.last()?;
    let ends_in_a_brace = last.words.last().is_some_and(|word| word == "}");
    (last.depth_at_end() > 0 && !ends_in_a_brace).then_some(SyntaxError::Unclosed(server.number))
}

/// A directive that a standard build of CoreDNS does not have. A custom build may have it.
#[derive(Clone, Debug, PartialEq)]
pub struct UnusualDirective {
    pub line: usize,
    pub name: String,
}

impl UnusualDirective {
    /// The standard directive that is one slip of the finger away. Short names are left out, since other plugins have
    /// names as close to those.
    pub fn mistypes(&self) -> Option<&'static str> {
        let mut long = STANDARD_DIRECTIVES.split(' ').filter(|known| known.len() >= 5);
        long.find(|known| known.len().abs_diff(self.name.len()) <= 1 && strsim::osa_distance(known, &self.name) == 1)
    }
}

pub fn unusual_directives(lines: &[Line]) -> Vec<UnusualDirective> {
    let unusual = |line: &Line| {
        let name = line.directive().filter(|name| STANDARD_DIRECTIVES.split(' ').all(|known| known != *name))?;
        Some(UnusualDirective { line: line.number, name: name.to_owned() })
    };
    lines.iter().filter_map(unusual).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each expectation is what CoreDNS 1.8.4 does with the file.
    #[test]
    fn only_what_coredns_cannot_parse_is_an_error() {
        for (text, expected) in [
            ("\u{feff}.:53 {\r\n errors # }\r\n}\r\n", None),
            (".:53\nerrors\n", None),
            (".:53\n{\n errors\n}\n", None),
            (".:53 {\n errors\n}\n}\n", None),
            (".:53 {\n forward . 192.0.2.1 {\n max_concurrent 1\n}\n", None),
            (".:53 {\n forward . 192.0.2.1 { max_concurrent 1 }\n}\n", None),
            (".:53 {\n forward . 192.0.2.1 {\n max_concurrent 1 }\n cache\n}\n", None),
            (".:53 {\n template IN A {\n answer \"{{ .Name }} 60 IN A 192.0.2.1\"\n }\n}\n", None),
            ("", None),
            ("# ours\n.:53 {\n errors\n", Some(SyntaxError::Unclosed(2))),
            (".:53 {\n errors }\n", Some(SyntaxError::MisplacedBrace(2))),
        ] {
            assert_eq!(first_error(&lines(text)), expected, "{text:?}");
        }
    }

    #[test]
    fn only_a_servers_own_directives_can_be_unusual() {
        let text = ".:53 {\n erors\n health {\n lameduck 5s\n }\n {$MORE}\n}";
        assert_eq!(unusual_directives(&lines(text)), [UnusualDirective { line: 2, name: "erors".into() }]);
    }
}
