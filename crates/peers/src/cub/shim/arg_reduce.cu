// The index of in0's least or greatest item goes to out0, and the item to out1. With ROWS or
// SEGMENTS, as in reduce.cu, there are only indices.

#include "common.cuh"

#if ROWS || SEGMENTS
#include <cub/device/device_segmented_reduce.cuh>
#include <thrust/iterator/tabulate_output_iterator.h>

struct KeepIndex {
  Out0* indices;
#if ROWS
  __device__ void operator()(long long row, cuda::std::pair<int, In0> found) const {
    indices[row] = found.first;
  }
#else
  // CUB gives an empty segment the index 1.
  const In1* offsets;
  __device__ void operator()(long long segment, cub::KeyValuePair<int, In0> found) const {
    indices[segment] = offsets[segment] == offsets[segment + 1] ? 0 : found.key;
  }
#endif
};

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
#if ROWS
  const auto indices = thrust::make_tabulate_output_iterator(KeepIndex{a.out0});
  return cub::METHOD(scratch, bytes, a.in0, indices, a.numbers[1], int(a.numbers[2]), a.stream);
#else
  const auto indices = thrust::make_tabulate_output_iterator(KeepIndex{a.out0, a.in1});
  return cub::METHOD(scratch, bytes, a.in0, indices, a.numbers[1], a.in1, a.in1 + 1, a.stream);
#endif
}

#else
#include <cub/device/device_reduce.cuh>

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  return cub::METHOD(scratch, bytes, a.in0, a.out1, a.out0, a.len, a.stream);
}
#endif
