//! Results as JUnit XML, with a test suite for each operation.

use crate::record::{Results, Row, Status};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use std::time::Duration;

pub fn render(results: &Results) -> std::io::Result<Vec<u8>> {
    let mut report = Report::new(results.context.gpu.as_str());
    for rows in results.rows.chunk_by(|row, next| row.op == next.op) {
        let mut suite = TestSuite::new(rows[0].op.as_str());
        suite.add_test_cases(rows.iter().map(test_case));
        report.add_test_suite(suite);
    }
    report.to_string().map(String::into_bytes).map_err(std::io::Error::other)
}

fn test_case(row: &Row) -> TestCase {
    let mut status = match row.status {
        Status::Passed => TestCaseStatus::success(),
        Status::Wrong => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        // What was not checked did not pass.
        Status::Skipped | Status::NotVerified => TestCaseStatus::skipped(),
    };
    status.set_message(row.message.clone().unwrap_or_else(|| row.status.to_string()));
    if let Some(repeat) = &row.repeat {
        status.set_description(repeat.as_str());
    }
    let mut case = TestCase::new(row.title(), status);
    case.set_classname(row.op.as_str());
    case.time = row.time_us.and_then(|time| Duration::try_from_secs_f64(time / 1e6).ok());
    case
}
