//! Requests to one repository, with the login that its registry asks for.

use std::sync::{Mutex, MutexGuard, PoisonError};

use oci_spec::distribution::Reference;
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url};
use tokio::sync::OnceCell;

use super::{
    credentials::{self, Login, Logins},
    login::{Authorization, TokenServer},
    options::RegistryOptions,
    reference::is_loopback,
    reply::{Reply, SHORT_REPLY_BYTES},
};
use crate::{Error, Memory};

/// What is to be done in a repository, which a token has to allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reading.
    Pull,
    /// Reading and writing.
    Push,
}

/// One repository of a registry. It checks no signatures: [`Image::pull`](crate::Image::pull) does.
pub struct Repository {
    client: Client,
    reference: Reference,
    access: Access,
    /// Ends in `/v2/REPOSITORY/`.
    base: Url,
    given_logins: Option<Logins>,
    /// Looked up when the registry first asks, since that may run a credential helper.
    logins: OnceCell<Vec<Login>>,
    /// What the registry last accepted.
    authorization: Mutex<Authorization>,
    pub(crate) memory: Memory,
}

impl Repository {
    /// The repository of this reference. Its tag or digest does not matter, and no mirror is tried.
    pub async fn connect(reference: Reference, options: &RegistryOptions, access: Access) -> Result<Self, Error> {
        let registry = reference.resolve_registry();
        let client = options.client(reference.registry())?;
        let is_listed = options.plain_http_registries.iter().any(|listed| listed == registry);
        let is_plain =
            options.plain_http || is_listed || (is_loopback(registry) && answers_plain_http(&client, registry).await);
        let scheme = if is_plain { "http" } else { "https" };
        let base = Url::parse(&format!("{scheme}://{registry}/v2/{}/", reference.repository()))
            .map_err(|error| Error::InvalidReference(error.to_string()))?;
        Ok(Self {
            client,
            reference,
            access,
            base,
            given_logins: options.logins.clone(),
            logins: OnceCell::new(),
            authorization: Mutex::default(),
            memory: options.memory.clone(),
        })
    }

    /// Its name, as `REGISTRY/PATH`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.reference.registry(), self.reference.repository())
    }

    /// The address of a path within the repository, such as `manifests/latest`.
    pub fn url(&self, path: &str) -> Result<Url, Error> {
        self.base.join(path).map_err(|error| Error::InvalidReference(error.to_string()))
    }

    /// Sends a request, and returns the reply whatever its status. `complete` adds headers and a body, for each try.
    ///
    /// We log in when asked to, which also renews a token that has run out. Only the registry's own host gets
    /// credentials.
    pub async fn send(
        &self,
        method: Method,
        url: Url,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, Error> {
        let is_upload = ![Method::GET, Method::HEAD].contains(&method);
        let request = |url: &Url, authorization: &Authorization| {
            authorization.add_to(complete(self.client.request(method.clone(), url.clone())))
        };
        let accepted = if self.is_own(&url) { self.authorization().clone() } else { Authorization::None };
        let refusal = Reply::patiently(|| request(&url, &accepted), is_upload).await?;
        if refusal.response.status() != StatusCode::UNAUTHORIZED {
            return Ok(refusal);
        }
        let token_server = TokenServer::named_in(&refusal.response, self.scope())?;

        let refused_at = refusal.response.url().clone();
        if !self.is_own(&refused_at) {
            // A host that we were redirected to has no claim to the registry's password, but may be a public registry.
            let Some(server) = token_server else { return Ok(refusal) };
            let anonymous = self.fetch_token(&server, None).await?;
            return Reply::patiently(|| request(&refused_at, &anonymous), is_upload).await;
        }

        let mut logins: Vec<_> = self.logins().await?.iter().map(Some).collect();
        if logins.is_empty() && token_server.is_some() {
            logins.push(None);
        }
        let mut outcome = Ok(refusal);
        let mut was_not_found = false;
        for login in logins {
            let authorization = match &token_server {
                Some(server) => self.fetch_token(server, login).await,
                None => Ok(Authorization::basic(login)),
            };
            let authorization = match authorization {
                Ok(authorization) => authorization,
                Err(_) if was_not_found => continue,
                Err(error) => {
                    outcome = Err(error);
                    continue;
                }
            };
            let reply = Reply::patiently(|| request(&url, &authorization), is_upload).await?;
            let status = reply.response.status();
            let is_refused = [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status);
            // That the image does not exist says more than that a later login is wrong.
            if is_refused && was_not_found {
                continue;
            }
            *self.authorization() = authorization;
            // Some registries hide what a login may not see, so another login may still find the image.
            was_not_found = status == StatusCode::NOT_FOUND && self.access == Access::Pull;
            if !is_refused && !was_not_found {
                return Ok(reply);
            }
            outcome = Ok(reply);
        }
        outcome
    }

    /// The error that an unsuccessful reply stands for, with the start of the registry's own words.
    pub async fn refusal(&self, reply: Reply) -> Error {
        let status = reply.response.status();
        let is_own = self.is_own(reply.response.url());
        let host = reply.host();
        let retry_after = reply.retry_after();
        let words = self.words_of(reply).await;
        match status {
            StatusCode::TOO_MANY_REQUESTS => Error::TooManyRequests { host, words, retry_after },
            _ if !is_own => Error::Pull(format!("the registry sent us on to {host}, which answered {status}{words}")),
            StatusCode::UNAUTHORIZED => self.access_denied(words),
            // A registry says why it forbids. A bare 403 is as likely a firewall's or a proxy's.
            StatusCode::FORBIDDEN if !words.is_empty() => self.access_denied(words),
            StatusCode::NOT_FOUND => Error::NotFound(words),
            _ => Error::Pull(format!("the registry answered {status}{words}")),
        }
    }

    fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.base.origin()
    }

    fn authorization(&self) -> MutexGuard<'_, Authorization> {
        self.authorization.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn scope(&self) -> String {
        let actions = match self.access {
            Access::Pull => "pull",
            Access::Push => "pull,push",
        };
        format!("repository:{}:{actions}", self.reference.repository())
    }

    async fn logins(&self) -> Result<&Vec<Login>, Error> {
        let look_up = || async {
            let reference = self.reference.clone();
            let given = self.given_logins.clone();
            // A credential helper is a program, and may take its time.
            let found = tokio::task::spawn_blocking(move || credentials::for_image(&reference, given.as_ref())).await;
            found.map_err(|error| Error::Pull(error.to_string()))?
        };
        self.logins.get_or_try_init(look_up).await
    }

    async fn fetch_token(&self, server: &TokenServer, login: Option<&Login>) -> Result<Authorization, Error> {
        let reply = Reply::patiently(|| server.request(&self.client, login), false).await?;
        let status = reply.response.status();
        match status {
            StatusCode::OK => {
                Authorization::from_token_reply(&reply.whole("the token", SHORT_REPLY_BYTES, &self.memory).await?.bytes)
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(self.access_denied(self.words_of(reply).await)),
            StatusCode::TOO_MANY_REQUESTS => Err(self.refusal(reply).await),
            _ => {
                let host = reply.host();
                Err(Error::Pull(format!("the login at {host} answered {status}{}", self.words_of(reply).await)))
            }
        }
    }

    fn access_denied(&self, words: String) -> Error {
        let advice = credentials::advice(&self.reference, self.given_logins.as_ref());
        Error::AccessDenied { registry: self.reference.registry().to_owned(), words, advice }
    }

    /// What a reply gives as its reason, after a colon, or nothing. A registry may quote the credentials that it got,
    /// and our messages are shown to people who may not read those.
    async fn words_of(&self, reply: Reply) -> String {
        let Some(words) = reply.error_message(&self.memory).await else { return String::new() };
        let mut secrets = vec![self.authorization().secret().to_owned()];
        for login in self.logins.get().into_iter().flatten() {
            let (Login::Password { secret, .. } | Login::IdentityToken(secret)) = login;
            secrets.extend([secret.clone(), Authorization::basic(Some(login)).secret().to_owned()]);
        }
        if secrets.iter().any(|secret| !secret.is_empty() && words.contains(secret)) {
            return ": its reason quotes the credentials, and is left out".into();
        }
        format!(": {:.300}", words.trim_end_matches('.'))
    }
}

/// A server that wants TLS closes the connection on a plain request, or answers 400, as Go and nginx do.
async fn answers_plain_http(client: &Client, registry: &str) -> bool {
    let reply = Reply::to(client.get(format!("http://{registry}/v2/"))).await;
    reply.is_ok_and(|reply| reply.response.status() != StatusCode::BAD_REQUEST)
}
