//! How a run ends.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use warpsmith_runtime::{Error, Result, kernel::Fault};

/// An exit code. Where several apply, the greatest in this order wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    /// 0: all is well.
    Fine,
    /// 130: stopped by Ctrl-C.
    Interrupted,
    /// 3: something got slower.
    Regression,
    /// 2: bad usage or input.
    Usage,
    /// 4: the device or the environment failed.
    Environment,
    /// 1: a result was wrong.
    Wrong,
}

impl Exit {
    /// The code for an error.
    pub fn of(error: &Error) -> Self {
        match error {
            Error::Fault(Fault::DeadlinePassed) => Self::Environment,
            Error::InvalidArgument(_) | Error::TuningFile { .. } | Error::Fault(_) => Self::Usage,
            _ => Self::Environment,
        }
    }

    /// Prints the error, if there is one, and returns what `main` should.
    pub fn report(outcome: Result<Self>) -> ExitCode {
        let exit = outcome.unwrap_or_else(|error| {
            eprintln!("error: {error}");
            Self::of(&error)
        });
        exit.code().into()
    }

    /// The number.
    pub fn code(self) -> u8 {
        match self {
            Self::Fine => 0,
            Self::Wrong => 1,
            Self::Usage => 2,
            Self::Regression => 3,
            Self::Environment => 4,
            Self::Interrupted => 130,
        }
    }
}

/// Turns a panic into an error, so that one case cannot end the run.
///
/// ```
/// assert!(warpsmith_harness::contain::<()>(|| panic!("on purpose")).is_err());
/// ```
pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(Error::Driver(format!("panicked: {text}")))
    })
}

/// Whether Ctrl-C was pressed. From the first call on, one press asks to stop and a second stops.
///
/// ```
/// assert!(!warpsmith_harness::interrupted());
/// ```
pub fn interrupted() -> bool {
    static PRESSED: AtomicBool = AtomicBool::new(false);
    static WATCH: Once = Once::new();
    // It fails only if the program has a handler of its own, which then decides.
    WATCH.call_once(|| {
        let _ = ctrlc::set_handler(|| {
            if PRESSED.swap(true, Ordering::Relaxed) {
                std::process::exit(Exit::Interrupted.code().into());
            }
            eprintln!("\nstopping after this case; press Ctrl-C again to stop now");
        });
    });
    PRESSED.load(Ordering::Relaxed)
}
