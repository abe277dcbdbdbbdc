//! NumPy's arrays, read in place.
//!
//! They come through the array interface. Unlike the buffer protocol it is in the stable ABI of
//! Python 3.10, and it can describe dates.

use fuzzyset::records::spelling::{self, unpadded};
use pyo3::intern;
use pyo3::prelude::*;

use super::aliases::{Origin, Purpose};
use super::batch::{
    Speller, floats, times, unordered_numbers, write_bool, write_float, write_integer, wrong_type,
};
use crate::errors::{Result, invalid};

pub struct NumpyArray {
    /// Keeps the memory where it is.
    _owner: Py<PyAny>,
    address: usize,
    stride: isize,
    width: usize,
    len: usize,
}

pub enum Found {
    Keys(usize, Speller, Origin),
    /// Python objects or text of any length, which must be iterated.
    Objects,
}

impl NumpyArray {
    fn is_numpys(value: &Bound<'_, PyAny>, class: &str) -> PyResult<bool> {
        let modules = value.py().import("sys")?.getattr(intern!(value.py(), "modules"))?;
        let Ok(numpy) = modules.get_item("numpy") else { return Ok(false) };
        numpy.getattr_opt(class)?.map_or(Ok(false), |class| value.is_instance(&class))
    }

    /// `None` unless `value` is an array of NumPy's.
    pub fn column(value: &Bound<'_, PyAny>, purpose: Purpose) -> Result<Option<Found>> {
        if !value.hasattr(intern!(value.py(), "ndim"))? || !Self::is_numpys(value, "ndarray")? {
            return Ok(None);
        }
        match value.getattr("ndim")?.extract::<usize>()? {
            1 => Self::read(value, purpose).map(Some),
            other => Err(wrong_type(format!("an array of keys has 1 dimension, not {other}"))),
        }
    }

    /// `None` unless `value` is a scalar of NumPy's. Its key is that of row 0.
    pub fn scalar(value: &Bound<'_, PyAny>, purpose: Purpose) -> Result<Option<Speller>> {
        if !Self::is_numpys(value, "generic")? {
            return Ok(None);
        }
        Ok(match Self::read(&value.call_method1("reshape", (1,))?, purpose)? {
            Found::Keys(_, speller, _) => Some(speller),
            Found::Objects => None,
        })
    }

    fn read(array: &Bound<'_, PyAny>, purpose: Purpose) -> Result<Found> {
        let dtype = array.getattr("dtype")?;
        let kind: char = dtype.getattr("kind")?.extract()?;
        let is_date = kind == 'M' && dtype.getattr("str")?.extract::<String>()?.ends_with("[D]");
        let (width, is_search) =
            (array.getattr("itemsize")?.extract()?, purpose == Purpose::Search);
        match kind {
            // An empty array has a float type by default, which must not be refused.
            _ if array.len()? == 0 => return Ok(Found::Objects),
            'f' if is_search && matches!(width, 4 | 8) => {}
            'M' if is_search && !is_date => return Self::read(&Self::iso_8601(array)?, purpose),
            'i' | 'u' | 'f' if purpose == Purpose::Ordered => return Err(unordered_numbers()),
            'f' | 'c' => return Err(floats()),
            'M' | 'm' if !is_date => return Err(times()),
            'b' | 'i' | 'u' | 'S' | 'U' | 'M' => {}
            // A `V` with fields is a record, and one without is plain bytes.
            'V' if dtype.getattr("names")?.is_none() => {}
            _ => return Ok(Found::Objects),
        }
        if !dtype.getattr("isnative")?.is_truthy()? {
            let native = dtype.call_method1("newbyteorder", ("=",))?;
            return Self::read(&array.call_method1("astype", (native,))?, purpose);
        }
        let (len, speller) = (array.len()?, Self::of(array)?.speller(kind));
        let origin = if kind == 'S' { Origin::Padded(width) } else { Origin::Plain };
        if !array.hasattr("mask")? {
            return Ok(Found::Keys(len, speller, origin));
        }
        let hidden = array.py().import("numpy.ma")?.call_method1("getmaskarray", (array,))?;
        let hidden = Self::of(&hidden)?;
        let unless_hidden =
            move |row, out: &mut Vec<u8>| Ok(hidden.item(row) == [0] && speller(row, out)?);
        Ok(Found::Keys(len, Box::new(unless_hidden), origin))
    }

    /// The text of each timestamp, in an array that masks the missing ones.
    fn iso_8601<'py>(times: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let masked = times.py().import("numpy.ma")?;
        let is_missing = times.py().import("numpy")?.call_method1("isnat", (times,))?;
        masked.call_method1("masked_where", (is_missing, times.call_method1("astype", ("U",))?))
    }

    fn of(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let interface = array.getattr("__array_interface__")?;
        let width = array.getattr("itemsize")?.extract()?;
        let strides: Option<(isize,)> = interface.get_item("strides")?.extract()?;
        Ok(Self {
            _owner: array.clone().unbind(),
            address: interface.get_item("data")?.get_item(0)?.extract()?,
            stride: strides.map_or(width as isize, |(stride,)| stride),
            width,
            len: interface.get_item("shape")?.get_item(0)?.extract()?,
        })
    }

    #[inline]
    fn item(&self, row: usize) -> &[u8] {
        assert!(row < self.len);
        let address = self.address.wrapping_add_signed(row as isize * self.stride);
        // SAFETY: NumPy vouches for `width` bytes at each of `len` strides, and does not move or
        // free them while `_owner` refers to the array. As for NumPy's own functions that release
        // the GIL, the caller must not write to the array during the call.
        unsafe {
            std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), self.width)
        }
    }

    fn speller(self, kind: char) -> Speller {
        macro_rules! integers {
            ($type:ty) => {
                self.spelling(|item, out| {
                    write_integer(<$type>::from_ne_bytes(item.as_chunks().0[0]), out);
                    Ok(true)
                })
            };
        }
        match (kind, self.width) {
            ('i', 1) => integers!(i8),
            ('i', 2) => integers!(i16),
            ('i', 4) => integers!(i32),
            ('i', _) => integers!(i64),
            ('u', 1) => integers!(u8),
            ('u', 2) => integers!(u16),
            ('u', 4) => integers!(u32),
            ('u', _) => integers!(u64),
            ('f', 4) => self.spelling(|item, out| {
                Ok(write_float(f32::from_ne_bytes(item.as_chunks().0[0]), out))
            }),
            ('f', _) => self.spelling(|item, out| {
                Ok(write_float(f64::from_ne_bytes(item.as_chunks().0[0]), out))
            }),
            ('V', _) => self.spelling(|item, out| {
                out.extend_from_slice(item);
                Ok(true)
            }),
            ('b', _) => self.spelling(|item, out| {
                write_bool(item != [0], out);
                Ok(true)
            }),
            ('M', _) => self.spelling(|item, out| {
                const NOT_A_TIME: i64 = i64::MIN;
                let days = i64::from_ne_bytes(item.as_chunks().0[0]);
                Ok((days != NOT_A_TIME).then(|| spelling::date(days, out)).is_some())
            }),
            // NumPy pads text with zeros, and strips them when it returns an item.
            ('S', _) => self.spelling(|item, out| {
                out.extend_from_slice(unpadded(item, 0));
                Ok(true)
            }),
            _ => self.spelling(|item, out| {
                for &code in unpadded(item.as_chunks().0, [0; 4]) {
                    match char::from_u32(u32::from_ne_bytes(code)) {
                        Some(ascii @ ..='\x7f') => out.push(ascii as u8),
                        Some(other) => out.extend(other.encode_utf8(&mut [0; 4]).bytes()),
                        None => return Err(invalid("a key with a surrogate has no UTF-8")),
                    }
                }
                Ok(true)
            }),
        }
    }

    fn spelling(
        self,
        spell: impl Fn(&[u8], &mut Vec<u8>) -> Result<bool> + Send + 'static,
    ) -> Speller {
        Box::new(move |row, out| spell(self.item(row), out))
    }
}
