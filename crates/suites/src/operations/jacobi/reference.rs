//! Jacobi's method as textbooks write it, in `f64`.

use rayon::prelude::*;
use warpsmith_harness::{Expected, HostArray, rounding_bound};

/// The most roundings in one point's update, its weights' among them.
const ROUNDINGS: usize = 8;
/// The most terms that a kernel adds one after the other.
const LONGEST_SUM: usize = 1 << 14;

/// The solution and the residuals.
pub(super) fn expected(
    [n, rows]: [usize; 2],
    field: &HostArray,
    f: Option<&HostArray>,
    iterations: usize,
) -> Vec<Expected> {
    let ([dx, dy], pitch) = ([n, rows].map(|side| 1.0 / (side + 1) as f64), n + 2);
    let (across, up, points) = (1.0 / (dx * dx), 1.0 / (dy * dy), (n * rows) as f64);
    let diagonal = 2.0 * across + 2.0 * up;
    let widened = |array: &HostArray| -> Vec<f64> {
        (0..array.len()).into_par_iter().map(|index| array.float(index)).collect()
    };
    let (mut u, f) = (widened(field), f.map(widened));
    let greatest = |values: &[f64]| values.iter().fold(0.0, |most: f64, own| most.max(own.abs()));
    let magnitude =
        greatest(&u) + iterations.max(1) as f64 * f.as_deref().map_or(0.0, greatest) / diagonal;

    let step = |u: &[f64], next: &mut [f64]| {
        let each_row = next.par_chunks_mut(pitch).enumerate().skip(1).take(rows);
        let squares = each_row.map(|(y, next)| {
            let [below, row, above] = [y - 1, y, y + 1].map(|y| &u[y * pitch..][..pitch]);
            let squares = (1..=n).map(|x| {
                let applied = (2.0 * row[x] - row[x - 1] - row[x + 1]) * across
                    + (2.0 * row[x] - below[x] - above[x]) * up;
                let r = f.as_ref().map_or(0.0, |f| f[(y - 1) * n + x - 1]) - applied;
                next[x] = row[x] + r / diagonal;
                r * r
            });
            squares.sum::<f64>()
        });
        (dx * dy * squares.sum::<f64>()).sqrt() / points
    };
    let mut next = u.clone();
    let mut residuals = vec![step(&u, &mut next)];
    for _ in 0..iterations {
        residuals.push(step(&u, &mut next));
        std::mem::swap(&mut u, &mut next);
    }

    // An iteration takes means, so it never makes an earlier error larger.
    let element = field.element();
    let drift = move |updates: usize| rounding_bound(element, ROUNDINGS * updates, 2.0 * magnitude);
    let per_change = diagonal * (dx * dy / points).sqrt();
    vec![
        Expected::within(n * rows, move |at| {
            (u[(at / n + 1) * pitch + at % n + 1], drift(iterations))
        }),
        Expected::within(iterations + 1, move |iteration| {
            let summing = rounding_bound(element, LONGEST_SUM, residuals[iteration]);
            (residuals[iteration], summing + 2.0 * per_change * drift(iteration + 1))
        }),
    ]
}
