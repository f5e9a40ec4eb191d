//! How blocks of one launch hand folds to each other, with no fence and no clearing launch.
//!
//! A fold is posted as 64-bit words, each holding 32 bits of its value and a tag: the launch's
//! epoch and the fold's state. A word is written and read whole, so a reader that finds this epoch
//! in every word has the value, and what earlier launches left is told by its tag.
//!
//! The epoch lives on the device, so that a graph can be replayed. Each block draws a ticket from
//! one counter whose upper half is the epoch; the block that draws the last advances it. Epochs
//! repeat after 2^29 launches, so launches also wipe old words, one by one, faster than that.
//!
//! Where blocks must not wait for each other, separate launches post and read, in epoch 0.

use crate::fold::Fold;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::shuffle;
use warpsmith_runtime::kernel::memory::{
    compare_exchange, fetch_add, load_relaxed, prefetch, store_relaxed,
};
use warpsmith_runtime::kernel::words::{from_words, join, to_words, word_count};
use warpsmith_runtime::kernel::{lane, lanes};
use warpsmith_runtime::{Device, ElementType, Error, RawBuffer, Result, Scratch};

/// The ticket counter has a cache line to itself.
const HEADER_WORDS: usize = 16;
const LAUNCHES_PER_WIPE: u32 = 16;
/// Each is wiped within 2^28 launches.
const MOST_WORDS: usize = 1 << 24;

/// The states of a slot.
pub(super) const EMPTY: u32 = 0;
/// It holds the fold of its own items.
pub(super) const OWN: u32 = 1;
/// It holds the fold of its own items and all before them.
pub(super) const INCLUSIVE: u32 = 2;
const CLOSED: u32 = 4;

/// Memory for `slots` folds of type `value`.
pub(super) fn borrow(
    device: &Device,
    slots: usize,
    value: ElementType,
) -> Result<(Scratch<'_>, RawBuffer)> {
    borrow_for(device, slots, value, device.capabilities().forward_progress)
}

/// The same for one launch to post and a later one to read, in epoch 0.
pub(super) fn borrow_between_launches(
    device: &Device,
    slots: usize,
    value: ElementType,
) -> Result<(Scratch<'_>, RawBuffer)> {
    borrow_for(device, slots, value, false)
}

fn borrow_for(
    device: &Device,
    slots: usize,
    value: ElementType,
    has_epochs: bool,
) -> Result<(Scratch<'_>, RawBuffer)> {
    let words = HEADER_WORDS + slots * value.size().div_ceil(4);
    if words > MOST_WORDS {
        return Err(Error::Unsupported(format!(
            "{slots} tiles in one call; choose a config with larger tiles"
        )));
    }
    let protocol = if has_epochs { "mailbox" } else { "mailbox without epochs" };
    let scratch = device.persistent_scratch(protocol, words * size_of::<u64>())?;
    let words = scratch.bytes().reinterpret(ElementType::U64)?;
    Ok((scratch, words))
}

/// What a slot held.
#[derive(CubeType, CubeTypeMut, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(super) struct Letter<V: CubePrimitive> {
    pub fold: Fold<V>,
    pub state: u32,
}

/// Draws the block's ticket. Call it first and [`epoch`] late, so that loads hide its latency.
#[cube]
pub(super) fn draw_ticket(mailbox: &mut [u64], #[comptime] warp: u32) -> u64 {
    let lanes = lanes();
    let mut ticket = 0u64;
    if UNIT_POS_X == comptime!(warp * lanes) {
        ticket = fetch_add::<u64>(mailbox, 0, 1u64);
    }
    ticket
}

/// This launch's epoch. In every block, the warp that drew the ticket calls it, once.
#[cube]
pub(super) fn epoch(mailbox: &mut [u64], ticket: u64) -> u32 {
    let epoch = (ticket >> 32) as u32;
    if (lane() == 0) & (ticket as u32 == CUBE_COUNT_X - 1) {
        fetch_add::<u64>(mailbox, 0, 0x1_0000_0000u64 - CUBE_COUNT_X as u64);
        let index = (epoch / LAUNCHES_PER_WIPE) as usize & (mailbox.len() - 1);
        if (epoch % LAUNCHES_PER_WIPE == 0) & (index >= HEADER_WORDS) {
            let word = load_relaxed::<u64>(&*mailbox, index);
            if !is_of_epoch((word >> 32) as u32, epoch) {
                // Fails, as it should, if a block has just posted there.
                compare_exchange::<u64>(mailbox, index, word, 0u64);
            }
        }
    }
    shuffle::<u32>(epoch, 0u32)
}

#[cube]
fn is_of_epoch(tag: u32, epoch: u32) -> bool {
    (tag ^ (epoch << 3)) < 8
}

#[cube]
pub(super) fn post<V: CubePrimitive>(
    mailbox: &mut [u64],
    slot: usize,
    fold: Fold<V>,
    state: u32,
    epoch: u32,
) {
    let count = word_count::<V>();
    let tag = (epoch << 3) | select(fold.closed, CLOSED, 0u32) | state;
    let words = to_words::<V>(fold.value);
    #[unroll]
    for word in 0..count {
        store_relaxed::<u64>(mailbox, HEADER_WORDS + slot * count + word, join(words[word], tag));
    }
}

/// Starts fetching a slot that will be used soon. A cold one would keep its readers waiting for
/// device memory, even after it was posted to.
#[cube]
pub(super) fn warm<V: CubePrimitive>(mailbox: &[u64], slot: usize) {
    let count = word_count::<V>();
    prefetch::<u64>(mailbox, HEADER_WORDS + slot * count);
}

/// One look at a slot.
#[cube]
pub(super) fn peek<V: CubePrimitive>(mailbox: &[u64], slot: usize, epoch: u32) -> Letter<V> {
    let count = word_count::<V>();
    let mut values = Sequence::new();
    let mut tags = Sequence::<u32>::new();
    #[unroll]
    for word in 0..count {
        let loaded = load_relaxed::<u64>(mailbox, HEADER_WORDS + slot * count + word);
        values.push(loaded as u32);
        tags.push((loaded >> 32) as u32);
    }
    // A slot may be posted to twice, so its words must also agree with each other.
    let mut is_whole = is_of_epoch(tags[0], epoch);
    #[unroll]
    for word in 1..count {
        is_whole &= tags[word] == tags[0];
    }
    let fold = Fold::<V>::new(from_words::<V>(&values, 0usize), true, tags[0] & CLOSED != 0);
    Letter::<V> { fold, state: select(is_whole, tags[0] % CLOSED, EMPTY) }
}

/// Waits for a block that started earlier to post.
#[cube]
pub(super) fn wait_for<V: CubePrimitive>(mailbox: &[u64], slot: usize, epoch: u32) -> Fold<V> {
    let mut letter = peek::<V>(mailbox, slot, epoch);
    while letter.state == EMPTY {
        letter = peek::<V>(mailbox, slot, epoch);
    }
    letter.fold
}
