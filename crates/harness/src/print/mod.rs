//! Turning records into text. Nothing here measures or judges.

pub mod console;
mod csv;
mod files;
mod junit;
pub mod table;

pub use csv::inert_cell;
pub use files::{Format, ResultFiles, check_outputs, write_output};

use std::{io::Write, sync::OnceLock};
use warpsmith_runtime::tuning::Settings;

static PRINTER: OnceLock<fn(&str)> = OnceLock::new();

/// Gives all that commands print, in this process, to `printer`. Only the first call counts.
pub fn print_with(printer: fn(&str)) {
    PRINTER.get_or_init(|| printer);
}

/// Prints a line. A closed pipe is no reason to stop: the result files are still wanted.
pub fn say(text: impl std::fmt::Display) {
    match PRINTER.get() {
        Some(printer) => printer(&text.to_string()),
        None => drop(writeln!(std::io::stdout(), "{text}")),
    }
}

/// Words as a POSIX shell would have to be given them.
pub fn shell_command(words: impl IntoIterator<Item = String>) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+=.,/:".contains(c);
    let quoted = words.into_iter().map(|word| {
        let plain = !word.is_empty() && word.chars().all(is_plain);
        if plain { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
    });
    quoted.collect::<Vec<_>>().join(" ")
}

/// A config as `--config` takes it.
pub fn settings(settings: &Settings) -> String {
    let fields = settings.iter().map(|(field, value)| match value.as_str() {
        Some(word) => format!("{field}={word}"),
        None => format!("{field}={value}"),
    });
    fields.collect::<Vec<_>>().join(",")
}

/// A number with four significant digits, or all those before the point.
pub fn figure(value: f64) -> String {
    let decimals = 3 - value.abs().log10().floor().clamp(0.0, 3.0) as usize;
    format!("{value:.decimals$}")
}

/// `show` of the value, or a dash.
pub fn or_dash<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "-".into(), show)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_back_the_words_of_a_command() {
        let words = ["it's", "$HOME; `date`", "", "2^20", "a b", "*"];
        let command = shell_command(["printf", "%s|"].iter().chain(&words).map(|w| w.to_string()));
        let output = std::process::Command::new("sh").args(["-c", &command]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), words.join("|") + "|");
    }

    #[test]
    fn figures_keep_four_digits() {
        assert_eq!([0.0, 4.096, 71.42, 18694.2].map(figure), ["0.000", "4.096", "71.42", "18694"]);
    }
}
