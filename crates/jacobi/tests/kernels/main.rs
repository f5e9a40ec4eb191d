//! The fused method against the plain one, and ranks against one rank. `verify jacobi` has the CPU's say.

use rand::{Rng, SeedableRng, rngs::SmallRng};
use serde_json::json;
use warpsmith_comm::{Transport, World};
use warpsmith_jacobi::{Equation, Halo, Method, Options, Solver};
use warpsmith_runtime::{Device, Element, ElementType, Error, Result};

/// Values from -1 to 1 that differ from point to point.
fn noise(seed: u64) -> impl Fn(usize, usize) -> f64 + Sync {
    move |x, y| SmallRng::seed_from_u64(seed << 40 | (x << 20 | y) as u64).random_range(-1.0..1.0)
}

/// The field and the last solve's residuals, after each of `solves` in turn. Each rank has the next of
/// the `configs`, as steps, columns and rows ahead.
fn solved<T: Element + bytemuck::Pod + Send>(
    equation: &Equation,
    topology: [usize; 2],
    configs: &[[u32; 3]],
    solves: &[Options],
) -> Result<(Vec<T>, Vec<f64>)> {
    let mut all = World::run(topology[0] * topology[1], |world| {
        let [steps, columns, rows_ahead] = configs[world.rank() % configs.len()];
        let settings = json!({"steps": steps, "columns": columns, "rows_ahead": rows_ahead});
        let device =
            Device::new()?.with_config(Some("jacobi"), settings.as_object().unwrap().clone());
        let mut solver = Solver::new(world, &device, equation, topology, T::TYPE)?;
        let mut residuals = Vec::new();
        for options in solves {
            residuals = solver.solve(&device, options, |_| ())?.residuals;
        }
        let len = if world.rank() == 0 { equation.size().iter().product() } else { 0 };
        let mut field = bytemuck::zeroed_vec(len);
        solver.gather(&mut field).map(|()| (field, residuals))
    })?;
    Ok(all.swap_remove(0))
}

/// All fit in a warp of four lanes.
const CONFIGS: [[u32; 3]; 3] = [[4, 4, 2], [3, 4, 3], [2, 2, 1]];

fn stops_where_the_plain_method_does<T>(seed: u64, precision: f64)
where
    T: Element + bytemuck::Pod + Send + PartialEq,
{
    let mut random = SmallRng::seed_from_u64(seed);
    let topology = [[1, 1], [2, 1], [1, 3], [2, 2], [3, 2]][seed as usize % 5];
    let size = topology.map(|ranks| random.random_range(ranks..[9, 90][seed as usize % 2]));
    let mut equation = Equation::new(size).boundary(noise(seed)).start(noise(seed + 1));
    if seed.is_multiple_of(3) {
        let noise = noise(seed + 2);
        equation = equation.right_hand_side(move |x, y| 300.0 * noise(x, y));
    }
    let plain =
        Options { iterations: 14, tolerance: 0.0, method: Method::Plain, ..Options::default() };
    let (_, all) = solved::<T>(&equation, [1, 1], &CONFIGS, &[plain]).unwrap();
    let last = random.random_range(1..all.len());
    let plain = Options { tolerance: all[last] * 1.001, ..plain };
    let (field, residuals) = solved::<T>(&equation, [1, 1], &CONFIGS, &[plain]).unwrap();

    let configs = &CONFIGS[seed as usize / 5 % 3..];
    for method in [Method::Fused, Method::Plain] {
        let options = Options { method, times_overlap: true, ..plain };
        let (ours, found) = solved::<T>(&equation, topology, configs, &[options]).unwrap();
        assert!(ours == field && found.len() == residuals.len(), "seed {seed}, {method:?}");
        let is_near = |(found, due): (&f64, &f64)| (found - due).abs() <= precision * due;
        assert!(found.iter().zip(&residuals).all(is_near), "seed {seed}: {found:?} {residuals:?}");
    }
}

#[test]
fn any_ranks_and_configs_stop_at_the_same_iteration_with_the_same_bits() {
    (0..15).for_each(|seed| stops_where_the_plain_method_does::<f64>(seed, 1e-12));
    (15..20).for_each(|seed| stops_where_the_plain_method_does::<f32>(seed, 1e-5));
}

#[test]
fn a_solve_goes_on_from_the_last_one() {
    let equation = Equation::jacobi_hip([33, 21]);
    let of = |iterations| Options { iterations, ..Options::default() };
    let field =
        |topology, solves: &[_]| solved::<f64>(&equation, topology, &CONFIGS, solves).unwrap().0;
    let at_once = field([1, 1], &[of(30)]);
    let in_parts = [of(5), of(0), Options { method: Method::Plain, ..of(8) }, of(17)];
    assert!(field([1, 1], &in_parts) == at_once && field([2, 1], &in_parts) == at_once);
}

#[test]
fn it_converges_to_a_parabola_which_the_stencil_has_exactly() {
    let parabola = |x: usize, y: usize| (x as f64 / 13.0).powi(2) + 3.0 * (y as f64 / 8.0).powi(2);
    let equation = Equation::new([12, 7]).boundary(parabola).right_hand_side(|_, _| -8.0);
    let options = Options { iterations: usize::MAX, tolerance: 1e-12, ..Options::default() };
    let (field, residuals) = solved::<f64>(&equation, [2, 1], &CONFIGS[..1], &[options]).unwrap();
    assert!(residuals.len() > 256, "it takes more than one batch of passes");
    let errors = field.iter().enumerate().map(|(at, u)| u - parabola(at % 12 + 1, at / 12 + 1));
    assert!(errors.map(f64::abs).all(|error| error < 1e-10));
}

#[test]
fn bad_input_is_refused_by_name() {
    let cause = |equation: Equation, topology, options| {
        solved::<f32>(&equation, topology, &CONFIGS, &[options]).unwrap_err().to_string()
    };
    let (usual, empty) = (Options::default(), Equation::new);
    assert!(cause(empty([0, 4]), [1, 1], usual).contains("sides are from 1"));
    assert!(cause(empty([2, 4]), [3, 1], usual).contains("cannot share 2 x 4"));
    let far_out = empty([90, 4]).start(|x, y| if (x, y) == (88, 2) { 1e39 } else { 0.0 });
    assert!(cause(far_out, [2, 1], usual).contains("x = 88, y = 2 is no finite f32"));
    assert!(cause(empty([4, 4]).boundary(|_, _| 1e30), [2, 1], usual).contains("overflows"));
    assert!(
        cause(empty([4, 4]), [1, 1], Options { tolerance: -1.0, ..usual }).contains("tolerance")
    );
}

#[test]
fn ranks_that_disagree_all_get_an_error() {
    let errors = World::run(3, |world| {
        let new = |size, topology| {
            Solver::new(world, &Device::new()?, &Equation::new(size), topology, ElementType::F32)
        };
        let failed = [new([9, 9], [2, 2]), new([9, 9 + world.rank() / 2], [3, 1])];
        Ok(failed.map(|solver: Result<Solver, Error>| solver.err().unwrap().to_string()))
    });
    for [topology, size] in errors.unwrap() {
        assert!(
            topology.contains("the 3 ranks") && size.contains("but rank 2"),
            "{topology}; {size}"
        );
    }
}

#[test]
fn halos_from_kernels_compile_for_cuda() {
    for (architecture, transport) in [(80, Transport::Proxy), (90, Transport::Direct)] {
        let ends = World::run(2, |world| {
            let (device, equation) =
                (Device::offline(architecture)?, Equation::jacobi_hip([64, 64]));
            let mut solver = Solver::new(world, &device, &equation, [2, 1], ElementType::F64)?;
            let mut solve = |method| {
                let options =
                    Options { method, halo: Halo::Device(Some(transport)), ..Options::default() };
                solver.solve(&device, &options, |_| ()).map(|outcome| outcome.iterations())
            };
            Ok([solve(Method::Fused)?, solve(Method::Plain)?])
        });
        // Downloads from an offline device are zeros, and so is then the first residual.
        assert_eq!(ends.unwrap(), [[0; 2]; 2]);
    }
}
