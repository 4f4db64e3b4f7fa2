//! Where a pod that serves a webhook or an aggregated API finds its certificate.

/// A volume that OLM adds to such a pod, and mounts in each of its containers.
#[derive(Clone, Copy, Debug)]
pub struct CertificateVolume {
    /// The volume's name.
    pub name: &'static str,
    /// The folder that it is mounted at.
    pub mount_path: &'static str,
    /// The name of the certificate's file.
    pub certificate_file: &'static str,
    /// The name of the key's file.
    pub key_file: &'static str,
}

/// The places where Kubernetes' API server library and controller-runtime look by default. A pod gets both.
pub const VOLUMES: [CertificateVolume; 2] = [
    CertificateVolume {
        name: "apiservice-cert",
        mount_path: "/apiserver.local.config/certificates",
        certificate_file: "apiserver.crt",
        key_file: "apiserver.key",
    },
    CertificateVolume {
        name: "webhook-cert",
        mount_path: "/tmp/k8s-webhook-server/serving-certs",
        certificate_file: "tls.crt",
        key_file: "tls.key",
    },
];
