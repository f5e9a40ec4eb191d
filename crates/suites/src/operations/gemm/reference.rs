//! The verdict on D, from the host, from a plain kernel, or from cuBLASLt.

use super::arrays::Arrays;
use crate::Peers;
use crate::products::{Formula, Verdict};
use std::sync::Arc;
use warpsmith::{Device, Result};
use warpsmith_harness::{Case, Expected, HostArray};

pub(super) fn of(
    arrays: &Arrays,
    case: &Case,
    device: &Device,
    peers: &Peers,
) -> Result<impl FnOnce() -> Result<Vec<Expected>> + use<>> {
    let (arrays, device, peers) = (arrays.clone(), device.clone(), peers.clone());
    let (provider, has_whole_inputs) =
        (case.word("reference")?.to_owned(), case.is("distribution", "small_integers"));
    Ok(move || {
        let (factors, layout) = (arrays.factors(), arrays.d_layout);
        let formula = Formula {
            types: arrays.types(),
            output: arrays.d.element(),
            depth: factors.depth(),
            allows_tf32: arrays.allows_tf32,
            has_whole_terms: has_whole_inputs
                && [arrays.alpha, arrays.beta].iter().all(|own| (4.0 * own).fract() == 0.0),
            has_relu: arrays.has_relu,
        };
        let vendors =
            (provider == "vendor").then(|| from_vendor(&arrays, &device, &peers)).transpose()?;
        let is_on_host = provider == "host"
            || factors.multiply_adds() == 0
            || (provider != "device" && factors.suits_the_host());
        let sums = if is_on_host { factors.on_host() } else { factors.on_device(&device)? };
        let before = arrays.c.as_ref().filter(|_| arrays.is_in_place).map(|c| c.input.host.clone());
        let len = arrays.d.len();
        let known = Arc::new((Truth { arrays, formula, norms: factors.norms(), sums }, vendors));
        let verdict = move |index| {
            let (value, bound) = known.0.verdict(layout.place(index)?);
            // Both may be off by the bound.
            Some(
                known
                    .1
                    .as_ref()
                    .map_or((value, bound), |theirs| (theirs.float(index), 2.0 * bound)),
            )
        };
        Ok(vec![Formula::expected(len, verdict, before)])
    })
}

struct Truth {
    arrays: Arrays,
    formula: Formula,
    norms: [Vec<f64>; 2],
    sums: Vec<f64>,
}

impl Truth {
    fn verdict(&self, [batch, row, column]: [usize; 3]) -> Verdict {
        let (arrays, [m, n]) = (&self.arrays, self.arrays.d_layout.sides);
        let scale = |[of_a, of_b]: &[warpsmith_harness::Input; 2]| {
            of_a.host.float(row % of_a.host.len()) * of_b.host.float(column % of_b.host.len())
        };
        let factor = arrays.alpha * arrays.scales.as_ref().map_or(1.0, scale);
        let c = arrays
            .c
            .as_ref()
            .map_or(0.0, |c| arrays.beta * c.at([batch, row % c.layout.sides[0], column]));
        let addends = [c, arrays.bias.as_ref().map_or(0.0, |bias| bias.host.float(column))];
        if arrays.alpha == 0.0 {
            return self.formula.verdict(0.0, 0.0, 0.0, addends);
        }
        let magnitude = self.norms[0][batch * m + row] * self.norms[1][batch * n + column];
        self.formula.verdict(factor, self.sums[(batch * m + row) * n + column], magnitude, addends)
    }
}

/// cuBLASLt's D, which it writes into an array of its own.
fn from_vendor(arrays: &Arrays, device: &Device, peers: &Peers) -> Result<HostArray> {
    let (element, len) = (arrays.d.element(), arrays.d.len());
    let apart = Arrays { d: device.alloc_raw(element, len)?, is_in_place: false, ..arrays.clone() };
    peers.prepare_product(device, apart.for_cublas())?.run()?;
    let mut theirs = HostArray::zeroed(element, &[len])?;
    device.read_bytes(&apart.d, theirs.bytes_mut())?;
    Ok(theirs)
}
