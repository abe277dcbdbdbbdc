//! Ties a filter to one state of one file.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_128;

const STAMP_LEN: usize = 12;

/// Twice the slowest Linux timer tick, and more than exFAT's step of 10 ms on top of one.
const FINE_TICK: Duration = Duration::from_millis(25);

/// Times without a fraction come from a file system that counts seconds, or on FAT pairs of them.
const COARSE_TICK: Duration = Duration::from_millis(2025);

/// How far a file server's clock may be behind ours.
const MAX_CLOCK_SKEW_SECONDS: i64 = 3600;

/// A hash of a file's name, size, modification time, change time and inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp([u8; STAMP_LEN]);

impl Stamp {
    pub fn of(name: &Path, file: &Metadata) -> Self {
        let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
        Self::from_parts(name, file.size(), times, file.ino())
    }

    fn from_parts(name: &Path, size: u64, times: [i64; 4], inode: u64) -> Self {
        let name = name.as_os_str().as_encoded_bytes();
        let mut bytes = Vec::with_capacity(48 + name.len());
        bytes.extend(size.to_le_bytes());
        bytes.extend(times.map(i64::to_le_bytes).as_flattened());
        bytes.extend(inode.to_le_bytes());
        bytes.extend(name);
        Self::in_id(&xxh3_128(&bytes).to_le_bytes())
    }

    /// The stamp in a filter's segment id.
    pub fn in_id(id: &[u8; 16]) -> Self {
        Self(std::array::from_fn(|at| id[at]))
    }

    /// A filter's segment id: the stamp, then the rate that was asked for.
    pub fn id(self, fpp: f64) -> [u8; 16] {
        let mut id = [0; 16];
        id[..STAMP_LEN].copy_from_slice(&self.0);
        id[STAMP_LEN..].copy_from_slice(&(fpp as f32).to_le_bytes());
        id
    }
}

/// The rate in a filter's segment id.
pub fn fpp_in_id(id: &[u8; 16]) -> f64 {
    f32::from_le_bytes(std::array::from_fn(|at| id[STAMP_LEN + at])).into()
}

/// How long after `file` was seen a change is sure to alter its stamp. Within the clock tick of
/// its last change, another one would leave its times as they are.
pub fn settling_time(file: &Metadata) -> Duration {
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() as i64);
    tick(now.saturating_sub(file.ctime()), file.ctime_nsec())
}

fn tick(age_seconds: i64, nanoseconds: i64) -> Duration {
    match (age_seconds > MAX_CLOCK_SKEW_SECONDS, nanoseconds) {
        (true, _) => Duration::ZERO,
        (false, 0) => COARSE_TICK,
        (false, _) => FINE_TICK,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_a_files_state_is_in_its_stamp() {
        let stamp =
            |name, size, times, inode| Stamp::from_parts(Path::new(name), size, times, inode);
        let stamps = [
            stamp("a", 1, [2, 3, 4, 5], 6),
            stamp("b", 1, [2, 3, 4, 5], 6),
            stamp("a", 0, [2, 3, 4, 5], 6),
            stamp("a", 1, [0, 3, 4, 5], 6),
            stamp("a", 1, [2, 0, 4, 5], 6),
            stamp("a", 1, [2, 3, 0, 5], 6),
            stamp("a", 1, [2, 3, 4, 0], 6),
            stamp("a", 1, [2, 3, 4, 5], 0),
        ];
        assert_eq!(std::collections::HashSet::from(stamps).len(), stamps.len());
        let golden = include_str!("../../../../testdata/golden/v1/index/segment-id.txt");
        assert_eq!(Some(&*hex::encode(stamps[0].id(0.001))), golden.lines().last());
    }

    #[test]
    fn only_a_long_settled_file_is_read_without_waiting() {
        assert!(tick(0, 7) >= Duration::from_millis(20));
        assert!(tick(1, 0) > Duration::from_secs(2));
        assert!(tick(-86_400, 7) >= Duration::from_millis(20));
        assert_eq!(tick(86_400, 0), Duration::ZERO);
    }
}
