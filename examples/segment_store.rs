//! A small key-value store of immutable segments that flushes, looks up and compacts with filters.
//!
//! `cargo run --example segment_store`
//!
//! Segment N is `N.json`, with its filter in `N.fuzzyset`. A newer segment overrides an older one,
//! and `null` deletes a key.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

use fuzzyset::{Builder, KeySchema, OpenOptions, Options, SegmentSet};

/// A key's bytes are its UTF-8. Any other rule, such as folding case, would need another number.
const KEY_SCHEMA: KeySchema = KeySchema(1);

type Rows = BTreeMap<String, Option<String>>;

struct Store {
    dir: PathBuf,
    unflushed: Rows,
    /// By number, so oldest first. The newest is never removed, so no number is used twice.
    segments: SegmentSet<'static, u128>,
    segments_read: usize,
}

impl Store {
    fn open(dir: impl Into<PathBuf>) -> io::Result<Self> {
        let mut store = Self {
            dir: dir.into(),
            unflushed: Rows::new(),
            segments: SegmentSet::new(),
            segments_read: 0,
        };
        for entry in fs::read_dir(&store.dir)? {
            let name = entry?.file_name();
            let number = name.to_str().and_then(|name| name.strip_suffix(".json")?.parse().ok());
            if let Some(segment) = number {
                store.attach(segment);
            }
        }
        Ok(store)
    }

    fn path(&self, segment: u128, extension: &str) -> PathBuf {
        self.dir.join(format!("{segment}.{extension}"))
    }

    /// A segment whose filter will not open is still a member of the set, and is always read.
    fn attach(&mut self, segment: u128) {
        let demand = OpenOptions::new().segment_id(segment.into()).key_schema(KEY_SCHEMA);
        let filter = demand.open(self.path(segment, "fuzzyset"));
        self.segments.insert(segment, filter.inspect_err(|error| eprintln!("{error}")).ok());
    }

    fn read(&self, segment: u128) -> io::Result<Rows> {
        Ok(serde_json::from_slice(&fs::read(self.path(segment, "json"))?)?)
    }

    fn write(&mut self, rows: &Rows) -> io::Result<()> {
        let segment = self.segments.iter().last().map_or(1, |(newest, _)| newest + 1);
        let options = Options::new().segment_id(segment.into()).key_schema(KEY_SCHEMA);

        // Deleted keys go in too: skipping their segment would bring an older value back. The
        // filter is published first, replacing any that a crash left under this number.
        let mut builder = Builder::new(&options)?;
        builder.add_keys(rows.keys());
        builder.flush_to_path(self.path(segment, "fuzzyset"))?;

        let json = serde_json::to_vec(rows)?;
        fuzzyset::fs::publish(self.path(segment, "json"), |out| Ok(out.write_all(&json)?))?;
        self.attach(segment);
        Ok(())
    }

    fn set(&mut self, key: &str, value: Option<&str>) {
        self.unflushed.insert(key.to_owned(), value.map(str::to_owned));
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write(&self.unflushed.clone())?;
        self.unflushed.clear();
        Ok(())
    }

    fn get(&mut self, key: &str) -> io::Result<Option<String>> {
        if let Some(value) = self.unflushed.get(key) {
            return Ok(value.clone());
        }
        for &segment in self.segments.candidates(key).into_iter().rev() {
            self.segments_read += 1;
            if let Some(value) = self.read(segment)?.remove(key) {
                return Ok(value);
            }
        }
        Ok(None)
    }

    /// Merges all segments into one. Its filter is built from the keys that remain: a union of
    /// the old filters would remember deleted keys, and be overfull.
    fn compact(&mut self) -> io::Result<()> {
        let old: Vec<u128> = self.segments.iter().map(|(&segment, _)| segment).collect();
        let mut rows = Rows::new();
        for &segment in &old {
            rows.extend(self.read(segment)?);
        }
        rows.retain(|_, value| value.is_some());
        self.write(&rows)?;

        // Oldest first, so that no deletion goes before the value that it hides.
        for segment in old {
            self.segments.remove(&segment);
            fs::remove_file(self.path(segment, "json"))?;
            // A filter that is missing, or left behind, does no harm.
            let _ = fs::remove_file(self.path(segment, "fuzzyset"));
        }
        Ok(())
    }
}

fn report(stage: &str, store: &mut Store) -> io::Result<()> {
    println!("{stage}");
    let keys = [("order-7", Some("shipped")), ("order-8", None), ("order-4321", Some("placed"))];
    for (key, expected) in keys.into_iter().chain([("order-99999", None)]) {
        store.segments_read = 0;
        let value = store.get(key)?;
        assert_eq!(value.as_deref(), expected);
        let (read, all) = (store.segments_read, store.segments.len());
        println!("  {key}: {value:?}, from {read} of {all} segments");
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let dir = tempfile::tempdir()?;
    let mut store = Store::open(dir.path())?;
    for batch in 0..10 {
        for n in (batch..10_000).step_by(10) {
            store.set(&format!("order-{n}"), Some("placed"));
        }
        store.flush()?;
    }
    store.set("order-7", Some("shipped"));
    store.set("order-8", None);
    store.flush()?;
    report("After eleven flushes", &mut store)?;

    drop(store);
    fs::write(dir.path().join("11.fuzzyset"), "not a filter")?;
    let mut store = Store::open(dir.path())?;
    report("Reopened, with the newest filter destroyed", &mut store)?;

    store.compact()?;
    report("After compaction", &mut store)
}
