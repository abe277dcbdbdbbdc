//! Converts the keyword arguments that several calls share.

use fuzzyset::{Layout, SegmentId};
use pyo3::prelude::*;

use crate::errors::{Result, invalid};
use crate::keys::wrong_type;

pub fn layout_named(name: &str) -> Result<Layout> {
    named("layout", name, [Layout::Line, Layout::Page, Layout::Ribbon])
}

pub fn named<T: ToString, const N: usize>(what: &str, name: &str, values: [T; N]) -> Result<T> {
    let names = values.each_ref().map(T::to_string).join(", ");
    let found = values.into_iter().find(|value| value.to_string().eq_ignore_ascii_case(name));
    found.ok_or_else(|| invalid(format!("unknown {what} {name:?}; the choices are {names}")))
}

/// An unsigned integer. A value out of range raises `ValueError` rather than `OverflowError`.
#[derive(Clone, Copy)]
pub struct Whole<T>(pub T);

impl<'py, T: TryFrom<i128>> FromPyObject<'_, 'py> for Whole<T> {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let number: i128 = value.extract()?;
        let bits = size_of::<T>() * 8;
        let refusal = |_| invalid(format!("{number} is not from 0 to 2**{bits} - 1")).into();
        T::try_from(number).map(Self).map_err(refusal)
    }
}

/// A segment id: an integer of up to 128 bits, or a UUID.
pub struct Id(pub SegmentId);

impl<'py> FromPyObject<'_, 'py> for Id {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let number = value.getattr_opt("int")?.unwrap_or(value.to_owned()).extract::<u128>();
        let refusal =
            |_| wrong_type("a segment id is a UUID, or an int from 0 to 2**128 - 1").into();
        number.map(|number| Self(number.into())).map_err(refusal)
    }
}
