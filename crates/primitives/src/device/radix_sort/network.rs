//! A warp's sort of short segments by a bitonic network, which no distribution slows.
//!
//! Each segment gets a *team* of a power of two of lanes. Seated widest first, the teams are aligned
//! and leave no lane idle, so one round sorts segments of any mix of lengths. The warp loads and
//! stores all its items together, through shared memory, so that neighbouring segments coalesce.

use super::Job;
use super::bin_counts::Count;
use super::tickets::Tickets;
use crate::device::columns::Pairs;
use crate::device::ordering::{Key, KeyFormat, Limb, Ordering, Value};
use crate::device::tiling;
use crate::team::{self, Arrangement, Exchange, Tile};
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use warpsmith_runtime::kernel::instructions::{ballot, lanes_below, shuffle, sync_warp};
use warpsmith_runtime::kernel::{lane, lanes};
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, ElementType, Result};

#[derive(Clone, Copy, Serialize, Deserialize)]
struct NetworkConfig {
    threads_per_block: u32,
    items_per_thread: u32,
}

impl Config for NetworkConfig {
    const KERNEL: &str = "radix_sort_network";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        // Few keys leave most warps idle, so each should be done soon.
        let is_brief = problem.size_class <= 14 && problem.shape[0] <= 2 * device.lanes;
        let items_per_thread = if is_brief { 2 } else { 8 };
        let sized = |warps| Self { threads_per_block: warps * device.lanes, items_per_thread };
        Some(sized(4)).filter(|config| config.check(device, problem).is_ok()).unwrap_or(sized(1))
    }

    fn candidates(device: &Capabilities, _: &Problem) -> Vec<Self> {
        let with_items = |warps: u32| {
            let threads_per_block = warps * device.lanes;
            [2, 4, 8, 16].map(|items_per_thread| Self { threads_per_block, items_per_thread })
        };
        [2, 4, 8].into_iter().flat_map(with_items).collect()
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        tiling::check_block(self.threads_per_block, device)?;
        if ![2, 4, 8, 16].contains(&self.items_per_thread) {
            return Err("items_per_thread is 2, 4, 8 or 16".into());
        }
        let pair = problem.element.size() + problem.second.map_or(0, ElementType::size);
        // An exchange pads its items by up to a quarter.
        let per_thread = self.items_per_thread as usize * (pair + 2) * 5 / 4 + 16;
        tiling::check_shared(self.threads_per_block as usize * per_thread, device)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub format: KeyFormat,
    /// Of a whole warp.
    pub tile: Tile,
}

impl Spec {
    /// Segments of up to `usual_len` keys should fit, since a longer one takes a further launch.
    pub fn new(job: &Job, usual_len: usize) -> Result<Self> {
        let shape = [usual_len.min(256).next_power_of_two() as u32, 0, 0, 0, 0, 0, 0, 0];
        let config: NetworkConfig = job.device.config(Problem { shape, ..job.problem })?;
        let lanes = job.device.capabilities().lanes;
        let tile = Tile::of_warps(config.threads_per_block, lanes, config.items_per_thread);
        Ok(Self { format: job.format, tile })
    }

    pub fn threads(self) -> u32 {
        self.tile.threads
    }

    /// The longest segment that it sorts.
    pub fn longest(self) -> u32 {
        self.tile.size()
    }

    /// If not, each key is made again from its ordinal.
    pub fn tracks_origins(self) -> bool {
        self.format.tracks_origins() || self.format.is_wide()
    }

    fn tile_if(self, is_needed: bool) -> Tile {
        if is_needed { self.tile } else { Tile::of_block(1, 1) }
    }
}

/// Sorts each lane's `len` pairs from `start` on, or copies them if they are a gap. For a whole warp.
#[cube]
pub(super) fn sort_segments(
    source: &Pairs,
    target: &mut Pairs,
    ordering: &Ordering,
    start: Count,
    len: u32,
    is_gap: bool,
    #[comptime] spec: Spec,
) {
    let lanes = lanes();
    let width = team_width(len, spec);
    let mut seat = 0u32;
    let mut seats = 0u32;
    #[unroll]
    for level in 0..comptime!(lanes.ilog2() + 1) {
        let each = comptime!(lanes >> level);
        let those = ballot(width == each);
        seat = select(width == each, seats + u32::count_ones(those & lanes_below()) * each, seat);
        seats += u32::count_ones(those) * each;
    }

    let mut owners = Shared::<[u32]>::new_slice(comptime!(spec.threads() as usize));
    let mut staged = Staged::new(spec);
    for first_seat in range_stepped(0u32, seats, lanes) {
        // The lane that has a segment tells the first of its team, which tells the others.
        owners[UNIT_POS_X as usize] = lanes;
        sync_warp();
        if (width != 0) & (seat - first_seat < lanes) {
            owners[(UNIT_POS_X - lane() + seat - first_seat) as usize] = lane();
        }
        sync_warp();
        let told = owners[UNIT_POS_X as usize];
        let head = 31 - u32::leading_zeros(ballot(told != lanes) & (lanes_below() * 2 + 1));
        let owner = shuffle::<u32>(told, head);
        let team = Team {
            start: shuffle::<Count>(start, owner),
            first: head * spec.tile.items,
            len: shuffle::<u32>(len, owner),
            is_gap: (ballot(is_gap) >> owner) & 1 != 0,
        };

        let places = staged.load(source, &team);
        let mut tickets = staged.tickets(&team, ordering);
        tickets.sort(team_width(team.len, spec));
        staged.deliver(target, &tickets, &team, &places, ordering);
    }
}

#[cube]
fn team_width(len: u32, #[comptime] spec: Spec) -> u32 {
    let needed = (len + comptime!(spec.tile.items - 1)) / spec.tile.items;
    select(needed < 2, needed, 2u32 << (31 - u32::leading_zeros((needed - 1) | 1)))
}

/// The segment that a lane helps to sort in this round.
#[derive(CubeType)]
struct Team {
    start: Count,
    /// Its place in the warp's tile.
    first: u32,
    len: u32,
    is_gap: bool,
}

/// Where a lane's striped items of the tile are in the buffers.
#[derive(CubeType)]
struct Places {
    indices: Array<Count>,
    /// A bit for each that exists.
    present: u32,
}

/// The warp's tile in shared memory.
#[derive(CubeType)]
struct Staged {
    keys: Exchange<Key>,
    values: Exchange<Value>,
    /// For each place of the sorted tile, where its pair is.
    origins: Exchange<u16>,
    #[cube(comptime)]
    spec: Spec,
}

#[cube]
impl Staged {
    fn new(#[comptime] spec: Spec) -> Staged {
        Staged {
            keys: Exchange::<Key>::new(spec.tile),
            values: Exchange::<Value>::new(comptime!(spec.tile_if(spec.format.has_values()))),
            origins: Exchange::<u16>::new(comptime!(spec.tile_if(spec.tracks_origins()))),
            spec,
        }
    }

    fn load(&mut self, source: &Pairs, team: &Team) -> Places {
        let (tile, format) = comptime!((self.spec.tile, self.spec.format));
        let items = comptime!(tile.items as usize);
        let mut keys = Array::<Key>::new(items);
        let mut values = Array::<Value>::new(items);
        let mut indices = Array::<Count>::new(items);
        let mut present = 0u32;
        let extent = team.first << 16 | team.len;
        #[unroll]
        for item in 0..tile.items {
            let place = team::place(item, Arrangement::Striped, tile);
            let start = shuffle::<Count>(team.start, place / tile.items);
            let extent = shuffle::<u32>(extent, place / tile.items);
            let within = place - (extent >> 16);
            indices[item as usize] = start + Count::cast_from(within);
            if within < extent & 0xffff {
                present |= comptime!(1u32 << item);
                keys[item as usize] = source.keys[usize::cast_from(indices[item as usize])];
                if comptime!(format.has_values()) {
                    values[item as usize] =
                        source.value(usize::cast_from(start), within as usize, format);
                }
            }
        }
        self.keys.write(&keys, Arrangement::Striped);
        if comptime!(format.has_values()) {
            self.values.write(&values, Arrangement::Striped);
        }
        sync_warp();
        Places { indices, present }
    }

    /// Places past the segment's end get the last ticket, and all those of a gap the same.
    fn tickets(&self, team: &Team, ordering: &Ordering) -> Tickets {
        let spec = self.spec;
        let items = comptime!(spec.tile.items as usize);
        let mut keys = Array::<Key>::new(items);
        self.keys.read(&mut keys, Arrangement::Blocked);
        let mut tickets = Tickets::new(spec);
        #[unroll]
        for item in 0..spec.tile.items {
            let (key, place) =
                (keys[item as usize], team::place(item, Arrangement::Blocked, spec.tile));
            let counts = (place < team.first + team.len) & !team.is_gap;
            let ordinal = ordering.ordinal(key, spec.format);
            tickets.ordinals[item as usize] = select(counts, ordinal, Limb::max_value());
            tickets.origins[item as usize] = place;
            if comptime!(spec.format.is_wide()) {
                let upper = ordering.upper_half(key);
                tickets.uppers[item as usize] = select(counts, upper, Limb::max_value());
            }
        }
        tickets
    }

    fn deliver(
        &mut self,
        target: &mut Pairs,
        tickets: &Tickets,
        team: &Team,
        places: &Places,
        ordering: &Ordering,
    ) {
        let spec = self.spec;
        let items = comptime!(spec.tile.items as usize);
        if comptime!(spec.tracks_origins()) {
            let mut origins = Array::<u16>::new(items);
            #[unroll]
            for item in 0..items {
                origins[item] = tickets.origins[item] as u16;
            }
            self.origins.write(&origins, Arrangement::Blocked);
        } else if !team.is_gap {
            let mut keys = Array::<Key>::new(items);
            #[unroll]
            for item in 0..items {
                keys[item] = ordering.key_of(tickets.ordinals[item], spec.format);
            }
            self.keys.write(&keys, Arrangement::Blocked);
        }
        sync_warp();
        #[unroll]
        for item in 0..spec.tile.items {
            if places.present & comptime!(1u32 << item) != 0 {
                let mut origin = team::place(item, Arrangement::Striped, spec.tile);
                if comptime!(spec.tracks_origins()) {
                    origin = self.origins.get(origin) as u32;
                }
                let mut value = Value::cast_from(0u32);
                if comptime!(spec.format.has_values()) {
                    value = self.values.get(origin);
                }
                let index = usize::cast_from(places.indices[item as usize]);
                target.deliver(index, self.keys.get(origin), value, spec.format);
            }
        }
    }
}
