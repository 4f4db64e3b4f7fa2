//! Annotations by component.
