//! A team's load of a tile into registers, from which it goes on to shared memory.

use super::operand::{CHUNK_BYTES, Corner, Form, Item, Operand};
use super::stage::Stage;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::memory::store_words;
use warpsmith_runtime::kernel::words::from_words;

/// What a team of `threads` loads: so many `parts` of `rows` each, one below the other. All threads
/// share each part, in chunks along its lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Share {
    pub form: Form,
    pub rows: u32,
    pub parts: u32,
    pub depth: u32,
    pub threads: u32,
}

impl Share {
    fn line_len(self) -> u32 {
        if self.form.is_k_major { self.depth } else { self.rows }
    }

    pub fn chunk_len(self) -> u32 {
        ((CHUNK_BYTES / self.form.element.size()) as u32).min(1 << self.line_len().trailing_zeros())
    }

    /// Of one part.
    fn chunks(self) -> u32 {
        self.rows * self.depth / self.chunk_len()
    }

    fn turns_per_part(self) -> u32 {
        self.chunks().div_ceil(self.threads)
    }

    /// The chunks that a thread loads.
    pub fn turns(self) -> u32 {
        self.parts * self.turns_per_part()
    }

    fn chunk_words(self) -> u32 {
        (self.chunk_len() * self.form.element.size() as u32).div_ceil(4)
    }
}

/// Where in the team's rows a chunk starts.
#[derive(CubeType)]
pub(super) struct Place {
    pub row: u32,
    pub k: u32,
    /// If not, the place is that of another thread's chunk.
    pub exists: bool,
}

/// The place of the chunk that a team's `member` loads in one of its turns.
#[cube]
pub(super) fn place_of(member: u32, #[comptime] turn: u32, #[comptime] share: Share) -> Place {
    let (part, round) = comptime!((turn / share.turns_per_part(), turn % share.turns_per_part()));
    let (chunks, per_line) = comptime!((share.chunks(), share.line_len() / share.chunk_len()));
    let first = comptime!(round * share.threads);
    let is_full = comptime!(first + share.threads <= chunks);
    // Where all turns have one place along the lines, the compiler is shown that they do.
    let lines_before =
        comptime!(if is_full && first % per_line == 0 { first / per_line } else { 0 });
    let number = member + comptime!(first - lines_before * per_line);
    let clamped = if is_full { number } else { u32::min(number, comptime!(chunks - 1)) };
    let line = clamped / per_line;
    let along = (clamped - line * per_line) * comptime!(share.chunk_len());
    let is_k_major = comptime!(share.form.is_k_major);
    Place {
        row: comptime!(part * share.rows) + if is_k_major { line + lines_before } else { along },
        k: if is_k_major { along } else { line + lines_before },
        exists: clamped == number,
    }
}

#[derive(CubeType)]
pub(super) struct Loader {
    words: Array<u32>,
    member: u32,
    #[cube(comptime)]
    share: Share,
}

#[cube]
impl Loader {
    pub fn new(member: u32, #[comptime] share: Share) -> Loader {
        let words = Array::<u32>::new(comptime!((share.turns() * share.chunk_words()) as usize));
        Loader { words, member, share }
    }

    /// Starts loading this thread's chunks of the team's rows, which begin at `corner`.
    pub fn fetch(&mut self, operand: &Operand, corner: &Corner) {
        let share = self.share;
        let (form, len) = comptime!((share.form, share.chunk_len()));
        if comptime!(form.patching.is_some()) {
            self.gather(operand, corner);
        } else if operand.has_whole_chunks(
            corner,
            comptime!([share.parts * share.rows, share.depth]),
            len,
            form,
        ) {
            #[unroll]
            for turn in 0..comptime!(share.turns()) {
                let place = place_of(self.member, turn, share);
                self.keep(turn, &operand.chunk(&corner.moved(place.row, place.k), len, form));
            }
        } else {
            self.gather(operand, corner);
        }
    }

    fn gather(&mut self, operand: &Operand, corner: &Corner) {
        let share = self.share;
        let (form, len) = comptime!((share.form, share.chunk_len()));
        #[unroll]
        for turn in 0..comptime!(share.turns()) {
            let place = place_of(self.member, turn, share);
            let at = corner.moved(place.row, place.k);
            self.keep(turn, &operand.gather(&at, len, comptime!(form.is_k_major), form));
        }
    }

    fn keep(&mut self, #[comptime] turn: u32, words: &Sequence<u32>) {
        let count = words.len();
        #[unroll]
        for word in 0..count {
            self.words[comptime!(turn as usize * count + word)] = words[word];
        }
    }

    fn chunk(&self, #[comptime] turn: u32) -> Sequence<u32> {
        let count = comptime!(self.share.chunk_words());
        let mut words = Sequence::<u32>::new();
        #[unroll]
        for word in 0..count {
            words.push(self.words[comptime!((turn * count + word) as usize)]);
        }
        words
    }

    /// One item, where the team is one thread with one part.
    pub fn item(&self, #[comptime] row: u32, #[comptime] k: u32) -> Item {
        let share = self.share;
        let number = comptime!(if share.form.is_k_major {
            row * share.depth + k
        } else {
            k * share.rows + row
        });
        let len = comptime!(share.chunk_len());
        from_words::<Item>(&self.chunk(comptime!(number / len)), comptime!((number % len) as usize))
    }

    /// Writes the chunks into the stage, where the team's rows begin at `start`.
    pub fn deposit(&self, stage: &mut Stage, start: u32) {
        let share = self.share;
        let len = comptime!(share.chunk_len() as usize);
        #[unroll]
        for turn in 0..comptime!(share.turns()) {
            let (place, words) = (place_of(self.member, turn, share), self.chunk(turn));
            let index = (start + stage.offset(place.row, place.k)) as usize;
            if place.exists {
                if comptime!(stage.staging.is_k_major == share.form.is_k_major) {
                    store_words::<Item>(&mut stage.items, index, &words, len);
                } else {
                    #[unroll]
                    for item in 0..len {
                        let leap = comptime!(item * stage.staging.pitch as usize);
                        stage.items[index + leap] = from_words::<Item>(&words, item);
                    }
                }
            }
        }
    }
}
