//! Project automation: demo, test, generate-crds, image and bench.

fn main() {}
