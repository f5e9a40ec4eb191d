//! What all collective operations do on the host: shaping tiles, launching, and calling CUB's twin.

use super::kernel::{Piece, Spec, repeat_piece};
use crate::Peers;
use crate::items::Items;
use crate::reference::Parts;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use warpsmith::team::Tile;
use warpsmith::tuning::{Config, Problem};
use warpsmith::{Capabilities, Device, ElementType, Error, RawBuffer, Result, require};
use warpsmith_harness::{Case, Expected, HostArray, Input, Setup, Trial, Work};
use warpsmith_peers::cub::{Call, Operand, Shim};

/// The arrays of one case. *Tags* are a `u32` beside each item, whose meaning the piece gives.
pub(super) struct Stage {
    pub name: &'static str,
    pub items: Items,
    pub tile: Tile,
    pub lanes: u32,
    tags: Option<Input>,
    results: Option<RawBuffer>,
    result_tags: Option<RawBuffer>,
    repeats: u32,
    peers: Peers,
}

impl Stage {
    pub fn new(name: &'static str, peers: &Peers, case: &Case, setup: &mut Setup) -> Result<Self> {
        let Capabilities { lanes, max_threads_per_block, .. } = *setup.device().capabilities();
        let count =
            |axis, default| case.count(axis).map_or(default, |count| count.min(1 << 20) as u32);
        let (threads, each, repeats) =
            (count("threads", 8 * lanes), count("items", 1), count("repeats", 1));
        let width = if case.get("width").is_some() { count("width", lanes) } else { threads };
        require!(
            (1..=32).contains(&each) && repeats > 0,
            "a thread has 1 to 32 items, and there is at least one repeat"
        );
        let is_team = case.get("width").is_none() || (width.is_power_of_two() && width <= lanes);
        supported(is_team, &format!("a logical warp is a power of two of lanes, {lanes} at most"))?;
        let is_block =
            threads.is_multiple_of(lanes) && (1..=max_threads_per_block).contains(&threads);
        supported(
            is_block,
            &format!(
                "a block is whole warps of {lanes} lanes, {max_threads_per_block} threads at most"
            ),
        )?;
        let items = Items::new("items", case, setup)?;
        require!(
            items.element().is_number(),
            "{name} takes numbers, not {} items",
            items.element()
        );
        let (tile, peers) = (Tile::of_warps(threads, width, each), peers.clone());
        Ok(Self {
            name,
            items,
            tile,
            lanes,
            tags: None,
            results: None,
            result_tags: None,
            repeats,
            peers,
        })
    }

    pub fn is_of_warps(&self) -> bool {
        self.name.starts_with("warp")
    }

    pub fn tile_len(&self) -> usize {
        self.tile.size() as usize
    }

    fn block_len(&self) -> usize {
        (self.tile.threads * self.tile.items) as usize
    }

    /// The items of each team.
    pub fn tiles(&self) -> Vec<Range<usize>> {
        let (len, step) = (self.items.len(), self.tile_len());
        (0..len).step_by(step).map(|start| start..len.min(start + step)).collect()
    }

    /// The same, for the reference of folds.
    pub fn parts(&self) -> Parts {
        let len = self.items.len();
        Parts::Offsets(Vec::from_iter((0..len).step_by(self.tile_len()).chain([len])).into())
    }

    /// Gives the item at each index a tag.
    pub fn tag(&mut self, setup: &mut Setup, tag: impl Fn(usize) -> u32 + Sync) -> Result {
        let shape = [self.items.len()];
        let generate =
            |_| HostArray::from_bits(ElementType::U32, &shape, |index| tag(index).into());
        self.tags = Some(setup.input("tags", ElementType::U32, &shape, generate)?);
        Ok(())
    }

    /// Adds an output of `len` items.
    pub fn results(&mut self, len: usize, setup: &mut Setup) -> Result {
        self.results = Some(setup.output("results", self.items.element(), &[len])?);
        Ok(())
    }

    /// Adds an output of `len` tags.
    pub fn result_tags(&mut self, len: usize, setup: &mut Setup) -> Result {
        self.result_tags = Some(setup.output("tags", ElementType::U32, &[len])?);
        Ok(())
    }

    /// CUB's call, which still lacks its ways.
    pub fn cub(&self) -> Call {
        let operand = |buffer: Option<&RawBuffer>, element| {
            buffer.map_or(Operand::spare(element, 0), Operand::from)
        };
        let (level, _) = self.name.split_once('_').unwrap_or_default();
        let header = match self.name {
            "warp_sort" | "warp_sort_stable" => "warp_merge_sort",
            "block_sort" => "block_merge_sort",
            "block_load_store" => "block_load",
            name => name,
        };
        Call::new(Shim::COLLECTIVE, self.items.len())
            .refused_if(
                !self.items.len().is_multiple_of(self.block_len()),
                "CUB is timed on whole tiles",
            )
            .input(&self.items.input.buffer)
            .input(operand(self.tags.as_ref().map(|tags| &tags.buffer), ElementType::U32))
            .output(operand(self.results.as_ref(), self.items.element()))
            .output(operand(self.result_tags.as_ref(), ElementType::U32))
            .number(self.repeats.into())
            .number(0)
            .define("HEADER", format!("<cub/{level}/{header}.cuh>"))
            .define("THREADS", self.tile.threads)
            .define("WIDTH", self.tile.width)
            .define("ITEMS", self.tile.items)
            .flag("OF_WARPS", self.is_of_warps())
            .flag("READS_TAGS", self.tags.is_some())
            .flag("WRITES_ITEMS", self.results.is_some())
            .flag("WRITES_TAGS", self.result_tags.is_some())
    }

    pub fn trial(
        self,
        piece: Piece,
        cub: Call,
        reference: impl FnOnce(&Self) -> Result<Vec<Expected>> + 'static,
    ) -> Result<Trial> {
        let (items, repeats) = (self.items.buffer(), self.repeats);
        let spec = Spec {
            piece,
            element: items.element(),
            tile: self.tile,
            is_whole: items.len().is_multiple_of(self.block_len()),
            reads_tags: self.tags.is_some(),
            writes_items: self.results.is_some(),
            writes_tags: self.result_tags.is_some(),
            blocks_per_multiprocessor: 0,
        };
        let arrays = [
            self.tags.as_ref().map(|tags| tags.buffer.clone()),
            self.results.clone(),
            self.result_tags.clone(),
        ];
        let bytes = items.size() + arrays.iter().flatten().map(RawBuffer::size).sum::<usize>();
        let work = Work::moving(items.len() * repeats as usize, bytes);
        let peer = self.peers.of(cub, &[&self.items.input]);
        let blocks = items.len().div_ceil(self.block_len());
        let call = move |device: &Device| {
            let Occupancy { blocks_per_multiprocessor } =
                device.config(Problem::new(spec.element, None, items.len()))?;
            let output =
                arrays[1].as_ref().or(arrays[2].as_ref()).expect("each piece has an output");
            let [tags, results, result_tags] =
                arrays.each_ref().map(|array| array.as_ref().unwrap_or(output));
            let arguments = (&items, tags, results, result_tags, repeats, 0u32);
            // SAFETY: accesses are bounded by the items' length, the suites size the outputs for
            // their piece, and arrays that only stand in for absent ones are not touched.
            unsafe {
                device.launch(
                    repeat_piece::expand,
                    blocks,
                    arguments,
                    Spec { blocks_per_multiprocessor, ..spec },
                )
            }
        };
        Ok(Trial::new(work, call, move || reference(&self)).peer(peer))
    }
}

/// Skips a case, and says `why`, unless `condition` holds.
pub(super) fn supported(condition: bool, why: &str) -> Result {
    if condition { Ok(()) } else { Err(Error::Unsupported(why.into())) }
}

/// The block's size and the items for each thread decide the results, so they are axes and not tuned.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Occupancy {
    /// What the compiler limits registers for; 0 leaves that to it.
    blocks_per_multiprocessor: u32,
}

impl Config for Occupancy {
    const KERNEL: &str = "collective";

    fn generic(_: &Capabilities, _: &Problem) -> Self {
        Self { blocks_per_multiprocessor: 0 }
    }

    fn candidates(_: &Capabilities, _: &Problem) -> Vec<Self> {
        [0, 2, 4, 6, 8].map(|blocks_per_multiprocessor| Self { blocks_per_multiprocessor }).into()
    }

    fn check(&self, _: &Capabilities, _: &Problem) -> Result<(), String> {
        (self.blocks_per_multiprocessor <= 32)
            .then_some(())
            .ok_or("a multiprocessor holds 32 blocks at most".into())
    }
}
