//! What is solved.

use std::f64::consts::PI;

/// A value for each point, by its column and row.
pub(crate) type Values<'a> = Box<dyn Fn(usize, usize) -> f64 + Sync + 'a>;

/// `-Δu = f` on a square of side 1, by the five-point stencil.
///
/// For a size of `[X, Y]`, the unknowns are the points `1..=X` by `1..=Y`, and the boundary is the
/// frame around them. All values are 0 unless given. Each rank asks only for the points near its own.
///
/// ```
/// let heated_from_below = warpsmith_jacobi::Equation::new([100, 50])
///     .boundary(|_, y| if y == 0 { 1.0 } else { 0.0 });
/// assert_eq!(heated_from_below.size(), [100, 50]);
/// ```
pub struct Equation<'a> {
    size: [usize; 2],
    pub(crate) boundary: Option<Values<'a>>,
    pub(crate) right_hand_side: Option<Values<'a>>,
    pub(crate) start: Option<Values<'a>>,
}

impl<'a> Equation<'a> {
    /// With so many unknowns across and up.
    pub fn new(size: [usize; 2]) -> Self {
        Self { size, boundary: None, right_hand_side: None, start: None }
    }

    /// The problem of AMD's jacobi-hip: half a sine wave along each side.
    pub fn jacobi_hip(size: [usize; 2]) -> Self {
        let [across, up] = inverse_squares(size);
        // Its waves are one point too long, and it divides each by the other direction's spacing.
        let wave = |place: usize, side: usize| (PI * place as f64 / (side as f64 + 2.0)).sin();
        Self::new(size).boundary(move |x, y| match y == 0 || y > size[1] {
            true => wave(x, size[0]) * across / up,
            false => wave(y, size[1]) * up / across,
        })
    }

    /// Sets `u` on the frame.
    pub fn boundary(self, u: impl Fn(usize, usize) -> f64 + Sync + 'a) -> Self {
        Self { boundary: Some(Box::new(u)), ..self }
    }

    /// Sets `f`.
    pub fn right_hand_side(self, f: impl Fn(usize, usize) -> f64 + Sync + 'a) -> Self {
        Self { right_hand_side: Some(Box::new(f)), ..self }
    }

    /// Sets the `u` that the iteration starts from.
    pub fn start(self, u: impl Fn(usize, usize) -> f64 + Sync + 'a) -> Self {
        Self { start: Some(Box::new(u)), ..self }
    }

    /// The unknowns across and up.
    pub fn size(&self) -> [usize; 2] {
        self.size
    }
}

/// `1 / dx²` and `1 / dy²`.
fn inverse_squares(size: [usize; 2]) -> [f64; 2] {
    size.map(|side| (side as f64 + 1.0).powi(2))
}

/// The numbers that follow from a grid's size. Kernels work on the equation divided by its diagonal.
#[derive(Clone, Copy)]
pub(crate) struct Scales {
    pub diagonal: f64,
    /// Of a neighbour across, and of one above or below.
    pub weights: [f64; 2],
    residual_factor: f64,
}

impl Scales {
    pub fn of(size: [usize; 2]) -> Self {
        let (squares, [x, y]) = (inverse_squares(size), size.map(|side| side as f64));
        let diagonal = 2.0 * (squares[0] + squares[1]);
        let residual_factor = diagonal / ((x + 1.0) * (y + 1.0)).sqrt() / (x * y);
        Self { diagonal, weights: squares.map(|square| square / diagonal), residual_factor }
    }

    /// Of an iteration whose changes have that sum of squares.
    pub fn residual(self, sum: f64) -> f64 {
        self.residual_factor * sum.sqrt()
    }
}
