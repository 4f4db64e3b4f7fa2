//! Projecting indexed caches and keyed work queues on kube-runtime.
