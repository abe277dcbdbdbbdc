//! A fast path for `key in filter` with a `str`, which bypasses PyO3's entry code.
//!
//! The entry code is a third of the call's instructions. Without it, the CPU overlaps the cache
//! misses of successive keys, which halves the time in a large filter. The stable ABI cannot change
//! a slot of an existing type, so `Filter` inherits the slot from a base class that is made here.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use pyo3::ffi;
use pyo3::prelude::*;

use crate::filter::Filter;
use crate::keys::text_of;

/// PyO3's slot for `Filter::__contains__`, which handles every case that the fast path does not.
static GENERAL: OnceLock<ffi::objobjproc> = OnceLock::new();

/// Installs the fast path. If this fails, `Filter` keeps the general slot.
pub fn install(py: Python<'_>) -> PyResult<()> {
    let class = py.get_type::<Filter>();
    let mut slots = [
        ffi::PyType_Slot { slot: ffi::Py_sq_contains, pfunc: contains as *mut c_void },
        ffi::PyType_Slot { slot: 0, pfunc: std::ptr::null_mut() },
    ];
    let mut spec = ffi::PyType_Spec {
        name: c"fuzzyset._native._FastPath".as_ptr(),
        flags: (ffi::Py_TPFLAGS_BASETYPE | ffi::Py_TPFLAGS_DISALLOW_INSTANTIATION) as _,
        slots: slots.as_mut_ptr(),
        basicsize: 0,
        itemsize: 0,
    };
    // SAFETY: the thread is attached, and this slot is null or has this signature.
    let general: Option<ffi::objobjproc> = unsafe {
        std::mem::transmute(ffi::PyType_GetSlot(class.as_type_ptr(), ffi::Py_sq_contains))
    };
    if general.is_none_or(|general| GENERAL.set(general).is_err()) {
        return Ok(());
    }
    // SAFETY: the name is static, the slots end with an empty one and are copied, and the result is
    // a new reference or null.
    let base = unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyType_FromSpec(&mut spec)) }?;
    class.setattr("__bases__", (base,))?;
    class.delattr("__contains__")
}

unsafe extern "C" fn contains(this: *mut ffi::PyObject, key: *mut ffi::PyObject) -> c_int {
    // SAFETY: Python calls a slot on an attached thread, with objects that outlive the call.
    let (filter, text) = unsafe {
        let py = Python::assume_attached();
        (Borrowed::from_ptr(py, this), Borrowed::from_ptr(py, key))
    };
    let (Ok(filter), Some(general)) = (filter.cast_exact::<Filter>(), GENERAL.get()) else {
        // SAFETY: the thread is attached.
        unsafe { ffi::PyErr_BadArgument() };
        return -1;
    };
    match catch_unwind(AssertUnwindSafe(|| filter.get().plain_answer(text_of(&text)?))) {
        Ok(Some(false)) => 0,
        Ok(Some(true)) => 1,
        // SAFETY: it is a slot of `Filter`, and `this` is one.
        _ => unsafe { general(this, key) },
    }
}
