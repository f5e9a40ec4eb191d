//! Inputs that are computed as they are read, and outputs that are computed as they are written.
//!
//! A [`Source`] or [`Sink`] is a tree. Its shape, the [`Recipe`], is compiled into the kernel; its
//! buffers and numbers are arguments. In the kernel it is a [`Reader`] or [`Writer`].

mod expression;
mod node;
mod reader;
mod recipe;
mod sink;
mod source;
mod writer;

pub(crate) use expression::{Expression, InPlace, check_apart};
pub(crate) use reader::{Reader, ReaderExpand};
pub(crate) use recipe::{Recipe, shapes};
pub use sink::Sink;
pub use source::Source;
pub(crate) use writer::Writer;
