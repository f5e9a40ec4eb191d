// What the NVSHMEM shim and mod.rs share. Each function returns null, or what went wrong.

#include <cuda_runtime.h>

#include <cstdint>

// Field for field the `Puts` of mod.rs.
struct Puts {
  uint64_t bytes;
  uint32_t slots;
  uint32_t iterations;
  uint32_t blocks;
  uint32_t threads;
  uint32_t group;
  bool signals;
  bool waits_for_each;
};
static_assert(sizeof(Puts) == 32);

#define EXPORT extern "C" __attribute__((visibility("default"))) const char*

// Starts NVSHMEM with one PE, and allocates two arrays of that size.
EXPORT warpsmith_start(int device, size_t bytes, char** source, char** target);
EXPORT warpsmith_put(int device, cudaStream_t stream, const Puts* puts);
EXPORT warpsmith_stop(int device);
