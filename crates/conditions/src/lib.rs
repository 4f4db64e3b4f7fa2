//! Merging, comparing and folding status conditions.
