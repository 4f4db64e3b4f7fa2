//! A drop-in for the ClusterServiceVersion controller of Operator Lifecycle Manager v0.

fn main() {}
