//! What holds for the cases of all operations.

use crate::cases::tests_all_combinations;
use crate::{Peers, all};
use rayon::prelude::*;
use warpsmith::{Device, ElementType, Error};
use warpsmith_harness::{Case, CaseSet, Part, Suite, rehearse};

fn cases(suite: &dyn Suite, set: CaseSet) -> Vec<Case> {
    let description = suite.describe();
    description
        .sweeps(set)
        .into_iter()
        .flat_map(|sweep| description.sweep(sweep).unwrap())
        .collect()
}

#[test]
fn every_operation_lists_cases_for_each_command() {
    for suite in all(&Peers::default()) {
        for set in [CaseSet::Quick, CaseSet::Bench, CaseSet::Verify] {
            assert!(!cases(&*suite, set).is_empty());
        }
    }
}

/// Rehearses the verified cases. Each type meets each device, in one operation or another, and so does each
/// operation. A forced class that a device does not support goes to the `most_able`, if there is one.
///
/// Where `scripts/test` takes a sample, it is that `part` of them and the quick cases.
fn assert_all_compile(devices: &[Device], most_able: Option<&Device>, part: &str) {
    let is_sampled = std::env::var_os("WARPSMITH_TEST_SAMPLE").is_some();
    let part: Part = if is_sampled { part } else { "1/1" }.parse().unwrap();
    let suites = all(&Peers::default());
    let mut calls = Vec::new();
    for (number, suite) in suites.iter().enumerate() {
        let verified = cases(&**suite, CaseSet::Verify).into_iter().filter(part.sieve());
        for case in verified.chain(cases(&**suite, CaseSet::Quick)) {
            let element = case.element("type").unwrap();
            let place = ElementType::SCALARS.iter().position(|&known| known == element);
            let turn = (number + place.unwrap_or(0)) % devices.len();
            let chosen = if tests_all_combinations() { devices } else { &devices[turn..=turn] };
            calls.extend(chosen.iter().map(|device| (suite, case.clone(), device)));
        }
    }
    let failures = calls.par_iter().filter_map(|(suite, case, device)| {
        let is_forced = case.word("class").is_ok_and(|class| class != "auto");
        let error = match rehearse(&***suite, case, device).err()? {
            Error::Unsupported(_) if is_forced => rehearse(&***suite, case, most_able?).err()?,
            other => other,
        };
        Some(format!("{} {case} on {device:?}: {error}", suite.describe().name))
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_verified_call_compiles_for_cuda() {
    let devices = [80, 90, 100].map(|architecture| Device::offline(architecture).unwrap());
    // Some classes of GEMM need what only Hopper has.
    assert_all_compile(&devices, Some(&devices[1]), "2/6");
}

#[test]
fn every_portable_kernel_lowers_to_hip_for_both_widths_of_warp() {
    let devices = ["gfx1100", "gfx942"].map(|name| Device::offline_amd(name).unwrap());
    assert_all_compile(&devices, None, "3/12");
}

/// On the software device a rehearsal compiles nothing, and the largest cases are unsupported.
#[test]
fn no_surveyed_case_is_invalid() {
    let (device, seeds) = (Device::new().unwrap(), if tests_all_combinations() { 100 } else { 5 });
    let invalid = all(&Peers::default()).into_par_iter().flat_map_iter(|suite| {
        let description = suite.describe();
        let cases = (0..seeds).flat_map(|seed| description.surveyed(seed).unwrap());
        Vec::from_iter(cases.filter_map(|case| match rehearse(&*suite, &case, &device).err()? {
            Error::Unsupported(_) => None,
            error => Some(format!("{} {case}: {error}", description.name)),
        }))
    });
    let invalid: Vec<_> = invalid.collect();
    assert!(invalid.is_empty(), "{}", invalid.join("\n"));
}
