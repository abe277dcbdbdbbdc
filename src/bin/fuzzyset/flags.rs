//! Values that several commands take, checked as the arguments are parsed so that an error names
//! its flag.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use fuzzyset::{Layout, SegmentId};

/// A rate or a saturation.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub double: f64,
    /// What Java reads from the same text. Rounding `double` again could differ in the last bit.
    pub float: f32,
}

pub fn rate(text: &str) -> Result<Share, &'static str> {
    let rate = saturation(text).ok().filter(|rate| rate.double < 1.0);
    rate.ok_or("must be a number above 0 and below 1, such as 0.01 for 1%")
}

/// A share of the bits. Lucene takes 1 as a target; our own format refuses it later.
pub fn saturation(text: &str) -> Result<Share, &'static str> {
    match (text.parse(), text.parse()) {
        (Ok(double), Ok(float)) if double > 0.0 && double <= 1.0 => Ok(Share { double, float }),
        _ => Err("must be a number between 0 and 1, such as 0.4 for 40%"),
    }
}

pub fn bits_per_key(text: &str) -> Result<f64, &'static str> {
    let bits = text.parse().ok().filter(|bits| (1.0..=256.0).contains(bits));
    bits.ok_or("must be a number from 1 to 256, such as 10")
}

pub fn layout() -> impl TypedValueParser<Value = Layout> {
    PossibleValuesParser::new([
        PossibleValue::new("line").help("A Bloom filter in blocks of 512 bits: the fastest"),
        PossibleValue::new("page")
            .help("A Bloom filter in blocks of 4 KiB: smaller, above all at low rates"),
        PossibleValue::new("ribbon").help("The smallest by far; it cannot be merged or downsized"),
    ])
    .map(|name| match &*name.to_ascii_lowercase() {
        "page" => Layout::Page,
        "ribbon" => Layout::Ribbon,
        _ => Layout::Line,
    })
}

/// A number of keys, such as `5000` or `1e9`.
pub fn capacity(text: &str) -> Result<u64, &'static str> {
    match text.parse::<f64>() {
        Ok(keys) if keys >= 1.0 && keys.fract() == 0.0 => Ok(keys as u64),
        _ => Err("must be a whole number of keys, 1 or more, such as 5000 or 1e9"),
    }
}

/// Up to 32 hexadecimal digits, with or without a UUID's dashes.
pub fn segment_id(text: &str) -> Result<SegmentId, &'static str> {
    let digits = if text.len() == 36 { text.replace('-', "") } else { text.to_owned() };
    u128::from_str_radix(&digits, 16)
        .map(SegmentId::from)
        .map_err(|_| "must be a UUID, or up to 32 hexadecimal digits")
}
