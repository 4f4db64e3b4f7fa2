//! Asks the API server who a caller is, and what it may do.

use std::{collections::HashMap, time::Duration};

use http::{HeaderMap, header::AUTHORIZATION};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec, UserInfo},
    authorization::v1::{NonResourceAttributes, ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, Client};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::{sync::Semaphore, time::Instant};

/// How long an answer is reused, and so how late a granted or revoked right takes effect.
const ALLOWED_FOR: Duration = Duration::from_secs(60);
const REFUSED_FOR: Duration = Duration::from_secs(5);
const MAX_ANSWERS: usize = 256;
/// Anyone who can reach the port can cause a review, so few run at once.
const MAX_REVIEWS: usize = 2;

/// Delegates authentication and authorisation to the API server, as a server inside a cluster should.
///
/// The client's account must be able to create `tokenreviews` and `subjectaccessreviews`. A yes is reused for a
/// minute, and a no for five seconds.
pub struct AccessReviews {
    client: Client,
    users: Answers<Option<UserInfo>>,
    rights: Answers<bool>,
    reviews: Semaphore,
}

impl AccessReviews {
    /// Reviews through this client. A standby's client will do, since a review is no write.
    pub fn new(client: Client) -> Self {
        Self { client, users: Answers::new(), rights: Answers::new(), reviews: Semaphore::new(MAX_REVIEWS) }
    }

    /// Whose bearer token is in these headers. None if there is none, or if the API server does not know it.
    pub async fn authenticate(&self, headers: &HeaderMap) -> kube::Result<Option<UserInfo>> {
        let Some(token) = bearer_token(headers) else { return Ok(None) };
        let question = Sha256::digest(token).into();
        if let Some(user) = self.users.get(&question) {
            return Ok(user);
        }
        let _permit = self.reviews.acquire().await;
        let spec = TokenReviewSpec { token: token.to_owned().into(), ..Default::default() };
        let review = TokenReview { spec, ..Default::default() };
        let status = Api::all(self.client.clone()).create(&Default::default(), &review).await?.status;
        let user = status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user);
        self.users.insert(question, user.clone(), if user.is_some() { ALLOWED_FOR } else { REFUSED_FOR });
        Ok(user)
    }

    /// Whether the user may get a path that is no resource, such as `/metrics`.
    pub async fn may_get_path(&self, user: UserInfo, path: &str) -> kube::Result<bool> {
        let attributes = NonResourceAttributes { path: Some(path.into()), verb: Some("get".into()) };
        self.review(SubjectAccessReviewSpec { non_resource_attributes: Some(attributes), ..about(user) }).await
    }

    /// Whether the user may do this with a resource.
    pub async fn may_use_resource(&self, user: UserInfo, attributes: ResourceAttributes) -> kube::Result<bool> {
        self.review(SubjectAccessReviewSpec { resource_attributes: Some(attributes), ..about(user) }).await
    }

    async fn review(&self, spec: SubjectAccessReviewSpec) -> kube::Result<bool> {
        let question = Sha256::digest(serde_json::to_vec(&spec).map_err(kube::Error::SerdeError)?).into();
        if let Some(allowed) = self.rights.get(&question) {
            return Ok(allowed);
        }
        let _permit = self.reviews.acquire().await;
        let review = SubjectAccessReview { spec, ..Default::default() };
        let status = Api::all(self.client.clone()).create(&Default::default(), &review).await?.status;
        let allowed = status.is_some_and(|status| status.allowed);
        self.rights.insert(question, allowed, if allowed { ALLOWED_FOR } else { REFUSED_FOR });
        Ok(allowed)
    }
}

fn about(user: UserInfo) -> SubjectAccessReviewSpec {
    let UserInfo { username, uid, groups, extra } = user;
    SubjectAccessReviewSpec { user: username, uid, groups, extra, ..Default::default() }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// The hash of what was asked, so that no token is kept.
type Question = [u8; 32];

/// Recent answers, each with the time at which it expires.
struct Answers<T>(Mutex<HashMap<Question, (T, Instant)>>);

impl<T: Clone> Answers<T> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, question: &Question) -> Option<T> {
        let (answer, expiry) = self.0.lock().get(question)?.clone();
        (Instant::now() < expiry).then_some(answer)
    }

    fn insert(&self, question: Question, answer: T, lifetime: Duration) {
        let now = Instant::now();
        let mut answers = self.0.lock();
        answers.retain(|_, (_, expiry)| now < *expiry);
        if answers.len() < MAX_ANSWERS {
            answers.insert(question, (answer, now + lifetime));
        }
    }
}
