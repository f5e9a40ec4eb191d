//! GEMM's lists of cases.

use crate::cases::{IRREGULAR, LARGE, SMALL, Verified, tests_all_combinations};
use crate::products::{deepbench, llama, rocwmma};
use warpsmith_harness::{CaseSet, Description};

/// Several tiles and steps, each with a rest: with lines that are aligned, and that are not.
const ALIGNED: &str = "m=272 n=400 k=304";
const ODD: &str = "m=131 n=77 k=203";

pub(super) fn add(description: Description) -> Description {
    let timed = description
        .named_cases("llama3_8b", llama(4096, 14336))
        .named_cases("llama3_70b", llama(8192, 28672))
        .named_cases("deepbench", deepbench())
        .named_cases("rocwmma_tests", rocwmma(false, true))
        .named_cases("rocwmma_benchmarks", rocwmma(true, true))
        .cases(CaseSet::Quick, "m=100 n=136 k=200 type=f16,f32")
        .cases(CaseSet::Bench, "layouts=rrr,rcr,crr,ccr")
        .cases(CaseSet::Bench, "beta=1")
        .cases(CaseSet::Bench, "layouts=rcr epilogue=bias_relu")
        .cases(CaseSet::Bench, "type=f32,f64 layouts=rcr,crr")
        .cases(CaseSet::Bench, "type=f32 tf32=yes")
        .cases(CaseSet::Bench, "m=2048 n=2048 k=2048 type=bf16,e4m3,i8,f32,f64 layouts=rcr")
        .cases(CaseSet::Bench, "m=512 n=512 k=512 type=bf16,f32,f64")
        .cases(CaseSet::Bench, "m=2864 n=2864 k=2864")
        .cases(CaseSet::Bench, "m=8192 n=8192 k=128")
        .cases(CaseSet::Bench, "m=64 n=64 k=16384")
        .cases(CaseSet::Bench, "m=128 n=128 k=64 batch=1024 layouts=rcr");
    let timed =
        rocwmma(true, false).into_iter().fold(timed, |own, sweep| own.cases(CaseSet::Bench, sweep));
    scoreboard(verified(timed).verify(rocwmma(false, tests_all_combinations())))
}

fn verified(description: Description) -> Description {
    let types = "type=f16|bf16 out_type=f32|e4m3 b_type=e5m2|i8|f32 tf32=yes|f64";
    let layouts = "layouts=rrr|rcr|crc|ccr";
    let tiled = "class=auto|single_block|multi_block|cooperative|fma|batched|dots";
    description
        .verify(["m=0,1,17 n=0,1,9 k=0,1,33 type=f16 beta=2", "m=5 n=6 k=7 batch=0 type=f32"])
        .verify(["m=1,17 n=1,9 k=1,33 type=f16 beta=2 class=skinny"])
        .verify(["m=1,33 n=520 k=1000 type=f16,f32 layouts=rcr"])
        .verify([
            "m=3 n=4 k=3,16 batch=70001 type=f32",
            "m=16 n=16 k=16 batch=300 type=f16,f32 shared=none,b",
        ])
        .verify(["m=9 n=8 k=16 batch=70001 type=f16 layouts=rcr class=cooperative,hopper"])
        .verify([format!("{ALIGNED} type=f16 batch=3 shared=none,a,b splits=1,2 padding=8")])
        .verify([
            format!("{ODD} type=f16,i8 alpha=0 beta=0,3"),
            format!("{ODD} type=f32 reference=device"),
        ])
        .verify([format!(
            "{ALIGNED} type=e5m2,bf16 layouts=rcr,rcc scales=one,each distribution=small_integers"
        )])
        .verify(["m=24 n=40 k=100001 type=f16,f32 distribution=small_integers"])
        .verify(["m=2000 n=2312 k=520 type=f16 layouts=rrr,ccr distribution=small_integers"])
        .verify_pairwise(
            ALIGNED,
            &[tiled, "type=f16|i8 out_type=i8", "alpha=1|-2 beta=3 offset=1 padding=1"],
        )
        .verify_pairwise(
            ODD,
            &["class=single_block|multi_block|cooperative", "layouts=rrr|ccc", "type=f16"],
        )
        .verify_pairwise(ALIGNED, &["class=cooperative|fma", types, layouts])
        .verify_pairwise(ALIGNED, &["class=hopper", &format!("{types}|f32 tf32=no"), layouts])
        .verify([format!(
            "{ALIGNED} class=hopper type=f32,f64 layouts=crr,rcr batch=2 shared=b splits=1,3"
        )])
        // The lines are aligned, but end within a chunk.
        .verify(["m=131 n=67 k=203 padding=5 type=f16,f32,f64 layouts=rcr,crc class=hopper,fma"])
        .verify([format!("{ODD} type=f16 layouts=rcr,crc beta=2 lda=208 ldb=211 ldc=136")])
        .verify(["m=2860 n=2864 k=136 type=f16 distribution=small_integers class=hopper"])
        .verify(["m=256 n=256 k=4097 type=f16", "m=16 n=16 k=8 batch=2^16 type=f16"])
        .verify(["m=3 n=9 k=5000,5001 type=f32,f64 layouts=rcr batch=2 beta=2 class=dots"])
        .verify(["m=2 n=70 k=1004 type=f32,f64,bf16,e4m3 layouts=rcr padding=4 beta=2 class=dots"])
        .verify(["m=3 n=1100,1104 k=520 type=f16,f32 layouts=rrr,rcr class=auto,skinny"])
        .verify_pairwise(
            ODD,
            &[
                "class=auto|hopper|skinny|unaligned",
                "type=f16|i8|f32 tf32=yes",
                "splits=1 layouts=rcr|3 layouts=crc",
                "beta=2 in_place=yes padding=3|0 epilogue=bias_relu",
            ],
        )
        .verify([format!("{ALIGNED} type=f16 beta=1 in_place=yes epilogue=relu,bias_relu")])
}

fn scoreboard(description: Description) -> Description {
    description
        .scoreboard(LARGE, "", 0.97, 1.05)
        .scoreboard(LARGE, "m=8192 n=8192 k=8192", 0.97, 1.05)
        .scoreboard(LARGE, "type=f16", 0.9, 1.05)
        .scoreboard(LARGE, "type=e4m3 layouts=rcr scales=one", 0.9, 1.05)
        .scoreboard(LARGE, "type=i8 layouts=rcr", 0.9, 1.05)
        .scoreboard(LARGE, "type=f32 tf32=yes layouts=rcr", 0.9, 1.05)
        .scoreboard(LARGE, "type=f32,f64", 0.85, 1.0)
        .scoreboard(SMALL, "m=256 n=256 k=256", 0.95, 1.25)
        .scoreboard(SMALL, "m=1024 n=1024 k=1024", 0.95, 1.25)
        .scoreboard(SMALL, "m=1 layouts=rcr", 1.05, 1.5)
        .scoreboard(SMALL, "m=16 n=6144 layouts=rcr", 1.05, 1.5)
        .scoreboard(IRREGULAR, "m=4095 n=4097 k=4099", 3.0, 5.0)
        .against(1246.0)
        .scoreboard(IRREGULAR, "m=35 n=8457 k=2560", 2.0, 3.5)
        .against(73.0)
        .scoreboard(IRREGULAR, "m=4 n=4 k=4 batch=65535 type=f32", 5.0, 12.0)
        .against(125.0)
        .scoreboard(IRREGULAR, "m=16 n=16 k=16 batch=32768 type=f32", 1.5, 2.2)
        .against(85.0)
}
