// Makes number 0 copies from in0 to out0, with the sources in1, the targets in2 and the lengths in3.

#include "common.cuh"

#include <cub/device/device_memcpy.cuh>
#include <thrust/iterator/transform_iterator.h>

template <class T>
struct Address {
  T* base;
  __host__ __device__ T* operator()(In1 offset) const { return base + offset; }
};

struct Bytes {
  __host__ __device__ In3 operator()(In3 items) const { return items * In3(sizeof(In0)); }
};

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  return cub::METHOD(scratch, bytes,
                     thrust::make_transform_iterator(a.in1, Address<const In0>{a.in0}),
                     thrust::make_transform_iterator(a.in2, Address<Out0>{a.out0}),
                     thrust::make_transform_iterator(a.in3, Bytes{}), a.numbers[0], a.stream);
}
