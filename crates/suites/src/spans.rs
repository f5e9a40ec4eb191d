//! Generated data that comes in stretches: segments, runs of equal keys, and copies.

use crate::items::Items;
use crate::reference::Number;
use rand::{Rng, SeedableRng, rngs::SmallRng};
use rayon::prelude::*;
use warpsmith::{ElementType, Result, require};
use warpsmith_harness::{Axis, Case, HostArray, Setup};

/// Spans far shorter than a lane's share, around a warp's, and far longer than a tile.
pub(crate) const SPAN_SHAPES: [&str; 2] = [
    "n=2^16+77 length=1,2,3,32,1000,4096,2^20",
    "n=2^16+77 length=1,5,300,2^14 lengths=uniform,power_law",
];

/// How `n` items are cut up.
#[derive(Clone, Copy)]
pub(crate) struct Spans {
    n: usize,
    length: usize,
    /// From a draw between 0 and 1 to a span's share of the items; none if all are equal.
    weight: Option<fn(f64) -> f64>,
}

impl Spans {
    pub fn axes(length: &'static str) -> [Axis; 2] {
        [
            Axis::count("length", length, "mean length of the generated segments, runs or copies"),
            Axis::choice("lengths", &["equal", "uniform", "power_law"], "how those lengths vary"),
        ]
    }

    pub fn new(case: &Case) -> Result<Self> {
        let length = case.count("length")?;
        require!(length > 0, "--length is at least 1");
        let weight: Option<fn(f64) -> f64> = match case.word("lengths")? {
            "equal" => None,
            "uniform" => Some(|draw| 1.0 - draw),
            // Pareto's, shifted so that one span in six is empty.
            _ => Some(|draw| ((1.0 - draw).powf(-1.0 / 1.1) - 1.18).max(0.0)),
        };
        Ok(Self { n: case.count("n")?, length, weight })
    }

    pub fn count(&self) -> usize {
        self.n.div_ceil(self.length)
    }

    /// Where each span starts, and then `n`.
    pub fn offsets(&self, seed: u64) -> Vec<usize> {
        let Some(weight) = self.weight else {
            return (0..=self.count())
                .into_par_iter()
                .map(|span| self.n.min(span * self.length))
                .collect();
        };
        let draw = |span| weight(random(seed, span).random());
        let mut starts: Vec<f64> = (0..=self.count()).into_par_iter().map(draw).collect();
        starts.iter_mut().fold(0.0, |sum, start| sum + std::mem::replace(start, sum));
        let total = starts.pop().unwrap_or_default().max(f64::MIN_POSITIVE);
        let offsets = starts.into_par_iter().map(|start| (start / total * self.n as f64) as usize);
        offsets.chain([self.n]).collect()
    }

    /// Keys that are equal within each span, and differ between neighbours.
    pub fn keys(&self, name: &'static str, case: &Case, setup: &mut Setup) -> Result<Items> {
        Items::made(name, case, setup, |element, seed| {
            let (mut offsets, size) = (self.offsets(seed), element.size());
            offsets.dedup();
            let mut keys = HostArray::zeroed(element, &[self.n])?;
            let chunks = keys.bytes_mut().par_chunks_mut(CHUNK_ITEMS * size).enumerate();
            chunks.for_each(|(chunk, bytes)| {
                let first = chunk * CHUNK_ITEMS;
                let mut span = offsets.partition_point(|&offset| offset <= first);
                for (key, index) in bytes.chunks_exact_mut(size).zip(first..) {
                    span += usize::from(offsets[span] == index);
                    let bits = whole_bits(span as u64 & (whole_values(element) - 1), element)
                        .to_le_bytes();
                    key[..size.min(16)].copy_from_slice(&bits[..size.min(16)]);
                }
            });
            Ok(keys)
        })
    }
}

const CHUNK_ITEMS: usize = 1 << 16;

/// A generator of its own for each index, so that arrays can be drawn on all cores.
#[inline]
pub(crate) fn random(seed: u64, index: usize) -> SmallRng {
    SmallRng::seed_from_u64(seed.rotate_left(40) ^ index as u64)
}

/// A power of two of whole numbers from 0 that the type holds exactly.
#[inline]
pub(crate) fn whole_values(element: ElementType) -> u64 {
    match element {
        ElementType::Bool => 2,
        _ if element.size() == 1 => 128,
        _ if element.size() == 2 => 256,
        _ => 1 << 24,
    }
}

/// One of those as an item.
#[inline]
pub(crate) fn whole_bits(value: u64, element: ElementType) -> u128 {
    Number::whole(value, element).bits(element)
}
