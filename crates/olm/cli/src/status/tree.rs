//! One operator as a tree of its parts, followed by what blocks it.

use olm_api::csv::{Phase, RequirementState, RequirementStatus};
use olm_csv_plan::{Blocker, CertificateReport, DeploymentReport, Explanation, PodReport, WebhookReport};

use super::{Summary, phase};
use crate::terminal::{self, Tone};

struct Node {
    label: String,
    state: (Tone, String),
    children: Vec<Node>,
}

impl Node {
    fn new(label: impl Into<String>, tone: Tone, state: impl Into<String>) -> Self {
        Self { label: label.into(), state: (tone, state.into()), children: Vec::new() }
    }

    fn with(self, children: impl IntoIterator<Item = Self>) -> Self {
        Self { children: children.into_iter().collect(), ..self }
    }

    fn print(&self, branch: &str, indent: &str) {
        let separator = if self.state.1.is_empty() { "" } else { ": " };
        let label = format!("{branch}{}{separator}", self.label);
        terminal::print_parts(&[(Tone::Plain, &label), (self.state.0, &self.state.1)]);
        for (index, child) in self.children.iter().enumerate() {
            let (branch, below) =
                if index + 1 == self.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            child.print(&format!("{indent}{branch}"), &format!("{indent}{below}"));
        }
    }
}

pub fn print(summary: &Summary, details: &Explanation) {
    let section = |title: &str, children: Vec<Node>| Node::new(title, Tone::Plain, "").with(children);
    let api_service = |(name, available): &(String, bool)| match available {
        true => Node::new(name, Tone::Good, "available"),
        false => Node::new(name, Tone::Bad, "not available"),
    };
    let chain = details.chain.iter().map(|(name, it)| Node::new(name, phase(*it).0, phase(*it).1));
    let sections = [
        section("Requirements", details.requirements.iter().map(requirement).collect()),
        section("Deployments", details.deployments.iter().map(deployment).collect()),
        section("APIServices", details.api_services.iter().map(api_service).collect()),
        section("Webhooks", details.webhooks.iter().map(webhook).collect()),
        section("Certificates", details.summary.certificates.iter().map(certificate).collect()),
        section("Upgrade chain", chain.collect()),
    ];
    let (tone, name) = phase(summary.phase);
    let state = if summary.message.is_empty() { name.to_owned() } else { format!("{name} ({})", summary.message) };
    let root = Node::new(format!("{} in namespace {}", summary.name, summary.namespace), tone, state);
    root.with(sections.into_iter().filter(|section| !section.children.is_empty())).print("", "");

    terminal::print("");
    for (heading, text) in advice(summary.phase, &details.blockers) {
        terminal::print_parts(&[heading, (Tone::Plain, &text)]);
    }
}

/// The lines below the tree, each as a heading and a text: what blocks the operator, and what to do next.
fn advice(phase: Phase, blockers: &[Blocker]) -> Vec<((Tone, &'static str), String)> {
    let has_succeeded = phase == Phase::Succeeded;
    if blockers.is_empty() {
        let text = if has_succeeded {
            "Nothing blocks it."
        } else {
            "Nothing blocks it. The next step is the controller's; if this lasts, check that olm-operator runs."
        };
        return vec![((Tone::Plain, ""), text.to_owned())];
    }
    let heading = if has_succeeded { (Tone::Waiting, "Note:       ") } else { (Tone::Bad, "Blocked by: ") };
    let mut lines = Vec::new();
    for blocker in blockers {
        lines.push((heading, blocker.to_string()));
        lines.push(((Tone::Heading, "Next step:  "), blocker.next_step.clone()));
    }
    lines
}

fn requirement(it: &RequirementStatus) -> Node {
    let met = matches!(it.status, RequirementState::Present | RequirementState::DeploymentFound);
    // The CSV stands for its own minKubeVersion.
    let label = match it.kind.as_str() {
        "ClusterServiceVersion" => "Kubernetes version".to_owned(),
        kind => format!("{kind} {}", it.name),
    };
    let node = match (met, it.message.as_str()) {
        (true, _) => Node::new(label, Tone::Good, "met"),
        (false, "") => Node::new(label, Tone::Bad, it.status.as_str()),
        (false, message) => Node::new(label, Tone::Bad, message),
    };
    let lacking = it.dependents.iter().filter(|rule| rule.status != RequirementState::Satisfied);
    node.with(lacking.map(|rule| Node::new(&rule.message, Tone::Bad, "not granted")))
}

fn deployment(it: &DeploymentReport) -> Node {
    let pod = |it: &PodReport| match &it.problem {
        _ if it.ready => Node::new(format!("Pod {}", it.name), Tone::Good, "ready"),
        Some(problem) => Node::new(format!("Pod {}", it.name), Tone::Bad, problem),
        None => Node::new(format!("Pod {}", it.name), Tone::Waiting, "not ready"),
    };
    let (tone, state) = it.problem.as_deref().map_or((Tone::Good, "ready"), |problem| (Tone::Waiting, problem));
    Node::new(&it.name, tone, state).with(it.pods.iter().map(pod))
}

fn webhook(it: &WebhookReport) -> Node {
    let label = format!("{} ({})", it.name, it.kind);
    match &it.configuration {
        Some(configuration) => Node::new(label, Tone::Good, format!("configured as {configuration}")),
        None if it.kind == olm_api::csv::WebhookType::Conversion => Node::new(label, Tone::Plain, ""),
        None => Node::new(label, Tone::Waiting, "not configured"),
    }
}

fn certificate(it: &CertificateReport) -> Node {
    let label = format!("Secret {}", it.secret);
    match it.expires.zip(it.rotates) {
        Some((expires, rotates)) => {
            Node::new(label, Tone::Plain, format!("expires {expires}, replaced from {rotates}"))
        }
        None => Node::new(label, Tone::Waiting, "has no usable certificate"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(phase: Phase, blockers: &[Blocker]) -> Vec<String> {
        advice(phase, blockers).into_iter().map(|((_, heading), text)| format!("{heading}{text}")).collect()
    }

    fn blocker(object: &str, problem: &str, next_step: &str) -> Blocker {
        Blocker { object: object.into(), problem: problem.into(), next_step: next_step.into() }
    }

    #[test]
    fn each_blocker_is_followed_by_its_own_next_step() {
        let blockers = [
            blocker("Namespace shop", "needs an OperatorGroup", "create one"),
            blocker("Pod shop/web", "cannot pull its image", "check the pull secret"),
        ];
        let expected = [
            "Blocked by: Namespace shop needs an OperatorGroup",
            "Next step:  create one",
            "Blocked by: Pod shop/web cannot pull its image",
            "Next step:  check the pull secret",
        ];
        assert_eq!(lines(Phase::Pending, &blockers), expected);
    }

    #[test]
    fn a_running_operator_gets_a_note_and_is_not_called_blocked() {
        let blockers = [blocker("Secret shop/tls", "expires soon", "renew it")];
        assert_eq!(
            lines(Phase::Succeeded, &blockers),
            ["Note:       Secret shop/tls expires soon", "Next step:  renew it"]
        );
    }

    #[test]
    fn without_a_blocker_only_an_unfinished_install_points_to_the_controller() {
        assert_eq!(lines(Phase::Succeeded, &[]), ["Nothing blocks it."]);
        assert!(lines(Phase::Pending, &[])[0].ends_with("check that olm-operator runs."));
    }
}
