/* Tables of the file formats and dialects that users mistake for ours, with advice for each. */
#include "engine/dialects/foreign.h"

#include <string.h>

#include "engine/base/error.h"
#include "engine/mlir/bytecode/bytecode.h"

#define FROM_PYTORCH                                                             \
  "export the model as StableHLO with torchax (see docs/exporting.md), or with " \
  "torch-mlir and output_type=\"linalg-on-tensors\""
#define FROM_FRAMEWORK \
  "export the original model from JAX or PyTorch as StableHLO (see docs/exporting.md)"
#define WEIGHTS_ALONE "which holds data but no program; " FROM_FRAMEWORK
#define FROM_HBDK "print the model as it was exported, before hbdk4's convert() (see docs/hbir.md)"

/* In a pattern, '?' is any byte. */
#define MARK(pattern, description) \
  { pattern, sizeof(pattern) - 1, description }

static const struct {
  const char *pattern;
  size_t size;
  const char *description;
} files[] = {
    MARK("\x08?\x12", "an ONNX model; " FROM_FRAMEWORK),
    MARK("\x08?\x3a", "an ONNX model; " FROM_FRAMEWORK),
    MARK("\x08?\x1a", "an ONNX model; " FROM_FRAMEWORK),
    MARK("\x08?\x22", "an ONNX model; " FROM_FRAMEWORK),
    MARK("\x08?\x28", "an ONNX model; " FROM_FRAMEWORK),
    MARK("PK\x03\x04", "a zip archive, such as a PyTorch .pt, .pth or .pt2 file; " FROM_PYTORCH),
    MARK("\x80\x02", "a Python pickle, such as a PyTorch checkpoint; " FROM_PYTORCH),
    MARK("\x80\x03", "a Python pickle, such as a PyTorch checkpoint; " FROM_PYTORCH),
    MARK("\x80\x04", "a Python pickle, such as a PyTorch checkpoint; " FROM_PYTORCH),
    MARK("\x80\x05", "a Python pickle, such as a PyTorch checkpoint; " FROM_PYTORCH),
    MARK("????TFL3", "a TensorFlow Lite model; " FROM_FRAMEWORK),
    MARK("\x89HDF", "an HDF5 file, such as a Keras model; " FROM_FRAMEWORK),
    MARK("GGUF", "a GGUF file, " WEIGHTS_ALONE),
    MARK("????\0\0\0\0{", "a safetensors file, " WEIGHTS_ALONE),
    MARK("\x93NUMPY", "a NumPy array, " WEIGHTS_ALONE),
    MARK("HloModule", "XLA's HLO text; print StableHLO instead, with jax.export or "
                      "lower().as_text()"),
    MARK("\x1f\x8b", "compressed with gzip; unpack it first"),
    MARK("\xff\xfe", "UTF-16 text; save it as UTF-8"),
    MARK("\xfe\xff", "UTF-16 text; save it as UTF-8"),
    MARK("version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"),
    MARK("<!DOCTYPE", "a web page; download the raw file instead"),
    MARK("<!doctype", "a web page; download the raw file instead"),
};

static const struct {
  const char *prefix, *advice;
} dialects[] = {
    {"torch.", "this is torch-mlir's torch dialect; " FROM_PYTORCH},
    {"vhlo<",
     "it is of a StableHLO newer than tensord knows; export it for an older target version"},
    {"vhlo.", "VHLO is read only as bytecode; load the portable artifact itself"},
    {"onnx.", "this is ONNX in MLIR; " FROM_FRAMEWORK},
    {"tosa.", "this is TOSA; " FROM_FRAMEWORK},
    {"tf.", "this is TensorFlow's own dialect; convert the model to StableHLO"},
    {"tfl.", "this is TensorFlow Lite's dialect; " FROM_FRAMEWORK},
    {"memref", "this program works on buffers; print it while it is still on tensors, before "
               "bufferization"},
    {"ml_program.global_store", "no state is kept between requests; export the model in eval mode, "
                                "with any random numbers as inputs"},
    {"b30", "this model has been converted for the chip; " FROM_HBDK},
    {"hbtl.", "this model has been converted for the chip; " FROM_HBDK},
};

static bool matches(const char *bytes, const char *pattern, size_t size) {
  for (size_t i = 0; i < size; i++)
    if (pattern[i] != '?' && pattern[i] != bytes[i])
      return false;
  return true;
}

void td_explain_foreign_file(const char *name, const void *bytes, size_t size, td_error *err) {
  const char *extension = name ? strrchr(name, '.') : NULL;
  if (extension && strcasecmp(extension, ".hbm") == 0) /* whose first bytes are not documented */
    td_fail(err, TD_UNSUPPORTED,
            "this is not MLIR but a model compiled for a Horizon chip; " FROM_HBDK);
  for (size_t i = 0; i < TD_COUNT_OF(files); i++) {
    if (size >= files[i].size && matches(bytes, files[i].pattern, files[i].size)) {
      td_fail(err, TD_UNSUPPORTED, "this is not MLIR but %s", files[i].description);
      return;
    }
  }
}

static void add_advice(td_error *err, const char *advice) {
  td_error_append(err, ": %s", advice);
}

void td_explain_foreign_name(const char *name, td_error *err) {
  name += name[0] == '!';
  for (size_t i = 0; i < TD_COUNT_OF(dialects); i++) {
    if (strncmp(name, dialects[i].prefix, strlen(dialects[i].prefix)) == 0) {
      add_advice(err, dialects[i].advice);
      return;
    }
  }
  if (strstr(name, TD_UNKNOWN_ENCODING))
    add_advice(err, TD_PRINT_TEXT_ADVICE);
}

void td_explain_foreign_op(const td_op *op, td_error *err) {
  if (op->refusal)
    add_advice(err, op->refusal);
  else
    td_explain_foreign_name(op->name, err);
}
