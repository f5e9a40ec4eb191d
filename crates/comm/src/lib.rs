//! Puts, gets and signals that kernels issue themselves, with no return to the host.
//!
//! A [`World`] is the ranks. Each makes a [`Communicator`] for its device, [registers](Communicator::register)
//! windows and [loads](Communicator::load) kernels. A kernel opens a [`Context`] from its [`Link`],
//! which has all that it can do; [`kernel`] says what is ordered, and why.
//!
//! ```
//! use warpsmith_comm::{Communicator, Group, Link, Linked, Options, Then, Window, World};
//! use warpsmith_runtime::{Device, cubecl, cubecl::prelude::*, launch::Block};
//!
//! /// Sends the first half of the window to the second half of the next rank's.
//! #[cube]
//! fn pass_on(link: &Link, window: &Window, half: u64, #[comptime] _block: Linked<Block>) {
//!     let context = link.open(0u32);
//!     let next = link.peer((link.rank() + 1) % link.ranks());
//!     let then = Then::weak_signal(0u32, 1u64);
//!     context.put(&window.at(&next, half), &window.own(0u64), half, &then, Group::Block);
//!     context.wait_for_signal(0u32, 1u64, Group::Block);
//! }
//!
//! # fn main() -> warpsmith_runtime::Result {
//! let received = World::run(2, |world| {
//!     # let device = Device::offline(90)?;
//!     # #[cfg(any())]
//!     let device = Device::for_local_rank(None, world.local_rank())?;
//!     let communicator = Communicator::new(world, &device, Options::default())?;
//!     let items = device.upload(&[world.rank() as u32; 512])?;
//!     let window = communicator.register(&items)?;
//!     let grid = communicator.load(pass_on::expand, 1, Block(256))?;
//!     // SAFETY: the kernel indexes nothing, and no rank writes what another reads.
//!     unsafe { grid.launch((&communicator, &window, 1024u64)) }?;
//!     communicator.barrier()?;
//!     device.download(&items.slice(256..)?)
//! })?;
//! # assert_eq!(received.len(), 2);
//! # Ok(()) }
//! ```

mod backoff;
mod communicator;
mod copier;
mod grid;
#[allow(missing_docs, reason = "`#[cube]` generates undocumented twins of documented items")]
pub mod kernel;
mod layout;
mod options;
mod placement;
mod proxy;
mod registration;
#[allow(missing_docs, reason = "`#[cube]` generates undocumented twins of documented items")]
mod request;
mod routes;
mod world;

pub use communicator::Communicator;
pub use copier::Copier;
pub use grid::{Grid, Linked};
pub use kernel::*;
pub use options::{Options, Transport};
pub use registration::Registered;
pub use request::has_reached;
pub use world::World;
