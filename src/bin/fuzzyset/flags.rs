//! Values that several commands take, checked as the arguments are parsed so that an error names
//! its flag.

use std::str::FromStr;

use fuzzyset::SegmentId;

/// A rate or a saturation: above 0 and below 1.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub double: f64,
    /// What Java reads from the same text. Rounding `double` again could differ in the last bit.
    pub float: f32,
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text.parse(), text.parse()) {
            (Ok(double), Ok(float)) if double > 0.0 && double < 1.0 => Ok(Self { double, float }),
            _ => Err("must be a number above 0 and below 1, such as 0.01 for 1%"),
        }
    }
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
