//! A kernel of your own, verified, timed and tuned: `cargo run --release --example saxpy -- bench`.

use cubecl::prelude::*;
use warpsmith_harness::{Axis, Case, CaseSet, Description, Expected, Harness, Setup, Suite};
use warpsmith_harness::{Trial, Work, rounding_bound};
use warpsmith_runtime::ElementType::F32;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, Device, Result, kernel::block_index, launch::Block};

#[cube]
fn saxpy(a: f32, x: &[f32], y: &[f32], sum: &mut [f32], #[comptime] _block: Block) {
    let index = block_index() * CUBE_DIM_X as usize + UNIT_POS_X as usize;
    if index < sum.len() {
        sum[index] = a * x[index] + y[index];
    }
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
struct Shape {
    threads_per_block: u32,
}

impl Config for Shape {
    const KERNEL: &str = "saxpy";
    fn generic(_: &Capabilities, _: &Problem) -> Self {
        Self { threads_per_block: 64 }
    }
    fn candidates(_: &Capabilities, _: &Problem) -> Vec<Self> {
        [64, 128, 256, 512, 1024].map(|threads_per_block| Self { threads_per_block }).into()
    }
    fn check(&self, device: &Capabilities, _: &Problem) -> Result<(), String> {
        let fits = (1..=device.max_threads_per_block).contains(&self.threads_per_block);
        fits.then_some(()).ok_or("the device has no such block".into())
    }
}

struct Saxpy;

impl Suite for Saxpy {
    fn describe(&self) -> Description {
        Description::new("saxpy", "a·x + y")
            .axes([Axis::n("2^20"), Axis::real("a", "2.5", "the factor"), Axis::distribution()])
            .cases(CaseSet::Verify, "n=0,1,63:65,2^16+1")
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let (n, a) = (case.count("n")?, case.real("a")? as f32);
        let (x, y) = (setup.random("x", F32, &[n])?, setup.random("y", F32, &[n])?);
        let sum = setup.output("sum", F32, &[n])?;
        let call = move |device: &Device| {
            let threads = device.config::<Shape>(Problem::new(F32, None, n))?.threads_per_block;
            let (blocks, arguments) =
                (n.div_ceil(threads as usize), (a, &x.buffer, &y.buffer, &sum));
            // SAFETY: the three buffers have one length, and the kernel checks its index.
            unsafe { device.launch(saxpy::expand, blocks, arguments, Block(threads)) }
        };
        let reference = move |index| {
            let (product, y) = (f64::from(a) * x.host.float(index), y.host.float(index));
            (product + y, rounding_bound(F32, 2, product.abs() + y.abs()))
        };
        let work = Work::moving(n, 3 * n * F32.size());
        Ok(Trial::new(work, call, move || Ok(vec![Expected::within(n, reference)])))
    }
}

fn main() -> std::process::ExitCode {
    Harness::new([Box::new(Saxpy) as _]).main()
}
