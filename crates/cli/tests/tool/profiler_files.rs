//! `profiler`: the files that it reads and writes.

use crate::Folder;
use crate::profiler::{SGEMM, Table};
use quick_xml::events::Event;

const HEADER: &str = "Problem,Provider,OperationKind,Operation,Disposition,Status,gemm_kind,m,n,k,\
A,B,C,D,alpha,beta,split_k_mode,split_k_slices,batch_count,raster_order,runtime_input_datatype_a,\
runtime_input_datatype_b,use_pdl,enable_sm90_mixed_dtype_shuffle_test,swizzle_size,op_class,accum,\
cta_m,cta_n,cta_k,cluster_m,cluster_n,cluster_k,cluster_m_fallback,cluster_n_fallback,\
cluster_k_fallback,stages,warps_m,warps_n,warps_k,inst_m,inst_n,inst_k,min_cc,max_cc,Bytes,Flops,\
Flops/Byte,Runtime,GB/s,GFLOPs";

/// The names of the test cases of a well-formed file, and all their text.
fn test_cases(xml: &[u8]) -> (Vec<String>, String) {
    let (mut reader, mut names, mut text) =
        (quick_xml::Reader::from_reader(xml), vec![], String::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) if tag.name().as_ref() == b"testcase" => {
                let name = tag.try_get_attribute("name").unwrap().unwrap();
                names.push(name.unescape_value().unwrap().into());
            }
            Event::CData(piece) => text += &piece.decode().unwrap(),
            Event::End(tag) if tag.name().as_ref() == b"testsuite" => return (names, text),
            event => assert_ne!(event, Event::Eof),
        }
    }
}

#[test]
fn rows_replace_a_file_or_are_appended_under_the_same_columns() {
    let folder = Folder::new().with("sweep.gemm.csv", "old");
    let words = format!("profiler --mode=dry {SGEMM} --output=sweep.csv");
    assert_eq!(folder.run(&format!("{words} --m=8 --tags=run:1 --verbose=false")), "");
    folder.run(&format!("{words} --m=16,24 --tags=run:2 --append=true"));
    folder.refuses(&format!("{words} --append"), &["sweep.gemm.csv", "other columns"]);
    let written = folder.read("sweep.gemm.csv");
    assert!(written.starts_with(format!("run,{HEADER}\n").as_bytes()));
    assert_eq!(Table::parse(&written).cells("run Problem m"), ["1 1 8", "2 1 16", "2 2 24"]);
}

#[test]
fn a_resumed_run_completes_the_files() {
    let (folder, files) = (Folder::new(), "--output=rows --junit-output=rows.junit.xml");
    let run = |words: &str| {
        folder.profile(&format!("--mode=dry {SGEMM} {files} {words}"));
        ["rows.gemm.csv", "rows.gemm.junit.xml"].map(|name| folder.read(name))
    };
    let whole = run("--m=8,16,24");
    assert_eq!(test_cases(&run("--m=8")[1]).0.len(), 1);
    assert_eq!(run("--m=8,16,24 --resume-at=2"), whole);
}

#[test]
fn tags_stay_text() {
    let folder = Folder::new();
    let tags = "--tags==sum:=A1,odd:<a>&\"]]>\u{1},at:12:30,shift:-1";
    let table = folder.profile(&format!("--mode=dry {SGEMM} {tags} --junit-output=ci"));
    assert_eq!(table.cells("'=sum odd at shift"), ["'=A1 <a>&\"]]>\u{1} 12:30 -1"]);
    let (names, text) = test_cases(&folder.read("ci.gemm.junit.xml"));
    assert!(names[0].starts_with("=A1_<a>&\"]]> _12:30_-1_gemm_cutlass_simt_sgemm_"), "{names:?}");
    assert!(text.contains("odd:<a>&\"]]> ,at"), "{text}");
}

#[test]
fn a_test_list_reads_the_same_however_it_was_saved() {
    let clean =
        "operation_name,m,n,k,beta,C\nsgemm*_tn_,8,16,24,0.5,\ndgemm*_nn,32:64:32,16,24,,f64:n\n";
    let forms = [
        clean.into(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace(',', ";").replace("0.5", "0,5").to_uppercase(),
        clean.replace(',', "\t").replace('\n', "\r").to_lowercase(),
        format!("Shapes, by k\n,,,\n\n{}", clean.replace(',', " , ").replace('\n', "\n\n,,\n")),
        clean.replace("operation_name", "Name").replace("sgemm", "cutlass_simt_sgemm"),
    ];
    for form in forms {
        let folder = Folder::new().with("list.csv", &form);
        let table = folder.profile("--mode=dry --testlist-file=list.csv --beta=2 --alpha=3");
        let expected =
            ["1 f32:row 8 16 24 3 0.5", "2 f64:column 32 16 24 3 2", "3 f64:column 64 16 24 3 2"];
        assert_eq!(table.cells("Problem A m n k alpha beta"), expected, "{form}");
    }
}

#[test]
fn a_test_list_needs_no_names_and_its_other_columns_are_noted() {
    let folder = Folder::new().with("list.csv", "layer,M,N,K,A,B\nqkv,8,8,8,f32:t,f32:n\n");
    let (table, notes) = folder.profile_to(0, "--testlist-file=list.csv --op_class=simt");
    assert_eq!(table.cells("m A Disposition"), ["8 f32:row passed"]);
    assert!(notes.contains("`layer` is no argument"), "{notes}");
}

#[test]
fn a_bad_test_list_is_refused_with_its_line_and_cause() {
    for (text, causes) in [
        (&b"m,n\n8,8\n\n8,eight\n"[..], ["line 4", "--n: `eight`"]),
        (b"m;n\r\n1.000;8\r\n", ["line 2", "thousands"]),
        (b"m;beta\n8;1,250\n", ["line 2", "thousands"]),
        (b"m,n\n\"8,16\",8\n", ["line 2", "one value"]),
        (b"m,beta\n8,0,5\n", ["line 2", "`5` is in no column"]),
        (b"m,M\n8,8\n", ["line 2", "two columns give m"]),
        (b"kernel,m\nsgemm,8\nzgemm,8\n", ["line 3", "no kernel matches"]),
        (b"8,8,8\n", ["list.csv", "no header"]),
        (b"m,n,k\n", ["list.csv", "no problem"]),
        (b"\xff\xfem\0", ["list.csv", "UTF-8"]),
    ] {
        Folder::new().with("list.csv", text).refuses("profiler --testlist-file=list.csv", &causes);
    }
    let folder = Folder::new().with("in.gemm.csv", "kernel,cta_m\nsgemm*_tn_,\nsgemm*_tn_,7\n");
    folder.refuses("profiler --testlist-file=in.gemm.csv --output=in", &["also an input"]);
    let (table, errors) = folder.profile_to(2, "--mode=dry --testlist-file=in.gemm.csv");
    assert!(table.0.len() == 1 && errors.contains("line 3"), "{errors}");
}

#[test]
fn a_kernels_file_adds_its_patterns() {
    let folder =
        Folder::new().with("names", "\u{feff}My kernels\r\n\r\n \"DGEMM*_NT_\" ;\r\n# sgemm\r\n");
    let (table, notes) = folder.profile_to(0, &format!("--mode=dry {SGEMM} --kernels-file=names"));
    assert_eq!(table.cells("A B"), ["f32:row f32:column", "f64:column f64:row"]);
    assert!(notes.contains("`My kernels`"), "{notes}");
    folder.with("empty", "\n").refuses("profiler --kernels-file=empty", &["names no kernel"]);
}
