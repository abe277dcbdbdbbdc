//! Charts space against the time for pre-hashed keys, with a row of panels for each size.

use std::path::Path;

use anyhow::{Context, Result};
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::filters::Results;
use crate::ours;
use crate::report::grouped;
use crate::workload::{Input, Work};

const NAMES: [&str; 10] = [
    "line",
    "ribbon",
    "page",
    "rocksdb",
    "rocksdb-ribbon",
    "pleat",
    "xorf",
    "sbbf-rs",
    "fastbloom",
    "parquet",
];
const WORKS: [(&str, Work); 3] =
    [("Single lookup", Work::Single), ("Batch lookup", Work::Batch), ("Build", Work::Build)];
const FONT: (&str, u32) = ("sans-serif", 15);

pub fn draw(sizes: &[Results], path: &Path) -> Result<()> {
    let root = SVGBackend::new(path, (1140, 36 + 320 * sizes.len() as u32)).into_drawing_area();
    root.fill(&WHITE)?;
    let title = "Space against time, pre-hashed; lookups are of absent keys. Lower left is better, and fuzzyset is blue.";
    let panels = root.titled(title, ("sans-serif", 19))?.split_evenly((sizes.len(), WORKS.len()));
    let cases = sizes.iter().flat_map(|results| WORKS.map(|work| (results, work)));
    for (panel, (results, (title, work))) in panels.iter().zip(cases) {
        let point = |name| {
            let size = results.over_the_bound(name, Input::Hashes)?;
            Some((name, size, results.nanos(name, work, Input::Hashes)?))
        };
        let title = format!("{title}, {} keys", grouped(results.keys));
        scatter(&root, panel, &title, NAMES.into_iter().filter_map(point).collect())?;
    }
    root.present().with_context(|| format!("cannot write {}", path.display()))
}

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// Each point is a name, a size as a multiple of the theoretical minimum, and a time.
fn scatter(
    root: &Area,
    panel: &Area,
    title: &str,
    mut points: Vec<(&str, f64, f64)>,
) -> Result<()> {
    points.sort_by(|a, b| a.2.total_cmp(&b.2));
    let Some(&(.., slowest)) = points.last() else { return Ok(()) };
    let mut chart = ChartBuilder::on(panel)
        .caption(title, ("sans-serif", 18))
        .margin(8)
        .x_label_area_size(38)
        .y_label_area_size(46)
        .build_cartesian_2d(1.0..1.8, 0.0..slowest * 1.12)?;
    (chart.configure_mesh().max_light_lines(0).bold_line_style(RGBColor(230, 232, 235)))
        .x_labels(5)
        .y_labels(6)
        .y_label_formatter(&|nanos| nanos.to_string())
        .label_style(FONT)
        .x_desc("Size over log2(1 / rate) bits a key")
        .y_desc("Nanoseconds a key")
        .draw()?;
    let mut labels: Vec<(i32, i32)> = Vec::new();
    for (name, size, nanos) in points {
        let colour = if ours::has(name) { RGBColor(0, 102, 204) } else { RGBColor(110, 116, 124) };
        let (x, mut y) = chart.backend_coord(&(size, nanos));
        root.draw(&Circle::new((x, y), 4, colour.filled()))?;
        // A label that would cover another goes above it.
        while labels
            .iter()
            .any(|&(other_x, other_y)| (x - other_x).abs() < 56 && (y - other_y).abs() < 12)
        {
            y -= 1;
        }
        labels.push((x, y));
        root.draw_text(name, &TextStyle::from(FONT).color(&colour), (x + 7, y - 6))?;
    }
    Ok(())
}
