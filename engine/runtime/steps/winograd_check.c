/* Finding the squares in which Winograd's method would show.
 *
 * The transforms mix all the pixels of a square. What lies outside a result's window cancels, but
 * only to within its own rounding error, and a NaN or an infinity never does. So the method serves
 * only where the pixels are of like size.
 */
#include <math.h>

#include "engine/runtime/steps/winograd.h"

/* A square's largest pixel may be WINDOW_RATIO times the largest of any one window, and PIXEL_RATIO
 * times any other pixel. The second limit is for features whose weights are zero at some taps:
 * their sums may not include the largest pixel of the window. */
static const float WINDOW_RATIO = 16, PIXEL_RATIO = 1024;

/* Between these, the transforms neither overflow nor lose digits to underflow. */
static const float SMALLEST = 0x1p-60F, LARGEST = 0x1p40F;

static float larger(float a, float b) {
  return a > b ? a : b;
}

static float largest_in_window(const td_winograd *winograd, const float *corner) {
  size_t side = winograd->size + 2;
  float largest = 0;
  for (size_t y = 0; y < 3; y++) {
    const float *line = corner + y * side, *mask = winograd->tap_mask + y * 3;
    largest =
        larger(largest, larger(larger(line[0] * mask[0], line[1] * mask[1]), line[2] * mask[2]));
  }
  return largest;
}

/* A window of zeros is no reason to go direct, since its sums are known. Sparse images have many.
 */
static td_square_check check_windows(const td_winograd *winograd, const float *magnitudes,
                                     float largest) {
  size_t size = winograd->size;
  td_square_check check = {0};
  for (size_t y = 0; y < size; y++)
    for (size_t x = 0; x < size; x++) {
      float own = largest_in_window(winograd, magnitudes + y * (size + 2) + x);
      check.zero_sums |= (unsigned)(own == 0) << (y * size + x);
      check.is_direct |= own != 0 && own * WINDOW_RATIO < largest;
    }
  return check;
}

td_square_check td_check_square(const td_winograd *winograd, const float *const *pixels) {
  float magnitudes[TD_MOST_POINTS];
  winograd->kernels->measure_pixels(pixels, winograd->points, winograd->channel_scales,
                                    winograd->channels, magnitudes);
  float largest = 0;
  for (size_t i = 0; i < winograd->points; i++) {
    if (isnan(magnitudes[i]) || magnitudes[i] > LARGEST)
      return (td_square_check){.is_direct = true};
    largest = larger(largest, magnitudes[i]);
  }
  float floor = larger(largest / PIXEL_RATIO, SMALLEST);
  for (size_t i = 0; i < winograd->points; i++)
    if (magnitudes[i] != 0 && magnitudes[i] < floor)
      return (td_square_check){.is_direct = true};
  return check_windows(winograd, magnitudes, largest);
}
