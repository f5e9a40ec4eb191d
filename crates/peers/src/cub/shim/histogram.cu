// Counts in0 into number 0 bins for each of the first COUNTED of CHANNELS, side by side in out0. The
// bins have the EDGES in1, or else are even from the LEVEL in number 1 to that in number 2.

#include "common.cuh"

#include <cub/device/device_histogram.cuh>

// The type that atomics are declared for.
using Counter = cuda::std::conditional_t<sizeof(Out0) == 4, unsigned, unsigned long long>;

template <class T>
cuda::std::array<T, COUNTED> for_each_channel(T value, long long step = 0) {
  cuda::std::array<T, COUNTED> values;
  for (T& own : values) {
    own = value;
    if constexpr (cuda::std::is_pointer_v<T>) value += step;
  }
  return values;
}

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  const auto counts = for_each_channel(reinterpret_cast<Counter*>(a.out0), a.numbers[0]);
  const auto levels = for_each_channel(int(a.numbers[0] + 1));
  const Count pixels = a.len / CHANNELS;
#if EDGES
  return cub::METHOD<CHANNELS, COUNTED>(
      scratch, bytes, a.in0, counts, levels, for_each_channel(a.in1), pixels, a.stream);
#else
  return cub::METHOD<CHANNELS, COUNTED>(scratch, bytes, a.in0, counts, levels,
                                        for_each_channel(a.item<LEVEL>(1)),
                                        for_each_channel(a.item<LEVEL>(2)), pixels, a.stream);
#endif
}
