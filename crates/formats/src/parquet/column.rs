//! One column of a Parquet file, a batch of rows at a time.

use std::fmt::Write;

use chrono::{DateTime, NaiveTime};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::ParquetError;
use parquet::schema::types::ColumnDescriptor;

use crate::error::Fault;

const NANOSECONDS_A_SECOND: i128 = 1_000_000_000;
const NANOSECONDS_A_DAY: i128 = 86_400 * NANOSECONDS_A_SECOND;
/// Whole numbers from here on are handed over as digits, which a float might round.
const LONG_INTEGER: u128 = 10_u128.pow(15);
/// The digits of the widest decimal that is read.
const DECIMAL_DIGITS: i32 = 38;

/// A cell. Whatever is not plainly a number comes as the text that a CSV file would have.
#[derive(Clone, Copy)]
pub(crate) enum Datum<'a> {
    Missing,
    Number(f64),
    Text(&'a [u8]),
}

/// What a column's stored values stand for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    /// Themselves.
    Plain,
    Unsigned,
    /// Whole numbers with this many digits after the point.
    Decimal(u32),
    /// Times since 1970-01-01, in units of this many nanoseconds.
    Time(i128),
    /// Something that is not read.
    Foreign(&'static str),
}

impl Meaning {
    pub(super) fn of(column: &ColumnDescriptor) -> Self {
        use ConvertedType::*;

        match (column.logical_type_ref(), column.converted_type()) {
            _ if column.max_rep_level() > 0 || column.path().parts().len() > 1 => {
                Self::Foreign("lists or records")
            }
            (Some(LogicalType::Timestamp(time)), _) if time.unit == TimeUnit::NANOS => {
                Self::Time(1)
            }
            (Some(LogicalType::Timestamp(time)), _) if time.unit == TimeUnit::MICROS => {
                Self::Time(1000)
            }
            (Some(LogicalType::Timestamp(_)), _) | (_, TIMESTAMP_MILLIS) => Self::Time(1_000_000),
            (_, TIMESTAMP_MICROS) => Self::Time(1000),
            (_, DATE) => Self::Time(NANOSECONDS_A_DAY),
            (_, DECIMAL) if column.type_precision() > DECIMAL_DIGITS => {
                Self::Foreign("decimals of over 38 digits")
            }
            (_, DECIMAL) => Self::Decimal(column.type_scale().clamp(0, DECIMAL_DIGITS) as u32),
            (_, UINT_32 | UINT_64) => Self::Unsigned,
            (Some(LogicalType::Time(_)), _) | (_, TIME_MILLIS | TIME_MICROS) => {
                Self::Foreign("times of day")
            }
            (Some(LogicalType::Float16), _) => Self::Foreign("16-bit floats"),
            _ if column.physical_type() == Type::FIXED_LEN_BYTE_ARRAY => Self::Foreign("raw bytes"),
            _ if column.physical_type() == Type::INT96 => Self::Time(1),
            _ => Self::Plain,
        }
    }

    /// The cell for a stored whole number. `text` is room to spell it.
    fn whole(self, stored: i128, text: &mut String) -> Datum<'_> {
        text.clear();
        // Writing to a string cannot fail.
        let _ = match self {
            Self::Decimal(scale @ 1..) => {
                let (size, unit, width) =
                    (stored.unsigned_abs(), 10_u128.pow(scale), scale as usize);
                let sign = if stored < 0 { "-" } else { "" };
                write!(text, "{sign}{}.{:0width$}", size / unit, size % unit)
            }
            Self::Time(unit) => {
                let nanoseconds = stored.saturating_mul(unit);
                let seconds = i64::try_from(nanoseconds.div_euclid(NANOSECONDS_A_SECOND)).ok();
                let fraction = nanoseconds.rem_euclid(NANOSECONDS_A_SECOND) as u32;
                match seconds.and_then(|seconds| DateTime::from_timestamp(seconds, fraction)) {
                    Some(time) if time.time() == NaiveTime::MIN => {
                        write!(text, "{}", time.date_naive())
                    }
                    Some(time) => write!(text, "{}", time.naive_utc()),
                    None => write!(text, "a date out of range"),
                }
            }
            _ if stored.unsigned_abs() < LONG_INTEGER => {
                return Datum::Number(stored as i64 as f64);
            }
            _ => write!(text, "{stored}"),
        };
        Datum::Text(text.as_bytes())
    }
}

/// The values of a batch that are not null.
#[derive(Default)]
enum Values {
    #[default]
    None,
    Truths(Vec<bool>),
    Wholes(Vec<i128>),
    Singles(Vec<f32>),
    Doubles(Vec<f64>),
    Texts(Vec<ByteArray>),
}

/// The rows of a column that were decoded last.
#[derive(Default)]
pub(super) struct Batch {
    /// For each row, 0 if it is null. Empty if the column cannot have nulls.
    levels: Vec<i16>,
    values: Values,
    rows: usize,
}

fn damaged() -> ParquetError {
    ParquetError::General("a column does not have the rows that the file claims".into())
}

impl Batch {
    /// Decodes exactly the next `rows` of `reader`.
    pub(super) fn read(
        reader: &mut ColumnReader,
        meaning: Meaning,
        rows: usize,
    ) -> Result<Self, ParquetError> {
        let mut batch = Self {
            rows,
            ..Self::default()
        };
        let unsigned = meaning == Meaning::Unsigned;
        let is_decimal = matches!(meaning, Meaning::Decimal(_));
        batch.values = match reader {
            ColumnReader::BoolColumnReader(reader) => Values::Truths(batch.decode(reader)?),
            ColumnReader::FloatColumnReader(reader) => Values::Singles(batch.decode(reader)?),
            ColumnReader::DoubleColumnReader(reader) => Values::Doubles(batch.decode(reader)?),
            ColumnReader::Int32ColumnReader(reader) => batch.wholes(reader, |&x| {
                if unsigned {
                    x.cast_unsigned().into()
                } else {
                    x.into()
                }
            })?,
            ColumnReader::Int64ColumnReader(reader) => batch.wholes(reader, |&x| {
                if unsigned {
                    x.cast_unsigned().into()
                } else {
                    x.into()
                }
            })?,
            ColumnReader::Int96ColumnReader(reader) => {
                batch.wholes(reader, |x| i128::from(x.to_micros()) * 1000)?
            }
            ColumnReader::ByteArrayColumnReader(reader) if is_decimal => {
                batch.wholes(reader, |x| big_endian(x.data()))?
            }
            ColumnReader::ByteArrayColumnReader(reader) => Values::Texts(batch.decode(reader)?),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                batch.wholes(reader, |x| big_endian(x.data()))?
            }
        };
        Ok(batch)
    }

    fn decode<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
    ) -> Result<Vec<T::T>, ParquetError> {
        let mut values = Vec::new();
        let (rows, ..) =
            reader.read_records(self.rows, Some(&mut self.levels), None, &mut values)?;
        let nulls = self.levels.iter().filter(|&&level| level == 0).count();
        (rows == self.rows && values.len() + nulls == rows)
            .then_some(values)
            .ok_or_else(damaged)
    }

    fn wholes<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        widen: impl Fn(&T::T) -> i128,
    ) -> Result<Values, ParquetError> {
        Ok(Values::Wholes(
            self.decode(reader)?.iter().map(widen).collect(),
        ))
    }

    /// Shows `each` every row's place in the batch and its cell.
    #[inline]
    pub(super) fn visit(
        &self,
        meaning: Meaning,
        mut each: impl FnMut(usize, Datum<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (mut next, mut text, mut digits) = (0, String::new(), zmij::Buffer::new());
        for row in 0..self.rows {
            let is_null = self.levels.get(row) == Some(&0);
            let datum = match &self.values {
                _ if is_null => Datum::Missing,
                Values::None => Datum::Missing,
                Values::Truths(values) => {
                    Datum::Text(if values[next] { b"True" } else { b"False" })
                }
                Values::Wholes(values) => meaning.whole(values[next], &mut text),
                // The single nearest to 0.1 stands for 0.1, and a CSV file would say so.
                Values::Singles(values) => Datum::Number(
                    fast_float2::parse(digits.format(values[next])).unwrap_or(f64::NAN),
                ),
                Values::Doubles(values) => Datum::Number(values[next]),
                Values::Texts(values) => Datum::Text(values[next].data()),
            };
            next += usize::from(!is_null);
            each(row, datum)?;
        }
        Ok(())
    }
}

/// The number in two's complement that `bytes` hold.
fn big_endian(bytes: &[u8]) -> i128 {
    let sign = -i128::from(bytes.first().is_some_and(|byte| *byte >= 0x80));
    bytes
        .iter()
        .fold(sign, |number, &byte| number << 8 | i128::from(byte))
}
