//! Sends requests to one bucket for threads that block, and counts the requests.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_channel::{Receiver, bounded};
use http_body_util::BodyExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
    ReqwestConnector,
};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::list::PaginatedListStore;
use object_store::{ClientConfigKey, ClientOptions, ObjectStore};
use tokio::runtime::{self, Runtime};
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

use super::failures::Redactor;
use crate::error::{Error, Result};
use crate::machine::threads::cores;
use crate::storage::StorageOptions;
use crate::storage::connections::Traffic;
use crate::storage::url::{Service, Url};

pub(super) const MAX_REQUESTS_IN_FLIGHT: usize = 64;

/// After this many requests in a row have used up their retries, the store is taken to be down.
/// Otherwise each of thousands of objects would wait for its own retries.
const MAX_FAILURES_IN_A_ROW: usize = 32;

pub(super) trait Store: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Store for T {}

pub(super) struct Client {
    store: Arc<dyn Store>,
    /// The server or account, which tells apart buckets that have the same name.
    pub(super) endpoint: String,
    runtime: Option<Runtime>,
    shared: Arc<Shared>,
}

struct Shared {
    permits: Semaphore,
    failures_in_a_row: AtomicUsize,
    redactor: Redactor,
}

impl Client {
    pub(super) fn new(url: &Url, options: &StorageOptions, traffic: &Arc<Traffic>) -> Result<Self> {
        // This fails, harmlessly, if the program has already chosen its cryptography.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but compiles quickly")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let redactor = Redactor::new(options);
        let (store, endpoint) = configure(url, options, Counting(traffic.clone()))
            .map_err(|cause| Error::invalid(redactor.redact(cause.to_string())))?;
        let mut runtime = runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(cores().min(8)).enable_all().build()?;
        let permits = Semaphore::new(MAX_REQUESTS_IN_FLIGHT);
        let shared = Arc::new(Shared { permits, failures_in_a_row: 0.into(), redactor });
        Ok(Self { store, endpoint, runtime: Some(runtime), shared })
    }

    /// Starts a request, which runs until it ends or its result is dropped.
    pub(super) fn start<T, F>(&self, request: impl FnOnce(Arc<dyn Store>) -> F) -> Pending<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let (request, shared) = (request(self.store.clone()), self.shared.clone());
        let (sender, reply) = bounded(1);
        let task = async move { drop(sender.send(shared.run(request).await)) };
        let runtime = self.runtime.as_ref().expect("only `drop` takes the runtime");
        Pending { reply, task: runtime.spawn(task).abort_handle() }
    }
}

impl Drop for Client {
    /// Dropping a runtime waits for its threads, which panics in an asynchronous caller.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Shared {
    async fn run<T>(
        &self,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> io::Result<T> {
        let _permit = self.permits.acquire().await;
        if self.failures_in_a_row.load(Relaxed) >= MAX_FAILURES_IN_A_ROW {
            return Err(io::Error::other("it was not asked for, since the store keeps failing"));
        }
        let outcome = request.await.map_err(|error| self.redactor.explain(&error));
        match outcome.as_ref().map_err(io::Error::kind) {
            Err(io::ErrorKind::Other | io::ErrorKind::TimedOut) => {
                self.failures_in_a_row.fetch_add(1, Relaxed);
            }
            _ => self.failures_in_a_row.store(0, Relaxed),
        }
        outcome
    }
}

pub(super) struct Pending<T> {
    reply: Receiver<io::Result<T>>,
    task: AbortHandle,
}

impl<T> Pending<T> {
    pub(super) fn wait(self) -> io::Result<T> {
        self.reply.recv().unwrap_or_else(|_| Err(io::Error::other("its request ended abnormally")))
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Builds the store from the environment and `options`, and returns it with its endpoint.
fn configure(
    url: &Url,
    options: &StorageOptions,
    connector: Counting<Arc<Traffic>>,
) -> object_store::Result<(Arc<dyn Store>, String)> {
    // The three builders have the same methods, but no trait in common.
    macro_rules! build {
        ($builder:ty, $key:ident, [$($endpoint:ident),*]) => {{
            let mut builder = <$builder>::from_env().with_url(url.origin);
            for (name, value) in &options.0 {
                // The options serve every service, and libraries for tables add their own.
                if let Ok(key) = name.to_ascii_lowercase().parse() {
                    builder = builder.with_config(key, value);
                    // S3 has two settings for its endpoint, and the environment may have the other.
                    $(if key == $key::$endpoint && url.service == Service::S3 {
                        builder = builder.with_config("aws_endpoint_url_s3".parse()?, value);
                    })*
                }
            }
            let endpoint = None$(.or(builder.get_config_value(&$key::$endpoint)))*.unwrap_or_default();
            // A user who names a plain HTTP endpoint has chosen to use it.
            if endpoint.starts_with("http://") {
                builder = builder.with_config($key::Client(ClientConfigKey::AllowHttp), "true");
            }
            // The usual limit is on a whole request, which many at once on a slow line would exceed.
            let [whole, silence] = [ClientConfigKey::Timeout, ClientConfigKey::ReadTimeout];
            let is_usual = |key| {
                builder.get_config_value(&$key::Client(key)) == ClientOptions::new().get_config_value(&key)
            };
            if is_usual(whole) && is_usual(silence) {
                builder = builder.with_config($key::Client(whole), "1h");
                builder = builder.with_config($key::Client(silence), "60s");
            }
            (Arc::new(builder.with_http_connector(connector).build()?) as _, endpoint)
        }};
    }
    Ok(match url.service {
        Service::S3 => build!(AmazonS3Builder, AmazonS3ConfigKey, [S3Endpoint, Endpoint]),
        Service::Google => build!(GoogleCloudStorageBuilder, GoogleConfigKey, [BaseUrl]),
        Service::Azure => build!(MicrosoftAzureBuilder, AzureConfigKey, [Endpoint, AccountName]),
    })
}

/// Counts at the level of HTTP, so that retries and the pages of listings are included.
#[derive(Debug)]
struct Counting<T>(T);

impl HttpConnector for Counting<Arc<Traffic>> {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Counting((client, self.0.clone()))))
    }
}

#[async_trait::async_trait]
impl HttpService for Counting<(HttpClient, Arc<Traffic>)> {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (client, traffic) = self.0.clone();
        traffic.requests.fetch_add(1, Relaxed);
        let count = |body: HttpResponseBody| {
            HttpResponseBody::new(body.map_frame(move |frame| {
                let len = frame.data_ref().map_or(0, |data| data.len());
                traffic.fetched_bytes.fetch_add(len as u64, Relaxed);
                frame
            }))
        };
        Ok(client.execute(request).await?.map(count))
    }
}
