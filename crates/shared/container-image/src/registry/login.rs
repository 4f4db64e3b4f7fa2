//! Answers a registry's challenge, by the token authentication of the distribution specification.

use base64::{Engine, prelude::BASE64_STANDARD};
use http_auth::ChallengeParser;
use reqwest::{
    Client, RequestBuilder, Response, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE},
};
use serde::Deserialize;

use super::credentials::Login;
use crate::Error;

/// What a request carries to prove who sends it.
#[derive(Clone, Default)]
pub(super) enum Authorization {
    #[default]
    None,
    /// The encoded user and password.
    Basic(String),
    Bearer(String),
}

impl Authorization {
    pub(super) fn basic(login: Option<&Login>) -> Self {
        match login {
            Some(Login::Password { user, secret }) => Self::Basic(BASE64_STANDARD.encode(format!("{user}:{secret}"))),
            Some(Login::IdentityToken(_)) | None => Self::None,
        }
    }

    /// Reads the reply of a token server, which may use either of two names. The parser's error may quote the token.
    pub(super) fn from_token_reply(body: &[u8]) -> Result<Self, Error> {
        #[derive(Default, Deserialize)]
        struct TokenReply {
            token: Option<String>,
            access_token: Option<String>,
        }
        let reply: TokenReply = serde_json::from_slice(body).unwrap_or_default();
        let token = [reply.token, reply.access_token].into_iter().flatten().find(|token| !token.is_empty());
        token.map(Self::Bearer).ok_or_else(|| Error::Pull("the registry's login gave no token".into()))
    }

    /// The text that must not show in any message.
    pub(super) fn secret(&self) -> &str {
        match self {
            Self::None => "",
            Self::Basic(secret) | Self::Bearer(secret) => secret,
        }
    }

    pub(super) fn add_to(&self, request: RequestBuilder) -> RequestBuilder {
        match self {
            Self::None => request,
            Self::Bearer(token) => request.bearer_auth(token),
            Self::Basic(encoded) => {
                let Ok(mut value) = HeaderValue::try_from(format!("Basic {encoded}")) else { return request };
                value.set_sensitive(true);
                request.header(AUTHORIZATION, value)
            }
        }
    }
}

/// Where a registry sends us for a token.
pub(super) struct TokenServer {
    realm: Url,
    service: Option<String>,
    scopes: Vec<String>,
}

impl TokenServer {
    /// The server that a reply of 401 names, if it names one. Its scopes are asked for beside `own_scope`, since a
    /// registry behind a proxy may know the repository under another name.
    pub(super) fn named_in(refusal: &Response, own_scope: String) -> Result<Option<Self>, Error> {
        let headers = refusal.headers().get_all(WWW_AUTHENTICATE);
        let challenges = headers.iter().flat_map(|value| ChallengeParser::new(value.to_str().unwrap_or_default()));
        let Some(bearer) = challenges.flatten().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Ok(None);
        };
        let parameter = |wanted: &str| {
            let found = bearer.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_unescaped())
        };
        let realm = Url::parse(&parameter("realm").unwrap_or_default())
            .map_err(|error| Error::Pull(format!("the registry names no address to log in at: {error}")))?;
        if realm.scheme() != "https" && realm.scheme() != refusal.url().scheme() {
            return Err(Error::Pull("the registry asks us to log in without TLS".into()));
        }
        let named = parameter("scope").unwrap_or_default();
        let mut scopes: Vec<_> = named.split_whitespace().filter(|scope| *scope != own_scope).map(Into::into).collect();
        scopes.insert(0, own_scope);
        Ok(Some(Self { realm, service: parameter("service"), scopes }))
    }

    /// The request for a token, with this login or with none.
    pub(super) fn request(&self, client: &Client, login: Option<&Login>) -> RequestBuilder {
        let service = self.service.iter().map(|service| ("service", service));
        if let Some(Login::IdentityToken(token)) = login {
            let form = form_urlencoded::Serializer::new(String::new())
                .extend_pairs([("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "steward")])
                .append_pair("scope", &self.scopes.join(" "))
                .extend_pairs(service)
                .finish();
            return client
                .post(self.realm.clone())
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(form);
        }
        let mut url = self.realm.clone();
        url.query_pairs_mut().extend_pairs(self.scopes.iter().map(|scope| ("scope", scope))).extend_pairs(service);
        Authorization::basic(login).add_to(client.get(url))
    }
}
