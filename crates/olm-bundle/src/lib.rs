//! Reading and checking operator bundles.
