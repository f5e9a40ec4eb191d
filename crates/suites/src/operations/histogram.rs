//! Counting samples into bins.

use super::binary_search::descent;
use crate::Peers;
use crate::cases::{
    HUGE, IRREGULAR, LARGE, NUMBERS, SEVERAL_TILES, TUNED_SIZES, Verified, edge_sizes,
};
use crate::dispatch::with_type;
use crate::items::{Items, index_axis, integers};
use crate::reference::{EvenBins, Number, limits, rank};
use rayon::prelude::*;
use std::sync::Arc;
use warpsmith::{Device, Element, ElementType, RawBuffer, Result, require};
use warpsmith_harness::{
    Axis, Case, CaseSet, Description, Distribution, Expected, HostArray, Input,
};
use warpsmith_harness::{Setup, Suite, Trial, Work};
use warpsmith_peers::cub::{Call, Shim, cpp_type};

pub(crate) struct Histogram(pub Peers);

#[derive(Clone)]
enum Bins {
    Even(EvenBins),
    Between(Input),
}

impl Suite for Histogram {
    fn describe(&self) -> Description {
        Description::new("histogram", "Counts the items in each bin; each holds its lower edge")
            .axes(Items::axes())
            .axes([
                Axis::count("bins", "256", "number of bins"),
                Axis::real("lower", "auto", "where the first bin starts").or("auto"),
                Axis::real("upper", "auto", "where the last bin ends, itself excluded").or("auto"),
                Axis::choice("edges", &["even", "range"], "range takes the edges from an array"),
                Axis::count("channels", "1", "items in a pixel"),
                Axis::count("counted", "all", "how many of a pixel's channels are counted").or("all"),
                index_axis(),
            ])
            .input("items")
            .input("[edges]")
            .output("counts")
            .survey("n=100..2^28 channels=1 counted=all type=u8,i16,u32,u64,f16,f32,f64 offset=0,1,3")
            .survey("n=100..2^28 channels=1 counted=all distribution=low_entropy,sorted,few_values,zipf")
            .survey("n=1200,120k,12M,120M channels=3,4 counted=3 type=u8,u16,f32 offset=0,1")
            .cases(CaseSet::Quick, "n=2^20")
            .cases(CaseSet::Bench, "n=2^27 bins=10,100,1000,10k,2^20 edges=even,range")
            .cases(CaseSet::Bench, "n=2^27 distribution=low_entropy,few_values,all_equal")
            .cases(CaseSet::Bench, "n=2^16,2^20,2^24")
            .cases(CaseSet::Bench, "n=2^27 type=u8,u16,f32,f64")
            .cases(CaseSet::Bench, "n=2^27 type=u8,f32 channels=4 counted=3")
            .cases(CaseSet::Tune, TUNED_SIZES)
            .verify([edge_sizes() + " bins=7"])
            .verify_pairwise(
                &format!("{SEVERAL_TILES} distribution=extremes,small_integers"),
                &[NUMBERS, "bins=300|10 lower=-2.5 upper=2.5 offset=3|77 edges=range"],
            )
            .verify([
                format!("{SEVERAL_TILES} bins=1,4096,2^16,2^20+1 distribution=uniform,all_equal"),
                format!("{SEVERAL_TILES} type=u64,i64 bins=1000 lower=1000 upper=1e15 distribution=narrow out_type=u64"),
                "n=60k type=u8,f32 channels=3,4 counted=3 bins=100".into(),
                "n=2^24+3 bins=256,2^16 distribution=uniform,zipf".into(),
                HUGE.into(),
            ])
            .scoreboard(LARGE, "n=2^28 distribution=narrow upper=1048576", 1.3, 1.7)
            .scoreboard(IRREGULAR, "n=2^28 distribution=narrow upper=1048576 bins=4096", 5.0, 8.0)
            .scoreboard(IRREGULAR, "n=2^28 distribution=narrow upper=1048576 bins=2^16", 5.0, 20.0)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let items = Items::new("items", case, setup)?;
        require!(
            items.element().is_number(),
            "a histogram counts numbers, not {} items",
            items.element()
        );
        let (count, channels) = (case.count("bins")?, case.count("channels")?);
        let counted = case.count("counted").unwrap_or(channels);
        require!(
            (1..=4).contains(&channels) && (1..=channels).contains(&counted),
            "1 to 4 channels are counted, not {counted} of {channels}"
        );
        let bins = Bins::new(count, items.element(), case, setup)?;
        let histogram = with_type!(items.element(), number, T => bins.library::<T>([channels, counted], setup.device()))?;
        let count_type = items.index_type(case)?;
        let counts =
            setup.output("counts", count_type, &[counted, count][usize::from(counted == 1)..])?;
        let counts = counts.reinterpret(count_type.bits())?;
        let work = Work::moving(items.len(), items.host().size() + counts.size());

        let cub =
            Call::new(Shim::HISTOGRAM, items.len()).input(&items.input.buffer).output(&counts);
        let cub = cub.number(count as u64).define("CHANNELS", channels).define("COUNTED", counted);
        let peer = self.0.of(bins.tell_cub(cub, items.element()), &[&items.input]);

        let samples = items.buffer();
        let call = move |device: &Device| histogram(device, &samples, &counts);
        let reference = move || {
            let counts = bins.count(items.host(), count, channels, counted);
            Ok(vec![Expected::exactly(integers(count_type, &counts)?)])
        };
        Ok(Trial::new(work, call, reference).peer(peer))
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>], _: &Case) -> Result<String> {
        let of_items = inputs
            .iter()
            .take(1)
            .map(|items| format!("type={} n={}", items.element(), items.len()));
        let of_edges = inputs
            .iter()
            .skip(1)
            .map(|edges| format!(" edges=range bins={}", edges.len().saturating_sub(1)));
        Ok(of_items.chain(of_edges).collect())
    }
}

type Counting = Box<dyn Fn(&Device, &RawBuffer, &RawBuffer) -> Result + Send + Sync>;

impl Bins {
    /// Bounds that are not given are those of uniform items.
    fn new(bins: usize, element: ElementType, case: &Case, setup: &mut Setup) -> Result<Self> {
        let is_users = setup.given("items").is_some();
        if case.is("edges", "range") {
            let given = setup.given("edges");
            require!(
                !is_users || given.is_some(),
                "--edges range takes the edges as a second input"
            );
            require!(
                given.and_then(|edges| descent(edges)).is_none(),
                "the edges must not decrease"
            );
            let shape = [bins.saturating_add(1)];
            return setup
                .input("edges", element, &shape, |seed| {
                    Distribution::Sorted.generate(element, &shape, seed)
                })
                .map(Self::Between);
        }
        let [lower, upper] = ["lower", "upper"].map(|axis| case.real(axis).ok());
        require!(
            !is_users || lower.and(upper).is_some(),
            "give the range of the bins, with --lower and --upper"
        );
        let (least, end) = match limits(element) {
            _ if element.is_float() => (-1.0, 1.0),
            (least, greatest) => (least as f64, (greatest + 1) as f64),
        };
        Ok(Self::Even(EvenBins {
            bins,
            lower: lower.unwrap_or(least),
            upper: upper.unwrap_or(end),
        }))
    }

    fn library<T: Element>(
        &self,
        [channels, counted]: [usize; 2],
        device: &Device,
    ) -> Result<Counting> {
        let histogram = match self {
            Self::Even(even) => {
                warpsmith::Histogram::<T>::even(device, even.bins, even.lower, even.upper)
            }
            Self::Between(edges) => warpsmith::Histogram::with_edges(&edges.buffer.typed()?),
        };
        let histogram = histogram?.channels(channels as u32, counted as u32);
        Ok(Box::new(
            move |device, samples, counts| with_type!(counts.element(), index, Count => histogram.run::<Count>(device, &samples.typed()?, &counts.typed()?)),
        ))
    }

    /// CUB gets the narrowest type that holds both bounds.
    fn tell_cub(&self, call: Call, element: ElementType) -> Call {
        let even = match self {
            Self::Between(edges) => {
                return call
                    .input(&edges.buffer)
                    .way("DeviceHistogram::MultiHistogramRange", &["EDGES"]);
            }
            Self::Even(even) => even,
        };
        let types = [element, ElementType::I32, ElementType::I64, ElementType::F64].into_iter();
        let mut fitting =
            types.filter(|level| level.size() >= element.size()).filter_map(|level| {
                Some((
                    level,
                    Number::parse(even.lower, level).ok()?,
                    Number::parse(even.upper, level).ok()?,
                ))
            });
        let (level, lower, upper) = fitting.next().expect("f64 holds any bound");
        let call = call
            .define("LEVEL", cpp_type(level))
            .number(lower.bits(level) as u64)
            .number(upper.bits(level) as u64);
        call.way("DeviceHistogram::MultiHistogramEven", &[])
    }

    fn count(&self, items: &HostArray, bins: usize, channels: usize, counted: usize) -> Vec<usize> {
        let edges = match self {
            Self::Between(edges) => Vec::from_iter((0..=bins).map(|edge| rank(&edges.host, edge))),
            Self::Even(_) => Vec::new(),
        };
        let bin = |index| match self {
            Self::Even(even) => even.bin(Number::of(items, index, items.element())),
            Self::Between(_) => {
                edges.partition_point(|&edge| edge <= rank(items, index)).checked_sub(1)
            }
        };
        let (pixels, none) = (items.len() / channels, || vec![0; bins * counted]);
        let shares =
            (0..pixels).into_par_iter().with_min_len(pixels / rayon::current_num_threads() / 2 + 1);
        let counts = shares.fold(none, |mut counts, pixel| {
            for (channel, counts) in counts.chunks_mut(bins).enumerate() {
                bin(pixel * channels + channel)
                    .and_then(|bin| counts.get_mut(bin))
                    .into_iter()
                    .for_each(|count| *count += 1);
            }
            counts
        });
        counts.reduce(none, |first, then| {
            first.iter().zip(then).map(|(first, then)| first + then).collect()
        })
    }
}
