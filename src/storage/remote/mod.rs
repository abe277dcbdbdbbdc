//! Objects in a bucket of S3, Google Cloud Storage or Azure, through the `object_store` crate.

mod blob;
mod client;
mod failures;
mod list;
mod upload;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;
use std::{fmt, io};

use object_store::list::{PaginatedListOptions, PaginatedListResult};
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStoreExt, PutMode, UpdateVersion};

use self::blob::{PREFETCH_LEN, RemoteBlob, Source, bare};
use self::client::{Client, MAX_REQUESTS_IN_FLIGHT, Pending};
use self::failures::UnusableName;
use self::list::{Pages, prefix_of};
use self::upload::Upload;
use super::connections::Traffic;
use super::url::{Service, Url};
use super::{
    Blob, Child, Contents, Entry, Handle, Object, Objects, Revision, Selection, Storage,
    StorageOptions, Version, local, version_of,
};
use crate::error::{Error, Result};
use crate::machine::threads::cores;

/// An update names what it has published within seconds. This allows for a slow update, and for a
/// clock that is wrong.
const GRACE_SECONDS: i64 = 3600;

const CUT_PAGE_RETRIES: usize = 3;

/// The bytes of objects that all the readers together may hold.
const READERS_MEMORY: u64 = 256 << 20;

pub(super) struct Bucket {
    client: Arc<Client>,
    service: Service,
    origin: String,
    name: String,
    /// The pages that told folders from objects, by prefix. They save later requests, until
    /// something is written.
    first_pages: Mutex<HashMap<String, Pages>>,
}

impl Bucket {
    pub(super) fn connect(
        url: &Url,
        options: &StorageOptions,
        traffic: &Arc<Traffic>,
    ) -> Result<Self> {
        Ok(Self {
            client: Arc::new(Client::new(url, options, traffic)?),
            service: url.service,
            origin: url.origin.to_owned(),
            name: url.bucket.to_owned(),
            first_pages: Mutex::default(),
        })
    }

    fn key_of(&self, path: &Path) -> io::Result<Key> {
        let key = Url::parse(path)?.key;
        // `parse` would drop a leading slash, and so name another object.
        let parsed = Key::parse(key).ok().filter(|parsed| parsed.as_ref() == key);
        parsed
            .ok_or_else(|| io::Error::new(io::ErrorKind::InvalidFilename, UnusableName(key.into())))
    }

    fn page(&self, prefix: &str, options: PaginatedListOptions) -> io::Result<PaginatedListResult> {
        let ask = || {
            let prefix = Some(prefix.to_owned()).filter(|prefix| !prefix.is_empty());
            let options = options.clone();
            let page = self.client.start(|store| async move {
                store.list_paginated(prefix.as_deref(), options).await
            });
            page.wait()
        };
        // `object_store` resumes an object whose reply is cut, but not a listing.
        let is_cut = |page: &io::Result<_>| {
            page.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::UnexpectedEof)
        };
        std::iter::repeat_with(ask)
            .take(CUT_PAGE_RETRIES)
            .find(|page| !is_cut(page))
            .unwrap_or_else(ask)
    }

    fn head(&self, path: &Path) -> io::Result<Pending<ObjectMeta>> {
        let key = self.key_of(path)?;
        Ok(self.client.start(|store| async move { store.head(&key).await }))
    }

    fn first_pages(&self) -> MutexGuard<'_, HashMap<String, Pages>> {
        self.first_pages.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn put(&self, key: Key, bytes: &[u8], mode: PutMode) -> io::Result<Revision> {
        let payload = bytes.to_vec().into();
        let put = self
            .client
            .start(|store| async move { store.put_opts(&key, payload, mode.into()).await });
        put.wait().map(|put| Revision { tag: put.e_tag, generation: put.version })
    }
}

/// An object's version is its entity tag and its size. A weak tag may outlast a change.
fn guarded_version(tag: &Option<String>, len: u64) -> Option<Version> {
    let is_weak = tag.as_ref()?.starts_with("W/");
    let tag = bare(tag).filter(|tag| !is_weak && !tag.is_empty())?;
    Some(version_of(&[&len.to_le_bytes(), tag.as_bytes()].concat()))
}

impl Storage for Bucket {
    fn is_bucket(&self) -> bool {
        true
    }

    fn entry(&self, path: &Path) -> io::Result<Entry> {
        let (prefix, mut pages) = (prefix_of(self.key_of(path)?.as_ref()), Pages::default());
        let mut listed = pages.advance(self, &prefix);
        while listed.is_ok() && !pages.is_done && !pages.has_entries() {
            listed = pages.advance(self, &prefix);
        }
        match listed {
            Ok(()) if pages.has_entries() || prefix.is_empty() => {
                self.first_pages().insert(prefix, pages);
                return Ok(Entry::Folder);
            }
            // A user may be allowed to read an object, but not to list the bucket.
            Err(error) if prefix.is_empty() || error.kind() != io::ErrorKind::PermissionDenied => {
                return Err(error);
            }
            _ => {}
        }
        match self.head(path)?.wait() {
            Ok(meta) => Ok(Entry::File { len: meta.size }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => listed.and_then(|()| {
                Err(io::Error::new(error.kind(), "no object has this name, or is below it"))
            }),
            Err(error) => listed.and(Err(error)),
        }
    }

    fn is_file(&self, path: &Path) -> bool {
        // An object that cannot be asked about may well be there.
        !self
            .head(path)
            .and_then(Pending::wait)
            .is_err_and(|is| is.kind() == io::ErrorKind::NotFound)
    }

    fn is_folder(&self, path: &Path) -> bool {
        let Ok(prefix) = self.key_of(path).map(|key| prefix_of(key.as_ref())) else { return false };
        for (_, page) in self.first_pages().iter().filter(|(above, _)| prefix.starts_with(*above)) {
            let has_it = page.objects.iter().any(|is| is.location.as_ref().starts_with(&prefix));
            if has_it || page.is_done {
                return has_it;
            }
        }
        let one = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        self.page(&prefix, one)
            .is_ok_and(|is| !is.result.objects.is_empty() || is.page_token.is_some())
    }

    fn list(&self, selection: &Selection) -> Result<Objects> {
        list::list(self, selection)
    }

    fn name_of(&self, root: &Path, given: &Path) -> Result<PathBuf> {
        let elsewhere = || Error::invalid(format!("is not in {}", self.origin)).in_file(given);
        if !crate::fs::is_url(given) {
            let name = given.strip_prefix(".").unwrap_or(given);
            return if name.is_relative() { Ok(name.to_owned()) } else { Err(elsewhere()) };
        }
        let url = Url::parse(given)?;
        if (url.service, url.bucket) != (self.service, &self.name) {
            return Err(elsewhere());
        }
        let below = url.key.strip_prefix(&prefix_of(Url::parse(root)?.key));
        Ok(below.filter(|name| !name.starts_with('/')).map_or(given, Path::new).to_owned())
    }

    fn children(&self, folder: &Path) -> io::Result<Vec<Child>> {
        let (prefix, mut children) = (prefix_of(self.key_of(folder)?.as_ref()), Vec::new());
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() as i64);
        let mut options =
            PaginatedListOptions { delimiter: Some("/".into()), ..Default::default() };
        loop {
            let PaginatedListResult { result, page_token } = self.page(&prefix, options.clone())?;
            let name = |key: &Key| key.filename().unwrap_or_default().into();
            children.extend(result.common_prefixes.iter().map(|key| Child {
                name: name(key),
                len: None,
                guarded_version: None,
                is_recent: false,
            }));
            children.extend(result.objects.iter().map(|meta| Child {
                name: name(&meta.location),
                len: Some(meta.size),
                guarded_version: guarded_version(&meta.e_tag, meta.size),
                is_recent: now - meta.last_modified.timestamp() < GRACE_SECONDS,
            }));
            match page_token.filter(|token| !token.is_empty()) {
                Some(token) if options.page_token.as_ref() != Some(&token) => {
                    options.page_token = Some(token);
                }
                _ => return Ok(children),
            }
        }
    }

    fn open(&self, object: &Object) -> io::Result<Arc<dyn Blob>> {
        let Handle::Remote(tag) = &object.handle else { return Err(super::replaced()) };
        let (client, key) = (self.client.clone(), self.key_of(&object.path)?);
        Ok(RemoteBlob::open(Source { client, key, len: object.len, tag: tag.clone() }))
    }

    fn open_published(&self, path: &Path, len: u64) -> io::Result<Arc<dyn Blob>> {
        let (client, key) = (self.client.clone(), self.key_of(path)?);
        Ok(RemoteBlob::open(Source { client, key, len, tag: None }))
    }

    fn read(&self, path: &Path) -> io::Result<(Vec<u8>, Revision)> {
        let key = self.key_of(path)?;
        let whole = self.client.start(|store| async move {
            let reply = store.get(&key).await?;
            let ObjectMeta { e_tag: tag, version: generation, .. } = reply.meta.clone();
            Ok((reply.bytes().await?.into(), Revision { tag, generation }))
        });
        whole.wait()
    }

    fn open_cost(&self) -> u64 {
        30_000_000
    }

    fn reads_in_flight(&self, len: u64) -> usize {
        let fitting = (READERS_MEMORY / len.clamp(1, PREFETCH_LEN)) as usize;
        local::affordable_readers(fitting.min(MAX_REQUESTS_IN_FLIGHT).max(cores()))
    }

    fn cache_folder(&self, root: &Path) -> io::Result<PathBuf> {
        let identity = format!("{}/{}\0{}", self.origin, self.key_of(root)?, self.client.endpoint);
        local::cache_folder(root, identity.as_bytes())
    }

    fn scratch_folder(&self, _: &Path) -> PathBuf {
        std::env::temp_dir()
    }

    fn publish(&self, path: &Path, _: bool, write: Contents) -> Result<Option<Version>> {
        self.first_pages().clear();
        let mut upload = Upload::new(&self.client, self.key_of(path)?);
        write(&mut upload)?;
        let len = upload.len;
        Ok(guarded_version(&upload.finish()?.e_tag, len))
    }

    fn swap(
        &self,
        path: &Path,
        bytes: &[u8],
        expected: Option<&Revision>,
    ) -> Result<Option<Revision>> {
        self.first_pages().clear();
        let (key, expected) = (self.key_of(path)?, expected.cloned());
        let mode = expected.map_or(PutMode::Create, |Revision { tag, generation }| {
            PutMode::Update(UpdateVersion { e_tag: tag, version: generation })
        });
        match self.put(key.clone(), bytes, mode) {
            Ok(revision) => Ok(Some(revision)),
            Err(error) => match error.kind() {
                io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound => Ok(None),
                // Without conditions, an update may undo another's work, which only costs scans.
                io::ErrorKind::Unsupported => Ok(Some(self.put(key, bytes, PutMode::Overwrite)?)),
                _ => Err(error.into()),
            },
        }
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let key = self.key_of(path)?;
        match self.client.start(|store| async move { store.delete(&key).await }).wait() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }
}

impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bucket").field(&self.origin).finish()
    }
}
