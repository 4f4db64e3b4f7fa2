//! The files that `.indexignore` files exclude.
//!
//! The patterns are git's, but opm applies them to each file, where git never enters a folder that is excluded. So
//! `**/*` followed by `!*.yaml`, which opm's manual suggests, keeps the YAML files in all folders.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use olm_documents::as_utf8;

use crate::limits;

pub const FILE_NAME: &str = ".indexignore";

/// The patterns of the folders around the place that a depth-first walk has reached.
#[derive(Default)]
pub struct Ignored {
    /// Each with the depth of its folder. They are kept apart because the last that matches wins, even where it
    /// matches only a folder above the file.
    patterns: Vec<(usize, Gitignore)>,
}

impl Ignored {
    /// Forgets the folders that the walk has left, now that it is at an entry of this depth.
    pub fn move_to(&mut self, depth: usize) {
        self.patterns.truncate(self.patterns.partition_point(|(folder, _)| *folder < depth));
    }

    /// Takes in a folder's patterns, if it has any.
    pub fn enter(&mut self, folder: &Path, depth: usize) -> io::Result<()> {
        let path = folder.join(FILE_NAME);
        let Some(metadata) = fs::metadata(&path).ok().filter(fs::Metadata::is_file) else { return Ok(()) };
        if metadata.len() > limits::IGNORE_BYTES {
            return Err(io::Error::other(format!("it is larger than the limit of {} bytes", limits::IGNORE_BYTES)));
        }
        for line in io::read_to_string(as_utf8(File::open(path)?))?.lines() {
            // As for opm, a pattern that is malformed matches nothing.
            let pattern =
                GitignoreBuilder::new(folder).add_line(None, &with_plain_braces(line.trim())).and_then(|it| it.build());
            self.patterns.extend(pattern.ok().filter(|it| !it.is_empty()).map(|it| (depth, it)));
            if self.patterns.len() > limits::IGNORE_PATTERNS {
                return Err(io::Error::other(format!("more than {} patterns are in force", limits::IGNORE_PATTERNS)));
            }
        }
        Ok(())
    }

    /// The file must be the entry that the walk is at, under the absolute path that its folders were entered by.
    pub fn excludes(&self, file: &Path) -> bool {
        let verdicts = self.patterns.iter().map(|(_, pattern)| pattern.matched_path_or_any_parents(file, false));
        verdicts.rev().find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// To git and opm a brace is an ordinary character, but the `ignore` crate would read `{a,b}` as a choice.
fn with_plain_braces(pattern: &str) -> String {
    let mut escaped = String::new();
    let mut is_in_class = false;
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            '[' => is_in_class = true,
            ']' => is_in_class = false,
            '{' | '}' if !is_in_class => escaped.push('\\'),
            _ => {}
        }
        escaped.push(character);
        if character == '\\' {
            escaped.extend(characters.next());
        }
    }
    escaped
}
