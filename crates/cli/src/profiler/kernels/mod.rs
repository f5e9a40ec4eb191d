//! Our kernels as upstream would list them: types and layouts, a class, and a config.

mod geometry;
mod name;
mod operands;
mod pattern;
mod selection;

pub use geometry::Geometry;
pub use name::names;
pub use operands::{Operands, Tensor};
pub use pattern::Pattern;
pub use selection::{Kernel, Selector, Task};
