//! A table's cells, in memory or left in their file.

use ndarray::{Array2, ArrayView2};

use crate::mapped::Mapped;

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
    pub(crate) fn view(&self) -> ArrayView2<'_, f64> {
        match self {
            Self::Owned(values) => values.view(),
            Self::Mapped(mapped) => mapped.view(),
        }
    }

    /// The cells in memory, which is a copy only if they were mapped.
    pub(crate) fn into_owned(self) -> Array2<f64> {
        match self {
            Self::Owned(values) => values,
            Self::Mapped(mapped) => mapped.view().to_owned(),
        }
    }
}
