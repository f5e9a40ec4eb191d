//! The convolution's lists of cases.

use crate::cases::{IRREGULAR, LARGE, Verified};
use warpsmith_harness::{CaseSet, Description};

const PASSES: &str = "pass=fprop,dgrad,wgrad";
const STEM: &str = "h=224 w=224 c=3 r=7 s=7 stride=2 pad=3";
const DEPTHWISE: &str = "c=128 k=128 groups=128 r=7 s=7 pad=3";
/// ResNet-50's four 3×3 layers, and one of its 1×1 layers.
const LAYERS: [&str; 5] = [
    "pad=1",
    "h=28 w=28 c=128 k=128 pad=1",
    "h=14 w=14 c=256 k=256 pad=1",
    "h=7 w=7 c=512 k=512 pad=1",
    "k=256 r=1 s=1",
];

/// Several tiles and steps: with channels that are whole steps, that end within one, and that are odd.
const WHOLE: &str = "n=3 h=11 w=13 c=64 k=128";
const PARTIAL: &str = "n=2 h=9 w=12 c=48 k=80";
const ODD: &str = "n=2 h=10 w=7 c=21 k=19";

pub(super) fn add(description: Description) -> Description {
    let timed = description
        .named_cases("resnet50", resnet50())
        .cases(CaseSet::Quick, format!("n=2 h=9 w=10 c=16 k=24 pad=1 {PASSES}"))
        .cases(CaseSet::Quick, "n=2 h=9 w=10 c=8 k=8 groups=8 pad=1 type=f32");
    let variants = [
        "",
        "type=bf16",
        "type=f32 tf32=no,yes",
        "layout=nchw",
        "stride=2",
        "dilation=2 pad=2",
        "groups=2,32",
    ];
    let sweeps =
        variants.map(|variant| format!("{} {variant} {PASSES}", LAYERS[1])).into_iter().chain([
            format!("{} type=i8", LAYERS[1]),
            format!("{STEM} {PASSES}"),
            format!("{DEPTHWISE} {PASSES} layout=nhwc,nchw"),
            format!("c=128 k=128 groups=128 pad=1 stride=1,2 {PASSES}"),
        ]);
    scoreboard(verified(sweeps.fold(timed, |own, sweep| own.cases(CaseSet::Bench, sweep))))
}

/// Its distinct layers, as its first version has them, for 1 and 64 images.
fn resnet50() -> Vec<String> {
    let layer = |side: usize, [c, k, taps, stride]: [usize; 4]| {
        format!("h={side} w={side} c={c} k={k} r={taps} s={taps} stride={stride} pad={}", taps / 2)
    };
    let mut layers = vec![STEM.to_owned(), layer(56, [64, 64, 1, 1])];
    for (side, narrow) in [(56, 64), (28, 128), (14, 256), (7, 512)] {
        let wide = 4 * narrow;
        let within = [[narrow, narrow, 3, 1], [narrow, wide, 1, 1], [wide, narrow, 1, 1]];
        let leaving =
            [[wide, 2 * narrow, 1, 2], [wide, 2 * wide, 1, 2]].into_iter().filter(|_| side > 7);
        layers.extend(within.into_iter().chain(leaving).map(|own| layer(side, own)));
    }
    layers.into_iter().map(|own| format!("n=1,64 {own}")).collect()
}

fn verified(description: Description) -> Description {
    let passes = "pass=fprop|dgrad|wgrad";
    let geometries = [
        "pad=1",
        "2 pad_w=0 stride=2 stride_w=3 r=4 s=2 mode=conv",
        "3 pad_end=0 dilation=2 dilation_w=3 stride=2",
        "0 r=1 s=1 stride=1,2",
    ]
    .join("|");
    let exact = "distribution=small_integers";
    description
        .verify([format!("n=0,1 h=1 w=2 c=0,3 k=0,2 pad=1 type=f32 beta=2 {PASSES}")])
        .verify([format!("{ODD} alpha=0 beta=3 layout=nchw"), format!("{ODD} reference=device {PASSES} layout=nhwc,nchw")])
        .verify_pairwise(&format!("{WHOLE} {exact}"), &[passes, &geometries, "class=auto|hopper"])
        .verify_pairwise(PARTIAL, &[passes, "type=bf16|f32 tf32=yes|f16 out_type=f32", "class=auto layout=nchw|hopper pad=1"])
        .verify_pairwise(ODD, &[passes, "layout=nhwc stride=2 beta=2|nchw pad=1 mode=conv splits=3 beta=1 in_place=yes"])
        .verify([
            format!("{ODD} type=f32 pad=1 offset=1 alpha=-2 {PASSES}"),
            format!("{ODD} type=f64 stride=2"),
            format!("{PARTIAL} type=i8 out_type=i32,i8 pad=1"),
            format!("n=2 h=8 w=9 c=128 k=128 groups=2,16,32 pad=1 {exact} {PASSES}"),
            format!("{PARTIAL} class=single_block,multi_block,batched pad=1 {exact}"),
            // Past the limits of the copy engine.
            format!("n=1 h=3 w=300 c=64 k=16 r=1 s=2 stride_w=9 dilation_w=260 pad_w=130 {exact} {PASSES}"),
        ])
        // Groups that are merged, and filters that are turned.
        .verify([
            format!("n=2 h=7 w=9 c=24 k=36 groups=6 pad=1 stride=2 mode=conv beta=2 {exact} {PASSES}"),
            format!("n=2 h=6 w=5 c=32 k=16 groups=8 r=1 s=1,3 type=f32,i8 {exact}"),
            format!("n=2 h=33 w=35 c=6 k=16 groups=1,2 pad=1 type=f32 {exact}"),
        ])
        // Stems; and data gradients that are one.
        .verify([
            format!("n=2 h=37 w=41 c=3 k=40 r=7 s=7,8 stride=2 pad=3 {exact} pass=fprop,wgrad"),
            format!("n=1 h=9 w=150 c=1,5 k=7 pad=1 layout=nchw mode=conv beta=2 {exact}"),
            format!("n=2 h=9 w=20 c=24 k=4 pad=1 stride=1,2 pass=dgrad {exact}"),
            "n=2 h=19 w=21 c=3 k=16 r=5 s=5 stride=1 type=f32,i8 tf32=yes".into(),
        ])
        // Depthwise filters.
        .verify([
            format!("n=2 h=12 w=15 c=34 k=34 groups=34 r=7 s=7 pad=3 {exact} {PASSES}"),
            format!("n=2 h=11 w=9 c=5 k=5 groups=5 stride=2 pad=1 mode=conv layout=nchw type=f32 beta=2 {PASSES}"),
            format!("n=1 h=30 w=13 c=6 k=6 groups=6 r=13 s=4 dilation=2 type=bf16 {exact} pass=fprop,wgrad"),
            format!("n=2 h=9 w=7 c=12 k=12 groups=3,6 stride=2 pad=1 mode=conv beta=2 type=f32 {exact} pass=fprop,dgrad"),
            format!("n=1 h=7 w=11 c=20 k=20 groups=5,10 r=2 s=5 pad=2 type=i8 {exact}"),
            "n=2 h=6 w=7 c=32 k=32,64 groups=32 pad=1 type=i8".into(),
        ])
        // So many terms that only exact data shows a missing one.
        .verify([format!("n=8 h=40 w=40 c=64 k=16 pad=1 pass=wgrad out_type=f32 {exact}")])
        // Pixels that no filter meets.
        .verify([format!("n=1 h=1 w=1603 c=8 k=8 r=1 s=4 stride=4 pass=dgrad {exact}")])
}

fn scoreboard(description: Description) -> Description {
    let musts = [(0.9, 1.2); 4].into_iter().chain([(0.95, 1.15)]);
    let forward = LAYERS.into_iter().zip(musts);
    let description = forward
        .fold(description, |own, (layer, (must, goal))| own.scoreboard(LARGE, layer, must, goal));
    let gradients = [
        "pass=dgrad,wgrad pad=1",
        "pass=dgrad,wgrad h=28 w=28 c=128 k=128 pad=1",
        "pass=dgrad,wgrad h=14 w=14 c=256 k=256 pad=1",
        "pass=dgrad,wgrad h=7 w=7 c=512 k=512 pad=1",
        "pass=dgrad,wgrad k=256 r=1 s=1",
    ];
    gradients
        .into_iter()
        .fold(description, |own, layer| own.scoreboard(LARGE, layer, 0.8, 1.1))
        .scoreboard(IRREGULAR, STEM, 1.5, 3.0)
        .scoreboard(IRREGULAR, DEPTHWISE, 1.5, 3.0)
}
