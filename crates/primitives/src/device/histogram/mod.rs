//! Counting samples into bins: the call and its config.

mod binning;
mod edges;
mod kernel;

use super::arguments::check_index_type;
use super::{evaluate, tiling};
use crate::block::Layout;
use crate::fused::{Expression, InPlace, Source, check_apart};
use binning::Binning;
pub use edges::Bound;
use kernel::Spec;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use warpsmith_runtime::kernel::Bits;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Buffer, Capabilities, Device, Element, RawBuffer, Result, require};

/// The most bins of all channels together.
const MOST_COUNTERS: usize = 1 << 28;
/// With more bins than so many blocks hold between them, samples are counted in device memory.
const MOST_WINDOWS: usize = 8;

/// Bins for samples of type `T`. Each holds its lower edge and not its upper one; samples outside all
/// bins, and NaNs, are not counted.
///
/// Edges are exact: a sample is in even bin `k` if `lower + k * (upper - lower) / bins` is at most
/// the sample and the next edge is above it, as real numbers.
///
/// ```
/// use warpsmith_primitives::Histogram;
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (samples, counts) = (device.upload(&[0.1f32, 0.5, 0.9, 1.0])?, device.alloc::<u32>(2)?);
/// Histogram::even(&device, 2, 0.0, 1.0)?.run(&device, &samples, &counts)?;
/// assert_eq!(device.download(&counts)?, [1, 2]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Histogram<T> {
    binning: Binning,
    /// In a pixel, and how many of the first are counted.
    channels: (u32, u32),
    element: PhantomData<T>,
}

impl<T: Element> Histogram<T> {
    /// `bins` bins of one width from `lower` up to `upper`, which need not be values of `T`.
    ///
    /// Unless they are whole numbers that lie within an integer `T` or just past it, this works out
    /// a table of edges and uploads it. Keep the result for further calls, and make it before a capture.
    pub fn even(
        device: &Device,
        bins: usize,
        lower: impl Into<Bound>,
        upper: impl Into<Bound>,
    ) -> Result<Self> {
        Binning::even(device, T::TYPE, bins, lower.into(), upper.into()).map(Self::new)
    }

    /// The bins between each two neighbours of `edges`, which must not decrease.
    pub fn with_edges(edges: &Buffer<T>) -> Result<Self> {
        Binning::between(edges).map(Self::new)
    }

    fn new(binning: Binning) -> Self {
        Self { binning, channels: (1, 1), element: PhantomData }
    }

    /// Takes the samples as pixels of `channels` each, four at most, and counts each of the first
    /// `counted` channels apart.
    pub fn channels(self, channels: u32, counted: u32) -> Self {
        Self { channels: (channels, counted), ..self }
    }

    /// Queues the count. `counts` has a `u32` or `u64` for each bin, channel after channel.
    pub fn run<Count: Element>(
        &self,
        device: &Device,
        samples: impl Into<Source<T>>,
        counts: &Buffer<Count>,
    ) -> Result {
        launch(device, &samples.into().raw, counts, &self.binning, self.channels)
    }
}

fn launch(
    device: &Device,
    samples: &Expression,
    counts: &RawBuffer,
    binning: &Binning,
    (channels, counted): (u32, u32),
) -> Result {
    require!(
        (1..=4).contains(&channels) && (1..=channels).contains(&counted),
        "of 1 to 4 channels, 1 or more are counted, not {counted} of {channels}"
    );
    require!(
        samples.len.is_multiple_of(channels as usize),
        "{} samples are not whole pixels of {channels}",
        samples.len
    );
    let counters = binning.bins as usize * counted as usize;
    require!(counters <= MOST_COUNTERS, "{counters} bins pass the limit of {MOST_COUNTERS}");
    require!(
        counts.len() == counters,
        "the histogram needs {counters} counts, not {}",
        counts.len()
    );
    check_index_type(counts.element(), samples.len / channels as usize + 1)?;
    let written = Expression::writing(counts);
    check_apart(device, &[samples, &binning.edges, &written], InPlace::Refused)?;
    evaluate(device, &Expression::constant(counts.element(), Bits::ZERO, counters), &written)?;

    let capabilities = device.capabilities();
    let problem = tiling::problem_of(samples, None);
    let config: HistogramConfig = device.config(problem)?;
    let counts_bytes = samples.element().size() == 1;
    let tallied = if counts_bytes { 256 * counted as usize } else { counters };
    // Powers of two, and one size that fills the shared memory, so that few sizes are ever compiled.
    let most = capabilities.max_shared_bytes / 4 - 64;
    let windows = tallied.div_ceil(most);
    let window = if windows > MOST_WINDOWS {
        0
    } else {
        tallied.div_ceil(windows).next_power_of_two().clamp(256, most)
    };
    let windows = if window == 0 { 1 } else { windows };
    let budget = (config.copies_kib as usize * 256).min(most - 32 * 32);
    let copies = 1 << (budget / window.max(1)).clamp(1, capabilities.lanes as usize).ilog2();
    let (threads, run_len) = (config.threads_per_block, tiling::run_len(&problem));
    let layout = Layout { width: capabilities.lanes, runs: config.runs_per_thread, run_len };
    let spec = Spec {
        recipes: [samples.recipe, binning.edges.recipe],
        count: counts.element(),
        method: binning.method,
        channels,
        counted,
        window: window as u32,
        copies,
        threads,
        layout,
    };

    let fitting =
        (most / (window * copies as usize).max(1)).min(config.blocks_per_multiprocessor as usize);
    let resident = capabilities.multiprocessors as usize * fitting.max(1) / windows;
    // A block should have more work on samples than on clearing and handing in its counts, and fewer
    // than 2^32 samples.
    let least = if counts_bytes { 2 * window } else { 2 * window / binning.steps() };
    let worthwhile = samples.len.div_ceil(((threads * layout.runs * run_len) as usize).max(least));
    let parts = worthwhile.min(resident.max(1)).max(samples.len.div_ceil(1 << 31));
    let arguments = (samples, binning, counts, samples.extent(), parts as u32, windows as u32);
    // SAFETY: reads are bounded by the length, and only counters below `counters` are added to.
    unsafe { device.launch(kernel::count_samples::expand, parts * windows, arguments, spec) }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct HistogramConfig {
    threads_per_block: u32,
    runs_per_thread: u32,
    blocks_per_multiprocessor: u32,
    /// Lanes count into separate copies of the bins, as many as fit in so much shared memory.
    copies_kib: u32,
}

impl Config for HistogramConfig {
    const KERNEL: &str = "histogram";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let (warps, runs_per_thread, copies_kib) = match problem.size_class {
            ..=16 => (8, 1, 2),
            // Larger blocks would leave so few bytes to a handful of them.
            18..=20 if problem.element.size() == 1 => (8, 1, 2),
            18..=22 => (32, 2, 8),
            _ => (32, 4, 32),
        };
        let threads_per_block = tiling::threads_of(warps, device);
        Self { threads_per_block, runs_per_thread, blocks_per_multiprocessor: 1, copies_kib }
    }

    fn candidates(device: &Capabilities, _: &Problem) -> Vec<Self> {
        let shapes = [(8, 4), (16, 2), (32, 1), (32, 2)].into_iter();
        let with_runs = |(warps, blocks_per_multiprocessor): (u32, u32)| {
            [(1, 2), (2, 8), (2, 32), (4, 32), (8, 32)].map(|(runs_per_thread, copies_kib)| Self {
                threads_per_block: warps * device.lanes,
                runs_per_thread,
                blocks_per_multiprocessor,
                copies_kib,
            })
        };
        shapes.flat_map(with_runs).collect()
    }

    fn check(&self, device: &Capabilities, _: &Problem) -> Result<(), String> {
        tiling::check_block(self.threads_per_block, device)?;
        tiling::check_range("runs_per_thread", self.runs_per_thread, 16)?;
        tiling::check_range("blocks_per_multiprocessor", self.blocks_per_multiprocessor, 32)
    }
}
