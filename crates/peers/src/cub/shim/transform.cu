// Adds ADDEND to each item.

#include "common.cuh"

#include <cub/device/device_transform.cuh>

struct Add {
  __device__ Out operator()(In item) const {
    return static_cast<Out>(static_cast<Value<In>>(item) + Value<In>(ADDEND));
  }
};

// Lets CUB stage items through bulk copies.
template <>
struct cuda::proclaims_copyable_arguments<Add> : cuda::std::true_type {};

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  if (scratch == nullptr) {
    bytes = 0;
    return cudaSuccess;
  }
  return cub::DeviceTransform::METHOD(a.input, a.output, Count(a.len), Add{}, a.stream);
}
