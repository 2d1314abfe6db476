//! The predictors of a regression, laid out for rows that are read in random order.

mod block;

use memmap2::MmapMut;
use ndarray::ArrayView2;

use crate::Error;
pub(crate) use block::{BLOCK, Block, Rows};

/// The `f64` in a cache line, and in the widest register.
pub(crate) const LINE: usize = 8;

/// A matrix of finite predictors, one row for each observation, with room for its response.
///
/// Rows are padded to whole cache lines and lie on huge pages where the system offers them, since a
/// minibatch's time goes mostly into fetching its rows. The response shares the row's last line for
/// the same reason.
#[derive(Debug)]
pub struct Design {
    memory: MmapMut,
    rows: usize,
    columns: usize,
    stride: usize,
}

impl Design {
    /// Copies `predictors`, an array of rows by columns.
    ///
    /// # Errors
    /// If an entry is not finite, or memory is short.
    pub fn new(predictors: ArrayView2<'_, f64>) -> Result<Self, Error> {
        Self::from_rows(predictors.nrows(), predictors.ncols(), |row, out| {
            ndarray::aview_mut1(out).assign(&predictors.row(row));
        })
    }

    /// Builds the matrix from `fill(row, out)`, which is called for each row in turn.
    ///
    /// # Errors
    /// If an entry is not finite, or memory is short.
    pub fn from_rows(
        rows: usize,
        columns: usize,
        mut fill: impl FnMut(usize, &mut [f64]),
    ) -> Result<Self, Error> {
        let too_large = || Error::Memory { rows, columns };
        let stride = match columns.checked_add(1).ok_or_else(too_large)? {
            narrow @ ..=LINE => narrow.next_power_of_two(),
            wide => wide.checked_next_multiple_of(LINE).ok_or_else(too_large)?,
        };
        // A spare line lets the last narrow row be read a whole register at a time.
        let bytes = || {
            rows.checked_mul(stride)?
                .checked_add(LINE)?
                .checked_mul(size_of::<f64>())
        };
        let memory = MmapMut::map_anon(bytes().ok_or_else(too_large)?).map_err(|_| too_large())?;
        // Only a hint: without huge pages all is the same but slower.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        let mut design = Self {
            memory,
            rows,
            columns,
            stride,
        };
        for (row, out) in design.rows_mut().enumerate() {
            let out = &mut out[..columns];
            fill(row, out);
            if !out.iter().fold(true, |all, entry| all & entry.is_finite()) {
                let column = out.iter().take_while(|entry| entry.is_finite()).count();
                return Err(Error::NotFinite {
                    row: row + 1,
                    column: column + 1,
                    value: out[column],
                });
            }
        }
        Ok(design)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of predictors.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The predictors of `row`, counted from 0.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        assert!(row < self.rows);
        &self.values()[row * self.stride..][..self.columns]
    }

    /// Stores each row's response behind its predictors. It must be finite, as it is multiplied by
    /// the zeros that pad the coefficients.
    pub(crate) fn set_responses(&mut self, responses: &[f64]) {
        let columns = self.columns;
        self.rows_mut()
            .zip(responses)
            .for_each(|(row, response)| row[columns] = *response);
    }

    /// The length to which coefficients and their gradients are padded with zeros.
    #[inline]
    pub(crate) fn padded_width(&self) -> usize {
        self.stride.max(LINE)
    }

    #[inline]
    fn values(&self) -> &[f64] {
        bytemuck::cast_slice(&self.memory)
    }

    fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        bytemuck::cast_slice_mut(&mut self.memory)
            .chunks_exact_mut(self.stride)
            .take(self.rows)
    }

    /// Asks for `rows` to be brought into the cache.
    #[inline(always)]
    pub(crate) fn prefetch(&self, rows: &[usize]) {
        let values = self.values().as_ptr();
        for row in rows {
            for offset in (0..self.stride).step_by(LINE) {
                prefetch(values.wrapping_add(row.wrapping_mul(self.stride) + offset));
            }
        }
    }
}

#[inline(always)]
#[allow(unsafe_code, unused_variables)]
fn prefetch(address: *const f64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing that the program can see and never faults, whatever the
    // address. It needs SSE, which every x86-64 processor has.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
}
