//! The hashes in OLM's names and labels.
//!
//! Several are taken over the JSON that Go writes for a value, and upstream compares them with its own, so this module
//! reproduces those bytes: Go's field order, its omissions and its escapes.

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use k8s_openapi::api::rbac::v1::{PolicyRule, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha224};

use crate::csv::{StrategyDeploymentPermissions, WebhookDescription};

/// SHA-224 as one big-endian number in base 62, unpadded.
///
/// ```
/// let hash = olm_api::hash::base62_sha224("operator-ns/operator-group-1/admin");
/// assert_eq!(hash, "8rdAjL0E35JMMAkOqYmoorzjpIIihfnj3DcgDU");
/// ```
pub fn base62_sha224(bytes: impl AsRef<[u8]>) -> String {
    const DIGITS: &[u8; 62] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let mut number = Sha224::digest(bytes);
    let mut digits = Vec::new();
    while number.iter().any(|&byte| byte != 0) {
        let mut remainder = 0;
        for byte in number.iter_mut() {
            let dividend = remainder << 8 | usize::from(*byte);
            *byte = (dividend / 62) as u8;
            remainder = dividend % 62;
        }
        digits.push(char::from(DIGITS[remainder]));
    }
    digits.iter().rev().collect()
}

/// 64-bit FNV-1a in lowercase hex, unpadded.
///
/// ```
/// assert_eq!(olm_api::hash::fnv("Ghost.v1alpha1.ghouls"), "6435ab0d7c6bda64");
/// ```
pub fn fnv(text: &str) -> String {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

/// The `olm.permissions.hash` of a Role or ClusterRole.
pub fn role_hash(rules: &[PolicyRule]) -> String {
    base62_sha224(list(rules, rule_json))
}

/// The `olm.permissions.hash` of a RoleBinding or ClusterRoleBinding.
pub fn binding_hash(role: &RoleRef, subjects: &[Subject]) -> String {
    let role = GoStruct::new().field("apiGroup", &role.api_group).field("kind", &role.kind).field("name", &role.name);
    let subject = |subject: &Subject| {
        GoStruct::new()
            .field("kind", &subject.kind)
            .unless_empty("apiGroup", &subject.api_group)
            .field("name", &subject.name)
            .unless_empty("namespace", &subject.namespace)
            .end()
    };
    // The API server omits an empty list of subjects, which Go reads as nil.
    let subjects = if subjects.is_empty() { "null".to_owned() } else { list(subjects, subject) };
    base62_sha224(GoStruct::new().raw("RoleRef", Some(role.end())).raw("Subjects", Some(subjects)).end())
}

/// The `olm.webhook-description-hash` of a description as the API server stores it, that is, with its default port.
pub fn webhook_hash(webhook: &WebhookDescription) -> String {
    let json = GoStruct::new()
        .field("generateName", &webhook.generate_name)
        .field("type", webhook.type_)
        .unless_empty("deploymentName", &webhook.deployment_name)
        .unless_empty("containerPort", webhook.container_port)
        .pointer("targetPort", &webhook.target_port)
        .raw("rules", (!webhook.rules.is_empty()).then(|| list(&webhook.rules, admission_rule_json)))
        .pointer("failurePolicy", &webhook.failure_policy)
        .pointer("matchPolicy", &webhook.match_policy)
        .raw("objectSelector", webhook.object_selector.as_ref().map(selector_json))
        .field("sideEffects", &webhook.side_effects)
        .pointer("timeoutSeconds", &webhook.timeout_seconds)
        .field("admissionReviewVersions", &webhook.admission_review_versions)
        .pointer("reinvocationPolicy", &webhook.reinvocation_policy)
        .pointer("webhookPath", &webhook.webhook_path)
        .unless_empty("conversionCRDs", &webhook.conversion_crds);
    base62_sha224(json.end() + "\n")
}

/// The `olm.pod-spec-hash` of a registry pod's spec, or the `olm.service-spec-hash` of its Service's. The spec must
/// hold just the fields that Go would write.
pub fn spec_hash(spec: &Value) -> String {
    base62_sha224(spec_json(spec, false) + "\n")
}

/// The fields of those specs and of all that they contain. No two of Go's types order a pair of them differently, so
/// one list serves for all.
const SPEC_FIELDS: &str = "name image command args ports env resources volumeMounts livenessProbe readinessProbe \
    startupProbe terminationMessagePolicy imagePullPolicy volumes initContainers containers nodeSelector \
    serviceAccountName securityContext imagePullSecrets affinity tolerations priorityClassName \
    port service targetPort selector grpc initialDelaySeconds timeoutSeconds periodSeconds failureThreshold \
    capabilities runAsUser runAsNonRoot readOnlyRootFilesystem allowPrivilegeEscalation seccompProfile \
    key operator value values effect tolerationSeconds nodeAffinity podAffinity podAntiAffinity \
    requiredDuringSchedulingIgnoredDuringExecution weight matchLabels matchExpressions \
    labelSelector namespaces topologyKey namespaceSelector matchLabelKeys";

fn spec_json(value: &Value, is_map: bool) -> String {
    match value {
        Value::Array(items) => list(items, |item| spec_json(item, false)),
        Value::Object(fields) => {
            let place = |key: &str| SPEC_FIELDS.split_whitespace().position(|field| !is_map && field == key);
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| (place(key).unwrap_or(usize::MAX), *key));
            let mut json = GoStruct::new();
            for (key, value) in fields {
                let is_map = matches!(key.as_str(), "nodeSelector" | "matchLabels" | "selector");
                json = json.raw(key, Some(spec_json(value, is_map)));
            }
            json.end()
        }
        scalar => go_json(scalar),
    }
}

/// A rule as Go writes it, which is also how `status.requirementStatus` quotes it.
pub fn rule_json(rule: &PolicyRule) -> String {
    GoStruct::new()
        .field("verbs", &rule.verbs)
        .unless_empty("apiGroups", &rule.api_groups)
        .unless_empty("resources", &rule.resources)
        .unless_empty("resourceNames", &rule.resource_names)
        .unless_empty("nonResourceURLs", &rule.non_resource_urls)
        .end()
}

/// The suffix of the role made for a permission. `namespace` is empty unless it is a cluster permission.
pub(crate) fn permission_hash(csv: &str, namespace: &str, permission: &StrategyDeploymentPermissions) -> String {
    let permission = GoStruct::new()
        .field("serviceAccountName", &permission.service_account_name)
        .raw("rules", Some(list(&permission.rules, rule_json)));
    let json = GoStruct::new()
        .unless_empty("name", csv)
        .unless_empty("namespace", namespace)
        .raw("permission", Some(permission.end()));
    base62_sha224(json.end() + "\n")
}

fn admission_rule_json(rule: &RuleWithOperations) -> String {
    GoStruct::new()
        .unless_empty("operations", &rule.operations)
        .unless_empty("apiGroups", &rule.api_groups)
        .unless_empty("apiVersions", &rule.api_versions)
        .unless_empty("resources", &rule.resources)
        .pointer("scope", &rule.scope)
        .end()
}

fn selector_json(selector: &LabelSelector) -> String {
    let expressions = selector.match_expressions.as_deref().filter(|all| !all.is_empty()).map(|all| {
        list(all, |one| {
            let fields = GoStruct::new().field("key", &one.key).field("operator", &one.operator);
            fields.unless_empty("values", &one.values).end()
        })
    });
    GoStruct::new().unless_empty("matchLabels", &selector.match_labels).raw("matchExpressions", expressions).end()
}

fn list<T>(items: &[T], json: impl Fn(&T) -> String) -> String {
    format!("[{}]", items.iter().map(json).collect::<Vec<_>>().join(","))
}

/// JSON with the escapes that Go adds.
fn go_json(value: impl Serialize) -> String {
    [('<', r"\u003c"), ('>', r"\u003e"), ('&', r"\u0026"), ('\u{2028}', r"\u2028"), ('\u{2029}', r"\u2029")]
        .iter()
        .fold(json!(value).to_string(), |json, (plain, escaped)| json.replace(*plain, escaped))
}

/// A JSON object whose fields stay in the order given.
struct GoStruct(Vec<String>);

impl GoStruct {
    fn new() -> Self {
        Self(Vec::new())
    }

    /// A field that is always written.
    fn field(self, name: &str, value: impl Serialize) -> Self {
        self.raw(name, Some(go_json(value)))
    }

    /// An `omitempty` field.
    fn unless_empty(self, name: &str, value: impl Serialize) -> Self {
        let value = json!(value);
        let empty = [Value::Null, json!(0), json!(""), json!([]), json!({})].contains(&value);
        if empty { self } else { self.field(name, value) }
    }

    /// An `omitempty` pointer, which is written even when it points at a zero value.
    fn pointer(self, name: &str, value: &Option<impl Serialize>) -> Self {
        if value.is_some() { self.field(name, value) } else { self }
    }

    fn raw(mut self, name: &str, json: Option<String>) -> Self {
        self.0.extend(json.map(|json| format!("\"{name}\":{json}")));
        self
    }

    fn end(self) -> String {
        format!("{{{}}}", self.0.join(","))
    }
}
