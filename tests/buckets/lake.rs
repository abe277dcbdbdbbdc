//! A folder in a bucket, with a copy on the disk.

use std::process::Command;
use std::sync::Arc;

use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use parquet::data_type::Int64Type;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use tokio::runtime::Runtime;

use crate::common::{Run, Sandbox};
use crate::mock::Mock;

pub const KEY: &str = "test-access-key";
pub const SECRET: &str = "test-secret-value";

pub struct Lake {
    /// Its folder `data` has the copy.
    pub dir: Sandbox,
    /// The URL of the folder that holds `data`.
    pub url: String,
    prefix: String,
    environment: [(&'static str, String); 3],
    store: AmazonS3,
    runtime: Runtime,
}

impl Lake {
    /// A lake at the top of a mock's bucket.
    pub fn mocked() -> (Arc<Self>, Mock) {
        let mock = Mock::start();
        (Self::new(mock.endpoint.clone(), KEY.into(), SECRET.into(), "lake", ""), mock)
    }

    /// A lake in a new folder on the server of `.ci/s3`.
    pub fn on_s3() -> Arc<Self> {
        let var = |name| std::env::var(format!("FUZZYSET_S3_{name}")).expect("run .ci/s3");
        let prefix = format!("{:x}/", fastrand::u64(..));
        Self::new(var("ENDPOINT"), var("KEY"), var("SECRET"), &var("BUCKET"), &prefix)
    }

    fn new(endpoint: String, key: String, secret: String, bucket: &str, prefix: &str) -> Arc<Self> {
        #[allow(deprecated, reason = "the library uses the same provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let store = AmazonS3Builder::new().with_endpoint(&endpoint).with_allow_http(true);
        let store = store.with_access_key_id(&key).with_secret_access_key(&secret);
        Arc::new(Self {
            dir: Sandbox::new(),
            url: format!("s3://{bucket}/{prefix}").trim_end_matches('/').into(),
            prefix: prefix.into(),
            environment: [
                ("AWS_ENDPOINT_URL", endpoint),
                ("AWS_ACCESS_KEY_ID", key),
                ("AWS_SECRET_ACCESS_KEY", secret),
            ],
            store: store.with_bucket_name(bucket).build().unwrap(),
            runtime: Runtime::new().unwrap(),
        })
    }

    fn key(&self, name: &str) -> Path {
        Path::parse(format!("{}{name}", self.prefix)).unwrap()
    }

    /// Writes an object, whose name is relative to the lake's URL.
    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        self.runtime
            .block_on(self.store.put(&self.key(name), bytes.as_ref().to_vec().into()))
            .unwrap();
    }

    /// Writes a file of `data`, in the bucket and on the disk.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        self.put(&format!("data/{name}"), &bytes);
        self.dir.write(name, bytes);
    }

    pub fn remove(&self, name: &str) {
        self.runtime.block_on(self.store.delete(&self.key(&format!("data/{name}")))).unwrap();
        std::fs::remove_file(self.dir.path(name)).unwrap();
    }

    /// The names and sizes of the objects in the stores of the index `folder`.
    pub fn index_objects(&self, folder: &str) -> Vec<(String, usize)> {
        let list = |folder: &Path| {
            self.runtime.block_on(self.store.list_with_delimiter(Some(folder))).unwrap()
        };
        let objects =
            list(&self.key(folder)).common_prefixes.into_iter().flat_map(|is| list(&is).objects);
        objects
            .map(|is| (is.location.as_ref()[self.prefix.len()..].into(), is.size as usize))
            .collect()
    }

    /// The binary, with no other settings for buckets than the lake's. `@` stands for its URL.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.dir.command(&line.replace('@', &self.url));
        command.env_clear().env("XDG_CACHE_HOME", self.dir.cache()).envs(self.environment.clone());
        command
    }

    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    /// Checks that a search of the bucket gives what one of the copy gives, and returns it.
    #[track_caller]
    pub fn finds_as_on_disk(&self, search: &str, flags: &str) -> Run {
        let expected = self.dir.run(&format!("find data {search} --stats"));
        let run = self.run(&format!("find @/data {search} --stats {flags}"));
        assert!(
            run.out == expected.out && run.code == expected.code,
            "{search}: {}\n{}",
            run.err,
            expected.err
        );
        assert_eq!(run.stat("segments"), expected.stat("segments"), "{search}");
        run
    }
}

/// The id of a row, in no order.
pub fn id(row: usize) -> i64 {
    ((row as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 2) as i64
}

/// A file of `groups` row groups, each of `rows` rows of an `id` and two other columns.
pub fn parquet(first_row: usize, groups: usize, rows: usize) -> Vec<u8> {
    let schema = "message m { required int64 before; required int64 id; required int64 after; }";
    let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let properties = WriterProperties::builder().set_dictionary_enabled(false).build();
    let mut file = SerializedFileWriter::new(Vec::new(), schema, properties.into()).unwrap();
    for start in (0..groups).map(|group| first_row + group * rows) {
        let mut group = file.next_row_group().unwrap();
        for value in [|row| row as i64, id, |row| -(row as i64)] {
            let mut column = group.next_column().unwrap().unwrap();
            let values = Vec::from_iter((start..start + rows).map(value));
            column.typed::<Int64Type>().write_batch(&values, None, None).unwrap();
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    file.into_inner().unwrap()
}

/// A log of 200 bytes a line, in which each line has a word of its own, such as `r17`.
pub fn log(lines: std::ops::Range<usize>) -> String {
    let dots = ".".repeat(200);
    lines.map(|line| format!("{:.199}\n", format!("request r{line} {dots}"))).collect()
}
