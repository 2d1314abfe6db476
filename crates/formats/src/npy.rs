//! NumPy's `.npy` arrays. Memory follows the bytes that are there, never the header's claim.

use std::io::{self, Read};

use ndarray::{Array2, ArrayD, IxDyn, ShapeBuilder};

use crate::MAX_COLUMNS;
use crate::error::{Error, excerpt};
use crate::format::Format;
use crate::input::Input;
use crate::mapped::Mapped;
use crate::matrix::Matrix;

const MAX_HEADER_BYTES: usize = 1 << 16;
const CHUNK_VALUES: usize = 1 << 15;
const CUT_SHORT: &str = "the file is shorter than its header says; save or copy it again";

/// Converts packed elements to `f64`.
type Convert = fn(&[u8], &mut [f64]);

struct Header {
    shape: Vec<usize>,
    fortran: bool,
    element_bytes: usize,
    convert: Convert,
    /// Whether the elements are `f64` as this machine stores them.
    native: bool,
    /// Where the elements start.
    offset: usize,
}

fn invalid(problem: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.into())
}

fn element_type(descr: &str) -> Option<(usize, Convert)> {
    let (order, kind) = descr
        .split_at_checked(1)
        .filter(|(order, _)| "<>|".contains(order))?;
    macro_rules! packed {
        ($type:ty) => {
            if order == ">" {
                packed!($type, from_be_bytes)
            } else {
                packed!($type, from_le_bytes)
            }
        };
        ($type:ty, $from:ident) => {{
            let convert: Convert = |bytes, values| {
                for (value, element) in values.iter_mut().zip(bytes.as_chunks().0) {
                    *value = <$type>::$from(*element) as f64;
                }
            };
            (size_of::<$type>(), convert)
        }};
    }
    Some(match kind {
        "f8" => packed!(f64),
        "f4" => packed!(f32),
        "i8" => packed!(i64),
        "i4" => packed!(i32),
        "i2" => packed!(i16),
        "i1" => packed!(i8),
        "u8" => packed!(u64),
        "u4" => packed!(u32),
        "u2" => packed!(u16),
        "u1" | "b1" => packed!(u8),
        _ => return None,
    })
}

impl Header {
    fn read(reader: &mut dyn Read) -> io::Result<Self> {
        let mut magic = Vec::new();
        reader.take(8).read_to_end(&mut magic)?;
        let length_bytes = match magic.strip_prefix(b"\x93NUMPY") {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            _ => {
                return Err(invalid("this is not a .npy file; write it with numpy.save"));
            }
        };
        let mut length = [0; 4];
        reader.read_exact(&mut length[..length_bytes])?;
        let length = u32::from_le_bytes(length) as usize;
        let damaged = || invalid("the .npy header is damaged; save the array again");
        if length > MAX_HEADER_BYTES {
            return Err(damaged());
        }
        let mut text = vec![0; length];
        reader.read_exact(&mut text)?;
        let text = String::from_utf8_lossy(&text).replace(['\'', '"', ' '], "");
        let entry = |key: &str, end: &[char]| {
            text.split_once(key)
                .and_then(|(_, rest)| rest.split(end).next())
                .ok_or_else(damaged)
        };
        let descr = entry("descr:", &[',', '}'])?;
        let (element_bytes, convert) = element_type(descr).ok_or_else(|| {
            invalid(format!(
                "elements of type {} are not read; save the array with astype(float)",
                excerpt(descr)
            ))
        })?;
        let fortran = match entry("fortran_order:", &[',', '}'])? {
            "True" => true,
            "False" => false,
            _ => return Err(damaged()),
        };
        let shape = entry("shape:(", &[')'])?
            .split_terminator(',')
            .map(|size| size.trim_end_matches('L').parse().map_err(|_| damaged()));
        Ok(Self {
            shape: shape.collect::<Result<_, _>>()?,
            fortran,
            element_bytes,
            convert,
            native: descr == "<f8" && cfg!(target_endian = "little"),
            offset: 8 + length_bytes + length,
        })
    }

    fn rows_and_columns(&self) -> io::Result<(usize, usize)> {
        match self.shape[..] {
            [rows, columns] => Ok((rows, columns)),
            _ => Err(invalid(format!(
                "the array is {}-dimensional; save one of rows by columns",
                self.shape.len()
            ))),
        }
    }

    /// Reads the next `values.len()` elements.
    fn fill(
        &self,
        reader: &mut dyn Read,
        values: &mut [f64],
        scratch: &mut Vec<u8>,
    ) -> io::Result<()> {
        if self.native {
            return reader.read_exact(bytemuck::cast_slice_mut(values));
        }
        scratch.resize(values.len() * self.element_bytes, 0);
        reader.read_exact(scratch)?;
        (self.convert)(scratch, values);
        Ok(())
    }
}

/// The header of a row-major matrix of this machine's `f64`. Its length is the same for any shape.
pub(crate) fn header(rows: usize, columns: usize) -> Vec<u8> {
    let order = if cfg!(target_endian = "little") {
        '<'
    } else {
        '>'
    };
    let entries =
        format!("{{'descr': '{order}f8', 'fortran_order': False, 'shape': ({rows}, {columns}), }}");
    [
        b"\x93NUMPY\x01\x00\x76\x00",
        format!("{entries:117}\n").as_bytes(),
    ]
    .concat()
}

/// Maps a two-dimensional array where it lies as a table would, and otherwise reads it.
pub(crate) fn open_matrix(mut input: Input<'_>) -> Result<Matrix, Error> {
    let (file, source) = (input.file.take(), input.source.clone());
    read(input, |header, reader, size| {
        let shape = header.rows_and_columns()?;
        let usable = header.native && !header.fortran && shape.1 <= MAX_COLUMNS;
        // Reading names the fault of a file that cannot be mapped.
        match file
            .filter(|_| usable)
            .and_then(|file| Mapped::new(file, &source, header.offset, shape))
        {
            Some(mapped) => Ok(Matrix::Mapped(mapped)),
            None => matrix(header, reader, size, shape).map(Matrix::from),
        }
    })
}

/// Reads an array of up to three axes.
pub(crate) fn read_array(input: Input<'_>) -> Result<ArrayD<f64>, Error> {
    read(input, |header, reader, size| {
        let (rows, columns) = match header.shape[..] {
            [rows] => (rows, 1),
            [rows, columns] => (rows.saturating_mul(columns), 1),
            [first, second, columns] => (first.saturating_mul(second), columns),
            _ => {
                let axes = header.shape.len();
                return Err(invalid(format!(
                    "the array has {axes} axes, but at most 3 are read"
                )));
            }
        };
        // Without its size, a file is read in its own order.
        let known_size = size.filter(|_| !header.fortran);
        let (values, _) =
            matrix(header, reader, known_size, (rows, columns))?.into_raw_vec_and_offset();
        ArrayD::from_shape_vec(IxDyn(&header.shape).set_f(header.fortran), values)
            .map_err(|error| invalid(error.to_string()))
    })
}

fn read<T>(
    mut input: Input<'_>,
    body: impl FnOnce(&Header, &mut dyn Read, Option<u64>) -> io::Result<T>,
) -> Result<T, Error> {
    input.expect_format(Some(Format::Npy))?;
    Header::read(&mut input.reader)
        .and_then(|header| body(&header, &mut input.reader, input.size))
        .map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => Error::file(&input.source, CUT_SHORT),
            io::ErrorKind::InvalidData => Error::file(&input.source, cause.to_string()),
            _ => Error::io(&input.source, cause),
        })
}

fn matrix(
    header: &Header,
    reader: &mut dyn Read,
    size: Option<u64>,
    (rows, columns): (usize, usize),
) -> io::Result<Array2<f64>> {
    if rows == 0 || columns == 0 {
        return Err(invalid("the array is empty"));
    }
    if columns > MAX_COLUMNS {
        return Err(invalid(format!(
            "there are {columns} columns, past the limit of {MAX_COLUMNS}; check that the array is rows by columns"
        )));
    }
    let count = rows
        .checked_mul(columns)
        .ok_or_else(|| invalid(CUT_SHORT))?;
    let claimed = header.offset as u128 + count as u128 * header.element_bytes as u128;
    if size.is_some_and(|size| u128::from(size) < claimed) {
        return Err(invalid(CUT_SHORT));
    }
    let too_large = || invalid("the array does not fit in memory");
    let mut values = match size {
        Some(_) => bytemuck::try_zeroed_vec(count).map_err(|()| too_large())?,
        None => Vec::new(),
    };
    let transpose = header.fortran && size.is_some();
    let (mut scratch, mut piece) = (Vec::new(), Vec::new());
    if transpose {
        for column in 0..columns {
            for block in values.chunks_mut(CHUNK_VALUES.saturating_mul(columns)) {
                piece.resize(block.len() / columns, 0.0);
                header.fill(reader, &mut piece, &mut scratch)?;
                for (row, &value) in block.chunks_exact_mut(columns).zip(&piece) {
                    row[column] = value;
                }
            }
        }
    } else {
        for start in (0..count).step_by(CHUNK_VALUES) {
            let end = count.min(start + CHUNK_VALUES);
            if values.len() < end {
                values.try_reserve(end - start).map_err(|_| too_large())?;
                values.resize(end, 0.0);
            }
            header.fill(reader, &mut values[start..end], &mut scratch)?;
        }
    }
    // Reading to the end also makes gzip verify its checksum.
    if reader.read(&mut [0])? > 0 {
        return Err(invalid(
            "the file is longer than its header says; save one array to a file",
        ));
    }
    Array2::from_shape_vec((rows, columns).set_f(header.fortran && !transpose), values)
        .map_err(|error| invalid(error.to_string()))
}
