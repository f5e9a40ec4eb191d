//! Calls that are refused, each with its cause.

use warpsmith_linalg::{Gemm, Matrix};
use warpsmith_runtime::{Device, Error, Result};

#[track_caller]
fn names(outcome: Result, cause: &str) {
    assert!(
        matches!(&outcome, Err(Error::InvalidArgument(why)) if why.contains(cause)),
        "{outcome:?}"
    );
}

#[test]
fn bad_shapes_and_overlaps() {
    let device = Device::new().unwrap();
    let (items, results) = (device.alloc::<f32>(16).unwrap(), device.alloc::<f32>(16).unwrap());
    let (a, d) = (Matrix::row_major(&items, 4, 4), Matrix::row_major(&results, 4, 4));
    let run = |a, b, d| Gemm::new().run(&device, a, b, d);
    names(run(a, Matrix::row_major(&items, 3, 4), d), "B needs 4 rows, not 3");
    names(run(a, a, Matrix::row_major(&results, 4, 3)), "D is 4×3");
    names(run(a.leading(5), a, d), "A needs 19 items, but its buffer has 16");
    names(run(a.leading(usize::MAX), a, d), "but its buffer has 16");
    names(run(a, a, d.leading(3)), "of D overlap");
    names(run(a.batch(2, 0), a, d), "D is a batch of 1, but A of 2");
    names(run(a, d, d), "D overlaps B");
    names(Gemm::new().plus(1.0, d.transposed()).run(&device, a, a, d), "D overlaps C");
    names(Gemm::new().split_k(0).run(&device, a, a, d), "0 parts");
    names(Gemm::new().scales(&items, &items).run(&device, a, a, d), "scales of A are 1 or 4");
}

#[test]
fn bad_types() {
    let device = Device::new().unwrap();
    let (bytes, sums) = (device.alloc::<i8>(1).unwrap(), device.alloc::<i32>(1).unwrap());
    let floats = device.alloc::<f32>(1).unwrap();
    let [bytes, sums, floats] =
        [&*bytes, &sums, &floats].map(|items| Matrix::row_major(items, 1, 1));
    names(Gemm::new().run(&device, bytes, floats, sums), "i8 cannot be multiplied by f32");
    names(Gemm::new().run(&device, bytes, bytes, floats), "gives i32 or i8, not f32");
    names(Gemm::new().alpha(0.5).run(&device, bytes, bytes, sums), "an i32, not 0.5");
    names(Gemm::new().plus(1.0, floats).run(&device, bytes, bytes, sums), "C holds f32");
}
