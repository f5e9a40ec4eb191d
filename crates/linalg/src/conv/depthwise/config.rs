//! The shape of a depthwise convolution, and the tunable choices of its kernels.

use crate::gemm::patches::Patches;
use serde::{Deserialize, Serialize};
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, ElementType};

/// Up to so many weights of a channel or group stay in registers. Larger filters are taken row by row.
const MOST_HELD_TAPS: u32 = 49;
const LONGEST_TILE_SIDE: u32 = 8;
/// With fewer results than 2 to this power, what counts is how soon one thread is done.
const FEW_ITEMS_BITS: u32 = 15;

/// The channels of a group, which has as many filters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::conv) struct Group {
    pub channels: u32,
    /// Whether the images have a channel for each filter, as in a data gradient.
    pub is_turned: bool,
}

impl Group {
    pub const SINGLE: Self = Self { channels: 1, is_turned: false };
}

/// What the kernels are compiled for, whatever their config. Each pair is down, then across.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub element: ElementType,
    pub taps: [u32; 2],
    pub strides: [u32; 2],
    pub dilations: [u32; 2],
    /// A thread's neighbouring channels.
    pub channels: u32,
    /// If it has several channels, those are the thread's.
    pub group: Group,
    /// Whether neighbouring lanes take neighbouring channels, or else neighbouring tiles.
    pub lanes_take_channels: bool,
    /// Whether an input's indices need more than 32 bits.
    pub is_huge: bool,
}

impl Shape {
    /// For images, and the other tensor that is read.
    pub fn of(
        inputs @ [images, _]: [&Patches; 2],
        group: Group,
        lanes_take_channels: bool,
    ) -> Self {
        let element = images.tensor.element();
        let per_word = (4 / element.size()).max(1);
        let has_words = inputs.iter().all(|own| own.is_aligned_to(per_word))
            && images.channels().is_multiple_of(per_word);
        let in_word = if has_words && lanes_take_channels { per_word as u32 } else { 1 };
        Self {
            element,
            taps: images.walks.map(|walk| walk.taps as u32),
            strides: images.walks.map(|walk| walk.stride as u32),
            dilations: images.walks.map(|walk| walk.step as u32),
            channels: if group.channels > 1 { group.channels } else { in_word },
            group,
            lanes_take_channels,
            is_huge: inputs.iter().any(|own| own.tensor.items.len() > u32::MAX as usize),
        }
    }

    /// The rows of taps that are taken together, and the pieces that those are of the filter.
    pub fn piece_rows(self) -> u32 {
        let holds_all = self.taps[0] <= MOST_HELD_TAPS / self.group.channels.pow(2) / self.taps[1];
        if holds_all { self.taps[0] } else { 1 }
    }

    pub fn pieces(self) -> u32 {
        self.taps[0] / self.piece_rows()
    }

    /// Its size class has six bits for each of the taps and two for each of the strides, as far as those
    /// reach; the layout; and every second octave of the items. Above those is the octave of the group.
    pub fn problem(self, images: &Patches) -> Problem {
        let ([r, s], [down, across]) =
            (self.taps.map(|own| own.min(63)), self.strides.map(|own| own.min(3)));
        let (by_channels, items) =
            (u32::from(self.lanes_take_channels), images.places() * images.channels());
        let [height, width] = images.walks.map(|walk| walk.places as u32);
        let is_light = self.lanes_take_channels && r * s <= 9 && down * across == 1;
        Problem {
            element: self.element,
            second: None,
            size_class: self.group.channels.ilog2() << 22
                | ((((r << 6 | s) << 2 | down) << 2 | across) << 1 | by_channels) << 5
                | (items.ilog2() / 2),
            shape: [
                height,
                width,
                by_channels,
                u32::from(is_light),
                items.ilog2(),
                self.group.channels,
                0,
                0,
            ],
        }
    }
}

/// For the weight gradient, or else for the other two passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct DepthwiseConfig<const SUMS_WEIGHTS: bool> {
    /// Of a thread's tile.
    pub rows: u32,
    pub columns: u32,
    pub warps: u32,
}

impl<const SUMS_WEIGHTS: bool> Config for DepthwiseConfig<SUMS_WEIGHTS> {
    const KERNEL: &'static str =
        ["conv_depthwise", "conv_depthwise_weights"][SUMS_WEIGHTS as usize];

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let [height, width, by_channels, is_light, items_bits, group, ..] = problem.shape;
        // Small filters without a stride leave registers for larger tiles.
        let most = match (by_channels == 1, is_light == 1, SUMS_WEIGHTS) {
            _ if items_bits < FEW_ITEMS_BITS && SUMS_WEIGHTS => [1, 2],
            _ if group > 1 && items_bits < 18 => [1, 4],
            _ if group > 1 && items_bits < 22 => [2, 4],
            _ if group > 1 => [4, 4],
            (false, ..) => [8, 2],
            (_, true, false) => [8, 4],
            (_, false, true) => [2, 7],
            _ => [4, 7],
        };
        // Devices with narrow warps have few registers.
        let most = most.map(|side: u32| if device.lanes < 32 { side.min(2) } else { side });
        let side = |len: u32, most: u32| {
            // For a weight gradient, tiles that reach past the last place take more code.
            let dividing = (most / 2 + 1..=most).rfind(|&side| len.is_multiple_of(side));
            dividing.filter(|_| SUMS_WEIGHTS).unwrap_or(len.div_ceil(len.div_ceil(most)))
        };
        Self {
            rows: side(height, most[0]),
            columns: side(width, most[1]),
            warps: if is_light == 1 && group == 1 { 2 } else { 4 },
        }
    }

    fn candidates(_: &Capabilities, problem: &Problem) -> Vec<Self> {
        let columns: &[u32] = if problem.shape[2] == 1 { &[2, 4, 7, 8] } else { &[1, 2] };
        let tiles = columns.iter().flat_map(|&columns| [1, 2, 4, 7, 8].map(|rows| (rows, columns)));
        let tiles = tiles.filter(|(rows, columns)| (4..=32).contains(&(rows * columns)));
        tiles
            .flat_map(|(rows, columns)| [2, 4].map(|warps| Self { rows, columns, warps }))
            .collect()
    }

    fn check(&self, _: &Capabilities, _: &Problem) -> Result<(), String> {
        let counts = [self.rows, self.columns, self.warps];
        let are_legal = counts.iter().all(|count| (1..=LONGEST_TILE_SIDE).contains(count));
        are_legal.then_some(()).ok_or(format!("each count is from 1 to {LONGEST_TILE_SIDE}"))
    }
}
