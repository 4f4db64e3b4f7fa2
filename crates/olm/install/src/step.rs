//! One thing to do to one object.

use serde_json::Value;

use crate::object::Object;

/// One thing to do to one object.
#[derive(Clone, Debug)]
pub struct Step {
    /// What it amounts to.
    pub action: Action,
    /// The object as it should be. A step that deletes or prepares has only its name and UID.
    pub object: Object,
    /// The request that does it.
    pub method: Method,
}

/// What a step amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The object is new.
    Create,
    /// The object changes.
    Update,
    /// The object is deleted and made again, since a field changes that the API server does not let change.
    Recreate,
    /// The object is as it should be, and nothing is to be sent.
    Keep,
    /// The object goes. The next step has to wait until it is gone.
    Delete,
    /// Only the link between the object and a CSV changes, for the sake of another step.
    Relink,
}

/// A request to the API server.
#[derive(Clone, Debug, PartialEq)]
pub enum Method {
    /// Post the object.
    Create,
    /// Apply the object on the server, by force, as [`FIELD_MANAGER`](crate::FIELD_MANAGER).
    Apply,
    /// Put the object in the place of the one with its `resourceVersion`. An InstallPlan updates like this, because
    /// the accounts that admins have set up for upstream need not have the right to patch.
    Replace,
    /// Delete the object with this UID, and then post it.
    Recreate,
    /// Send this merge patch.
    Merge(Value),
    /// Delete the object with this UID.
    Delete,
}

impl Step {
    pub(crate) fn new(action: Action, object: Object, method: Method) -> Self {
        Self { action, object, method }
    }

    pub(crate) fn relink(object: Object, patch: Value) -> Self {
        Self::new(Action::Relink, object, Method::Merge(patch))
    }

    pub(crate) fn delete(object: Object) -> Self {
        Self::new(Action::Delete, object, Method::Delete)
    }

    /// Gives the object to a CSV that an earlier step has created, and whose UID the plan could not know.
    pub fn set_owner(&mut self, csv: &Object) {
        self.object.add_owner(csv);
    }
}
