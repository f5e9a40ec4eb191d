//! Moving each key to its side of the one that [`super::narrowing`] has found, the *pivot*.

use super::narrowing::{self, EQUAL, LESS, PREFIX, RANK, STATE_WORDS};
use crate::device::columns::Pairs;
use crate::device::ordering::{Key, Limb, Ordering, Value};
use crate::device::tiling::items_from;
use crate::fold::Fold;
use crate::operator::Operator;
use crate::team::{self, Arrangement, Tile};
use crate::{block, warp};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::{ballot, lanes_below};
use warpsmith_runtime::kernel::memory::prefetch_range;
use warpsmith_runtime::kernel::{lane, warp_index};
use warpsmith_runtime::launch::Specialization;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub chunks: narrowing::Spec,
    /// Whether the keys after the pivot are written too. If not, it is just one of those before.
    pub keeps_rest: bool,
}

impl Spec {
    /// Of one warp. Each key takes a register or two here, however narrow it is.
    fn tile(self) -> Tile {
        let narrowing::Spec { threads, layout, .. } = self.chunks;
        Tile::of_warps(threads, layout.width, layout.runs * layout.run_len.min(4))
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.chunks.threads
    }

    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        Some(1024u32.div_ceil(self.chunks.threads).min(16))
    }

    fn bind_types(&self, scope: &Scope) {
        self.chunks.bind_types(scope);
    }
}

/// Counts of the keys below the pivot's ordinal and of those that have it share a word.
const ONE_EQUAL: u32 = 1 << 16;

#[derive(CubeType)]
struct Pivot {
    ordinal: Limb,
    /// The keys with that ordinal that come before it.
    ties: usize,
    place: usize,
}

#[cube]
pub(super) fn split(
    keys: &[Key],
    target: &mut Pairs,
    states: &[u64],
    ordering: &Ordering,
    chunk_len: usize,
    nth: usize,
    #[comptime] spec: Spec,
) {
    let (tile, format) = comptime!((spec.tile(), spec.chunks.format));
    let (tile_len, warps) = comptime!((tile.threads * tile.items, tile.teams()));
    let pivot =
        Pivot { ordinal: Limb::cast_from(states[PREFIX]), ties: states[RANK] as usize, place: nth };
    let mut less = of_earlier_blocks(states, LESS, tile.threads);
    let mut equal = of_earlier_blocks(states, EQUAL, tile.threads);
    let start = CUBE_POS_X as usize * chunk_len;
    let end = usize::min(start + chunk_len, keys.len());
    for tile_first in range_stepped(start, end, comptime!(tile_len as usize)) {
        let first = tile_first + (warp_index() * comptime!(tile.size())) as usize;
        let len = items_from(end, first, comptime!(tile.size()));
        let held = team::load::<Key>(keys, first, len, Arrangement::Striped, tile);
        if UNIT_POS_X == 0 {
            let next = tile_first + comptime!(tile_len as usize);
            prefetch_range::<Key>(keys, next, items_from(end, next, tile_len));
        }
        let mut own = 0u32;
        #[unroll]
        for item in 0..tile.items {
            let ordinal = ordering.ordinal(held[item as usize], format);
            if team::place(item, Arrangement::Striped, tile) < len {
                own += (ordinal < pivot.ordinal) as u32
                    + select(ordinal == pivot.ordinal, ONE_EQUAL, 0u32);
            }
        }
        let in_warp = warp::reduce_to_all::<u32>(own, tile.width, Operator::SUM);
        let scanned = block::scan_warps::<u32>(
            Fold::<u32>::of(in_warp),
            warps,
            tile.threads,
            false,
            Operator::SUM,
        );
        let before = select(scanned.before.exists, scanned.before.value, 0u32);
        if (in_warp != 0) | spec.keeps_rest {
            let (less, equal) =
                (less + (before % ONE_EQUAL) as usize, equal + (before / ONE_EQUAL) as usize);
            scatter(&held, first, len, less, equal, &pivot, target, ordering, spec);
        }
        less += (scanned.total.value % ONE_EQUAL) as usize;
        equal += (scanned.total.value / ONE_EQUAL) as usize;
        sync_cube();
    }
}

/// The sum of one word of their states.
#[cube]
fn of_earlier_blocks(states: &[u64], #[comptime] word: usize, #[comptime] threads: u32) -> usize {
    let mut sum = 0u64;
    for block in range_stepped(UNIT_POS_X, CUBE_POS_X, threads) {
        sum += states[block as usize * STATE_WORDS + word];
    }
    block::reduce::<u64>(sum, threads, threads, Operator::SUM).value as usize
}

/// Writes a warp's `len` striped keys from `first` on, which `less` and `equal` keys precede.
#[cube]
fn scatter(
    held: &Array<Key>,
    first: usize,
    len: u32,
    less: usize,
    equal: usize,
    pivot: &Pivot,
    target: &mut Pairs,
    ordering: &Ordering,
    #[comptime] spec: Spec,
) {
    let (tile, format) = comptime!((spec.tile(), spec.chunks.format));
    let in_front = pivot.ties + comptime!(!spec.keeps_rest as usize);
    let front = less + usize::min(equal, in_front);
    let back = pivot.place + 1 + first - less - usize::min(equal, pivot.ties + 1);
    // The warp's equal keys that go in front, and those up to and with the pivot.
    let ties = items_from(in_front, equal, comptime!(tile.size()));
    let with_pivot = items_from(pivot.ties + 1, equal, comptime!(tile.size()));
    let mut all_less = 0u32;
    let mut all_equal = 0u32;
    #[unroll]
    for item in 0..tile.items {
        let (key, place) = (held[item as usize], lane() + comptime!(item * tile.width));
        let ordinal = ordering.ordinal(key, format);
        let (is_less, is_equal) = (ordinal < pivot.ordinal, ordinal == pivot.ordinal);
        let (lesser, equals) = (ballot(is_less), ballot(is_equal));
        let less_before = all_less + u32::count_ones(lesser & lanes_below());
        let equal_before = all_equal + u32::count_ones(equals & lanes_below());
        all_less += u32::count_ones(lesser);
        all_equal += u32::count_ones(equals);

        let is_front = is_less | (is_equal & (equal_before < ties));
        let is_kept = is_less | (is_equal & (equal_before < with_pivot));
        let mut index = front + (less_before + u32::min(equal_before, ties)) as usize;
        if spec.keeps_rest {
            let behind = place - less_before - u32::min(equal_before, with_pivot);
            index = select(is_front, index, select(is_kept, pivot.place, back + behind as usize));
        }
        if (place < len) & (is_front | spec.keeps_rest) {
            target.deliver(index, key, Value::cast_from(first + place as usize), format);
        }
    }
}
