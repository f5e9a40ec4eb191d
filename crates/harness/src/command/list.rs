//! `list`.

use crate::plan::{Operation, Planned, choose};
use crate::print::{say, table::grid};
use crate::{CaseSet, Description, Exit, Port};
use warpsmith_runtime::Result;

pub fn run(operations: &[Operation], names: &[String]) -> Result<Exit> {
    let mut chosen = choose(operations, names)?;
    chosen.dedup_by_key(|chosen| chosen.operation.description.name);
    let descriptions = chosen.iter().map(|chosen| &chosen.operation.description);
    if names.is_empty() {
        let rows = descriptions.map(|own| {
            let axes = own.axes.iter().map(|axis| axis.flag()).collect::<Vec<_>>().join(" ");
            [own.name.into(), ports(&own.inputs), ports(&own.outputs), axes, own.summary.into()]
        });
        say(grid(["operation", "inputs", "outputs", "axes", "summary"], rows, false));
    } else {
        say(descriptions.map(in_full).collect::<Vec<_>>().join("\n\n"));
    }
    Ok(Exit::Fine)
}

/// `--dry`.
pub fn cases(plan: &[Planned]) -> Exit {
    plan.iter().for_each(|planned| say(planned.title()));
    Exit::Fine
}

fn ports(ports: &[Port]) -> String {
    ports.iter().map(Port::to_string).collect::<Vec<_>>().join(" ")
}

fn in_full(description: &Description) -> String {
    let mut lines = vec![
        format!("{}: {}", description.name, description.summary),
        format!("inputs: {}", ports(&description.inputs)),
        format!("outputs: {}", ports(&description.outputs)),
    ];
    lines.extend(
        description.aliases.iter().map(|alias| format!("alias: {} {}", alias.name, alias.sweep)),
    );
    let axes = description.axes.iter();
    let axes = axes.map(|axis| {
        [format!("--{}", axis.flag()), axis.default.into(), axis.help.into(), axis.takes()]
    });
    lines.push(grid(["axis", "default", "meaning", "takes"], axes, false));
    for set in [CaseSet::Quick, CaseSet::Bench, CaseSet::Verify, CaseSet::Tune] {
        let name = format!("{set:?}").to_lowercase();
        let sweeps = description.sweeps(set).into_iter();
        lines.extend(sweeps.map(|sweep| {
            format!("{name}: {}", if sweep.is_empty() { "the defaults" } else { sweep })
        }));
    }
    lines.extend(description.targets.iter().map(|target| {
        let (group, sweep, must, goal) =
            (target.group.name, target.sweep, target.must, target.goal);
        let baseline = target.baseline_us.map_or(String::new(), |us| format!(", against {us} µs"));
        format!("scoreboard, {group}: {sweep} (must {must}, goal {goal}{baseline})")
    }));
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}
