//! Hopper's kernel: the host's side.
//!
//! One thread has the copy engine fill a ring of stages in shared memory, which up to three warpgroups
//! multiply from. Blocks stay for many tiles, so one tile's loads overlap the last one's epilogue. The
//! blocks of a cluster take neighbouring tiles, and each loads a share of what they have in common.

mod by_warps;
mod config;
mod consumer;
mod kernel;
mod maps;
mod ring;

use super::estimate::Shape;
use super::factor::Factor;
use super::job::{Job, Product};
use super::schedule::Units;
use super::{Class, pack, split};
use config::HopperConfig;
use cubecl::prelude::*;
use ring::RingShape;
use std::any::Any;
use warpsmith_runtime::kernel::tensor_cores::GroupProduct;
use warpsmith_runtime::launch::{EncodedMap, Specialization};
use warpsmith_runtime::{Device, ElementType, Error, Result};

/// The bytes of a line in a stage, which is what the swizzle spans.
pub(crate) const LINE_BYTES: u32 = 128;
/// The rows of one warpgroup product, and of one warp's share of it.
const SLAB: u32 = 64;
const WARP_ROWS: u32 = 16;
const GROUP_THREADS: u32 = 128;

pub(crate) fn is_there(device: &Device) -> bool {
    device.capabilities().ptx == Some(90)
}

/// Why the job is not for this class, if it is not.
pub(super) fn takes(job: &Job) -> Result<(), &'static str> {
    if !is_there(job.device) {
        return Err("the device is no Hopper GPU");
    }
    if job.has_patches() && !has_group_products(job) {
        return Err("Hopper's class convolves no true f32 and no f64");
    }
    check_factors(&job.factors)
}

/// Whether it takes the job's factors as they lie.
pub(super) fn loads_unpacked(job: &Job) -> bool {
    let wanted = k_major_or_not(job);
    takes(job).is_ok() && job.factors.iter().all(|factor| pack::suits(factor, wanted))
}

/// Why the copy engine cannot load them, if it cannot. Matrices can always be copied for it.
pub(crate) fn check_factors(factors: &[Factor; 2]) -> Result<(), &'static str> {
    factors.iter().filter_map(Factor::patches).try_for_each(maps::check_patches)
}

/// Whether the job's types are those of warpgroup products, and not left to [`by_warps`].
pub(super) fn has_group_products(job: &Job) -> bool {
    job.may_use_cores() && job.factors[0].element() != ElementType::F64
}

/// Whether the factors must be k-major, or must not. Only 16-bit ones can be transposed on their way
/// to a warpgroup product, and plain multiply-adds read many rows of one k.
pub(super) fn k_major_or_not(job: &Job) -> Option<bool> {
    let is_free = !is_there(job.device) || [2, 8].contains(&job.factors[0].element().size());
    (!is_free).then(|| job.may_use_cores())
}

pub(super) fn launch(job: &Job) -> Result {
    takes(job).map_err(|why| Error::Unsupported(why.into()))?;
    pack::with_aligned(job, k_major_or_not(job), launch_unpacked)
}

/// For a job that it [loads unpacked](loads_unpacked).
pub(super) fn launch_unpacked(job: &Job) -> Result {
    if !has_group_products(job) {
        return by_warps::launch(job);
    }
    // A product has 64 rows, and as few as 8 columns.
    let [m, n] = job.sides();
    let is_better_turned = m < n && (m <= SLAB as usize / 2 || job.class == Class::Skinny);
    if is_better_turned && !job.target.is_folded() {
        launch_in_groups(&job.transposed())
    } else {
        launch_in_groups(job)
    }
}

fn launch_in_groups(job: &Job) -> Result {
    let step = LINE_BYTES / job.factors[0].element().size() as u32;
    let config: HopperConfig = job.device.config(Shape::of(job, [SLAB, 8, step]).problem())?;
    let units = Units::new(job, config.cluster_tile(), step, config.splits)?;
    split::in_parts(job, units.splits, |job| {
        let spec = Spec::new(job, config);
        let map = |factor| maps::of_factor(job, factor, spec.factor_box(factor), true);
        let (a, b) = (map(0)?, map(1)?);
        let d = match spec.store_bytes {
            bytes if spec.sends_boxes() => {
                maps::of_results(job, [bytes / spec.result_size(), WARP_ROWS])?
            }
            _ => EncodedMap::UNUSED,
        };
        // No more clusters than make all of them take equally many tiles.
        let most = (job.device.capabilities().multiprocessors / config.blocks_per_cluster()).max(1);
        let blocks = units.count.div_ceil(units.count.div_ceil(most)) * config.blocks_per_cluster();
        let arguments = (&a, &b, &d, job, &job.target, units);
        // SAFETY: the copy engine and the output keep within the checked matrices, and the ring's
        // barriers order each stage's loads and products.
        unsafe {
            job.device.launch(kernel::multiply_in_groups::expand, blocks as usize, arguments, spec)
        }
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    product: Product,
    config: HopperConfig,
    /// The bytes of a row in a box of results. If 0, each thread stores its own.
    store_bytes: u32,
}

impl Spec {
    fn new(job: &Job, config: HopperConfig) -> Self {
        let d = &job.target.d;
        let row_bytes = config.tile_n * d.element().size() as u32;
        let bytes = LINE_BYTES.min(1 << row_bytes.trailing_zeros());
        let has_whole_units =
            d.is_aligned_to(16) && (d.sides[1] * d.element().size()).is_multiple_of(16);
        let has_boxes = config.store_kib != 0
            && bytes >= 32
            && d.is_row_major()
            && has_whole_units
            && job
                .target
                .folds
                .iter()
                .flat_map(|folds| folds.strides[0])
                .all(|stride| (stride * d.element().size()).is_multiple_of(16));
        let config = HopperConfig { splits: 1, ..config };
        Self { product: job.product(), config, store_bytes: if has_boxes { bytes } else { 0 } }
    }

    /// Whether the copy engine stores the boxes. No map describes folded rows, so their warps do.
    fn sends_boxes(self) -> bool {
        self.store_bytes != 0 && !self.product.finish.is_folded
    }

    /// The ks of a stage.
    fn depth(&self) -> u32 {
        LINE_BYTES / self.product.forms[0].element.size() as u32
    }

    fn result_size(self) -> u32 {
        self.product.finish.element.size() as u32
    }

    /// The items and lines that a block loads at once. A k-major tile is one box, and any other has one
    /// for each 64 rows. The blocks that share it each take some of the lines.
    #[inline]
    fn factor_box(&self, factor: usize) -> [u32; 2] {
        let (is_k_major, depth) = (self.product.forms[factor].is_k_major, self.depth());
        let lines = if is_k_major { self.config.tile()[factor] } else { depth };
        [depth, lines / self.config.sharers(factor)]
    }

    fn ring_shape(self) -> RingShape {
        let config = self.config;
        let (readers, blocks) = (config.groups(), config.blocks_per_cluster());
        RingShape { stages: config.stages, stage_bytes: config.stage_bytes(), readers, blocks }
    }

    fn group_product(self) -> GroupProduct {
        let is_k_major = self.product.forms.map(|form| form.is_k_major);
        GroupProduct { factors: self.product.types(), columns: self.config.tile_n, is_k_major }
    }

    fn promotes(self) -> bool {
        config::promotes(self.product.forms[0].element)
    }

    /// Whether the consumers need the registers that the producer's warpgroup can spare.
    fn moves_registers(self) -> bool {
        self.config.groups() == 2 && self.config.registers(self.product.forms[0].element) >= 128
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.config.groups() * GROUP_THREADS
            + if self.moves_registers() { GROUP_THREADS } else { 32 }
    }

    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        Some(1)
    }

    fn blocks_per_cluster(&self) -> u32 {
        self.config.blocks_per_cluster()
    }

    fn ignores_previous_kernel(&self) -> bool {
        self.product.finish.is_independent
    }

    fn bind_types(&self, scope: &Scope) {
        self.product.bind_types(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        self.product.shapes()
    }
}
