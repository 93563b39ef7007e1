/* One task of an indirect product, which gemm.c runs and gemm_results.c finishes. It belongs to the
 * thread that runs it. */
#ifndef TD_RUNTIME_STEPS_GEMM_TASK_H
#define TD_RUNTIME_STEPS_GEMM_TASK_H

#include "engine/runtime/steps/gemm.h"

typedef struct {
  const td_gemm *gemm;
  const td_frame *frame;
  size_t item, first_row, rows; /* rows are counted on from one request into the next */
  size_t request;               /* the only one, if requests do not share bands */
  size_t first_column, end_column;
  size_t first_channel; /* where the item's columns start in a row of out */
  size_t first_result;  /* the offset in out of the band's first row, for this item */
  const char *packed;
  char *scratch;
} td_gemm_task;

/* A band may run on into other images and requests, so its rows' scales are first listed. */
void td_list_row_scales(const td_gemm_task *task);

/* For the next block of the panel that starts at a column. It tells the call where its sums go,
 * carries them if that is due, and gives the last block its epilogue. */
void td_prepare_results(const td_gemm_task *task, size_t column, size_t blocks_done, bool is_last,
                        td_panel_call *panel);

/* Runs the product's map on the sums that the last call has made. */
void td_run_epilogue_program(const td_gemm_task *task, size_t column, const td_panel_call *panel);

#endif
