//! What real registries do beyond serving: logins, redirects, rate limits and cut connections.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use container_image::{Error, Image, Logins, Memory, Mirror, RegistryOptions};
use serde_json::{Value, json};

use super::{Example, LIMITS, Reply, digest, expected, pull, reply, serve, tar};

/// Serves the example, unless `hook` answers first. Returns the image's name.
fn example_behind(hook: impl Fn(&str) -> Option<Reply> + Send + 'static) -> String {
    let example = Example::new();
    serve(None, move |request| hook(request).unwrap_or_else(|| example.answer(request))) + "/app:1"
}

/// Each entry is a pull secret of its own.
fn with_logins(image: &str, entries: &[Value]) -> RegistryOptions {
    let mut logins = Logins::new("see the secrets");
    let registry = image.split('/').next().unwrap();
    for entry in entries {
        logins.add_config(json!({"auths": {registry: entry}}).to_string().as_bytes());
    }
    RegistryOptions { logins: Some(logins), ..RegistryOptions::default() }
}

fn password(user: &str) -> Value {
    json!({"username": user, "password": "made-up"})
}

fn is_from(request: &str, user: &str) -> bool {
    request.contains(&BASE64_STANDARD.encode(format!("{user}:made-up")))
}

/// An image whose token server gives a token if `grants` likes the request.
fn behind_token_server(grants: fn(&str) -> bool) -> String {
    let server = serve(None, move |request| {
        if grants(request) { reply("200 OK", r#"{"token": "", "access_token": "good"}"#) } else { reply("401 No", "") }
    });
    let challenge =
        format!("401 No\r\nwww-authenticate: Bearer realm=\"http://{server}/\",scope=\"repository:inner:pull\"");
    example_behind(move |request| (!request.contains("Bearer good")).then(|| reply(&challenge, "")))
}

#[tokio::test]
async fn each_login_is_tried_whether_the_registry_refuses_or_hides() {
    let image = example_behind(|request| {
        let status = if is_from(request, "blind") { "404 No" } else { "401 No" };
        (!is_from(request, "right")).then(|| reply(status, ""))
    });
    let pull_as = async |users: &[&str]| {
        pull(&image, &with_logins(&image, &users.iter().map(|user| password(user)).collect::<Vec<_>>())).await
    };
    assert_eq!(pull_as(&["wrong", "blind", "right"]).await.unwrap(), expected());
    assert!(matches!(pull_as(&["blind", "wrong"]).await, Err(Error::NotFound(_))));
    assert!(pull_as(&["wrong"]).await.unwrap_err().to_string().ends_with("refused access; see the secrets"));
}

#[tokio::test]
async fn a_token_is_asked_for_with_the_scope_of_the_challenge_or_with_a_refresh_token() {
    let image = behind_token_server(|request| request.contains("repository%3Ainner") && is_from(request, "right"));
    assert_eq!(pull(&image, &with_logins(&image, &[password("wrong"), password("right")])).await.unwrap(), expected());

    let image = behind_token_server(|request| request.contains("grant_type=refresh_token&refresh_token=made-up"));
    assert_eq!(pull(&image, &with_logins(&image, &[json!({"identitytoken": "made-up"})])).await.unwrap(), expected());
}

#[tokio::test]
async fn a_registry_that_we_are_sent_on_to_gets_a_token_but_no_password() {
    let public = behind_token_server(|request| !request.contains("authorization"));
    let public = public.split('/').next().unwrap().to_owned();
    let image = example_behind(move |request| {
        let path = request.split(' ').nth(1)?;
        (path != "/v2/").then(|| reply(&format!("307 Go\r\nlocation: http://{public}{path}"), ""))
    });
    assert_eq!(pull(&image, &with_logins(&image, &[password("any")])).await.unwrap(), expected());
}

#[tokio::test]
async fn a_refusal_names_who_refused_and_why_but_never_a_password() {
    let refusal = async |head: String, message: &'static str| {
        let image = example_behind(move |request| {
            let body =
                if message.is_empty() { String::new() } else { json!({"errors": [{"message": message}]}).to_string() };
            Some(if is_from(request, "ada") { reply(&head, body) } else { reply("401 No", "") })
        });
        pull(&image, &with_logins(&image, &[password("ada")])).await.unwrap_err().to_string()
    };
    assert!(refusal("403 No".into(), "token expired").await.contains("refused access: token expired"));
    assert!(refusal("403 No".into(), "").await.ends_with("the registry answered 403 Forbidden"));
    assert!(!refusal("403 No".into(), "made-up is wrong").await.contains("made-up"));
    let store = serve(None, |_| reply("403 No", ""));
    let said = refusal(format!("302 Go\r\nlocation: http://{store}/"), "").await;
    assert!(said.contains(&format!("{store}, which answered 403")), "{said}");
}

#[tokio::test]
async fn a_short_wait_is_waited_out_and_a_long_one_is_passed_on() {
    let has_refused = AtomicBool::new(false);
    let image = example_behind(move |request| {
        let refuses = request.contains("/blobs/") && !has_refused.swap(true, Ordering::Relaxed);
        refuses.then(|| reply("429 Slow\r\nretry-after: 0", ""))
    });
    assert_eq!(pull(&image, &RegistryOptions::default()).await.unwrap(), expected());

    let image = example_behind(|_| Some(reply("429 Slow\r\nretry-after: 600", "")));
    let error = pull(&image, &RegistryOptions::default()).await.unwrap_err();
    assert_eq!(error.retry_after(), Some(Duration::from_secs(600)));
}

/// Serves an image of one layer through `send`, which gets the layer and where the request wants it to start.
fn one_layer(layer: Vec<u8>, send: impl Fn(&[u8], usize) -> Reply + Send + 'static) -> String {
    let manifest = json!({"layers": [{"digest": digest(&layer), "size": layer.len()}]}).to_string();
    let registry = serve(None, move |request| {
        let range = request.split_once("range: bytes=").and_then(|(_, rest)| rest.split('-').next());
        let start = range.map_or(0, |start| start.parse().unwrap());
        if request.contains("/blobs/") { send(&layer, start) } else { reply("200 OK", manifest.clone()) }
    });
    registry + "/app:1"
}

#[tokio::test]
async fn a_download_that_is_cut_goes_on_where_it_was() {
    let text = "0123456789".repeat(200_000);
    let layer = tar(&[("long", &text)]);
    let cut_each_time = one_layer(layer.clone(), |layer, start| {
        let status = if start == 0 { "200 OK".into() } else { format!("206 Part\r\ncontent-range: bytes {start}-") };
        reply(
            &format!("{status}\r\ncontent-length: {}", layer.len() - start),
            &layer[start..layer.len().min(start + 300_000)],
        )
    });
    let ignores_ranges =
        one_layer(layer.clone(), |layer, start| reply("200 OK", if start == 0 { &layer[..1000] } else { layer }));
    for image in [cut_each_time, ignores_ranges] {
        assert!(pull(&image, &RegistryOptions::default()).await.unwrap()[0]["long"] == text);
    }
    let never_further = one_layer(layer, |layer, _| reply("200 OK", &layer[..1000]));
    assert!(pull(&never_further, &RegistryOptions::default()).await.is_err());
}

#[tokio::test]
async fn a_poll_of_an_unchanged_image_gets_no_manifest() {
    let index = digest(&Example::new().index);
    let methods = Arc::new(Mutex::new(Vec::new()));
    let head = format!("200 OK\r\ndocker-content-digest: {index}");
    let seen = methods.clone();
    let image = example_behind(move |request| {
        seen.lock().unwrap().extend(request.split_once(" /v2/app/").map(|(method, _)| method.to_owned()));
        request.starts_with("HEAD").then(|| reply(&head, ""))
    });
    let options = RegistryOptions::default();
    assert!(Image::pull_if_changed(&image, &options, LIMITS, Some(&index)).await.unwrap().is_none());
    assert_eq!(*methods.lock().unwrap(), ["HEAD"]);
    assert!(Image::pull_if_changed(&image, &options, LIMITS, Some(&digest(b"old"))).await.unwrap().is_some());
}

#[tokio::test]
async fn the_window_of_a_zstd_layer_counts_against_the_memory() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(26).unwrap();
    std::io::copy(&mut &tar(&[("a", "b")])[..], &mut encoder).unwrap();
    let image = one_layer(encoder.finish().unwrap(), |layer, _| reply("200 OK", layer));
    let within = |mib: u64| RegistryOptions { memory: Memory::limited_to(mib << 20), ..RegistryOptions::default() };
    assert_eq!(pull(&image, &within(65)).await.unwrap()[0]["a"], "b");
    assert!(matches!(pull(&image, &within(32)).await, Err(Error::TooLarge { .. })));
}

#[tokio::test]
async fn a_pull_through_a_mirror_says_that_it_waits_for_memory() {
    let repository = || example_behind(|_| None).trim_end_matches(":1").to_owned();
    let source = repository();
    let memory = Memory::limited_to(1 << 20);
    let mut of_other_pulls = memory.reservation();
    of_other_pulls.grow(1 << 20).unwrap();
    let mirrors = [Mirror::new(source.clone(), vec![repository()])].into();
    let options = RegistryOptions { mirrors, memory, ..RegistryOptions::default() };
    let error = pull(&format!("{source}:1"), &options).await.unwrap_err();
    assert!(matches!(error, Error::Busy), "{error}");
}
