//! What the operations' lists of cases are made of.

use crate::pairwise;
use warpsmith_harness::{CaseSet, Description, Group};

pub(crate) const LARGE: Group = Group { name: "large", goal: 1.2 };
pub(crate) const SMALL: Group = Group { name: "small", goal: 1.75 };
pub(crate) const IRREGULAR: Group = Group { name: "irregular", goal: 6.0 };

/// The types that kernels do arithmetic on, as a factor.
pub(crate) const NUMBERS: &str = "type=u8|u16|u32|u64|i8|i16|i32|i64|f16|bf16|f32|f64";

/// One type of each size and kind, as a factor, for operations that only compare or move items.
pub(crate) const SOME_NUMBERS: &str = "type=u8|f16|i32|f64";

/// A size of each class that `tune` tells apart from its neighbours in practice.
pub(crate) const TUNED_SIZES: &str = "n=2^12,2^16,2^20,2^22,2^24,2^27";

/// Several tiles and a part of one, on any device.
pub(crate) const SEVERAL_TILES: &str = "n=2^16+77";

/// One array, and rows shorter than a warp's share, shorter than a tile and longer than one.
pub(crate) const ROW_SHAPES: [&str; 6] = [
    "n=0 rows=3",
    "n=5 rows=0",
    "n=1,2,3,32,33 rows=1001",
    "n=255,256,1000 rows=70",
    "n=4096,9001 rows=7",
    "n=2^17+1 rows=2",
];

/// So far past 2^32 items that the greatest of sorted bytes lies past it too.
pub(crate) const HUGE: &str = "n=4400M+1 type=u8";

/// 0 to 3, and each power of two that a tile may be with its neighbours.
pub(crate) fn edge_sizes() -> String {
    let sizes = (2..=15).map(|exponent| format!(",2^{exponent}-1:2^{exponent}+1"));
    format!("n=0:2{}", sizes.collect::<String>())
}

/// Whether `WARPSMITH_TEST_ALL` asks for all combinations of types and variants, not only all pairs.
pub(crate) fn tests_all_combinations() -> bool {
    std::env::var_os("WARPSMITH_TEST_ALL").is_some_and(|value| !value.is_empty() && value != "0")
}

/// Adds cases to `verify`.
pub(crate) trait Verified: Sized {
    fn verify(self, sweeps: impl IntoIterator<Item = impl Into<String>>) -> Self;

    /// Cases of `common` that cover the factors [pairwise](pairwise::sweeps).
    fn verify_pairwise(self, common: &str, factors: &[&str]) -> Self {
        let sweeps = pairwise::sweeps(factors, tests_all_combinations());
        self.verify(sweeps.into_iter().map(|sweep| format!("{common} {sweep}")))
    }
}

impl Verified for Description {
    fn verify(self, sweeps: impl IntoIterator<Item = impl Into<String>>) -> Self {
        sweeps.into_iter().fold(self, |this, sweep| this.cases(CaseSet::Verify, sweep))
    }
}
