//! A table's cells, in memory or left in their file.

use std::fs::File;
use std::sync::Arc;

use memmap2::Mmap;
use ndarray::{Array2, ArrayView2};

/// The cells of a memory-mapped `.npy` file, row after row. Clones share the mapping.
#[derive(Clone, Debug)]
pub struct Mapped {
    bytes: Arc<Mmap>,
    offset: usize,
    shape: (usize, usize),
}

impl Mapped {
    /// Maps `file`, if from `offset` to its end it is an aligned matrix of this `shape`, not empty.
    #[allow(unsafe_code)]
    pub(crate) fn new(file: &File, offset: usize, shape: (usize, usize)) -> Option<Self> {
        // SAFETY: the mapping is read-only, is seen only as `f64`, for which all bits are valid, and is
        // checked against its own length. It is sound while no other program writes to the file or
        // shortens it, which no system lets us enforce and `read_table` states as its condition. This
        // crate replaces files only by rename, which leaves a mapping as it was.
        let bytes = Arc::new(unsafe { Mmap::map(file) }.ok()?);
        let cells = bytemuck::try_cast_slice::<_, f64>(bytes.get(offset..)?)
            .ok()?
            .len();
        (cells > 0 && Some(cells) == shape.0.checked_mul(shape.1)).then_some(Self {
            bytes,
            offset,
            shape,
        })
    }
}

impl AsRef<[f64]> for Mapped {
    #[inline]
    fn as_ref(&self) -> &[f64] {
        bytemuck::cast_slice(&self.bytes[self.offset..])
    }
}

/// Rows by columns, row-major.
#[derive(Clone, Debug)]
pub(crate) enum Matrix {
    Owned(Array2<f64>),
    Mapped(Mapped),
}

impl From<Array2<f64>> for Matrix {
    fn from(values: Array2<f64>) -> Self {
        Self::Owned(if values.is_standard_layout() {
            values
        } else {
            values.as_standard_layout().into_owned()
        })
    }
}

impl Matrix {
    #[inline]
    pub(super) fn view(&self) -> ArrayView2<'_, f64> {
        match self {
            Self::Owned(values) => values.view(),
            Self::Mapped(mapped) => ArrayView2::from_shape(mapped.shape, mapped.as_ref())
                .expect("the size was checked in mapping"),
        }
    }
}
