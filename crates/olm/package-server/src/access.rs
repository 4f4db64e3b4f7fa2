//! Who is calling. The API server says so in headers, which count only on a connection that it has proved to be its
//! own.

use std::{collections::BTreeMap, sync::Arc};

use http::HeaderMap;
use k8s_openapi::api::{authentication::v1::UserInfo, core::v1::ConfigMap};
use rustls::pki_types::{CertificateDer, UnixTime};

use crate::certificates::{self, is_signed_by};

const AUTHENTICATED: &str = "system:authenticated";
const UNAUTHENTICATED: &str = "system:unauthenticated";
const ANONYMOUS: &str = "system:anonymous";

/// The user of a request that has no credentials.
pub fn anonymous() -> UserInfo {
    UserInfo { username: Some(ANONYMOUS.into()), groups: Some(vec![UNAUTHENTICATED.into()]), ..UserInfo::default() }
}

/// The ConfigMap `kube-system/extension-apiserver-authentication`.
#[derive(Debug, Default, PartialEq)]
pub struct Authorities {
    client_ca: String,
    proxy_ca: String,
    /// The names that the proxy's certificate may have. With none, any will do.
    proxy_names: Vec<String>,
    user_headers: Vec<String>,
    uid_headers: Vec<String>,
    group_headers: Vec<String>,
    extra_prefixes: Vec<String>,
}

/// What a connection's client certificate proves.
#[derive(Clone)]
pub enum Peer {
    FrontProxy(Arc<Authorities>),
    User(UserInfo),
    Unknown,
}

impl Authorities {
    pub fn of(config_map: ConfigMap) -> Option<Self> {
        let data = config_map.data?;
        let text = |key: &str| data.get(key).cloned().unwrap_or_default();
        let list = |key: &str| serde_json::from_str::<Option<Vec<String>>>(data.get(key).map_or("[]", String::as_str));
        // A list of names that cannot be read must not pass for an empty one, which allows every name.
        let list = |key| Some(list(key).ok()?.unwrap_or_default());
        Some(Self {
            client_ca: text("client-ca-file"),
            proxy_ca: text("requestheader-client-ca-file"),
            proxy_names: list("requestheader-allowed-names")?,
            user_headers: list("requestheader-username-headers")?,
            uid_headers: list("requestheader-uid-headers")?,
            group_headers: list("requestheader-group-headers")?,
            extra_prefixes: list("requestheader-extra-headers-prefix")?,
        })
    }

    /// `chain` has passed the handshake, which shows that the client has its key, but not which authority signed it.
    pub fn peer(self: &Arc<Self>, chain: &[CertificateDer<'_>]) -> Peer {
        let Some(Ok(leaf)) = chain.first().map(certificates::parse) else {
            return Peer::Unknown;
        };
        let name = leaf.subject().iter_common_name().last().and_then(|name| name.as_str().ok()).unwrap_or_default();
        let may_be_proxy = self.proxy_names.is_empty() || self.proxy_names.iter().any(|allowed| allowed == name);
        if may_be_proxy && is_signed_by(&self.proxy_ca, chain, UnixTime::now()) {
            return Peer::FrontProxy(self.clone());
        }
        if name.is_empty() || !is_signed_by(&self.client_ca, chain, UnixTime::now()) {
            return Peer::Unknown;
        }
        let groups = leaf.subject().iter_organization().filter_map(|group| group.as_str().ok());
        let groups = groups.chain([AUTHENTICATED]).map(str::to_owned).collect();
        Peer::User(UserInfo { username: Some(name.into()), groups: Some(groups), ..UserInfo::default() })
    }

    /// The user that the front proxy's headers name.
    pub fn user(&self, headers: &HeaderMap) -> Option<UserInfo> {
        let text = |value: &http::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let all = |names: &[String]| -> Vec<_> {
            names.iter().flat_map(|name| headers.get_all(name.as_str())).filter(|it| !it.is_empty()).map(text).collect()
        };
        let mut extra = BTreeMap::<_, Vec<_>>::new();
        for (name, value) in headers {
            for key in
                self.extra_prefixes.iter().filter_map(|prefix| name.as_str().strip_prefix(&prefix.to_lowercase()))
            {
                let key = percent_encoding::percent_decode_str(key).decode_utf8_lossy().into_owned();
                extra.entry(key).or_default().push(text(value));
            }
        }
        let name = all(&self.user_headers).into_iter().next()?;
        let mut groups = all(&self.group_headers);
        // The API server asks for discovery and OpenAPI under names of its own, and leaves this group for us to add.
        if name != ANONYMOUS && !groups.iter().any(|group| group == AUTHENTICATED || group == UNAUTHENTICATED) {
            groups.push(AUTHENTICATED.into());
        }
        let uid = all(&self.uid_headers).into_iter().next();
        Some(UserInfo { username: Some(name), uid, groups: Some(groups), extra: Some(extra) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whom_the_proxy_names_is_authenticated_unless_it_says_otherwise() {
        let (user_headers, group_headers) = (vec!["x-remote-user".into()], vec!["x-remote-group".into()]);
        let authorities = Authorities { user_headers, group_headers, ..Authorities::default() };
        for (name, given, expected) in [
            ("system:aggregator", &[][..], &[AUTHENTICATED][..]),
            ("ada", &["team"], &["team", AUTHENTICATED]),
            ("ada", &[AUTHENTICATED], &[AUTHENTICATED]),
            ("ada", &[UNAUTHENTICATED], &[UNAUTHENTICATED]),
            (ANONYMOUS, &[], &[]),
        ] {
            let mut headers = HeaderMap::new();
            headers.append("x-remote-user", name.parse().unwrap());
            for group in given {
                headers.append("x-remote-group", group.parse().unwrap());
            }
            assert_eq!(authorities.user(&headers).unwrap().groups.unwrap(), expected, "{name} in {given:?}");
        }
    }
}
