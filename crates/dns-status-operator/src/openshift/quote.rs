//! Quoting as Go's `%q` does, so that messages match the stock operator's byte for byte.

pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '\x07' => quoted += r"\a",
            '\x08' => quoted += r"\b",
            '\x0b' => quoted += r"\v",
            '\x0c' => quoted += r"\f",
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            ' '..='~' => quoted.push(c),
            '\0'..='\x7f' => quoted += &format!(r"\x{:02x}", u32::from(c)),
            _ if is_printable(c) => quoted.push(c),
            '\0'..='\u{ffff}' => quoted += &format!(r"\u{:04x}", u32::from(c)),
            _ => quoted += &format!(r"\U{:08x}", u32::from(c)),
        }
    }
    quoted + "\""
}

/// Rust and Go agree on what is printable, except that Rust escapes a combining mark at the start of a text.
fn is_printable(c: char) -> bool {
    format!("a{c}").escape_debug().count() == 2
}

#[test]
fn matches_go() {
    for (text, quoted) in [
        ("a \"b\"\nc\x01é", r#""a \"b\"\nc\x01é""#),
        ("it's \\ \x07\x08\x0b\x0c\r\t\0\x7f", r#""it's \\ \a\b\v\f\r\t\x00\x7f""#),
        ("\u{85}\u{a0}\u{200b}\u{e0001}", r#""\u0085\u00a0\u200b\U000e0001""#),
        ("\u{301}世🙂", "\"\u{301}世🙂\""),
    ] {
        assert_eq!(quote(text), quoted);
    }
}
