//! Jacobi's method for Poisson's equation on a square, on one GPU or shared among ranks.
//!
//! ```
//! use warpsmith_comm::World;
//! use warpsmith_jacobi::{Equation, Options, Solver};
//! use warpsmith_runtime::{Device, ElementType};
//!
//! let equation = Equation::new([6, 4]).boundary(|_, _| 1.0);
//! let options = Options { tolerance: 1e-9, ..Options::default() };
//! let solutions = World::run(2, |world| {
//!     let device = Device::for_local_rank(None, world.local_rank())?;
//!     let mut solver = Solver::new(world, &device, &equation, [2, 1], ElementType::F64)?;
//!     let outcome = solver.solve(&device, &options, |_| ())?;
//!     assert!(outcome.residuals[outcome.iterations()] <= 1e-9);
//!     let mut solution = vec![0.0f64; if world.rank() == 0 { 6 * 4 } else { 0 }];
//!     solver.gather(&mut solution).map(|()| solution)
//! })?;
//! assert!(solutions[0].iter().all(|value| (value - 1.0).abs() < 1e-8));
//! # Ok::<(), warpsmith_runtime::Error>(())
//! ```

mod convergence;
mod equation;
mod exchange;
mod fused;
mod options;
mod part;
mod pieces;
mod plain;
mod solver;
mod stencil;
mod transfer;

pub use equation::Equation;
pub use options::{Halo, Method, Options, Outcome, Overlap};
pub use solver::Solver;
