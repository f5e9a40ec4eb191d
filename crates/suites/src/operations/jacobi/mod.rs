//! A fixed number of Jacobi iterations on one device, beside the three-pass method.

mod reference;

use crate::cases::Verified;
use std::sync::{Arc, Mutex, PoisonError};
use warpsmith::comm::World;
use warpsmith::jacobi::{Equation, Method, Options, Solver};
use warpsmith::{Device, ElementType, Result, require};
use warpsmith_harness::{
    Axis, Case, CaseSet, Description, Distribution, Group, HostArray, Peer, Setup, Suite, Trial,
    Work,
};

/// 1000 iterations on 4096² points, at the 42 GLU/s of jacobi-hip's method in CUDA on an H100.
const THREE_PASS_US: f64 = 4096.0 * 4096.0 * 1000.0 / 42e3;
/// Its goal is 830 GLU/s, where the plain method makes 42.
const OWN_GROUP: Group = Group { name: "jacobi", goal: 19.8 };
const MOST_ITERATIONS: usize = 1 << 24;

pub(crate) struct Jacobi;

impl Suite for Jacobi {
    fn describe(&self) -> Description {
        let summary = "Jacobi iterations for -Δu = f, on a field whose frame is the boundary";
        Description::new("jacobi", summary)
            .axes([
                Axis::count("n", "4096", "unknowns across"),
                Axis::count("rows", "same", "unknowns up, if not as many").or("same"),
                Axis::item_type("f64"),
                Axis::count("iterations", "1000", "updates of the field"),
                Axis::choice("rhs", &["no", "yes"], "whether there is an f"),
                Axis::offset(),
            ])
            .input("field")
            .input("[f]")
            .output("solution")
            .output("residuals")
            .cases(CaseSet::Quick, "n=100 iterations=20")
            .cases(CaseSet::Bench, "n=256,1024,4096 type=f64,f32")
            .cases(CaseSet::Bench, "n=4097 rows=4095 rhs=no,yes")
            .cases(CaseSet::Bench, "n=16384 iterations=96")
            .cases(
                CaseSet::Tune,
                "n=256,1024,2048,4096,8192 type=f64,f32 rhs=no,yes iterations=240",
            )
            .survey("n=100..8192 rows=100..8192 type=f64,f32 rhs=no,yes iterations=100")
            .verify([
                "n=1,2,3,17 rows=1,2,35 iterations=11",
                "n=111:113,225 rows=40 type=f64,f32 rhs=no,yes iterations=19",
                "n=37 rows=29 iterations=0,1,7:9,520 offset=1",
                "n=9 rows=2100 iterations=9",
            ])
            .scoreboard(OWN_GROUP, "", 340.0 / 42.0, OWN_GROUP.goal)
            .against(THREE_PASS_US)
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>], _: &Case) -> Result<String> {
        let (field, f) = (&inputs[0], inputs.get(1));
        let sides = Vec::from_iter(field.shape().iter().filter_map(|side| side.checked_sub(2)));
        let is_framed = sides.len() == 2 && field.shape().len() == 2;
        require!(is_framed, "a field has two dimensions and a frame, but this is {field:?}");
        if let Some(f) = f {
            require!(f.shape() == sides, "a field of {field:?} needs an f of {sides:?}, not {f:?}");
        }
        let rhs = if f.is_some() { "yes" } else { "no" };
        Ok(format!("n={} rows={} type={} rhs={rhs}", sides[1], sides[0], field.element()))
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let (n, element, device) = (case.count("n")?, case.element("type")?, setup.device());
        let (rows, iterations) = (case.count("rows").unwrap_or(n), case.count("iterations")?);
        require!(iterations <= MOST_ITERATIONS, "the limit is {MOST_ITERATIONS} iterations");
        let framed = [rows, n].map(|side| side.saturating_add(2));
        let field = setup.random("field", element, &framed)?.host;
        // So large that it moves the field as much as the neighbours do.
        let forces = |seed| {
            let uniform = Distribution::Uniform.generate(element, &[rows, n], seed)?;
            HostArray::from_floats(element, &[rows, n], |at| uniform.float(at) * (n * rows) as f64)
        };
        let f = case.is("rhs", "yes").then(|| setup.input("f", element, &[rows, n], forces));
        let f = f.transpose()?.map(|f| f.host);
        let solution = setup.output("solution", element, &[rows, n])?;
        let residuals = setup.output("residuals", ElementType::F64, &[iterations + 1])?.typed()?;

        let solver = solver_for(device, [n, rows], &field, f.as_deref())?;
        let start = device.alloc_raw(element, solution.len())?;
        solver.copy_own(&start)?;
        let (points, arrays) = (solution.len(), 2 + usize::from(f.is_some()));
        let work = Work::moving(points.saturating_mul(iterations), arrays * solution.size());
        let solver = Mutex::new(solver);
        let solve = Arc::new(move |device: &Device, method| {
            let mut solver = solver.lock().unwrap_or_else(PoisonError::into_inner);
            solver.set_own(&start)?;
            let options = Options { iterations, tolerance: 0.0, method, ..Options::default() };
            let mut found = solver.solve(device, &options, |_| ())?.residuals;
            // A field that no longer changes ends the solve.
            found.resize(iterations + 1, 0.0);
            solver.copy_own(&solution).and_then(|()| device.write(&residuals, &found))?;
            device.sync()
        });
        let plainly = solve.clone();
        let peer = move |device: &Device| {
            let (device, version) = (device.clone(), env!("CARGO_PKG_VERSION"));
            Ok(Peer::new("three-pass", version, move || plainly(&device, Method::Plain)))
        };
        let reference =
            move || Ok(reference::expected([n, rows], &field, f.as_deref(), iterations));
        let call = move |device: &Device| solve(device, Method::Fused);
        Ok(Trial::new(work, call, reference).peer(peer).waiting_for_its_end())
    }
}

fn solver_for(
    device: &Device,
    size: [usize; 2],
    field: &HostArray,
    f: Option<&HostArray>,
) -> Result<Solver> {
    let in_field = |x, y| field.float(y * (size[0] + 2) + x);
    let mut equation = Equation::new(size).boundary(in_field).start(in_field);
    if let Some(f) = f {
        equation = equation.right_hand_side(move |x, y| f.float((y - 1) * size[0] + x - 1));
    }
    Solver::new(&World::threads(1)?[0], device, &equation, [1, 1], field.element())
}
