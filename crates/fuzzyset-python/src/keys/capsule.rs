//! Reads a column through Arrow's PyCapsule interface, as one array or as a stream of arrays.

use std::iter::once;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};
use arrow_array::{ArrayRef, make_array, new_null_array};
use arrow_schema::{ArrowError, DataType};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::{Failure, Result, invalid};

/// The arrays of a column, in order.
pub type Chunks = Box<dyn Iterator<Item = Result<ArrayRef>> + Send>;

/// The type of a column.
#[derive(Clone)]
pub struct Kind {
    pub data_type: DataType,
    /// The extension type of the values, even if they are inside a dictionary, runs or a table.
    pub extension: Option<String>,
}

impl Kind {
    fn of(mut schema: &FFI_ArrowSchema) -> Option<Self> {
        let data_type = DataType::try_from(schema).ok()?;
        loop {
            let extension = schema.metadata().ok()?.remove("ARROW:extension:name");
            match schema.dictionary().or(schema.children().last()) {
                Some(inner) if extension.is_none() => schema = inner,
                _ => return Some(Self { data_type, extension }),
            }
        }
    }
}

/// Returns `None` if `value` lacks the interface, or has a type that Arrow does not define.
pub fn import(value: &Bound<'_, PyAny>) -> Result<Option<(Kind, Chunks)>> {
    let py = value.py();
    if let Some(export) = value.getattr_opt(intern!(py, "__arrow_c_array__"))? {
        let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) = export.call0()?.extract()?;
        let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
        let array = array.pointer_checked(Some(c"arrow_array"))?.cast().as_ptr();
        // SAFETY: capsules of these names hold these structs, and outlive this block. The array is
        // moved out and marked as released, as the interface asks.
        let (kind, array) = unsafe { (Kind::of(schema.as_ref()), FFI_ArrowArray::from_raw(array)) };
        let Some(kind) = kind else { return Ok(None) };
        if array.is_released() {
            return Err(invalid("the array of keys has been used already"));
        }
        // SAFETY: the array is not released, and its producer vouches that it matches the schema.
        let data = unsafe { from_ffi_and_data_type(array, kind.data_type.clone()) };
        return Ok(Some((kind, Box::new(once(data.map(make_array).map_err(unreadable))))));
    }
    let Some(export) = value.getattr_opt(intern!(py, "__arrow_c_stream__"))? else {
        return Ok(None);
    };
    let capsule = export.call0()?.cast_into::<PyCapsule>().map_err(PyErr::from)?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast().as_ptr();
    // SAFETY: a capsule of this name holds this struct, which is moved out and marked as released.
    let mut stream = unsafe { FFI_ArrowArrayStream::from_raw(stream) };
    let (kind, reader) = py.detach(|| {
        // The reader's own field omits the extension type of a dictionary's values.
        let mut schema = FFI_ArrowSchema::empty();
        let get_schema = stream.get_schema().filter(|_| stream.release().is_some());
        // SAFETY: the stream is not released, the callback is its own, and `schema` is empty.
        let is_read = get_schema.is_some_and(|get| unsafe { get(&mut stream, &mut schema) } == 0);
        (is_read.then(|| Kind::of(&schema)), ArrayStreamReader::try_new(stream))
    });
    if let Some(None) = kind {
        return Ok(None);
    }
    let chunks = reader.map_err(unreadable)?.map(|array| array.map_err(unreadable));
    let kind = kind.flatten().ok_or_else(|| invalid("the stream of keys has no schema"))?;
    // Polars exports a column of the null type with a buffer, which Arrow's reader refuses.
    let nulls = (kind.data_type == DataType::Null).then(|| value.len().ok()).flatten();
    Ok(Some(match nulls {
        Some(len) => (kind, Box::new(once(Ok(new_null_array(&DataType::Null, len))))),
        None => (kind, Box::new(chunks)),
    }))
}

fn unreadable(error: ArrowError) -> Failure {
    invalid(format!("the column of keys cannot be read: {error}"))
}
