//! Exact ranges of one version of one object.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{GetOptions, GetResult, ObjectMeta, ObjectStore};

use crate::Error;

/// How a weak entity tag starts.
const WEAK: &str = "W/";

/// The entity tag without its `W/` mark, which some servers drop once a file is a second old.
fn opaque_tag(meta: &ObjectMeta) -> Option<&str> {
    meta.e_tag.as_deref().map(|tag| tag.strip_prefix(WEAK).unwrap_or(tag))
}

#[derive(Debug)]
pub(crate) struct Object {
    store: Arc<dyn ObjectStore>,
    meta: ObjectMeta,
}

impl Object {
    /// Pins the object's present version, and reads its first `len` bytes or all that it has.
    pub(crate) async fn open(
        store: Arc<dyn ObjectStore>,
        path: &Path,
        len: u64,
    ) -> Result<(Self, Bytes), Error> {
        let response = store.get_opts(path, GetOptions::new().with_range(Some(0..len))).await;
        let response = response.map_err(|source| Error::Store { path: path.clone(), source })?;
        let object =
            Self { store, meta: ObjectMeta { location: path.clone(), ..response.meta.clone() } };
        let start = object.body(response, 0..len.min(object.len())).await?;
        Ok((object, start))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.meta.location
    }

    pub(crate) fn len(&self) -> u64 {
        self.meta.size
    }

    /// One request. `ObjectStore::get_ranges` is no use here: it takes no precondition, and it
    /// fetches the gap between ranges up to 1 MiB apart, which is 256 pages.
    pub(crate) async fn read(&self, range: Range<u64>) -> Result<Bytes, Error> {
        // By HTTP's rules a weak tag fails every `If-Match`, so it is only compared afterwards.
        let strong_tag = self.meta.e_tag.clone().filter(|tag| !tag.starts_with(WEAK));
        let options = GetOptions::new().with_range(Some(range.clone())).with_if_match(strong_tag);
        match self.store.get_opts(self.path(), options).await {
            // Some stores ignore the precondition.
            Ok(response) if self.is_unchanged(&response.meta) => self.body(response, range).await,
            Ok(_) | Err(object_store::Error::Precondition { .. }) => Err(self.replaced()),
            Err(source) => Err(self.failed(source)),
        }
    }

    fn is_unchanged(&self, now: &ObjectMeta) -> bool {
        opaque_tag(now) == opaque_tag(&self.meta) && now.size == self.meta.size
    }

    async fn body(&self, response: GetResult, asked: Range<u64>) -> Result<Bytes, Error> {
        let mut sent = response.range.clone();
        if sent == asked {
            let bytes = response.bytes().await.map_err(|source| self.failed(source))?;
            sent.end = sent.start + bytes.len() as u64;
            if sent == asked {
                return Ok(bytes);
            }
        }
        Err(Error::WrongRange { path: self.path().clone(), asked, sent })
    }

    fn failed(&self, source: object_store::Error) -> Error {
        Error::Store { path: self.path().clone(), source }
    }

    pub(crate) fn replaced(&self) -> Error {
        Error::Replaced { path: self.path().clone() }
    }
}
