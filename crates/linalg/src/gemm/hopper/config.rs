//! The tunable choices of Hopper's kernel.

use super::{LINE_BYTES, SLAB};
use crate::gemm::estimate::{Pace, Shape, rank};
use serde::{Deserialize, Serialize};
use warpsmith_runtime::kernel::bulk::BARRIER_BYTES;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, ElementType};

const MOST_STAGES: u32 = 16;
/// A thread's registers for sums. With three warpgroups it has half as many.
const MOST_SUMS: u32 = 192;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct HopperConfig {
    /// A block's tile: 64 rows for each of up to three warpgroups, or 256 for two.
    pub tile_m: u32,
    pub tile_n: u32,
    /// A cluster's blocks, down and across.
    pub cluster_m: u32,
    pub cluster_n: u32,
    pub stages: u32,
    /// The shared memory in which results wait for the copy engine. If 0, threads store them.
    pub store_kib: u32,
    /// The parts of k.
    pub splits: u32,
}

/// The tensor cores keep only about 14 bits of a sum of 8-bit floats, so each stage's sum is added to
/// one in true f32.
pub(super) fn promotes(element: ElementType) -> bool {
    element.is_float() && element.size() == 1
}

impl HopperConfig {
    pub fn tile(self) -> [u32; 2] {
        [self.tile_m, self.tile_n]
    }

    pub fn cluster_tile(self) -> [u32; 2] {
        [self.tile_m * self.cluster_m, self.tile_n * self.cluster_n]
    }

    pub fn blocks_per_cluster(self) -> u32 {
        self.cluster_m * self.cluster_n
    }

    /// The blocks of a cluster that need the same tile of a factor.
    pub fn sharers(self, factor: usize) -> u32 {
        [self.cluster_n, self.cluster_m][factor]
    }

    /// The warpgroups that multiply.
    pub fn groups(self) -> u32 {
        if self.tile_m == 4 * SLAB { 2 } else { self.tile_m / SLAB }
    }

    /// Of each of those.
    pub fn slabs(self) -> u32 {
        self.tile_m / SLAB / self.groups()
    }

    /// Those that a thread needs for sums.
    pub fn registers(self, element: ElementType) -> u32 {
        self.slabs() * self.tile_n / if promotes(element) { 1 } else { 2 }
    }

    pub fn stage_bytes(self) -> u32 {
        (self.tile_m + self.tile_n) * LINE_BYTES
    }

    pub fn results_offset(self) -> u32 {
        self.stages * self.stage_bytes()
    }

    /// The stages, then the results, then two barriers for each stage.
    pub fn shared_bytes(self) -> u32 {
        self.stages * (self.stage_bytes() + 2 * BARRIER_BYTES) + (self.store_kib << 10)
    }

    /// With as many stages as leave some room for results, and as much of that as a tile can use.
    fn of(tile: [u32; 2], cluster: [u32; 2], shape: Shape, device: &Capabilities) -> Self {
        let ([tile_m, tile_n], [cluster_m, cluster_n]) = (tile, cluster);
        let bare =
            Self { tile_m, tile_n, cluster_m, cluster_n, stages: 1, store_kib: 0, splits: 1 };
        let kib = device.max_shared_bytes as u32 / 1024 - 1;
        let (stage_kib, least) = (bare.stage_bytes() / 1024, 8 * bare.groups());
        let wanted = (tile_m * tile_n * shape.output.size() as u32 / 1024).next_multiple_of(least);
        let stages = ((kib - wanted.min(32).max(least)) / stage_kib).min(MOST_STAGES);
        let store_kib = ((kib - stages * stage_kib) / least * least).min(wanted);
        Self { stages, store_kib, ..bare }
    }

    fn pace(self, shape: Shape) -> Pace {
        let [rows, columns] = self.tile().map(f64::from);
        let multiplying = rows * columns / 32.0;
        let reading = rows / 64.0 * (64.0 + columns) + 0.25 * (rows + columns);
        let [(issued_a, fetched_a), (issued_b, fetched_b)] = [0, 1].map(|factor| {
            // The copy engine is far slower on lines that lie across those of the cache.
            let cost = match shape.alignments[factor] {
                16 => 5.5,
                32 => 3.8,
                64 => 2.1,
                _ => 1.0,
            };
            let (side, tile) = (shape.sides[factor], self.cluster_tile()[factor]);
            let filled = f64::from(side) / f64::from(side.next_multiple_of(tile));
            let lines = cost * f64::from(self.tile()[factor] / self.sharers(factor));
            (lines * (1.0 + 0.78 * (1.0 - filled)), lines * filled)
        });
        let loading = (2.05 * (rows + columns)).max(0.55 * (issued_a + issued_b));
        let clustered = f64::from(self.blocks_per_cluster() > 1);
        let cramped = if self.registers(shape.element) > 128 { 1.02 } else { 1.0 };
        Pace {
            tile: self.cluster_tile(),
            depth: shape.block[2],
            step: (multiplying.max(reading).max(loading + 58.0 * clustered)) * cramped,
            least_step: 1400.0 / f64::from(self.stages),
            relief: 0.23,
            waiting: 0.0,
            traffic: 0.78 * (fetched_a + fetched_b),
            contention: 0.4,
            ends: 0.0,
            start: 850.0 * clustered,
            storing: 0.046 * rows * columns,
            splitting: 1.0,
            span: self.blocks_per_cluster(),
            resident: 1,
        }
    }
}

impl Config for HopperConfig {
    const KERNEL: &str = "gemm_hopper";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        Self::candidates(device, problem)[0]
    }

    fn candidates(device: &Capabilities, problem: &Problem) -> Vec<Self> {
        let shape = Shape::from_problem(problem);
        let widths = [8, 16, 32, 48, 64, 96, 128, 160, 192, 224, 256].into_iter();
        // One width past n is enough.
        let widest =
            (shape.sides[1].min(256)).next_multiple_of(if shape.is_k_major[1] { 8 } else { 64 });
        let widest = widths.clone().find(|&width| width >= widest).unwrap_or(256);
        let widths =
            widths.filter(|&width| width <= if shape.is_skinny { widest.min(64) } else { widest });
        // Narrow tiles side by side would each read the whole of the long factor.
        let widths = widths.filter(|&width| width >= widest.min(32));
        let tiles = widths.flat_map(|width| [64, 128, 192, 256].map(|height| [height, width]));
        let tiles = tiles.filter(|&[height, width]| height < 192 || width >= 64);
        let configs = tiles.flat_map(|tile| {
            [[1, 1], [2, 1], [1, 2]].map(|cluster| Self::of(tile, cluster, shape, device))
        });
        let legal = configs.filter(|own| own.check(device, problem).is_ok());
        let ranked = rank(legal.map(|own| (own, own.pace(shape))), shape, device.multiprocessors);
        ranked.into_iter().map(|(own, splits)| Self { splits, ..own }).collect()
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        let shape = Shape::from_problem(problem);
        let holds =
            |condition: bool, rule: &str| condition.then_some(()).ok_or_else(|| rule.to_owned());
        holds([64, 128, 192, 256].contains(&self.tile_m), "tile_m is 64, 128, 192 or 256")?;
        holds(
            [self.cluster_m, self.cluster_n].iter().all(|side| [1, 2].contains(side)),
            "a cluster's sides are 1 or 2",
        )?;
        let unit = match shape.element {
            _ if !shape.is_k_major[1] => 64,
            ElementType::I8 if self.tile_n > 24 => 16,
            _ => 8 * self.cluster_m,
        };
        let is_whole = (1..=256).contains(&self.tile_n)
            && self.tile_n.is_multiple_of(unit.max(8 * self.cluster_m));
        holds(is_whole, &format!("here tile_n is a multiple of {unit}, up to 256"))?;
        holds(
            self.registers(shape.element) <= MOST_SUMS / if self.groups() == 3 { 2 } else { 1 },
            "the sums do not fit in the registers",
        )?;
        holds(
            (2..=MOST_STAGES).contains(&self.stages) && self.splits >= 1,
            "there are 2 to 16 stages, and at least one split",
        )?;
        let is_shared_evenly =
            self.store_kib <= 128 && self.store_kib.is_multiple_of(8 * self.groups());
        holds(is_shared_evenly, "store_kib is a multiple of 8 for each warpgroup, up to 128")?;
        let (bytes, limit) = (self.shared_bytes() as usize, device.max_shared_bytes);
        holds(bytes <= limit, &format!("it needs {bytes} bytes of shared memory, of {limit}"))
    }
}
