//! The URL of an object, or of a folder of objects.

use std::path::Path;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Service {
    S3,
    Google,
    Azure,
}

#[cfg_attr(not(feature = "remote"), expect(dead_code))]
pub(super) struct Url<'a> {
    pub(super) service: Service,
    /// The scheme and the bucket, as in `s3://lake`.
    pub(super) origin: &'a str,
    pub(super) bucket: &'a str,
    /// The object's name as the store has it, with no slash at its end. It is not percent-encoded.
    pub(super) key: &'a str,
}

impl<'a> Url<'a> {
    pub(super) fn parse(path: &'a Path) -> Result<Self> {
        let invalid = |message| Error::invalid(message).in_file(path);
        let text = path.to_str().ok_or_else(|| Error::invalid("a URL must be UTF-8"))?;
        let Some((scheme, rest)) = text.split_once("://") else {
            return Err(invalid(
                "is a URL with one slash after its scheme; write two, or put ./ before a local path",
            ));
        };
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        // Azure's `container@account` is no credential.
        let has_user = bucket.contains('@') && !scheme.starts_with("abfs");
        if has_user || bucket.contains(':') && rest.contains('@') || has_secret_in_query(rest) {
            let message = "holds credentials; give them in the environment instead";
            return Err(Error::invalid(format!("the {scheme}:// URL {message}")));
        }
        let service = match scheme {
            "s3" | "s3a" => Service::S3,
            "gs" => Service::Google,
            "az" | "abfs" | "abfss" => Service::Azure,
            _ => return Err(invalid("is a URL, but not one of s3://, gs:// or az://")),
        };
        if bucket.is_empty() || bucket.contains([':', '?', '#']) {
            return Err(invalid("is a URL without a bucket's name after its scheme"));
        }
        let origin = &text[..text.len() - rest.len() + bucket.len()];
        Ok(Self { service, origin, bucket, key: key.trim_end_matches('/') })
    }
}

/// Whether a setting of this name is one that must never be shown.
pub(super) fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words = ["key", "secret", "token", "password", "credential", "signature", "sas"];
    name == "sig" || words.iter().any(|word| name.contains(word))
}

fn has_secret_in_query(url: &str) -> bool {
    let pairs = url.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
    pairs.filter_map(|pair| pair.split_once('=')).any(|(name, _)| is_secret(name))
}
