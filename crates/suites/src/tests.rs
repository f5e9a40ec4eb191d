//! What holds for the cases of all operations.

use crate::cases::tests_all_combinations;
use crate::{Peers, all};
use rayon::prelude::*;
use warpsmith::{Device, ElementType, Error};
use warpsmith_harness::{Case, CaseSet, Suite, rehearse};

const ARCHITECTURES: [u32; 3] = [80, 90, 100];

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

/// Each type meets each architecture, in one operation or another, and so does each operation.
#[test]
fn every_verified_call_compiles_for_cuda() {
    let devices = ARCHITECTURES.map(|architecture| Device::offline(architecture).unwrap());
    let suites = all(&Peers::default());
    let mut calls = Vec::new();
    for (number, suite) in suites.iter().enumerate() {
        for case in cases(&**suite, CaseSet::Verify) {
            let element = case.element("type").unwrap();
            let place = ElementType::SCALARS.iter().position(|&known| known == element);
            let turn = (number + place.unwrap_or(0)) % devices.len();
            let chosen = if tests_all_combinations() { &devices } else { &devices[turn..=turn] };
            calls.extend(chosen.iter().map(|device| (suite, case.clone(), device)));
        }
    }
    let failures = calls.par_iter().filter_map(|(suite, case, device)| {
        // Some classes of GEMM need what only Hopper has.
        let error = match rehearse(&***suite, case, device).err()? {
            Error::Unsupported(_) => rehearse(&***suite, case, &devices[1]).err()?,
            other => other,
        };
        Some(format!("{} {case} on {device:?}: {error}", suite.describe().name))
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
