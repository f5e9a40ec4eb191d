//! `.npy` files as NumPy saves them, and as they arrive damaged.

use crate::{Folder, npy, npy_with_header};

const COPY: &str = "run device_memory in.npy -o out.npy";

#[test]
fn reads_every_dtype_in_either_byte_order() {
    for code in ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"] {
        let size: usize = code[1..].parse().unwrap();
        let little: Vec<u8> = (1..=3 * size as u8).collect();
        let big: Vec<u8> =
            little.chunks(size).flat_map(|item| item.iter().rev().copied()).collect();
        let orders =
            if size == 1 { vec![('|', &little)] } else { vec![('<', &little), ('>', &big)] };
        for (order, bytes) in &orders {
            let folder =
                Folder::new().with("in.npy", npy(&format!("{order}{code}"), "(3,)", bytes));
            folder.run(COPY);
            folder.assert_holds("out.npy", &format!("{}{code}", orders[0].0), &[3], &little);
        }
    }
}

#[test]
fn any_byte_but_zero_is_true() {
    let folder = Folder::new().with("in.npy", npy("|b1", "(3,)", &[0u8, 1, 255]));
    folder.run(COPY);
    folder.assert_holds("out.npy", "|b1", &[3], &[0u8, 1, 1]);
}

#[test]
fn reads_fortran_order_under_each_header_version() {
    let header = "{'descr': '>u2', 'fortran_order': True, 'shape': (2, 1, 3, 2), }";
    let data = [0u16, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11].map(u16::to_be_bytes);
    for version in 1..=3 {
        let folder =
            Folder::new().with("in.npy", npy_with_header(version, header, data.as_flattened()));
        folder.run(COPY);
        folder.assert_holds("out.npy", "<u2", &[2, 1, 3, 2], &Vec::from_iter(0..12u16));
    }
}

#[test]
fn reads_from_a_pipe() {
    let (folder, file) = (Folder::new(), npy("<i4", "(2,)", &[7, 8]));
    let mut command = folder.command("run device_memory /dev/stdin -o out.npy");
    command.write_stdin(&file[..file.len() - 1]).assert().code(2);
    command.write_stdin(file).assert().success();
    folder.assert_holds("out.npy", "<i4", &[2], &[7, 8]);
}

#[test]
fn names_the_file_and_what_is_wrong_with_it() {
    let whole = npy("<u4", "(3,)", &[1u32, 2, 3]);
    let with_header = |header| npy_with_header(1, header, &[0; 8]);
    let record = "{'descr': [('a', '<u4')], 'fortran_order': False, 'shape': (2,), }";
    let files = [
        (Vec::new(), "not a valid .npy file"),
        (b"1,2,3\n4,5,6\n".to_vec(), "not a valid .npy file"),
        (whole[..40].to_vec(), "truncated"),
        (whole[..whole.len() - 1].to_vec(), "takes 12 bytes, but it holds 11"),
        (npy("<u8", "(1000000000000000,)", &[0u64]), "takes 8000000000000000 bytes"),
        (npy("<u8", "(4294967296, 4294967296)", &[0u64]), "too large"),
        (npy("<u8", "(-1,)", &[0u64]), "negative"),
        (npy("<c8", "(1,)", &[0u64]), "'<c8' is not supported"),
        (npy("<U2", "(1,)", &[0u64]), "'<U2' is not supported"),
        (npy("|O", "(1,)", &[0u64]), "dtype is not supported"),
        (with_header(record), "is not supported"),
        (with_header("{'descr': '<u4', 'shape': (2,), }"), "fortran_order"),
        (npy_with_header(4, "{}", &[]), "version"),
    ];
    for (file, cause) in files {
        Folder::new().with("in.npy", file).refuses(COPY, &["in.npy", cause]);
    }
    Folder::new().refuses(COPY, &["in.npy", "No such file"]);
    Folder::new().refuses("run scan . -o out.npy", &["directory"]);
}
