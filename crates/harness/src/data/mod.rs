//! Arrays on the host: making them, and comparing them.

mod array;
mod compare;
mod generate;
mod recipe;
mod tolerance;

pub use array::HostArray;
pub use compare::{Expected, Mismatch, rounding_bound};
pub use generate::Distribution;
pub use recipe::{Law, Recipe};
pub use tolerance::Tolerance;

/// How many items one thread takes at a time. Generated data depends on it.
const CHUNK_ITEMS: usize = 1 << 16;
