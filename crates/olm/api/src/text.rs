//! Text from catalogs, bundles and users, made fit for a message, a label or a terminal.

/// Whether a character moves the cursor, starts an escape sequence or reorders a line.
pub fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text as one line, with each active character shown as its escape.
pub fn inert(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if is_active(character) {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}

/// The text as a condition's message of at most `most_chars` characters. Its line breaks stay.
///
/// ```
/// assert_eq!(olm_api::text::message("a\u{1b}[2J\nb and more", 12), "a\\u{1b}[2J\nb");
/// ```
pub fn message(text: &str, most_chars: usize) -> String {
    let lines: Vec<_> = text.split('\n').map(inert).collect();
    lines.join("\n").chars().take(most_chars).collect()
}
