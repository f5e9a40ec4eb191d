//! `run` with the operations that take several arrays, or whose results' size depends on the data.

use crate::{Folder, npy};

fn folder() -> Folder {
    Folder::new()
        .with("items.npy", npy("<i4", "(6,)", &[4, 7, 7, 7, -1, -1]))
        .with("values.npy", npy("<f4", "(6,)", &[1f32, 2.0, 3.0, 4.0, 5.0, 6.0]))
        .with("flags.npy", npy("|b1", "(6,)", &[1u8, 0, 0, 1, 1, 0]))
        .with("offsets.npy", npy("<i8", "(4,)", &[0i64, 2, 2, 6]))
        .with("pair.npy", npy("<i4", "(2,)", &[7, 7]))
        .with("sorted.npy", npy("<i4", "(4,)", &[-1, 4, 4, 8]))
}

/// The command's two outputs, of which the second may be absent.
#[track_caller]
fn gives<A: bytemuck::Pod, B: bytemuck::Pod>(
    words: &str,
    first: (&str, &[A]),
    second: Option<(&str, &[B])>,
) {
    let folder = folder();
    folder.run(&format!("run {words} -o a.npy {}", if second.is_some() { "b.npy" } else { "" }));
    folder.assert_holds("a.npy", first.0, &[first.1.len() as u64], first.1);
    if let Some((dtype, items)) = second {
        folder.assert_holds("b.npy", dtype, &[items.len() as u64], items);
    }
}

const NO_SECOND: Option<(&str, &[u8])> = None;

#[test]
fn runs_give_as_many_results_as_there_are() {
    let firsts = ("<i4", &[4, 7, -1][..]);
    gives("run_length_encode items.npy", firsts, Some(("<u4", &[1, 3, 2])));
    gives(
        "run_length_encode items.npy --runs non-trivial",
        ("<u4", &[1, 4]),
        Some(("<u4", &[3, 2])),
    );
    gives("reduce_by_key items.npy values.npy", firsts, Some(("<f4", &[1f32, 9.0, 11.0])));
    gives(
        "scan_by_key items.npy values.npy",
        ("<f4", &[1f32, 2.0, 5.0, 9.0, 5.0, 11.0]),
        NO_SECOND,
    );
    gives(
        "select items.npy values.npy --by unique_by_key",
        firsts,
        Some(("<f4", &[1f32, 2.0, 5.0])),
    );
}

#[test]
fn selections_and_partitions() {
    gives("select items.npy --below 7", ("<i4", &[4, -1, -1]), NO_SECOND);
    gives("select items.npy --below -5", ("<i4", &[0; 0]), NO_SECOND);
    gives("select items.npy flags.npy", ("<i4", &[4, 7, -1]), NO_SECOND);
    gives("partition items.npy --below 0", ("<i4", &[-1, -1, 7, 7, 7, 4]), Some(("<u8", &[2u64])));
    gives(
        "partition items.npy flags.npy --parts 2",
        ("<i4", &[4, 7, -1]),
        Some(("<i4", &[7, 7, -1])),
    );
    gives(
        "predicate_iterator items.npy flags.npy --access write",
        ("<i4", &[4, 0, 0, 7, -1, 0]),
        NO_SECOND,
    );
}

#[test]
fn segments_bins_and_bounds() {
    gives("segmented_reduce items.npy offsets.npy", ("<i4", &[11, 0, 12]), NO_SECOND);
    gives("segmented_reduce items.npy offsets.npy --op argmin", ("<u4", &[0, 0, 2]), NO_SECOND);
    gives("segmented_scan items.npy offsets.npy", ("<i4", &[4, 11, 7, 14, 13, 12]), NO_SECOND);
    gives("histogram items.npy --bins 2 --lower -1 --upper 7", ("<u4", &[2, 1]), NO_SECOND);
    gives("histogram items.npy sorted.npy", ("<u4", &[2, 0, 4]), NO_SECOND);
    gives(
        "binary_search sorted.npy items.npy --answer upper",
        ("<u4", &[3, 3, 3, 3, 1, 1]),
        NO_SECOND,
    );
    gives("adjacent_difference items.npy", ("<i4", &[4, 3, 0, 0, -8, 0]), NO_SECOND);
    let folder = folder()
        .with("starts.npy", npy("<u4", "(2,)", &[3, 0]))
        .with("lens.npy", npy("<u4", "(2,)", &[2, 1]));
    folder.run("run batch_memcpy items.npy starts.npy lens.npy -o a.npy");
    folder.assert_holds("a.npy", "<i4", &[3], &[7, -1, 4]);
}

#[test]
fn merges_and_merge_sorts() {
    let folder = folder()
        .with("odd.npy", npy("<i4", "(3,)", &[1, 3, 9]))
        .with("even.npy", npy("<i4", "(2,)", &[2, 4]))
        .with("both.npy", npy("<i4", "(5,)", &[1, 3, 9, 2, 4]));
    for words in
        ["merge odd.npy even.npy", "merge_inplace both.npy --middle 3", "merge_sort both.npy"]
    {
        folder.run(&format!("run {words} -o a.npy"));
        folder.assert_holds("a.npy", "<i4", &[5], &[1, 2, 3, 4, 9]);
    }
}

#[test]
fn segments_and_first_keys() {
    gives("segmented_radix_sort items.npy offsets.npy", ("<i4", &[4, 7, -1, -1, 7, 7]), NO_SECOND);
    gives(
        "segmented_radix_sort items.npy offsets.npy values.npy --order descending",
        ("<i4", &[7, 4, 7, 7, -1, -1]),
        Some(("<f4", &[2f32, 1.0, 3.0, 4.0, 5.0, 6.0])),
    );
    gives("topk items.npy --k 4", ("<i4", &[7, 7, 7, 4]), Some(("<u4", &[1, 2, 3, 0])));
    gives("partial_sort_copy items.npy --count 3", ("<i4", &[-1, -1, 4]), NO_SECOND);
    gives("partial_sort items.npy --count 3", ("<i4", &[-1, -1, 4, 7, 7, 7]), NO_SECOND);
    gives("nth_element items.npy --nth 2", ("<i4", &[-1, -1, 4, 7, 7, 7]), NO_SECOND);
}

#[test]
fn top_k_gives_a_row_for_each_row_or_segment() {
    let folder = folder().with("rows.npy", npy("<f4", "(2, 3)", &[1f32, 3.0, 2.0, 6.0, 5.0, 6.0]));
    folder.run("run topk rows.npy --k 2 -o a.npy b.npy");
    folder.assert_holds("a.npy", "<f4", &[2, 2], &[3f32, 2.0, 6.0, 6.0]);
    folder.assert_holds("b.npy", "<u4", &[2, 2], &[1, 2, 0, 2]);
    folder.run("run segmented_topk items.npy offsets.npy --k 1 --out-type i64 -o a.npy b.npy");
    folder.assert_holds("a.npy", "<i4", &[3, 1], &[7, i32::MIN, 7]);
    folder.assert_holds("b.npy", "<i8", &[3, 1], &[1i64, -1, 0]);
}

#[test]
fn searches_give_one_index() {
    let folder = folder();
    for (words, index) in [
        ("adjacent_find items.npy", 1u32),
        ("adjacent_find values.npy", 6),
        ("find_first_of items.npy pair.npy", 1),
        ("search items.npy pair.npy", 1),
        ("find_end items.npy pair.npy", 2),
        ("search_n items.npy --count 2 --value -1", 4),
    ] {
        folder.run(&format!("run {words} -o a.npy"));
        folder.assert_holds("a.npy", "<u4", &[], &[index]);
    }
}

#[test]
fn refuses_arrays_that_do_not_go_together() {
    let folder = folder()
        .with("far.npy", npy("<u4", "(2,)", &[0, 7]))
        .with("falling.npy", npy("<u4", "(2,)", &[3, 1]));
    for (words, cause) in [
        ("segmented_reduce items.npy far.npy", "offset 1 is 7, past the end"),
        ("segmented_scan items.npy falling.npy", "must not decrease"),
        ("segmented_scan items.npy values.npy", "integers"),
        ("scan_by_key items.npy pair.npy", "item for item"),
        ("binary_search items.npy pair.npy", "item 4 is less"),
        ("binary_search sorted.npy values.npy", "f32"),
        ("merge sorted.npy items.npy", "`second` must be sorted, but item 4"),
        ("merge sorted.npy sorted.npy sorted.npy", "both runs need values"),
        ("merge_inplace items.npy --middle 1", "must be sorted, but item 4"),
        ("segmented_radix_sort items.npy falling.npy", "must not decrease"),
        ("nth_element items.npy --nth 6", "number 6 among 6"),
        ("partial_sort items.npy --count 7", "only 6 keys"),
        ("histogram values.npy", "--lower and --upper"),
        ("histogram values.npy --lower 2 --upper 1", "rises"),
        ("histogram values.npy --lower 0 --upper 1 --bins 0", "not 0"),
        ("histogram items.npy items.npy", "must not decrease"),
        ("select items.npy", "--below"),
        ("select items.npy values.npy", "--by flags"),
        ("select items.npy --by flags", "second input"),
        ("batch_memcpy items.npy far.npy far.npy", "copy 1"),
    ] {
        folder.refuses(&format!("run {words} -o a.npy"), &[cause]);
    }
}
