//! What we use of cublasLt.h, as CUDA 12 and 13 have it.

use crate::library::{Handle, functions};
use std::ffi::{c_int, c_void};
use warpsmith_runtime::ElementType;

type Bytes = *const c_void;

functions!(Api {
    cublasLtGetVersion() -> usize;
    cublasLtCreate(*mut Handle) -> c_int;
    cublasLtDestroy(Handle) -> c_int;
    cublasLtMatmulDescCreate(*mut Handle, c_int, c_int) -> c_int;
    cublasLtMatmulDescDestroy(Handle) -> c_int;
    cublasLtMatmulDescSetAttribute(Handle, c_int, Bytes, usize) -> c_int;
    cublasLtMatrixLayoutCreate(*mut Handle, c_int, u64, u64, i64) -> c_int;
    cublasLtMatrixLayoutDestroy(Handle) -> c_int;
    cublasLtMatrixLayoutSetAttribute(Handle, c_int, Bytes, usize) -> c_int;
    cublasLtMatmulPreferenceCreate(*mut Handle) -> c_int;
    cublasLtMatmulPreferenceDestroy(Handle) -> c_int;
    cublasLtMatmulPreferenceSetAttribute(Handle, c_int, Bytes, usize) -> c_int;
    cublasLtMatmulAlgoGetHeuristic(Handle, Handle, Handle, Handle, Handle, Handle, Handle, c_int, *mut Heuristic, *mut c_int) -> c_int;
    cublasLtMatmul(Handle, Handle, Bytes, u64, Handle, u64, Handle, Bytes, u64, Handle, u64, Handle, *const [u64; 8], u64, usize, Handle) -> c_int;
});

/// `cublasLtMatmulHeuristicResult_t`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct Heuristic {
    pub algorithm: [u64; 8],
    pub workspace_bytes: usize,
    rest: [c_int; 6],
}

/// Attributes of a product, for A and then B;
pub(super) const TRANSPOSES: [c_int; 2] = [3, 4];
pub(super) const SCALES: [c_int; 2] = [17, 18];
pub(super) const SCALE_MODES: [c_int; 2] = [31, 32];
pub(super) const EPILOGUE: c_int = 7;
pub(super) const BIAS: c_int = 8;
/// of a layout;
pub(super) const BATCH_COUNT: c_int = 5;
pub(super) const BATCH_STRIDE: c_int = 6;
/// and of a preference, with the alignments of A, B, C and D.
pub(super) const MOST_WORKSPACE: c_int = 1;
pub(super) const REDUCTIONS: c_int = 3;
pub(super) const ALIGNMENTS: [c_int; 4] = [5, 6, 7, 8];

pub(super) const SCALE_FOR_EACH: u32 = 3;
pub(super) const EPILOGUE_RELU: u32 = 2;
pub(super) const EPILOGUE_BIAS: u32 = 4;
pub(super) const REDUCES_IN_SUM_TYPE: u32 = 2;

/// `cudaDataType_t`.
pub(super) fn data_type(element: ElementType) -> c_int {
    match element {
        ElementType::F32 => 0,
        ElementType::F64 => 1,
        ElementType::F16 => 2,
        ElementType::I8 => 3,
        ElementType::I32 => 10,
        ElementType::BF16 => 14,
        ElementType::E4M3 => 28,
        ElementType::E5M2 => 29,
        _ => -1,
    }
}

/// `cublasComputeType_t`.
pub(super) fn compute_type(sum: ElementType, allows_tf32: bool) -> c_int {
    match sum {
        ElementType::F64 => 70,
        ElementType::I32 => 72,
        _ if allows_tf32 => 77,
        _ => 68,
    }
}
