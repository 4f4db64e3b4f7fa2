//! Operator catalogs.
