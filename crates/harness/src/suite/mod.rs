//! What an operation implements, and one case of it made ready to run.

mod axis;
mod case;
mod description;
mod guarded;
pub(crate) mod notation;
mod prepared;
mod setup;
mod trial;

pub use axis::{Axis, Value};
pub use case::Case;
pub(crate) use description::Sweep;
pub use description::{Alias, CaseSet, Description, Group, Port, Target};
pub use prepared::{Conditions, POISONS, Prepared, rehearse};
pub use setup::{Input, Setup};
pub use trial::{Peer, Trial, Work};

use crate::HostArray;
use std::sync::Arc;
use warpsmith_runtime::Result;

/// One operation: all that the harness needs to list, run, verify, time and tune it.
///
/// ```no_run
/// use warpsmith_harness::{Axis, Case, CaseSet, Description, Expected, Setup, Suite, Trial, Work};
///
/// struct Copy;
///
/// impl Suite for Copy {
///     fn describe(&self) -> Description {
///         Description::new("copy", "Copies an array")
///             .axes([Axis::n("2^24"), Axis::item_type("u32"), Axis::distribution(), Axis::offset()])
///             .input("items")
///             .output("copy")
///             .cases(CaseSet::Verify, "n=0,1,2^16+1 type=u8,f64 offset=0,1")
///     }
///
///     fn prepare(&self, case: &Case, setup: &mut Setup) -> warpsmith_runtime::Result<Trial> {
///         let items = setup.random("items", case.element("type")?, &[case.count("n")?])?;
///         let copy = setup.output("copy", items.host.element(), items.host.shape())?;
///         let work = Work::moving(items.host.len(), 2 * items.host.size());
///         let call = move |device: &_| warpsmith_runtime::Device::copy(device, &items.buffer, &copy);
///         Ok(Trial::new(work, call, move || Ok(vec![Expected::exactly(items.host)])))
///     }
/// }
/// ```
pub trait Suite: Send + Sync {
    /// Its name, axes, arrays and cases.
    fn describe(&self) -> Description;

    /// Takes the case's arrays from `setup`, and says how to call and to check the operation.
    ///
    /// [`Unsupported`](warpsmith_runtime::Error::Unsupported), from here or from the call, skips
    /// the case. Leave slow work to the closures: this also runs to compile ahead, on inputs of zeros.
    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial>;

    /// The axis values that the user's own arrays imply, as `name=value` words. The case is what the
    /// flags alone would give.
    ///
    /// Unless overridden: `type` and `n` of the first array. If there is an axis `rows`, `n` is the
    /// length of the last dimension and `rows` the product of the others.
    fn axes_of(&self, inputs: &[Arc<HostArray>], _flags: &Case) -> Result<String> {
        let Some(first) = inputs.first() else { return Ok(String::new()) };
        let description = self.describe();
        let (n, rows) = match first.shape().split_last() {
            Some((&n, outer)) if description.axis("rows").is_some() => (n, outer.iter().product()),
            _ => (first.len(), 1),
        };
        let implied = [
            ("type", first.element().to_string()),
            ("n", n.to_string()),
            ("rows", rows.to_string()),
        ];
        let known = implied.iter().filter(|(name, _)| description.axis(name).is_some());
        Ok(known.map(|(name, value)| format!("{name}={value} ")).collect())
    }
}
