// Scans in0 into out0 with OPERATOR, from the item in number 0 if INITIAL. It starts again at each
// of the number 1 SEGMENTS with the offsets in1, where the KEYS in1 change, or every number 2 items
// if ROWS. PROMOTED sums narrow integers in int, as CUB's own sum does.

#include "common.cuh"

#if SEGMENTS
#include <cub/device/device_segmented_scan.cuh>
#else
#include <cub/device/device_scan.cuh>
#endif
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#if PROMOTED
using Sum = int;
#else
using Sum = Value<Out0>;
#endif

#if INITIAL
#define FOLD OPERATOR<Sum>{}, static_cast<Sum>(a.item<Out0>(0))
#else
#define FOLD OPERATOR<Sum>{}
#endif

struct RowOf {
  using Index = cuda::std::make_unsigned_t<Count>;
  Index row_len;
  __host__ __device__ Index operator()(Index index) const { return index / row_len; }
};

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
#if SEGMENTS
  return cub::METHOD(scratch, bytes, a.in0, a.out0, a.in1, a.in1 + 1, a.numbers[1], FOLD, a.stream);
#elif ROWS || KEYS
#if ROWS
  const auto keys = thrust::make_transform_iterator(
      thrust::counting_iterator<RowOf::Index>(0), RowOf{RowOf::Index(a.numbers[2])});
#else
  const auto keys = a.in1;
#endif
  return cub::METHOD(
      scratch, bytes, keys, a.in0, a.out0, FOLD, Count(a.len), cuda::std::equal_to<>{}, a.stream);
#else
  return cub::METHOD(scratch, bytes, a.in0, a.out0, FOLD, Count(a.len), a.stream);
#endif
}
