//! Bars for the pre-hashed times: a row of panels for each size.

use std::path::Path;

use anyhow::{Context, Result};
use plotters::prelude::*;

use crate::filters::{BATCH, Results, SINGLE};
use crate::report::{figure, grouped};
use crate::workload::{Input, Work};

const NAMES: [&str; 6] = ["fuzzyset", "rocksdb", "sbbf-rs", "fastbloom", "parquet", "floor"];
const WORKS: [(&str, Work); 3] =
    [("Single lookup", SINGLE), ("Batch lookup", BATCH), ("Build", Work::Build)];

pub fn draw(sizes: &[Results], path: &Path) -> Result<()> {
    let root = SVGBackend::new(path, (960, 36 + 190 * sizes.len() as u32)).into_drawing_area();
    root.fill(&WHITE)?;
    let title = "Nanoseconds a key, pre-hashed, at 10 bits a key; lookups are of absent keys. Shorter is better.";
    let panels = root.titled(title, ("sans-serif", 19))?.split_evenly((sizes.len(), WORKS.len()));
    let cases = sizes.iter().flat_map(|results| WORKS.map(|work| (results, work)));
    for (panel, (results, (title, work))) in panels.iter().zip(cases) {
        let text = |text: &str, size: u32, x, y| {
            panel.draw_text(text, &("sans-serif", size).into(), (x, y))
        };
        text(&format!("{title}, {} keys", grouped(results.keys)), 18, 12, 18)?;
        let time = |name| Some((name, results.nanos(name, work, Input::Hashes)?));
        let bars: Vec<_> = NAMES.into_iter().filter_map(time).collect();
        let longest = bars.iter().map(|&(_, nanos)| nanos).fold(0.0, f64::max);
        for ((name, nanos), y) in bars.into_iter().zip((46..).step_by(26)) {
            let end = 84 + (nanos / longest * 185.0) as i32;
            let colour =
                if name == "fuzzyset" { RGBColor(0, 102, 204) } else { RGBColor(170, 176, 184) };
            panel.draw(&Rectangle::new([(84, y), (end, y + 18)], colour.filled()))?;
            text(name, 15, 12, y + 4)?;
            text(&figure(nanos), 15, end + 6, y + 4)?;
        }
    }
    root.present().with_context(|| format!("cannot write {}", path.display()))
}
