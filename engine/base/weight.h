/* A large constant of a program, shared by reference count between the program and its graphs.
 *
 * A weight starts out with its bytes. Once it has a stand-in, such as its packed form, it lets go
 * of them, and they exist only while a reader holds them. So it shows no pointer to them.
 *
 * Threads: any thread may retain, release or read a weight. One thread at a time may use the other
 * functions. */
#ifndef TD_BASE_WEIGHT_H
#define TD_BASE_WEIGHT_H

#include "engine/base/blob.h"

/* Another form of a weight, from which its bytes can be restored exactly. It never changes. */
typedef struct td_stand_in {
  bool (*restore)(const struct td_stand_in *stand_in, void *bytes, td_error *err);
  void (*destroy)(struct td_stand_in *stand_in);
} td_stand_in;

typedef struct td_weight td_weight;

/* Takes a reference of its own to bytes, and gives the caller the weight's one reference. */
td_weight *td_weight_create(td_blob *bytes, td_error *err);
td_weight *td_weight_retain(td_weight *weight);
void td_weight_release(td_weight *weight); /* accepts NULL */

size_t td_weight_size(const td_weight *weight);
uint64_t td_weight_id(const td_weight *weight); /* never reused within the process */

/* The bytes, restored if they have gone. The caller gets a reference. */
td_blob *td_weight_read(td_weight *weight, td_error *err);

/* The bytes, borrowed until the weight gets a stand-in, and NULL from then on. */
const void *td_weight_original(const td_weight *weight);

/* Takes over stand_in, and lets go of the original, which the weight must still have. */
void td_weight_replace(td_weight *weight, td_stand_in *stand_in);

#endif
