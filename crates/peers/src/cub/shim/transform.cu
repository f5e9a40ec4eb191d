// Maps in0 to out0. It adds ADDEND; or, with the mask in1, gives zero where that is false
// (MASKED_READ) or writes nothing there (MASKED_WRITE).

#include "common.cuh"

#include <cub/device/device_transform.cuh>

struct Map {
#ifdef ADDEND
  __device__ Out0 operator()(In0 item) const {
    return static_cast<Out0>(static_cast<Value<In0>>(item) + Value<In0>(ADDEND));
  }
#else
  __device__ Out0 operator()(In0 item, In1 holds) const { return holds ? item : Out0{}; }
#endif
};

struct Holds {
  __device__ bool operator()(In0, In1 holds) const { return holds; }
};

// Lets CUB stage items through bulk copies.
template <>
struct cuda::proclaims_copyable_arguments<Map> : cuda::std::true_type {};
template <>
struct cuda::proclaims_copyable_arguments<Holds> : cuda::std::true_type {};

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  if (scratch == nullptr) return cudaSuccess;
#if MASKED_WRITE
  return cub::METHOD(cuda::std::tuple{a.in0, a.in1}, a.out0, Count(a.len), Holds{}, Map{}, a.stream);
#elif MASKED_READ
  return cub::METHOD(cuda::std::tuple{a.in0, a.in1}, a.out0, Count(a.len), Map{}, a.stream);
#else
  return cub::METHOD(a.in0, a.out0, Count(a.len), Map{}, a.stream);
#endif
}
