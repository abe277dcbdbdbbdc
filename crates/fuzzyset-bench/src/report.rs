//! Medians, tables and the verdict on each target.

use std::fmt;

use anyhow::Result;
use comfy_table::{Table, presets};
use serde::Serialize;

/// Repeated measurements of one thing. There is at least one by the time that it is read.
#[derive(Clone, Debug, Default)]
pub struct Series(Vec<f64>);

impl Series {
    pub fn push(&mut self, value: f64) {
        self.0.push(value);
    }

    fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let place = (sorted.len() - 1) as f64 * share;
        let (low, high) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
        low + (high - low) * place.fract()
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// The median of each round's own ratio. A shared host changes speed from minute to minute,
    /// which cancels out between neighbouring measurements but not between two medians.
    pub fn over(&self, other: &Self) -> f64 {
        Self(self.0.iter().zip(&other.0).map(|(this, other)| this / other).collect()).median()
    }
}

impl fmt::Display for Series {
    /// Prints the median, and any spread as half the interquartile range divided by the median.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = self.0[..] {
            return f.write_str(&figure(only));
        }
        let spread = (self.quantile(0.75) - self.quantile(0.25)) / 2.0 / self.median();
        write!(f, "{} ±{:.0}%", figure(self.median()), spread * 100.0)
    }
}

/// A number to three significant digits, or to the unit if it is larger.
pub fn figure(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { 2.0 - value.abs().log10().floor() };
    format!("{value:.*}", decimals.max(0.0) as usize)
}

/// A count with commas between its thousands.
pub fn grouped(count: u64) -> String {
    if count < 1000 {
        count.to_string()
    } else {
        format!("{},{:03}", grouped(count / 1000), count % 1000)
    }
}

pub fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "bound", content = "target", rename_all = "snake_case")]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    Below(f64),
}

impl Target {
    fn is_met_by(self, ratio: f64) -> bool {
        match self {
            Self::AtLeast(target) => ratio >= target,
            Self::AtMost(target) => ratio <= target,
            Self::Below(target) => ratio < target,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(target) => write!(f, "≥ {target}"),
            Self::AtMost(target) => write!(f, "≤ {target}"),
            Self::Below(target) => write!(f, "< {target}"),
        }
    }
}

#[derive(Debug, Serialize)]
struct Comparison {
    name: String,
    ratio: f64,
    #[serde(flatten)]
    target: Target,
    met: bool,
}

/// Prints tables as they come, and the comparisons at the end.
pub struct Report {
    json: bool,
    comparisons: Vec<Comparison>,
}

impl Report {
    /// With `json`, stdout gets only the list of comparisons, and the tables go to stderr.
    pub fn new(json: bool) -> Self {
        Self { json, comparisons: Vec::new() }
    }

    pub fn table(&self, title: &str, header: &[&str], rows: Vec<Vec<String>>) {
        if rows.is_empty() {
            return;
        }
        let mut table = Table::new();
        table.load_style(presets::ASCII_MARKDOWN).set_header(header).add_rows(rows);
        if self.json { eprintln!("{title}\n\n{table}\n") } else { println!("{title}\n\n{table}\n") }
    }

    pub fn compare(&mut self, name: impl Into<String>, ratio: f64, target: Target) {
        let met = target.is_met_by(ratio);
        self.comparisons.push(Comparison { name: name.into(), ratio, target, met });
    }

    pub fn finish(self) -> Result<()> {
        let row = |Comparison { name, ratio, target, met }: &Comparison| {
            vec![
                name.clone(),
                figure(*ratio),
                target.to_string(),
                if *met { "yes" } else { "NO" }.into(),
            ]
        };
        let met = self.comparisons.iter().filter(|comparison| comparison.met).count();
        self.table(
            &format!("Targets: {met} of {} met", self.comparisons.len()),
            &["Comparison", "Ratio", "Target", "Met"],
            self.comparisons.iter().map(row).collect(),
        );
        if self.json {
            println!("{}", serde_json::to_string_pretty(&self.comparisons)?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_shows_its_median_and_spread() {
        let mut series = Series::default();
        [110.0, 900.0, 100.0, 1.0, 90.0].into_iter().for_each(|value| series.push(value));
        assert_eq!(series.to_string(), "100 ±10%");
    }

    #[test]
    fn a_ratio_pairs_the_rounds() {
        assert_eq!(Series(vec![2.0, 20.0, 20.0]).over(&Series(vec![1.0, 10.0, 1.0])), 2.0);
    }

    #[test]
    fn each_bound_is_judged_in_its_own_direction() {
        let verdicts =
            |target: Target| [1.0, 2.0, 3.0, f64::NAN].map(|ratio| target.is_met_by(ratio));
        assert_eq!(verdicts(Target::AtLeast(2.0)), [false, true, true, false]);
        assert_eq!(verdicts(Target::AtMost(2.0)), [true, true, false, false]);
        assert_eq!(verdicts(Target::Below(2.0)), [true, false, false, false]);
    }
}
