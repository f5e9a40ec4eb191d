//! The tunable choices of the [cooperative](super::cooperative) kernel.

use super::engines::{Kind, check_blocks};
use super::estimate::{Pace, Shape, rank};
use super::stage::Staging;
use serde::{Deserialize, Serialize};
use warpsmith_runtime::Capabilities;
use warpsmith_runtime::tuning::{Config, Problem};

/// Who shares a load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Cooperation {
    /// The warps that need a block of a factor share that block.
    Blocks,
    /// They share all their blocks as one.
    Warps,
    /// All warps share the whole tile.
    Group,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Tiling {
    pub warps_m: u32,
    pub warps_n: u32,
    /// Of each warp.
    pub blocks_m: u32,
    pub blocks_n: u32,
    /// The ks of a step.
    pub depth: u32,
    pub blocks_per_multiprocessor: u32,
    pub cooperation: Cooperation,
    /// The parts of k.
    pub splits: u32,
}

/// On the matrix cores, or else on plain multiply-adds; fed by Hopper's copy engine, or else by loaders.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct TileConfig<const CORES: bool, const FED: bool>(pub Tiling);

/// The tiles of each factor in shared memory, where the copy engine fills them.
pub(super) const FED_STAGES: u32 = 4;

/// Warps down and across, each one's blocks down and across, and the bytes of a row in a step.
type Layout = (u32, u32, u32, u32, u32);

/// The registers that a thread's sums and loads may take. Devices with narrower warps get as much less,
/// and shallower steps.
const MOST_HELD: u32 = 176;

const ON_CORES: [Layout; 18] = [
    (2, 4, 4, 4, 64),
    (2, 2, 4, 4, 64),
    (2, 4, 4, 2, 128),
    (4, 2, 2, 4, 128),
    (2, 2, 2, 4, 128),
    (2, 2, 4, 2, 128),
    (2, 2, 2, 2, 128),
    (2, 2, 1, 1, 128),
    (2, 2, 1, 1, 256),
    (2, 4, 1, 1, 256),
    (1, 4, 3, 2, 128),
    (2, 2, 1, 2, 256),
    (2, 4, 2, 2, 128),
    (1, 4, 3, 1, 128),
    (1, 4, 1, 2, 128),
    (1, 4, 1, 1, 256),
    (4, 1, 2, 1, 128),
    (4, 1, 1, 1, 256),
];

const ON_SCALARS: [Layout; 12] = [
    (4, 2, 2, 2, 64),
    (4, 2, 2, 2, 32),
    (2, 4, 4, 2, 64),
    (2, 4, 4, 2, 32),
    (2, 2, 4, 2, 32),
    (4, 2, 2, 4, 32),
    (2, 2, 2, 2, 64),
    (2, 2, 2, 1, 64),
    (2, 2, 1, 1, 128),
    (2, 1, 1, 1, 128),
    (1, 4, 1, 1, 128),
    (4, 1, 2, 1, 128),
];

impl Tiling {
    pub fn warps(self) -> [u32; 2] {
        [self.warps_m, self.warps_n]
    }

    pub fn blocks(self) -> [u32; 2] {
        [self.blocks_m, self.blocks_n]
    }

    pub fn tile(self, block: [u32; 3]) -> [u32; 2] {
        [0, 1].map(|side| self.warps()[side] * self.blocks()[side] * block[side])
    }

    fn stagings(self, shape: Shape, kind: Kind) -> [Staging; 2] {
        let tile = self.tile(shape.block);
        [0, 1]
            .map(|side| kind.staging(shape.element, shape.is_k_major[side], tile[side], self.depth))
    }

    fn shared_bytes(self, shape: Shape, kind: Kind, is_fed: bool) -> usize {
        let [a, b] = self.stagings(shape, kind).map(|staging| staging.room() as usize);
        let sums = self.warps_m * self.warps_n * shape.block[0] * shape.block[1];
        let passed = if kind == Kind::Fragments { 8 * sums as usize } else { 0 };
        let stages = if is_fed { FED_STAGES as usize } else { 2 };
        stages * (a + b) * shape.element.size() + passed + 384
    }

    /// With as many blocks as registers and shared memory allow; `None` if not even one fits.
    fn of(
        layout: Layout,
        shape: Shape,
        kind: Kind,
        is_fed: bool,
        device: &Capabilities,
    ) -> Option<Self> {
        let (warps_m, warps_n, blocks_m, blocks_n, row_bytes) = layout;
        let size = shape.element.size() as u32;
        // Narrower items are widened before plain multiply-adds, so they get no deeper steps.
        let depth = row_bytes / if kind == Kind::Scalars { size.max(4) } else { size };
        let depth = (depth * device.lanes / 32).max(1);
        let (depth, cooperation) = (depth.next_multiple_of(shape.block[2]), Cooperation::Group);
        let tiling = Self {
            warps_m,
            warps_n,
            blocks_m,
            blocks_n,
            depth,
            blocks_per_multiprocessor: 1,
            cooperation,
            splits: 1,
        };
        let ([rows, columns], threads) =
            (tiling.tile(shape.block), warps_m * warps_n * device.lanes);
        let loaded = if is_fed { 0 } else { (rows + columns) * depth * size };
        let held = (rows * columns * size.max(4) + loaded) / 4 / threads;
        let by_registers = if held > MOST_HELD * device.lanes / 32 {
            0
        } else {
            65_536 / (threads * (held + if size == 8 { 72 } else { 48 }))
        };
        let by_memory =
            (device.max_shared_bytes + 1024) / (tiling.shared_bytes(shape, kind, is_fed) + 1024);
        let blocks_per_multiprocessor = by_registers.min(by_memory as u32).min(6);
        (blocks_per_multiprocessor != 0).then_some(Self { blocks_per_multiprocessor, ..tiling })
    }

    fn pace(self, shape: Shape, kind: Kind, is_fed: bool) -> Pace {
        let (tile, size) = (self.tile(shape.block), shape.element.size() as f64);
        let [rows, columns, depth] = [tile[0], tile[1], self.depth].map(f64::from);
        let per_cycle = match kind {
            Kind::Scalars => 512.0 / size.max(4.0),
            _ if size == 8.0 => 128.0,
            _ => 2048.0 / size,
        };
        let is_itemwise =
            shape.has_patches && shape.alignments.contains(&(size as u32)) && size < 4.0;
        let loading = (rows + columns) * depth * size / if is_itemwise { 10.0 } else { 40.0 };
        let rereading =
            (rows * f64::from(self.warps_n) + columns * f64::from(self.warps_m)) * depth * size
                / 128.0;
        let warps = f64::from(self.warps_m * self.warps_n);
        let (per_load, waiting, latency) = if is_fed {
            (0.17, 36.0, 760.0)
        } else {
            (0.79, 120.0, 1100.0 + 4.0 * loading / warps)
        };
        let (per_product, per_reread) = match (is_fed, kind) {
            (true, Kind::Scalars) => (0.95, 1.67),
            (true, _) => (0.39, 0.79),
            (false, Kind::Scalars) => (1.0, 0.49),
            (false, _) => (1.0, 0.2),
        };
        let bound = per_product * (rows * columns * depth / per_cycle).max(loading);
        // A loader transposes k-major tiles for plain multiply-adds, item by item.
        let turned =
            (0..2).filter(|&side| shape.is_k_major[side] && kind == Kind::Scalars && !is_fed);
        let turning = turned.map(|side| f64::from(tile[side]) * depth / 21.0).sum::<f64>();
        let step = bound + per_reread * rereading + per_load * loading + turning + 53.0;
        // A block that is alone has too few warps to keep four schedulers busy.
        let alone = step * (4.0 / warps).max(1.0) * (1.0 + 0.60 / warps) + waiting;
        // Few warps hide little of the wait for C.
        let finishing = if is_fed && kind == Kind::Scalars { (8.0 / warps).max(1.0) } else { 1.0 };
        // The copy engine's boxes of short lines take more cache lines than they fill.
        let fetching = |side: usize| {
            f64::from(tile[side]) * depth * size / if shape.is_k_major[side] { 19.4 } else { 24.0 }
        };
        Pace {
            tile,
            depth: self.depth,
            step,
            least_step: alone.max(latency),
            relief: if is_fed { 0.0 } else { 0.23 },
            waiting: if is_fed { 2.2 / warps } else { 0.0 },
            traffic: if is_fed { fetching(0) + fetching(1) } else { 0.0 },
            contention: 0.0,
            ends: 1700.0 + 0.12 * rows * columns * finishing,
            start: 0.0,
            storing: 0.0,
            splitting: if is_fed { 1.0 } else { 0.5 },
            span: 1,
            resident: self.blocks_per_multiprocessor,
        }
    }
}

impl<const CORES: bool, const FED: bool> TileConfig<CORES, FED> {
    fn kind(device: &Capabilities) -> Kind {
        match device.ptx {
            _ if !CORES => Kind::Scalars,
            Some(_) => Kind::Mma,
            None => Kind::Fragments,
        }
    }
}

impl<const CORES: bool, const FED: bool> Config for TileConfig<CORES, FED> {
    const KERNEL: &'static str =
        [["gemm_fma", "gemm_hopper_f32"], ["gemm_cooperative", "gemm_hopper_f64"]][CORES as usize]
            [FED as usize];

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let (depth, cooperation) = (Shape::from_problem(problem).block[2], Cooperation::Group);
        let least = Tiling {
            warps_m: 1,
            warps_n: 1,
            blocks_m: 1,
            blocks_n: 1,
            depth,
            blocks_per_multiprocessor: 1,
            cooperation,
            splits: 1,
        };
        Self::candidates(device, problem).first().copied().unwrap_or(Self(least))
    }

    fn candidates(device: &Capabilities, problem: &Problem) -> Vec<Self> {
        let (shape, kind) = (Shape::from_problem(problem), Self::kind(device));
        let layouts: &[Layout] = if CORES { &ON_CORES } else { &ON_SCALARS };
        let fitting =
            layouts.iter().filter_map(|&layout| Tiling::of(layout, shape, kind, FED, device));
        let fitting = fitting.filter(|&own| Self(own).check(device, problem).is_ok());
        let narrow = fitting.filter(|own| !shape.is_skinny || own.warps().contains(&1));
        let ranked = rank(
            narrow.map(|own| (own, own.pace(shape, kind, FED))),
            shape,
            device.multiprocessors,
        );
        ranked.into_iter().map(|(own, splits)| Self(Tiling { splits, ..own })).collect()
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        let (shape, own) = (Shape::from_problem(problem), self.0);
        let holds = |condition: bool, rule: String| condition.then_some(()).ok_or(rule);
        check_blocks(own.blocks())?;
        let (most, step) = ((device.max_threads_per_block / device.lanes).min(16), shape.block[2]);
        let warps = own.warps_m.saturating_mul(own.warps_n);
        holds((1..=most).contains(&warps), format!("a block has 1 to {most} warps"))?;
        let is_whole = (1..=512).contains(&own.depth) && own.depth.is_multiple_of(step);
        holds(is_whole, format!("depth is a multiple of {step}, up to 512"))?;
        let counts = own.splits >= 1 && (1..=16).contains(&own.blocks_per_multiprocessor);
        holds(counts, "splits is at least 1, and blocks_per_multiprocessor from 1 to 16".into())?;
        let is_a_box = |staging: &Staging| staging.pitch.max(staging.room() / staging.pitch) <= 256;
        let has_boxes = own.stagings(shape, Self::kind(device)).iter().all(is_a_box);
        holds(has_boxes || !FED, "the copy engine's boxes have 256 items each way at most".into())?;
        let (bytes, limit) =
            (own.shared_bytes(shape, Self::kind(device), FED), device.max_shared_bytes);
        holds(bytes <= limit, format!("it needs {bytes} bytes of shared memory, of {limit}"))
    }
}
