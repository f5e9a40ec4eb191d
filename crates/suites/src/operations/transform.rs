//! A map so cheap that memory is all that counts.

use crate::Peers;
use crate::cases::{HUGE, LARGE, NUMBERS, SEVERAL_TILES, TUNED_SIZES, Verified, edge_sizes};
use crate::dispatch::with_type;
use crate::items::{Flow, Items, in_place_axis};
use crate::reference::Number;
use warpsmith::cubecl::{self, prelude::*};
use warpsmith::{Buffer, Device, Element, RawBuffer, Result};
use warpsmith_harness::{
    Axis, Case, CaseSet, Description, Expected, HostArray, Setup, Suite, Trial, Work,
};
use warpsmith_peers::cub::{Call, Shim};

/// What rocPRIM's benchmark adds.
const ADDEND: u8 = 5;

pub(crate) struct Transform(pub Peers);

impl Suite for Transform {
    fn describe(&self) -> Description {
        Description::new("transform", "Adds 5 to each item; integers wrap")
            .axes(Items::axes())
            .alias("device_transform_pointer", "arrays=pointers")
            .axes([
                in_place_axis(),
                Axis::choice("arrays", &["buffers", "pointers"], "what the call is given on CUDA"),
            ])
            .input("items")
            .output("items")
            .cases(CaseSet::Quick, "n=2^20 type=u32,f32")
            .cases(CaseSet::Bench, "n=2^16:2^28:x16")
            .cases(CaseSet::Bench, "n=2^27 type=u8,f16,f32,u64")
            .cases(CaseSet::Tune, TUNED_SIZES)
            .verify([edge_sizes()])
            .verify_pairwise(
                &format!("{SEVERAL_TILES} distribution=extremes"),
                &[NUMBERS, "offset=0|3", "in_place=no|yes"],
            )
            .verify(["n=2^20+3,2^22+5,2^26+7", "n=1001 arrays=pointers offset=3", HUGE])
            .scoreboard(LARGE, "n=2^28", 0.98, 1.0)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let items = Items::new("items", case, setup)?;
        let element = items.element();
        let flow = Flow::new("items", &items.input, element, case, setup)?;
        let work = Work::moving(items.len(), flow.size());
        let cub =
            Call::new(Shim::TRANSFORM, items.len()).input(&items.input.buffer).output(&flow.target);
        let cub = cub.define("ADDEND", ADDEND).way("DeviceTransform::Transform", &[]);
        let peer = self.0.of(cub, &[&items.input]);
        let is_raw = case.is("arrays", "pointers");
        let call = move |device: &Device| {
            with_type!(element, number, T => {
                let add = warpsmith::Transform::new(add::expand::<<T as Element>::Value>);
                let (source, target) = (handle(device, &flow.source, is_raw)?, handle(device, &flow.target, is_raw)?);
                add.run::<T, T>(device, &source, &target)
            })
        };
        let reference = move || {
            let (host, addend) = (&items.input.host, Number::Integer(ADDEND.into()));
            let sum = |index| Number::of(host, index, element).plus(addend).bits(element);
            Ok(vec![Expected::equal_to(HostArray::from_bits(element, host.shape(), sum)?)])
        };
        Ok(Trial::new(work, call, reference).peer(peer))
    }
}

/// If `is_raw`, a handle made from the bare address, on devices whose memory has addresses.
fn handle<T: Element>(device: &Device, array: &RawBuffer, is_raw: bool) -> Result<Buffer<T>> {
    match array.cuda_pointer().filter(|_| is_raw && device.cuda_stream().is_some()) {
        // SAFETY: the trial owns the array, and outlives all its calls.
        Some(pointer) => unsafe { device.wrap_pointer(pointer, array.len()) },
        None => array.typed(),
    }
}

#[cube]
fn add<N: Numeric>(item: N) -> N {
    item + N::cast_from(comptime!(u32::from(ADDEND)))
}
