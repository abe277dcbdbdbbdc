//! A file's version, and when it can be trusted to show a change.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::storage::{Version, version_of};

/// Twice the slowest Linux timer tick, and more than exFAT's step of 10 ms on top of one.
const FINE_TICK: Duration = Duration::from_millis(25);

/// Times without a fraction come from a file system that counts seconds, or on FAT pairs of them.
const COARSE_TICK: Duration = Duration::from_millis(2025);

/// How far a file server's clock may be behind ours.
const MAX_CLOCK_SKEW_SECONDS: i64 = 3600;

/// A hash of a file's size, modification time, change time and inode.
pub(super) fn of(file: &Metadata) -> Version {
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    hash(file.size(), times, file.ino())
}

fn hash(size: u64, [a, b, c, d]: [i64; 4], inode: u64) -> Version {
    let fields = [size as i64, a, b, c, d, inode as i64].map(i64::to_le_bytes);
    version_of(fields.as_flattened())
}

/// How long to wait until any change to `file` is sure to alter its version. A second change within
/// the same clock tick would leave the file's times unchanged.
pub(super) fn settling_time(file: &Metadata) -> Duration {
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

/// Whether `file` changed so lately that it could change again and keep its times.
pub(super) fn has_just_changed(file: &Metadata) -> bool {
    let changed = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    now.abs_diff(changed) < settling_time(file)
}

/// Whether different contents can have the same version on the file system of `path`. Files on such
/// a file system get no index.
#[cfg(target_os = "linux")]
pub(super) fn can_repeat_at(path: &Path, file: &Metadata) -> bool {
    let Ok(system) = rustix::fs::statfs(path) else { return false };
    let read_only = system.f_flags as u64 & rustix::fs::StatVfsMountFlags::RDONLY.bits() != 0;
    can_repeat(system.f_type as u32, read_only || system.f_blocks == 0, file.ctime_nsec())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn can_repeat_at(path: &Path, file: &Metadata) -> bool {
    let flags = rustix::fs::statvfs(path).map(|system| system.f_flag);
    let read_only = flags.is_ok_and(|is| is.contains(rustix::fs::StatVfsMountFlags::RDONLY));
    can_repeat(0, read_only, file.ctime_nsec())
}

/// An image's maker chooses its times and inodes, so two images that are mounted in turn at one
/// path often have the same. A read-only or overlay file system with whole-second times may be
/// showing an image. `magic` is the file system's number in `linux/magic.h`.
fn can_repeat(magic: u32, read_only: bool, nanoseconds: i64) -> bool {
    /// squashfs, EROFS, ISO 9660, UDF, cramfs and romfs.
    const IMAGES: [u32; 6] = [0x7371_7368, 0xe0f5_e1e2, 0x9660, 0x1501_3346, 0x28cd_3d45, 0x7275];
    /// FAT and exFAT store no change time, so a program can put back every time of a file.
    const WITHOUT_CHANGE_TIME: [u32; 2] = [0x4d44, 0x2011_bab0];
    const OVERLAY: u32 = 0x794c_7630;
    IMAGES.contains(&magic)
        || WITHOUT_CHANGE_TIME.contains(&magic)
        || nanoseconds == 0 && (read_only || magic == OVERLAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_a_files_state_is_in_its_version() {
        let changed = |at| std::array::from_fn::<_, 6, _>(|field| i64::from(field == at));
        let versions = (0..=6)
            .map(changed)
            .map(|[size, a, b, c, d, inode]| hash(size as u64, [a, b, c, d], inode as u64));
        assert_eq!(versions.collect::<std::collections::HashSet<_>>().len(), 7);
    }

    #[test]
    fn only_a_long_settled_file_is_read_without_waiting() {
        assert!(tick(0, 7) >= Duration::from_millis(20));
        assert!(tick(1, 0) > Duration::from_secs(2));
        assert!(tick(-86_400, 7) >= Duration::from_millis(20));
        assert_eq!(tick(86_400, 0), Duration::ZERO);
    }

    #[test]
    fn images_are_told_from_disks() {
        let (squashfs, ext4, fuse) = (0x7371_7368, 0xef53, 0x6573_5546);
        let (fat, overlay) = (0x4d44, 0x794c_7630);
        assert!(can_repeat(squashfs, true, 5) && can_repeat(fat, false, 0));
        assert!(can_repeat(fuse, true, 0) && can_repeat(overlay, false, 0));
        assert!(!can_repeat(fuse, false, 0) && !can_repeat(ext4, true, 5));
    }
}
