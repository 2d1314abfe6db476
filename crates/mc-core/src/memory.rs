//! Help for loops whose time goes into fetching a large table's rows out of order.

use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;

/// The values in a cache line, and at least one.
const fn per_line<T>() -> usize {
    64_usize.div_ceil(size_of::<T>())
}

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

/// A hint that `values[index]` is wanted soon. An index out of range does no harm.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch<T>(values: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        const NEAREST_CACHE: i32 = std::arch::x86_64::_MM_HINT_T0;
        sse._mm_prefetch::<NEAREST_CACHE>(values.as_ptr().wrapping_add(index).cast());
    }
}

/// [`prefetch`] for the `count` values from `first` on, wherever the cache's lines begin among them.
#[inline(always)]
pub fn prefetch_run<T>(values: &[T], first: usize, count: usize) {
    for offset in (0..count).step_by(per_line::<T>()) {
        prefetch(values, first.wrapping_add(offset));
    }
    prefetch(values, first.wrapping_add(count).wrapping_sub(1));
}

/// For a loop that is at the `count` values from `first` on, [`prefetch`] for those half a page later. By itself a
/// processor reads ahead only within a page.
#[inline(always)]
pub fn read_ahead<T>(values: &[T], first: usize, count: usize) {
    const BYTES: usize = 2048;
    for offset in (0..count).step_by(per_line::<T>()) {
        prefetch(values, first + offset + BYTES / size_of::<T>());
    }
}
