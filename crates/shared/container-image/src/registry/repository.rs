//! Requests to one repository, with the login that its registry asks for.

use std::sync::{Mutex, PoisonError};

use http_auth::{ChallengeParser, ChallengeRef};
use oci_spec::distribution::Reference;
use reqwest::{
    Client, StatusCode, Url,
    header::{ACCEPT, WWW_AUTHENTICATE},
};
use serde::Deserialize;

use super::{
    credentials::{self, Password},
    options::{RegistryOptions, is_loopback},
    reply::{Reply, SHORT_REPLY_BYTES},
};
use crate::Error;

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json, */*";

pub(super) struct Repository {
    client: Client,
    reference: Reference,
    scheme: &'static str,
    logins: Option<credentials::Logins>,
    login: Mutex<Login>,
}

#[derive(Clone)]
enum Login {
    Anonymous,
    Basic(Password),
    Bearer(String),
}

/// A token server may use either name.
#[derive(Deserialize)]
struct TokenReply {
    token: Option<String>,
    access_token: Option<String>,
}

impl Repository {
    pub(super) async fn connect(reference: Reference, options: &RegistryOptions) -> Result<Self, Error> {
        let registry = reference.resolve_registry();
        let client = options.client(registry)?;
        let is_listed = options.plain_http_registries.iter().any(|listed| listed == registry);
        let is_plain =
            options.plain_http || is_listed || (is_loopback(registry) && answers_plain_http(&client, registry).await);
        let scheme = if is_plain { "http" } else { "https" };
        Ok(Self { client, reference, scheme, logins: options.logins.clone(), login: Mutex::new(Login::Anonymous) })
    }

    /// The successful reply for a path in the repository. We log in when asked to, which also renews a token that has
    /// run out between two layers.
    pub(super) async fn get(&self, path: &str) -> Result<Reply, Error> {
        let (registry, repository) = (self.reference.resolve_registry(), self.reference.repository());
        let url = Url::parse(&format!("{}://{registry}/v2/{repository}/{path}", self.scheme))
            .map_err(|error| Error::InvalidReference(error.to_string()))?;
        let mut reply = self.send(url.clone()).await?;
        // A host that we were redirected to has no claim to the registry's password.
        if reply.response.status() == StatusCode::UNAUTHORIZED && reply.response.url().origin() == url.origin() {
            let login = self.log_in(&reply).await?;
            *self.login.lock().unwrap_or_else(PoisonError::into_inner) = login;
            reply = self.send(url).await?;
        }
        self.successful(reply).await
    }

    async fn send(&self, url: Url) -> Result<Reply, Error> {
        let request = self.client.get(url).header(ACCEPT, MANIFEST_TYPES);
        let login = self.login.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let request = match login {
            Login::Anonymous => request,
            Login::Basic(Password { user, secret }) => request.basic_auth(user, Some(secret)),
            Login::Bearer(token) => request.bearer_auth(token),
        };
        Reply::to(request).await
    }

    async fn successful(&self, reply: Reply) -> Result<Reply, Error> {
        match reply.response.status() {
            StatusCode::OK => Ok(reply),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(self.access_denied()),
            _ => Err(reply.into_error().await),
        }
    }

    fn access_denied(&self) -> Error {
        Error::AccessDenied { registry: self.reference.registry().to_owned() }
    }

    async fn log_in(&self, refusal: &Reply) -> Result<Login, Error> {
        // A credential helper is a program, and may take its time.
        let (reference, logins) = (self.reference.clone(), self.logins.clone());
        let password = tokio::task::spawn_blocking(move || credentials::stored(&reference, logins)).await;
        let password = password.map_err(|error| Error::Pull(error.to_string()))??;

        let headers = refusal.response.headers().get_all(WWW_AUTHENTICATE);
        let challenges = headers.iter().flat_map(|value| ChallengeParser::new(value.to_str().unwrap_or_default()));
        let bearer = challenges.flatten().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        match (bearer, password) {
            (Some(challenge), password) => self.fetch_token(self.token_url(&challenge)?, password).await,
            (None, Some(password)) => Ok(Login::Basic(password)),
            (None, None) => Err(self.access_denied()),
        }
    }

    fn token_url(&self, challenge: &ChallengeRef<'_>) -> Result<Url, Error> {
        let parameter = |wanted: &str| {
            let found = challenge.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_unescaped())
        };
        let mut query = vec![("scope", format!("repository:{}:pull", self.reference.repository()))];
        query.extend(parameter("service").map(|service| ("service", service)));
        match Url::parse_with_params(&parameter("realm").unwrap_or_default(), query) {
            Ok(url) if url.scheme() == "https" || url.scheme() == self.scheme => Ok(url),
            Ok(_) => Err(Error::Pull("the registry asks us to log in without TLS".into())),
            Err(error) => Err(Error::Pull(format!("the registry names no address to log in at: {error}"))),
        }
    }

    async fn fetch_token(&self, url: Url, password: Option<Password>) -> Result<Login, Error> {
        let mut request = self.client.get(url);
        if let Some(Password { user, secret }) = password {
            request = request.basic_auth(user, Some(secret));
        }
        let body = self.successful(Reply::to(request).await?).await?.whole("the token", SHORT_REPLY_BYTES).await?;
        // The parser's own error may quote the token.
        let token = serde_json::from_slice::<TokenReply>(&body).ok().and_then(|it| it.token.or(it.access_token));
        token.map(Login::Bearer).ok_or_else(|| Error::Pull("the registry's login gave no token".into()))
    }
}

/// A server that wants TLS closes the connection on a plain request, or answers 400, as Go and nginx do.
async fn answers_plain_http(client: &Client, registry: &str) -> bool {
    let reply = Reply::to(client.get(format!("http://{registry}/v2/"))).await;
    reply.is_ok_and(|reply| reply.response.status() != StatusCode::BAD_REQUEST)
}
