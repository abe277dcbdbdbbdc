//! A store that counts what is read through it, and misbehaves on demand.

use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetRange, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Error,
    Hang,
    HangInBody,
    Short,
    Long,
    Zeroed,
    /// Serves the bytes of the previous page.
    Shifted,
    IgnoresRange,
    IgnoresConditions,
    HasNoTags,
    /// Marks its tags as weak, and so refuses every `If-Match`, as HTTP requires.
    HasWeakTags,
    Slow(Duration),
}

#[derive(Debug, Default, PartialEq)]
pub struct Traffic {
    pub requests: usize,
    pub bytes: usize,
}

#[derive(Debug)]
pub struct Watched {
    store: Box<dyn ObjectStore>,
    traffic: Mutex<Traffic>,
    /// The fault, and the one request that suffers it, if not all do.
    fault: Mutex<Option<(Fault, Option<usize>)>>,
}

impl Watched {
    pub fn new(store: impl ObjectStore) -> Self {
        Self { store: Box::new(store), traffic: Mutex::default(), fault: Mutex::default() }
    }

    pub fn take_traffic(&self) -> Traffic {
        std::mem::take(&mut self.traffic.lock().unwrap())
    }

    pub fn fail(&self, fault: Fault, only_request: Option<usize>) {
        self.take_traffic();
        *self.fault.lock().unwrap() = Some((fault, only_request));
    }

    pub fn recover(&self) {
        *self.fault.lock().unwrap() = None;
    }

    fn count_request(&self) -> Option<Fault> {
        let mut traffic = self.traffic.lock().unwrap();
        traffic.requests += 1;
        let (fault, only) = (*self.fault.lock().unwrap())?;
        only.is_none_or(|only| only + 1 == traffic.requests).then_some(fault)
    }
}

impl fmt::Display for Watched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(f)
    }
}

#[async_trait::async_trait]
impl ObjectStore for Watched {
    async fn get_opts(&self, path: &Path, mut options: GetOptions) -> Result<GetResult> {
        let fault = self.count_request();
        let Some(GetRange::Bounded(asked)) = options.range.clone() else {
            panic!("some stores serve only bounded ranges");
        };
        let shift = if fault == Some(Fault::Shifted) { asked.start.min(4096) } else { 0 };
        options.range = Some((asked.start - shift..asked.end - shift).into());
        match fault {
            Some(Fault::Error) => {
                return Err(object_store::Error::Generic { store: "test", source: "down".into() });
            }
            Some(Fault::Hang) => std::future::pending().await,
            Some(Fault::Slow(latency)) => tokio::time::sleep(latency).await,
            Some(Fault::IgnoresRange) => options.range = None,
            Some(Fault::IgnoresConditions | Fault::HasNoTags) => options.if_match = None,
            Some(Fault::HasWeakTags) if options.if_match.is_some() => {
                let (path, source) = (path.to_string(), "a weak tag never matches".into());
                return Err(object_store::Error::Precondition { path, source });
            }
            _ => {}
        }

        let result = self.store.get_opts(path, options).await?;
        let (mut meta, range) = (result.meta.clone(), result.range.clone());
        let mut body = Vec::from(result.bytes().await?);
        self.traffic.lock().unwrap().bytes += body.len();
        match fault {
            Some(Fault::Short) => body.truncate(body.len() - 1),
            Some(Fault::Long) => body.push(0),
            Some(Fault::Zeroed) => body.fill(0),
            Some(Fault::HasNoTags) => meta.e_tag = None,
            Some(Fault::HasWeakTags) => meta.e_tag = meta.e_tag.map(|tag| format!("W/{tag}")),
            _ => {}
        }
        let body = match fault {
            Some(Fault::HangInBody) => stream::pending().boxed(),
            _ => stream::iter([Ok(body.into())]).boxed(),
        };
        Ok(GetResult {
            payload: GetResultPayload::Stream(body),
            meta,
            range: range.start + shift..range.end + shift,
            attributes: Default::default(),
            extensions: Default::default(),
        })
    }

    async fn put_opts(&self, path: &Path, data: PutPayload, opts: PutOptions) -> Result<PutResult> {
        self.store.put_opts(path, data, opts).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.store.put_multipart_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.store.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.store.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.store.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.store.copy_opts(from, to, options).await
    }
}
