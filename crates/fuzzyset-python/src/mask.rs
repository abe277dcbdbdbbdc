//! An answer for each key, in a form that Arrow and NumPy take.

use arrow_array::ffi::to_ffi;
use arrow_array::{Array, BooleanArray};
use arrow_buffer::BooleanBuffer;
use fuzzyset::Answer;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule, PyDict, PyIterator, PyList, PySlice};

use crate::errors::{Result, invalid};
use crate::keys::{self, Batch, Purpose};

/// One bool for each key, in order. A null gets False.
///
/// `numpy.asarray`, `pyarrow.array` and `polars.Series` take it with no Python object per key.
/// `~`, `&` and `|` work key by key, and `==` compares a whole mask with another or with a list.
/// An index gives a bool, and a slice gives a new mask.
#[pyclass(frozen, sequence, module = "fuzzyset")]
#[derive(Default)]
pub struct Mask(Vec<bool>);

impl Mask {
    /// Builds the mask of `keys`. `ask` runs without the GIL, and fills in one batch's answers.
    /// A key gets True if it or one of its aliases gets MAYBE.
    pub fn of(
        keys: &Bound<'_, PyAny>,
        purpose: Purpose,
        ask: impl Fn(&[&[u8]], &mut Vec<Answer>) + Sync,
    ) -> Result<Self> {
        Self::try_of(keys, purpose, |keys, answers| {
            ask(keys, answers);
            Ok(())
        })
    }

    /// Like [`Mask::of`], where asking can fail.
    pub fn try_of(
        keys: &Bound<'_, PyAny>,
        purpose: Purpose,
        ask: impl Fn(&[&[u8]], &mut Vec<Answer>) -> Result<()> + Sync,
    ) -> Result<Self> {
        let (mut mask, mut answers, mut of_aliases) = (Self::default(), Vec::new(), Vec::new());
        keys::feed(keys, purpose, &mut |Batch { keys, nulls, aliases }| {
            ask(keys, &mut answers)?;
            if !aliases.is_empty() {
                ask(&Vec::from_iter(aliases.iter()), &mut of_aliases)?;
                let found = aliases.owners().zip(&of_aliases).filter(|(_, is)| is.is_maybe());
                found.for_each(|(owner, _)| answers[owner] = Answer::Maybe);
            }
            mask.append(answers.iter().map(|answer| answer.is_maybe()), nulls)
        })?;
        Ok(mask)
    }

    /// Appends the answers for a batch's keys, and False in the places of its nulls.
    #[inline]
    pub fn append(
        &mut self,
        mut answers: impl ExactSizeIterator<Item = bool>,
        nulls: &[usize],
    ) -> Result<()> {
        let start = self.0.len();
        self.0.try_reserve(answers.len() + nulls.len())?;
        for &null in nulls {
            let before = start + null - self.0.len();
            self.0.extend(answers.by_ref().take(before));
            self.0.push(false);
        }
        self.0.extend(answers);
        Ok(())
    }

    fn combine(&self, other: &Self, both: fn(bool, bool) -> bool) -> Result<Self> {
        let (mine, theirs) = (self.0.len(), other.0.len());
        if mine != theirs {
            return Err(invalid(format!("the masks have {mine} and {theirs} answers")));
        }
        Ok(Self(self.0.iter().zip(&other.0).map(|(&mine, &theirs)| both(mine, theirs)).collect()))
    }
}

/// `numpy.sum(mask)` calls `mask.sum` with NumPy's keywords, so such a call is passed to NumPy.
fn reduce<'py, T: IntoPyObject<'py>>(
    mask: &Bound<'py, Mask>,
    name: &str,
    numpy: Option<&Bound<'py, PyDict>>,
    ours: fn(&[bool]) -> T,
) -> PyResult<Bound<'py, PyAny>> {
    let py = mask.py();
    match numpy {
        None => ours(&mask.get().0).into_bound_py_any(py),
        _ => py.import("numpy")?.call_method1("asarray", (mask,))?.call_method(name, (), numpy),
    }
}

fn count(flags: &[bool]) -> usize {
    flags.iter().filter(|&&flag| flag).count()
}

/// Unpickles a mask.
#[pyfunction]
pub fn mask_of(flags: &[u8]) -> Mask {
    Mask(flags.iter().map(|&flag| flag != 0).collect())
}

#[pymethods]
impl Mask {
    /// The number of keys that got True.
    #[pyo3(signature = (**numpy))]
    fn sum<'py>(
        this: &Bound<'py, Self>,
        numpy: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        reduce(this, "sum", numpy, count)
    }

    /// Whether any key got True.
    #[pyo3(signature = (**numpy))]
    fn any<'py>(
        this: &Bound<'py, Self>,
        numpy: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        reduce(this, "any", numpy, |flags| flags.contains(&true))
    }

    /// Whether every key got True.
    #[pyo3(signature = (**numpy))]
    fn all<'py>(
        this: &Bound<'py, Self>,
        numpy: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        reduce(this, "all", numpy, |flags| !flags.contains(&false))
    }

    /// The answers as a list.
    fn tolist<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, &self.0)
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __getitem__<'py>(&self, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = index.py();
        if let Ok(slice) = index.cast::<PySlice>() {
            let range = slice.indices(self.0.len() as isize)?;
            let flag = |n: usize| self.0[(range.start + n as isize * range.step) as usize];
            return Self((0..range.slicelength).map(flag).collect()).into_bound_py_any(py);
        }
        let index: isize = index.extract()?;
        let at = if index < 0 { self.0.len().wrapping_add_signed(index) } else { index as usize };
        let flag = self.0.get(at).ok_or_else(|| PyIndexError::new_err("mask index out of range"));
        flag?.into_bound_py_any(py)
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.tolist(py)?.try_iter()
    }

    fn __invert__(&self) -> Self {
        Self(self.0.iter().map(|flag| !flag).collect())
    }

    fn __and__(&self, other: &Self) -> Result<Self> {
        self.combine(other, |mine, theirs| mine & theirs)
    }

    fn __or__(&self, other: &Self) -> Result<Self> {
        self.combine(other, |mine, theirs| mine | theirs)
    }

    fn __eq__<'py>(&self, other: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        match other.cast::<Self>() {
            Ok(other) => (self.0 == other.get().0).into_bound_py_any(other.py()),
            Err(_) => self.tolist(other.py())?.call_method1("__eq__", (other,)),
        }
    }

    fn __bool__(&self) -> PyResult<bool> {
        Err(PyTypeError::new_err("a mask has an answer for each key; use .any() or .all()"))
    }

    fn __repr__(&self) -> String {
        format!("<fuzzyset.Mask: {} of {} are True>", count(&self.0), self.0.len())
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        let flags = Vec::from_iter(self.0.iter().map(|&flag| u8::from(flag)));
        Ok((py.import("fuzzyset._native")?.getattr("mask_of")?, (PyBytes::new(py, &flags),)))
    }

    /// NumPy's view of the answers, which is read-only and keeps the mask alive.
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "|b1")?;
        interface.set_item("shape", (self.0.len(),))?;
        interface.set_item("data", (self.0.as_ptr().expose_provenance(), true))?;
        Ok(interface)
    }

    /// The answers as an Arrow array of booleans.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> Result<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        // The protocol lets a producer keep its own type.
        drop(requested_schema);
        let bits = BooleanBuffer::new(pack(&self.0).into(), 0, self.0.len());
        let (array, schema) = to_ffi(&BooleanArray::new(bits, None).into_data())
            .map_err(|error| invalid(error.to_string()))?;
        let schema = PyCapsule::new_with_value(py, schema, c"arrow_schema")?;
        Ok((schema, PyCapsule::new_with_value(py, array, c"arrow_array")?))
    }
}

fn pack(flags: &[bool]) -> Vec<u8> {
    // The multiply gathers the low bits of eight bytes in the top byte.
    let byte = |eight: &[bool; 8]| {
        (u64::from_le_bytes(eight.map(u8::from)).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
    };
    let (eights, rest) = flags.as_chunks();
    let last = std::array::from_fn(|at| rest.get(at) == Some(&true));
    eights.iter().chain([&last]).map(byte).collect()
}
