//! The kernel that repeats a piece. It uses only what users can.

use warpsmith::block::{self, BINS, Bins, Digits, RadixRank, RunDecoder, Tallies};
use warpsmith::cubecl::{self, prelude::*};
use warpsmith::kernel::words::{from_words, to_words, word_count};
use warpsmith::kernel::{Dynamic, Slot, block_index, from_value, lanes, to_value};
use warpsmith::launch::Specialization;
use warpsmith::team::{self, Arrangement, Exchange, Tile};
use warpsmith::{Comparison, ElementType, Fold, Operator, Side, warp};

/// The tag of a thread that holds no result of a reduction.
pub(super) const NO_TAG: u32 = u32::MAX;

/// What is done to a tile. Reductions store their result where the first tag says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Piece {
    /// Nothing but a load and a store in that arrangement.
    Transfer(Arrangement),
    /// A load and a store that go by way of striped items.
    Transpose,
    Rearrange(Arrangement, Arrangement),
    Shuffle {
        to_striped: bool,
    },
    /// The tags are the ranks.
    Scatter(Arrangement),
    WarpReduce,
    WarpReduceToAll,
    /// The tagged lanes are the heads.
    WarpReduceSegments,
    BlockReduce,
    WarpScan {
        inclusive: bool,
    },
    BlockScan {
        inclusive: bool,
    },
    Differences(Side),
    /// The tags get 1 for a head and 2 for a tail.
    Discontinuities {
        heads: bool,
        tails: bool,
    },
    Bitonic {
        stable: bool,
    },
    MergeSort,
    RadixSort,
    /// The tags get the ranks.
    Rank,
    /// Each block stores a tag for each bin.
    Histogram {
        by_ranking: bool,
    },
    /// The tags are the lengths, whose mean is this.
    Decode(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub piece: Piece,
    pub element: ElementType,
    pub tile: Tile,
    /// Whether all tiles are full.
    pub is_whole: bool,
    pub reads_tags: bool,
    pub writes_items: bool,
    pub writes_tags: bool,
    pub blocks_per_multiprocessor: u32,
}

impl Spec {
    fn arrangement(self) -> Arrangement {
        match self.piece {
            Piece::Transfer(arrangement) => arrangement,
            Piece::Transpose | Piece::Rank => Arrangement::WarpStriped,
            _ => Arrangement::Blocked,
        }
    }

    fn reduces(self) -> bool {
        use Piece::*;
        matches!(self.piece, WarpReduce | WarpReduceToAll | WarpReduceSegments | BlockReduce)
    }

    fn stores_as_it_goes(self) -> bool {
        matches!(self.piece, Piece::Histogram { .. } | Piece::Decode(_))
    }
}

type Stored = Dynamic<Spec>;
type Value = Dynamic<Piece>;

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.tile.threads
    }

    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        (self.blocks_per_multiprocessor != 0).then_some(self.blocks_per_multiprocessor)
    }

    fn bind_types(&self, scope: &Scope) {
        Stored::bind(scope, self.element);
        Value::bind(scope, self.element.value());
    }
}

/// Each repeat seems to need the one before, since the compiler cannot know that `zero` is zero.
#[cube]
pub(super) fn repeat_piece(
    input: &[Stored],
    input_tags: &[u32],
    results: &mut [Stored],
    result_tags: &mut [u32],
    repeats: u32,
    zero: u32,
    #[comptime] spec: Spec,
) {
    let (tile, arrangement) = comptime!((spec.tile, spec.arrangement()));
    let (each, size) = comptime!((tile.items as usize, tile.size() as usize));
    let first =
        (block_index() * comptime!(tile.teams() as usize) + team::index(tile) as usize) * size;
    let count = if spec.is_whole {
        comptime!(tile.size()).runtime()
    } else {
        usize::min(usize::max(input.len(), first) - first, size) as u32
    };
    let mut stored = team::load::<Stored>(input, first, count, arrangement, tile);
    if comptime!(matches!(spec.piece, Piece::Transfer(_) | Piece::Transpose)) {
        if comptime!(spec.piece == Piece::Transpose) {
            let lanes = lanes();
            let warp = comptime!(Tile::of_warps(tile.threads, lanes, tile.items));
            Exchange::<Stored>::new(warp).rearrange(
                &mut stored,
                Arrangement::Striped,
                Arrangement::Blocked,
            );
            Exchange::<Stored>::new(warp).rearrange(
                &mut stored,
                Arrangement::Blocked,
                Arrangement::Striped,
            );
        }
        team::store::<Stored>(results, first, count, &stored, arrangement, tile);
    } else {
        let tagged = if spec.reads_tags { count } else { 0u32.runtime() };
        let given_tags = team::load::<u32>(input_tags, first, tagged, arrangement, tile);
        let mut items = Array::<Value>::new(each);
        let mut tags = Array::<u32>::new(each);
        for repeat in 0..repeats {
            #[unroll]
            for item in 0..each {
                let tag = if spec.writes_tags { tags[item] } else { 0u32.runtime() };
                items[item] = refreshed(
                    to_value::<Stored, Value>(stored[item], spec.element),
                    items[item],
                    tag,
                    zero,
                );
                tags[item] = given_tags[item];
            }
            if comptime!(spec.stores_as_it_goes()) {
                let is_last = repeat + 1 == repeats;
                expand_or_count(
                    &mut items,
                    &mut tags,
                    results,
                    result_tags,
                    count,
                    is_last,
                    zero,
                    spec,
                );
            } else {
                apply(&mut items, &mut tags, count, spec);
            }
            team::sync(tile);
        }
        if comptime!(spec.reduces()) {
            if (tags[0] != NO_TAG) & (team::member(tile) * tile.items < count) {
                results[tags[0] as usize] = from_value::<Value, Stored>(items[0], spec.element);
            }
        } else if comptime!(spec.stores_as_it_goes()) {
            // Never stored, but it keeps the earlier repeats from being dropped.
            if zero != 0 {
                store_values(results, first, count, &items, spec);
            }
        } else {
            if spec.writes_items {
                store_values(results, first, count, &items, spec);
            }
            if spec.writes_tags {
                team::store::<u32>(result_tags, first, count, &tags, arrangement, tile);
            }
        }
    }
}

#[cube]
fn refreshed(original: Value, last: Value, tag: u32, zero: u32) -> Value {
    let (own, others) = (to_words::<Value>(original), to_words::<Value>(last));
    let mut words = Sequence::<u32>::new();
    #[unroll]
    for word in 0..word_count::<Value>() {
        let other = if comptime!(word == 0) { others[word] ^ tag } else { others[word] };
        words.push(own[word] ^ (other & zero));
    }
    from_words::<Value>(&words, 0usize)
}

#[cube]
fn store_values(
    results: &mut [Stored],
    first: usize,
    count: u32,
    items: &Array<Value>,
    #[comptime] spec: Spec,
) {
    let mut stored = Array::<Stored>::new(items.len());
    #[unroll]
    for item in 0..items.len() {
        stored[item] = from_value::<Value, Stored>(items[item], spec.element);
    }
    team::store::<Stored>(results, first, count, &stored, comptime!(spec.arrangement()), spec.tile);
}

#[cube]
fn apply(items: &mut Array<Value>, tags: &mut Array<u32>, count: u32, #[comptime] spec: Spec) {
    let tile = spec.tile;
    let (threads, width) = comptime!((tile.threads, tile.width));
    let nothing = Fold::<Value>::empty();
    match spec.piece {
        Piece::Rearrange(from, to) => Exchange::<Value>::new(tile).rearrange(items, from, to),
        Piece::Shuffle { to_striped } => {
            if to_striped {
                warp::blocked_to_striped::<Value>(items, width);
            } else {
                warp::striped_to_blocked::<Value>(items, width);
            }
        }
        Piece::Scatter(to) => Exchange::<Value>::new(tile).scatter(items, &*tags, to),
        Piece::WarpReduce => {
            items[0] = warp::reduce::<Value>(items[0], count, width, Operator::SUM).value;
        }
        Piece::WarpReduceToAll => {
            items[0] = warp::reduce_to_all::<Value>(items[0], width, Operator::SUM);
        }
        Piece::WarpReduceSegments => {
            items[0] =
                warp::reduce_segments::<Value>(items[0], tags[0] != NO_TAG, width, Operator::SUM);
        }
        Piece::BlockReduce => {
            items[0] = block::reduce_items::<Value>(&*items, count, threads, Operator::SUM).value;
        }
        Piece::WarpScan { inclusive } => {
            if inclusive {
                items[0] = warp::inclusive_scan::<Value>(
                    items[0],
                    team::member(tile),
                    width,
                    Operator::SUM,
                );
            } else {
                let before = warp::exclusive_scan::<Value>(
                    items[0],
                    team::member(tile),
                    width,
                    Operator::SUM,
                );
                items[0] = select(before.exists, before.value, nothing.value);
            }
        }
        Piece::BlockScan { inclusive } => {
            let initial = if inclusive { nothing } else { Fold::<Value>::of(nothing.value) };
            block::scan_items::<Value>(items, count, initial, inclusive, threads, Operator::SUM);
        }
        Piece::Differences(side) => {
            block::adjacent_differences::<Value>(
                items,
                count,
                nothing,
                side,
                threads,
                comptime!(Operator::minus()),
            );
        }
        Piece::Discontinuities { heads, tails } => {
            if heads {
                flag(&*items, tags, count, Side::Left, threads);
            }
            if tails {
                flag(&*items, tags, count, Side::Right, threads);
            }
        }
        Piece::Bitonic { stable } => {
            if comptime!(stable || spec.reads_tags) {
                team::bitonic_sort_pairs::<Value, u32>(
                    items,
                    tags,
                    count,
                    stable,
                    tile,
                    Comparison::LESS,
                );
            } else {
                team::bitonic_sort::<Value>(items, count, tile, Comparison::LESS);
            }
        }
        Piece::MergeSort => {
            if spec.reads_tags {
                team::merge_sort_pairs::<Value, u32>(items, tags, count, tile, Comparison::LESS);
            } else {
                team::merge_sort::<Value>(items, count, tile, Comparison::LESS);
            }
        }
        Piece::RadixSort => {
            let bits = comptime!(8 * spec.element.value().size() as u32);
            if spec.reads_tags {
                block::radix_sort_pairs::<Value, u32>(
                    items, tags, count, 0u32, bits, false, threads,
                );
            } else {
                block::radix_sort::<Value>(items, count, 0u32, bits, false, threads);
            }
        }
        Piece::Rank => {
            let mut ranker = RadixRank::new(threads, 0u32);
            let digits = count_digits(&mut ranker, &*items, count, spec);
            ranker.offsets();
            #[unroll]
            for item in 0..tile.items {
                tags[item as usize] = ranker.rank(&digits, item);
            }
        }
        _ => {}
    }
}

#[cube]
fn flag(
    items: &Array<Value>,
    tags: &mut Array<u32>,
    count: u32,
    #[comptime] side: Side,
    #[comptime] threads: u32,
) {
    let flags = block::discontinuities::<Value>(
        items,
        count,
        Fold::<Value>::empty(),
        side,
        threads,
        Comparison::EQUAL,
    );
    #[unroll]
    for item in 0..items.len() {
        tags[item] += flags[item] << comptime!((side == Side::Right) as u32);
    }
}

/// Missing items get the last digit.
#[cube]
fn count_digits(
    ranker: &mut RadixRank,
    items: &Array<Value>,
    count: u32,
    #[comptime] spec: Spec,
) -> Digits {
    let mut digits = Digits::zeroed(comptime!(spec.tile.items));
    ranker.clear();
    #[unroll]
    for item in 0..comptime!(spec.tile.items) {
        digits.insert(
            item,
            select(exists(item, count, spec), low_byte(items[item as usize]), 255u32),
        );
        ranker.count(&digits, item);
    }
    digits
}

#[cube]
fn exists(#[comptime] item: u32, count: u32, #[comptime] spec: Spec) -> bool {
    (team::place(item, comptime!(spec.arrangement()), spec.tile) < count) | spec.is_whole
}

#[cube]
fn low_byte(item: Value) -> u32 {
    let words = to_words::<Value>(item);
    words[0] & 255
}

/// The pieces whose results do not take the place of the items.
#[cube]
fn expand_or_count(
    items: &mut Array<Value>,
    tags: &mut Array<u32>,
    results: &mut [Stored],
    result_tags: &mut [u32],
    count: u32,
    is_last: bool,
    zero: u32,
    #[comptime] spec: Spec,
) {
    let tile = spec.tile;
    let first_bin = block_index() * comptime!(BINS as usize);
    match spec.piece {
        Piece::Decode(mean) => {
            let decoder = RunDecoder::<Value>::new(&*items, &*tags, tile.threads);
            let start = block_index() * comptime!((tile.size() * mean) as usize);
            for done in range_stepped(0u32, decoder.len, comptime!(tile.size())) {
                let mut decoded = Array::<Value>::new(comptime!(tile.items as usize));
                decoder.decode(done + UNIT_POS_X * tile.items, &mut decoded);
                #[unroll]
                for item in 0..comptime!(tile.items as usize) {
                    items[item] = refreshed(items[item], decoded[item], 0u32, zero);
                }
                if is_last {
                    store_values(
                        results,
                        start + done as usize,
                        decoder.len - done,
                        &decoded,
                        spec,
                    );
                }
            }
        }
        Piece::Histogram { by_ranking } => {
            if by_ranking {
                let mut ranker = RadixRank::new(tile.threads, 0u32);
                count_digits(&mut ranker, &*items, count, spec);
                let bins = ranker.offsets();
                #[unroll]
                for own in 0..comptime!(Bins::owned(tile.threads)) {
                    let bin = bins.first + comptime!(own as u32);
                    let total =
                        bins.counts[own] - select(bin == 255, comptime!(tile.size()) - count, 0u32);
                    tags[0] += total;
                    if is_last & (bin < BINS) {
                        result_tags[first_bin + bin as usize] = total;
                    }
                }
            } else {
                let mut tallies = Tallies::new(BINS, 1u32, tile.threads);
                tallies.clear();
                sync_cube();
                #[unroll]
                for item in 0..tile.items {
                    if exists(item, count, spec) {
                        tallies.add(low_byte(items[item as usize]));
                    }
                }
                sync_cube();
                for bin in range_stepped(UNIT_POS_X, BINS, tile.threads) {
                    let total = tallies.total(bin);
                    tags[0] += total;
                    if is_last {
                        result_tags[first_bin + bin as usize] = total;
                    }
                }
            }
        }
        _ => {}
    }
}
