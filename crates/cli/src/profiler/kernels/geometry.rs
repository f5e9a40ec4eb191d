//! A config in upstream's terms, and the config for such terms.

use super::Operands;
use warpsmith::ElementType;
use warpsmith::tuning::{Choice, Settings};

/// Upstream's greatest compute capability for a kernel that has none.
const NO_LIMIT: u64 = 1024;

/// How a kernel multiplies. One without a tiled main loop has zeros for its sizes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Geometry {
    pub has_cores: bool,
    pub is_hopper: bool,
    pub tile: [u64; 3],
    pub cluster: [u64; 2],
    pub stages: u64,
    pub instruction: [u64; 3],
    warps: [u64; 2],
    least_capability: u64,
}

fn field(config: &Settings, name: &str) -> Option<u64> {
    config.get(name)?.as_u64()
}

fn pair(config: &Settings, stem: &str) -> Option<[u64; 2]> {
    Some([field(config, &format!("{stem}_m"))?, field(config, &format!("{stem}_n"))?])
}

/// The rows, columns and ks that a warp or warpgroup multiplies at least.
fn block(choice: &Choice) -> [u64; 3] {
    let first = if choice.kernel == "conv_stem" { 3 } else { 4 };
    [0, 1, 2].map(|side| choice.problem.shape[first + side].into())
}

impl Geometry {
    /// The lookup of the kernel that multiplies, and not of one that copies for it.
    pub fn main_choice(choices: Vec<Choice>) -> Option<Choice> {
        choices.into_iter().find(|choice| Self::of(choice, &choice.config, None).tile[0] != 0)
    }

    /// Of the kernel of `choice` with `config`, on a device of that compute capability.
    pub fn of(choice: &Choice, config: &Settings, capability: Option<u32>) -> Self {
        let is_hopper = choice.kernel.starts_with("gemm_hopper");
        let has_cores = !["gemm_fma", "gemm_hopper_f32"].contains(&choice.kernel);
        let plain = Self::sketch(has_cores, is_hopper, choice.problem.element, capability);
        let (depth, block) = (plain.instruction[2], block(choice));
        let of_groups = || {
            let ([rows, columns], stages) = (pair(config, "tile")?, field(config, "stages")?);
            let warps = [4 * if rows == 256 { 2 } else { rows / block[0] }, 1];
            let (tile, instruction) = ([rows, columns, block[2]], [block[0], columns, depth]);
            Some(Self {
                tile,
                cluster: pair(config, "cluster")?,
                stages,
                instruction,
                warps,
                ..plain
            })
        };
        let of_warps = || {
            let (warps, blocks) = (pair(config, "warps")?, pair(config, "blocks")?);
            let [rows, columns] = [0, 1].map(|side| warps[side] * blocks[side] * block[side]);
            let are_fragments = has_cores && plain.least_capability == 0;
            let instruction = if are_fragments { block } else { plain.instruction };
            let (tile, stages) = match field(config, "lines_per_warp") {
                // A stem stages all ks of its lines at once.
                Some(lines) => ([lines * rows, columns, block[2]], 1),
                None => ([rows, columns, field(config, "depth")?], if is_hopper { 4 } else { 2 }),
            };
            Some(Self { tile, stages, instruction, warps, ..plain })
        };
        of_groups().or_else(of_warps).unwrap_or_default()
    }

    /// What the kernels of a class have in common, with a tile of one item.
    fn sketch(has_cores: bool, is_hopper: bool, factor: ElementType, have: Option<u32>) -> Self {
        let instruction = match factor {
            _ if !has_cores => [1; 3],
            ElementType::F64 if have < Some(90) => [8, 8, 4],
            _ => [16, 8, 32 / factor.size().min(4) as u64],
        };
        let least_capability = match factor {
            _ if is_hopper => 90,
            _ if !has_cores || have < Some(80) => 0,
            ElementType::E4M3 | ElementType::E5M2 => 89,
            _ => 80,
        };
        let (tile, cluster, stages, warps) = ([1; 3], [1; 2], 2, [1; 2]);
        Self { has_cores, is_hopper, tile, cluster, stages, instruction, warps, least_capability }
    }

    /// The classes that may take these operands, the fastest first, each with a sketch of its kernels.
    pub fn classes(operands: &Operands, have: Option<u32>) -> Vec<(&'static str, Self)> {
        let factor = operands.tensors[0].element();
        let may_use_cores = operands.is_tf32 || factor != ElementType::F32;
        let classes = [
            ("hopper", have == Some(90), may_use_cores),
            ("cooperative", may_use_cores, true),
            ("fma", !operands.is_tf32, false),
        ];
        let sketch =
            |(class, _, cores)| (class, Self::sketch(cores, class == "hopper", factor, have));
        classes.into_iter().filter(|&(_, exists, _)| exists).map(sketch).collect()
    }

    pub fn op_class(&self) -> &'static str {
        if self.has_cores { "tensorop" } else { "simt" }
    }

    pub fn capabilities(&self) -> std::ops::RangeInclusive<u64> {
        self.least_capability..=if self.is_hopper { self.least_capability } else { NO_LIMIT }
    }

    /// The values of the counts that describe it.
    pub fn columns(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        let one = u64::from(self.tile[0] != 0);
        let rows = [
            (["cta_m", "cta_n", "cta_k"], self.tile),
            (["cluster_m", "cluster_n", "cluster_k"], [self.cluster[0], self.cluster[1], one]),
            (["warps_m", "warps_n", "warps_k"], [self.warps[0], self.warps[1], one]),
            (["inst_m", "inst_n", "inst_k"], self.instruction),
            (
                ["stages", "min_cc", "max_cc"],
                [self.stages, self.least_capability, *self.capabilities().end()],
            ),
        ];
        rows.into_iter().flat_map(|(names, values)| names.into_iter().zip(values))
    }
}

/// Legal configs like that of `choice`, but with the values that `wish` has for upstream's arguments.
pub fn reshaped(choice: &Choice, wish: impl Fn(&str) -> Option<u64>) -> Vec<Settings> {
    let own = Geometry::of(choice, &choice.config, None);
    if own.columns().all(|(name, value)| wish(name).is_none_or(|wished| wished == value)) {
        return Vec::new();
    }
    let or_own = |name, own| wish(name).unwrap_or(own);
    let [rows, columns] = [or_own("cta_m", own.tile[0]), or_own("cta_n", own.tile[1])];
    let with = |fields: &[(&str, u64)]| {
        let mut config = choice.config.clone();
        config.extend(fields.iter().map(|&(name, value)| (name.to_owned(), value.into())));
        choice.check(&config).is_ok().then_some(config)
    };
    if choice.config.contains_key("tile_m") {
        // Room for results comes first, and then as many stages as fit.
        let rooms = [32, 24, 16, 0].into_iter();
        let mut rooms = rooms.flat_map(|kib| (2..=16).rev().map(move |stages| (kib, stages)));
        return Vec::from_iter(rooms.find_map(|(kib, stages)| {
            with(&[
                ("tile_m", rows),
                ("tile_n", columns),
                ("cluster_m", or_own("cluster_m", 1)),
                ("cluster_n", or_own("cluster_n", 1)),
                ("stages", or_own("stages", stages)),
                ("store_kib", kib),
            ])
        }));
    }
    if !choice.config.contains_key("depth") {
        return Vec::new();
    }
    let warps = [own.warps, [4, 2], [2, 4], [2, 2], [4, 1], [1, 4], [2, 1], [1, 2], [1, 1]];
    let warps = warps.map(|[down, across]| [or_own("warps_m", down), or_own("warps_n", across)]);
    let configs = warps.into_iter().filter_map(|[down, across]| {
        with(&[
            ("warps_m", down),
            ("warps_n", across),
            ("blocks_m", rows.checked_div(down * block(choice)[0])?),
            ("blocks_n", columns.checked_div(across * block(choice)[1])?),
            ("depth", or_own("cta_k", own.tile[2])),
            ("blocks_per_multiprocessor", 1),
        ])
    });
    // The fewer sums a warp holds, the less it spills.
    let mut configs = Vec::from_iter(configs);
    configs.sort_by_key(|config| pair(config, "blocks").map(|[down, across]| down * across));
    configs
}
