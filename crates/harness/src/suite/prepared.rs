//! One case with its arrays on the device: running it, and checking what it wrote.

use super::guarded::Guarded;
use super::setup::{INPUT_POISON, Source};
use super::trial::{Call, Reference, Sizing};
use super::{Case, Peer, Setup, Suite, Work};
use crate::{Expected, HostArray, Recipe, Tolerance, measure::Stopwatch};
use std::{cell::LazyCell, sync::Arc};
use warpsmith_runtime::tuning::Choice;
use warpsmith_runtime::{CacheState, Device, Error, RawBuffer, Result, require};

/// The bytes that outputs are filled with before a checked call, one and then the other.
///
/// The first is a NaN in every float type. An item left unwritten cannot be right under both.
pub const POISONS: [u8; 2] = [0xff, 0x5a];

/// Larger cases are checked under one poison, and their inputs are not read back.
const THOROUGH_BYTES: usize = 16 << 20;

type LazyPeer = LazyCell<Result<Peer>, Box<dyn FnOnce() -> Result<Peer>>>;

/// How a case's data and checks differ from what its suite would do.
///
/// ```
/// use warpsmith_harness::{Conditions, Law, Recipe};
///
/// let recipes = vec![("items", Recipe::of(Law::Gaussian(0.0, 1.0)))];
/// let on_normal_items = Conditions { recipes, ..Conditions::default() };
/// ```
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// What [`Setup::random`] makes for the inputs of those names.
    pub recipes: Vec<(&'static str, Recipe)>,
    /// In place of the reference's error bounds.
    pub tolerance: Option<Tolerance>,
    /// Whether a check makes one call only, as a tracer wants, and so under one poison.
    pub calls_once: bool,
}

/// A case that is ready to run.
pub struct Prepared {
    device: Device,
    inputs: Vec<(Guarded, Arc<HostArray>)>,
    outputs: Vec<(Guarded, Option<RawBuffer>)>,
    reference: Reference,
    peer: LazyPeer,
    pub(crate) call: Call,
    work: Work,
    sizing: Sizing,
    host_batch: Option<usize>,
    conditions: Conditions,
}

/// Compiles a case's kernels for `device` without making its data, and returns the configs chosen.
///
/// It runs nothing, so threads may call it side by side, and `device` may be offline.
pub fn rehearse(suite: &dyn Suite, case: &Case, device: &Device) -> Result<Vec<Choice>> {
    let device = device.compile_only()?;
    let trial = suite.prepare(case, &mut Setup::new(&device, case, Source::Rehearsal))?;
    let (called, choices) = device.observe(|device| (trial.call)(device));
    called.map(|()| choices)
}

impl Prepared {
    /// Puts the case's arrays on `device`: those `given`, in the order of the suite's inputs, and
    /// the others from `seed`.
    pub fn new(
        suite: &dyn Suite,
        case: &Case,
        device: &Device,
        seed: u64,
        given: &[Arc<HostArray>],
    ) -> Result<Self> {
        Self::under(&Conditions::default(), suite, case, device, seed, given)
    }

    pub(crate) fn under(
        conditions: &Conditions,
        suite: &dyn Suite,
        case: &Case,
        device: &Device,
        seed: u64,
        given: &[Arc<HostArray>],
    ) -> Result<Self> {
        let description = suite.describe();
        let (name, most) = (description.name, description.inputs.len());
        require!(given.len() <= most, "{name} takes at most {most} inputs, not {}", given.len());
        let given = description.inputs.iter().map(|port| port.name).zip(given).collect();
        let mut setup =
            Setup::new(device, case, Source::Data { seed, given, recipes: &conditions.recipes });
        let trial = suite.prepare(case, &mut setup)?;
        let peer_device = device.clone();
        Ok(Self {
            device: device.clone(),
            inputs: setup.inputs,
            outputs: setup.outputs,
            reference: trial.reference,
            peer: LazyCell::new(Box::new(move || (trial.peer)(&peer_device))),
            call: trial.call,
            work: trial.work,
            sizing: trial.sizing,
            host_batch: trial.host_batch,
            conditions: conditions.clone(),
        })
    }

    /// Runs the operation once, unchecked, and returns its outputs by name.
    pub fn run(self) -> Result<Vec<(String, HostArray)>> {
        self.call_on(&self.device)?;
        let filled = self.filled_lengths()?;
        // These hold the inputs, whose host memory the outputs are about to need.
        drop((self.inputs, self.reference, self.peer, self.call));
        let mut outputs: Vec<_> = self.outputs.into_iter().map(|(output, _)| output).collect();
        if !filled.is_empty() {
            outputs.pop();
            outputs.iter_mut().zip(filled).try_for_each(|(output, len)| output.shorten(len))?;
        }
        outputs.iter().map(|out| Ok((out.name.clone(), out.download(&self.device)?))).collect()
    }

    /// The work of the case. Call the operation first.
    pub(crate) fn work(&self) -> Result<Work> {
        let filled = self.outputs.iter().zip(self.filled_lengths()?);
        let written: usize = filled.map(|((out, _), len)| len * out.items.element().size()).sum();
        let more = self.sizing.more_bytes.as_ref();
        let more = more.map(|more| self.last_output().map(|last| more(&last))).transpose()?;
        Ok(Work { bytes: self.work.bytes + written + more.unwrap_or(0), ..self.work })
    }

    /// How far the last call filled each output, if there are counts.
    fn filled_lengths(&self) -> Result<Vec<usize>> {
        let lengths = self.sizing.counts.iter().zip(&self.outputs).map(|(&count, (output, _))| {
            Ok((self.last_output()?.bits(count) as usize).min(output.items.len()))
        });
        lengths.collect()
    }

    fn last_output(&self) -> Result<HostArray> {
        require!(!self.outputs.is_empty(), "the operation has no output to take counts from");
        self.outputs[self.outputs.len() - 1].0.download(&self.device)
    }

    /// Runs the operation on `device`, a twin of the one it was prepared on, and says what is wrong
    /// with the result, if anything.
    pub fn check(&self, device: &Device) -> Result<Option<String>> {
        self.check_call(&|| (self.call)(device), &self.reference)
    }

    /// Why the last check had no reference, if that is what it failed of.
    pub fn reference_error(&self) -> Option<&Error> {
        LazyCell::get(&self.reference)?.as_ref().err()
    }

    /// The inputs and what the outputs hold now, by name. If a check has compared an output `d` with
    /// numbers, those follow as `expected d`.
    pub fn arrays(&self) -> Result<Vec<(String, Arc<HostArray>)>> {
        let inputs = self.inputs.iter().map(|(input, host)| (input.name.clone(), host.clone()));
        let mut arrays = Vec::from_iter(inputs);
        let reference = LazyCell::get(&self.reference).and_then(|known| known.as_ref().ok());
        for (number, (output, _)) in self.outputs.iter().enumerate() {
            let actual = Arc::new(output.download(&self.device)?);
            arrays.push((output.name.clone(), actual.clone()));
            let values = reference.and_then(|all| all.get(number)?.values());
            if let Some(values) = values.filter(|values| values.len() == actual.len()) {
                let values = HostArray::from_items(&values)?.reshaped(actual.shape())?;
                arrays.push((format!("expected {}", output.name), values.into()));
            }
        }
        Ok(arrays)
    }

    /// The peer, or why there is none.
    pub fn peer(&self) -> Result<&Peer> {
        self.peer.as_ref().map_err(Clone::clone)
    }

    /// [`check`](Self::check) for the peer.
    pub fn check_peer(&self) -> Result<Option<String>> {
        let peer = self.peer()?;
        self.check_call(&peer.call, peer.reference.as_ref().unwrap_or(&self.reference))
    }

    /// Runs the operation on `device`, and waits for it.
    pub(crate) fn call_on(&self, device: &Device) -> Result {
        self.restore()?;
        (self.call)(device)?;
        device.sync()
    }

    pub(crate) fn stopwatch(&self, cache: CacheState) -> Stopwatch<'_> {
        let in_place = self.outputs.iter().any(|(_, initial)| initial.is_some());
        let restore = in_place.then(|| Box::new(|| self.restore()) as _);
        Stopwatch { device: &self.device, cache, restore, host_batch: self.host_batch }
    }

    /// Queues putting back what calls in place overwrite.
    fn restore(&self) -> Result {
        let mut outputs = self.outputs.iter().filter_map(|(out, from)| Some((out, from.as_ref()?)));
        outputs.try_for_each(|(output, initial)| self.device.copy(initial, &output.items))
    }

    fn check_call(
        &self,
        call: &dyn Fn() -> Result,
        reference: &Reference,
    ) -> Result<Option<String>> {
        let inputs = self.inputs.iter().map(|(input, _)| input);
        let arrays = inputs.chain(self.outputs.iter().map(|(output, _)| output));
        let thorough = arrays.map(|array| array.items.size()).all(|size| size <= THOROUGH_BYTES);
        let calls = if thorough && !self.conditions.calls_once { POISONS.len() } else { 1 };
        for &poison in &POISONS[..calls] {
            self.outputs.iter().try_for_each(|(output, _)| output.poison(&self.device, poison))?;
            self.restore()?;
            call()?;
            let expected = reference.as_ref().map_err(Clone::clone)?;
            let fault = self.output_fault(expected, poison)?;
            if let Some(fault) = self.input_fault(thorough || fault.is_some())?.or(fault) {
                return Ok(Some(fault));
            }
        }
        Ok(None)
    }

    fn output_fault(&self, expected: &[Expected], poison: u8) -> Result<Option<String>> {
        let (outputs, verdicts) = (self.outputs.len(), expected.len());
        require!(outputs == verdicts, "the reference covers {verdicts} of {outputs} outputs");
        for ((output, _), expected) in self.outputs.iter().zip(expected) {
            let (name, actual) = (&output.name, output.download(&self.device)?);
            if let Some(mismatch) = expected.mismatch_beyond(self.conditions.tolerance, &actual) {
                let mut items = actual.bytes().chunks(actual.element().size());
                let untouched = items
                    .nth(mismatch.index)
                    .is_some_and(|item| item.iter().all(|&byte| byte == poison));
                let hint =
                    if untouched { " (that is the poison: was it never written?)" } else { "" };
                return Ok(Some(format!("output `{name}` is {mismatch}{hint}")));
            }
            if let Some(index) = output.stray_write(&self.device, poison)? {
                return Ok(Some(format!(
                    "output `{name}` was written out of bounds, at index {index}"
                )));
            }
        }
        Ok(None)
    }

    /// Also mends a changed input, so that the next config is judged by itself.
    fn input_fault(&self, read_back: bool) -> Result<Option<String>> {
        for (input, host) in &self.inputs {
            let mut changed = input.stray_write(&self.device, INPUT_POISON)?;
            if read_back && changed.is_none() {
                let mismatch =
                    Expected::exactly(host.clone()).mismatch(&input.download(&self.device)?);
                changed = mismatch.map(|mismatch| mismatch.index as isize);
            }
            if let Some(index) = changed {
                input.poison(&self.device, INPUT_POISON)?;
                self.device.write_bytes(&input.items, host.bytes())?;
                return Ok(Some(format!(
                    "input `{}` was overwritten, at index {index}",
                    input.name
                )));
            }
        }
        Ok(None)
    }
}
