//! The watches, queues and writes of olm-operator.
