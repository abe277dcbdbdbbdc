//! Chooses the size, the rate and the closing time of a state's next filter.

use super::manifest::{MAX_CAPACITY, Manifest, ManifestEntry};
use crate::bloom::Plan;
use crate::error::Result;
use crate::format::Layout;
use crate::options::Options;

/// How much larger a filter is than the full one before it. A new key is looked up in every
/// filter, so a larger factor is faster, and leaves more memory unused.
const GROWTH: u64 = 3;

/// The share of the state's unspent rate that a new filter gets. The shares never add up to the
/// whole rate, and the share of an expired filter becomes free again.
const SHARE: f64 = 0.25;

/// How many periods an expiry window has. A key outlives the window by up to one of them.
const PERIODS: u64 = 4;

/// The factor by which chance can push a set's rate over its target, at full capacity.
const LUCK: f64 = 1.1;

/// Below this rate, `line` takes about twice the memory of `page`.
const MIN_LINE_FPP: f64 = 1e-9;

/// The lowest rate that a set can be sized for.
const MIN_SET_FPP: f64 = 1e-12;

/// Plans the next filter. The last filter of `manifest`, if there is one, must be full or closed.
pub(super) fn next_filter(manifest: &Manifest, now: u64) -> Result<ManifestEntry> {
    let Manifest { settings, entries, .. } = manifest;
    let (capacity, closes) = match (entries.last(), settings.expire) {
        (Some(full), _) if now < full.closes => (full.capacity * GROWTH, full.closes),
        (_, Some(window)) => {
            let busiest = busiest_period(entries);
            // Half as much again, so that a period that is a little busier still fits one filter.
            (busiest + busiest / 2, now + window / PERIODS)
        }
        (_, None) => (0, u64::MAX),
    };
    let capacity = capacity.clamp(settings.capacity, MAX_CAPACITY);
    let fpp = (settings.fpp - entries.iter().map(|entry| entry.fpp).sum::<f64>()) * SHARE;

    let target = fpp / LUCK;
    let layout = if target < MIN_LINE_FPP { Layout::Page } else { Layout::Line };
    let plan = Plan::of(&Options::new().fpp(target.max(MIN_SET_FPP)).layout(layout))?;
    // With 32 bits a key, the rate falls much faster than the fourth power of the load.
    let spare = (MIN_SET_FPP / target).max(1.0).sqrt().sqrt();
    let blocks = plan.model.blocks_for_capacity((capacity as f64 * spare) as u64, plan.target);
    Ok(ManifestEntry {
        number: manifest.next_number,
        shape: plan.shape(blocks)?,
        capacity,
        keys: 0,
        fpp,
        closes,
        file: None,
        logged: 0,
        log_crc: 0,
    })
}

fn busiest_period(entries: &[ManifestEntry]) -> u64 {
    let periods = entries.chunk_by(|a, b| a.closes == b.closes);
    periods.map(|period| period.iter().map(|entry| entry.keys).sum()).max().unwrap_or(0)
}
