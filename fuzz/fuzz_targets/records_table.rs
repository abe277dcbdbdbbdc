//! Any bytes as a table, and as the cells of a table that the csv crate writes.
#![no_main]

use fuzzyset_fuzz::keys::{Format, records};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    records(data, [Format::Csv, Format::Tsv][data.len() / 3 % 2], Some("id"));

    let Ok(text) = str::from_utf8(data) else { return };
    // The reader drops NULs and byte order marks from the start of a line.
    let text = text.replace(['\0', '\u{feff}'], "");
    let cells: Vec<_> = text.split('x').collect();
    let separator = b",;\t|"[data.len() % 4];
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
    writer.write_record(["before", "id", "after"]).unwrap();
    for (cell, neighbour) in cells.iter().zip(cells.iter().rev()) {
        writer.write_record([neighbour, cell, neighbour]).unwrap();
    }
    // A first row that names the field too is refused.
    let Some(found) = records(&writer.into_inner().unwrap(), Format::Csv, Some("id")) else {
        return assert!(text.to_lowercase().contains("id"));
    };
    let found = found.iter().flat_map(|(_, keys)| keys).map(|key| str::from_utf8(key).unwrap());
    assert_eq!(trimmed(found), trimmed(cells.iter().copied()));
});

fn trimmed<'a>(cells: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    cells.map(str::trim).filter(|cell| !cell.is_empty()).collect()
}
