//! Top-p sampling: draws a token from each row of logits, among the likeliest that together have a
//! probability of `p`. `top_p.py` does the same in PyTorch.
//!
//! `top_p [ROWS VOCABULARY]`; the defaults are 64 and 128256.

use rand::{Rng, SeedableRng, rngs::SmallRng};
use warpsmith::cubecl::{self, prelude::*};
use warpsmith::{Buffer, CacheState, Device, Order, RadixSort, Result, Scan, Source, Sum};
use warpsmith::{kernel::block_index, launch::Block};

const P: f32 = 0.9;

struct Sampler {
    vocabulary: usize,
    /// Each row's token numbers, and then in the order of their logits.
    tokens: Buffer<u32>,
    ranked: Buffer<u32>,
    sorted: Buffer<f32>,
    /// The running sums of the weights, in that order.
    mass: Buffer<f32>,
}

impl Sampler {
    fn new(device: &Device, rows: usize, vocabulary: usize) -> Result<Self> {
        let len = rows * vocabulary;
        let tokens = device.upload(&Vec::from_iter((0..vocabulary as u32).cycle().take(len)))?;
        let (ranked, sorted, mass) = (device.alloc(len)?, device.alloc(len)?, device.alloc(len)?);
        Ok(Self { vocabulary, tokens, ranked, sorted, mass })
    }

    /// `chances` has a uniform number below 1 for each row.
    fn sample(
        &self,
        device: &Device,
        logits: &Buffer<f32>,
        chances: &Buffer<f32>,
        drawn: &Buffer<u32>,
    ) -> Result {
        let Self { vocabulary, tokens, ranked, sorted, mass } = self;
        let sort = RadixSort::new().order(Order::Descending).row_len(*vocabulary);
        sort.pairs(device, logits, tokens, sorted, ranked)?;
        // The softmax is fused into the scan. A row's first logit is now its greatest.
        let row_starts =
            Source::counting(0u32, 1, logits.len())?.zip::<u32, _, _>(tokens, minus::expand)?;
        let weights = Source::from(sorted)
            .zip::<f32, _, _>(Source::from(sorted).gather(row_starts)?, weight::expand)?;
        Scan::inclusive(Sum).row_len(*vocabulary).run(device, weights, mass)?;
        let arguments = (mass, ranked, chances, drawn, *vocabulary, P);
        // SAFETY: there is a block for each row, and its searches stay within that row.
        unsafe { device.launch(draw::expand, drawn.len(), arguments, Block(1)) }
    }
}

#[cube]
fn minus(index: u32, token: u32) -> u32 {
    index - token
}

#[cube]
fn weight(logit: f32, greatest: f32) -> f32 {
    (logit - greatest).exp()
}

#[cube]
fn draw(
    mass: &[f32],
    ranked: &[u32],
    chances: &[f32],
    drawn: &mut [u32],
    vocabulary: usize,
    p: f32,
    #[comptime] _block: Block,
) {
    let row = block_index();
    let (first, last) = (row * vocabulary, row * vocabulary + vocabulary - 1);
    let nucleus_end = first_reaching(mass, first, last, p * mass[last]);
    drawn[row] = ranked[first_reaching(mass, first, nucleus_end, chances[row] * mass[nucleus_end])];
}

#[cube]
fn first_reaching(mass: &[f32], first: usize, last: usize, least: f32) -> usize {
    let mut low = first;
    let mut high = last;
    while low < high {
        let middle = (low + high) / 2;
        let reaches = mass[middle] >= least;
        high = select(reaches, middle, high);
        low = select(reaches, low, middle + 1);
    }
    low
}

/// Whether `token` is the one that the chance picks, but for rounding.
fn is_right(logits: &[f32], chance: f32, token: usize) -> bool {
    let mut weights = Vec::from_iter(logits.iter().map(|&logit| f64::from(logit).exp()));
    let (own, total) = (weights[token], weights.iter().sum::<f64>());
    weights.sort_by(|one, other| other.total_cmp(one));
    let nucleus = |p: f64| {
        weights.iter().fold(0.0, |sum, next| if sum < p * total { sum + next } else { sum })
    };
    let [least, most] = [-1e-4, 1e-4]
        .map(|slack| f64::from(chance) * nucleus(f64::from(P) + slack) + slack * total);
    let mass = |is_counted: &dyn Fn(f64) -> bool| {
        weights.iter().filter(|&&other| is_counted(other)).sum::<f64>()
    };
    mass(&|other| other > own) <= most && least <= mass(&|other| other >= own)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let number =
        |place, default| std::env::args().nth(place).map_or(Ok(default), |word| word.parse());
    let (rows, vocabulary): (usize, usize) = (number(1, 64)?, number(2, 128_256)?);
    let mut random = SmallRng::seed_from_u64(0);
    // Near to normal, with a deviation of 3.
    let mut logit = || (0..4).map(|_| random.random_range(-2.6..2.6)).sum::<f32>();
    let logits = Vec::from_iter((0..rows * vocabulary).map(|_| logit()));
    let chances = Vec::from_iter((0..rows).map(|_| random.random::<f32>()));

    let device = Device::new()?;
    let (sampler, drawn) = (Sampler::new(&device, rows, vocabulary)?, device.alloc(rows)?);
    let inputs = (device.upload(&logits)?, device.upload(&chances)?);
    let sample = |_| sampler.sample(&device, &inputs.0, &inputs.1, &drawn);
    sample(0)?;
    for (row, token) in device.download(&drawn)?.into_iter().enumerate() {
        assert!(is_right(&logits[row * vocabulary..][..vocabulary], chances[row], token as usize));
    }
    let mut times = device.time_calls(15, CacheState::Hot, sample)?;
    times.sort();
    println!("{rows} x {vocabulary} on {}: {:.1?}", device.info().name, times[7]);
    Ok(())
}
