//! The steps of `bench`, taken by another program.

use crate::sums::HalfSums;
use std::time::Duration;
use warpsmith_harness::record::Status;
use warpsmith_harness::{Effort, Examiner, Law, Recipe, Suite, Tolerance, Variant};
use warpsmith_runtime::{CacheState, Device};

#[test]
fn a_case_runs_on_the_data_tolerance_and_samples_that_it_is_given() {
    let effort = Effort { quota: Some((5, Duration::ZERO)), ..Effort::default() };
    let mut examiner = Examiner::new(Device::new().unwrap(), 1).timing(CacheState::Hot, effort);
    examiner.conditions.recipes = vec![("items", Recipe::of(Law::Sequential(1.0, 1.0)))];
    // The second sum is one too great.
    let case = HalfSums.describe().case([("n", "8"), ("fault", "value")]).unwrap();
    for (share, status, samples) in [(0.01, Status::Wrong, None), (0.02, Status::Passed, Some(5))] {
        examiner.conditions.tolerance = Some(Tolerance { share, floor: 0.0 });
        let prepared = examiner.prepare(&HalfSums, &case).unwrap();
        let mut outcome = examiner.check(&prepared, &Variant::Automatic, true);
        examiner.time(&prepared, [(&Variant::Automatic, &mut outcome)], false, true);
        assert_eq!((outcome.0.status, outcome.0.samples, outcome.0.peer), (status, samples, None));
        let arrays = prepared.arrays().unwrap();
        let last = arrays.iter().map(|(name, array)| (name.as_str(), array.float(array.len() - 1)));
        assert!(last.eq([("items", 8.0), ("sums", 27.0), ("expected sums", 26.0)]));
    }
}
