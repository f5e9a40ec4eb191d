// Finds the index of the least or greatest item; of each row if ROWS.

#include "common.cuh"

#if ROWS
#include <cub/device/device_segmented_reduce.cuh>
#include <thrust/iterator/tabulate_output_iterator.h>

struct KeepIndex {
  Out* indices;
  __device__ void operator()(long long row, cuda::std::pair<int, In> found) const {
    indices[row] = found.first;
  }
};

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  const auto indices = thrust::make_tabulate_output_iterator(KeepIndex{a.output});
  return cub::DeviceSegmentedReduce::METHOD(
      scratch, bytes, a.input, indices, a.rows, int(a.row_len), a.stream);
}
#else
#include <cub/device/device_reduce.cuh>

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  In* extreme = static_cast<In*>(a.second_output);
  return cub::DeviceReduce::METHOD(scratch, bytes, a.input, extreme, a.output, a.len, a.stream);
}
#endif
