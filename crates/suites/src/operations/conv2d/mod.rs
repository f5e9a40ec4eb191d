//! Two-dimensional convolution, and its two gradients.

mod arrays;
mod cases;
mod geometry;
mod on_device;
mod terms;

use crate::Peers;
use crate::items::in_place_axis;
use crate::products::{Formula, MOST_ON_HOST, peak_flops};
use arrays::Arrays;
use std::sync::Arc;
use terms::Terms;
use warpsmith::kernel::tensor_cores::Factors;
use warpsmith::{Class, Device, Result, require};
use warpsmith_harness::{
    Axis, Case, Description, Expected, HostArray, Peer, Setup, Suite, Trial, Work,
};

pub(crate) struct Conv2d(pub Peers);

impl Suite for Conv2d {
    fn describe(&self) -> Description {
        let across = |name, help| Axis::count(name, "same", help).or("same");
        let summary = "Convolves images with filters (a, b), or takes the gradient of the images (dy, w) or filters (x, dy)";
        let description = Description::new("conv2d", summary)
            .axes([
                Axis::choice(
                    "pass",
                    &["fprop", "dgrad", "wgrad"],
                    "forward, data gradient or weight gradient",
                ),
                Axis::count("n", "64", "number of images"),
                Axis::count("h", "56", "height of the images"),
                Axis::count("w", "56", "width of the images"),
                Axis::count("c", "64", "channels of the images"),
                Axis::count("k", "64", "number of filters"),
                Axis::count("r", "3", "height of the filters"),
                Axis::count("s", "3", "width of the filters"),
                Axis::count("stride", "1", "pixels from one place of the filters to the next"),
                across("stride_w", "the stride across, if not that down"),
                Axis::count("pad", "0", "zeros around the images"),
                across("pad_w", "the zeros left and right, if not those above and below"),
                across("pad_end", "the zeros below and right, if not those above and left"),
                across("pad_end_w", "the zeros right, if yet others"),
                Axis::count("dilation", "1", "pixels from one tap of the filters to the next"),
                across("dilation_w", "the dilation across, if not that down"),
                Axis::count(
                    "groups",
                    "1",
                    "groups of channels and filters that are convolved alone",
                ),
                Axis::item_type("f16"),
                Axis::element("out_type", "auto", "type of the results").or("auto"),
                Axis::choice("tf32", &["no", "yes"], "whether f32 inputs may be rounded to tf32"),
                Axis::choice("layout", &["nhwc", "nchw"], "channels last or first, in all arrays"),
                Axis::choice(
                    "mode",
                    &["cross", "conv"],
                    "cross-correlation, or with flipped filters",
                ),
                Axis::real("alpha", "1", "factor of the sums"),
                Axis::real("beta", "auto", "factor of C; auto is 1 if C is given, else 0")
                    .or("auto"),
                in_place_axis(),
                Axis::choice("class", &Class::ALL.map(Class::name), "the class of GEMM kernel"),
                Axis::count("splits", "auto", "parts that the sums are cut into").or("auto"),
                Axis::choice(
                    "reference",
                    &["auto", "host", "device", "vendor"],
                    "what results are checked against",
                ),
                Axis::distribution(),
                Axis::offset(),
            ])
            .survey("n=1..64 h=7..120 w=7..120")
            .survey("n=1..64 h=7..60 w=7..60 groups=1 c=3..512 k=8..512")
            .input("a")
            .input("b")
            .input("[c]")
            .output("d");
        cases::add(description)
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>], flags: &Case) -> Result<String> {
        require!(inputs.len() >= 2, "conv2d takes its two inputs together");
        geometry::axes_of([&inputs[0], &inputs[1]], inputs.get(2).map(|c| &**c), flags)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let (arrays, device) = (Arrays::new(case, setup)?, setup.device().clone());
        let peak_flops = peak_flops(&device, case.element("type")?, arrays.allows_tf32);
        let flops = 2 * arrays.multiply_adds();
        let work = Work { flops, peak_flops, ..Work::moving(arrays.d.len(), arrays.bytes()) };
        let class = case.word("class")?.parse()?;
        let splits = case.count("splits").ok().map(|splits| splits.min(u32::MAX as usize) as u32);
        let (ours, theirs, case) = (arrays.clone(), arrays.clone(), case.clone());
        let (peers, referees) = (self.0.clone(), self.0.clone());
        let call = move |device: &Device| ours.call(device, class, splits);
        let reference = move || Ok(vec![expected(arrays, &case, &device, &referees)?]);
        Ok(Trial::new(work, call, reference).peer(move |device| peer(&theirs, device, &peers)))
    }
}

/// Unless the case works in place, its call first copies C into the output.
fn peer(arrays: &Arrays, device: &Device, peers: &Peers) -> Result<Peer> {
    let (scratch_bytes, call) = cudnn_call(arrays, true, device, peers)?;
    Ok(Peer::new("cuDNN", peers.cudnn()?.version(), call).scratch_bytes(scratch_bytes))
}

/// cuDNN's scratch memory, and its call.
fn cudnn_call(
    arrays: &Arrays,
    allows_narrow_sums: bool,
    device: &Device,
    peers: &Peers,
) -> Result<(usize, impl Fn() -> Result + use<>)> {
    let prepared = peers.prepare_convolution(device, arrays.for_cudnn(allows_narrow_sums))?;
    let (device, d) = (device.clone(), arrays.d.clone());
    let c = arrays.c.as_ref().filter(|_| !arrays.is_in_place).map(|c| c.buffer.clone());
    Ok((prepared.scratch_bytes(), move || {
        c.iter().try_for_each(|c| device.copy(c, &d))?;
        prepared.run()
    }))
}

fn expected(arrays: Arrays, case: &Case, device: &Device, peers: &Peers) -> Result<Expected> {
    let (element, len) = (arrays.d.element(), arrays.d.len());
    let vendors = case.is("reference", "vendor").then(|| {
        let apart =
            Arrays { d: device.alloc_raw(element, len)?, is_in_place: false, ..arrays.clone() };
        cudnn_call(&apart, false, device, peers)?.1()?;
        let mut theirs = HostArray::zeroed(element, &[len])?;
        device.read_bytes(&apart.d, theirs.bytes_mut()).map(|()| theirs)
    });
    let (vendors, terms) = (vendors.transpose()?, Terms::new(&arrays.geometry, arrays.sides));
    let Arrays { inputs: [a, b], c, alpha, beta, allows_tf32, .. } = arrays;
    let suits_the_host =
        len * terms.depth() <= if case.is("reference", "device") { 0 } else { MOST_ON_HOST };
    let totals = match suits_the_host || case.is("reference", "host") {
        true => terms.on_host([&a.host, &b.host]),
        false => on_device::totals(device, &terms, [&a, &b])?,
    };
    let formula = Formula {
        types: Factors([a.host.element(); 2]),
        output: element,
        depth: terms.depth(),
        allows_tf32,
        has_whole_terms: case.is("distribution", "small_integers")
            && [alpha, beta].iter().all(|own| (4.0 * own).fract() == 0.0),
        has_relu: false,
    };
    Ok(Expected::within(len, move |index| {
        let [sum, magnitude] = if alpha == 0.0 { [0.0; 2] } else { totals[index] };
        let added = c.as_ref().map_or(0.0, |c| beta * c.host.float(index));
        let (value, bound) = formula.verdict(alpha, sum, magnitude, [added, 0.0]);
        // Both may be off by the bound.
        vendors.as_ref().map_or((value, bound), |theirs| (theirs.float(index), 2.0 * bound))
    }))
}
