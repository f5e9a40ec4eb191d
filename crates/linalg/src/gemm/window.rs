//! How kernels find the items of [patches](super::patches).

use super::operand::{Corner, Form, Item};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::Divisor;
use warpsmith_runtime::kernel::memory::load_words;
use warpsmith_runtime::kernel::words::{pack, size_of_type};
use warpsmith_runtime::parameter_struct;

/// What a factor that is patches is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Patching {
    pub is_filter: bool,
    /// So many channels can be one access, from any multiple of that power of two on.
    pub run: u32,
}

/// The kernel parameter for a [`Walk`](super::patches::Walk). Its numbers wrap around below 0.
#[derive(CubeType)]
pub(crate) struct Direction {
    pub places: Divisor,
    /// The image's pixels, and the items from each to the next.
    pub len: u32,
    pub pixel_stride: usize,
    stride: u32,
    first: u32,
    origin: u32,
    step: u32,
}

parameter_struct!(DirectionExpand { places, len, pixel_stride, stride, first, origin, step });

#[cube]
impl Direction {
    /// The pixel at which a place lies.
    pub fn place(&self, place: u32) -> u32 {
        self.origin + place * self.stride
    }

    /// How far a tap lies from its place.
    pub fn tap(&self, tap: u32) -> u32 {
        self.first + tap * self.step
    }
}

/// The kernel parameter for [`Patches`](super::patches::Patches), without their items.
#[derive(CubeType)]
pub(crate) struct Window {
    pub down: Direction,
    pub across: Direction,
    span: Divisor,
    taps_across: Divisor,
    /// The taps, times the span.
    pub tapped: u32,
    pub images: u32,
    pub channels: u32,
    pub image_stride: usize,
    pub channel_stride: usize,
}

parameter_struct!(WindowExpand {
    down,
    across,
    span,
    taps_across,
    tapped,
    images,
    channels,
    image_stride,
    channel_stride
});

/// An item of the patches: the pixel of its place, and how far its tap lies from that.
#[derive(CubeType)]
pub(crate) struct Spot {
    pub image: u32,
    pub y: u32,
    pub x: u32,
    pub down: u32,
    pub right: u32,
    pub channel: u32,
}

/// Where an item of the tensor lies, if it `exists`.
#[derive(CubeType)]
pub(crate) struct Address {
    pub index: usize,
    pub exists: bool,
}

#[cube]
impl Window {
    pub fn spot(&self, row: u32, k: u32, #[comptime] form: Form) -> Spot {
        let is_filter = comptime!(form.patching.unwrap().is_filter);
        let taps_along_k = comptime!(form.is_k_major || is_filter);
        let (tap, rest) = self.span.split(if taps_along_k { k } else { row });
        let (tap_down, tap_across) = self.taps_across.split(tap);
        let (down, right) = (self.down.tap(tap_down), self.across.tap(tap_across));
        if is_filter {
            let image = if form.is_k_major { row } else { rest };
            let channel = if form.is_k_major { rest } else { row };
            Spot { image, y: 0u32, x: 0u32, down, right, channel }
        } else {
            let (line, q) = self.across.places.split(if form.is_k_major { row } else { k });
            let (image, p) = self.down.places.split(line);
            Spot {
                image,
                y: self.down.place(p),
                x: self.across.place(q),
                down,
                right,
                channel: rest,
            }
        }
    }

    /// The four numbers may be anything.
    pub fn address(&self, image: u32, y: u32, x: u32, channel: u32) -> Address {
        let line = image as usize * self.image_stride + y as usize * self.down.pixel_stride;
        let within = x as usize * self.across.pixel_stride + channel as usize * self.channel_stride;
        let is_inside = (y < self.down.len) & (x < self.across.len);
        let exists = is_inside & (image < self.images) & (channel < self.channels);
        Address { index: line + within, exists }
    }

    /// Of an item of the factor.
    pub fn address_of(&self, row: u32, k: u32, #[comptime] form: Form) -> Address {
        let spot = self.spot(row, k, form);
        self.address(spot.image, spot.y + spot.down, spot.x + spot.right, spot.channel)
    }

    /// [`Operand::gather`](super::operand::Operand::gather), for the group whose items start at `first`.
    pub fn gather(
        &self,
        items: &[Item],
        first: usize,
        at: &Corner,
        #[comptime] len: u32,
        #[comptime] along_k: bool,
        #[comptime] form: Form,
    ) -> Sequence<u32> {
        let widest =
            comptime!(if along_k == form.is_k_major { form.patching.unwrap().run } else { 1 });
        // Runs that are no whole words would need joining.
        let is_wide = comptime!(widest.min(len) as usize * form.element.size() >= 4);
        let run = comptime!(if is_wide { widest.min(len) } else { 1 });
        let (mut words, mut narrow) = (Sequence::<u32>::new(), Sequence::<Item>::new());
        #[unroll]
        for piece in 0..comptime!(len / run) {
            let (rows, ks) = comptime!(if along_k { (0, piece * run) } else { (piece * run, 0) });
            let own = self.address_of(at.row + rows, at.k + ks, form).only_if(at.k + ks < at.k_end);
            let own = Address { index: first + own.index, exists: own.exists };
            if is_wide {
                let loaded = own.load(items, run);
                #[unroll]
                for word in 0..loaded.len() {
                    words.push(loaded[word]);
                }
            } else {
                narrow.push(own.load_one(items));
            }
        }
        if is_wide { words } else { pack::<Item>(&narrow) }
    }
}

#[cube]
impl Address {
    pub fn only_if(&self, condition: bool) -> Address {
        Address { index: self.index, exists: self.exists & condition }
    }

    /// The bits of `len` aligned items, or zeros. It branches: a `select` would wait for the load.
    fn load(&self, items: &[Item], #[comptime] len: u32) -> Sequence<u32> {
        let size = size_of_type::<Item>();
        let count = comptime!((len as usize * size).div_ceil(4));
        let mut held = Array::<u32>::new(count);
        #[unroll]
        for word in 0..count {
            held[word] = 0u32;
        }
        if self.exists {
            let loaded = load_words::<Item>(items, self.safe_index(), comptime!(len as usize));
            #[unroll]
            for word in 0..count {
                held[word] = loaded[word];
            }
        }
        let mut words = Sequence::<u32>::new();
        #[unroll]
        for word in 0..count {
            words.push(held[word]);
        }
        words
    }

    pub fn load_one(&self, items: &[Item]) -> Item {
        let mut held = Item::from_int(0);
        if self.exists {
            held = items[self.safe_index()];
        }
        held
    }

    /// Mesa may load ahead of the test.
    fn safe_index(&self) -> usize {
        select(self.exists, self.index, 0usize)
    }
}
