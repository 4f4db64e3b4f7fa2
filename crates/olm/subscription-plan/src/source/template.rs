//! Image templates, by which a source follows the version of Kubernetes.

use kube_core::ResourceExt;
use olm_api::catalog_source::CatalogSource;

use super::status::Report;
use crate::{context::Context, timing};

const TEMPLATE: &str = "olm.catalogImageTemplate";
const HAVE_RESOLVED: &str = "TemplatesHaveResolved";
const RESOLVED_IMAGE: &str = "ResolvedImage";

/// Reports on the source's template, and returns the image that it comes to if `spec.image` is another.
pub fn resolve(context: &Context, source: &CatalogSource, report: &mut Report) -> Option<String> {
    let Some(template) = source.annotations().get(TEMPLATE).filter(|template| !template.is_empty()) else {
        report.clear(HAVE_RESOLVED);
        report.clear(RESOLVED_IMAGE);
        return None;
    };
    // Nothing announces an upgrade of the cluster.
    context.wake_at(timing::after(context.now, context.settings.interval));
    let (image, trouble) = fill(template, &context.cluster.server_version()?);
    let holds = trouble.is_none();
    let reason = if holds { "AllTemplatesResolved" } else { "UnableToResolve" };
    let message = match trouble {
        Some(trouble) => format!("cannot construct catalog image reference, because {trouble}"),
        None => "catalog image reference was successfully resolved".into(),
    };
    report.set(HAVE_RESOLVED, holds, reason, &message);
    report.set(RESOLVED_IMAGE, holds, reason, &image);
    (holds && image != source.spec.image).then_some(image)
}

/// The template as far as it can be filled, and what is wrong with it.
fn fill(template: &str, git_version: &str) -> (String, Option<String>) {
    let mut image = template.to_owned();
    if let Ok(version) = versions::parse_lenient(git_version) {
        for (part, number) in [("major", version.major), ("minor", version.minor), ("patch", version.patch)] {
            image = image.replace(&format!("{{kube_{part}_version}}"), &number.to_string());
        }
    }
    let variables = image.split('{').skip(1).filter_map(|rest| rest.split_once('}'));
    let unknown: Vec<_> = variables.map(|(name, _)| format!("\"{{{name}}}\"")).collect();
    let mut troubles = Vec::new();
    if !unknown.is_empty() {
        troubles.push(format!("variable(s) {} could not be resolved", unknown.join(", ")));
    }
    if image.matches(['{', '}']).count() > 2 * unknown.len() {
        troubles.push("one or more template(s) has improper syntax".into());
    }
    (image, (!troubles.is_empty()).then(|| troubles.join(" and ")))
}

#[cfg(test)]
mod tests {
    use super::fill;

    #[test]
    fn a_template_is_filled_as_far_as_it_can_be() {
        let version = "v1.34.3+k3s1";
        assert_eq!(fill("c:v{kube_major_version}.{kube_minor_version}", version), ("c:v1.34".into(), None));
        let (image, trouble) = fill("c:{kube_patch_version}{arch}{", version);
        assert_eq!(image, "c:3{arch}{");
        let both = "variable(s) \"{arch}\" could not be resolved and one or more template(s) has improper syntax";
        assert_eq!(trouble.as_deref(), Some(both));
    }
}
