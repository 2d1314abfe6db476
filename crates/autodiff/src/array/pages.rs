//! Memory for a large table whose rows are read out of order.

use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;

/// Numbers on huge pages, where the system offers them. These are quicker to fill, and a row that is fetched at random
/// then needs no walk of the page table.
#[derive(Debug)]
pub struct Pages(MmapMut);

impl Pages {
    /// So many zeros, beginning on a page, or `None` if there is no room for them.
    pub fn zeros(count: usize) -> Option<Self> {
        let memory = MmapMut::map_anon(count.checked_mul(size_of::<f64>())?).ok()?;
        // Only a hint: without huge pages all is the same but slower.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        Some(Self(memory))
    }
}

impl Deref for Pages {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Pages {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
