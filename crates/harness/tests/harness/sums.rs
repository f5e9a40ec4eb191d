//! An operation that can be told to go wrong: the sums of the two halves of an array.

use cubecl::prelude::*;
use warpsmith_harness::{Axis, Case, CaseSet, Description, Expected, Group, Peer, Setup, Suite};
use warpsmith_harness::{Trial, Work, rounding_bound};
use warpsmith_runtime::ElementType::F32;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, Device, Error, RawBuffer, Result, launch::Block};

const FAULTS: [&str; 9] =
    ["none", "value", "tile", "unwritten", "past_end", "input", "unsupported", "panic", "peer"];
const TILE: usize = 64;

#[cube]
fn sum_halves(items: &mut [f32], sums: &mut [f32], fault: u32, #[comptime] _block: Block) {
    let (half, len) = (UNIT_POS_X as usize, items.len() / 2);
    if half < 2 {
        let mut sum = 0.0f32;
        for index in 0..len {
            if fault != 2 || index / TILE != 3 {
                sum += items[half * len + index];
            }
        }
        if fault == 1 && half == 1 {
            sum += 1.0;
        }
        if fault != 3 || half == 0 {
            sums[half] = sum;
        }
        if fault == 5 && half == 1 {
            items[len + 1] = 77.0;
        }
    }
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
struct Shape {
    threads_per_block: u32,
}

impl Config for Shape {
    const KERNEL: &str = "sum_halves";

    fn generic(_: &Capabilities, _: &Problem) -> Self {
        Self { threads_per_block: 64 }
    }

    /// A block of one thread leaves the second sum unwritten.
    fn candidates(_: &Capabilities, _: &Problem) -> Vec<Self> {
        [1, 2, 64, 1000].map(|threads_per_block| Self { threads_per_block }).into()
    }

    fn check(&self, _: &Capabilities, _: &Problem) -> Result<(), String> {
        (self.threads_per_block <= 64).then_some(()).ok_or("at most 64 threads".into())
    }
}

#[cube]
fn write_one_too_far(sums: &mut [f32], index: usize, #[comptime] _block: Block) {
    sums[index] = 0.0;
}

fn launch(device: &Device, items: &RawBuffer, sums: &RawBuffer, fault: &str) -> Result {
    let shape: Shape = device.config(Problem::new(F32, None, items.len()))?;
    let code = FAULTS.iter().position(|&known| known == fault).unwrap() as u32;
    let _scratch = device.scratch([1000])?;
    // SAFETY: the kernel stays within two sums and the items, of which it changes only its own.
    unsafe {
        device.launch(sum_halves::expand, 1, (items, sums, code), Block(shape.threads_per_block))
    }?;
    match fault {
        // SAFETY: the item after an output is part of its guard band.
        "past_end" => unsafe {
            device.launch(write_one_too_far::expand, 1, (sums, sums.len()), Block(1))
        },
        "unsupported" => Err(Error::Unsupported("not today".into())),
        "panic" => panic!("on purpose"),
        _ => Ok(()),
    }
}

pub struct HalfSums;

impl Suite for HalfSums {
    fn describe(&self) -> Description {
        Description::new("sums", "The sum of each half")
            .alias("device_exact_sums", "distribution=small_integers")
            .axes([Axis::n("1000"), Axis::item_type("f32"), Axis::distribution()])
            .axes([Axis::choice("fault", &FAULTS, "what goes wrong")])
            .input("items")
            .output("sums")
            .cases(CaseSet::Quick, "n=10")
            .cases(CaseSet::Verify, "n=0,2,100")
            .cases(CaseSet::Verify, "n=100,200")
            .scoreboard(Group { name: "small", goal: 1.75 }, "n=10,20", 0.9, 1.1)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let (n, fault) = (case.count("n")?, case.word("fault")?.to_owned());
        let items = setup.random("items", F32, &[n])?;
        let sums = setup.output("sums", F32, &[2])?;
        let depth = if case.is("distribution", "small_integers") { 0 } else { n / 2 };
        let reference = move |half: usize| {
            let terms = (0..n / 2).map(|index| items.host.float(half * (n / 2) + index));
            (terms.clone().sum(), rounding_bound(F32, depth, terms.map(f64::abs).sum()))
        };
        let arrays = (items.buffer.clone(), sums.clone());
        let peer_fault = if fault == "peer" { "value" } else { "none" };
        let peer = move |device: &Device| {
            let device = device.clone();
            let call = move || launch(&device, &arrays.0, &arrays.1, peer_fault);
            Ok(Peer::new("twin", "1.0", call).scratch_bytes(7))
        };
        let call = move |device: &Device| launch(device, &items.buffer, &sums, &fault);
        let reference = move || Ok(vec![Expected::within(2, reference)]);
        Ok(Trial::new(Work::moving(n, 4 * n), call, reference).peer(peer))
    }
}
