//! What a solve prints, in the lines of jacobi-hip, and its result file.

use super::Arguments;
use crate::say;
use serde_json::{Value as Json, json};
use warpsmith::jacobi::{Outcome, Overlap};
use warpsmith::{DeviceInfo, DeviceKind, ElementType};
use warpsmith_harness::Value;
use warpsmith_harness::record::{Context, Results, Row};

const PRINTED_EVERY: usize = 100;
/// What jacobi-hip charges for one update, whatever is done: operations, and items of traffic.
const NOMINAL_FLOPS: f64 = 17.0;
const NOMINAL_ITEMS: f64 = 12.0;

/// What rank 0 knows before the solve.
pub struct Summary {
    pub topology: [usize; 2],
    pub size: [usize; 2],
    pub element: ElementType,
    pub device: DeviceInfo,
}

/// Prints the lines that are due, of the `residuals` from number `printed` on.
pub fn print_residuals(residuals: &[f64], printed: &mut usize) {
    while let Some(residual) = residuals.get(*printed) {
        say(format!("Iteration: {printed} - Residual: {residual:.6}"));
        *printed += PRINTED_EVERY;
    }
}

impl Summary {
    pub fn print_start(&self, [nx, ny]: [usize; 2]) {
        let Self { topology: [gx, gy], size: [x, y], device, .. } = self;
        say(format!("Topology size: {gx} x {gy}"));
        say(format!("Local domain size (current node): {nx} x {ny}"));
        say(format!("Global domain size (all nodes): {x} x {y}"));
        say(format!("Rank 0 selecting device {}", device.name));
        if device.kind == DeviceKind::Software {
            say("This is a software device: results are real, but times say nothing about a GPU.");
        }
        say("Starting Jacobi run.");
    }

    pub fn print_end(&self, outcome: &Outcome) {
        let (iterations, seconds) = (outcome.iterations(), outcome.time.as_secs_f64());
        let residual = outcome.residuals[iterations];
        say(format!("Stopped after {iterations} iterations with residue {residual:.6}"));
        say(format!("Total Jacobi run time: {seconds:.4} sec."));
        let ranks = (self.topology[0] * self.topology[1]) as f64;
        for Rate { label, value, unit, remark, .. } in self.rates(outcome) {
            let [total, each] = [value, value / ranks].map(with_prefix);
            say(format!("{label}: {total}{unit} (total), {each}{unit} (per process){remark}"));
        }
        if let Some(overlap) = outcome.overlap {
            let percent = 100.0 * overlap.hidden_share();
            say(format!("Percentage of MPI traffic hidden by computation: {percent:.1}"));
            let [exchange, interior, both] = microseconds(overlap);
            say(format!(
                "One pass: {exchange:.1} µs for the halos, {interior:.1} µs for the interior, {both:.1} µs for both"
            ));
        }
    }

    /// A result file of one row, and beside that what only a solve has.
    pub fn to_json(&self, arguments: &Arguments, outcome: &Outcome) -> Json {
        let (Self { topology: [gx, gy], size: [x, y], .. }, iterations) =
            (self, outcome.iterations());
        let counts = [("n", x), ("rows", y), ("iterations", &iterations), ("gx", gx), ("gy", gy)];
        let counts = counts.map(|(axis, &count)| (axis, Value::Count(count as u64)));
        let (method, halo) = (crate::word(arguments.method), crate::word(arguments.halo));
        let words = [("type", self.element.to_string()), ("method", method), ("halo", halo)];
        let axes = counts.into_iter().chain(words.map(|(axis, word)| (axis, Value::Word(word))));
        let time_us = Some(outcome.time.as_secs_f64() * 1e6);
        let mut results = Results::new(Context { hot: true, ..Context::of(&self.device, 0) });
        results.rows.push(Row {
            op: "jacobi".into(),
            axes: axes.collect(),
            time_us,
            ..Row::default()
        });

        let mut file = json!(results);
        self.rates(outcome).into_iter().for_each(|rate| file[rate.key] = rate.value.into());
        file["overlap"] = json!(outcome.overlap.map(|overlap| {
            let ([exchange, interior, both], share) = (microseconds(overlap), overlap.hidden_share());
            json!({"exchange_us": exchange, "interior_us": interior, "both_us": both, "hidden_share": share})
        }));
        file["iterations"] = iterations.into();
        file["residuals"] = json!(outcome.residuals);
        file
    }

    fn rates(&self, outcome: &Outcome) -> [Rate; 4] {
        let seconds = outcome.time.as_secs_f64().max(1e-9);
        let updates = (self.size[0] * self.size[1]) as f64 * outcome.iterations() as f64 / seconds;
        let nominal = updates * NOMINAL_ITEMS * self.element.size() as f64;
        let by_formula = ", nominal";
        [
            ("Measured lattice updates", "updates_per_second", updates, "LU/s", ""),
            ("Measured FLOPS", "nominal_flops", updates * NOMINAL_FLOPS, "FLOPS", by_formula),
            ("Measured device bandwidth", "nominal_bytes_per_second", nominal, "B/s", by_formula),
            ("Real device bandwidth", "real_bytes_per_second", outcome.bytes / seconds, "B/s", ""),
        ]
        .map(|(label, key, value, unit, remark)| Rate { label, key, value, unit, remark })
    }
}

struct Rate {
    label: &'static str,
    key: &'static str,
    value: f64,
    unit: &'static str,
    remark: &'static str,
}

fn microseconds(Overlap { exchange, interior, both }: Overlap) -> [f64; 3] {
    [exchange, interior, both].map(|time| time.as_secs_f64() * 1e6)
}

fn with_prefix(value: f64) -> String {
    const PREFIXES: [&str; 7] = ["", "k", "M", "G", "T", "P", "E"];
    let thousands = ((value.log10() / 3.0) as usize).min(PREFIXES.len() - 1);
    format!("{:.2} {}", value / 1e3f64.powi(thousands as i32), PREFIXES[thousands])
}

#[cfg(test)]
mod tests {
    #[test]
    fn rates_have_si_prefixes() {
        let shown = [0.0, 999.0, 13.03e9, 1.2509e12].map(super::with_prefix);
        assert_eq!(shown, ["0.00 ", "999.00 ", "13.03 G", "1.25 T"]);
    }
}
