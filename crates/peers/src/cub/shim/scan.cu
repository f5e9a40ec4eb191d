// Scans with OPERATOR, from the initial value if INITIAL. Rows are segments if ROWS, and runs of
// computed keys if KEYED. PROMOTED sums narrow integers in int, as CUB's own sum does.

#include "common.cuh"

#if ROWS
#include <cub/device/device_segmented_scan.cuh>
#else
#include <cub/device/device_scan.cuh>
#endif
#if KEYED
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#endif

using Sum = cuda::std::conditional_t<PROMOTED, int, Value<Out>>;

#if INITIAL
#define FOLD OPERATOR<Sum>{}, initial_as<Sum>(a)
#else
#define FOLD OPERATOR<Sum>{}
#endif

struct RowOf {
  using Index = cuda::std::make_unsigned_t<Count>;
  Index row_len;
  __host__ __device__ Index operator()(Index index) const { return index / row_len; }
};

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
#if ROWS
  return cub::DeviceSegmentedScan::METHOD(
      scratch, bytes, a.input, a.output, a.row_offsets, a.row_offsets + 1, a.rows, FOLD, a.stream);
#elif KEYED
  const auto keys = thrust::make_transform_iterator(
      thrust::counting_iterator<RowOf::Index>(0), RowOf{RowOf::Index(a.row_len)});
  return cub::DeviceScan::METHOD(scratch, bytes, keys, a.input, a.output, FOLD, Count(a.len),
                                 cuda::std::equal_to<>{}, a.stream);
#else
  return cub::DeviceScan::METHOD(scratch, bytes, a.input, a.output, FOLD, Count(a.len), a.stream);
#endif
}
