// Merges the sorted keys in0 with the number 0 sorted keys in1 into out0; if PAIRS, with the values
// in2 and in3 into out1. If SORTS, sorts the keys in0 stably instead, and the values in1.

#include "common.cuh"

#if SORTS
#include <cub/device/device_merge_sort.cuh>
#else
#include <cub/device/device_merge.cuh>
#endif

#if DESCENDING
using Order = cuda::std::greater<>;
#else
using Order = cuda::std::less<>;
#endif

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
#if SORTS && PAIRS
  return cub::METHOD(scratch, bytes, a.in0, a.in1, a.out0, a.out1, Count(a.len), Order{}, a.stream);
#elif SORTS
  return cub::METHOD(scratch, bytes, a.in0, a.out0, Count(a.len), Order{}, a.stream);
#elif PAIRS
  return cub::METHOD(scratch, bytes, a.in0, a.in2, a.len - a.numbers[0], a.in1, a.in3, a.numbers[0],
                     a.out0, a.out1, Order{}, a.stream);
#else
  return cub::METHOD(scratch, bytes, a.in0, a.len - a.numbers[0], a.in1, a.numbers[0], a.out0,
                     Order{}, a.stream);
#endif
}
