//! The classes of kernel, and the choice among them.

use super::engines::Kind;
use super::job::Job;
use super::operand::CHUNK_BYTES;
use super::{batched, cooperative, direct, dots, hopper, pack};
use warpsmith_runtime::{Error, Result};

/// A class of kernel. Each takes any sizes and layouts, and they differ in speed.
///
/// ```
/// use warpsmith_linalg::Class;
///
/// assert_eq!("PGR1_LB2_MP0_MB_CP".parse::<Class>()?, Class::Cooperative);
/// assert_eq!(Class::Cooperative.name(), "cooperative");
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// The one that is expected to be fastest.
    Automatic,
    /// On matrix cores, each warp alone with one block of D: rocWMMA's `PGR0_LB0_MP0_SB_NC`.
    SingleBlock,
    /// Likewise with several blocks: `PGR0_LB0_MP0_MB_NC`.
    MultiBlock,
    /// On matrix cores, with loads shared and prefetched through two buffers: `PGR1_LB2_MP0_MB_CP`.
    /// It is the class for GPUs other than Hopper.
    Cooperative,
    /// Hopper's copy engine feeds its warpgroup products, in persistent blocks and clusters; or else
    /// the f64 tensor cores, or the multiply-adds of true f32. Factors that it cannot load are first
    /// copied into lines that it can.
    Hopper,
    /// The loads of [`Cooperative`](Self::Cooperative), and plain multiply-adds: for true f32, and
    /// devices without matrix cores.
    Fma,
    /// The best of the last three with narrow tiles along the short side of D, as in LLM decoding.
    Skinny,
    /// The best of those three, after copying unaligned factors into aligned lines.
    Unaligned,
    /// Each thread alone with a few results, for batches of tiny matrices.
    Batched,
    /// A few lanes share each dot product, for products that are tiny or have a side of up to four.
    Dots,
}

/// The least products that make a batch, and the most multiply-adds of each that is tiny.
const LEAST_BATCH: usize = 256;
const TINY: usize = 24 * 24 * 24;
/// A thread goes through all of k, which takes too long past this unless there are so many results.
const SHALLOW: usize = 32;
const MANY_RESULTS: usize = 1 << 19;

impl Class {
    /// All of them.
    pub const ALL: [Self; 10] = [
        Self::Automatic,
        Self::SingleBlock,
        Self::MultiBlock,
        Self::Cooperative,
        Self::Hopper,
        Self::Fma,
        Self::Skinny,
        Self::Unaligned,
        Self::Batched,
        Self::Dots,
    ];

    /// Its name in lower case, from which it can be parsed.
    pub fn name(self) -> &'static str {
        [
            "auto",
            "single_block",
            "multi_block",
            "cooperative",
            "hopper",
            "fma",
            "skinny",
            "unaligned",
            "batched",
            "dots",
        ][self as usize]
    }

    /// The name of its counterpart in rocWMMA, from which it can be parsed too.
    pub fn rocwmma_name(self) -> Option<&'static str> {
        match self {
            Self::SingleBlock => Some("pgr0_lb0_mp0_sb_nc"),
            Self::MultiBlock => Some("pgr0_lb0_mp0_mb_nc"),
            Self::Cooperative => Some("pgr1_lb2_mp0_mb_cp"),
            _ => None,
        }
    }
}

impl std::str::FromStr for Class {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let is_named = |own: &str| own.eq_ignore_ascii_case(name.trim());
        let found = Self::ALL
            .into_iter()
            .find(|class| is_named(class.name()) || class.rocwmma_name().is_some_and(is_named));
        found.ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            Error::InvalidArgument(format!("unknown kernel class `{name}`; choose from {known}"))
        })
    }
}

pub(super) fn launch(job: &Job) -> Result {
    let [m, n] = job.sides();
    let is_tiny = m.saturating_mul(n).saturating_mul(job.depth()) <= TINY;
    let is_brief = job.depth() <= SHALLOW || (m * n).saturating_mul(job.count()) >= MANY_RESULTS;
    match job.class {
        Class::Automatic if is_tiny && is_brief && job.count() >= LEAST_BATCH => {
            batched::launch(job)
        }
        Class::Automatic if dots::suits(job) => dots::launch(job),
        Class::Automatic | Class::Skinny => launch_tiled(job),
        Class::Unaligned => pack::with_aligned(job, hopper::k_major_or_not(job), launch_tiled),
        Class::SingleBlock => direct::launch(job, true),
        Class::MultiBlock => direct::launch(job, false),
        Class::Cooperative => cooperative::launch_on_cores(job),
        Class::Hopper => hopper::launch(job),
        Class::Fma => cooperative::launch_on_scalars(job),
        Class::Batched => batched::launch(job),
        Class::Dots => dots::launch(job),
    }
}

fn launch_tiled(job: &Job) -> Result {
    if hopper::loads_unpacked(job) {
        hopper::launch_unpacked(job)
    } else if hopper::takes(job).is_ok() && pays_to_pack(job) {
        hopper::launch(job)
    } else if Kind::of_cores(job).is_ok() {
        cooperative::launch_on_cores(job)
    } else {
        cooperative::launch_on_scalars(job)
    }
}

/// Whether Hopper's kernel gains more than it costs to copy the factors that it cannot load.
fn pays_to_pack(job: &Job) -> bool {
    // In µs: a launch, a byte copied, and what is saved on a byte of each multiply-add.
    const LAUNCH: f64 = 2.5;
    const COPYING: f64 = 0.8e-6;
    let copies = pack::needed(job, hopper::k_major_or_not(job));
    let copies = copies.iter().flatten();
    let is_unaligned = copies.clone().any(|copy| !copy.source.is_aligned_to(CHUNK_BYTES));
    let saved = if hopper::has_group_products(job) || is_unaligned { 3.5e-9 } else { 1.2e-9 };
    let cost: f64 = copies.map(|copy| LAUNCH + COPYING * copy.bytes() as f64).sum();
    cost <= saved * job.terms() * job.factors[0].element().size() as f64
}
