//! What follows a put.

use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::by_value;

/// What a put does besides: adding to a signal of its peer, and to a counter of this rank.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Then {
    pub(super) signal: u32,
    pub(super) amount: u64,
    pub(super) counter: u32,
    pub(super) has_signal: bool,
    pub(super) is_strong: bool,
    pub(super) has_counter: bool,
}

#[cube]
impl Then {
    /// Nothing.
    pub fn nothing() -> Then {
        Then {
            signal: 0u32,
            amount: 0u64,
            counter: 0u32,
            has_signal: false,
            is_strong: false,
            has_counter: false,
        }
    }

    /// Adds to a signal. Whoever sees that, sees this put's bytes.
    pub fn weak_signal(signal: u32, amount: u64) -> Then {
        Then::adding(signal, amount, false)
    }

    /// Adds to a signal. Whoever sees that, also sees all earlier puts to that peer on this context.
    pub fn strong_signal(signal: u32, amount: u64) -> Then {
        Then::adding(signal, amount, true)
    }

    /// The same, and it adds 1 to a counter once the put's source may be overwritten.
    pub fn and_count(&self, counter: u32) -> Then {
        let (signal, amount, counter) = (self.signal, self.amount, by_value::<u32>(counter));
        let (has_signal, is_strong) = (self.has_signal, self.is_strong);
        Then { signal, amount, counter, has_signal, is_strong, has_counter: true }
    }

    fn adding(signal: u32, amount: u64, is_strong: bool) -> Then {
        let (signal, amount) = (by_value::<u32>(signal), by_value::<u64>(amount));
        Then { signal, amount, counter: 0u32, has_signal: true, is_strong, has_counter: false }
    }
}
