//! The custom resources of the DNS status operator.
