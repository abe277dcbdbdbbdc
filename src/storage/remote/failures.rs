//! Says why a request failed, without showing a credential.
//!
//! The messages of `object_store` quote the request's URL and the whole reply. S3's reply to a
//! wrong signature holds the access key and the session token, so only its status and code are kept.

use std::error::Error as _;
use std::{fmt, io, iter};

use object_store::client::{HttpError, HttpErrorKind};
use object_store::{Error, path};

use crate::storage::url::is_secret;
use crate::storage::{StorageOptions, replaced};

/// A shorter value, such as `true`, is no credential, and may be part of any message.
const MIN_SECRET_LEN: usize = 6;

/// The name of an object that `object_store` can neither list nor read.
#[derive(Debug)]
pub(super) struct UnusableName(pub(super) String);

impl fmt::Display for UnusableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name cannot be read if it has a control character, //, /./ or /../ in it")
    }
}

impl std::error::Error for UnusableName {}

/// The values of the settings that may be credentials.
pub(super) struct Redactor(Vec<String>);

impl Redactor {
    pub(super) fn new(options: &StorageOptions) -> Self {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, _)| {
                ["AWS_", "GOOGLE_", "AZURE_"].iter().any(|is| name.starts_with(is))
            });
        let secret_in = |(name, value): (String, String)| match is_secret(&name) {
            true => Some(value),
            // The URL of an endpoint or a proxy may have a password.
            false => Some(value.split_once("://")?.1.rsplit_once('@')?.0.to_owned()),
        };
        let secrets = variables.chain(options.0.iter().cloned()).filter_map(secret_in);
        Self(secrets.filter(|secret| secret.len() >= MIN_SECRET_LEN).collect())
    }

    pub(super) fn redact(&self, text: String) -> String {
        self.0.iter().fold(text, |text, secret| text.replace(secret, "[hidden]"))
    }

    pub(super) fn explain(&self, error: &Error) -> io::Error {
        let causes = || iter::successors(error.source(), |&cause| cause.source());
        let transport = causes().find_map(|cause| cause.downcast_ref::<HttpError>());
        let kind = match error {
            Error::InvalidPath {
                source: path::Error::EmptySegment { path } | path::Error::BadSegment { path, .. },
            } => return io::Error::new(io::ErrorKind::InvalidFilename, UnusableName(path.clone())),
            Error::Precondition { .. } => return replaced(),
            Error::NotFound { .. } => io::ErrorKind::NotFound,
            Error::AlreadyExists { .. } => io::ErrorKind::AlreadyExists,
            Error::NotImplemented { .. } => io::ErrorKind::Unsupported,
            _ if transport.is_some_and(|is| is.kind() == HttpErrorKind::Timeout) => {
                io::ErrorKind::TimedOut
            }
            _ => io::ErrorKind::Other,
        };
        let text = error.to_string();
        let root_cause = causes().last().map_or_else(|| text.clone(), ToString::to_string);
        let status = between(&text, "status code: ", ":");
        let cause = match (status, between(&text, "<Code>", "</Code>")) {
            (Some(status), Some(code)) => format!("the store answered {status} ({code})"),
            (Some(status), None) => format!("the store answered {status}"),
            _ if kind == io::ErrorKind::TimedOut => "the store did not answer in time".to_owned(),
            _ if transport.is_some() => format!("the connection to the store failed: {root_cause}"),
            _ => root_cause.split('<').next().unwrap_or_default().to_owned(),
        };
        // A listing's errors are all `Generic`, so only the status tells their kind.
        let kind = match status.and_then(|status| status.get(..3)) {
            Some("401" | "403") => io::ErrorKind::PermissionDenied,
            Some("404") => io::ErrorKind::NotFound,
            Some("501") => io::ErrorKind::Unsupported,
            None if text.contains("list response body") => io::ErrorKind::UnexpectedEof,
            _ => kind,
        };
        // These are the paths at which the three clouds' machines hand out credentials.
        let services = ["/latest/api/token", "/computeMetadata/", "/metadata/identity/"];
        if services.iter().any(|path| text.contains(path)) {
            let message = "the environment has no credentials, and the machine gave none; set \
                           them, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
            return io::Error::other(message);
        }
        io::Error::new(kind, self.redact(cause))
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}
