//! Results. The items are small whole numbers, so sums are exact in any order.

use rand::{Rng, SeedableRng, rngs::SmallRng};
use warpsmith_linalg::{Class, Gemm, Matrix};
use warpsmith_runtime::{Buffer, Device, Error, f16};

fn whole_numbers(random: &mut SmallRng, len: usize) -> Vec<f32> {
    (0..len).map(|_| random.random_range(-3..=3) as f32).collect()
}

fn upload_halves(device: &Device, items: &[f32]) -> Buffer<f16> {
    device.upload(&Vec::from_iter(items.iter().map(|&item| f16::from_f32(item)))).unwrap()
}

/// Of a row-major A and a column-major B, each with lines of `leading` items.
fn product(a: &[f32], b: &[f32], [m, n, k]: [usize; 3], leading: usize) -> Vec<f32> {
    let dot = |index: usize| {
        (0..k).map(|along| a[index / n * leading + along] * b[index % n * leading + along]).sum()
    };
    (0..m * n).map(dot).collect()
}

/// Whether it ran; a device may lack the class's matrix cores.
fn multiplies_right(device: &Device, gemm: Gemm, sides @ [m, n, k]: [usize; 3], seed: u64) -> bool {
    let mut random = SmallRng::seed_from_u64(seed);
    let leading = k + random.random_range(0..9);
    let [a, b] = [m, n].map(|lines| whole_numbers(&mut random, lines * leading));
    let (of_a, of_b, d) =
        (upload_halves(device, &a), upload_halves(device, &b), device.alloc::<f32>(m * n).unwrap());
    let (of_a, of_b) = (Matrix::row_major(&of_a, m, k), Matrix::column_major(&of_b, k, n));
    match gemm.run(
        device,
        of_a.leading(leading),
        of_b.leading(leading),
        Matrix::row_major(&d, m, n),
    ) {
        Err(Error::Unsupported(why)) if why.contains("no matrix fragments") => return false,
        other => other.unwrap(),
    }
    assert!(
        device.download(&d).unwrap() == product(&a, &b, sides, leading),
        "{sides:?}, seed {seed}"
    );
    true
}

#[test]
fn random_shapes_and_leading_dimensions() {
    let (device, mut random) = (Device::new().unwrap(), SmallRng::seed_from_u64(1));
    for seed in 0..6 {
        let sides = [70, 70, 200].map(|most| random.random_range(1..most));
        assert!(multiplies_right(&device, Gemm::new(), sides, seed));
    }
}

#[test]
fn blocks_warps_or_the_group_share_the_loads() {
    let device = Device::new().unwrap();
    for cooperation in ["blocks", "warps", "group"] {
        let settings = serde_json::json!({
            "warps_m": 2, "warps_n": 2, "blocks_m": 2, "blocks_n": 1, "depth": 16, "cooperation": cooperation
        });
        let device = device.with_config(None, settings.as_object().unwrap().clone());
        let on_cores =
            multiplies_right(&device, Gemm::new().class(Class::Cooperative), [75, 41, 50], 2);
        assert!(on_cores || device.capabilities().lanes != 8, "the software driver has fragments");
        assert!(multiplies_right(&device, Gemm::new().class(Class::Fma), [75, 41, 50], 2));
    }
}

/// Of 1 × 1 matrices, where D starts as C.
fn scalar_product(gemm: Gemm, factor: f32, beta: f64, c: f32) -> f32 {
    let device = Device::new().unwrap();
    let (factor, d) = (device.upload(&[factor]).unwrap(), device.upload(&[c]).unwrap());
    let (factor, result) = (Matrix::row_major(&factor, 1, 1), Matrix::row_major(&d, 1, 1));
    gemm.plus(beta, result).run(&device, factor, factor, result).unwrap();
    device.download(&d).unwrap()[0]
}

#[test]
fn a_beta_of_zero_does_not_read_c() {
    assert_eq!(scalar_product(Gemm::new(), 1.0, 0.0, f32::NAN), 1.0);
}

#[test]
fn an_alpha_of_zero_does_not_read_the_factors() {
    assert_eq!(scalar_product(Gemm::new().alpha(0.0), f32::NAN, 2.0, 3.0), 6.0);
}

#[test]
fn f32_keeps_all_its_bits_by_default() {
    let factor = 1.0 + 1.0 / (1 << 20) as f32;
    assert_eq!(scalar_product(Gemm::new(), factor, 0.0, 0.0), factor * factor);
}

#[test]
fn nans_beside_the_matrices_reach_no_result() {
    let device = Device::new().unwrap();
    let item = |index: usize| if index % 24 < 19 { 1.0 } else { f32::NAN };
    let items = upload_halves(&device, &Vec::from_iter((0..19 * 24).map(item)));
    let (ones, d) =
        (Matrix::row_major(&items, 19, 19).leading(24), device.alloc::<f32>(19 * 19).unwrap());
    Gemm::new().run(&device, ones, ones, Matrix::row_major(&d, 19, 19)).unwrap();
    assert_eq!(device.download(&d).unwrap(), [19.0; 19 * 19]);
}

#[test]
fn split_products_give_the_same_bits_each_time() {
    let (device, mut random) = (Device::new().unwrap(), SmallRng::seed_from_u64(3));
    let items =
        device.upload(&Vec::from_iter((0..8 * 5000).map(|_| random.random::<f32>()))).unwrap();
    let (a, d) = (Matrix::row_major(&items, 8, 5000), device.alloc::<f32>(64).unwrap());
    let [first, second] = [(); 2].map(|()| {
        Gemm::new()
            .split_k(40)
            .run(&device, a, a.transposed(), Matrix::row_major(&d, 8, 8))
            .unwrap();
        device.download(&d).unwrap()
    });
    assert!(first == second && first[0] > 1000.0);
}
