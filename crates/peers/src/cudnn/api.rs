//! What we use of cudnn_graph.h, as cuDNN 9 has it.

use crate::library::{Handle, functions};
use std::ffi::{c_int, c_void};
use warpsmith_runtime::ElementType;

functions!(Api {
    cudnnGetVersion() -> usize;
    cudnnCreate(*mut Handle) -> c_int;
    cudnnDestroy(Handle) -> c_int;
    cudnnSetStream(Handle, Handle) -> c_int;
    cudnnBackendCreateDescriptor(c_int, *mut Handle) -> c_int;
    cudnnBackendDestroyDescriptor(Handle) -> c_int;
    cudnnBackendFinalize(Handle) -> c_int;
    cudnnBackendSetAttribute(Handle, c_int, c_int, i64, *const c_void) -> c_int;
    cudnnBackendGetAttribute(Handle, c_int, c_int, i64, *mut i64, *mut c_void) -> c_int;
    cudnnBackendExecute(Handle, Handle, Handle) -> c_int;
});

/// `cudnnBackendAttributeType_t`.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Handle = 0,
    DataType = 1,
    Integer = 3,
    Float = 4,
    Double = 5,
    Pointer = 6,
    ConvolutionMode = 7,
    HeuristicMode = 8,
    NumericalNote = 11,
    Descriptor = 15,
}

/// An attribute's name, and its kind.
pub(super) type Attribute = (c_int, Kind);

// Each kind of descriptor, and then its attributes.
pub(super) const TENSOR: c_int = 17;
pub(super) const ALIGNMENT: Attribute = (900, Kind::Integer);
pub(super) const ITEM_TYPE: Attribute = (901, Kind::DataType);
pub(super) const SIDES: Attribute = (902, Kind::Integer);
pub(super) const STRIDES: Attribute = (903, Kind::Integer);
pub(super) const NAME: Attribute = (906, Kind::Integer);

pub(super) const CONVOLUTION: c_int = 1;
pub(super) const SUM_TYPE: Attribute = (100, Kind::DataType);
pub(super) const CORRELATES: Attribute = (101, Kind::ConvolutionMode);
pub(super) const DILATIONS: Attribute = (102, Kind::Integer);
pub(super) const FILTER_STRIDES: Attribute = (103, Kind::Integer);
pub(super) const PADDING_AFTER: Attribute = (104, Kind::Integer);
pub(super) const PADDING_BEFORE: Attribute = (105, Kind::Integer);
pub(super) const DIRECTIONS: Attribute = (106, Kind::Integer);

/// For each pass, its descriptor and first attribute. They are alpha, beta, the convolution, w, x and y.
pub(super) const OPERATIONS: [(c_int, c_int); 3] = [(10, 700), (12, 706), (11, 712)];

pub(super) const GRAPH: c_int = 15;
pub(super) const GRAPH_HANDLE: Attribute = (800, Kind::Handle);
pub(super) const GRAPH_OPERATIONS: Attribute = (801, Kind::Descriptor);

pub(super) const HEURISTIC: c_int = 4;
pub(super) const HEURISTIC_MODE: Attribute = (200, Kind::HeuristicMode);
pub(super) const HEURISTIC_GRAPH: Attribute = (201, Kind::Descriptor);
pub(super) const HEURISTIC_RESULTS: Attribute = (202, Kind::Descriptor);

pub(super) const CONFIG: c_int = 3;
pub(super) const CONFIG_ENGINE: Attribute = (300, Kind::Descriptor);

pub(super) const ENGINE: c_int = 2;
pub(super) const NOTES: Attribute = (1303, Kind::NumericalNote);

pub(super) const PLAN: c_int = 5;
pub(super) const PLAN_HANDLE: Attribute = (400, Kind::Handle);
pub(super) const PLAN_CONFIG: Attribute = (401, Kind::Descriptor);
pub(super) const WORKSPACE_BYTES: Attribute = (402, Kind::Integer);

pub(super) const ARGUMENTS: c_int = 16;
pub(super) const NAMES: Attribute = (1000, Kind::Integer);
pub(super) const POINTERS: Attribute = (1001, Kind::Pointer);
pub(super) const WORKSPACE: Attribute = (1003, Kind::Pointer);

pub(super) const MODE_B: c_int = 1;
pub(super) const MODE_FALLBACK: c_int = 2;
pub(super) const MODE_A: c_int = 3;

pub(super) const USES_TENSOR_CORES: c_int = 0;
pub(super) const NARROWS_INPUTS: c_int = 1;
pub(super) const NARROWS_SUMS: c_int = 2;

/// `cudnnDataType_t`.
pub(super) fn data_type(element: ElementType) -> c_int {
    match element {
        ElementType::F32 => 0,
        ElementType::F64 => 1,
        ElementType::F16 => 2,
        ElementType::I8 => 3,
        ElementType::I32 => 4,
        ElementType::BF16 => 9,
        ElementType::E4M3 => 12,
        ElementType::E5M2 => 13,
        _ => -1,
    }
}

impl Kind {
    /// Of a value, in bytes.
    pub fn size(self) -> usize {
        use Kind::*;
        if matches!(self, Handle | Integer | Double | Pointer | Descriptor) { 8 } else { 4 }
    }
}
