//! What tells a reduction, scan or sort where to start again.

use crate::dispatch::with_type;
use crate::items::{Items, integers};
use crate::reference::Parts;
use crate::spans::Spans;
use rayon::prelude::*;
use warpsmith::{ElementType, Result, Segments, require};
use warpsmith_harness::{Case, HostArray, Input, Setup};

#[derive(Clone)]
pub(crate) enum Grouping {
    /// The items' own.
    Rows,
    /// By these offsets.
    Segments(Input),
    /// By the runs of these keys.
    Keys(Input),
}

impl Grouping {
    /// The user's `offsets`, or else those of the case's [`Spans`].
    pub fn segments(items: &Items, case: &Case, setup: &mut Setup) -> Result<Self> {
        let spans = Spans::new(case)?;
        let (element, len) = match setup.given("offsets") {
            Some(given) => {
                check_offsets(given, items.len()).map(|()| (given.element(), given.len()))?
            }
            None => (offset_type(items.len()), spans.count() + 1),
        };
        setup
            .input("offsets", element, &[len], |seed| integers(element, &spans.offsets(seed)))
            .map(Self::Segments)
    }

    /// The bytes that it takes to read it.
    pub fn size(&self) -> usize {
        match self {
            Self::Rows => 0,
            Self::Segments(input) | Self::Keys(input) => input.host.size(),
        }
    }

    /// What the library is told, unless there are keys or just one row.
    pub fn library(&self, items: &Items) -> Result<Option<Segments>> {
        let Self::Segments(Input { buffer, .. }) = self else {
            return Ok(items.row_len().map(Segments::of_len));
        };
        with_type!(buffer.element(), integer, Offset => Ok(Some(Segments::offsets(&buffer.typed::<Offset>()?))))
    }

    /// What the reference is told.
    pub fn parts(&self, items: &Items) -> Parts {
        match self {
            Self::Rows => items.rows(),
            Self::Keys(keys) => Parts::runs(&keys.host),
            Self::Segments(Input { host, .. }) => {
                let offsets =
                    (0..host.len()).into_par_iter().map(|index| host.bits(index) as usize);
                Parts::Offsets(offsets.collect::<Vec<_>>().into())
            }
        }
    }
}

/// The narrowest type for offsets up to `len`.
pub(crate) fn offset_type(len: usize) -> ElementType {
    if u32::try_from(len).is_ok() { ElementType::U32 } else { ElementType::U64 }
}

/// The device would notice too, but could not say which offset it is.
fn check_offsets(offsets: &HostArray, len: usize) -> Result {
    require!(offsets.element().is_integer(), "offsets are integers, not {}", offsets.element());
    require!(!offsets.is_empty(), "there is one offset more than segments, so at least one");
    let mut previous = 0;
    for index in 0..offsets.len() {
        let offset = offsets.integer(index);
        require!(offset >= 0, "offset {index} is {offset}, which is negative");
        require!(
            offset >= previous,
            "offsets must not decrease, but number {index} is {offset} after {previous}"
        );
        require!(offset <= len as i128, "offset {index} is {offset}, past the end of {len} items");
        previous = offset;
    }
    Ok(())
}
