//! An open remote filter, and the requests that a batch of keys takes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use fuzzyset::{Answer, Header, KeyHash, OpenOptions, Page, PageRequest, Reader};
use object_store::path::Path;

use crate::cache::Opening;
use crate::object::Object;
use crate::{Error, FilterStore};

/// The bytes that `open` reads, which cover a whole filter of some 8,000 keys at the default rate.
const OPENING_LEN: u64 = 16 << 10;

/// Ranges that touch share a request up to this length.
const MAX_REQUEST_LEN: u64 = 1 << 20;

/// Checksums are four bytes each, so those less than a page apart share a request too.
const MAX_CHECKSUM_GAP: u64 = 4096;

/// The answers for a batch of keys. They are safe to act on whether or not there was an error.
#[derive(Debug)]
#[must_use = "a lookup does nothing but answer"]
#[non_exhaustive]
pub struct Lookup {
    /// One answer for each key, in order.
    pub answers: Vec<Answer>,
    /// The error that made some keys answer MAYBE without being checked. Of several, one is kept.
    pub error: Option<Error>,
}

/// A filter in an object store, from [`FilterStore::open`].
///
/// It answers for the object as it was when opened, and makes no request for what it has already
/// read. Once a request shows that the object has been replaced, every key answers MAYBE.
#[derive(Debug)]
pub struct RemoteFilter {
    shared: FilterStore,
    object: Object,
    header: Header,
    opening: Opening,
    /// The filter itself, if opening read all of it.
    whole: Option<Reader<'static>>,
    replaced: AtomicBool,
}

/// One thing that a lookup asks.
enum Query {
    Key(KeyHash),
    Prefix(Box<[u8]>),
}

impl Query {
    fn request(&self, header: &Header) -> Option<PageRequest> {
        match self {
            Self::Key(hash) => header.request(*hash),
            Self::Prefix(start) => header.request_prefix(start),
        }
    }

    fn answer(&self, header: &Header, page: &Page) -> Answer {
        match self {
            Self::Key(hash) => page.contains_hash(header, *hash),
            Self::Prefix(start) => page.contains_prefix(header, start),
        }
    }
}

/// A page to fetch, and the queries that wait for it with their places in the batch.
struct Wanted {
    request: PageRequest,
    queries: Vec<(usize, Query)>,
    checksum: Option<Bytes>,
}

impl Wanted {
    fn answer(&self, header: &Header, page: &Page, answers: &mut [Answer]) {
        self.queries.iter().for_each(|(place, query)| answers[*place] = query.answer(header, page));
    }
}

#[derive(Clone, Copy)]
enum Part {
    Checksums,
    Pages,
}

/// One request, for either the checksums or the bytes of a run of wanted pages.
struct Fetch {
    part: Part,
    range: Range<u64>,
    pages: Range<usize>,
}

/// Merges the ranges that `part` needs of `wanted`, which is in the file's order.
fn plan(wanted: &[Wanted], part: Part) -> Vec<Fetch> {
    let mut fetches = Vec::<Fetch>::new();
    for (at, Wanted { request, .. }) in wanted.iter().enumerate() {
        let (range, max_gap) = match part {
            Part::Checksums => (&request.checksum, MAX_CHECKSUM_GAP),
            Part::Pages => (&request.bytes, 0),
        };
        match fetches.last_mut() {
            Some(last)
                if range.start <= last.range.end + max_gap
                    && range.end - last.range.start <= MAX_REQUEST_LEN =>
            {
                (last.range.end, last.pages.end) = (range.end, at + 1);
            }
            _ => fetches.push(Fetch { part, range: range.clone(), pages: at..at + 1 }),
        }
    }
    fetches
}

fn named(error: fuzzyset::Error, path: &Path) -> Error {
    Error::Filter(error.in_file(path.as_ref()))
}

impl FilterStore {
    /// Opens a filter with one request, for its first 16 KiB. A filter no longer than that is
    /// verified and kept whole, outside the cache, and never makes another request.
    ///
    /// # Errors
    ///
    /// If the request fails, or the object is not the whole filter that `options` demand. The
    /// caller then has to read the segment.
    pub async fn open(&self, path: &Path, options: &OpenOptions) -> Result<RemoteFilter, Error> {
        self.in_time(path, RemoteFilter::open(self, path, options)).await
    }
}

impl RemoteFilter {
    async fn open(shared: &FilterStore, path: &Path, options: &OpenOptions) -> Result<Self, Error> {
        let (object, start) = Object::open(shared.store.clone(), path, OPENING_LEN).await?;
        let header =
            options.parse_header(&start, Some(object.len())).map_err(|error| named(error, path))?;
        let whole = (object.len() <= OPENING_LEN).then(|| {
            // A copy, for the response may be a slice of a far larger buffer.
            let reader = options.open_bytes(start.to_vec())?;
            reader.verify().map(|()| reader)
        });
        Ok(Self {
            whole: whole.transpose().map_err(|error| named(error, path))?,
            opening: shared.cache.new_opening(),
            shared: shared.clone(),
            replaced: AtomicBool::new(false),
            object,
            header,
        })
    }

    /// The filter's parameters.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Answers for each key. Pages that are not cached are fetched by parallel requests, in one
    /// round unless there are more than [`FilterStore::max_requests`].
    ///
    /// It cannot fail: a key whose page did not arrive and pass its checksum answers MAYBE, and
    /// the next lookup asks for that page again.
    pub async fn lookup(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Lookup {
        if let Some(reader) = &self.whole {
            return Lookup { answers: reader.contains_keys(keys), error: None };
        }
        let query = |key| Query::Key(self.header.hasher().hash(key));
        let queries = keys.into_iter().map(query).collect();
        self.ask(queries).await
    }

    /// Like [`RemoteFilter::lookup`], but asks whether any key begins with each of `starts`. A
    /// prefix that the filter's [`Prefix`](fuzzyset::Prefix) rule does not cover gets MAYBE, with
    /// no request.
    pub async fn lookup_prefixes(
        &self,
        starts: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Lookup {
        if let Some(reader) = &self.whole {
            return Lookup { answers: reader.contains_prefixes(starts), error: None };
        }
        let queries =
            starts.into_iter().map(|start| Query::Prefix(start.as_ref().into())).collect();
        self.ask(queries).await
    }

    async fn ask(&self, queries: Vec<Query>) -> Lookup {
        let mut answers = vec![Answer::Maybe; queries.len()];
        let mut error = None;
        if !self.replaced.load(Ordering::Relaxed) {
            let missing = self.answer_from_cache(queries, &mut answers);
            let fetching = self.answer_from_store(missing, &mut answers);
            error = self.shared.in_time(self.object.path(), fetching).await.err();
        }
        if self.replaced.load(Ordering::Relaxed) {
            answers.fill(Answer::Maybe);
            error = Some(self.object.replaced());
        }
        Lookup { answers, error }
    }

    /// Returns the pages that the cache lacks, in the file's order.
    fn answer_from_cache(&self, queries: Vec<Query>, answers: &mut [Answer]) -> Vec<Wanted> {
        let mut pages = BTreeMap::new();
        for (place, query) in queries.into_iter().enumerate() {
            let Some(request) = query.request(&self.header) else { continue };
            let page = pages.entry(request.index);
            let page = page.or_insert(Wanted { request, queries: Vec::new(), checksum: None });
            page.queries.push((place, query));
        }
        pages.retain(|&index, wanted| {
            let cached = self.shared.cache.get(self.opening, index);
            cached.map(|page| wanted.answer(&self.header, &page, answers)).is_none()
        });
        pages.into_values().collect()
    }

    /// Answers for every page that arrives sound, and returns the first failure among the rest.
    async fn answer_from_store(
        &self,
        mut wanted: Vec<Wanted>,
        answers: &mut [Answer],
    ) -> Result<(), Error> {
        // Requests overlap but are taken in order, so a page's checksum is there before the page.
        let mut fetches = plan(&wanted, Part::Checksums);
        fetches.extend(plan(&wanted, Part::Pages));
        let mut responses = stream::iter(fetches)
            .map(|fetch| async { (self.object.read(fetch.range.clone()).await, fetch) })
            .buffered(self.shared.max_requests);

        let mut outcome = Ok(());
        while let Some((response, fetch)) = responses.next().await {
            if let Err(Error::Replaced { .. }) = response {
                self.replaced.store(true, Ordering::Relaxed);
                break;
            }
            let pages = &mut wanted[fetch.pages.clone()];
            outcome =
                outcome.and(response.and_then(|bytes| self.receive(&fetch, bytes, pages, answers)));
        }
        outcome
    }

    fn receive(
        &self,
        fetch: &Fetch,
        bytes: Bytes,
        pages: &mut [Wanted],
        answers: &mut [Answer],
    ) -> Result<(), Error> {
        let offset = |at: u64| (at - fetch.range.start) as usize;
        let cut = |range: &Range<u64>| bytes.slice(offset(range.start)..offset(range.end));
        let mut outcome = Ok(());
        for wanted in pages {
            let request = &wanted.request;
            match (fetch.part, &wanted.checksum) {
                (Part::Checksums, _) => wanted.checksum = Some(cut(&request.checksum)),
                (Part::Pages, Some(checksum)) => {
                    let page =
                        self.header.check_page(request.index, &cut(&request.bytes), checksum);
                    outcome = outcome.and(page.map(|page| {
                        wanted.answer(&self.header, &page, answers);
                        self.shared.cache.insert(self.opening, request.index, page);
                    }));
                }
                // The request for this page's checksum failed, and its error is already recorded.
                (Part::Pages, None) => {}
            }
        }
        outcome.map_err(|error| named(error, self.object.path()))
    }
}
