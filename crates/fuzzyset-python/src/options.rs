//! Keyword arguments that several calls take, as the library's values.

use fuzzyset::{HashFunction, Hasher, KeySchema, Layout, Prefix, SegmentId};
use pyo3::prelude::*;

use crate::errors::{Result, invalid};
use crate::keys::{Purpose, key_of, wrong_type};

/// What decides a filter's bytes, beside its keys. It is private, and `Builder` documents it.
#[pyclass(frozen, module = "fuzzyset._native")]
pub struct Options {
    pub options: fuzzyset::Options,
    pub hasher: Hasher,
}

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (
        *, fpp=None, layout="line", bits_per_key=None, saturation=None, prefix_length=None,
        prefix_through=None, hash="xxh3", seed=None, sketch=false, segment_id=None, key_schema=None,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords")]
    pub fn new(
        fpp: Option<f64>,
        layout: &str,
        bits_per_key: Option<f64>,
        saturation: Option<f64>,
        prefix_length: Option<Whole<u32>>,
        prefix_through: Option<Bound<'_, PyAny>>,
        hash: &str,
        seed: Option<Whole<u32>>,
        sketch: bool,
        segment_id: Option<Id>,
        key_schema: Option<Whole<u64>>,
    ) -> Result<Self> {
        let function = named("hash", hash, [HashFunction::Xxh3, HashFunction::Murmur3])?;
        let hasher = Hasher::with_seed(function, seed.map_or(Hasher::DEFAULT_SEED, |seed| seed.0));
        let options = fuzzyset::Options::new()
            .layout(layout_named(layout)?)
            .hasher(hasher)
            .sketch(sketch)
            .segment_id(segment_id.map(|id| id.0).unwrap_or_default())
            .key_schema(KeySchema(key_schema.map_or(0, |schema| schema.0)));
        let options = match (fpp, bits_per_key) {
            (Some(_), Some(_)) => return Err(invalid("give fpp or bits_per_key, not both")),
            (Some(fpp), _) => options.fpp(fpp),
            (_, Some(bits)) => options.bits_per_key(bits),
            _ => options,
        };
        let options = match (prefix_length, prefix_through) {
            (Some(_), Some(_)) => {
                return Err(invalid("give prefix_length or prefix_through, not both"));
            }
            (Some(length), _) => options.prefix(Prefix::Length(length.0 as usize)),
            (_, Some(end)) => match key_of(&end, Purpose::Exact)?.map(|key| key.bytes).as_deref() {
                Some(&[byte]) => options.prefix(Prefix::Through(byte)),
                _ => return Err(invalid("prefix_through is one byte, such as \"/\"")),
            },
            _ => options,
        };
        let options = saturation.into_iter().fold(options, fuzzyset::Options::saturation);
        options.file_len_for(1)?;
        Ok(Self { options, hasher })
    }
}

pub fn layout_named(name: &str) -> Result<Layout> {
    named("layout", name, [Layout::Line, Layout::Page, Layout::Ribbon])
}

fn named<T: ToString, const N: usize>(what: &str, name: &str, values: [T; N]) -> Result<T> {
    let names = values.each_ref().map(T::to_string).join(", ");
    let found = values.into_iter().find(|value| value.to_string().eq_ignore_ascii_case(name));
    found.ok_or_else(|| invalid(format!("unknown {what} {name:?}; the choices are {names}")))
}

/// An integer whose range is a `ValueError`, where Python's own conversion gives an `OverflowError`.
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
