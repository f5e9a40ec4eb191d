//! The proxy between real ranks, with windows on the default device.

mod producer;

use super::service::BUDGET;
use super::windows::CHUNK;
use crate::World;
use crate::request::{GET, PUT, PUT_VALUE, Request};
use producer::{CONTEXTS, Producer, request};
use rand::{Rng, SeedableRng, rngs::StdRng};
use std::time::Duration;
use warpsmith_runtime::Result;

fn bytes_of(rank: usize, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    StdRng::seed_from_u64(rank as u64).fill(&mut bytes[..]);
    bytes
}

/// Under a launcher, as in [`processes_exchange_the_same_over_mpi`], the ranks are its processes.
#[test]
fn ranks_exchange_through_their_proxies() {
    World::run(3, |world| {
        all_put_to_all_and_get_it_back(world)?;
        a_signal_follows_the_puts_before_it(world)?;
        transfers_pass_the_budget_in_chunks(world)
    })
    .unwrap();
}

/// Two threads share each ring of four slots. Each rank has a part of every target.
fn all_put_to_all_and_get_it_back(world: &World) -> Result {
    const PIECES: usize = 12;
    let (rank, ranks, producer) = (world.rank(), world.ranks(), Producer::start(world, 4)?);
    let mut random = StdRng::seed_from_u64(7);
    let lengths: Vec<usize> = (0..PIECES).map(|_| random.random_range(0..=64)).collect();
    let (part, counter) = (PIECES * 64, producer.control.layout.counters());
    producer.window(&bytes_of(rank, part))?;
    let (target, fetched) =
        (producer.window(&vec![0; ranks * part])?, producer.window(&vec![0; ranks * part])?);
    let in_threads = |post: &(dyn Fn(u32, usize, usize) + Sync)| {
        std::thread::scope(|scope| {
            for thread in 0..4 {
                let pieces = (thread..PIECES).step_by(4);
                let pairs = pieces.flat_map(|piece| (0..ranks).map(move |peer| (peer, piece)));
                scope.spawn(move || {
                    pairs.for_each(|(peer, piece)| post(thread as u32 % CONTEXTS, peer, piece))
                });
            }
        });
    };
    let masked = |rank| {
        let bytes = bytes_of(rank, part).into_iter().enumerate();
        Vec::from_iter(bytes.map(|(at, byte)| if at % 64 < lengths[at / 64] { byte } else { 0 }))
    };

    in_threads(&|context, peer, piece| {
        let put =
            request(PUT, peer, (1, rank * part + piece * 64), (0, piece * 64), lengths[piece]);
        producer.post(context, Request { signal: 2, amount: 3, counter, ..put });
    });
    let each = (ranks * PIECES) as u64 / u64::from(CONTEXTS);
    (0..CONTEXTS).for_each(|context| producer.wait_for_tally(context, 2, 3 * each));
    assert_eq!(producer.device.download(&target)?, Vec::from_iter((0..ranks).flat_map(masked)));
    producer.settle()?;
    for context in 0..CONTEXTS {
        assert_eq!(
            [2, counter].map(|place| producer.control.tally(context, place)),
            [3 * each, each]
        );
    }

    in_threads(&|context, peer, piece| {
        let (theirs, ours) = ((1, rank * part + piece * 64), (2, peer * part + piece * 64));
        producer.post(context, request(GET, peer, theirs, ours, 64));
    });
    (0..CONTEXTS).for_each(|context| producer.flush(context));
    assert_eq!(producer.device.download(&fetched)?, masked(rank).repeat(ranks));
    producer.settle()
}

/// The signal starts just below 2^64, and wraps on the way.
fn a_signal_follows_the_puts_before_it(world: &World) -> Result {
    const MESSAGES: usize = 40;
    let (next, producer) = ((world.rank() + 1) % world.ranks(), Producer::start(world, 8)?);
    let (start, value) = (u64::MAX - 9, |message: usize| !(message as u64));
    producer.control.add(1, 0, start)?;
    let target = producer.window(&[0; 8 * MESSAGES])?;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for message in 0..MESSAGES {
                let put = request(PUT_VALUE, next, (0, 8 * message), (0, 0), 8);
                producer.post(1, Request { local_offset: value(message), ..put });
                producer.post(1, Request { signal: 0, amount: 1, bytes: 0, ..put });
            }
        });
        for message in 0..MESSAGES {
            producer.wait_for_tally(1, 0, start.wrapping_add(message as u64 + 1));
            let arrived = producer.device.download(&target.slice(8 * message..8 * message + 8)?)?;
            assert_eq!(arrived, value(message).to_le_bytes(), "message {message}");
        }
        producer.settle()
    })
}

/// Nothing flushes the get: settling must wait for it.
fn transfers_pass_the_budget_in_chunks(world: &World) -> Result {
    const LEN: usize = BUDGET + 2 * CHUNK + 12;
    let (rank, ranks, producer) = (world.rank(), world.ranks(), Producer::start(world, 2)?);
    let (next, previous) = ((rank + 1) % ranks, (rank + ranks - 1) % ranks);
    producer.window(&bytes_of(rank, LEN))?;
    let (target, fetched) = (producer.window(&vec![0; LEN])?, producer.window(&vec![0; LEN])?);
    producer.post(0, Request { signal: 0, amount: 1, ..request(PUT, next, (1, 0), (0, 0), LEN) });
    producer.post(1, request(GET, next, (0, 0), (2, 0), LEN));
    producer.wait_for_tally(0, 0, 1);
    assert!(producer.device.download(&target)? == bytes_of(previous, LEN));
    producer.settle()?;
    assert!(producer.device.download(&fetched)? == bytes_of(next, LEN));
    assert_eq!(producer.control.tally(0, 0), 1);
    Ok(())
}

#[test]
fn a_ring_gives_no_credit_past_a_request_that_is_not_done() {
    let world = World::threads(1).unwrap().remove(0);
    let producer = Producer::start(&world, 4).unwrap();
    let signal = Request { signal: 0, amount: 1, ..request(PUT_VALUE, 0, (0, 0), (0, 0), 0) };
    let tickets = [0; 5].map(|_| producer.draw_ticket(0));
    let posted = tickets[1..].iter().map(|&ticket| producer.try_post(0, ticket, signal));
    assert_eq!(Vec::from_iter(posted), [true, true, true, false]);
    assert_eq!(producer.control.tally(0, 0), 0);
    assert!(producer.try_post(0, tickets[0], signal));
    producer.wait_until("a credit", || producer.try_post(0, tickets[4], signal));
    producer.settle().unwrap();
    assert_eq!(producer.control.tally(0, 0), 5);
}

#[test]
fn a_request_that_is_out_of_bounds_breaks_the_proxy_and_writes_nothing() {
    let put = request(PUT, 0, (0, 8), (0, 0), 8);
    let cases = [
        (Request { remote_offset: 9, ..put }, "9..17 are not within window 0"),
        (Request { local_window: 1, ..put }, "not within window 1"),
        (Request { peer: 1, ..put }, "no rank 1"),
        (Request { bytes: 0, signal: 9999, ..put }, "no signal or counter"),
        (Request { kind: PUT_VALUE, bytes: 9, ..put }, "at most 8 bytes"),
    ];
    for (request, cause) in cases {
        let world = World::threads(1).unwrap().remove(0);
        let producer = Producer::start(&world, 2).unwrap();
        let window = producer.window(&bytes_of(0, 16)).unwrap();
        producer.post(0, request);
        producer.wait_until("the failure", || producer.control.is_broken());
        let error = producer.settle().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(producer.device.download(&window).unwrap(), bytes_of(0, 16));
    }
}

const SURVIVED: &str = "the survivor got its errors";

/// Under a launcher, rank 1 is killed.
#[test]
fn a_lost_rank_is_an_error_on_the_other() {
    World::run(2, |world| {
        let producer = Producer::start(world, 2)?;
        producer.window(&vec![0; CHUNK])?;
        if world.rank() == 1 {
            return if world.has_processes() { std::process::abort() } else { Ok(()) };
        }
        let deadline = Duration::from_millis(200);
        producer.post(0, request(PUT, 1, (0, 0), (0, 0), CHUNK));
        assert!(producer.proxy.settle(deadline).unwrap_err().to_string().contains("deadline"));
        assert!(
            world.with_deadline(deadline).barrier().unwrap_err().to_string().contains("rank 1")
        );
        println!("{SURVIVED}");
        Ok(())
    })
    .unwrap();
}

/// Whether Open MPI's launcher succeeded with a test of this module, and what it printed.
#[cfg(feature = "mpi")]
fn under_mpirun(options: &str, test: &str) -> (bool, String) {
    let mut mpirun = std::process::Command::new("mpirun");
    mpirun.args("--allow-run-as-root --oversubscribe --bind-to none --timeout 120".split(' '));
    mpirun.args(options.split(' ')).arg(std::env::current_exe().unwrap());
    let output = mpirun.args(["--nocapture", "--exact", &format!("proxy::tests::{test}")]).output();
    let output = output.expect("mpirun is installed");
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    (output.status.success(), printed)
}

#[cfg(feature = "mpi")]
#[test]
fn processes_exchange_the_same_over_mpi() {
    let loopback = "--mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo";
    for (ranks, way) in [(2, "--mca pml ob1 --mca btl self,vader"), (2, loopback), (4, loopback)] {
        let options = format!("-np {ranks} {way}");
        let (succeeded, printed) = under_mpirun(&options, "ranks_exchange_through_their_proxies");
        assert!(succeeded && printed.matches("1 passed").count() == ranks, "{printed}");
    }
}

#[cfg(feature = "mpi")]
#[test]
fn a_killed_process_is_an_error_on_the_other() {
    let (_, printed) =
        under_mpirun("-np 2 --enable-recovery", "a_lost_rank_is_an_error_on_the_other");
    assert!(printed.contains(SURVIVED), "{printed}");
}
