//! The flags of the operations' arguments, which come from tables and so cannot be derived.

use super::Argument;
use crate::profiler::operations::OPERATIONS;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

/// The lists that were given, by the names of their arguments.
#[derive(Clone, Default)]
pub struct Given(pub Vec<(&'static str, String)>);

impl Given {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(own, _)| *own == name).map(|(_, list)| list.as_str())
    }

    /// With `others` in place of the lists of their names.
    pub fn overridden(&self, others: impl IntoIterator<Item = (&'static str, String)>) -> Self {
        Self(self.0.iter().cloned().chain(others).collect())
    }
}

/// Those that several operations have occur once for each.
pub fn all_arguments() -> impl Iterator<Item = &'static Argument> {
    OPERATIONS.iter().flat_map(|operation| operation.arguments())
}

impl FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let lists = all_arguments().map(Argument::name).filter_map(|name| {
            Some((name, Vec::from_iter(matches.get_many::<String>(name)?.cloned()).join(",")))
        });
        Ok(Self(lists.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}

impl Args for Given {
    fn augment_args(command: Command) -> Command {
        all_arguments().fold(command, |command, argument| {
            let is_known = command.get_arguments().any(|known| known.get_id() == argument.name());
            if is_known { command } else { command.arg(flag(argument)) }
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

fn flag(argument: &Argument) -> Arg {
    let name = argument.name();
    let namesakes = || all_arguments().filter(|other| other.name() == name);
    let mut aliases = Vec::from_iter(namesakes().flat_map(Argument::spellings));
    aliases.retain(|alias| alias != name);
    aliases.sort();
    aliases.dedup();
    let mut helps = Vec::from_iter(namesakes().map(|own| match own.default {
        "" => own.help.into(),
        default => format!("{} [default: {default}]", own.help),
    }));
    helps.dedup();
    let heading = match OPERATIONS.map(|operation| operation.argument(name).is_some()) {
        [true, false] => "Arguments of Gemm",
        [false, true] => "Arguments of Conv2d",
        _ => "Arguments of both",
    };
    let flag = Arg::new(name).long(name).visible_aliases(aliases).action(ArgAction::Append);
    let flag = flag.value_name(argument.takes()).help(helps.join(", or ")).help_heading(heading);
    match argument.is_switch() {
        true => flag.num_args(0..=1).default_missing_value("true"),
        false => flag.allow_negative_numbers(true),
    }
}
