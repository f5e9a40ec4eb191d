//! A progress bar that lines can be printed above.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar on standard error, drawn only if that is a terminal.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(verb: &'static str, steps: usize) -> Self {
        let style =
            ProgressStyle::with_template("{prefix} {bar:24} {pos}/{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(steps as u64).with_style(style.expect("the template is valid"));
        Self(bar.with_prefix(verb).with_finish(ProgressFinish::AndClear))
    }

    pub fn working_on(&self, title: String) {
        self.0.set_message(title);
    }

    pub fn advance(&self) {
        self.0.inc(1);
    }

    pub fn say(&self, text: impl std::fmt::Display) {
        self.0.suspend(|| super::say(text));
    }
}
