// Writes each item of in0 less its neighbour to out0. With IN_PLACE, out0 holds the items.

#include "common.cuh"

#include <cub/device/device_adjacent_difference.cuh>

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
#if IN_PLACE
  return cub::METHOD(scratch, bytes, a.out0, Count(a.len), cuda::std::minus<>{}, a.stream);
#else
  return cub::METHOD(scratch, bytes, a.in0, a.out0, Count(a.len), cuda::std::minus<>{}, a.stream);
#endif
}
