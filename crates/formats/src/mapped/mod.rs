//! A table's cells left in their file, and the checks that the file stays as it was.

mod truncation;
mod watch;

use std::fs::File;
use std::sync::Arc;

use memmap2::Mmap;
use ndarray::ArrayView2;

use truncation::Registration;
pub use truncation::exit_on_truncation;
pub use watch::Watch;

#[derive(Debug)]
struct Mapping {
    // Dropped first, so that no address stays registered after it is unmapped.
    _registration: Registration,
    bytes: Mmap,
}

/// The cells of a memory-mapped `.npy` file, row after row. Clones share the mapping.
#[derive(Clone, Debug)]
pub struct Mapped {
    mapping: Arc<Mapping>,
    watch: Watch,
    offset: usize,
    shape: (usize, usize),
}

impl Mapped {
    /// Maps `file`, if from `offset` to its end it is an aligned matrix of this `shape`, not empty.
    #[allow(unsafe_code)]
    pub(crate) fn new(
        file: File,
        source: &str,
        offset: usize,
        shape: (usize, usize),
    ) -> Option<Self> {
        let watch = Watch::new(file, source).ok()?;
        // SAFETY: the mapping is read-only, is seen only as `f64`, for which all bits are valid, and is
        // checked against its own length. It is sound while no other program writes to the file or
        // shortens it, which no system lets us enforce and `read_table` states as its condition. This
        // crate replaces files only by rename, which leaves a mapping as it was.
        let bytes = unsafe { Mmap::map(watch.file()) }.ok()?;
        let cells = bytemuck::try_cast_slice::<_, f64>(bytes.get(offset..)?)
            .ok()?
            .len();
        (cells > 0 && Some(cells) == shape.0.checked_mul(shape.1)).then(|| Self {
            mapping: Arc::new(Mapping {
                _registration: Registration::new(&bytes, source),
                bytes,
            }),
            watch,
            offset,
            shape,
        })
    }

    /// What tells later whether the file has changed. It does not keep the mapping alive.
    pub fn watch(&self) -> Watch {
        self.watch.clone()
    }

    #[inline]
    pub(crate) fn view(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape(self.shape, self.as_ref()).expect("the size was checked in mapping")
    }
}

impl AsRef<[f64]> for Mapped {
    #[inline]
    fn as_ref(&self) -> &[f64] {
        bytemuck::cast_slice(&self.mapping.bytes[self.offset..])
    }
}
