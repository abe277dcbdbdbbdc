//! A small key-value store of immutable segments whose filters serve gets, multi-gets, prefix
//! scans and range scans.
//!
//! `cargo run --example segment_store`
//!
//! Segment N is `N.json`, with its filter in `N.fuzzyset` and its range filter in `N.fzr`. A newer
//! segment overrides an older one, and `null` deletes a key.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::{fs, io};

use fuzzyset::{
    Builder, KeySchema, Layout, MultiGet, OpenOptions, Options, Prefix, RangeFilter,
    RangeFilterBuilder, SegmentSet,
};

/// A key's bytes are its UTF-8. Any other rule, such as folding case, would need another number.
const KEY_SCHEMA: KeySchema = KeySchema(1);

/// Keys are `customer/order`, and a scan is for one customer.
const PREFIX: Prefix = Prefix::Through(b'/');

type Rows = BTreeMap<String, Option<String>>;

struct Store {
    dir: PathBuf,
    unflushed: Rows,
    /// Keyed by segment number, oldest first. The newest is never removed, so no number is reused.
    segments: SegmentSet<'static, u128>,
    range_filters: BTreeMap<u128, Option<RangeFilter<'static>>>,
    segments_read: Cell<usize>,
}

impl Store {
    fn open(dir: impl Into<PathBuf>) -> io::Result<Self> {
        let mut store = Self {
            dir: dir.into(),
            unflushed: Rows::new(),
            segments: SegmentSet::with_key_schema(KEY_SCHEMA),
            range_filters: BTreeMap::new(),
            segments_read: Cell::new(0),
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
        let demand = OpenOptions::new().segment_id(segment.into());
        let filter = demand.open(self.path(segment, "fuzzyset"));
        self.segments.insert(segment, filter.inspect_err(|error| eprintln!("{error}")).ok());
        let filter = demand.key_schema(KEY_SCHEMA).range_filter().open(self.path(segment, "fzr"));
        self.range_filters.insert(segment, filter.inspect_err(|error| eprintln!("{error}")).ok());
    }

    fn read(&self, segment: u128) -> io::Result<Rows> {
        self.segments_read.update(|count| count + 1);
        Ok(serde_json::from_slice(&fs::read(self.path(segment, "json"))?)?)
    }

    fn write(&mut self, rows: &Rows, layout: Layout) -> io::Result<()> {
        let segment = self.segments.iter().next_back().map_or(1, |(newest, _)| newest + 1);
        let options = Options::new().layout(layout).prefix(PREFIX);
        let options = options.segment_id(segment.into()).key_schema(KEY_SCHEMA);

        // Deleted keys go in too: skipping their segment would bring an older value back. The
        // filter is published first, replacing any that a crash left under this number.
        let mut builder = Builder::new(&options)?;
        builder.add_keys(rows.keys());
        builder.flush_to_path(self.path(segment, "fuzzyset"))?;
        let mut builder = RangeFilterBuilder::new(&options)?;
        rows.keys().try_for_each(|key| builder.add(key))?;
        builder.flush_to_path(self.path(segment, "fzr"))?;

        let json = serde_json::to_vec(rows)?;
        fuzzyset::fs::publish(self.path(segment, "json"), |out| Ok(out.write_all(&json)?))?;
        self.attach(segment);
        Ok(())
    }

    fn set(&mut self, key: &str, value: Option<&str>) {
        self.unflushed.insert(key.to_owned(), value.map(str::to_owned));
    }

    /// A fresh segment is short-lived and asked first, so it gets the fastest layout.
    fn flush(&mut self) -> io::Result<()> {
        self.write(&self.unflushed.clone(), Layout::Line)?;
        self.unflushed.clear();
        Ok(())
    }

    /// Newest first, and no filter is asked once the key is found.
    fn get(&self, key: &str) -> io::Result<Option<String>> {
        if let Some(value) = self.unflushed.get(key) {
            return Ok(value.clone());
        }
        for &segment in self.segments.lookup(key).rev() {
            if let Some(value) = self.read(segment)?.remove(key) {
                return Ok(value);
            }
        }
        Ok(None)
    }

    /// Reads each segment at most once. Reusing `pending` across calls saves allocations.
    fn multi_get(&self, keys: &[&str], pending: &mut MultiGet) -> io::Result<Vec<Option<String>>> {
        let mut values = vec![None; keys.len()];
        let mut find = |rows: &Rows, place: usize| {
            rows.get(keys[place]).map(|value| values[place].clone_from(value)).is_some()
        };
        pending.start(self.segments.hasher(), keys);
        pending.drop_found(|place| find(&self.unflushed, place));
        let mut candidates = self.segments.lookup_batch(pending);
        while let Some(&segment) = candidates.next_back() {
            let rows = self.read(segment)?;
            candidates.drop_found(|place| find(&rows, place));
        }
        Ok(values)
    }

    /// The live rows whose keys start with `start`. Oldest first, so that newer rows override.
    fn scan(&self, start: &str) -> io::Result<Rows> {
        let mut rows = Rows::new();
        for &segment in self.segments.lookup_prefix(start) {
            rows.extend(self.read(segment)?);
        }
        rows.extend(self.unflushed.clone());
        rows.retain(|key, value| key.starts_with(start) && value.is_some());
        Ok(rows)
    }

    /// The live rows whose keys lie in `range`.
    fn scan_range(&self, range: Range<&str>) -> io::Result<Rows> {
        let mut rows = Rows::new();
        for (&segment, filter) in &self.range_filters {
            if filter.as_ref().is_none_or(|filter| filter.contains_range(range.clone()).is_maybe())
            {
                rows.extend(self.read(segment)?);
            }
        }
        rows.extend(self.unflushed.clone());
        rows.retain(|key, value| range.contains(&key.as_str()) && value.is_some());
        Ok(rows)
    }

    /// Merges all segments into one, which is large and lasts, so it gets the smallest layout. Its
    /// filter is built from the keys that remain: a union would remember deleted ones.
    fn compact(&mut self) -> io::Result<()> {
        let old: Vec<u128> = self.segments.iter().map(|(&segment, _)| segment).collect();
        let mut rows = Rows::new();
        for &segment in &old {
            rows.extend(self.read(segment)?);
        }
        rows.retain(|_, value| value.is_some());
        self.write(&rows, Layout::Ribbon)?;

        // Removes the oldest first, so that a crash cannot bring back a deleted value.
        for segment in old {
            self.segments.remove(&segment);
            self.range_filters.remove(&segment);
            fs::remove_file(self.path(segment, "json"))?;
            // A filter that is missing, or left behind, does no harm.
            let _ = ["fuzzyset", "fzr"].map(|filter| fs::remove_file(self.path(segment, filter)));
        }
        Ok(())
    }
}

fn report(stage: &str, store: &Store) -> io::Result<()> {
    println!("{stage}");
    let show = |call: &str| {
        let (read, all) = (store.segments_read.take(), store.segments.len());
        println!("  {call} read {read} of {all} segments");
    };
    store.segments_read.take();
    let keys = ["c7/1", "c7/2", "c432/1", "c99999/1"];
    let expected = [Some("shipped"), None, Some("placed"), None].map(|it| it.map(String::from));
    for (key, expected) in keys.iter().zip(&expected) {
        assert_eq!(&store.get(key)?, expected);
        show(&format!("get {key}"));
    }
    assert_eq!(store.multi_get(&keys, &mut MultiGet::new())?, expected);
    show("multi-get of those four");
    for (start, rows) in [("c7/", 9), ("c432/", 10), ("c99999/", 0)] {
        assert_eq!(store.scan(start)?.len(), rows);
        show(&format!("scan {start}"));
    }
    for (range, rows) in [("c7/1".."c7/5", 3), ("c432/8".."c433/2", 4), ("c4320".."c433", 0)] {
        assert_eq!(store.scan_range(range.clone())?.len(), rows);
        show(&format!("scan {range:?}"));
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let dir = tempfile::tempdir()?;
    let mut store = Store::open(dir.path())?;
    for batch in 0..10 {
        for customer in (batch..1000).step_by(10) {
            (0..10).for_each(|order| store.set(&format!("c{customer}/{order}"), Some("placed")));
        }
        store.flush()?;
    }
    store.set("c7/1", Some("shipped"));
    store.set("c7/2", None);
    store.flush()?;
    report("After eleven flushes", &store)?;

    drop(store);
    fs::write(dir.path().join("11.fuzzyset"), "not a filter")?;
    let mut store = Store::open(dir.path())?;
    report("Reopened, with the newest filter destroyed", &store)?;

    store.compact()?;
    report("After compaction", &store)
}
