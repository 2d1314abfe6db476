//! A matrix whose entries vary.

use mc_core::simd::{self, Simd, WithSimd, add_scaled, dot};

use super::triangular;
use crate::tape::{Op, Slopes, note_mistake, with_tape};
use crate::{Array, Dual, Value, array};

/// An [`Array`] read as a matrix, row after row. A shape that does not suit an operation is a
/// [mistake](crate::take_mistake).
///
/// ```
/// use autodiff::Grid;
///
/// // The determinant of [[a, 1], [1, 2]] is 2a - 1.
/// let mut slope = [0.0];
/// autodiff::gradient(&[3.0], &mut slope, |x| {
///     let factor = Grid::new([x[0], 1.0.into(), 1.0.into(), 2.0.into()], 2).cholesky();
///     (2.0 * factor.diagonal().ln().sum()).exp()
/// });
/// assert!((slope[0] - 2.0).abs() < 1e-12);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    entries: Array,
    columns: usize,
}

impl Grid {
    /// `entries` in rows of `columns`.
    pub fn new(entries: impl Into<Array>, columns: usize) -> Self {
        let entries = entries.into();
        if columns == 0 || !entries.len().is_multiple_of(columns) {
            return Self::mistaken(
                format!("{} numbers do not make rows of {columns}", entries.len()),
                1,
                1,
            );
        }
        Self { entries, columns }
    }

    #[cold]
    fn mistaken(mistake: String, rows: usize, columns: usize) -> Self {
        note_mistake(mistake);
        Self {
            entries: Array::invalid(rows.max(1) * columns.max(1)),
            columns: columns.max(1),
        }
    }

    /// The entries, row after row.
    pub fn entries(self) -> Array {
        self.entries
    }

    pub(crate) fn entries_mut(&mut self) -> &mut Array {
        &mut self.entries
    }

    /// The number of rows.
    pub fn rows(self) -> usize {
        self.entries.len() / self.columns
    }

    /// The number of columns.
    pub fn columns(self) -> usize {
        self.columns
    }

    /// Row `index`, counted from 0.
    pub fn row(self, index: usize) -> Array {
        self.entries
            .slice(index * self.columns..(index + 1) * self.columns)
    }

    /// Column `index`, counted from 0.
    pub fn column(self, index: usize) -> Array {
        if index >= self.columns {
            return Self::mistaken(
                format!(
                    "the index {index} is out of range for {} columns",
                    self.columns
                ),
                self.rows(),
                1,
            )
            .entries;
        }
        with_tape(|tape| {
            let (input, rows) = (self.entries.start_on(tape) + index, self.rows());
            let out = tape.reserve(rows);
            let (earlier, own) = tape.values.split_at_mut(out);
            let all = earlier[input - index..].chunks_exact(self.columns);
            (own[..rows].iter_mut().zip(all)).for_each(|(value, row)| *value = row[index]);
            let sweep =
                |_: &[f64], adjoints: &mut [f64], [out, input, rows, columns, ..]: [usize; 6]| {
                    let (earlier, own) = adjoints.split_at_mut(out);
                    let all = earlier[input..].chunks_mut(columns);
                    (own[..rows].iter().zip(all)).for_each(|(adjoint, row)| row[0] += adjoint);
                };
            if !self.entries.is_constant() {
                tape.push(Op::Other(sweep, [out, input, rows, self.columns, 0, 0]));
            }
            Array::on(tape, out, rows, self.entries.is_constant())
        })
    }

    /// The matrix with these `columns`.
    pub fn from_columns(columns: &[Array]) -> Self {
        let (rows, count) = (
            columns.first().map_or(0, |first| first.len()),
            columns.len(),
        );
        if let Some(other) = columns.iter().find(|column| column.len() != rows) {
            return Self::mistaken(
                format!("a column of {rows} numbers meets one of {}", other.len()),
                rows,
                count,
            );
        }
        let entries = with_tape(|tape| {
            let first = tape.reserve(rows * count);
            for (out, column) in (first..).zip(columns) {
                let input = column.start_on(tape);
                let (earlier, own) = tape.values.split_at_mut(out);
                for (row, value) in earlier[input..][..rows].iter().enumerate() {
                    own[row * count] = *value;
                }
                let sweep =
                    |_: &[f64], adjoints: &mut [f64], [out, input, rows, count, ..]: [usize; 6]| {
                        let (earlier, own) = adjoints.split_at_mut(out);
                        for (row, sum) in earlier[input..][..rows].iter_mut().enumerate() {
                            *sum += own[row * count];
                        }
                    };
                tape.push(Op::Other(sweep, [out, input, rows, count, 0, 0]));
            }
            Array::on(
                tape,
                first,
                rows * count,
                columns.iter().all(|column| column.is_constant()),
            )
        });
        Self::new(entries, count)
    }

    /// The diagonal.
    pub fn diagonal(self) -> Array {
        self.entries
            .rearranged(self.rows().min(self.columns), |k| k * (self.columns + 1))
    }

    /// The transpose.
    pub fn transposed(self) -> Self {
        let rows = self.rows();
        Self::new(
            self.entries
                .rearranged(self.entries.len(), |k| k % rows * self.columns + k / rows),
            rows,
        )
    }

    /// Each row times its own element of `scales`.
    pub fn scale_rows(self, scales: impl Into<Array>) -> Self {
        let scales = scales.into();
        let spread = scales.rearranged(scales.len() * self.columns, |k| k / self.columns);
        Self::new(self.entries * spread, self.columns)
    }

    /// Itself, or an invalid matrix if it is not square.
    fn square(self) -> Self {
        if self.rows() == self.columns {
            return self;
        }
        let mistake = format!(
            "a matrix of {} rows and {} columns is not square",
            self.rows(),
            self.columns
        );
        Self::mistaken(mistake, self.columns, self.columns)
    }

    /// A square matrix with `addend` added along its diagonal.
    pub fn add_diagonal(self, addend: impl Into<Value>) -> Self {
        let Self {
            entries,
            columns: size,
        } = self.square();
        let addend = addend.into().spread(size);
        if addend.len() != size {
            return Self::mistaken(
                format!("a diagonal of {size} numbers meets one of {}", addend.len()),
                size,
                size,
            );
        }
        with_tape(|tape| {
            let (input, extra, len) =
                (entries.start_on(tape), addend.start_on(tape), entries.len());
            let out = tape.reserve(len);
            tape.values.copy_within(input..input + len, out);
            (0..size).for_each(|k| tape.values[out + k * (size + 1)] += tape.values[extra + k]);
            tape.push(Op::Chain {
                out,
                input,
                len,
                slopes: Slopes::Same(1.0),
            });
            let sweep = |_: &[f64], adjoints: &mut [f64], [out, extra, size, ..]: [usize; 6]| {
                (0..size).for_each(|k| adjoints[extra + k] += adjoints[out + k * (size + 1)]);
            };
            tape.push(Op::Other(sweep, [out, extra, size, 0, 0, 0]));
            Self {
                entries: Array::on(
                    tape,
                    out,
                    len,
                    entries.is_constant() && addend.is_constant(),
                ),
                columns: size,
            }
        })
    }

    /// Each row times `vector`.
    pub fn dot(self, vector: impl Into<Array>) -> Array {
        let vector = vector.into();
        self.times_transposed(Self::new(vector, vector.len()))
            .entries
    }

    /// The matrix product with `other`.
    pub fn times(self, other: Self) -> Self {
        self.times_transposed(other.transposed())
    }

    /// The matrix product with the transpose of `other`: each row of this with each row of that.
    pub fn times_transposed(self, other: Self) -> Self {
        let (rows, columns) = (self.rows(), other.rows());
        if self.columns != other.columns {
            return Self::mistaken(
                format!(
                    "rows of {} numbers meet rows of {}",
                    self.columns, other.columns
                ),
                rows,
                columns,
            );
        }
        with_tape(|tape| {
            let slots = [
                self.entries.start_on(tape),
                other.entries.start_on(tape),
                tape.reserve(rows * columns),
                rows,
                columns,
                self.columns,
            ];
            simd::dispatch(Multiply(&mut tape.values, slots));
            tape.push(Op::Other(
                |values, adjoints, slots| simd::dispatch(Unmultiply(values, adjoints, slots)),
                slots,
            ));
            let constant = self.entries.is_constant() && other.entries.is_constant();
            Self {
                entries: Array::on(tape, slots[2], rows * columns, constant),
                columns,
            }
        })
    }

    /// The lower-triangular L with L Lᵀ = this symmetric matrix, of which the lower triangle is read. It has NaN if
    /// the matrix is not positive definite.
    pub fn cholesky(self) -> Self {
        let Self { entries, columns } = self.square();
        Self {
            entries: triangular::cholesky(entries, columns),
            columns,
        }
    }

    /// The x with L x = `right`, for the lower triangle L of this square matrix. If `right` is several vectors end to
    /// end, so is x.
    pub fn solve_lower(self, right: impl Into<Array>) -> Array {
        let (lower, right) = (self.square(), Self::new(right, self.columns));
        if right.columns != lower.columns {
            return right.entries;
        }
        triangular::solve_lower(lower.entries, lower.columns, right.entries)
    }

    /// -½ rᵀ Σ⁻¹ r - ½ ln det Σ, for this covariance Σ and one `residual` r.
    pub(crate) fn normal_form(self, residual: Array) -> Dual {
        let covariance = self.square();
        if residual.len() != covariance.columns {
            return (residual + array(covariance.diagonal())).sum();
        }
        triangular::normal_form(covariance.entries, residual)
    }
}

/// A list of numbers is a single row.
impl<T: Into<Array>> From<T> for Grid {
    fn from(row: T) -> Self {
        let row = row.into();
        Self::new(row, row.len())
    }
}

/// The first slots of the two factors and of the product, then the product's rows and columns and the rows' length.
struct Multiply<'a>(&'a mut [f64], [usize; 6]);

/// Below this length, a plain loop is quicker than a sum across lanes.
const SHORT: usize = 4;

impl WithSimd for Multiply<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(values, [left, right, out, rows, columns, inner]) = self;
        let (earlier, own) = values.split_at_mut(out);
        for (a, own) in earlier[left..][..rows * inner]
            .chunks_exact(inner)
            .zip(own.chunks_exact_mut(columns.max(1)))
        {
            for (b, own) in earlier[right..]
                .chunks_exact(inner)
                .zip(&mut own[..columns])
            {
                *own = if inner < SHORT {
                    a.iter().zip(b).map(|(a, b)| a * b).sum()
                } else {
                    dot(simd, a, b)
                };
            }
        }
    }
}

struct Unmultiply<'a>(&'a [f64], &'a mut [f64], [usize; 6]);

impl WithSimd for Unmultiply<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(values, adjoints, [left, right, out, rows, columns, inner]) = self;
        for i in 0..rows {
            for j in 0..columns {
                let (adjoint, a, b) = (
                    adjoints[out + i * columns + j],
                    left + i * inner,
                    right + j * inner,
                );
                add_scaled(
                    simd,
                    &mut adjoints[a..a + inner],
                    adjoint,
                    &values[b..b + inner],
                );
                add_scaled(
                    simd,
                    &mut adjoints[b..b + inner],
                    adjoint,
                    &values[a..a + inner],
                );
            }
        }
    }
}
