//! Reading a list one object at a time, so that its size does not matter to our memory.

use std::pin::{Pin, pin};

use futures::{AsyncRead, AsyncReadExt};
use kube::api::ListMeta;
use serde::de::{DeserializeOwned, Error, IgnoredAny};

use crate::item::Raw;

const CHUNK: usize = 64 << 10;

/// Calls `found` with each of the list's items, and returns its metadata. A list that is cut short is an error.
pub(crate) async fn read(body: impl AsyncRead, mut found: impl FnMut(Raw)) -> kube::Result<ListMeta> {
    let mut json = Reader { body: pin!(body), buffer: Vec::new(), at: 0 };
    let mut metadata = ListMeta::default();
    json.expect(b'{').await?;
    while !json.skip(b'}').await? {
        let field: String = json.value().await?;
        json.expect(b':').await?;
        if field == "metadata" {
            metadata = json.value().await?;
        } else if field == "items" && json.skip(b'[').await? {
            while !json.skip(b']').await? {
                found(json.value().await?);
                json.skip(b',').await?;
            }
        } else {
            json.value::<IgnoredAny>().await?;
        }
        json.skip(b',').await?;
    }
    // Reading to the end lets the connection be used again.
    while json.fill().await? {}
    if metadata.resource_version.as_ref().is_none_or(String::is_empty) {
        return Err(malformed("the list has no resourceVersion"));
    }
    Ok(metadata)
}

fn malformed(fault: &str) -> kube::Error {
    kube::Error::SerdeError(serde_json::Error::custom(fault))
}

struct Reader<'a, B> {
    body: Pin<&'a mut B>,
    buffer: Vec<u8>,
    /// How much of the buffer has been consumed.
    at: usize,
}

impl<B: AsyncRead> Reader<'_, B> {
    /// Returns whether there was more. What is unread doubles, so a large value is parsed only a few times.
    async fn fill(&mut self) -> kube::Result<bool> {
        self.buffer.drain(..self.at);
        self.at = 0;
        let wanted = self.buffer.len().max(CHUNK);
        let read = (&mut self.body).take(wanted as u64).read_to_end(&mut self.buffer).await;
        Ok(read.map_err(kube::Error::ReadEvents)? > 0)
    }

    async fn must_fill(&mut self) -> kube::Result<()> {
        if self.fill().await? { Ok(()) } else { Err(malformed("the list is cut short")) }
    }

    /// Consumes `punctuation` if it comes next.
    async fn skip(&mut self, punctuation: u8) -> kube::Result<bool> {
        loop {
            match self.buffer.get(self.at) {
                None => self.must_fill().await?,
                Some(byte) if byte.is_ascii_whitespace() => self.at += 1,
                Some(byte) if *byte == punctuation => {
                    self.at += 1;
                    return Ok(true);
                }
                Some(_) => return Ok(false),
            }
        }
    }

    async fn expect(&mut self, punctuation: u8) -> kube::Result<()> {
        if self.skip(punctuation).await? { Ok(()) } else { Err(malformed("the reply is no list")) }
    }

    async fn value<T: DeserializeOwned>(&mut self) -> kube::Result<T> {
        loop {
            let mut values = serde_json::Deserializer::from_slice(&self.buffer[self.at..]).into_iter();
            match values.next() {
                Some(Ok(value)) => {
                    self.at += values.byte_offset();
                    return Ok(value);
                }
                // A value that is cut inside a number can look malformed, so only an error before the end counts.
                Some(Err(error)) if !error.is_eof() && !self.may_end_in_a_number() => {
                    return Err(kube::Error::SerdeError(error));
                }
                Some(Err(_)) | None => {}
            }
            self.must_fill().await?;
        }
    }

    fn may_end_in_a_number(&self) -> bool {
        matches!(self.buffer.last(), Some(b'-' | b'+' | b'.' | b'e' | b'E'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn names(json: &str) -> kube::Result<(Vec<String>, Option<String>)> {
        let mut names = Vec::new();
        let metadata = read(json.as_bytes(), |raw| names.push(raw.key().to_string())).await?;
        Ok((names, metadata.resource_version))
    }

    const ITEM: &str = r#"{"metadata": {"name": "a"}, "odd": ["]}\"é\u00e9", -1.5e+3, true, null]}"#;

    #[tokio::test]
    async fn a_list_is_read_wherever_a_chunk_ends() {
        let rest =
            format!(r#"", "items" : [ {ITEM} , {ITEM} ], "kind": null, "metadata": {{"resourceVersion": "7"}}}}"#);
        for padding in CHUNK - rest.len() - 16..CHUNK {
            let json = format!(r#"{{"apiVersion": "{}{rest}"#, "x".repeat(padding));
            assert_eq!(names(&json).await.unwrap(), (vec!["a".into(), "a".into()], Some("7".into())), "{padding}");
        }
    }

    #[tokio::test]
    async fn items_may_be_null_or_larger_than_a_chunk() {
        let large = format!(r#"[{{"metadata": {{"name": "a"}}, "data": "{}"}}]"#, "x".repeat(CHUNK * 9));
        for (items, count) in [("null", 0), ("[]", 0), (large.as_str(), 1)] {
            let json = format!(r#"{{"metadata": {{"resourceVersion": "7"}}, "items": {items}}}"#);
            assert_eq!(names(&json).await.unwrap().0.len(), count);
        }
    }

    #[tokio::test]
    async fn a_list_that_is_cut_short_or_is_none_is_never_taken_for_whole() {
        let json = format!(r#"{{"metadata": {{"resourceVersion": "7"}}, "items": [{ITEM}, {ITEM}]}}"#);
        for end in (0..json.len()).filter(|end| json.is_char_boundary(*end)) {
            assert!(names(&json[..end]).await.is_err(), "{}", &json[..end]);
        }
        for other in ["<html>", "{}", r#"{"items": [7]}"#] {
            assert!(names(other).await.is_err(), "{other}");
        }
    }
}
