//! Many copies in one call.

use crate::Peers;
use crate::cases::{SEVERAL_TILES, Verified};
use crate::dispatch::with_type;
use crate::items::{Items, integers};
use crate::segmenting::offset_type;
use crate::spans::{SPAN_SHAPES, Spans, random};
use rand::seq::SliceRandom;
use std::cell::OnceCell;
use warpsmith::{BatchCopy, Device, Error, Result, require};
use warpsmith_harness::{Axis, Case, CaseSet, Description, Expected, HostArray, Input};
use warpsmith_harness::{Setup, Suite, Trial, Work};
use warpsmith_peers::cub::{Call, Shim};

pub(crate) struct BatchMemcpy(pub Peers);

impl Suite for BatchMemcpy {
    fn describe(&self) -> Description {
        Description::new("batch_memcpy", "Copies ranges of the items, and packs them side by side")
            .axes([Axis::n("2^26"), Axis::item_type("u8"), Axis::offset()])
            .axes(Spans::axes("4096"))
            .input("items")
            .input("starts")
            .input("lengths")
            .output("packed")
            .cases(CaseSet::Quick, "n=2^20 length=500 lengths=power_law")
            .cases(CaseSet::Bench, "n=6400k length=64 lengths=uniform")
            .cases(CaseSet::Bench, "n=2^28 length=16,512,4096,2^19 lengths=uniform")
            .cases(CaseSet::Bench, "n=2^28 length=1000 lengths=power_law")
            .cases(CaseSet::Bench, "n=2^26 type=u32 length=16,4096 lengths=uniform")
            .verify(["n=0:2,17 length=1,5"])
            .verify(SPAN_SHAPES)
            .verify([
                format!(
                    "{SEVERAL_TILES} type=u8,f16,u32,u64x4 offset=0,3 length=90 lengths=power_law"
                ),
                "n=2^24+3 length=300,2^20 lengths=power_law".into(),
            ])
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let items = Items::new("items", case, setup)?;
        let ([starts, lengths, targets], total) = lists(&items, Spans::new(case)?, setup)?;
        let packed = setup.output("packed", items.element(), &[total])?;
        let work = Work::moving(total, 2 * packed.size() + 3 * starts.host.size());

        let word = items.element().bits();
        let (source, target) = (items.buffer().reinterpret(word)?, packed.reinterpret(word)?);
        let cub = Call::new(Shim::BATCH_COPY, items.len()).input(&source).output(&target);
        let cub = cub.input(&starts.buffer).input(&targets.buffer).input(&lengths.buffer);
        let cub = cub.number(starts.host.len() as u64).way("DeviceMemcpy::Batched", &[]);
        let peer = self.0.of(cub, &[&starts]);

        let batch = with_type!(starts.host.element(), integer, Offset => {
            let [starts, targets, lengths] = [&starts, &targets, &lengths].map(|list| list.buffer.typed::<Offset>());
            Ok(BatchCopy::new(&starts?, &targets?, &lengths?))
        })?;
        let call = move |device: &Device| with_type!(word, word, Word => batch.run::<Word>(device, &source.typed()?, &target.typed()?));
        let reference = move || {
            let size = items.element().size();
            let range = |copy| {
                let [start, len] =
                    [&starts, &lengths].map(|list| list.host.bits(copy) as usize * size);
                &items.host().bytes()[start..][..len]
            };
            let bytes = Vec::from_iter((0..starts.host.len()).map(range)).concat();
            Ok(vec![Expected::exactly(HostArray::from_bytes(items.element(), &[total], &bytes)?)])
        };
        Ok(Trial::new(work, call, reference).peer(peer))
    }
}

/// The starts, lengths and targets of the copies, and the items in all. Generated copies are the
/// spans of the items, shuffled.
fn lists(items: &Items, spans: Spans, setup: &mut Setup) -> Result<([Input; 3], usize)> {
    let (element, count, total) = match [setup.given("starts"), setup.given("lengths")] {
        [Some(starts), Some(lengths)] => {
            (starts.element(), starts.len(), checked_total(starts, lengths, items.len())?)
        }
        [None, None] => (offset_type(items.len()), spans.count(), items.len()),
        _ => return Err(Error::InvalidArgument("give both starts and lengths, or neither".into())),
    };
    let shuffled = OnceCell::new();
    let mut list = |name, number: fn(&[usize]) -> usize| {
        setup.input(name, element, &[count], |seed| {
            let (offsets, order) = shuffled.get_or_init(|| {
                let mut order = Vec::from_iter(0..count);
                order.shuffle(&mut random(!seed, 0));
                (spans.offsets(seed), order)
            });
            HostArray::from_bits(element, &[count], |copy| number(&offsets[order[copy]..]) as u128)
        })
    };
    let (starts, lengths) =
        (list("starts", |bounds| bounds[0])?, list("lengths", |bounds| bounds[1] - bounds[0])?);
    let targets = setup.input("targets", element, &[count], |_| {
        let ends = (0..count).scan(0, |sum, copy| {
            Some(std::mem::replace(sum, *sum + lengths.host.bits(copy) as usize))
        });
        integers(element, &Vec::from_iter(ends))
    })?;
    Ok(([starts, lengths, targets], total))
}

fn checked_total(starts: &HostArray, lengths: &HostArray, len: usize) -> Result<usize> {
    let element = starts.element();
    require!(
        element.is_integer() && (lengths.element(), lengths.len()) == (element, starts.len()),
        "starts and lengths are equally many integers of one type, unlike {starts:?} and {lengths:?}"
    );
    let mut total = 0;
    for copy in 0..starts.len() {
        let (start, length) = (starts.integer(copy), lengths.integer(copy));
        require!(
            start.min(length) >= 0 && start + length <= len as i128,
            "copy {copy}, of {length} items from {start} on, is not within the {len} items"
        );
        total += length;
    }
    require!(
        total <= crate::reference::limits(element).1,
        "{element} offsets are too narrow for {total} items"
    );
    Ok(total as usize)
}
