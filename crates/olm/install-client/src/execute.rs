//! Takes the steps of a revision.

use olm_install::{Action, Method, Object, ObjectId, Step};
use serde_json::Value;

/// The requests that steps are made of. The command line sends them with a person's rights, and the controller with
/// those of the account that the OperatorGroup names.
pub trait Writes {
    /// Why a request failed.
    type Error;
    /// Creates an object, and returns its UID.
    fn create(&mut self, object: &Object) -> impl Future<Output = Result<String, Self::Error>>;
    /// Replaces the stored object that has this object's `resourceVersion`.
    fn replace(&mut self, object: &Object) -> impl Future<Output = Result<(), Self::Error>>;
    /// Applies an object on the server.
    fn apply(&mut self, object: &Object) -> impl Future<Output = Result<(), Self::Error>>;
    /// Sends a merge patch.
    fn merge(&mut self, id: &ObjectId, patch: &Value) -> impl Future<Output = Result<(), Self::Error>>;
    /// Deletes the object with this UID, if it is still there.
    fn delete(&mut self, object: &Object) -> impl Future<Output = Result<(), Self::Error>>;
}

/// Takes the steps of one revision in order, and makes the revision's CSV the owner of the objects that follow.
#[derive(Default)]
pub struct Execution {
    csv: Option<Object>,
}

impl Execution {
    /// Takes the next step.
    pub async fn take<W: Writes>(&mut self, mut step: Step, writes: &mut W) -> Result<(), W::Error> {
        if let Some(csv) = &self.csv {
            step.set_owner(csv);
        }
        let Step { action, mut object, method } = step;
        match method {
            _ if action == Action::Keep => {}
            Method::Create => object.metadata.uid = Some(writes.create(&object).await?),
            Method::Replace => writes.replace(&object).await?,
            Method::Apply => writes.apply(&object).await?,
            Method::Merge(patch) => writes.merge(&object.id(), &patch).await?,
            Method::Delete => writes.delete(&object).await?,
            Method::Recreate => {
                writes.delete(&object).await?;
                object.metadata.uid = None;
                object.metadata.resource_version = None;
                writes.create(&object).await?;
            }
        }
        let is_the_bundles = matches!(action, Action::Create | Action::Keep) && object.metadata.uid.is_some();
        if is_the_bundles && object.kind() == "ClusterServiceVersion" {
            self.csv = Some(Object::new(object.api, object.metadata));
        }
        Ok(())
    }
}
