//! The patterns that select kernels by name.

use regex::Regex;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// What upstream's names tell apart and our kernels do not, and what a pattern has in its place.
const IMMATERIAL: [(&str, &str); 6] = [
    ("hytlass", "cutlass"),
    // The alignment, and the schedules after it.
    (r"align\d.*", "align"),
    ("_void_", "_*_"),
    ("analytic|few_channels|fixed_channels", "optimized"),
    // The number of stages, in either scheme. Only the 2 of the older one names a class.
    (r"(\dx\d+_\dx\dx\d)_\d+(_|$)", "${1}_0$2"),
    (r"(\dx\d+_\d+x)(?:[3-9]|\d\d)(_|$)", "${1}*$2"),
];

/// The sizes in a name, which are not known until a config is chosen.
const SIZES: &str = r"\d*(x\d+)+x?|\d+x|\d{3,}|(^|[_*])\d+|direct";

/// A tile and a cluster in the newer scheme, or a tile and its depth in the older.
const SHAPE: &str = r"(?:^|[_*])(?<cta_m>\d+)x(?<cta_n>\d+)(?:x(?<cta_k>\d+)(?:_(?<cluster_m>\d)x(?<cluster_n>\d))?|_(?<depth>\d+)x)?";

fn regex(text: &str) -> Regex {
    Regex::new(text).expect("it is valid")
}

/// Pieces between stars, which a name must hold in that order.
pub struct Pattern {
    pub as_given: String,
    pieces: String,
    without_sizes: String,
    was_used: AtomicBool,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        static RULES: LazyLock<[(Regex, &str); 6]> =
            LazyLock::new(|| IMMATERIAL.map(|(rule, replacement)| (regex(rule), replacement)));
        static OF_SIZES: LazyLock<Regex> = LazyLock::new(|| regex(SIZES));
        let pieces = RULES.iter().fold(text.trim().to_lowercase(), |text, (rule, replacement)| {
            rule.replace_all(&text, *replacement).into_owned()
        });
        let without_sizes = OF_SIZES.replace_all(&pieces, "*").into_owned();
        Self { as_given: text.trim().into(), pieces, without_sizes, was_used: false.into() }
    }

    /// Of the texts that are not empty.
    pub fn all<'a>(texts: impl IntoIterator<Item = &'a String>) -> Vec<Self> {
        texts
            .into_iter()
            .filter(|text| !text.trim().is_empty())
            .map(|text| Self::new(text))
            .collect()
    }

    pub fn matches(&self, name: &str) -> bool {
        holds_in_order(name, &self.pieces)
    }

    /// Whether it may match a name that has other sizes than this one, and is otherwise the same.
    pub fn may_match(&self, name: &str) -> bool {
        holds_in_order(name, &self.without_sizes)
    }

    /// The value that it spells out for an argument such as `cta_m`.
    pub fn wish(&self, argument: &str) -> Option<u64> {
        static OF_SHAPE: LazyLock<Regex> = LazyLock::new(|| regex(SHAPE));
        let shape = OF_SHAPE.captures(&self.pieces)?;
        let depth = shape.name("depth").filter(|_| argument == "cta_k");
        shape.name(argument).or(depth)?.as_str().parse::<u32>().ok().map(u64::from)
    }

    /// The compute capability that it spells out.
    pub fn capability(&self) -> Option<u32> {
        self.pieces
            .split_once("sm")?
            .1
            .split(|own: char| !own.is_ascii_digit())
            .next()?
            .parse()
            .ok()
    }

    pub fn note_use(&self) {
        self.was_used.store(true, Ordering::Relaxed);
    }

    pub fn was_used(&self) -> bool {
        self.was_used.load(Ordering::Relaxed)
    }
}

fn holds_in_order(name: &str, pieces: &str) -> bool {
    pieces.split('*').try_fold(name, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}
