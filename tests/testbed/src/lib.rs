//! A real local Kubernetes cluster for tests, the demo and the benchmark.
