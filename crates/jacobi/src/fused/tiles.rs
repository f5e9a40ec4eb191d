//! Cutting rectangles into a tile for each warp.

use crate::part::Rectangle;

/// A thread adds up a tile's squares one after the other, which in `f32` must not go on for long.
const TALLEST: usize = 1024;
const MOST_WAVES: usize = 8;

/// Tiles of that width, with the height that ends soonest if `warps` run at once and each also goes
/// through `extra_rows`.
pub(super) fn cut(
    areas: &[Rectangle],
    width: usize,
    extra_rows: usize,
    warps: usize,
) -> Vec<Rectangle> {
    let count = |height: usize| -> usize {
        let sides = areas.iter().map(Rectangle::sides);
        sides.map(|[across, up]| across.div_ceil(width) * up.div_ceil(height)).sum()
    };
    let heights = Vec::from_iter(1..TALLEST);
    let least = |waves| 1 + heights.partition_point(|&height| count(height) > waves * warps);
    let rows_in_turn = |&height: &usize| count(height).div_ceil(warps) * (height + extra_rows);
    let height = (1..=MOST_WAVES).map(least).min_by_key(rows_in_turn).unwrap_or(TALLEST);
    areas.iter().flat_map(|area| area.tiles([width, height])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_cover_each_point_and_fill_whole_waves() {
        for sides in [[4096, 4096], [4097, 4095], [70_000, 900], [16_384, 16_384]] {
            let area = Rectangle(sides.map(|side| 1..side + 1));
            let tiles = cut(std::slice::from_ref(&area), 112, 16, 1056);
            assert_eq!(tiles.iter().map(Rectangle::len).sum::<usize>(), area.len());
            assert!(tiles.len() * 10 >= tiles.len().next_multiple_of(1056) * 9, "{sides:?}");
        }
    }
}
