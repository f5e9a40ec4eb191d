//! The shape of a stem, and the tunable choices of its kernel.

use crate::gemm::engines::check_blocks;
use crate::gemm::operand::CHUNK_BYTES;
use crate::gemm::stage::Staging;
use serde::{Deserialize, Serialize};
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, ElementType};

/// The registers that a thread needs beside its sums.
const OTHER_REGISTERS: u32 = 56;
/// With fewer warps, a multiprocessor mostly waits.
const BUSY_WARPS: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub element: ElementType,
    pub channels: u32,
    /// Down, and across.
    pub taps: [u32; 2],
    pub strides: [u32; 2],
    /// The places across.
    pub width: u32,
    pub filters: u32,
    /// The lines of places in all images, rounded down to a power of two.
    pub lines: u32,
    /// The engine's.
    pub block: [u32; 3],
}

impl Shape {
    /// Without what a kernel learns only as it runs.
    pub fn compiled(self) -> Self {
        Self { width: 0, filters: 0, lines: 0, ..self }
    }

    fn chunk_len(self) -> u32 {
        (CHUNK_BYTES / self.element.size()) as u32
    }

    /// The items of a pixel in shared memory: so many that each place starts on a chunk.
    pub fn pixel_len(self) -> u32 {
        let least = self.chunk_len() >> self.strides[1].trailing_zeros();
        least.max(self.channels.next_power_of_two())
    }

    /// The ks of one row of taps, and those rounded up for the engine.
    pub fn filled(self) -> u32 {
        self.taps[1] * self.pixel_len()
    }

    pub fn depth(self) -> u32 {
        self.filled().next_multiple_of(self.block[2])
    }

    pub fn fits(self, device: &Capabilities) -> bool {
        StemConfig::LEAST.shared_bytes(self) <= device.max_shared_bytes
    }

    /// Its size class has the taps, strides and channels in four bits each, the octave of the filters,
    /// and every second one of the `places`.
    pub fn problem(self, output: ElementType, places: usize) -> Problem {
        let Self { taps: [r, s], strides: [down, across], channels, width, filters, .. } = self;
        let small = [r, s, down, across, channels].iter().fold(0, |bits, own| bits << 4 | own);
        let [rows, columns, ks] = self.block;
        Problem {
            element: self.element,
            second: Some(output),
            size_class: (small << 5 | filters.ilog2()) << 4 | (places.ilog2() / 2),
            shape: [small, width, filters, rows, columns, ks, self.lines, 0],
        }
    }

    fn of(problem: &Problem) -> Self {
        let [small, width, filters, rows, columns, ks, lines, _] = problem.shape;
        let [r, s, down, across, channels] = [16, 12, 8, 4, 0].map(|shift| small >> shift & 15);
        let (element, block) = (problem.element, [rows, columns, ks]);
        Self {
            element,
            channels,
            taps: [r, s],
            strides: [down, across],
            width,
            filters,
            lines,
            block,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct StemConfig {
    /// The warps that take different lines of a tile, and different filters.
    pub warps_m: u32,
    pub warps_n: u32,
    /// A warp's blocks along a line, and of filters.
    pub blocks_m: u32,
    pub blocks_n: u32,
    /// The lines that a warp takes in turn.
    pub lines_per_warp: u32,
    pub blocks_per_multiprocessor: u32,
}

impl StemConfig {
    const LEAST: Self = Self {
        warps_m: 1,
        warps_n: 1,
        blocks_m: 1,
        blocks_n: 1,
        lines_per_warp: 1,
        blocks_per_multiprocessor: 1,
    };

    pub fn warps(self) -> u32 {
        self.warps_m * self.warps_n
    }

    /// A tile's lines of results, the places along each, and its filters.
    pub fn tile(self, shape: Shape) -> [u32; 3] {
        let filters = self.warps_n * self.blocks_n * shape.block[1];
        [self.warps_m * self.lines_per_warp, self.blocks_m * shape.block[0], filters]
    }

    /// The image lines that a tile meets, and how each of them lies in shared memory.
    pub fn image_staging(self, shape: Shape) -> (u32, Staging) {
        let ([lines, places, _], pitch) = (self.tile(shape), shape.strides[1] * shape.pixel_len());
        let (depth, filled) = (shape.depth(), shape.filled());
        let rows = places - 1 + depth.div_ceil(pitch);
        let staging = Staging { rows, depth, is_k_major: true, pitch, filled };
        ((lines - 1) * shape.strides[0] + shape.taps[0], staging)
    }

    /// Of one row of the filters' taps.
    pub fn filter_staging(self, shape: Shape) -> Staging {
        Staging::padded(self.tile(shape)[2], shape.depth(), true, shape.chunk_len())
    }

    fn shared_bytes(self, shape: Shape) -> usize {
        let (lines, of_images) = self.image_staging(shape);
        let items = lines * of_images.room() + shape.taps[0] * self.filter_staging(shape).room();
        let passed = 4 * self.warps() * shape.block[0] * shape.block[1];
        items as usize * shape.element.size() + passed as usize + 384
    }

    /// Those of a thread.
    pub fn sums(self, shape: Shape, lanes: u32) -> u32 {
        self.blocks_m * self.blocks_n * shape.block[0] * shape.block[1] / lanes
    }

    /// With as many blocks as registers and shared memory allow.
    fn resident(self, shape: Shape, device: &Capabilities) -> Self {
        let sums = self.sums(shape, device.lanes);
        let by_registers = 65_536 / (self.warps() * device.lanes * (sums + OTHER_REGISTERS));
        let by_memory = (device.max_shared_bytes + 1024) / (self.shared_bytes(shape) + 1024);
        Self { blocks_per_multiprocessor: by_registers.min(by_memory as u32).min(8), ..self }
    }

    /// The fragments that are multiplied, loaded or staged for each that is needed.
    fn cost(self, shape: Shape, device: &Capabilities) -> f64 {
        let [lines, places, filters] = self.tile(shape);
        let overhang = |len: u32, tile| f64::from(len.next_multiple_of(tile)) / f64::from(len);
        let loading = 1.0 / f64::from(self.blocks_m) + 1.0 / f64::from(self.blocks_n);
        let staging = 16.0 * f64::from(self.image_staging(shape).0) / f64::from(lines * filters);
        // A block that is alone multiplies nothing while it stages.
        let waiting = 1.0 + 0.5 / f64::from(self.blocks_per_multiprocessor);
        let tiles = f64::from(shape.lines.div_ceil(lines))
            * f64::from(shape.width.div_ceil(places))
            * f64::from(shape.filters.div_ceil(filters));
        let idling =
            f64::from(BUSY_WARPS * device.multiprocessors) / (tiles * f64::from(self.warps()));
        idling.max(1.0)
            * overhang(shape.width, places)
            * overhang(shape.filters, filters)
            * (1.0 + loading + staging)
            * waiting
    }
}

impl Config for StemConfig {
    const KERNEL: &str = "conv_stem";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        Self::candidates(device, problem).first().copied().unwrap_or(Self::LEAST)
    }

    fn candidates(device: &Capabilities, problem: &Problem) -> Vec<Self> {
        let shape = Shape::of(problem);
        // Devices with narrower warps get as many fewer blocks.
        let most_blocks = 16 * device.lanes / 32;
        let blocks = (1..=8).flat_map(|down| [1, 2, 4].map(|across| (down, across)));
        let blocks = blocks.filter(|(down, across)| down * across <= most_blocks);
        let layouts = [(4, 1, 1), (4, 1, 2), (2, 2, 1), (2, 2, 2), (2, 2, 4), (4, 2, 2)];
        let configs = blocks.flat_map(|(blocks_m, blocks_n)| {
            layouts.map(|(warps_m, warps_n, lines_per_warp)| {
                Self { warps_m, warps_n, blocks_m, blocks_n, lines_per_warp, ..Self::LEAST }
                    .resident(shape, device)
            })
        });
        let mut legal = Vec::from_iter(configs.filter(|own| own.check(device, problem).is_ok()));
        legal.sort_by(|one, other| one.cost(shape, device).total_cmp(&other.cost(shape, device)));
        legal.truncate(20);
        legal
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        check_blocks([self.blocks_m, self.blocks_n])?;
        let counts =
            [self.warps_m, self.warps_n, self.lines_per_warp, self.blocks_per_multiprocessor];
        let most = (device.max_threads_per_block / device.lanes).min(16);
        if !counts.iter().all(|count| (1..=16).contains(count)) || self.warps() > most {
            return Err(format!(
                "each count is from 1 to 16, and a block has {most} warps at most"
            ));
        }
        let (bytes, limit) = (self.shared_bytes(Shape::of(problem)), device.max_shared_bytes);
        (bytes <= limit)
            .then_some(())
            .ok_or(format!("it needs {bytes} bytes of shared memory, of {limit}"))
    }
}
