//! Asks the API server who may read `/metrics`.

use std::{collections::HashMap, time::Duration};

use http::{HeaderMap, header::AUTHORIZATION};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec},
    authorization::v1::{NonResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, Client};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::{sync::Semaphore, time::Instant};

/// How long a verdict is reused, and so how late a granted or revoked right takes effect.
const ALLOWED_FOR: Duration = Duration::from_secs(60);
const REFUSED_FOR: Duration = Duration::from_secs(5);
const MAX_VERDICTS: usize = 256;
/// Anyone who can reach the port can cause a review, so few run at once.
const MAX_REVIEWS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Allowed,
    Unauthenticated,
    Forbidden,
}

pub(crate) struct Access {
    client: Client,
    /// By the token's hash, with the time of expiry.
    verdicts: Mutex<HashMap<[u8; 32], (Verdict, Instant)>>,
    reviews: Semaphore,
}

impl Access {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, verdicts: Mutex::default(), reviews: Semaphore::new(MAX_REVIEWS) }
    }

    pub(super) async fn check(&self, headers: &HeaderMap) -> kube::Result<Verdict> {
        let Some(token) = bearer_token(headers) else { return Ok(Verdict::Unauthenticated) };
        let key: [u8; 32] = Sha256::digest(token).into();
        let cached = self.verdicts.lock().get(&key).copied();
        if let Some((verdict, _)) = cached.filter(|(_, expiry)| Instant::now() < *expiry) {
            return Ok(verdict);
        }
        let _permit = self.reviews.acquire().await;
        let verdict = self.review(token).await?;
        let (now, mut verdicts) = (Instant::now(), self.verdicts.lock());
        verdicts.retain(|_, (_, expiry)| now < *expiry);
        if verdicts.len() < MAX_VERDICTS {
            verdicts.insert(key, (verdict, now + if verdict == Verdict::Allowed { ALLOWED_FOR } else { REFUSED_FOR }));
        }
        Ok(verdict)
    }

    async fn review(&self, token: &str) -> kube::Result<Verdict> {
        let spec = TokenReviewSpec { token: token.to_owned().into(), ..Default::default() };
        let review = TokenReview { spec, ..Default::default() };
        let status = Api::all(self.client.clone()).create(&Default::default(), &review).await?.status;
        let Some(user) = status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user)
        else {
            return Ok(Verdict::Unauthenticated);
        };
        let spec = SubjectAccessReviewSpec {
            user: user.username,
            uid: user.uid,
            groups: user.groups,
            extra: user.extra,
            non_resource_attributes: Some(NonResourceAttributes {
                path: Some("/metrics".into()),
                verb: Some("get".into()),
            }),
            resource_attributes: None,
        };
        let review = SubjectAccessReview { spec, ..Default::default() };
        let status = Api::all(self.client.clone()).create(&Default::default(), &review).await?.status;
        Ok(if status.is_some_and(|status| status.allowed) { Verdict::Allowed } else { Verdict::Forbidden })
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
