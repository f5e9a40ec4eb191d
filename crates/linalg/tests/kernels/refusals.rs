//! Calls that are refused, each with its cause.

use warpsmith_linalg::{Conv2d, Gemm, Matrix, Tensor};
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

#[test]
fn impossible_convolutions() {
    let device = Device::new().unwrap();
    let [of_x, of_w, of_y] = [0; 3].map(|_| device.alloc::<f32>(200).unwrap());
    let (x, w) = (Tensor::nhwc(&of_x, [1, 5, 6, 4]), Tensor::nhwc(&of_w, [2, 3, 3, 4]));
    let (y, conv) = (Tensor::nhwc(&of_y, [1, 3, 4, 2]), Conv2d::new());
    let run = |conv: Conv2d| conv.forward(&device, x, w, y);
    names(run(conv.stride([1, 0])), "the stride along the width cannot be 0");
    names(run(conv.dilation([0, 1])), "the dilation along the height cannot be 0");
    names(run(conv.dilation([3, 1])), "height of 3 with a dilation of 3 covers 7 pixels");
    names(run(conv.dilation([1, usize::MAX])), "width with the padding is 6");
    names(run(conv.padding([usize::MAX, 0])), "with the padding, the images' height of 5 passes");
    names(run(conv.padding([1, 1])), "so y is 1×5×6×2, not 1×3×4×2");
    names(run(conv.groups(0)), "groups cannot be 0");
    names(run(conv.groups(3)), "groups is 3, which does not divide the images' 4 channels");
    names(run(conv.groups(4)), "does not divide the 2 filters");
    names(run(conv.groups(2)), "so the filters need 2, not 4");
    names(run(conv.split_k(0)), "0 parts");
    names(run(conv.plus(1.0, x)), "y is 1×3×4×2, but C is 1×5×6×4");
    names(run(conv.plus(1.0, Tensor::nchw(&of_y, [1, 2, 3, 4]))), "y overlaps C");
    names(
        conv.forward(&device, x, Tensor::nhwc(&of_w, [2, 0, 3, 4]), y),
        "filters' height cannot be 0",
    );
    names(conv.forward(&device, Tensor::nhwc(&of_x, [2, 5, 6, 4]), w, y), "x needs 240 items");
    names(conv.forward(&device, Tensor::nhwc(&of_x, [usize::MAX; 4]), w, y), "neither its pixels");
    names(
        conv.forward(&device, x, w, Tensor::strided(&of_y, y.sides(), [0, 2, 2, 1])),
        "strides of y",
    );
    names(conv.data_gradient(&device, y, w, Tensor::nhwc(&of_y, x.sides())), "dx overlaps dy");
    names(
        conv.weight_gradient(&device, x, y, Tensor::nhwc(&of_w, [2, 2, 3, 4])),
        "so dy is 1×4×4×2",
    );
}
