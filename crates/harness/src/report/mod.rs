//! Results as one self-contained page.

mod charts;
mod drawing;

pub use charts::{Chart, charts};

use crate::print::table::{TIMING, context};
use crate::record::{Results, Row, Summary};
use serde_json::{Value, json};
use warpsmith_runtime::{Error, Result};

/// The page for runs, each with the name of its file. The template escapes all but the charts,
/// whose text is escaped as they are drawn.
pub fn page(runs: &[(String, Results)]) -> Result<String> {
    let mut rows: Vec<_> =
        runs.iter().flat_map(|(file, run)| run.rows.iter().map(move |row| (file, row))).collect();
    rows.sort_by_key(|(_, row)| !row.status.is_failure());
    let data = json!({
        "runs": runs.iter().map(|(file, results)| section(file, results)).collect::<Result<Vec<_>>>()?,
        "headings": TIMING.map(|column| column.heading),
        "rows": rows.into_iter().map(|(file, row)| table_row(file, row)).collect::<Vec<_>>(),
    });
    let page = minijinja::Environment::new().render_named_str(
        "page.html",
        include_str!("page.html"),
        data,
    );
    page.map_err(|error| Error::InvalidArgument(format!("cannot make the page: {error}")))
}

fn section(file: &str, results: &Results) -> Result<Value> {
    Ok(json!({
        "file": file,
        "about": context(&results.context),
        "context": results.context,
        "summary": Summary::of(results),
        "charts": charts(results).iter().map(Chart::svg).collect::<Result<Vec<_>>>()?,
    }))
}

fn table_row(file: &str, row: &Row) -> Value {
    let cells =
        TIMING.map(|column| json!({"text": column.show(row), "number": (column.number)(row)}));
    json!({
        "file": file,
        "title": row.short_title(),
        "group": row.group,
        "status": row.status,
        "failed": row.status.is_failure(),
        "throttled": row.is_overheated(),
        "message": row.message,
        "repeat": row.repeat,
        "config": row.config_text(),
        "cells": cells,
    })
}
