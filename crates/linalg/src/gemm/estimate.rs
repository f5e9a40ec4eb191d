//! The shape of a product as configs see it, and a model of its time by which untuned ones are chosen.
//!
//! Times are in clock cycles. The constants are fitted to an H100.

use super::factor::Factor;
use super::job::Job;
use warpsmith_runtime::ElementType;
use warpsmith_runtime::tuning::Problem;

const CACHE_LINE: u32 = 128;
/// What device memory gives each multiprocessor in a cycle, if all ask.
const MEMORY_BYTES: f64 = 11.9;
/// The second launch of a split product, and what each doubling of the parts adds to it.
const SPLIT_CYCLES: f64 = 4500.0;
const DOUBLING_CYCLES: f64 = 400.0;
/// The partial sums that a multiprocessor writes and reads again in a cycle, in bytes.
const PART_BYTES: f64 = 6.9;
const MOST_PART_BYTES: f64 = (256 << 20) as f64;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub element: ElementType,
    pub output: ElementType,
    pub sides: [u32; 2],
    pub depth: u32,
    pub count: u32,
    pub is_k_major: [bool; 2],
    /// Whether only narrow tiles are to be considered.
    pub is_skinny: bool,
    /// The power of two, up to a cache line's 128, that each factor's lines are multiples of bytes apart.
    /// The size class only says whether both reach that.
    pub alignments: [u32; 2],
    /// Whether it may be one of several that run side by side. It is no part of the size class.
    pub shares_device: bool,
    /// Whether a factor is patches.
    pub has_patches: bool,
    /// The engine's; see [`super::engines::Spec::block`].
    pub block: [u32; 3],
}

impl Shape {
    pub fn of(job: &Job, block: [u32; 3]) -> Self {
        let alignment = |factor: &Factor| {
            let pitch = (factor.line_stride() * factor.element().size()) as u32;
            1 << (pitch | CACHE_LINE).trailing_zeros()
        };
        Self {
            element: job.factors[0].element(),
            output: job.target.d.element(),
            sides: job.sides().map(|side| side as u32),
            depth: job.depth() as u32,
            count: job.count() as u32,
            is_k_major: [job.factors[0].is_k_major(), job.factors[1].is_k_major()],
            is_skinny: job.class == super::Class::Skinny,
            alignments: [alignment(&job.factors[0]), alignment(&job.factors[1])],
            shares_device: job.target.is_folded(),
            has_patches: job.has_patches(),
            block,
        }
    }

    /// Its size class has seven bits for each of m, n and k, in quarters of an octave; five for the
    /// octave of the batch; the flags; and above all those, one for patches.
    pub fn problem(self) -> Problem {
        let Self { sides: [m, n], depth, count, block: [rows, columns, ks], .. } = self;
        let ([of_a, of_b], straddles) = (self.alignments, self.alignments != [CACHE_LINE; 2]);
        let flags = [straddles, self.is_k_major[0], self.is_k_major[1], self.is_skinny];
        let flags = flags.iter().fold(0, |bits, &flag| bits << 1 | u32::from(flag));
        let quarters = |len: u32| {
            let square = u128::from(u64::from(len).pow(2));
            u128::BITS - (square * square).saturating_sub(1).leading_zeros()
        };
        let class = [m, n, depth].iter().fold(0, |bits, &len| bits << 7 | quarters(len));
        Problem {
            element: self.element,
            second: Some(self.output),
            size_class: u32::from(self.has_patches) << 30
                | (class << 5 | count.ilog2()) << 4
                | flags,
            shape: [
                m,
                n,
                depth,
                count,
                rows,
                columns,
                ks,
                flags | u32::from(self.shares_device) << 4 | of_a << 8 | of_b << 16,
            ],
        }
    }

    pub fn from_problem(problem: &Problem) -> Self {
        let [m, n, depth, count, rows, columns, ks, flags] = problem.shape;
        Self {
            element: problem.element,
            output: problem.second.unwrap_or(problem.element),
            sides: [m, n],
            depth,
            count,
            is_k_major: [flags & 4 != 0, flags & 2 != 0],
            alignments: [flags >> 8 & 0xff, flags >> 16],
            shares_device: flags & 16 != 0,
            is_skinny: flags & 1 != 0,
            has_patches: problem.size_class >> 30 != 0,
            block: [rows, columns, ks],
        }
    }

    fn results(self) -> f64 {
        f64::from(self.sides[0]) * f64::from(self.sides[1]) * f64::from(self.count)
    }

    fn bytes(self) -> f64 {
        let rows = f64::from(self.sides[0] + self.sides[1]) * f64::from(self.count);
        let read = rows * f64::from(self.depth) * self.element.size() as f64;
        read + self.results() * self.output.size() as f64
    }
}

/// How fast a config works.
pub(super) struct Pace {
    /// The rows and columns of a unit, and the ks of one of its steps.
    pub tile: [u32; 2],
    pub depth: u32,
    /// How long a step keeps its multiprocessors busy, and the least that it takes.
    pub step: f64,
    pub least_step: f64,
    /// The share of an idle multiprocessor's turn that the others gain, as they get its power.
    pub relief: f64,
    /// The share of a step that a block waits, unless others on its multiprocessor fill that time.
    pub waiting: f64,
    /// What the L2 cache needs for a step's loads if all multiprocessors work.
    pub traffic: f64,
    /// The share of the shorter of the two, that and the step, which the longer does not hide.
    pub contention: f64,
    /// What a unit takes beside its steps, and what only the first does.
    pub ends: f64,
    pub start: f64,
    /// What each byte of a result adds to the ends.
    pub storing: f64,
    /// How much of the time for parts of k is not hidden.
    pub splitting: f64,
    /// The multiprocessors that a unit takes, and the units that share them.
    pub span: u32,
    pub resident: u32,
}

impl Pace {
    pub fn cycles(&self, shape: Shape, splits: u32, multiprocessors: u32) -> f64 {
        let stored = if splits > 1 { 4 } else { shape.output.size() };
        let units = self.tiles(shape) * f64::from(splits);
        let turns = (units / f64::from((multiprocessors / self.span).max(1))).ceil();
        let steps = f64::from(shape.depth.div_ceil(self.depth).div_ceil(splits));
        let waves = (turns / f64::from(self.resident)).ceil();
        let share = units * f64::from(self.span) / f64::from(multiprocessors);
        let turns = turns - self.relief * (turns - share.max(1.0)).max(0.0) + self.waiting * waves;
        let (step, traffic) =
            ((turns * self.step).max(waves * self.least_step), share * self.traffic);
        let step = step.max(traffic) + self.contention * step.min(traffic);
        let working =
            step * steps + waves * (self.ends + self.storing * stored as f64) + self.start;
        let moving = shape.bytes() / MEMORY_BYTES / f64::from(multiprocessors);
        let parts = self.part_bytes(shape, splits) / PART_BYTES / f64::from(multiprocessors);
        let adding =
            SPLIT_CYCLES + self.splitting * (DOUBLING_CYCLES * f64::from(splits).log2() + parts);
        let crowding = if shape.shares_device { 1.0 + 0.1 * share.min(1.0) } else { 1.0 };
        // The two overlap, but never wholly.
        crowding * (working.max(moving) + 0.22 * working.min(moving))
            + if splits > 1 { adding } else { 0.0 }
    }

    /// The parts of k that are worth trying, the most promising first. They fill whole waves.
    pub fn splits(&self, shape: Shape, multiprocessors: u32) -> Vec<u32> {
        let (steps, places) =
            (shape.depth.div_ceil(self.depth), (multiprocessors / self.span).max(1));
        let filling =
            (1..=self.resident + 3).map(|turns| f64::from(turns * places) / self.tiles(shape));
        let wanted = filling.map(|splits| splits as u32).chain([1, 2, 4, 8, 16, 32]);
        let mut splits: Vec<_> =
            wanted.map(|splits| steps.div_ceil(steps.div_ceil(splits.max(1)))).collect();
        splits.retain(|&splits| splits == 1 || self.part_bytes(shape, splits) <= MOST_PART_BYTES);
        splits.sort_unstable();
        splits.dedup();
        let cycles = |&splits: &u32| self.cycles(shape, splits, multiprocessors);
        splits.sort_by(|one, other| cycles(one).total_cmp(&cycles(other)));
        splits
    }

    fn tiles(&self, shape: Shape) -> f64 {
        let [down, across] =
            [0, 1].map(|side| f64::from(shape.sides[side].div_ceil(self.tile[side])));
        down * across * f64::from(shape.count)
    }

    fn part_bytes(&self, shape: Shape, splits: u32) -> f64 {
        shape.results() * f64::from(splits) * shape.element.size().max(4) as f64
    }
}

/// Each of the `configs` with its three most promising numbers of parts, the fastest first, and none
/// that is far behind it.
pub(super) fn rank<C: Copy>(
    configs: impl Iterator<Item = (C, Pace)>,
    shape: Shape,
    multiprocessors: u32,
) -> Vec<(C, u32)> {
    let mut ranked = Vec::new();
    for (config, pace) in configs {
        let splits = pace.splits(shape, multiprocessors).into_iter().take(3);
        ranked.extend(
            splits.map(|splits| (pace.cycles(shape, splits, multiprocessors), config, splits)),
        );
    }
    ranked.sort_by(|one, other| one.0.total_cmp(&other.0));
    let limit = ranked.first().map_or(0.0, |best| 1.5 * best.0 + SPLIT_CYCLES);
    let near = ranked.into_iter().take_while(|own| own.0 <= limit);
    near.take(40).map(|(_, config, splits)| (config, splits)).collect()
}
