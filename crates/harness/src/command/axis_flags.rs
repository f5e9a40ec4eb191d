//! Flags that depend on the operations, and so cannot be derived.

use crate::plan::Operation;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Args, Command, FromArgMatches};
use std::collections::BTreeMap;

/// Marks the commands that take axes, and starts the id of each axis.
const MARK: &str = "axis:";

/// The axis flags that were given: each axis's name and its list. See [`crate::Harness::parse`].
#[derive(Clone, Debug, Default)]
pub struct AxisFlags(pub Vec<(String, String)>);

impl FromArgMatches for AxisFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let flags = matches.ids().filter_map(|id| {
            let axis = id.as_str().strip_prefix(MARK)?;
            let lists: Vec<String> = matches.get_many(id.as_str())?.cloned().collect();
            Some((axis.to_owned(), lists.join(",")))
        });
        Ok(Self(flags.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl Args for AxisFlags {
    fn augment_args(command: Command) -> Command {
        command.group(ArgGroup::new(MARK))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

/// Gives `command` and its subcommands a flag for each axis, if they take axes.
pub fn add(mut command: Command, operations: &[Operation]) -> Command {
    if command.get_groups().any(|group| group.get_id() == MARK) {
        let axes = operations.iter().rev().flat_map(|operation| &operation.description.axes);
        for (flag, axis) in axes.map(|axis| (axis.flag(), axis)).collect::<BTreeMap<_, _>>() {
            let taken = command.get_arguments().any(|known| known.get_long() == Some(&flag));
            assert!(!taken, "the axis `{}` has the name of a built-in flag", axis.name);
            let argument = Arg::new(format!("{MARK}{}", axis.name)).long(flag).help(axis.help);
            let argument =
                argument.value_name("LIST").action(ArgAction::Append).allow_hyphen_values(true);
            command = command.arg(argument.help_heading("Axes (`list NAME` shows their values)"));
        }
    }
    command.mut_subcommands(|subcommand| add(subcommand, operations))
}
