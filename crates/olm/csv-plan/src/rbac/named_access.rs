//! A Role and a RoleBinding that let an operator use one object, and that are named after it.
//!
//! The CSV's author chooses that name, so a Role or binding that has it already may well be someone else's.

use k8s_openapi::{
    api::rbac::v1::{PolicyRule, Subject},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};

use crate::{
    Blocker, Inputs, Kind, Meta, Write,
    plan::Desired,
    view::{Binding, Cached, ROLE, ROLE_BINDING, Role},
};

pub(crate) struct NamedAccess<'a> {
    namespace: &'a str,
    name: &'a str,
    rule: PolicyRule,
    role: Option<Cached<Role>>,
    binding: Option<Cached<Binding>>,
    owner_kind: Kind,
}

impl<'a> NamedAccess<'a> {
    /// `owner_kind` is the kind that OLM makes the owner of such a pair.
    pub fn find(inputs: &Inputs<'_>, namespace: &'a str, name: &'a str, rule: PolicyRule, owner_kind: Kind) -> Self {
        let role = inputs.get(ROLE, namespace, name);
        let binding = inputs.get(ROLE_BINDING, namespace, name);
        Self { namespace, name, rule, role, binding, owner_kind }
    }

    /// A restore from backup drops the owners, so an object without any is known by its content.
    fn is_ours(&self, object: &Meta, has_our_content: bool) -> bool {
        match object.owners() {
            [] => has_our_content,
            owners => owners.iter().any(|owner| owner.kind == self.owner_kind.name()),
        }
    }

    fn foreign_role(&self) -> Option<&Meta> {
        let role = self.role.as_ref()?;
        let has_our_rule = role.rules.unpack() == std::slice::from_ref(&self.rule);
        (!self.is_ours(&role.meta, has_our_rule)).then_some(&role.meta)
    }

    fn foreign_binding(&self) -> Option<&Meta> {
        let binding = self.binding.as_ref()?;
        let binds_our_role = binding.refers_to(Kind::Role, self.name) && self.foreign_role().is_none();
        (!self.is_ours(&binding.meta, binds_our_role && binding.meta.is_managed())).then_some(&binding.meta)
    }

    /// Names what is in the way, if anything is. `purpose` completes "the operator cannot".
    pub fn clash(&self, purpose: &str) -> Option<Blocker> {
        let foreign = self.foreign_role().or_else(|| self.foreign_binding())?;
        let problem = format!("was not made by OLM and is left alone, so the operator cannot {purpose}");
        Some(Blocker::new(foreign.target(), problem, "give that object another name"))
    }

    pub fn writes(&self, inputs: &Inputs<'_>, owner: &OwnerReference, subjects: &[Subject]) -> Vec<Write> {
        if self.foreign_binding().is_some() {
            return Vec::new();
        }
        if self.foreign_role().is_some() {
            // Our binding would hand the operator whatever that Role grants.
            return self.binding.iter().filter_map(|binding| Write::delete(&binding.meta)).collect();
        }
        let desired = |kind| Desired { owner: Some(owner.clone()), ..Desired::new(kind, self.namespace, self.name) };
        let role = desired(Kind::Role).role(inputs, self.role.as_deref(), std::slice::from_ref(&self.rule));
        let binding =
            desired(Kind::RoleBinding).binding(inputs, self.binding.as_deref(), (Kind::Role, self.name), subjects);
        role.into_iter().chain(binding).collect()
    }
}
