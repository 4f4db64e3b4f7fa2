//! Finds, without a cluster, what would fail on one.
//!
//! Every check looks names up in a set or a map, so that its time grows no faster than the bundle.

mod catalog;
mod checker;
mod crd;
mod csv;
mod deployment;
mod objects;
mod webhooks;

use self::checker::{Checker, Form};
use crate::{bundle::Bundle, finding::Finding};

/// etcd's default limit on one object.
const OBJECT_BYTES: usize = 1536 * 1024;
const ANNOTATION_BYTES: usize = 256 * 1024;

pub fn bundle(bundle: &Bundle, findings: &mut Vec<Finding>) {
    for manifest in [&bundle.csv_manifest].into_iter().chain(&bundle.crds).chain(&bundle.objects) {
        object(&mut Checker { manifest, findings });
    }
    for manifest in &bundle.crds {
        crd::check(&mut Checker { manifest, findings });
    }
    objects::check(bundle, findings);
    let check = &mut Checker { manifest: &bundle.csv_manifest, findings };
    csv::check(bundle, check);
    deployment::check_all(bundle, check);
    webhooks::check(bundle, check);
    catalog::check(bundle, check);
}

fn object(check: &mut Checker<'_>) {
    let manifest = check.manifest;
    let form = match manifest.kind.name {
        "Service" => Form::Label,
        _ if manifest.kind.api_version.starts_with("rbac.") => Form::PathSegment,
        _ => Form::Subdomain,
    };
    check.name("/metadata/name", form);
    check.labels("/metadata/labels");
    let annotations = &manifest.object["metadata"]["annotations"];
    let mut bytes = 0;
    for (key, value) in annotations.as_object().into_iter().flatten() {
        check.key("/metadata/annotations", key);
        bytes += key.len() + value.as_str().map_or(0, str::len);
    }
    check.require(bytes <= ANNOTATION_BYTES, "/metadata/annotations", "annotations may total at most 256 KiB");
    let fits = manifest.object.to_string().len() <= OBJECT_BYTES;
    check.advise(fits, "", "the object is over 1.5 MiB as JSON, which is more than etcd stores by default");
}
