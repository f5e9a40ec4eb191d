//! Where a case gets its arrays.

use super::{Case, guarded::Guarded};
use crate::{Distribution, HostArray, Recipe};
use std::sync::Arc;
use warpsmith_runtime::{Device, ElementType, RawBuffer, Result, require};

/// What lies around each input. It is a large number in every type, so reading it shows.
pub(super) const INPUT_POISON: u8 = 0x6b;

/// Makes the arrays of one case, each between guard bands and shifted by the `offset` axis.
pub struct Setup<'a> {
    pub(super) device: &'a Device,
    pub(super) case: &'a Case,
    pub(super) source: Source<'a>,
    pub(super) inputs: Vec<(Guarded, Arc<HostArray>)>,
    /// With what each holds before a call, if not poison.
    pub(super) outputs: Vec<(Guarded, Option<RawBuffer>)>,
}

pub(super) enum Source<'a> {
    /// The user's arrays by name; the others come from the seed.
    Data { seed: u64, given: Vec<(&'a str, &'a Arc<HostArray>)>, recipes: &'a [(&'a str, Recipe)] },
    /// Nothing will run, so nothing is generated.
    Rehearsal,
}

/// An input, on the host and on the device.
#[derive(Clone)]
pub struct Input {
    /// For the reference.
    pub host: Arc<HostArray>,
    /// For the calls, which must leave it as it is.
    pub buffer: RawBuffer,
}

impl<'a> Setup<'a> {
    pub(super) fn new(device: &'a Device, case: &'a Case, source: Source<'a>) -> Self {
        Self { device, case, source, inputs: Vec::new(), outputs: Vec::new() }
    }

    /// The device that holds the arrays. Calls use the one that they are given instead.
    pub fn device(&self) -> &'a Device {
        self.device
    }

    /// The user's array for that input, if one was given.
    pub fn given(&self, name: &str) -> Option<&'a Arc<HostArray>> {
        let Source::Data { given, .. } = &self.source else { return None };
        given.iter().find(|(port, _)| *port == name).map(|&(_, array)| array)
    }

    /// An [`input`](Self::input) drawn from the case's `distribution`; without that axis, uniform.
    /// A recipe in the [`Conditions`](super::Conditions) comes before both.
    pub fn random(&mut self, name: &str, element: ElementType, shape: &[usize]) -> Result<Input> {
        if let Source::Data { recipes, .. } = self.source
            && let Some((_, recipe)) = recipes.iter().find(|(port, _)| *port == name)
        {
            return self.input(name, element, shape, |seed| recipe.generate(element, shape, seed));
        }
        let distribution = self.case.word("distribution");
        let distribution = distribution.map_or(Ok(Distribution::Uniform), str::parse)?;
        self.input(name, element, shape, |seed| distribution.generate(element, shape, seed))
    }

    /// The user's array of that name, in its own shape, or else what `generate` makes of a seed.
    /// Either must have that type and as many items as `shape`.
    pub fn input(
        &mut self,
        name: &str,
        element: ElementType,
        shape: &[usize],
        generate: impl FnOnce(u64) -> Result<HostArray>,
    ) -> Result<Input> {
        // First, so that a case too large for the device is skipped at once.
        let mut guarded = self.guarded(name, element, shape)?;
        let host = match (&self.source, self.given(name)) {
            (_, Some(given)) => given.clone(),
            (Source::Rehearsal, _) => HostArray::zeroed(element, shape)?.into(),
            (Source::Data { seed, .. }, _) => {
                generate(seed.wrapping_add((self.inputs.len() as u64) << 32))?.into()
            }
        };
        require!(
            host.element() == element && host.len() == guarded.items.len(),
            "the input `{name}` is {host:?}, but this case needs {element}{shape:?}"
        );
        guarded.shape = host.shape().to_vec();
        guarded.poison(self.device, INPUT_POISON)?;
        self.device.write_bytes(&guarded.items, host.bytes())?;
        let buffer = guarded.items.clone();
        self.inputs.push((guarded, host.clone()));
        Ok(Input { host, buffer })
    }

    /// Room for an output. It is poisoned before each checked call.
    pub fn output(
        &mut self,
        name: &str,
        element: ElementType,
        shape: &[usize],
    ) -> Result<RawBuffer> {
        let guarded = self.guarded(name, element, shape)?;
        let buffer = guarded.items.clone();
        self.outputs.push((guarded, None));
        Ok(buffer)
    }

    /// An output that holds a copy of `input` before each call, for work in place.
    pub fn in_place(&mut self, name: &str, input: &Input) -> Result<RawBuffer> {
        let buffer = self.output(name, input.host.element(), input.host.shape())?;
        self.outputs.last_mut().expect("it was just added").1 = Some(input.buffer.clone());
        Ok(buffer)
    }

    fn guarded(&self, name: &str, element: ElementType, shape: &[usize]) -> Result<Guarded> {
        self.device.check_type(element)?;
        Guarded::new(self.device, name, element, shape, self.case.count("offset").unwrap_or(0))
    }
}
