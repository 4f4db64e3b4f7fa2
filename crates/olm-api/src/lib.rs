//! The custom resources and wire names of Operator Lifecycle Manager.
