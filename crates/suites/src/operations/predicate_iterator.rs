//! Reading or writing only where a mask holds.

use crate::Peers;
use crate::cases::{SEVERAL_TILES, SOME_NUMBERS, Verified, edge_sizes};
use crate::dispatch::with_type;
use crate::items::{Items, share, share_axis};
use warpsmith::{Device, Primitives, Result, Sink, Source};
use warpsmith_harness::{Axis, Case, CaseSet, Description, Expected, HostArray};
use warpsmith_harness::{Setup, Suite, Trial, Work};
use warpsmith_peers::cub::{Call, Shim};

pub(crate) struct PredicateIterator(pub Peers);

impl Suite for PredicateIterator {
    fn describe(&self) -> Description {
        let access = Axis::choice(
            "access",
            &["read", "write"],
            "masked items are read as zero, or not written",
        );
        Description::new("predicate_iterator", "Copies the items where a mask holds, over zeros")
            .axes(Items::axes())
            .axes([access, share_axis()])
            .input("items")
            .input("mask")
            .output("items")
            .cases(CaseSet::Quick, "n=2^20 access=read,write")
            .cases(CaseSet::Bench, "n=2^27 access=read,write share=0,0.25,1")
            .cases(CaseSet::Bench, "n=2^27 access=read,write type=u8,f64")
            .verify([edge_sizes() + " access=read,write"])
            .verify_pairwise(
                &format!("{SEVERAL_TILES} offset=3 share=0,0.5,1"),
                &[SOME_NUMBERS, "access=read|write"],
            )
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let (items, reads) = (Items::new("items", case, setup)?, case.is("access", "read"));
        let (element, shape) = (items.element(), items.shape());
        let mask = items.flags("mask", share(case, "share")?, setup)?;
        let target = if reads {
            setup.output("items", element, shape)?
        } else {
            let zeros =
                setup.input("zeros", element, shape, |_| HostArray::zeroed(element, shape))?;
            setup.in_place("items", &zeros)?
        };
        let written = if reads { 1.0 } else { share(case, "share")? } * target.size() as f64;
        let work = Work::moving(items.len(), mask.host.size() + 2 * written as usize);

        let (source, target) =
            (items.buffer().reinterpret(element.bits())?, target.reinterpret(element.bits())?);
        let cub = Call::new(Shim::TRANSFORM, items.len())
            .input(&source)
            .input(&mask.buffer)
            .output(&target);
        let cub = match reads {
            true => cub.way("DeviceTransform::Transform", &["MASKED_READ"]),
            false => cub.way("DeviceTransform::TransformIf", &["MASKED_WRITE"]),
        };
        let peer = self.0.of(cub, &[&mask]);

        let flags = mask.buffer.typed::<bool>()?;
        let call = move |device: &Device| {
            with_type!(source.element(), word, T => {
                let (source, target) = (source.typed::<T>()?, target.typed::<T>()?);
                match reads {
                    true => device.evaluate(Source::from(&source).only_where(&flags, T::default())?, &target),
                    false => device.evaluate(&source, Sink::from(&target).only_where(&flags)?),
                }
            })
        };
        let reference = move || {
            let masked = |index| items.host().bits(index) * mask.host.bits(index);
            Ok(vec![Expected::exactly(HostArray::from_bits(element, items.shape(), masked)?)])
        };
        Ok(Trial::new(work, call, reference).peer(peer))
    }
}
