// Two float32 loops that NumPy is several times too slow for. The compiler vectorises them.
#include "internal.h"

#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12
#define FOR_EACH_PROCESSOR __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define FOR_EACH_PROCESSOR
#endif

typedef union Bits {
  float value;
  int32_t bits;
} Bits;

static inline float power_of_two(int32_t exponent) {
  return (Bits){.bits = (exponent + 127) * (1 << 23)}.value;
}

// exp(x) = 2^n exp(r), where r is so small that its Taylor series is soon within an ulp.
FOR_EACH_PROCESSOR static void exp_of_each(const float* values, float* results, size_t count) {
  const float rounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the low bits.
#pragma omp simd
  for (size_t i = 0; i < count; i++) {
    float x = values[i];
    x = x > 89 ? 89 : x;  // These still overflow and underflow, and a NaN stays.
    x = x < -104 ? -104 : x;
    Bits rounded = {x * 1.44269504f + rounder};
    float n = rounded.value - rounder;
    float r = x - n * 0.693359375f + n * 2.12194440e-4f;  // ln 2, in two parts.
    float square = r * r;
    float high = 1.f / 24 + r * (1.f / 120) + square * (1.f / 720 + r * (1.f / 5040));
    float power = 1 + (r + square * (0.5f + r * (1.f / 6) + square * high));
    int32_t exponent = (rounded.bits & 0x1ff) - (rounded.bits & 0x100) * 2;
    results[i] = power * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
  }
}

void tfe_exp(const float* values, float* results, size_t count) {
  exp_of_each(values, results, count);
}

static int64_t position(const Slide* axis, int64_t window, int64_t tap) {
  return window * axis->stride + tap * axis->dilation - axis->before;
}

// Adds what one row of the image gives, under one row of the filter, to one row of the result.
FOR_EACH_PROCESSOR static void add_row(const float* pixels, const float* weights, float* sums,
                                       Slide axis, int64_t channels) {
  for (int64_t window = 0; window < axis.windows; window++, sums += channels) {
    for (int64_t tap = 0; tap < axis.taps; tap++) {
      int64_t column = position(&axis, window, tap);
      if (column < 0 || column >= axis.size) continue;
      const float *x = pixels + column * channels, *w = weights + tap * channels;
      // Three taps at once where they fit, which saves most of the stores.
      if (tap + 2 < axis.taps && column + 2 * axis.dilation < axis.size) {
        int64_t step = axis.dilation * channels;
#pragma omp simd
        for (int64_t c = 0; c < channels; c++)
          sums[c] +=
              x[c] * w[c] + x[c + step] * w[c + channels] + x[c + 2 * step] * w[c + 2 * channels];
        tap += 2;
      } else {
#pragma omp simd
        for (int64_t c = 0; c < channels; c++) sums[c] += x[c] * w[c];
      }
    }
  }
}

void tfe_depthwise(const float* images, const float* filter, float* results, const Slide* axes,
                   int64_t channels, int64_t first_row, int64_t end_row) {
  Slide down = axes[0], across = axes[1];
  for (int64_t row = first_row; row < end_row; row++) {
    float* sums = results + row * across.windows * channels;
    memset(sums, 0, (size_t)(across.windows * channels) * sizeof *sums);
    for (int64_t tap = 0; tap < down.taps; tap++) {
      int64_t y = position(&down, row % down.windows, tap);
      if (y < 0 || y >= down.size) continue;
      const float* pixels = images + (row / down.windows * down.size + y) * across.size * channels;
      add_row(pixels, filter + tap * across.taps * channels, sums, across, channels);
    }
  }
}
