// Looks the number 0 needles in1 up in the sorted in0, and writes the answers to out0. CONTAINS has
// no call of its own in CUB.

#include "common.cuh"

#if CONTAINS
#include <cub/device/device_transform.cuh>
#include <cub/thread/thread_search.cuh>

struct Contains {
  const In0* haystack;
  Count len;
  __device__ Out0 operator()(In1 needle) const {
    const Count place = cub::LowerBound(haystack, len, needle);
    return place < len && !(needle < haystack[place]);
  }
};

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  if (scratch == nullptr) return cudaSuccess;
  return cub::METHOD(a.in1, a.out0, a.numbers[0], Contains{a.in0, Count(a.len)}, a.stream);
}

#else
#include <cub/device/device_find.cuh>

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  return cub::METHOD(scratch, bytes, a.in0, Count(a.len), a.in1, Count(a.numbers[0]), a.out0,
                     cuda::std::less<>{}, a.stream);
}
#endif
