//! Which files of a layer the layers above it hide.
//!
//! A container engine applies layers from the lowest up. We read them from the top down, so that by the time we meet
//! a file we know whether it is in the final image, and need keep only names.

use std::collections::HashSet;

/// What some layers hide in those below them.
#[derive(Default)]
pub(crate) struct Hidden {
    /// Paths that hold something else now, or nothing.
    paths: HashSet<String>,
    /// Paths whose earlier contents are gone. The root is the empty path.
    contents: HashSet<String>,
}

impl Hidden {
    /// Notes one entry of a layer.
    pub(crate) fn add(&mut self, path: &str, is_folder: bool) {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        if name == ".wh..wh..opq" {
            self.contents.insert(folder.trim_end_matches('/').to_owned());
            return;
        }
        let path = format!("{folder}{}", name.strip_prefix(".wh.").unwrap_or(name));
        // Only a folder is merged with the folder below it.
        if !is_folder || is_whiteout(name) {
            self.contents.insert(path.clone());
        }
        self.paths.insert(path);
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.paths.extend(other.paths);
        self.contents.extend(other.contents);
    }

    pub(crate) fn hides(&self, path: &str) -> bool {
        let mut folders = path.match_indices('/').map(|(slash, _)| &path[..slash]).chain([""]);
        self.paths.contains(path) || folders.any(|folder| self.contents.contains(folder))
    }
}

/// Whether an entry only marks a removal.
pub(crate) fn is_whiteout(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with(".wh."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_hides_what_an_engine_would_replace_or_remove() {
        // An entry above, whether it is a folder, then a path that it hides and one that it leaves.
        let cases = [
            ("a/b", false, "a/b", "a/bc"),
            ("a/b", false, "a/b/c", "a/c"),
            ("a/b", true, "a/b", "a/b/c"),
            ("a/.wh.b", false, "a/b", "b"),
            (".wh.a", false, "a/b/c", "ab/c"),
            ("a/.wh..wh..opq", false, "a/b/c", "b/a"),
        ];
        for (entry, is_folder, gone, left) in cases {
            let mut hidden = Hidden::default();
            hidden.add(entry, is_folder);
            assert_eq!((hidden.hides(gone), hidden.hides(left)), (true, false), "{entry}");
        }
        let mut hidden = Hidden::default();
        hidden.add(".wh..wh..opq", false);
        assert!(hidden.hides("a"));
    }
}
