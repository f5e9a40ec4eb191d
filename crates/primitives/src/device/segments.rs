//! Segments that are given by their offsets, and how a tile finds those that concern it.
//!
//! The offsets, with begins and ends taken in turn, are one rising list of *bounds*. They cut the
//! items into *intervals*: number `j` ends at bound `j`, and the last at the end of the items. An
//! interval is a segment or a gap.
//!
//! Each tile searches for the intervals at its two ends, and checks all between. Neighbours get the
//! same answer for the end that they share, so even among wrong offsets each pair is checked.

use super::marks::{Marks, run_place};
use super::single_pass::{Place, Tiling};
use crate::fused::{Expression, InPlace, Reader, ReaderExpand, Recipe, Source, check_apart};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::{ballot, shuffle};
use warpsmith_runtime::kernel::memory::fetch_or;
use warpsmith_runtime::kernel::{
    Dynamic, Fault, Faults, FaultsExpand, MayFault, Slot, block_index, lane, lanes, warp_index,
};
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::{Device, Element, Result, parameter_struct, require};

/// Stretches of items that are worked on apart. They come in order and do not overlap, and may be
/// empty or leave gaps.
///
/// Offsets are integers. If they decrease or pass the end, the results are arbitrary, nothing outside
/// the buffers is touched, and the next sync or download returns an error.
///
/// ```
/// use warpsmith_primitives::{Reduce, Segments, Sum};
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (items, offsets) = (device.upload(&[1u32, 2, 3, 4])?, device.upload(&[0u32, 3, 3, 4])?);
/// let sums = device.alloc::<u32>(3)?;
/// Reduce::new(Sum).run_segmented(&device, &items, &Segments::offsets(&offsets), &sums)?;
/// assert_eq!(device.download(&sums)?, [6, 0, 4]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Segments {
    begins: Expression,
    /// Nothing if each ends where the next begins.
    ends: Expression,
    row_len: Option<usize>,
}

impl Segments {
    pub(super) const NONE: Self =
        Self { begins: Expression::NOTHING, ends: Expression::NOTHING, row_len: None };

    /// Segment `i` is `offsets[i]..offsets[i + 1]`, so there is one offset more than segments.
    pub fn offsets<O: Element>(offsets: impl Into<Source<O>>) -> Self {
        Self { begins: offsets.into().raw, ..Self::NONE }
    }

    /// Segment `i` is `begins[i]..ends[i]`.
    pub fn between<O: Element>(begins: impl Into<Source<O>>, ends: impl Into<Source<O>>) -> Self {
        Self { begins: begins.into().raw, ends: ends.into().raw, row_len: None }
    }

    /// Each segment has `len` items, and together they are all items.
    pub fn of_len(len: usize) -> Self {
        Self { row_len: Some(len), ..Self::NONE }
    }

    /// The offsets of so many rows.
    pub(super) fn of_rows(rows: usize, row_len: usize) -> Self {
        Self { begins: Expression::indices(0, row_len, rows + 1), ..Self::of_len(row_len) }
    }

    pub(super) fn row_len(&self) -> Option<usize> {
        self.row_len
    }

    pub(super) fn check_instead_of(&self, row_len: Option<usize>) -> Result {
        require!(row_len.is_none(), "a call goes by rows or by segments, not by both");
        Ok(())
    }

    /// What a call that may be given either goes by: rows of one length, or offsets.
    pub(super) fn or_rows(
        segments: Option<&Self>,
        row_len: Option<usize>,
    ) -> Result<(Option<usize>, Option<&Self>)> {
        let Some(segments) = segments else { return Ok((row_len, None)) };
        segments.check_instead_of(row_len)?;
        Ok((segments.row_len, segments.row_len.is_none().then_some(segments)))
    }

    pub(super) fn form(&self) -> Form {
        Form { is_paired: self.ends.recipe.exists(), are_rows: self.row_len.is_some() }
    }

    /// Their form, if they are sound as far as the host can tell, and `output` spares them.
    pub(super) fn checked(&self, device: &Device, output: &Expression) -> Result<Form> {
        let Self { begins, ends, .. } = self;
        let (element, is_paired) = (begins.element(), ends.recipe.exists());
        require!(element.is_integer(), "offsets are integers, not {element}");
        require!(
            is_paired || begins.len > 0,
            "there is one offset more than segments, so at least one"
        );
        require!(
            !is_paired || begins.len == ends.len,
            "there are {} begins, but {} ends",
            begins.len,
            ends.len
        );
        require!(
            begins.extent().count.or(ends.extent().count).is_none(),
            "offsets cannot have a count on the device; let the spare segments be empty"
        );
        check_apart(device, &[begins, ends, output], InPlace::Refused)?;
        Ok(self.form())
    }

    pub(super) fn count(&self) -> usize {
        self.begins.len.saturating_sub(usize::from(!self.ends.recipe.exists()))
    }

    /// The segments and the gaps around them.
    pub(super) fn intervals(&self) -> usize {
        self.begins.len + self.ends.len + 1
    }

    /// Whether each can have a block of its own, with all blocks running at once and none for long.
    pub(super) fn are_few(&self, device: &Device, len: usize, most_len: usize) -> bool {
        const LONGEST_MEAN: usize = 8192;
        let resident = 16 * device.capabilities().multiprocessors as usize;
        (1..=resident).contains(&self.count()) && len <= most_len.min(LONGEST_MEAN * self.count())
    }

    pub(super) fn recipes(&self) -> [Recipe; 2] {
        [self.begins.recipe, self.ends.recipe]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Form {
    /// Whether there are begins and ends, so that every other interval is a gap.
    is_paired: bool,
    /// Whether they are those of rows, which a count on the device may cut short.
    are_rows: bool,
}

type Offset = Dynamic<Segments>;

pub(super) fn bind_offsets(scope: &Scope, begins: Recipe) {
    Offset::bind(scope, begins.element());
}

/// The kernel parameter for [`Segments`]. It takes two shapes.
#[derive(CubeType)]
pub(super) struct Bounds {
    count: usize,
    begins: Reader<Offset>,
    ends: Reader<Offset>,
    pub faults: Faults,
}

parameter_struct!(BoundsExpand { count, begins, ends, faults });

impl<'a> Argument<'a, &'static mut BoundsExpand> for &'a Segments {
    fn push(self, arguments: &mut Arguments<'a>) {
        arguments.scalar((self.begins.len + self.ends.len) as u64);
        Argument::<&ReaderExpand<Offset>>::push(&self.begins, arguments);
        Argument::<&ReaderExpand<Offset>>::push(&self.ends, arguments);
        let are_given = self.begins.recipe.exists() && self.row_len.is_none();
        Argument::<&mut FaultsExpand>::push(MayFault(are_given), arguments);
    }
}

/// The items between two neighbouring bounds.
#[derive(CubeType)]
pub(super) struct Interval {
    pub start: u64,
    pub end: u64,
    pub is_gap: bool,
    /// Its number among the segments, if it is one.
    pub segment: usize,
}

/// Intervals whose bounds a thread has in flight.
pub(super) const BATCH: usize = 4;

#[cube]
impl Bounds {
    fn at(&self, bound: usize, #[comptime] form: Form) -> u64 {
        if form.is_paired {
            let offset =
                if bound & 1 == 0 { self.begins.get(bound / 2) } else { self.ends.get(bound / 2) };
            u64::cast_from(offset)
        } else {
            u64::cast_from(self.begins.get(bound))
        }
    }

    pub fn interval(&self, number: usize, all: usize, #[comptime] form: Form) -> Interval {
        let mut start = 0u64;
        let mut end = all as u64;
        // Clamped as well, since Mesa's software driver makes loads that all lanes share ahead of their test.
        if number != 0 {
            start = self.at(usize::max(number, 1) - 1, form);
        }
        if number < self.count {
            end = self.at(number, form);
        }
        if form.are_rows {
            start = u64::min(start, all as u64);
            end = u64::min(end, all as u64);
        }
        if form.is_paired {
            Interval { start, end, is_gap: number & 1 == 0, segment: number / 2 }
        } else {
            Interval {
                start,
                end,
                is_gap: (number == 0) | (number == self.count),
                segment: number - 1,
            }
        }
    }

    /// The items of one segment, kept within `all`. It checks the offsets up to the next segment's.
    pub fn segment(&mut self, segment: usize, all: usize, #[comptime] form: Form) -> Interval {
        let number = if form.is_paired { 2 * segment + 1 } else { segment + 1 };
        self.checked(number + 1, all, form);
        self.checked(number, all, form)
    }

    /// Whether an interval ends before it starts, so that others may overlap.
    pub fn is_reversed(&self, number: usize, all: usize, #[comptime] form: Form) -> bool {
        let given = self.interval(number, all, form);
        given.start > given.end
    }

    /// The segments and the gaps around them.
    pub fn intervals(&self) -> usize {
        self.count + 1
    }

    /// An interval, kept within `all`.
    pub fn checked(&mut self, number: usize, all: usize, #[comptime] form: Form) -> Interval {
        let given = self.interval(number, all, form);
        if given.start > given.end {
            self.faults.report(Fault::BadOffsets);
        }
        let end = u64::min(given.end, all as u64);
        Interval {
            start: u64::min(given.start, end),
            end,
            is_gap: given.is_gap,
            segment: given.segment,
        }
    }

    /// The number of the interval that holds item `index`. For a whole warp.
    ///
    /// The first probes crowd around where it would be if all segments were equally long, and the
    /// second around where it would be if those between the two nearest probes were.
    pub fn interval_of(&self, index: usize, all: usize, #[comptime] form: Form) -> usize {
        let lanes = lanes();
        let mut low = 0u64;
        let mut high = self.count as u64;
        let is_above = lane() >= lanes / 2;
        let rank = select(is_above, lane() - lanes / 2, lanes / 2 - lane());
        let distance = select(rank <= 3, rank, 2u32 << (2 * (u32::max(rank, 3) - 3)));
        let mut probe =
            beside((index as f32 / all as f32 * self.count as f32) as u64, distance, is_above);
        let mut round = 0u32;
        while low < high {
            probe = u64::min(u64::max(probe, low), high - 1);
            let bound = self.at(probe as usize, form);
            let before = u32::min(u32::trailing_zeros(ballot(bound > index as u64)), lanes);
            let (lower, upper) = (u32::max(before, 1) - 1, u32::min(before, lanes - 1));
            let (below, above) = (shuffle::<u64>(probe, lower), shuffle::<u64>(probe, upper));
            low = select(before != 0, below + 1, low);
            high = select(before != lanes, above, high);
            round += 1;
            if (round == 1) & (low < high) {
                let gap = (u64::max(bound, index as u64) - u64::min(bound, index as u64)) as f32;
                let (behind, ahead) = (shuffle::<f32>(gap, lower), shuffle::<f32>(gap, upper));
                let guess = low + (behind / (behind + ahead + 1.0) * (high - low) as f32) as u64;
                probe = beside(guess, u32::max(rank, rank * rank * rank / 48), is_above);
            } else {
                probe = low + (high - low) * (lane() + 1) as u64 / comptime!(lanes as u64 + 1);
            }
        }
        low as usize
    }
}

#[cube]
fn beside(guess: u64, distance: u32, is_above: bool) -> u64 {
    select(is_above, guess + distance as u64, guess - u64::min(distance as u64, guess))
}

/// The intervals `first..=last`, which are those that touch a tile; all but the last end in it.
#[derive(CubeType)]
pub(super) struct Cuts {
    pub first: usize,
    pub last: usize,
    /// On the first item of each interval.
    pub heads: Marks,
    /// On the last item of each in the tile.
    pub tails: Marks,
    /// On the items of gaps, if asked for.
    pub gaps: Marks,
}

/// For all threads of a block of two warps or more. Two barriers.
#[cube]
pub(super) fn find_cuts(
    bounds: &mut Bounds,
    place: &Place,
    #[comptime] with_gaps: bool,
    #[comptime] form: Form,
    #[comptime] tiling: Tiling,
) -> Cuts {
    let words = comptime!(tiling.tile_len() / 32 + 2);
    let mut heads = Shared::<[u32]>::new_slice(comptime!(words as usize));
    let mut gaps =
        Shared::<[u32]>::new_slice(comptime!(if with_gaps { words as usize } else { 1 }));
    let mut ends = Shared::<[u64]>::new_slice(2usize);
    for word in range_stepped(UNIT_POS_X, words, tiling.threads) {
        heads[word as usize] = 0;
        if with_gaps {
            gaps[word as usize] = 0;
        }
    }
    if warp_index() < 2 {
        let is_start = warp_index() == 0;
        let index = select(is_start, place.tile_first, place.tile_first + place.tile_len as usize);
        let mut number = bounds.count;
        if is_start & (block_index() == 0) {
            number = 0;
        } else if index < place.all {
            number = bounds.interval_of(index, place.all, form);
        }
        if lane() == 0 {
            ends[warp_index() as usize] = number as u64;
        }
    }
    sync_cube();

    let (first, last) = (ends[0] as usize, ends[1] as usize);
    let (tile_first, tile_len) = (place.tile_first as u64, place.tile_len as u64);
    let threads = comptime!(tiling.threads as usize);
    let mut is_wrong = first > last;
    let mut number = first + UNIT_POS_X as usize;
    while number <= last {
        let mut intervals = Sequence::<Interval>::new();
        #[unroll]
        for step in 0..BATCH {
            intervals.push(bounds.interval(
                usize::min(number + step * threads, last),
                place.all,
                form,
            ));
        }
        #[unroll]
        for step in 0..BATCH {
            let interval = intervals.index(step);
            is_wrong |= interval.start > interval.end;
            let start = interval.start - tile_first;
            if number + step * threads <= last {
                if start < tile_len {
                    fetch_or::<u32>(&mut heads, start as usize / 32, 1u32 << (start as u32 % 32));
                }
                if interval.is_gap & with_gaps {
                    let (start, end) = (within(interval.start, place), within(interval.end, place));
                    set_bits(&mut gaps, start, end);
                }
            }
        }
        number += BATCH * threads;
    }
    if UNIT_POS_X == 0 {
        fetch_or::<u32>(&mut heads, place.tile_len as usize / 32, 1u32 << (place.tile_len % 32));
    }
    if is_wrong {
        bounds.faults.report(Fault::BadOffsets);
    }
    sync_cube();
    let gaps = if with_gaps { own_marks(&gaps, false, tiling) } else { Marks::none(tiling.layout) };
    let starts = own_marks(&heads, false, tiling).and(&Marks::first(place.len, tiling.layout));
    Cuts { first, last, heads: starts, tails: own_marks(&heads, true, tiling), gaps }
}

/// The place in the tile, or at its end, that is nearest to `index`.
#[cube]
pub(super) fn within(index: u64, place: &Place) -> u32 {
    let first = place.tile_first as u64;
    u64::min(u64::max(index, first) - first, place.tile_len as u64) as u32
}

#[cube]
fn set_bits(words: &mut [u32], start: u32, end: u32) {
    let mut bit = start;
    while bit < end {
        let count = u32::min(end - bit, 32 - bit % 32);
        fetch_or::<u32>(words, bit as usize / 32, 0xffff_ffffu32 >> (32 - count) << (bit % 32));
        bit += count;
    }
}

/// The bit of each of this lane's items, or of the item after it.
#[cube]
fn own_marks(words: &[u32], #[comptime] of_next: bool, #[comptime] tiling: Tiling) -> Marks {
    let layout = tiling.layout;
    let mut marks = Marks::none(layout);
    #[unroll]
    for run in 0..layout.runs {
        let place = warp_index() * comptime!(layout.items()) + run_place(run, layout);
        let mut bits = words[place as usize / 32] >> (place % 32);
        if of_next {
            bits = (bits >> 1) | (words[place as usize / 32 + 1] << (31 - place % 32));
        }
        marks.insert(run, bits & comptime!(u32::MAX >> (32 - layout.run_len)));
    }
    marks
}
