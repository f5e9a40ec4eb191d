//! `jacobi`, and the timeline that any command can write.

use crate::{Folder, npy};
use serde_json::Value;
use std::collections::BTreeSet;

/// The same 66 x 40 unknowns, and a tolerance that ends the solve within a pass.
const TOPOLOGIES: [(usize, &str); 4] =
    [(1, "-g 1 1 -m 66 40"), (2, "-g 2 -m 33 40"), (4, "-g 2 2 -m 33 20"), (3, "-g 3 1 -m 22 40")];
const SOLVE: &str = "jacobi --tolerance 0.03 -o u.npy";

/// The answers are from the sine transform, which gives any iteration without making the others.
#[test]
fn it_gives_the_known_residuals_of_jacobi_hip() {
    let known = [
        ("-g 2 1 -m 64", [2.570445146e-1, 1.379016330e-2, 2.186875371e-3]),
        ("-g 1 1 -m 256", [8.907973511e-2, 2.513069832e-3, 4.493681447e-4]),
    ];
    for (flags, answers) in known {
        let folder = Folder::new();
        let printed = folder.run(&format!("jacobi {flags} --json-out out.json"));
        let residuals = folder.json("out.json")["residuals"].as_array().unwrap().clone();
        assert!(residuals.len() == 1001 && residuals[0] == residuals[1]);
        for (iteration, answer) in [0, 100, 1000].into_iter().zip(answers) {
            assert!((residuals[iteration].as_f64().unwrap() / answer - 1.0).abs() < 1e-9);
            let line = format!("Iteration: {iteration} - Residual: {answer:.6}\n");
            assert!(printed.contains(&line), "{printed}");
        }
        assert_eq!(printed.matches("Iteration: ").count(), 11);
        assert!(
            printed.contains("Stopped after 1000 iterations") && printed.contains("LU/s (total)")
        );
        assert_eq!(printed.contains("hidden by computation"), flags.contains("-g 2"));
        folder.run("report out.json -o page.html");
    }
}

fn plain_field() -> Vec<u8> {
    let folder = Folder::new();
    let printed = folder.run(&format!("{SOLVE} {} --method plain", TOPOLOGIES[0].1));
    assert!(!printed.contains("after 1000") && !printed.contains("after 0"), "{printed}");
    folder.read("u.npy")
}

#[test]
fn threads_give_one_field_in_any_topology() {
    let (field, folder) = (plain_field(), Folder::new());
    for (_, flags) in TOPOLOGIES {
        folder.run(&format!("{SOLVE} {flags}"));
        assert!(folder.read("u.npy") == field, "{flags}");
    }
}

#[cfg(feature = "mpi")]
#[test]
fn processes_give_that_field_too_and_one_timeline() {
    let field = plain_field();
    for (ranks, flags) in TOPOLOGIES {
        let folder = Folder::new();
        let words = format!("{SOLVE} {flags} --trace t.json");
        let printed = folder.under_mpirun(ranks, &words).assert().success().get_output().clone();
        assert_eq!(String::from_utf8_lossy(&printed.stdout).matches("Stopped after").count(), 1);
        assert!(folder.read("u.npy") == field, "{flags}");
        assert_eq!(ranks_with(&folder.json("t.json"), "sweep"), ranks);
    }
}

#[cfg(feature = "mpi")]
#[test]
fn a_topology_that_does_not_match_the_processes_is_an_error_on_each() {
    let folder = Folder::new();
    let mut mpirun = folder.under_mpirun(3, "jacobi -g 2 2 -m 8");
    // Else the first process to end has the others killed.
    let output = mpirun.env("OMPI_MCA_orte_abort_on_non_zero_status", "0").output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(message.matches("does not match the 3 ranks").count(), 3, "{message}");
}

fn ranks_with(timeline: &Value, name: &str) -> usize {
    let events = timeline["traceEvents"].as_array().unwrap().iter();
    let named = events
        .filter(|event| event["ph"] == "X" && event["name"].as_str().unwrap().ends_with(name));
    BTreeSet::from_iter(named.map(|event| event["pid"].as_u64().unwrap())).len()
}

#[test]
fn the_timeline_has_each_ranks_ranges_and_kernels() {
    let folder = Folder::new();
    folder.run("jacobi -g 1 2 -m 20 --iterations 9 --trace t.json");
    for name in ["CreateMesh::Init", "MPI Exchange::Halo Exchange", "Iterations", "sweep"] {
        assert_eq!(ranks_with(&folder.json("t.json"), name), 2, "{name}");
    }
    folder.run("--trace t.json verify device_memory --quick");
    assert_eq!(ranks_with(&folder.json("t.json"), "copy_or_fill"), 1);
}

#[test]
fn it_takes_a_boundary_and_a_right_hand_side_from_files() {
    // With one row of three, 1/dx² = 16 and 1/dy² = 4, and the diagonal is 40.
    let framed = [0, 10, 20, 30, 0, 5, 0, 0, 0, 15, 0, 0, 0, 0, 0].map(f64::from);
    let folder = Folder::new()
        .with("u0.npy", npy("<f8", "(3, 5)", &framed))
        .with("f.npy", npy("<i4", "(1, 3)", &[40, -80, 0]));
    let flags = "--boundary u0.npy --rhs f.npy --iterations 1 -o u.npy --heat-map u.png";
    folder.run(&format!("jacobi -g 2 {flags} --type f32"));
    folder.assert_holds("u.npy", "<f4", &[1, 3], &[4f32, 0.0, 9.0]);

    let mut png =
        png::Decoder::new(std::io::Cursor::new(folder.read("u.png"))).read_info().unwrap();
    let mut pixels = [0; 9];
    png.next_frame(&mut pixels).unwrap();
    assert!(pixels[4] < pixels[1] && pixels[1] < pixels[7], "green rises with the value");
}

#[test]
fn bad_input_names_its_cause() {
    let folder = Folder::new()
        .with("f.npy", npy("<f8", "(2, 2)", &[0.0, 0.0, f64::NAN, 0.0]))
        .with("line.npy", npy("<f8", "(2,)", &[0.0; 2]));
    let cases = [
        ("-m 0", "sides are from 1"),
        ("-g 0 1 -m 4", "1 to 256 ranks"),
        ("-g 2^40 2^40", "1 to 256 ranks"),
        ("-m 4 --type i32", "f32 or f64"),
        ("-m 4 --tolerance -1", "tolerance"),
        ("--rhs f.npy -m 3", "2 x 2 by --rhs, but 3 x 3 by -g and -m"),
        ("--rhs f.npy -o u.npy", "x = 1, y = 2 is no finite f64"),
        ("--boundary f.npy", "more than 2"),
        ("--rhs line.npy", "two dimensions"),
        ("-m 4 -o missing/u.npy", "cannot write"),
    ];
    for (flags, cause) in cases {
        folder.refuses(&format!("jacobi {flags}"), &[cause]);
    }
    folder.command("jacobi -g 2 -m 4 --halo device --device vulkan").assert().code(4);
}
