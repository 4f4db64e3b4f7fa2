//! The requests of one step of a revision.

use olm_install::{Object, ObjectId, folded};
use olm_subscription_plan::{Identity, view::Metadata};
use reconciler::{Account, Applier, Error, Reply, Target, Writer, found};
use serde_json::{Value, json};

pub struct StepWrites<'a> {
    applier: &'a Applier<'a>,
    writer: Writer<'a>,
    pub target: Target,
    /// What the API server has warned of so far.
    pub warnings: Vec<String>,
}

impl<'a> StepWrites<'a> {
    pub fn new(applier: &'a Applier<'a>, account: Account, target: Target) -> Self {
        let mut writer = applier.acting_as(account);
        // A CRD can have megabytes, and its cache takes in only replies of metadata.
        if target.resource.kind == super::manifests::CRD {
            writer = writer.metadata_only();
        }
        Self { applier, writer, target, warnings: Vec::new() }
    }

    /// The same requests, but they change nothing.
    pub fn dry_run(self) -> Self {
        Self { writer: self.writer.dry_run(), ..self }
    }

    fn note(&mut self, reply: Reply) -> String {
        self.warnings.extend(reply.warnings);
        reply.uid
    }
}

impl olm_install_client::Writes for StepWrites<'_> {
    type Error = Error;

    async fn create(&mut self, object: &Object) -> Result<String, Error> {
        let reply = self.writer.create(&self.target, &folded::whole(&json!(object))).await?;
        Ok(self.note(reply))
    }

    async fn replace(&mut self, object: &Object) -> Result<(), Error> {
        let reply = self.writer.replace(&self.target, &folded::whole(&json!(object))).await?;
        self.note(reply);
        Ok(())
    }

    async fn apply(&mut self, object: &Object) -> Result<(), Error> {
        let reply = self.writer.apply(&self.target, crate::FIELD_MANAGER, &json!(object)).await?;
        self.note(reply);
        Ok(())
    }

    async fn merge(&mut self, _: &ObjectId, patch: &Value) -> Result<(), Error> {
        found(self.writer.merge_patch(&self.target, patch).await).map(drop)
    }

    async fn delete(&mut self, object: &Object) -> Result<(), Error> {
        let target = &self.target;
        let Some(json) = found(self.applier.read(|reader| reader.get_metadata(target)).await)? else { return Ok(()) };
        let live = Identity::from(&serde_json::from_str::<Metadata>(&json)?.metadata);
        if object.metadata.uid.as_ref() != Some(&live.uid) {
            return Ok(());
        }
        self.writer.delete(target, &live.uid, live.revision, Default::default()).await
    }
}
