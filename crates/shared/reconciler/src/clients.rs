//! Whose rights a request uses, and the requests that only read.

use std::fmt;

use k8s_openapi::api::{
    authentication::v1::{TokenRequest, TokenRequestSpec},
    core::v1::ServiceAccount,
};
use kube::{
    Api, Client,
    api::{ApiResource, GetParams, ListParams, PostParams},
};

use crate::{
    error::{Cause, Error},
    target::{Target, collection},
};

/// The least that the API server allows.
const TOKEN_SECONDS: i64 = 600;

/// Whose rights a write uses. There is no default, so that a write cannot get the controller's rights by omission.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Account {
    /// The controller's own.
    Controller,
    /// The rights of a ServiceAccount. If we cannot get its token, the write fails.
    Service {
        /// The account's namespace.
        namespace: String,
        /// The account's name.
        name: String,
    },
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Controller => f.write_str("the controller"),
            Self::Service { namespace, name } => write!(f, "ServiceAccount {namespace}/{name}"),
        }
    }
}

type ForToken = Box<dyn Fn(&str) -> kube::Result<Client> + Send + Sync>;

/// How an engine reaches the API server.
pub struct Clients {
    pub(crate) own: Reader,
    pub(crate) field_manager: &'static str,
    for_token: Option<ForToken>,
}

impl Clients {
    /// `client` has the controller's own rights, and `field_manager` is the name that its writes are recorded under.
    pub fn new(client: Client, field_manager: &'static str) -> Self {
        Self { own: Reader(client), field_manager, for_token: None }
    }

    /// Allows writes as [`Account::Service`]. `for_token` makes a client whose only credential is a bearer token.
    #[must_use]
    pub fn with_tokens(self, for_token: impl Fn(&str) -> kube::Result<Client> + Send + Sync + 'static) -> Self {
        Self { for_token: Some(Box::new(for_token)), ..self }
    }

    /// By token and not by impersonation, which is a right that a controller seldom has.
    pub(crate) async fn sign_in(&self, namespace: &str, name: &str) -> Result<Client, Error> {
        let no_token = || Error::new(Cause::Forbidden, format!("cannot get a token for {namespace}/{name}"));
        let for_token = self.for_token.as_ref().ok_or_else(no_token)?;
        let accounts = Api::<ServiceAccount>::namespaced(self.own.0.clone(), namespace);
        let spec = TokenRequestSpec { expiration_seconds: Some(TOKEN_SECONDS), ..TokenRequestSpec::default() };
        let request = TokenRequest { spec, ..TokenRequest::default() };
        let reply = accounts.create_token_request(name, &PostParams::default(), &request).await;
        let reply = reply.map_err(|error| match Error::from(error) {
            // This must not pass for the absence of the object that was to be written.
            error if error.cause == Cause::NotFound => Error { cause: Cause::Unavailable, ..error },
            error => error,
        })?;
        match reply.status {
            Some(status) if !status.token.is_empty() => Ok(for_token(&status.token)?),
            _ => Err(no_token()),
        }
    }
}

/// Reads from the API server itself. Replies stay JSON text, which is what caches take.
#[derive(Clone)]
pub struct Reader(pub(crate) Client);

impl Reader {
    /// Reads with the rights of `client`.
    pub fn new(client: Client) -> Self {
        Self(client)
    }

    /// A whole object.
    pub async fn get(&self, target: &Target) -> Result<String, Error> {
        Ok(self.0.request_text(target.collection().get(&target.name, &GetParams::default())?).await?)
    }

    /// An object's metadata.
    pub async fn get_metadata(&self, target: &Target) -> Result<String, Error> {
        Ok(self.0.request_text(target.collection().get_metadata(&target.name, &GetParams::default())?).await?)
    }

    /// One page of a list. An empty `namespace` stands for all of them.
    pub async fn list(&self, resource: &ApiResource, namespace: &str, params: &ListParams) -> Result<String, Error> {
        Ok(self.0.request_text(collection(resource, namespace).list(params)?).await?)
    }
}
