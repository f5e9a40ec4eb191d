//! Puts and gets of every length and alignment, by many groups at once, around the ring of ranks.

use super::super::session::{Session, difference};
use super::Team;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use warpsmith::Result;
use warpsmith::comm::{Communicator, Link, Linked, Then, Window};
use warpsmith::cubecl::{self, prelude::*};

const BLOCKS: usize = 2;
/// Each block's part of the windows.
const PART: usize = 3 << 20;
const POISON: u8 = 0xa5;

pub fn puts(session: &Session, communicator: &Communicator, team: Team) -> Result<Option<String>> {
    check(session, communicator, team, true)
}

pub fn gets(session: &Session, communicator: &Communicator, team: Team) -> Result<Option<String>> {
    check(session, communicator, team, false)
}

/// For each transfer of a block: its target, its source and its bytes. Gaps part the targets.
fn transfers(seed: u64) -> Vec<[usize; 3]> {
    let mut random = StdRng::seed_from_u64(seed);
    // Around the units, the bulk copies' thresholds and stages, and the proxy's chunks.
    let edges = [4, 8, 16, 128, 1024, 8 << 10, 32 << 10, 72 << 10];
    let lengths = edges.into_iter().flat_map(|edge| [edge - 1, edge, edge, edge + 1, edge + 16]);
    let lengths =
        lengths.chain([0, 1, (1 << 20) + 48]).chain((0..80).map(|_| random.random_range(0..2000)));
    let mut lengths: Vec<usize> = lengths.collect();
    lengths.shuffle(&mut random);
    let mut end = 0usize;
    let place = |bytes: usize| {
        let skew = [0, 0, 4, 8, random.random_range(0..16)][random.random_range(0..5)];
        let is_alike = bytes > 1 << 20 || random.random_ratio(2, 3);
        let target = (end + 1).next_multiple_of(16) + skew;
        let source = random.random_range(0..(PART - bytes) / 16 - 1) * 16;
        end = target + bytes;
        [
            target,
            source + if is_alike { skew } else { 4 * random.random_range(0..4) + skew / 8 },
            bytes,
        ]
    };
    lengths.into_iter().map(place).collect()
}

fn check(
    session: &Session,
    communicator: &Communicator,
    team: Team,
    puts: bool,
) -> Result<Option<String>> {
    let Session { world, device, seed, .. } = session;
    let bytes_of = |rank: usize| {
        let mut bytes = vec![0u8; BLOCKS * PART];
        StdRng::seed_from_u64(seed.wrapping_add(1 + rank as u64)).fill(&mut bytes[..]);
        bytes
    };
    let (list, mut expected) = (transfers(*seed), vec![POISON; BLOCKS * PART]);
    let sent = bytes_of((world.rank() + if puts { world.ranks() - 1 } else { 1 }) % world.ranks());
    for (ours, theirs) in expected.chunks_mut(PART).zip(sent.chunks(PART)) {
        for &[target, source, bytes] in &list {
            ours[target..][..bytes].copy_from_slice(&theirs[source..][..bytes]);
        }
    }

    let source = device.upload(&bytes_of(world.rank()))?;
    let (target, seen) =
        (device.alloc::<u64>(BLOCKS * PART / 8)?, device.alloc::<u64>(BLOCKS * PART / 8)?);
    let table =
        device.upload(&Vec::from_iter(list.as_flattened().iter().map(|&word| word as u64)))?;
    device.fill_bytes(&target, POISON).and_then(|()| device.fill_bytes(&seen, 0))?;
    let windows = (communicator.register(&source)?, communicator.register(&target)?);
    let grid = communicator.load(transfer::expand, BLOCKS, team)?;
    let puts = u32::from(puts);
    // SAFETY: each block reads and writes its own part, once the transfers to it have landed.
    unsafe { grid.launch((communicator, &windows.0, &windows.1, &table, &target, &seen, puts)) }?;
    communicator.barrier()?;
    Ok(difference("the target", bytemuck::cast_slice(&device.download(&seen)?), &expected))
}

/// Copies the target to `seen` at the moment when its waits promise that all is there.
#[cube]
fn transfer(
    link: &Link,
    source: &Window,
    target: &Window,
    table: &[u64],
    arrived: &[u64],
    seen: &mut [u64],
    puts: u32,
    #[comptime] linked: Linked<Team>,
) {
    let (group, members) = comptime!((linked.own.group, linked.own.members()));
    let (context, next) = (link.open(CUBE_POS_X), link.peer((link.rank() + 1) % link.ranks()));
    let (count, part) = (table.len() as u32 / 3, CUBE_POS_X as u64 * comptime!(PART as u64));
    for number in range_stepped(UNIT_POS_X / members, count, CUBE_DIM_X / members) {
        let entry = number as usize * 3;
        let (to, from, bytes) = (part + table[entry], part + table[entry + 1], table[entry + 2]);
        if puts != 0 {
            let then = Then::weak_signal(3u32, 2u64).and_count(5u32);
            context.put(&target.at(&next, to), &source.own(from), bytes, &then, group);
        } else {
            context.get(&target.own(to), &source.at(&next, from), bytes, group);
        }
    }
    if puts != 0 {
        context.wait_for_counter(5u32, count as u64, group);
        context.wait_for_signal(3u32, 2 * count as u64, group);
    } else {
        context.flush(group);
        sync_cube();
    }
    for word in range_stepped(UNIT_POS_X, comptime!(PART as u32 / 8), CUBE_DIM_X) {
        let index = part as usize / 8 + word as usize;
        seen[index] = arrived[index];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transfers_stay_in_their_part_and_their_targets_apart() {
        for list in (0..50).map(transfers) {
            assert!(list.iter().all(|[target, source, bytes]| target.max(source) + bytes <= PART));
            assert!(list.windows(2).all(|pair| pair[0][0] + pair[0][2] < pair[1][0]));
        }
    }
}
