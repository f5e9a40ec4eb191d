// Writes each item of in0 less its neighbour to out0.

#include "common.cuh"

#include <cub/device/device_adjacent_difference.cuh>

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  return cub::METHOD(scratch, bytes, a.in0, a.out0, Count(a.len), cuda::std::minus<>{}, a.stream);
}
