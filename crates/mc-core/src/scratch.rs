//! Working memory for models, which are shared between threads and so own no buffers.

use std::cell::RefCell;

thread_local! {
    static FREE: RefCell<Vec<Vec<f64>>> = const { RefCell::new(Vec::new()) };
}

/// Lends `length` zeros to `work`. Calls may nest, and only a thread's first calls allocate.
#[inline]
pub fn with_scratch<R>(length: usize, work: impl FnOnce(&mut [f64]) -> R) -> R {
    let mut buffer = FREE.with_borrow_mut(Vec::pop).unwrap_or_default();
    buffer.clear();
    buffer.resize(length, 0.0);
    let result = work(&mut buffer);
    FREE.with_borrow_mut(|free| free.push(buffer));
    result
}
