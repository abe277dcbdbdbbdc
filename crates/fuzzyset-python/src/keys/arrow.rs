//! The keys of Arrow's arrays.

use std::fmt::Debug;

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::{as_datetime, as_time};
use arrow_array::types::*;
use arrow_array::{Array, ArrayAccessor, ArrayRef, ArrowPrimitiveType, new_empty_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, TimeUnit};
use fuzzyset::records::spelling;

use super::aliases::{Origin, Purpose};
use super::batch::{
    Reading, Sink, Speller, feed_borrowed, feed_spelled, floats, times, unordered_numbers,
    write_bool, write_float, write_integer, wrong_type,
};
use super::capsule::Kind;
use super::object::write_decimal;
use crate::calls::Signals;
use crate::errors::{Result, invalid};

const MILLISECONDS_A_DAY: i64 = 86_400_000;

const UUID: &str = "arrow.uuid";
const BOOL8: &str = "arrow.bool8";

/// The name of a column's extension type, unless it is one whose bytes we can read as values.
pub fn unknown_extension(kind: &Kind) -> Option<&str> {
    kind.extension.as_deref().filter(|name| ![UUID, BOOL8, "arrow.json"].contains(name))
}

/// What the keys of a column of this type are made from.
pub fn origin_of(data_type: &DataType) -> Origin {
    use DataType::*;
    match data_type {
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => Origin::Decimal,
        FixedSizeBinary(16) => Origin::BytesOrUuid,
        Dictionary(_, values) => origin_of(values),
        RunEndEncoded(_, values) => origin_of(values.data_type()),
        Struct(fields) if fields.len() == 1 => origin_of(fields[0].data_type()),
        _ => Origin::Plain,
    }
}

/// The type of a column, and how its keys are read.
#[derive(Clone)]
pub struct Column {
    pub kind: Kind,
    pub reading: Reading,
}

/// Fails if the column's values are no keys.
pub fn check(column: &Column) -> Result<()> {
    speller(&new_empty_array(&column.kind.data_type), column).map(drop)
}

pub fn feed(
    array: &ArrayRef,
    column: &Column,
    sink: &mut Sink,
    signals: &mut Signals,
) -> Result<()> {
    let reading = column.reading;
    match array.data_type() {
        DataType::Utf8 => feed_text(array.as_string::<i32>(), reading, sink, signals),
        DataType::LargeUtf8 => feed_text(array.as_string::<i64>(), reading, sink, signals),
        DataType::Utf8View => feed_text(array.as_string_view(), reading, sink, signals),
        DataType::Binary => feed_text(array.as_binary::<i32>(), reading, sink, signals),
        DataType::LargeBinary => feed_text(array.as_binary::<i64>(), reading, sink, signals),
        DataType::BinaryView => feed_text(array.as_binary_view(), reading, sink, signals),
        _ => feed_spelled(array.len(), &speller(array, column)?, reading, sink, signals),
    }
}

fn feed_text<'a, T: AsRef<[u8]> + ?Sized + 'a>(
    array: impl ArrayAccessor<Item = &'a T>,
    Reading { origin, purpose }: Reading,
    sink: &mut Sink,
    signals: &mut Signals,
) -> Result<()> {
    // SAFETY: `feed_borrowed` asks only for rows below the length that it is given.
    let key = |row| (unsafe { array.value_unchecked(row) }.as_ref(), origin);
    match array.nulls() {
        None => feed_borrowed(array.len(), |row| Some(key(row)), purpose, sink, signals),
        Some(nulls) => {
            let key = |row| nulls.is_valid(row).then(|| key(row));
            feed_borrowed(array.len(), key, purpose, sink, signals)
        }
    }
}

fn speller(array: &ArrayRef, column: &Column) -> Result<Speller> {
    use DataType::*;
    use TimeUnit::*;
    macro_rules! bytes {
        ($array:expr) => {{
            let array = $array.clone();
            always(move |row, out| out.extend_from_slice(array.value(row).as_ref()))
        }};
    }
    let extension = column.kind.extension.as_deref();
    let is_search = column.reading.purpose == Purpose::Search;
    let speller = match array.data_type() {
        Null => Box::new(|_, _: &mut Vec<u8>| Ok(false)),
        Utf8 => bytes!(array.as_string::<i32>()),
        LargeUtf8 => bytes!(array.as_string::<i64>()),
        Utf8View => bytes!(array.as_string_view()),
        Binary => bytes!(array.as_binary::<i32>()),
        LargeBinary => bytes!(array.as_binary::<i64>()),
        BinaryView => bytes!(array.as_binary_view()),
        FixedSizeBinary(16) if extension == Some(UUID) => {
            let array = array.as_fixed_size_binary().clone();
            always(move |row, out| spelling::uuid(&array.value(row).as_chunks().0[0], out))
        }
        FixedSizeBinary(_) => bytes!(array.as_fixed_size_binary()),
        Boolean => {
            let array = array.as_boolean().clone();
            always(move |row, out| write_bool(array.value(row), out))
        }
        Int8 if extension == Some(BOOL8) => {
            numbers::<Int8Type>(array, |flag, out| write_bool(flag != 0, out))
        }
        number if number.is_numeric() && column.reading.purpose == Purpose::Ordered => {
            return Err(unordered_numbers());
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
            Int8 => coded::<Int8Type>(array, column),
            Int16 => coded::<Int16Type>(array, column),
            Int32 => coded::<Int32Type>(array, column),
            Int64 => coded::<Int64Type>(array, column),
            UInt8 => coded::<UInt8Type>(array, column),
            UInt16 => coded::<UInt16Type>(array, column),
            UInt32 => coded::<UInt32Type>(array, column),
            _ => coded::<UInt64Type>(array, column),
        }?,
        RunEndEncoded(ends, _) => match ends.data_type() {
            Int16 => runs::<Int16Type>(array, column),
            Int32 => runs::<Int32Type>(array, column),
            _ => runs::<Int64Type>(array, column),
        }?,
        Struct(fields) if fields.len() == 1 => speller(array.as_struct().column(0), column)?,
        Struct(fields) => {
            return Err(wrong_type(format!("keys are one column, not {}; pick one", fields.len())));
        }
        Float32 if is_search => float::<Float32Type>(array),
        Float64 if is_search => float::<Float64Type>(array),
        Timestamp(unit, zone) if is_search => {
            // A timestamp with a zone is stored in UTC.
            let suffix = if zone.is_some() { "Z" } else { "" };
            match unit {
                Second => time(array, as_datetime::<TimestampSecondType>, suffix),
                Millisecond => time(array, as_datetime::<TimestampMillisecondType>, suffix),
                Microsecond => time(array, as_datetime::<TimestampMicrosecondType>, suffix),
                Nanosecond => time(array, as_datetime::<TimestampNanosecondType>, suffix),
            }
        }
        Time32(Second) if is_search => time(array, as_time::<Time32SecondType>, ""),
        Time32(_) if is_search => time(array, as_time::<Time32MillisecondType>, ""),
        Time64(Microsecond) if is_search => time(array, as_time::<Time64MicrosecondType>, ""),
        Time64(_) if is_search => time(array, as_time::<Time64NanosecondType>, ""),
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

fn float<T: ArrowPrimitiveType<Native: Into<f64>>>(array: &ArrayRef) -> Speller {
    let values = array.as_primitive::<T>().values().clone();
    Box::new(move |row, out| Ok(write_float(values[row], out)))
}

/// Spells times or timestamps. `convert` gives a value of chrono, whose `Debug` is ISO 8601.
fn time<T: Debug + 'static>(
    array: &ArrayRef,
    convert: fn(i64) -> Option<T>,
    suffix: &'static str,
) -> Speller {
    let data = array.to_data();
    Box::new(move |row, out| {
        let count = match data.data_type() {
            DataType::Time32(_) => data.buffer::<i32>(0)[row].into(),
            _ => data.buffer::<i64>(0)[row],
        };
        let time = convert(count).ok_or_else(|| invalid("the column has a time out of range"))?;
        out.extend_from_slice(format!("{time:?}{suffix}").as_bytes());
        Ok(true)
    })
}

fn decimals<T: ArrowPrimitiveType<Native: ToString>>(array: &ArrayRef, scale: i8) -> Speller {
    numbers::<T>(array, move |unscaled, out| {
        write_decimal(&unscaled.to_string(), scale.into(), out)
    })
}

fn coded<T: ArrowDictionaryKeyType>(array: &ArrayRef, column: &Column) -> Result<Speller> {
    let array = array.as_dictionary::<T>();
    let (codes, len) = (array.keys().values().clone(), array.values().len());
    let values = speller(array.values(), column)?;
    Ok(Box::new(move |row, out| match codes[row].to_usize() {
        Some(code) if code < len => values(code, out),
        _ => Err(invalid("the column has a code that is not in its dictionary")),
    }))
}

fn runs<T: RunEndIndexType>(array: &ArrayRef, column: &Column) -> Result<Speller> {
    let array = array.as_run::<T>();
    let (ends, values) = (array.run_ends().clone(), speller(array.values(), column)?);
    Ok(Box::new(move |row, out| values(ends.get_physical_index(row), out)))
}
