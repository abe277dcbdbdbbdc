//! Estimates the size of a filter that has not been built.

use fuzzyset::Options;

/// A linear estimate of a filter's size from its number of keys. SlateDB asks for an estimate at
/// every write, which is too often to run the sizing model.
#[derive(Debug)]
pub struct SizeLine {
    empty: f64,
    per_key: f64,
}

impl SizeLine {
    pub fn of(options: &Options) -> Self {
        const MANY: u64 = 1 << 20;
        // A filter past the size limit is stored as no bytes.
        let [empty, full] = [0, MANY].map(|keys| options.file_len_for(keys).unwrap_or(0) as f64);
        Self { empty, per_key: (full - empty).max(0.0) / MANY as f64 }
    }

    pub fn estimate(&self, keys: usize) -> usize {
        (self.empty + self.per_key * keys as f64) as usize
    }
}
