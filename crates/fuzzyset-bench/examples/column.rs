//! The library's side of the Python benchmark: `column FILTER KEYS` asks the filter for the lines of
//! a file, as a column in memory, once for each line of stdin. It prints the seconds and the MAYBEs.

use std::time::Instant;

use anyhow::{Result, bail};
use fuzzyset::Reader;

fn main() -> Result<()> {
    let [_, filter, keys] = &Vec::from_iter(std::env::args())[..] else {
        bail!("usage: column FILTER KEYS")
    };
    let (filter, mut bytes, mut offsets) = (Reader::open(filter)?, Vec::new(), vec![0]);
    for key in std::fs::read_to_string(keys)?.lines() {
        bytes.extend_from_slice(key.as_bytes());
        offsets.push(u32::try_from(bytes.len())?);
    }
    for _ in std::io::stdin().lines() {
        let start = Instant::now();
        let keys = offsets.windows(2).map(|ends| &bytes[ends[0] as usize..ends[1] as usize]);
        let answers = filter.contains_keys(keys);
        let seconds = start.elapsed().as_secs_f64();
        println!("{seconds} {}", answers.iter().filter(|answer| answer.is_maybe()).count());
    }
    Ok(())
}
