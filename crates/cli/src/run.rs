//! `run`: one operation on the user's arrays.

use crate::destinations::Destinations;
use crate::npy;
use std::path::PathBuf;
use std::sync::Arc;
use warpsmith::{Device, DeviceKind, Result, require};
use warpsmith_harness::{AxisFlags, Exit, Harness, Port, Prepared};

const EXAMPLES: &str = "\
Sorts, scan and reduce work along the last axis of an array with more dimensions.

Examples:
  warpsmith run radix_sort keys.npy -o sorted.npy --order descending
  warpsmith run radix_sort keys.npy values.npy -o sorted_keys.npy sorted_values.npy
  warpsmith run argsort scores.npy -o indices.npy --out-type i64
  warpsmith run scan counts.npy -o offsets.npy --kind exclusive --out-type u64
  warpsmith run reduce logits.npy -o best.npy --op argmax
  warpsmith run segmented_reduce items.npy offsets.npy -o sums.npy
  warpsmith run histogram samples.npy -o counts.npy --bins 100 --lower 0 --upper 1
  warpsmith run select items.npy flags.npy -o selected.npy";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The operation
    #[arg(value_name = "OP")]
    name: String,
    /// Its inputs, in the order that `list` shows
    #[arg(value_name = "IN.npy", required = true)]
    inputs: Vec<PathBuf>,
    /// Its outputs, in that order; they are written whole or not at all
    #[arg(short, long = "output", value_name = "OUT.npy", required = true, num_args = 1..)]
    outputs: Vec<PathBuf>,
    /// cuda, vulkan, or one device such as cuda:1 [default: WARPSMITH_DEVICE, else the best]
    #[arg(long)]
    device: Option<String>,
    #[command(flatten)]
    axes: AxisFlags,
}

pub fn run(harness: &Harness, arguments: &Arguments) -> Result<Exit> {
    let Arguments { name, inputs, outputs, device, axes } = arguments;
    let (suite, description) = harness.operation(name)?;
    check_count(description.name, "reads", &description.inputs, inputs.len())?;
    check_count(description.name, "writes", &description.outputs, outputs.len())?;
    let destinations = Destinations::new(outputs)?;
    let arrays = inputs.iter().map(|path| npy::read(path).map(Arc::new));
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    let case = harness.case_of(name, axes, &arrays)?;
    if let Ok(element) = case.element("out_type") {
        npy::dtype(element)?;
    }

    let device = device.as_deref().map_or_else(Device::new, Device::open)?;
    if device.info().kind == DeviceKind::Software {
        eprintln!("note: running on a software device, {}", device.info().name);
    }
    let prepared = Prepared::new(suite, &case, &device, 0, &arrays)?;
    drop(arrays);
    let results = prepared.run()?;
    let names: Vec<_> = results.iter().map(|(name, _)| name.as_str()).collect();
    require!(
        results.len() == outputs.len(),
        "{} writes {} for these inputs, so -o takes {}, not {}",
        description.name,
        names.join(" and "),
        files(results.len()),
        outputs.len()
    );
    destinations.write(|number, file| npy::write(&results[number].1, file))?;
    Ok(Exit::Fine)
}

fn check_count(name: &str, verb: &str, ports: &[Port], given: usize) -> Result {
    let needed = ports.iter().filter(|port| !port.optional).count();
    let listed: Vec<_> = ports.iter().map(Port::to_string).collect();
    require!(
        (needed..=ports.len()).contains(&given),
        "{name} {verb} `{}`, which is not {}",
        listed.join(" "),
        files(given)
    );
    Ok(())
}

fn files(count: usize) -> String {
    format!("{count} file{}", if count == 1 { "" } else { "s" })
}
