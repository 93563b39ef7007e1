/* Reads and writes an image's worth of floats as JSON, beside cJSON. */
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/formats/json_tensor.h"
#include "engine/formats/protocol.h"

enum { COUNT = 3 * 224 * 224, ROUNDS = 15 };

static const td_tensor_info input = {"x", .type = {TD_F32, 1, {COUNT}}};
static float values[COUNT];
static td_error err;

static void check(bool ok, const char *what) {
  if (ok)
    return;
  fprintf(stderr, "%s failed: %s\n", what, err.message);
  exit(EXIT_FAILURE);
}

static void read_ours(const td_byte_buffer *body) {
  td_signature signature = {.input_count = 1, .inputs = &input};
  td_message request;
  check(td_request_read((td_body){body->data, body->size, body->size}, &signature, NULL, &request,
                        &err),
        "reading");
  check(memcmp(request.tensors[0].tensor.data, (void *)values, sizeof values) == 0,
        "reading exactly");
  td_message_free(&request);
}

static void read_cjson(const td_byte_buffer *body) {
  cJSON *document = cJSON_ParseWithLength(body->data, body->size);
  check(document != NULL, "cJSON_Parse");
  cJSON_Delete(document);
}

static void write_ours(const td_byte_buffer *unused) {
  (void)unused;
  td_byte_buffer text = {.err = &err};
  td_json_write_tensor(&text, &(td_tensor){input.type, values});
  check(!text.failed, "writing");
  td_byte_buffer_free(&text);
}

static void write_cjson(const td_byte_buffer *unused) {
  (void)unused;
  cJSON *array = cJSON_CreateFloatArray(values, COUNT);
  char *text = cJSON_PrintUnformatted(array);
  check(text != NULL, "cJSON_Print");
  cJSON_free(text);
  cJSON_Delete(array);
}

static int compare_times(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

typedef void contender(const td_byte_buffer *body);

static void compare(const char *title, contender *ours, contender *theirs,
                    const td_byte_buffer *body) {
  double times[2][ROUNDS];
  for (int i = 0; i < 2 * ROUNDS; i++) {
    uint64_t start_ns = td_now_ns();
    (i % 2 ? theirs : ours)(body);
    times[i % 2][i / 2] = (double)(td_now_ns() - start_ns) / 1e6;
  }
  qsort(times[0], ROUNDS, sizeof(double), compare_times);
  qsort(times[1], ROUNDS, sizeof(double), compare_times);
  double our_ms = times[0][ROUNDS / 2];
  double their_ms = times[1][ROUNDS / 2];
  printf("%-36s %5.2f ms; cJSON %6.2f ms; %4.1f times as fast\n", title, our_ms, their_ms,
         their_ms / our_ms);
}

static void compare_reading(const char *title, int digits) {
  td_byte_buffer body = {.err = &err};
  td_byte_buffer_printf(
      &body, "{\"inputs\":[{\"name\":\"x\",\"datatype\":\"FP32\",\"shape\":[%d],\"data\":", COUNT);
  for (size_t i = 0; i < COUNT; i++)
    td_byte_buffer_printf(&body, "%s%.*g", i ? ", " : "[", digits, values[i]);
  td_byte_buffer_text(&body, "]}]}");
  check(!body.failed, "building the request");
  compare(title, read_ours, read_cjson, &body);
  td_byte_buffer_free(&body);
}

int main(void) {
  mallopt(M_MMAP_THRESHOLD, 4 << 20); /* as tensord does */
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  unsigned short seed[3] = {1};
  for (size_t i = 0; i < COUNT; i++) /* normally distributed */
    values[i] = (float)(sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed)));
  printf("%d floats, medians of %d rounds\n", COUNT, ROUNDS);
  compare_reading("read, 9 digits", 9);
  compare_reading("read, 17 digits as Python sends them", 17);
  compare("write", write_ours, write_cjson, NULL);
  return EXIT_SUCCESS;
}
