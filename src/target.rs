//! What a filter is sized for.

use crate::error::{Error, Result};

const MIN_FPP: f64 = 1e-12;

/// What a filter is sized for, or downsized to.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Target {
    /// At most this false-positive rate: at least 1e-12 and below 1.
    Fpp(f64),
    /// At most this share of the bits set: between 0 and 1.
    Saturation(f64),
    /// This many bits for each distinct key: from 1 to 256.
    BitsPerKey(f64),
}

impl Target {
    pub(crate) fn checked(self) -> Result<Self> {
        let (valid, rule, value) = match self {
            Self::Fpp(rate) => (
                (MIN_FPP..1.0).contains(&rate),
                "the false-positive rate must be at least 1e-12 and below 1",
                rate,
            ),
            Self::Saturation(share) => {
                (share > 0.0 && share < 1.0, "the saturation must be above 0 and below 1", share)
            }
            Self::BitsPerKey(bits) => {
                ((1.0..=256.0).contains(&bits), "the bits per key must be from 1 to 256", bits)
            }
        };
        if valid { Ok(self) } else { Err(Error::invalid(format!("{rule}, not {value:?}"))) }
    }
}
