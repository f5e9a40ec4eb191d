//! A block's sort of one tile in shared memory.
//!
//! The keys are dealt into about as many bins as there are keys, by where they lie between the least
//! and the greatest. If that spreads them well, each then finds its place among the few of its bin,
//! whatever the width of the keys. If not, or if they differ in only one digit, the tile is sorted digit
//! by digit.

use super::in_tiles::Spec;
use crate::block::{self, Digits, RadixRank};
use crate::device::columns::Pairs;
use crate::device::ordering::{Key, KeyFormat, Limb, Ordering, Value, precedes};
use crate::fold::Fold;
use crate::operator::Operator;
use crate::ordinal::float_of_ordinal;
use cubecl::prelude::*;
use warpsmith_runtime::ElementType;
use warpsmith_runtime::kernel::instructions::{afresh, count_down_if_less};
use warpsmith_runtime::kernel::memory::{fetch_add, load_words, store_words};
use warpsmith_runtime::kernel::words::join;
use warpsmith_runtime::kernel::{lane, lanes, warp_index};

/// Digits are cheaper once a key's bin holds more keys than this on average.
const FULLEST_BINS: u32 = 16;
/// Floats that span so many powers of two are spread by value.
const OCTAVES: u32 = 4;
/// Items are handled in batches without branches, so that their memory accesses overlap.
const BATCH: u32 = 4;
/// The keys from the start of its bin that every key is compared with. Most bins hold no more.
const MATES: u32 = 4;

/// One thread's pairs. Warps share a tile evenly, however short it is; within its warp's part, a
/// thread's items are a warp's width apart.
#[derive(CubeType)]
pub(in crate::device) struct Held {
    keys: Array<Key>,
    values: Array<Value>,
    /// The length of the tile.
    len: u32,
    /// The items that any thread has.
    rounds: u32,
    /// The place of the first item, and the places from there to the end of the warp's part.
    first: u32,
    left: u32,
    #[cube(comptime)]
    spec: Spec,
}

/// Bounds on the ordinals of a tile.
#[derive(CubeType)]
pub(in crate::device) struct Range {
    pub least: Limb,
    pub greatest: Limb,
}

#[cube]
impl Held {
    /// For a tile of `len` pairs, at least one, which are yet to be [taken](Self::take).
    pub fn empty(len: u32, #[comptime] spec: Spec) -> Held {
        let lanes = lanes();
        let rounds = (len + spec.threads - 1) / spec.threads;
        let first = warp_index() * rounds * lanes + lane();
        let end = u32::min((warp_index() + 1) * rounds * lanes, len);
        Held {
            keys: Array::<Key>::new(comptime!(spec.items as usize)),
            values: Array::<Value>::new(comptime!(spec.items as usize)),
            len,
            rounds,
            first,
            left: end - u32::min(first, end),
            spec,
        }
    }

    /// Loads an item, if there is one, from a `place` of the row that starts at `row`.
    pub fn take(&mut self, #[comptime] item: u32, source: &Pairs, row: usize, place: usize) {
        if self.has(item) {
            self.keys[item as usize] = source.keys[row + place];
            if comptime!(self.spec.format.has_values()) {
                self.values[item as usize] = source.value(row, place, self.spec.format);
            }
        }
    }

    /// Loads the `len` pairs from `first` on, at least one.
    pub fn load(source: &Pairs, first: usize, len: u32, #[comptime] spec: Spec) -> Held {
        let (lanes, mut held) = (lanes(), Held::empty(len, spec));
        #[unroll]
        for item in 0..spec.items {
            held.take(
                item,
                source,
                first,
                held.first as usize + comptime!((item * lanes) as usize),
            );
        }
        held
    }

    /// The least and the greatest ordinal of the tile; for wide keys, of their lower halves.
    pub fn range(&self, ordering: &Ordering) -> Range {
        let spec = self.spec;
        let mut least = Limb::max_value();
        let mut greatest = Limb::from_int(0);
        #[unroll]
        for item in 0..spec.items {
            if self.has(item) {
                let ordinal = ordering.ordinal(self.keys[item as usize], spec.format);
                least = min(least, ordinal);
                greatest = max(greatest, ordinal);
            }
        }
        Range {
            least: block::reduce::<Limb>(least, spec.threads, spec.threads, Operator::MIN).value,
            greatest: block::reduce::<Limb>(greatest, spec.threads, spec.threads, Operator::MAX)
                .value,
        }
    }

    /// Whether each ordinal of the tile is the least or the greatest of the range. One barrier.
    fn has_only_ends(&self, range: &Range, ordering: &Ordering) -> bool {
        let spec = self.spec;
        let mut others = 0u32;
        #[unroll]
        for item in 0..spec.items {
            if self.has(item) {
                let ordinal = ordering.ordinal(self.keys[item as usize], spec.format);
                others |= ((ordinal != range.least) & (ordinal != range.greatest)) as u32;
            }
        }
        block::reduce::<u32>(others, spec.threads, spec.threads, Operator::MAX).value == 0
    }

    /// An item's place in the tile.
    pub fn place(&self, #[comptime] item: u32) -> u32 {
        let lanes = lanes();
        self.first + comptime!(item * lanes)
    }

    pub fn has(&self, #[comptime] item: u32) -> bool {
        let lanes = lanes();
        self.left > comptime!(item * lanes)
    }
}

/// Maps the ordinals of a range onto bins, in order.
#[derive(CubeType)]
struct Spread {
    least: Limb,
    /// Shifts the greatest difference up to the top bit.
    headroom: u32,
    scale: u32,
    /// If not 0, the bins of each unit of an `f32`'s value. Most of a wide range of ordinals are tiny numbers.
    density: f32,
}

#[cube]
impl Spread {
    fn over(range: &Range, #[comptime] spec: Spec) -> Spread {
        let span = range.greatest - range.least;
        let headroom = Limb::leading_zeros(span | Limb::from_int(1));
        let top = top_word(span << Limb::cast_from(headroom), spec.format) | 0x8000_0000u32;
        // Four less than the quotient makes up for any rounding, and for the counter of no bin.
        let scale = (comptime!(spec.tile_len() as f32 * 4_294_967_296.0) / top as f32) as u32 - 4;
        let mut density = 0.0f32;
        if comptime!(spec.spreads_by_value()) {
            let width = value_of(range.greatest) - value_of(range.least);
            let (first, last) = (u32::cast_from(range.least), u32::cast_from(range.greatest));
            // From -2^120 to 2^120, so that no step overflows.
            let is_moderate =
                (first > 0x0480_0000u32) & (last < 0xfb80_0000u32) & (width > 1e-30f32);
            if is_moderate & (last - first >= OCTAVES << 23) {
                density = comptime!(spec.tile_len() as f32 - 5.0) / width;
            }
        }
        Spread { least: range.least, headroom, scale, density }
    }

    /// The same, but bins that were computed before are computed again and hold no registers.
    fn afresh(&self) -> Spread {
        Spread {
            least: self.least,
            headroom: afresh(self.headroom),
            scale: self.scale,
            density: self.density,
        }
    }

    fn bin(&self, ordinal: Limb, #[comptime] spec: Spec) -> u32 {
        let top = top_word((ordinal - self.least) << Limb::cast_from(self.headroom), spec.format);
        let bin = ((top as u64 * self.scale as u64) >> 32) as u32;
        if comptime!(spec.spreads_by_value()) {
            select(
                self.density != 0.0,
                ((value_of(ordinal) - value_of(self.least)) * self.density) as u32,
                bin,
            )
        } else {
            bin
        }
    }
}

/// An `f32` that grows with the ordinal, whatever the order and the bit range.
#[cube]
fn value_of(ordinal: Limb) -> f32 {
    f32::reinterpret(float_of_ordinal::<u32>(u32::cast_from(ordinal), ElementType::F32))
}

#[cube]
fn top_word(limb: Limb, #[comptime] format: KeyFormat) -> u32 {
    u32::cast_from(limb >> Limb::cast_from(comptime!(format.limb_bits() - 32)))
}

/// A block's shared memory.
#[derive(CubeType)]
pub(in crate::device) struct TileSort {
    keys: Shared<[Key]>,
    values: Shared<[Value]>,
    /// Where in the tile each key was at first.
    origins: Shared<[u16]>,
    /// Its counters double as those of the bins, which are numbers 1 and up. Then come spare ones.
    ranker: RadixRank,
    /// If the sort is partial, only so many pairs are written.
    kept: u32,
    #[cube(comptime)]
    is_partial: bool,
    #[cube(comptime)]
    spec: Spec,
}

/// A key in shared memory, on its way to its place.
#[derive(CubeType)]
struct Seeker {
    place: u32,
    key: Key,
    ordinal: Limb,
    origin: u32,
}

#[cube]
impl TileSort {
    pub fn new(#[comptime] spec: Spec) -> TileSort {
        TileSort::allocate(0u32, false, spec)
    }

    /// One that writes only the first `kept` pairs, from one to all of the tile.
    pub fn keeping(kept: u32, #[comptime] spec: Spec) -> TileSort {
        TileSort::allocate(kept, true, spec)
    }

    fn allocate(kept: u32, #[comptime] is_partial: bool, #[comptime] spec: Spec) -> TileSort {
        TileSort {
            keys: Shared::<[Key]>::new_slice(comptime!(spec.shared_len(true))),
            values: Shared::<[Value]>::new_slice(comptime!(
                spec.shared_len(spec.format.has_values())
            )),
            origins: Shared::<[u16]>::new_slice(comptime!(
                spec.shared_len(spec.format.tracks_origins())
            )),
            ranker: RadixRank::new(spec.threads, comptime!(spec.tile_len() + 36)),
            kept,
            is_partial,
            spec,
        }
    }

    /// Writes the pairs, sorted, from `first` on. All threads have loaded theirs before any writes.
    pub fn sort(
        &mut self,
        held: &mut Held,
        range: &Range,
        target: &mut Pairs,
        first: usize,
        ordering: &Ordering,
    ) {
        let format = self.spec.format;
        if comptime!(format.is_wide()) {
            self.sort_by_digits(held, ordering, 0u32, 128u32);
            self.deliver_as_is(target, first, held.len);
        } else {
            let differing = (range.least ^ range.greatest) | Limb::from_int(1);
            let end = comptime!(format.limb_bits()) - Limb::leading_zeros(differing);
            let mut begin = u32::min(ordering.begin, end - 1);
            let spread = Spread::over(range, self.spec);
            let mut is_spread = (end - begin > 8) & (held.len >= MATES);
            if is_spread {
                self.count_into_bins(&*held, ordering, &spread);
                is_spread = self.counts_to_starts() <= held.len * FULLEST_BINS;
            }
            if is_spread {
                self.deal_into_bins(&*held, ordering, &spread.afresh());
                self.deliver_from_bins(target, first, held.len, ordering, &spread);
            } else {
                // One bit tells two values apart.
                if end - begin > 8 {
                    begin = select(held.has_only_ends(range, ordering), end - 1, begin);
                }
                self.sort_by_digits(held, ordering, begin, end);
                self.deliver_as_is(target, first, held.len);
            }
        }
    }

    fn count_into_bins(&mut self, held: &Held, ordering: &Ordering, spread: &Spread) {
        let spec = self.spec;
        let mut zeros = Sequence::<u32>::new();
        #[unroll]
        for _ in 0..4 {
            zeros.push(0u32.runtime());
        }
        #[unroll]
        for quad in 0..comptime!(spec.items / 4) {
            let first = UNIT_POS_X as usize * 4 + comptime!((4 * quad * spec.threads) as usize);
            store_words::<u32>(&mut self.ranker.counters, first, &zeros, 4usize);
        }
        sync_cube();
        #[unroll]
        for batch in 0..comptime!(spec.items / BATCH) {
            if held.rounds > comptime!(batch * BATCH) {
                #[unroll]
                for item in comptime!(batch * BATCH)..comptime!((batch + 1) * BATCH) {
                    self.add_to_bin(held, item, ordering, spread);
                }
            }
        }
        sync_cube();
    }

    /// Atomics cannot be predicated, so missing items go to a spare counter of their lane.
    fn add_to_bin(
        &mut self,
        held: &Held,
        #[comptime] item: u32,
        ordering: &Ordering,
        spread: &Spread,
    ) -> u32 {
        let spec = self.spec;
        let bin = spread.bin(ordering.ordinal(held.keys[item as usize], spec.format), spec);
        let counter = select(held.has(item), bin, lane() + comptime!(spec.tile_len()));
        fetch_add::<u32>(&mut self.ranker.counters, counter as usize + 1, 1u32)
    }

    /// Returns the sum, over the keys, of the keys in their bins. Bins after the kept keys do not count.
    fn counts_to_starts(&mut self) -> u32 {
        let spec = self.spec;
        let first = UNIT_POS_X as usize * comptime!(spec.items as usize);
        let mut sum = 0u32;
        let mut squares = 0u32;
        #[unroll]
        for quad in 0..comptime!(spec.items as usize / 4) {
            let counts = load_words::<u32>(&self.ranker.counters, first + 4 * quad, 4usize);
            #[unroll]
            for index in 0..4usize {
                sum += counts[index];
                squares += counts[index] * counts[index];
            }
        }
        let own = Fold::<u64>::of(join(sum, squares));
        let scanned = block::scan::<u64>(own, spec.threads, spec.threads, false, Operator::SUM);
        let mut next = select(scanned.before.exists, scanned.before.value as u32, 0u32);
        let mut so_far = select(scanned.before.exists, (scanned.before.value >> 32) as u32, 0u32);
        let mut until_kept = Shared::<[u32]>::new_slice(1usize);
        #[unroll]
        for quad in 0..comptime!(spec.items as usize / 4) {
            let counts = load_words::<u32>(&self.ranker.counters, first + 4 * quad, 4usize);
            let mut starts = Sequence::<u32>::new();
            #[unroll]
            for index in 0..4usize {
                let start = next;
                starts.push(start);
                next += counts[index];
                if comptime!(self.is_partial) {
                    so_far += counts[index] * counts[index];
                    if (start < self.kept) & (self.kept <= next) {
                        until_kept[0] = so_far;
                    }
                }
            }
            store_words::<u32>(&mut self.ranker.counters, first + 4 * quad, &starts, 4usize);
        }
        sync_cube();
        if comptime!(self.is_partial) { until_kept[0] } else { (scanned.total.value >> 32) as u32 }
    }

    /// Puts the pairs in any order within their bins, and leaves each counter at its bin's end.
    fn deal_into_bins(&mut self, held: &Held, ordering: &Ordering, spread: &Spread) {
        let spec = self.spec;
        #[unroll]
        for batch in 0..comptime!(spec.items / BATCH) {
            let first = comptime!(batch * BATCH);
            if held.rounds > first {
                let mut places = Sequence::<u32>::new();
                #[unroll]
                for item in first..comptime!(first + BATCH) {
                    places.push(self.add_to_bin(held, item, ordering, spread));
                }
                #[unroll]
                for item in first..comptime!(first + BATCH) {
                    if held.has(item) {
                        let place = places[comptime!((item - first) as usize)];
                        self.put(place, held, item);
                        if comptime!(spec.format.tracks_origins()) {
                            self.origins[place as usize] = held.place(item) as u16;
                        }
                    }
                }
            }
        }
        sync_cube();
    }

    /// Neighbouring lanes have neighbouring keys, so reads hardly conflict and writes coalesce.
    fn deliver_from_bins(
        &self,
        target: &mut Pairs,
        first: usize,
        len: u32,
        ordering: &Ordering,
        spread: &Spread,
    ) {
        let spec = self.spec;
        let mut end = len;
        if comptime!(self.is_partial) {
            let last_bin = spread.bin(self.seeker(self.kept - 1, ordering).ordinal, spec);
            end = self.ranker.counters[last_bin as usize + 1];
        }
        let mut place = UNIT_POS_X;
        while place < end {
            let mut seekers = Sequence::<Seeker>::new();
            let mut ranks = Array::<u32>::new(comptime!(BATCH as usize));
            let mut is_crowded = false;
            #[unroll]
            for item in 0..comptime!(BATCH as usize) {
                // Past the end, a thread does its first key again.
                let next = place + comptime!(item as u32 * spec.threads);
                let seeker = self.seeker(select(next < end, next, place), ordering);
                let bin = spread.bin(seeker.ordinal, spec) as usize;
                // Keys of other bins are all less or all greater, so it does no harm to count them.
                let start = u32::min(self.ranker.counters[bin], len - MATES);
                is_crowded |= self.ranker.counters[bin + 1] > start + MATES;
                let mut negated = 0u32;
                #[unroll]
                for mate in 0..MATES {
                    negated = self.count_down(negated, start, mate, &seeker, ordering);
                }
                ranks[item] = start - negated;
                seekers.push(seeker);
            }
            if is_crowded {
                #[unroll]
                for item in 0..comptime!(BATCH as usize) {
                    let bin = spread.afresh().bin(seekers.index(item).ordinal, spec) as usize;
                    let bin_end = self.ranker.counters[bin + 1];
                    let mut mate = self.ranker.counters[bin] + MATES;
                    while mate < bin_end {
                        ranks[item] -=
                            self.count_down(0u32, 0u32, mate, seekers.index(item), ordering);
                        mate = afresh(mate + 1);
                    }
                }
            }
            #[unroll]
            for item in 0..comptime!(BATCH as usize) {
                let seeker = seekers.index(item);
                if comptime!(!self.is_partial) | (ranks[item] < self.kept) {
                    let value = self.value(seeker.place);
                    target.deliver(first + ranks[item] as usize, seeker.key, value, spec.format);
                }
            }
            place += comptime!(BATCH * spec.threads);
        }
    }

    fn seeker(&self, place: u32, ordering: &Ordering) -> Seeker {
        let key = self.keys[place as usize];
        Seeker {
            place,
            key,
            ordinal: ordering.ordinal(key, self.spec.format),
            origin: if comptime!(self.spec.format.tracks_origins()) {
                self.origins[place as usize] as u32
            } else {
                place
            },
        }
    }

    /// `count`, less 1 if the key `mate` places after `start` goes before the seeker.
    fn count_down(
        &self,
        count: u32,
        start: u32,
        mate: u32,
        seeker: &Seeker,
        ordering: &Ordering,
    ) -> u32 {
        let (format, place) = (self.spec.format, start as usize + mate as usize);
        let ordinal = ordering.ordinal(self.keys[place], format);
        // Where equal keys are identical, any order will do for them.
        let tracks = comptime!(format.tracks_origins());
        let origin = if tracks { self.origins[place] as u32 } else { mate };
        let own_origin = if tracks { seeker.origin } else { seeker.place - start };
        if comptime!(format.limb_bits() == 32) {
            let (high, own_high) = (u32::cast_from(ordinal), u32::cast_from(seeker.ordinal));
            count_down_if_less(count, origin, high, own_origin, own_high)
        } else {
            count - precedes(ordinal, origin, seeker.ordinal, own_origin, format) as u32
        }
    }

    /// Leaves the pairs in shared memory, sorted by the bits `begin..end` and maybe a few above.
    fn sort_by_digits(&mut self, held: &mut Held, ordering: &Ordering, begin: u32, end: u32) {
        let spec = self.spec;
        let mut shift = begin;
        loop {
            let window = ordering.digit(shift, spec.format);
            let mut digits = Digits::zeroed(spec.items);
            self.ranker.clear();
            #[unroll]
            for item in 0..spec.items {
                // Places past the end get the last digit, and so stay at the end.
                let digit = window.read_digit(held.keys[item as usize], spec.format);
                digits.insert(item, select(held.has(item), digit, 255u32));
                if held.rounds > item {
                    self.ranker.count(&digits, item);
                }
            }
            self.ranker.offsets();
            digits.repack();
            #[unroll]
            for item in 0..spec.items {
                if held.rounds > item {
                    let rank = self.ranker.rank(&digits, item);
                    self.put(rank, &*held, item);
                }
            }
            sync_cube();
            shift += 8;
            if shift >= end {
                break;
            }
            #[unroll]
            for item in 0..spec.items {
                if held.has(item) {
                    held.keys[item as usize] = self.keys[held.place(item) as usize];
                    held.values[item as usize] = self.value(held.place(item));
                }
            }
        }
    }

    fn deliver_as_is(&self, target: &mut Pairs, first: usize, len: u32) {
        let end = if comptime!(self.is_partial) { self.kept } else { len };
        for place in range_stepped(UNIT_POS_X, end, self.spec.threads) {
            target.deliver(
                first + place as usize,
                self.keys[place as usize],
                self.value(place),
                self.spec.format,
            );
        }
    }

    fn put(&mut self, place: u32, held: &Held, #[comptime] item: u32) {
        self.keys[place as usize] = held.keys[item as usize];
        if comptime!(self.spec.format.has_values()) {
            self.values[place as usize] = held.values[item as usize];
        }
    }

    fn value(&self, place: u32) -> Value {
        if comptime!(self.spec.format.has_values()) {
            self.values[place as usize]
        } else {
            Value::cast_from(0u32)
        }
    }
}
