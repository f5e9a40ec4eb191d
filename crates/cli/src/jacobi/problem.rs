//! The equation that the flags and the files describe.

use super::Arguments;
use crate::npy;
use std::path::Path;
use warpsmith::jacobi::Equation;
use warpsmith::{Result, require};
use warpsmith_harness::HostArray;

const DEFAULT_MESH: [usize; 2] = [4096; 2];

pub struct Problem {
    /// Of all ranks together.
    pub size: [usize; 2],
    framed: Option<HostArray>,
    rhs: Option<HostArray>,
}

impl Problem {
    pub fn read(arguments: &Arguments) -> Result<Self> {
        let read = |path: Option<&Path>, frame| path.map(|path| read_grid(path, frame)).transpose();
        let (framed, of_framed) = read(arguments.boundary.as_deref(), 2)?.unzip();
        let (rhs, of_rhs) = read(arguments.rhs.as_deref(), 0)?.unzip();
        let topology = arguments.topology();
        let whole = |mesh: [usize; 2]| [0, 1].map(|axis| mesh[axis].saturating_mul(topology[axis]));
        let claims = [
            ("--boundary", of_framed),
            ("--rhs", of_rhs),
            ("-g and -m", arguments.mesh().map(whole)),
        ];
        let mut claims = claims.into_iter().filter_map(|(flag, size)| Some((flag, size?)));
        let (first, size @ [x, y]) = claims.next().unwrap_or(("", whole(DEFAULT_MESH)));
        for (flag, other @ [across, up]) in claims {
            require!(
                other == size,
                "the unknowns are {x} x {y} by {first}, but {across} x {up} by {flag}"
            );
        }
        Ok(Self { size, framed, rhs })
    }

    pub fn equation(&self) -> Equation<'_> {
        let (width, is_given) = (self.size[0], self.framed.is_some() || self.rhs.is_some());
        let mut equation =
            if is_given { Equation::new(self.size) } else { Equation::jacobi_hip(self.size) };
        if let Some(framed) = &self.framed {
            let value_at = move |x, y| framed.float(y * (width + 2) + x);
            equation = equation.boundary(value_at).start(value_at);
        }
        if let Some(rhs) = &self.rhs {
            equation = equation.right_hand_side(move |x, y| rhs.float((y - 1) * width + x - 1));
        }
        equation
    }
}

/// An array, and its unknowns across and up if so many rows and columns are frame.
fn read_grid(path: &Path, frame: usize) -> Result<(HostArray, [usize; 2])> {
    let array = npy::read(path)?;
    let is_grid = matches!(*array.shape(), [rows, columns] if rows.min(columns) > frame);
    let name = path.display();
    require!(is_grid, "{name} must have two dimensions of more than {frame}, but is {array:?}");
    let size = [1, 0].map(|dimension| array.shape()[dimension] - frame);
    Ok((array, size))
}
