//! Getting values into and out of a solver.

use crate::Solver;
use crate::part::Rectangle;
use crate::pieces::{Manifest, Parcel};
use warpsmith_runtime::{Element, RawBuffer, Result, require};

/// The most points that pass through the host at once.
const BAND_LEN: usize = 1 << 22;

/// Sets those points of one of the solver's arrays to the values of `what`.
pub(crate) fn fill(
    solver: &Solver,
    array: &RawBuffer,
    points: &Rectangle,
    what: &str,
    value_at: &(dyn Fn(usize, usize) -> f64 + Sync),
) -> Result {
    let Solver { device, part, precision, .. } = solver;
    for band in points.runs(BAND_LEN) {
        let mut values = Vec::with_capacity(band.len());
        for (x, y) in band.points() {
            let (value, element) = (value_at(x, y), precision.element());
            require!(precision.holds(value), "{what} at x = {x}, y = {y} is no finite {element}");
            values.push(value);
        }
        let manifest = Manifest::new(device, *part, &[Parcel::whole(band)])?;
        manifest.unpack(device, &precision.upload(device, &values)?, array)?;
    }
    Ok(())
}

impl Solver {
    /// Queues setting the field at this rank's [own](Self::own) points, row after row.
    pub fn set_own(&mut self, values: &RawBuffer) -> Result {
        self.check_own(values)?;
        self.own_points.unpack(&self.device, values, &self.fields[0])
    }

    /// Queues a copy of the field at this rank's [own](Self::own) points, row after row.
    pub fn copy_own(&self, values: &RawBuffer) -> Result {
        self.check_own(values)?;
        self.own_points.pack(&self.device, &self.fields[0], values)
    }

    fn check_own(&self, values: &RawBuffer) -> Result {
        let (element, len) = (self.precision.element(), self.part.own().len());
        let fits = values.element() == element && values.len() == len;
        require!(fits, "this rank has {len} points of {element}, but the buffer is {values:?}");
        Ok(())
    }

    /// Collective: gives rank 0 the field at all unknowns, row after row. The others pass no items.
    pub fn gather<T: Element + bytemuck::Pod>(&self, field: &mut [T]) -> Result {
        let Self { world, part, precision, .. } = self;
        let (element, given) = (precision.element(), field.len());
        let len = if world.rank() == 0 { part.unknowns().len() } else { 0 };
        let check = || {
            let fits = T::TYPE == element && given == len;
            require!(fits, "the field takes {len} items of {element}, not {given} of {}", T::TYPE);
            Ok(())
        };
        world.agree(check())?;
        if world.rank() != 0 {
            // Each band waits to be asked for, so that few are under way.
            return part.own().runs(BAND_LEN).try_for_each(|band| {
                let bytes = self.download(band)?;
                world.receive(0).and_then(|_| world.send(0, bytes))
            });
        }
        let bands = |rank| part.of_rank(rank).own().runs(BAND_LEN).map(move |band| (rank, band));
        for (rank, band) in (0..world.ranks()).flat_map(bands) {
            let bytes = match rank {
                0 => self.download(band.clone())?,
                _ => world.send(rank, Vec::new()).and_then(|()| world.receive(rank))?,
            };
            let Rectangle([x, y]) = band;
            for (y, row) in y.zip(bytes.chunks(x.len() * size_of::<T>())) {
                let place = &mut field[(y - 1) * part.size[0] + x.start - 1..][..x.len()];
                bytemuck::cast_slice_mut(place).copy_from_slice(row);
            }
        }
        Ok(())
    }

    fn download(&self, points: Rectangle) -> Result<Vec<u8>> {
        let device = &self.device;
        let dense = device.alloc_raw(self.precision.element(), points.len())?;
        let manifest = Manifest::new(device, self.part, &[Parcel::whole(points)])?;
        manifest.pack(device, &self.fields[0], &dense)?;
        let mut bytes = vec![0; dense.size()];
        device.read_bytes(&dense, &mut bytes).map(|()| bytes)
    }
}
