//! The host's side of the interface. Communicators are made on devices that only compile.

use std::time::Duration;
use warpsmith_comm::{Communicator, Options, Transport, World};
use warpsmith_runtime::{Device, Error, Result};

/// Each rank's error, in words.
fn errors<T>(ranks: usize, work: impl Fn(&World) -> Result<T> + Sync) -> Vec<String> {
    World::run(ranks, |world| Ok(work(world).err().map_or(String::new(), |why| why.to_string())))
        .unwrap()
}

#[track_caller]
fn assert_all_say(errors: &[String], cause: &str) {
    assert!(errors.iter().all(|error| error.contains(cause)), "{errors:?}");
}

#[test]
fn messages_keep_their_order_between_collective_calls() {
    World::run(4, |world| {
        let (rank, next, previous) = (world.rank(), (world.rank() + 1) % 4, (world.rank() + 3) % 4);
        for round in 0..50 {
            (0..3).try_for_each(|len| world.send(next, vec![rank as u8; len]))?;
            for len in 0..3 {
                assert_eq!(world.receive(previous)?, vec![previous as u8; len]);
            }
            assert_eq!(world.all_gather(&(round + rank))?, Vec::from_iter(round..round + 4));
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn one_ranks_failure_becomes_that_of_all() {
    let refuse = |world: &World| match world.rank() {
        1 => Err(Error::InvalidArgument("no".into())),
        _ => Ok(()),
    };
    assert_eq!(errors(3, |world| world.agree(refuse(world))), ["rank 1: no", "no", "rank 1: no"]);
    let first = World::run(3, |world| refuse(world).and_then(|()| world.barrier()));
    assert_eq!(first.unwrap_err().to_string(), "no");
}

#[test]
fn a_rank_that_has_left_is_absent_or_is_out_of_step_is_named() {
    let left = errors(2, |world| if world.rank() == 0 { world.barrier() } else { Ok(()) });
    assert_eq!(left[0], "rank 1 has left");

    let worlds = World::threads(2).unwrap();
    let absent = worlds[0].with_deadline(Duration::from_millis(10)).barrier().unwrap_err();
    assert!(absent.to_string().contains("rank 1 did not answer"), "{absent}");

    let astray = |world: &World| match world.rank() {
        0 => world.barrier(),
        _ => world.all_gather(&1).map(drop),
    };
    assert_all_say(&errors(2, astray), "out of step");
    assert_all_say(&errors(2, |world| world.send(2, Vec::new())), "no rank 2 among 2");
}

#[test]
fn a_device_that_cannot_run_kernels_side_by_side_is_unsupported() {
    let device = Device::new().unwrap().without_forward_progress();
    let outcome =
        World::run(2, |world| Communicator::new(world, &device, Options::default()).map(drop));
    assert!(matches!(outcome, Err(Error::Unsupported(why)) if why.contains("side by side")));
}

#[test]
fn bad_options_and_windows_are_errors_on_every_rank() {
    let connect = |world: &World, options| Communicator::new(world, &Device::offline(90)?, options);
    let usual = Options::default();
    let differing = |world: &World| Options { contexts: 1 + world.rank() as u32, ..usual };
    assert_all_say(&errors(2, |world| connect(world, differing(world))), "has other options");
    let odd = Options { ring_depth: 24, ..usual };
    assert_all_say(&errors(2, |world| connect(world, odd)), "power of two");
    let huge = Options { contexts: 8192, ring_depth: 65_536, ..usual };
    assert_all_say(&errors(2, |world| connect(world, huge)), "the limit is 1024");
    let proxied = Options { transport: Some(Transport::Proxy), ..usual };
    assert_all_say(&errors(17, |world| connect(world, proxied)), "34 streams side by side");

    let register = |world: &World| {
        let communicator = connect(world, usual)?;
        communicator.register(&*communicator.device().alloc::<u8>(world.rank())?).map(drop)
    };
    assert_all_say(&errors(2, register), "a window cannot be empty");
}
