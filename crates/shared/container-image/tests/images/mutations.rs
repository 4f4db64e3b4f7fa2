//! Replies that are damaged at random. Whatever they hold, a pull ends, and with no panic.
//!
//! `PROPTEST_CASES` sets the number of pulls, for a longer hunt.

use std::sync::{Arc, Mutex};

use container_image::{Error, Image, RegistryOptions};
use fastrand::Rng;
use serde_json::json;

use crate::{LIMITS, Reply, digest, gzip, serve, tar, zstd_chunked};

/// What readers are most likely to trip over.
const TOKENS: [&str; 12] =
    ["\"", "{}", "[]", "null", "-1", "18446744073709551615", "../", ":", ",", "\r\n", "\0", "\u{fffd}"];

fn damage(random: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..12));
        let replacement = match random.u8(..4) {
            0 => Vec::new(),
            1 => std::iter::repeat_with(|| random.u8(..)).take(end - start).collect(),
            2 => bytes[start..end].repeat(random.usize(..2_000)),
            _ => TOKENS[random.usize(..TOKENS.len())].into(),
        };
        bytes.splice(start..end, replacement);
    }
}

/// Whole replies, each with the text by which its request is known. One part is damaged before its digest is taken, so
/// that the damage gets past the check of the digest.
fn replies(random: &mut Rng, address: &str) -> Vec<(String, Vec<u8>)> {
    let victim = random.usize(..16);
    let mut count = 0;
    let mut part = |mut bytes: Vec<u8>| {
        if count == victim {
            damage(random, &mut bytes);
        }
        count += 1;
        bytes
    };
    let ok = |body: &[u8]| [b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n", body].concat();
    let mut replies = Vec::new();
    let mut store = |bytes: Vec<u8>| {
        replies.push((digest(&bytes), ok(&bytes)));
        json!({"digest": digest(&bytes), "size": bytes.len()})
    };
    let archive = tar(&[("kept", "1"), ("emptied/.wh..wh..opq", ""), (&"long/".repeat(30)[..149], "2")]);
    let [plain, zipped, chunked] = [(); 3].map(|()| part(archive.clone()));
    let layers = [plain, part(gzip(&zipped)), part(zstd_chunked(&chunked))].map(&mut store);
    let config = store(part(json!({"config": {"Labels": {"a": "b"}}}).to_string().into()));
    let mut image = store(part(json!({"config": config, "layers": layers}).to_string().into()));
    image["platform"] = json!({"os": "linux", "architecture": "arm64"});
    let index = part(json!({"manifests": [image]}).to_string().into());
    replies.push(("Bearer secret".into(), part(ok(&index))));
    replies.push(("/token".into(), ok(&part(json!({"token": "secret", "expires_in": 60}).to_string().into()))));
    // The realm stays whole, so that no request can leave this server.
    let parameters = part(br#"service="s",scope="repository:app:pull""#.into());
    let challenge =
        format!("HTTP/1.1 401 No\r\nconnection: close\r\nwww-authenticate: Bearer realm=\"http://{address}/token\",");
    let refusal = part(json!({"errors": [{"message": "log in"}]}).to_string().into());
    replies.push((String::new(), [challenge.as_bytes(), &parameters, b"\r\n\r\n", &refusal].concat()));
    replies
}

fn read_all(image: &Image) -> Result<(), Error> {
    image.labels()?;
    image.for_each_file(|mut file| std::io::copy(&mut file, &mut std::io::sink()).map(drop).map_err(Error::Damaged))
}

#[tokio::test]
async fn no_damaged_reply_causes_a_panic() {
    let current = Arc::new(Mutex::new(Vec::<(String, Vec<u8>)>::new()));
    let served = current.clone();
    let address = serve(None, move |request| -> Reply {
        let replies = served.lock().unwrap();
        let (_, reply) = replies.iter().find(|(mark, _)| request.contains(mark)).unwrap();
        Box::new(std::io::Cursor::new(reply.clone()))
    });
    let pulls = std::env::var("PROPTEST_CASES").map_or(150, |count| count.parse().unwrap());
    let options = RegistryOptions::default();
    let mut refused = 0;
    for seed in 0..pulls {
        *current.lock().unwrap() = replies(&mut Rng::with_seed(seed), &address);
        let outcome = match Image::pull(&format!("{address}/app:1"), &options, LIMITS).await {
            Ok(image) => tokio::task::spawn_blocking(move || read_all(&image)).await.expect("it does not panic"),
            Err(error) => Err(error),
        };
        refused += u64::from(outcome.is_err());
    }
    assert!((pulls / 5..pulls * 4 / 5).contains(&refused), "{refused} of {pulls} pulls failed");
}
