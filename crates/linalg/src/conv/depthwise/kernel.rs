//! The depthwise kernels.

use super::config::Shape;
use super::pixels::{Index, Step, first_of, load_into};
use crate::gemm::operand::Item;
use crate::gemm::output::{Finish, Output, Run, Sum};
use crate::gemm::window::{Direction, Window};
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::{Divisor, block_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{ElementType, parameter_struct};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub shape: Shape,
    pub tile: [u32; 2],
    pub threads: u32,
    pub finish: Finish,
    /// Whether a weight gradient's taps are stored the last first.
    pub is_flipped: bool,
    /// Whether its last tiles reach past the places, down and across.
    pub overhangs: [bool; 2],
}

/// A pixel that a tile meets in one direction: how far it lies from the tile's first, and each place and
/// tap that leads there.
type Meeting = (u32, Vec<(u32, u32)>);

impl Spec {
    /// Those of one piece of the filter, down for `side` 0 and else across.
    fn meetings(self, side: usize) -> Vec<Meeting> {
        let (shape, mut meetings) = (self.shape, std::collections::BTreeMap::<_, Vec<_>>::new());
        for place in 0..self.tile[side] {
            for tap in 0..[shape.piece_rows(), shape.taps[1]][side] {
                let pixel = place
                    .wrapping_mul(shape.strides[side])
                    .wrapping_add(tap * shape.dilations[side]);
                meetings.entry(pixel).or_default().push((place, tap));
            }
        }
        meetings.into_iter().collect()
    }

    /// A thread's values of a tile, and of a piece of the filter.
    fn tile_len(self) -> usize {
        (self.tile[0] * self.tile[1] * self.shape.channels) as usize
    }

    fn piece_len(self) -> usize {
        let shape = self.shape;
        (shape.piece_rows() * shape.taps[1] * shape.group.channels * shape.channels) as usize
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn ignores_previous_kernel(&self) -> bool {
        self.finish.is_independent
    }

    fn bind_types(&self, scope: &Scope) {
        scope.register_type::<Item>(self.shape.element.stored().0);
        let index = if self.shape.is_huge { ElementType::U64 } else { ElementType::U32 };
        scope.register_type::<Index>(index.stored().0);
        self.finish.bind_types(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        self.finish.shapes()
    }
}

/// The kernel parameter for a [`Grid`](super::Grid).
#[derive(CubeType)]
pub(super) struct Crew {
    down: Divisor,
    across: Divisor,
    words: Divisor,
    parts: Divisor,
    tiles: u32,
    threads: u32,
}

parameter_struct!(CrewExpand { down, across, words, parts, tiles, threads });

/// A tile's image, and its first place and channel.
#[derive(CubeType)]
struct Tile {
    image: u32,
    p: u32,
    q: u32,
    channel: u32,
}

#[cube]
impl Crew {
    /// A thread's first channel, its part and its piece.
    fn task(&self, thread: u32, #[comptime] shape: Shape) -> (u32, u32, u32) {
        if shape.lanes_take_channels {
            let (rest, word) = self.words.split(thread);
            let (piece, part) = self.parts.split(rest);
            (word * shape.channels, part, piece)
        } else {
            let (rest, part) = self.parts.split(thread);
            let (piece, word) = self.words.split(rest);
            (word * shape.channels, part, piece)
        }
    }

    fn tile(&self, number: u32, channel: u32, #[comptime] spec: Spec) -> Tile {
        let (strip, column) = self.across.split(number);
        let (image, row) = self.down.split(strip);
        Tile {
            image,
            p: row * comptime!(spec.tile[0]),
            q: column * comptime!(spec.tile[1]),
            channel,
        }
    }
}

#[cube]
pub(super) fn convolve_depthwise(
    x: &[Item],
    images: &Window,
    w: &[Item],
    filter: &Window,
    output: &mut Output,
    crew: &Crew,
    #[comptime] spec: Spec,
) {
    let (shape, thread) = (comptime!(spec.shape), block_index() as u32 * spec.threads + UNIT_POS_X);
    if thread < crew.threads {
        let (channel, number, _piece) = crew.task(thread, shape);
        let tile = crew.tile(number, channel, spec);
        let mut sums = zeros(comptime!(spec.tile_len()));
        let mut weights = Array::<Sum>::new(comptime!(spec.piece_len()));
        for piece in 0..comptime!(shape.pieces()) {
            #[unroll]
            for tap in 0..comptime!(shape.piece_rows() * shape.taps[1]) {
                let (down, across) = comptime!((tap / shape.taps[1], tap % shape.taps[1]));
                let down = Step::within(&filter.down, filter.down.tap(piece + down));
                let across = Step::within(&filter.across, filter.across.tap(across));
                let members = comptime!(shape.group.channels);
                #[unroll]
                for member in 0..members {
                    let first = if comptime!(members == 1) {
                        first_of(filter, 0u32, channel)
                    } else {
                        first_of(filter, channel + member, 0u32)
                    };
                    let number = comptime!(tap * members + member);
                    load_into(&mut weights, number, w, first, &down, &across, shape);
                }
            }
            meet(&mut sums, &weights, x, images, &tile, piece, false, spec);
        }
        let (height, span) =
            (images.down.places.value, crew.across.value * comptime!(spec.tile[1]));
        #[unroll]
        for row in 0..comptime!(spec.tile[0]) {
            if tile.p + row < height {
                let first = (tile.image * height + tile.p + row) * span + tile.q;
                let mut runs = Sequence::<Run>::new();
                #[unroll]
                for column in 0..comptime!(spec.tile[1]) {
                    let sums = channels_of(&sums, comptime!(row * spec.tile[1] + column), shape);
                    runs.push(Run { row: first + column, column: channel, sums });
                }
                output.put(0u32, &runs, comptime!(spec.finish));
            }
        }
    }
}

/// Each part of the tiles leaves its sums in a layer of the output.
#[cube]
pub(super) fn sum_weight_gradients(
    x: &[Item],
    images: &Window,
    dy: &[Item],
    gradients: &Window,
    output: &mut Output,
    crew: &Crew,
    #[comptime] spec: Spec,
) {
    let (shape, thread) = (comptime!(spec.shape), block_index() as u32 * spec.threads + UNIT_POS_X);
    if thread < crew.threads {
        let (channel, part, piece) = crew.task(thread, shape);
        let mut sums = zeros(comptime!(spec.piece_len()));
        for number in range_stepped(part, crew.tiles, crew.parts.value) {
            let tile = crew.tile(number, channel, spec);
            add_tile(&mut sums, x, images, dy, gradients, &tile, piece, spec);
        }
        // A place past the last adds 0 times a pixel, which may be infinite. Then each is taken alone.
        if comptime!(spec.overhangs != [false; 2] && shape.element.is_float()) {
            let is_spoilt = clear_if_spoilt(&mut sums);
            if is_spoilt {
                let alone = comptime!(Spec { tile: [1, 1], overhangs: [false; 2], ..spec });
                for number in range_stepped(part, crew.tiles, crew.parts.value) {
                    let tile = crew.tile(number, channel, spec);
                    let bottom = u32::min(tile.p + comptime!(spec.tile[0]), gradients.down.len);
                    let right = u32::min(tile.q + comptime!(spec.tile[1]), gradients.across.len);
                    for p in tile.p..bottom {
                        for q in tile.q..right {
                            let place = Tile { image: tile.image, p, q, channel };
                            add_tile(&mut sums, x, images, dy, gradients, &place, piece, alone);
                        }
                    }
                }
            }
        }
        let taps = comptime!(shape.piece_rows() * shape.taps[1]);
        #[unroll]
        for tap in 0..taps {
            let number = piece * taps + tap;
            let row = if spec.is_flipped { output.rows - 1 - number } else { number };
            let mut runs = Sequence::<Run>::new();
            runs.push(Run { row, column: channel, sums: channels_of(&sums, tap, shape) });
            output.put(part, &runs, comptime!(spec.finish));
        }
    }
}

/// Adds a tile's products to the `sums` of a piece of the filter.
#[cube]
fn add_tile(
    sums: &mut Array<Sum>,
    x: &[Item],
    images: &Window,
    dy: &[Item],
    gradients: &Window,
    tile: &Tile,
    piece: u32,
    #[comptime] spec: Spec,
) {
    let mut values = Array::<Sum>::new(comptime!(spec.tile_len()));
    let first = first_of(gradients, tile.image, tile.channel);
    #[unroll]
    for place in 0..comptime!(spec.tile[0] * spec.tile[1]) {
        let (down, across) = comptime!((place / spec.tile[1], place % spec.tile[1]));
        let down = step_to(&gradients.down, tile.p + down, comptime!(spec.overhangs[0]));
        let across = step_to(&gradients.across, tile.q + across, comptime!(spec.overhangs[1]));
        load_into(&mut values, place, dy, first, &down, &across, spec.shape);
    }
    meet(sums, &values, x, images, tile, piece, true, spec);
}

#[cube]
fn step_to(direction: &Direction, place: u32, #[comptime] overhangs: bool) -> Step {
    #[comptime]
    match overhangs {
        true => Step::to(direction, place),
        false => Step::within(direction, place),
    }
}

/// For each place of the tile and each tap of the piece, multiplies the pixel where they meet. If it
/// `sums_taps`, the `factors` are those of the places and the `sums` those of the taps; else the reverse.
#[cube]
#[allow(clippy::needless_range_loop, reason = "CubeCL unrolls only ranges")]
fn meet(
    sums: &mut Array<Sum>,
    factors: &Array<Sum>,
    x: &[Item],
    images: &Window,
    tile: &Tile,
    piece: u32,
    #[comptime] sums_taps: bool,
    #[comptime] spec: Spec,
) {
    let (shape, down, across) = comptime!((spec.shape, spec.meetings(0), spec.meetings(1)));
    let (top, left) =
        (images.down.place(tile.p) + images.down.tap(piece), images.across.place(tile.q));
    let first = first_of(images, tile.image, tile.channel);
    let mut line = Array::<Sum>::new(comptime!(across.len() * shape.channels as usize));
    #[unroll]
    for row in 0..comptime!(down.len()) {
        #[unroll]
        for column in 0..comptime!(across.len()) {
            let (y, right) = comptime!((down[row].0, across[column].0));
            let (down, across) =
                (Step::to(&images.down, top + y), Step::to(&images.across, left + right));
            load_into(&mut line, comptime!(column as u32), x, first, &down, &across, shape);
        }
        let terms = comptime!(terms_of(&down[row], &across, spec));
        #[unroll]
        for term in 0..comptime!(terms.len()) {
            let (pixel, place, tap) = comptime!(terms[term]);
            let (sum, factor) = comptime!(if sums_taps { (tap, place) } else { (place, tap) });
            sums[sum] += line[pixel] * factors[factor];
        }
    }
}

/// For each product with a line of pixels, the indices of its values: in the line, the tile and the piece.
fn terms_of(line: &Meeting, across: &[Meeting], spec: Spec) -> Vec<(usize, usize, usize)> {
    let (Shape { channels, group, .. }, mut terms) = (spec.shape, Vec::new());
    for (pixel, (_, meetings)) in (0..).zip(across) {
        for ((p, r), (q, s)) in
            line.1.iter().flat_map(|down| meetings.iter().map(move |own| (down, own)))
        {
            let (place, tap) = (p * spec.tile[1] + q, r * spec.shape.taps[1] + s);
            for (member, channel) in
                (0..group.channels).flat_map(|member| (0..channels).map(move |own| (member, own)))
            {
                let [read, summed] = match (group.channels, group.is_turned) {
                    (1, _) => [channel; 2],
                    (_, false) => [channel, member],
                    (_, true) => [member, channel],
                };
                let values =
                    [(pixel, read), (place, summed), (tap * group.channels + member, channel)];
                terms.push(values.map(|(number, own)| (number * channels + own) as usize).into());
            }
        }
    }
    terms
}

/// Whether any sum was a NaN, in which case all are now 0.
#[cube]
fn clear_if_spoilt(sums: &mut Array<Sum>) -> bool {
    let mut is_spoilt = false;
    #[unroll]
    for index in 0..sums.len() {
        is_spoilt |= f32::cast_from(sums[index]).is_nan();
    }
    if is_spoilt {
        #[unroll]
        for index in 0..sums.len() {
            sums[index] = Sum::from_int(0);
        }
    }
    is_spoilt
}

#[cube]
fn zeros(#[comptime] len: usize) -> Array<Sum> {
    let mut values = Array::<Sum>::new(len);
    #[unroll]
    for index in 0..len {
        values[index] = Sum::from_int(0);
    }
    values
}

#[cube]
fn channels_of(
    values: &Array<Sum>,
    #[comptime] number: u32,
    #[comptime] shape: Shape,
) -> Sequence<Sum> {
    let mut channels = Sequence::<Sum>::new();
    #[unroll]
    for channel in 0..shape.channels {
        channels.push(values[comptime!((number * shape.channels + channel) as usize)]);
    }
    channels
}
