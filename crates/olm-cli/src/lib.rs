//! The subcommands of olm-operator that people run.
