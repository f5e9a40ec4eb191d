//! Each operation on users' arrays.

use crate::{Folder, npy};

fn matrix() -> Folder {
    Folder::new().with("in.npy", npy("<i4", "(2, 3)", &[3, -1, 3, 0, 9, -7]))
}

#[test]
fn sorts_along_the_last_axis() {
    let folder = matrix().with("values.npy", npy("|u1", "(2, 3)", &[1u8, 2, 3, 4, 5, 6]));
    folder.run("run radix_sort in.npy -o keys.npy");
    folder.assert_holds("keys.npy", "<i4", &[2, 3], &[-1, 3, 3, -7, 0, 9]);
    folder.run("run radix_sort in.npy values.npy -o keys.npy moved.npy --order descending");
    folder.assert_holds("keys.npy", "<i4", &[2, 3], &[3, 3, -1, 9, 0, -7]);
    folder.assert_holds("moved.npy", "|u1", &[2, 3], &[1u8, 3, 2, 5, 4, 6]);
    folder.run("run radix_sort values.npy -o keys.npy --begin-bit 0 --end-bit 1");
    folder.assert_holds("keys.npy", "|u1", &[2, 3], &[2u8, 1, 3, 4, 6, 5]);
}

#[test]
fn argsort_counts_within_each_row() {
    let folder = matrix();
    folder.run("run argsort in.npy -o out.npy");
    folder.assert_holds("out.npy", "<u4", &[2, 3], &[1u32, 0, 2, 2, 0, 1]);
    folder.run("run argsort in.npy -o out.npy --order descending --out-type i64");
    folder.assert_holds("out.npy", "<i8", &[2, 3], &[0i64, 2, 1, 1, 0, 2]);
}

#[test]
fn scans_and_reduces_along_the_last_axis() {
    let folder = matrix();
    folder.run("run scan in.npy -o out.npy --kind exclusive --out-type i64 --initial -10");
    folder.assert_holds("out.npy", "<i8", &[2, 3], &[-10i64, -7, -8, -10, -10, -1]);
    folder.run("run scan in.npy -o out.npy --op min");
    folder.assert_holds("out.npy", "<i4", &[2, 3], &[3, -1, -1, 0, 0, -7]);
    folder.run("run reduce in.npy -o out.npy --out-type f32");
    folder.assert_holds("out.npy", "<f4", &[2], &[5.0f32, 2.0]);
    folder.run("run reduce in.npy -o out.npy --op argmax");
    folder.assert_holds("out.npy", "<u4", &[2], &[0u32, 1]);
}

#[test]
fn sums_keep_their_type_but_bools_are_counted() {
    let folder = Folder::new().with("bytes.npy", npy("|u1", "(2,)", &[200u8, 100]));
    let folder = folder.with("bools.npy", npy("|b1", "(300,)", &[1u8; 300]));
    folder.run("run reduce bytes.npy -o out.npy");
    folder.assert_holds("out.npy", "|u1", &[], &[44u8]);
    folder.run("run reduce bools.npy -o out.npy");
    folder.assert_holds("out.npy", "<i8", &[], &[300i64]);
    folder.run("run reduce bools.npy -o out.npy --op min");
    folder.assert_holds("out.npy", "|b1", &[], &[1u8]);
}

#[test]
fn a_single_value_is_a_row_of_one() {
    let folder = Folder::new().with("in.npy", npy("<u4", "()", &[7u32]));
    for (operation, result) in [("radix_sort", 7u32), ("argsort", 0), ("scan", 7), ("reduce", 7)] {
        folder.run(&format!("run {operation} in.npy -o out.npy"));
        folder.assert_holds("out.npy", "<u4", &[], &[result]);
    }
}

#[test]
fn empty_arrays_keep_their_shape_and_reduce_to_the_identity() {
    for (tuple, shape, sums) in
        [("(0,)", &[0][..], 1), ("(3, 0)", &[3, 0], 3), ("(0, 3)", &[0, 3], 0)]
    {
        let folder = Folder::new().with("in.npy", npy::<u32>("<u4", tuple, &[]));
        for operation in ["radix_sort", "argsort", "scan", "transform"] {
            folder.run(&format!("run {operation} in.npy -o out.npy"));
            folder.assert_holds::<u32>("out.npy", "<u4", shape, &[]);
        }
        folder.run("run reduce in.npy -o out.npy");
        folder.assert_holds("out.npy", "<u4", &shape[..shape.len() - 1], &vec![0u32; sums]);
    }
}

#[test]
fn letter_case_and_stray_spaces_do_not_matter() {
    let folder = matrix();
    let words = [" Device_Scan ", "in.npy", "-o", "out.npy", "--op", " MAX", "--out-type", "I64 "];
    folder.command("run").args(words).assert().success();
    folder.assert_holds("out.npy", "<i8", &[2, 3], &[3i64, 3, 3, 0, 9, 9]);
}

#[test]
fn refuses_what_the_operation_cannot_mean() {
    let folder = matrix().with("flat.npy", npy("<i4", "(6,)", &[0; 6]));
    let folder = folder.with("empty.npy", npy::<u32>("<u4", "(0,)", &[]));
    for (words, cause) in [
        ("shuffle in.npy", "radix_sort"),
        ("scan in.npy in.npy", "`items`"),
        ("scan in.npy --op product", "sum, min, max"),
        ("scan in.npy --op sum,max", "one value"),
        ("scan in.npy --order descending", "--order"),
        ("scan in.npy --out-type i8", "as wide"),
        ("scan in.npy --initial 0.5", "i32 has no value 0.5"),
        ("scan in.npy --type f32", "i32"),
        ("reduce empty.npy --op argmin", "empty"),
        ("argsort in.npy --out-type f32", "u32, u64 or i64"),
        ("radix_sort in.npy --end-bit 33", "32 bits"),
        ("radix_sort in.npy --begin-bit 9 --end-bit 8", "9..8"),
        ("radix_sort in.npy flat.npy", "i32[6]"),
        ("radix_sort in.npy --value-type u32", "values"),
        ("radix_sort in.npy --device abacus", "abacus"),
    ] {
        folder.refuses(&format!("run {words} -o out.npy"), &[cause]);
    }
}

#[test]
fn gemm_multiplies_as_numpy_does_and_adds_c() {
    let folder = Folder::new()
        .with("a.npy", npy("<f4", "(2, 1, 2)", &[1f32, 2.0, 3.0, 4.0]))
        .with("b.npy", npy("<f4", "(2, 3)", &[1f32, 0.0, 1.0, 0.0, 1.0, 1.0]))
        .with("bias.npy", npy("<f4", "(3,)", &[10f32, 20.0, 30.0]));
    folder.run("run gemm a.npy b.npy bias.npy -o d.npy --alpha 2");
    folder.assert_holds("d.npy", "<f4", &[2, 1, 3], &[12f32, 24.0, 36.0, 16.0, 28.0, 44.0]);
    folder.run("run gemm b.npy bias.npy -o d.npy");
    folder.assert_holds("d.npy", "<f4", &[2], &[40f32, 50.0]);
    folder.refuses("run gemm b.npy b.npy -o e.npy", &["A has 3 columns but B has 2 rows"]);
    folder.refuses("run gemm a.npy b.npy -o e.npy --beta 1", &["--beta needs C"]);
}

#[test]
fn conv2d_reads_its_arrays_as_the_flags_say() {
    let folder = Folder::new()
        .with("x.npy", npy("<f4", "(1, 2, 1, 3)", &[1f32, 2.0, 3.0, 4.0, 5.0, 6.0]))
        .with("w.npy", npy("<f4", "(2, 1, 1, 2)", &[1f32, 10.0, -1.0, 1.0]));
    let flags = "--layout nchw --groups 2";
    folder.run(&format!("run conv2d x.npy w.npy -o y.npy {flags}"));
    folder.assert_holds("y.npy", "<f4", &[1, 2, 1, 2], &[21f32, 32.0, 1.0, 1.0]);
    folder.run(&format!("run conv2d y.npy w.npy -o dx.npy {flags} --pass dgrad --h 1 --w 3"));
    folder.assert_holds("dx.npy", "<f4", &[1, 2, 1, 3], &[21f32, 242.0, 320.0, -1.0, 0.0, 1.0]);
    folder.run(&format!("run conv2d x.npy y.npy -o dw.npy {flags} --pass wgrad --r 1 --s 2"));
    folder.assert_holds("dw.npy", "<f4", &[2, 1, 1, 2], &[85f32, 138.0, 9.0, 11.0]);
    folder.refuses(
        &format!("run conv2d y.npy w.npy -o no.npy {flags} --pass dgrad"),
        &["--h and --w"],
    );
}
