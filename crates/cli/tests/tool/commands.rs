//! `devices`, `list`, `bench`, `compile` and the help.

use crate::{Folder, npy};

#[test]
fn devices_labels_the_software_device_and_names_the_peer() {
    let shown = Folder::new().run("devices");
    assert!(shown.contains("(software device") && shown.contains("peer CUB: "), "{shown}");
}

#[test]
fn without_a_device_the_exit_code_is_4() {
    let folder = Folder::new().with("in.npy", npy("<u4", "(1,)", &[1u32]));
    for words in ["devices", "run scan in.npy -o out.npy", "verify scan"] {
        folder.command(words).env("WARPSMITH_DEVICE", "vulkan:99").assert().code(4);
    }
    assert_eq!(folder.names(), ["in.npy"]);
}

#[test]
fn the_examples_in_the_help_select_cases() {
    let folder = Folder::new();
    let help = folder.run("--help");
    let examples = help.lines().filter_map(|line| line.strip_prefix("  warpsmith "));
    let examples: Vec<_> = examples
        .filter(|words| words.starts_with("verify") || words.starts_with("bench"))
        .collect();
    assert_eq!(examples.len(), 3, "{help}");
    for words in examples {
        assert!(folder.run(&format!("{words} --dry")).contains(" n="));
    }
}

#[test]
fn rocprim_names_select_operations() {
    let folder = Folder::new();
    for (name, expected) in [
        ("device_transform", "transform n="),
        ("device_reduce", "reduce n="),
        ("device_radix_sort", "radix_sort n="),
        ("memory", "device_memory n="),
        ("scan_deterministic", " type=f32 "),
        ("device_reduce_by_key_deterministic", " value_type=f32 "),
        ("device_scan_by_key_deterministic", " value_type=f32 "),
        ("device_run_length_encode_non_trivial_runs", " runs=non_trivial "),
        ("device_transform_pointer", " arrays=pointers"),
        ("device_find_first_of", "find_first_of n="),
    ] {
        let cases = folder.run(&format!("bench {name} --dry"));
        assert!(cases.lines().all(|case| case.contains(expected)), "{cases}");
    }
}

#[test]
fn all_57_of_rocprims_benchmarks_have_cases_of_their_own() {
    let families = [
        ("", "config_dispatch predicate_iterator"),
        ("warp_", "exchange reduce scan sort sort_stable"),
        ("block_", "adjacent_difference discontinuity exchange histogram radix_rank radix_sort"),
        ("block_", "reduce run_length_decode scan sort"),
        ("device_", "adjacent_difference adjacent_find batch_memcpy binary_search find_end"),
        ("device_", "find_first_of histogram memory merge merge_inplace merge_sort nth_element"),
        ("device_", "partial_sort partial_sort_copy partition radix_sort reduce reduce_by_key"),
        ("device_", "reduce_by_key_deterministic run_length_encode scan scan_by_key search"),
        ("device_", "run_length_encode_non_trivial_runs scan_deterministic search_n select"),
        ("device_", "scan_by_key_deterministic topk_air transform transform_pointer"),
        ("device_merge_sort_", "block_merge block_sort"),
        ("device_radix_sort_", "block_sort onesweep"),
        ("device_segmented_", "radix_sort_keys radix_sort_pairs reduce scan topk_air"),
    ];
    let (folder, mut seen) = (Folder::new(), std::collections::HashSet::new());
    for (prefix, names) in families {
        for name in names.split(' ') {
            assert!(seen.insert(folder.run(&format!("bench {prefix}{name} --dry"))), "{name}");
        }
    }
    assert_eq!(seen.len(), 57);
}

#[test]
fn list_shows_inputs_in_the_order_that_run_takes_them() {
    assert!(Folder::new().run("list radix_sort").contains("keys [values]"));
}

#[test]
fn a_filter_leaves_out_the_cases_past_32_bits() {
    let (folder, huge) = (Folder::new(), "n=4400000001 ");
    let (all, kept) =
        (folder.run("verify --dry"), folder.run(r"verify --dry --filter \sn=\S{1,9}\s"));
    let (left_out, others): (Vec<_>, Vec<_>) = all.lines().partition(|case| case.contains(huge));
    assert_eq!((left_out.len(), others), (13, kept.lines().collect()));
}

#[test]
fn bench_verifies_and_says_why_there_is_no_peer() {
    let folder = Folder::new().with("in.npy", npy("<f4", "(2, 2)", &[1.0f32, 2.0, 3.0, 4.0]));
    let rows = folder.rows("bench scan --input in.npy --device vulkan --max-time 10ms");
    let [row] = &rows[..] else { panic!("{rows:?}") };
    assert!(row["status"] == "passed" && row["time_us"].is_number(), "{row}");
    assert_eq!(row["no_peer"], "CUB needs a CUDA device");
}

#[test]
fn the_work_of_a_row_counts_what_its_result_turned_out_to_be() {
    let folder = Folder::new().with("in.npy", npy("<u4", "(6,)", &[4u32, 7, 7, 7, 1, 1]));
    let bytes = |operation| {
        let rows = folder.rows(&format!("verify {operation} --input in.npy --device vulkan"));
        rows[0]["work"]["bytes"].as_u64().unwrap()
    };
    assert_eq!([bytes("run_length_encode"), bytes("adjacent_find")], [4 * (6 + 3 + 3), 4 * 3]);
}

#[test]
fn a_mistyped_cccl_folder_is_refused() {
    let folder = Folder::new();
    folder.refuses("bench --quick --cccl nowhere", &["nowhere is not a CCCL include folder"]);
    folder.refuses("compile --arch 90 --cccl nowhere", &["nowhere is not a CCCL include folder"]);
}

#[test]
fn compile_fills_the_cache_without_a_gpu() {
    let folder = Folder::new();
    let mut command = folder.command("compile transform --arch sm_90 --no-peers");
    command.env("WARPSMITH_CACHE", "cache").assert().success().stdout("compiled 1 of 1 cases\n");
    assert!(folder.path("cache/kernels").read_dir().unwrap().count() > 0);
}

#[test]
fn a_survey_follows_its_seed() {
    let folder = Folder::new();
    let drawn = |seed| folder.run(&format!("bench --survey --seed {seed} --dry"));
    assert!(drawn(1) == drawn(1) && drawn(1) != drawn(2));
    let rows = folder.rows("bench transform --survey --n 3001 --max-time 1ms");
    assert!(rows.len() > 1 && rows.iter().all(|row| row["status"] == "passed"));
}

#[test]
fn completions_know_the_commands_and_the_axes() {
    let script = Folder::new().run("completions Bash");
    assert!(script.contains("jacobi") && script.contains("--distribution"));
}

#[test]
fn the_parts_together_are_all_the_cases() {
    let folder = Folder::new();
    let sorted = |parts: &[&str]| {
        let listed =
            parts.iter().map(|part| folder.run(&format!("verify scan gemm --dry --part {part}")));
        let mut cases = Vec::from_iter(listed.collect::<String>().lines().map(str::to_owned));
        cases.sort();
        cases
    };
    assert_eq!(sorted(&["1/3", "2/3", "3/3"]), sorted(&["1/1"]));
    folder.refuses("verify --part 4/3", &["2/3"]);
}
