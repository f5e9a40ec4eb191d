//! `report`.

use crate::Exit;
use crate::print::{check_outputs, say, write_output};
use crate::record::Results;
use crate::report::{Chart, charts, page};
use clap::Args;
use std::path::PathBuf;
use warpsmith_runtime::{Error, Result, require};

/// The flags of `report`.
#[derive(Clone, Debug, Args)]
pub struct ReportArgs {
    /// Files that --json-out wrote
    #[arg(value_name = "RESULTS.json", required = true)]
    results: Vec<PathBuf>,
    /// The page to write; a name that ends in .svg gets one chart
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    out: PathBuf,
    /// For an .svg: the first chart whose title has these words, such as "scan type=u32"
    #[arg(long, value_name = "WORDS")]
    chart: Option<String>,
}

pub fn run(arguments: &ReportArgs) -> Result<Exit> {
    let runs =
        arguments.results.iter().map(|path| Ok((path.display().to_string(), Results::load(path)?)));
    let runs: Vec<_> = runs.collect::<Result<_>>()?;
    check_outputs([&arguments.out], &arguments.results)?;
    let has_extension =
        |wanted| arguments.out.extension().is_some_and(|own| own.eq_ignore_ascii_case(wanted));
    require!(!has_extension("json"), "--out names the page to write, not a result file");
    require!(has_extension("svg") || arguments.chart.is_none(), "--chart needs --out FILE.svg");
    let text = if has_extension("svg") {
        let charts: Vec<_> = runs.iter().flat_map(|(_, results)| charts(results)).collect();
        find(&charts, arguments.chart.as_deref().unwrap_or_default())?.svg()?
    } else {
        page(&runs)?
    };
    write_output(&arguments.out, text.as_bytes())?;
    say(format!("wrote {}", arguments.out.display()));
    Ok(Exit::Fine)
}

fn find<'a>(charts: &'a [Chart], words: &str) -> Result<&'a Chart> {
    let has = |chart: &Chart, word: &str| {
        chart.title.split([' ', ',']).any(|own| own.eq_ignore_ascii_case(word))
    };
    let found = charts.iter().find(|chart| words.split_whitespace().all(|word| has(chart, word)));
    found.ok_or_else(|| {
        let titles: String = charts.iter().map(|chart| format!("\n  {}", chart.title)).collect();
        Error::InvalidArgument(format!(
            "none of the {} charts matches `{words}`{titles}",
            charts.len()
        ))
    })
}
