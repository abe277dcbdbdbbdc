//! Lists the objects of a bucket, a page at a time.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use object_store::ObjectMeta;
use object_store::list::{PaginatedListOptions, PaginatedListResult};

use super::failures::UnusableName;
use super::{Bucket, guarded_version};
use crate::error::{Error, Result};
use crate::storage::{Handle, Object, Objects, Scope, Selection};

/// The most objects that S3 puts on a page.
const PAGE_LEN: usize = 1000;

/// Each unusable name costs a request, so a listing gives up after this many.
const MAX_UNUSABLE_NAMES: usize = 200;

/// The pages of a listing come one after another, and about this many objects can be asked for
/// side by side at the same cost.
const LOOKUPS_PER_PAGE: usize = 8;

/// A listing in progress.
#[derive(Clone, Default)]
pub(super) struct Pages {
    pub(super) objects: Vec<ObjectMeta>,
    unusable: Vec<String>,
    next: PaginatedListOptions,
    pub(super) is_done: bool,
    count: usize,
}

impl Pages {
    pub(super) fn has_entries(&self) -> bool {
        !self.objects.is_empty() || !self.unusable.is_empty()
    }

    /// Adds the next page of the objects whose names start with `prefix`.
    ///
    /// One unusable name makes `object_store` reject its whole page. So pages shrink until that
    /// name is alone, and the listing then resumes after it.
    pub(super) fn advance(&mut self, bucket: &Bucket, prefix: &str) -> io::Result<()> {
        let len = self.next.max_keys.unwrap_or(PAGE_LEN);
        self.count += 1;
        match bucket.page(prefix, self.next.clone()) {
            Ok(PaginatedListResult { result, page_token }) => {
                if page_token.is_some() && page_token == self.next.page_token {
                    return Err(io::Error::other("the store's listing does not advance"));
                }
                self.objects.extend(result.objects);
                let page_token = page_token.filter(|token| !token.is_empty());
                self.is_done = page_token.is_none();
                let max_keys = Some(2 * len).filter(|&len| len < PAGE_LEN);
                self.next = PaginatedListOptions { page_token, max_keys, ..Default::default() };
            }
            Err(error) => match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                Some(UnusableName(_)) if len > 1 => self.next.max_keys = Some(len.div_ceil(4)),
                Some(UnusableName(name)) if self.unusable.len() < MAX_UNUSABLE_NAMES => {
                    self.unusable.push(name.clone());
                    (self.next.offset, self.next.page_token) = (Some(name.clone()), None);
                }
                Some(UnusableName(name)) => {
                    return Err(io::Error::other(format!("{name:?} and many more: {error}")));
                }
                None => return Err(error),
            },
        }
        Ok(())
    }
}

/// What the names of the objects in the folder `key` start with.
pub(super) fn prefix_of(key: &str) -> String {
    if key.is_empty() { String::new() } else { format!("{key}/") }
}

pub(super) fn list(bucket: &Bucket, selection: &Selection) -> Result<Objects> {
    let named = |cause| Error::from(cause).in_file(&selection.path);
    let prefix = prefix_of(bucket.key_of(&selection.root).map_err(named)?.as_ref());
    let mut pages = bucket.first_pages().get(&prefix).cloned().unwrap_or_default();
    let mut found = Objects::default();
    let name_of = |key: &str| key.strip_prefix(&prefix).map(PathBuf::from);
    if let Scope::Files(names) = &selection.scope {
        let mut unseen = names.clone();
        loop {
            for meta in pages.objects.drain(..) {
                let name = name_of(meta.location.as_ref()).and_then(|name| unseen.take(&name));
                found.files.extend(name.map(|name| object(selection, name, meta)));
            }
            if pages.is_done || unseen.len() <= pages.count.max(1) * LOOKUPS_PER_PAGE {
                let may_exist = |name: &PathBuf| !pages.is_done || crate::fs::is_url(name);
                let unsure;
                (unsure, found.missing) = unseen.into_iter().partition(may_exist);
                look_up(bucket, selection, unsure, &mut found);
                return Ok(found);
            }
            pages.advance(bucket, &prefix).map_err(named)?;
        }
    }
    while !pages.is_done {
        pages.advance(bucket, &prefix).map_err(named)?;
    }
    // A folder's marker is an empty object, whose name `object_store` gives without the final slash.
    let names = pages.objects.iter().map(|meta| Path::new(meta.location.as_ref()));
    let folders: HashSet<_> = names.flat_map(|name| name.ancestors().skip(1)).collect();
    for meta in &pages.objects {
        let key: &str = meta.location.as_ref();
        let is_marker = meta.size == 0 && folders.contains(Path::new(key));
        let Some(name) = name_of(key).filter(|_| !is_marker) else { continue };
        found.marks.extend((selection.is_mark)(&name).then(|| name.clone()));
        found.files.extend(selection.covers(&name).then(|| object(selection, name, meta.clone())));
    }
    for key in pages.unusable.into_iter().filter(|key| !key.ends_with('/')) {
        let name = key.strip_prefix(&prefix).unwrap_or(&key);
        // Globs would take `.` and `..` for hidden folders.
        let plain = name.split('/').filter(|piece| !matches!(*piece, "" | "." | ".."));
        if selection.covers(&PathBuf::from_iter(plain)) {
            let url = format!("{}/{}", bucket.origin, key.escape_debug());
            found.errors.push(Error::unsupported(UnusableName(key)).in_file(url));
        }
    }
    Ok(found)
}

/// Asks for each of `names` by itself.
fn look_up(bucket: &Bucket, selection: &Selection, names: Vec<PathBuf>, found: &mut Objects) {
    let ask = |name: PathBuf| (bucket.head(&selection.path_of(&name)), name);
    for (reply, name) in Vec::from_iter(names.into_iter().map(ask)) {
        match reply.and_then(|reply| reply.wait()) {
            Ok(meta) => found.files.push(object(selection, name, meta)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => found.missing.push(name),
            Err(cause) => found.errors.push(Error::from(cause).in_file(selection.path_of(&name))),
        }
    }
}

fn object(selection: &Selection, name: PathBuf, meta: ObjectMeta) -> Object {
    let guarded = guarded_version(&meta.e_tag, meta.size);
    let version = guarded.unwrap_or_default();
    Object {
        path: selection.path_of(&name),
        name,
        len: meta.size,
        version,
        is_versioned: guarded.is_some(),
        // A rename is a copy, which keeps the entity tag on most stores.
        lineage: xxhash_rust::xxh3::xxh3_64(&version),
        handle: Handle::Remote(meta.e_tag),
    }
}
