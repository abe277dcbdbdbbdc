//! The keys of Arrow's arrays.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayAccessor, ArrayRef, ArrowPrimitiveType, new_empty_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;
use fuzzyset::records::spelling;

use super::batch::{
    Sink, Speller, feed_borrowed, feed_spelled, floats, times, write_bool, write_integer,
    wrong_type,
};
use super::capsule::Kind;
use super::object::write_decimal;
use crate::calls::Signals;
use crate::errors::{Result, invalid};

const MILLISECONDS_A_DAY: i64 = 86_400_000;

const UUID: &str = "arrow.uuid";

/// Whether a column's bytes stand for its values. Those of an unknown extension may be anything.
pub fn is_plain(kind: &Kind) -> bool {
    kind.extension.as_deref().is_none_or(|name| [UUID, "arrow.json"].contains(&name))
}

/// Fails if values of this kind are no keys.
pub fn check(kind: &Kind) -> Result<()> {
    speller(&new_empty_array(&kind.data_type), kind).map(drop)
}

pub fn feed(array: &ArrayRef, kind: &Kind, sink: &mut Sink, signals: &mut Signals) -> Result<()> {
    match array.data_type() {
        DataType::Utf8 => feed_text(array.as_string::<i32>(), sink, signals),
        DataType::LargeUtf8 => feed_text(array.as_string::<i64>(), sink, signals),
        DataType::Utf8View => feed_text(array.as_string_view(), sink, signals),
        DataType::Binary => feed_text(array.as_binary::<i32>(), sink, signals),
        DataType::LargeBinary => feed_text(array.as_binary::<i64>(), sink, signals),
        DataType::BinaryView => feed_text(array.as_binary_view(), sink, signals),
        _ => feed_spelled(array.len(), &speller(array, kind)?, sink, signals),
    }
}

fn feed_text<'a, T: AsRef<[u8]> + ?Sized + 'a>(
    array: impl ArrayAccessor<Item = &'a T>,
    sink: &mut Sink,
    signals: &mut Signals,
) -> Result<()> {
    // SAFETY: `feed_borrowed` asks only for rows below the length that it is given.
    let key = |row| unsafe { array.value_unchecked(row) }.as_ref();
    match array.nulls() {
        None => feed_borrowed(array.len(), |row| Some(key(row)), sink, signals),
        Some(nulls) => {
            feed_borrowed(array.len(), |row| nulls.is_valid(row).then(|| key(row)), sink, signals)
        }
    }
}

fn speller(array: &ArrayRef, kind: &Kind) -> Result<Speller> {
    use DataType::*;
    macro_rules! bytes {
        ($array:expr) => {{
            let array = $array.clone();
            always(move |row, out| out.extend_from_slice(array.value(row).as_ref()))
        }};
    }
    let speller = match array.data_type() {
        Null => Box::new(|_, _: &mut Vec<u8>| Ok(false)),
        Utf8 => bytes!(array.as_string::<i32>()),
        LargeUtf8 => bytes!(array.as_string::<i64>()),
        Utf8View => bytes!(array.as_string_view()),
        Binary => bytes!(array.as_binary::<i32>()),
        LargeBinary => bytes!(array.as_binary::<i64>()),
        BinaryView => bytes!(array.as_binary_view()),
        FixedSizeBinary(16) if kind.extension.as_deref() == Some(UUID) => {
            let array = array.as_fixed_size_binary().clone();
            always(move |row, out| spelling::uuid(&array.value(row).as_chunks().0[0], out))
        }
        FixedSizeBinary(_) => bytes!(array.as_fixed_size_binary()),
        Boolean => {
            let array = array.as_boolean().clone();
            always(move |row, out| write_bool(array.value(row), out))
        }
        Int8 => numbers::<Int8Type>(array, write_integer),
        Int16 => numbers::<Int16Type>(array, write_integer),
        Int32 => numbers::<Int32Type>(array, write_integer),
        Int64 => numbers::<Int64Type>(array, write_integer),
        UInt8 => numbers::<UInt8Type>(array, write_integer),
        UInt16 => numbers::<UInt16Type>(array, write_integer),
        UInt32 => numbers::<UInt32Type>(array, write_integer),
        UInt64 => numbers::<UInt64Type>(array, write_integer),
        &Decimal32(_, scale) => decimals::<Decimal32Type>(array, scale),
        &Decimal64(_, scale) => decimals::<Decimal64Type>(array, scale),
        &Decimal128(_, scale) => decimals::<Decimal128Type>(array, scale),
        &Decimal256(_, scale) => decimals::<Decimal256Type>(array, scale),
        Date32 => numbers::<Date32Type>(array, |days, out| spelling::date(days.into(), out)),
        Date64 => numbers::<Date64Type>(array, |milliseconds, out| {
            spelling::date(milliseconds.div_euclid(MILLISECONDS_A_DAY), out);
        }),
        Dictionary(codes, _) => match **codes {
            Int8 => coded::<Int8Type>(array, kind),
            Int16 => coded::<Int16Type>(array, kind),
            Int32 => coded::<Int32Type>(array, kind),
            Int64 => coded::<Int64Type>(array, kind),
            UInt8 => coded::<UInt8Type>(array, kind),
            UInt16 => coded::<UInt16Type>(array, kind),
            UInt32 => coded::<UInt32Type>(array, kind),
            _ => coded::<UInt64Type>(array, kind),
        }?,
        RunEndEncoded(ends, _) => match ends.data_type() {
            Int16 => runs::<Int16Type>(array, kind),
            Int32 => runs::<Int32Type>(array, kind),
            _ => runs::<Int64Type>(array, kind),
        }?,
        Struct(fields) if fields.len() == 1 => speller(array.as_struct().column(0), kind)?,
        Struct(fields) => {
            return Err(wrong_type(format!("keys are one column, not {}; pick one", fields.len())));
        }
        Float16 | Float32 | Float64 => return Err(floats()),
        other if other.is_temporal() => return Err(times()),
        other => {
            return Err(wrong_type(format!(
                "a value of {other} is not one key; flatten the column"
            )));
        }
    };
    Ok(match array.nulls().cloned() {
        Some(nulls) => Box::new(move |row, out| Ok(nulls.is_valid(row) && speller(row, out)?)),
        None => speller,
    })
}

fn always(write: impl Fn(usize, &mut Vec<u8>) + Send + 'static) -> Speller {
    Box::new(move |row, out| {
        write(row, out);
        Ok(true)
    })
}

fn numbers<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    write: impl Fn(T::Native, &mut Vec<u8>) + Send + 'static,
) -> Speller {
    let values = array.as_primitive::<T>().values().clone();
    always(move |row, out| write(values[row], out))
}

fn decimals<T: ArrowPrimitiveType<Native: ToString>>(array: &ArrayRef, scale: i8) -> Speller {
    numbers::<T>(array, move |unscaled, out| {
        write_decimal(&unscaled.to_string(), scale.into(), out)
    })
}

fn coded<T: ArrowDictionaryKeyType>(array: &ArrayRef, kind: &Kind) -> Result<Speller> {
    let array = array.as_dictionary::<T>();
    let (codes, len) = (array.keys().values().clone(), array.values().len());
    let values = speller(array.values(), kind)?;
    Ok(Box::new(move |row, out| match codes[row].to_usize() {
        Some(code) if code < len => values(code, out),
        _ => Err(invalid("the column has a code that is not in its dictionary")),
    }))
}

fn runs<T: RunEndIndexType>(array: &ArrayRef, kind: &Kind) -> Result<Speller> {
    let array = array.as_run::<T>();
    let (ends, values) = (array.run_ends().clone(), speller(array.values(), kind)?);
    Ok(Box::new(move |row, out| values(ends.get_physical_index(row), out)))
}
