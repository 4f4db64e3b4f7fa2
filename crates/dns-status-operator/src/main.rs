//! A truthful report on cluster DNS.

fn main() {}
