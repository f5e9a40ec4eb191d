//! What kernels call.
//!
//! # Why a signal that was seen means that its bytes are there
//!
//! In the terms of PTX's memory model, with a scope that holds both ranks.
//!
//! *Direct.* The members of a group copy, and meet at a barrier. Then the first adds to the signal
//! with release. The barrier orders the others' stores before that, and release is cumulative: it
//! covers all that happened before it, earlier puts too. A bulk copy has completed, which implies a proxy
//! fence, before its thread goes on. The waiter reads the signal with acquire. Other ranks' additions
//! are atomic and so continue the release sequence. Its group then meets at a barrier, which passes
//! the order on to all members. A put may read its source with plain loads, since the caller has ordered
//! every write of it before the put.
//!
//! *Proxy.* The members meet, and the first fences at system scope and posts. The proxy acquires the
//! request, so its copy reads what they wrote. The peer's proxy waits for its own copy into the window
//! to end, and only then adds to the signal with release. The waiter acquires that as above.
//!
//! A put, a signal or a barrier covers earlier puts of *other* threads only if those threads
//! synchronised with this one in between, as with `sync_cube()`.

mod barrier;
mod bulk;
mod context;
mod copy;
mod group;
mod link;
mod post;
mod then;
mod transfers;
mod waits;
mod window;

pub use context::{Context, ContextExpand};
pub use group::Group;
pub(crate) use link::Wiring;
pub use link::{Link, LinkExpand, Peer, PeerExpand};
pub use then::{Then, ThenExpand};
pub use window::{Place, PlaceExpand, Window, WindowExpand};

/// The bits of a counter. Signals have 64.
pub const COUNTER_BITS: u32 = 56;
