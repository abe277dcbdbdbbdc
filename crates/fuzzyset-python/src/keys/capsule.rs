//! Arrow's PyCapsule interface: one array, or a stream of them.

use std::ffi::{CStr, c_int};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{ArrayRef, make_array, new_null_array};
use arrow_schema::DataType;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::{Result, invalid};

pub struct Chunks {
    pub kind: Kind,
    source: Source,
}

/// The type of a column.
#[derive(Clone)]
pub struct Kind {
    pub data_type: DataType,
    /// That of its values, which may be inside a dictionary, runs or a table.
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

enum Source {
    One(Option<FFI_ArrowArray>),
    Stream(FFI_ArrowArrayStream),
}

impl Chunks {
    /// `None` if `value` has no such interface, or has a type that is not Arrow's own.
    pub fn of(value: &Bound<'_, PyAny>) -> Result<Option<Self>> {
        let py = value.py();
        let (kind, source) = if let Some(export) =
            value.getattr_opt(intern!(py, "__arrow_c_array__"))?
        {
            let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) =
                export.call0()?.extract()?;
            let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
            let array = array.pointer_checked(Some(c"arrow_array"))?.cast().as_ptr();
            // SAFETY: capsules of these names hold these structs, and outlive this block. The array
            // is moved out and marked as released, as the interface asks.
            let (kind, array) =
                unsafe { (Kind::of(schema.as_ref()), FFI_ArrowArray::from_raw(array)) };
            (kind, Source::One(Some(array)))
        } else if let Some(export) = value.getattr_opt(intern!(py, "__arrow_c_stream__"))? {
            let capsule = export.call0()?.cast_into::<PyCapsule>().map_err(PyErr::from)?;
            let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast().as_ptr();
            // SAFETY: as for an array.
            let mut stream = unsafe { FFI_ArrowArrayStream::from_raw(stream) };
            let (get_schema, mut schema) = (stream.get_schema(), FFI_ArrowSchema::empty());
            py.detach(|| call(&mut stream, get_schema, &mut schema))?;
            (Kind::of(&schema), Source::Stream(stream))
        } else {
            return Ok(None);
        };
        Ok(kind.map(|kind| Self { kind, source }))
    }

    pub fn next(&mut self) -> Result<Option<ArrayRef>> {
        let array = match &mut self.source {
            Source::One(array) => array.take(),
            Source::Stream(stream) => {
                let mut array = FFI_ArrowArray::empty();
                call(stream, stream.get_next(), &mut array)?;
                Some(array)
            }
        };
        let Some(array) = array.filter(|array| !array.is_released()) else { return Ok(None) };
        if self.kind.data_type == DataType::Null {
            // Polars gives this type a buffer, which Arrow's own reader refuses.
            return Ok(Some(new_null_array(&DataType::Null, array.len())));
        }
        // SAFETY: the producer vouches that each of its arrays has the type of its schema.
        let data = unsafe { from_ffi_and_data_type(array, self.kind.data_type.clone()) };
        Ok(Some(make_array(data.map_err(|error| invalid(error.to_string()))?)))
    }
}

/// Arrow's own reader of streams takes only tables.
fn call<T>(
    stream: &mut FFI_ArrowArrayStream,
    method: Option<unsafe extern "C" fn(*mut FFI_ArrowArrayStream, *mut T) -> c_int>,
    out: &mut T,
) -> Result<()> {
    let Some(method) = method.filter(|_| stream.release().is_some()) else {
        return Err(invalid("the stream of keys has been used already"));
    };
    // SAFETY: the stream is not released, `method` is one of its own, and `out` is an empty struct.
    if unsafe { method(stream, out) } == 0 {
        return Ok(());
    }
    // SAFETY: the last call failed, and its message is null or a C string that lasts until the next.
    let cause = stream.get_last_error().and_then(|last_error| unsafe {
        let text = last_error(stream);
        (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
    });
    Err(invalid(format!("the stream of keys failed: {}", cause.unwrap_or_default())))
}
