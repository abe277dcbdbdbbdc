//! No damage to a filter makes any reader say NO to a key that was added, with no `verify` first.

use std::ops::Range;
use std::path::Path;

use fuzzyset::{
    Answer, CatalogBuilder, ErrorKind, HashBatch, Layout, OpenOptions, Options, Reader, Result,
};

use crate::faults::{Fault, MAX_UNMAPPED, Victim};
use crate::support::{
    HASHERS, Ranges, all_maybe, assert_error, built, filled, keys, open, written,
};

struct Trial<'a> {
    sound: Reader<'a>,
    /// The keys that were added, then a few others.
    hashes: HashBatch,
    answers: Vec<Answer>,
    path: &'a Path,
}

impl Trial<'_> {
    fn page_of(&self, hash: fuzzyset::KeyHash) -> u64 {
        self.sound.header().request(hash).unwrap().index
    }

    /// The sound filter's answers, but MAYBE on each damaged page.
    fn expected(&self, fault: &Fault) -> Vec<Answer> {
        let answer = |(hash, &answer)| {
            if fault.pages.contains(&self.page_of(hash)) { Answer::Maybe } else { answer }
        };
        self.hashes.iter().zip(&self.answers).map(answer).collect()
    }

    fn check_reader<'a>(&self, fault: &Fault, way: &str, open: impl Fn() -> Result<Reader<'a>>) {
        let name = format!("{}, {way}", fault.name);
        let names_file =
            |error: &fuzzyset::Error| error.path() == way.contains("file").then_some(self.path);
        let (single, batch) = match open() {
            Ok(reader) => (reader, open().unwrap()),
            Err(error) => {
                let refused = matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::NotAFilter);
                return assert!(refused && names_file(&error), "{name}: {error}");
            }
        };
        let expected = self.expected(fault);
        let one_by_one = || self.hashes.iter().map(|hash| single.contains_hash(hash));
        assert!(one_by_one().eq(expected.clone()), "{name}");
        assert_eq!(batch.contains_hashes(&self.hashes), expected, "{name}");
        let touched = self.hashes.iter().map(|hash| self.page_of(hash)).collect();
        let met = &fault.pages & &touched;
        assert_eq!(single.is_damaged(), !met.is_empty(), "{name}");
        assert!(single.damage().pages == met && batch.damage().pages == met, "{name}");

        let error = single.verify().expect_err(&name);
        let named = fault.pages.first().map_or("section".to_owned(), |page| format!(" {page}"));
        let corrupt = error.kind() == ErrorKind::Corrupt;
        let is_named = corrupt && names_file(&error) && error.to_string().contains(&named);
        assert!(is_named, "{name}: {error}");
        assert_eq!(single.damage().pages, fault.pages, "{name}");
        // Neither a failed verify nor having seen every page may switch the checks off.
        assert_eq!(single.contains_hashes(&self.hashes), expected, "{name}");
        assert!(way.contains("range") || one_by_one().eq(expected), "{name}");
    }

    /// Reads pages without knowing the file's length, as a reader of an object store may.
    fn check_pages(&self, fault: &Fault) {
        let Ok(header) = OpenOptions::new().parse_header(&fault.bytes, None) else { return };
        let clip = |offset: u64| fault.bytes.len().min(offset as usize);
        let fetch = |range: Range<u64>| &fault.bytes[clip(range.start)..clip(range.end)];
        for (hash, expected) in self.hashes.iter().zip(self.expected(fault)) {
            let request = header.request(hash).unwrap();
            let page =
                header.check_page(request.index, fetch(request.bytes), fetch(request.checksum));
            assert_eq!(page.is_err(), fault.pages.contains(&request.index), "{}", fault.name);
            let answer = page.map_or(Answer::Maybe, |page| page.contains_hash(&header, hash));
            assert_eq!(answer, expected, "{}", fault.name);
        }
    }

    fn check(&self, fault: &Fault) {
        // A new file each time: some file systems sync one that is truncated and written again.
        std::fs::write(self.path, &fault.bytes).unwrap();
        let options = OpenOptions::new();
        self.check_reader(fault, "file", || options.open(self.path));
        self.check_reader(fault, "file by ranges", || options.open_unmapped(self.path));
        self.check_reader(fault, "bytes", || options.open_bytes(&fault.bytes));
        self.check_reader(fault, "ranges", || options.open_ranges(Ranges(&fault.bytes)));
        self.check_pages(fault);
        assert_eq!(options.open_copied(self.path).expect_err(&fault.name).path(), Some(self.path));
        std::fs::remove_file(self.path).unwrap();

        let Ok(reader) = options.open_bytes(&fault.bytes) else { return };
        let refusal = reader.to_set().expect_err(&fault.name).kind();
        assert!(refusal == ErrorKind::Corrupt || reader.header().layout() == Layout::Ribbon);
        let is_refused = reader.stats().is_err() && CatalogBuilder::new().add(&reader).is_err();
        assert!(is_refused, "{}", fault.name);
        if let Ok(sketch) = reader.sketch() {
            assert_eq!(sketch, self.sound.sketch().unwrap(), "{}", fault.name);
        }
    }
}

fn try_every_fault(title: &str, options: Options, blocks: u64, count: u64, stride: usize) -> usize {
    let files = [0, 1000].map(|first| written(&filled(&options, blocks, first..first + count)));
    try_faults_in(title, files, count, stride)
}

/// A ribbon's size depends on its keys, so this looks for other keys that give the same size.
fn try_every_fault_in_a_ribbon(title: &str, options: Options, count: u64, stride: usize) -> usize {
    let options = options.layout(Layout::Ribbon);
    let sound = built(&options, 0..count);
    let words = |file: &[u8]| open(file).header().word_count();
    let mut others = (1..500).map(|round| built(&options, round * count..(round + 1) * count));
    let other = others.find(|other| words(other) == words(&sound) && other.len() >= sound.len());
    let other = other.expect("no other keys give this size");
    try_faults_in(title, [sound, other], count.min(60), stride)
}

/// `sound` holds `keys(0..count)`, and `other` has its shape.
fn try_faults_in(title: &str, [sound, other]: [Vec<u8>; 2], count: u64, stride: usize) -> usize {
    let directory = tempfile::tempdir().unwrap();
    let hashes = open(&sound).hasher().hash_all(keys(0..count).chain(keys(1 << 40..(1 << 40) + 4)));
    let answers = open(&sound).contains_hashes(&hashes);
    assert!(all_maybe(&answers[..count as usize]) && !all_maybe(&answers));
    let trial =
        Trial { sound: open(&sound), hashes, answers, path: &directory.path().join("filter.fzs") };
    Victim { sound: &sound, other: &other, stride }.each_fault(title, |fault| trial.check(fault));
    sound.len()
}

#[test]
fn a_small_filter_survives_every_flip_and_cut() {
    try_every_fault("small filter", Options::new().sketch(true), 3, 12, 1);
}

#[test]
fn a_page_filter_survives_every_fault() {
    let options = Options::new().layout(Layout::Page).hasher(HASHERS[1]).hash_count(20);
    try_every_fault("page filter", options, 3, 12, 101);
}

#[test]
fn a_mapped_filter_survives_every_fault() {
    let options = Options::new().hash_count(4);
    assert!(try_every_fault("mapped filter", options, 1080, 60, 1009) > MAX_UNMAPPED);
}

#[test]
fn a_small_ribbon_survives_every_flip_and_cut() {
    try_every_fault_in_a_ribbon("small ribbon", Options::new().sketch(true), 12, 1);
}

#[test]
fn a_mapped_ribbon_survives_every_fault() {
    let options = Options::new().bits_per_key(30.0).hasher(HASHERS[1]);
    assert!(try_every_fault_in_a_ribbon("mapped ribbon", options, 18_000, 1009) > MAX_UNMAPPED);
}

/// A lookup in page 0 then reads only the other filter's bytes, so only the segment id reveals it.
#[test]
fn a_foreign_first_page_with_its_header_and_seal_fails_the_demand_for_a_segment_id() {
    let [mut mixed, other] =
        [1, 2].map(|id| written(&filled(&Options::new().segment_id(id.into()), 200, 0..id as u64)));
    let request = keys(0..100)
        .filter_map(|key| open(&other).header().request(HASHERS[0].hash(key)))
        .find(|request| request.index == 0);
    let checksum = request.unwrap().checksum;
    for part in [0..4096, checksum.start as usize..checksum.end as usize] {
        mixed[part.clone()].copy_from_slice(&other[part]);
    }
    assert_error(open(&mixed).verify(), ErrorKind::Corrupt, "pages 1, 2, 3");
    let opened = OpenOptions::new().segment_id(1.into()).open_bytes(&mixed);
    assert_error(opened, ErrorKind::WrongSegment, "segment");
}

#[test]
fn a_verify_that_finds_a_passed_page_changed_ends_every_no() {
    use std::io::{Seek, SeekFrom, Write};

    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&written(&filled(&Options::new(), 2000, 0..60_000))).unwrap();
    let reader = Reader::open(file.path()).unwrap();
    reader.verify().unwrap();
    assert!(keys(0..60_000).all(|key| reader.contains(key).is_maybe()));

    file.seek(SeekFrom::Start(2 * 4096)).unwrap();
    file.write_all(&[0; 4096]).unwrap();
    assert_error(reader.verify(), ErrorKind::Corrupt, "page 2 is damaged");
    assert!(reader.damage().everywhere);
    assert!(keys(0..60_000).all(|key| reader.contains(key).is_maybe()));
    assert!(all_maybe(&reader.contains_keys(keys(0..60_000))));
}

#[test]
fn a_verify_that_finds_sound_pages_in_a_damaged_whole_ends_every_no() {
    let file = include_bytes!("../../testdata/golden/v1/invalid/content-checksum-wrong.fzs");
    for reader in [open(file), OpenOptions::new().open_ranges(Ranges(file)).unwrap()] {
        assert!(keys(0..100).any(|key| reader.contains(key).is_no()));
        assert_error(reader.verify(), ErrorKind::Corrupt, "the content is damaged");
        assert!(!reader.damage().is_empty() && reader.is_damaged());
        assert!(keys(0..100).all(|key| reader.contains(key).is_maybe()));
        assert!(all_maybe(&reader.contains_keys(keys(0..100))));
    }
}
