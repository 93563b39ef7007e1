/* Tensors as rows and columns of text. A complex element takes two columns. */
#ifndef TD_CLIENT_TEXT_TENSOR_H
#define TD_CLIENT_TEXT_TENSOR_H

#include <stdio.h>

#include "engine/formats/file.h"
#include "engine/tensord.h"

/* The rows must stand for leading axes of wanted, and the columns for the others. A single row or
 * column fits any shape. Fails if the text can mean two different tensors. is_table says that the
 * file's name is a table's, such as .csv. Free the tensor whether this succeeds or not. */
TD_NODISCARD bool td_text_tensor_read(td_bytes bytes, bool is_table, const td_type *wanted,
                                      td_tensor *tensor, td_error *err);

/* Whether bytes are text that ends with a line of numbers, which raw elements hardly ever are. */
bool td_looks_like_text_tensor(td_bytes bytes);

/* The last axis gives the columns, but a vector is one column. Numbers read back to the same bits.
 */
void td_text_tensor_write(const td_tensor *tensor, char separator, FILE *out);

typedef struct {
  size_t decimals;
  size_t line_axis; /* a line for each index of this many leading axes */
} td_text_format;

/* Numbers between spaces, with a fixed count of decimals. */
void td_text_tensor_dump(const td_tensor *tensor, td_text_format format, FILE *out);

#endif
