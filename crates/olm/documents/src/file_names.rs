//! Which files of a bundle are meant to be read.

/// Whether a file is named as YAML or JSON.
pub fn is_manifest(path: &str) -> bool {
    let Some((_, ending)) = path.rsplit_once('.') else { return false };
    ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known))
}

/// Whether a file is of those that editors and desktops leave behind.
pub fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with(['.', '#']) || part.starts_with("~$") || part == "__MACOSX")
}
