//! The part of a kernel, adaptation or observer that goes into a checkpoint.

use serde::{Serialize, de::DeserializeOwned};

/// Something whose changing state can be saved, and put back into a freshly built twin.
///
/// Plain data gets this by deriving `Clone`, `Serialize` and `Deserialize`. Implement it by hand
/// for a type that holds closures or large shared tables, and leave those out.
pub trait Resumable {
    /// All that a twin needs to go on with the same bits.
    type Saved: Serialize + DeserializeOwned;

    /// Copies the state out.
    fn save(&self) -> Self::Saved;

    /// Puts a saved state back.
    fn restore(&mut self, saved: Self::Saved);
}

impl<T: Clone + Serialize + DeserializeOwned> Resumable for T {
    type Saved = T;

    fn save(&self) -> T {
        self.clone()
    }

    fn restore(&mut self, saved: T) {
        *self = saved;
    }
}
