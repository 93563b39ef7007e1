/* Running a thin product. A task makes one block of the results. Where the sums are long and the
 * blocks few, the terms are cut into parts too, whose sums are added up in order afterwards. One
 * request's shapes fix all these cuts, so threads change no bit. */
#include "engine/runtime/steps/thin_product.h"

#include <string.h>

#include "engine/base/error.h"
#include "engine/graph/product_form.h"
#include "engine/runtime/steps/block.h"
#include "engine/runtime/steps/steps.h"

enum {
  BLOCK_RESULTS = 4 << 10, /* at most, so that a block's sums stay in the first-level cache */
  WIDEST_BLOCK = 1 << 10,
  WIDEST_STREAM = 8 << 10, /* for one row, whose time is that of starting and reading each line */
  SHORT_TASK =
      16 << 10, /* in multiplications of vectors; a shorter one would not repay its start */
  LONG_TASK = 512 << 10,
  ENOUGH_TASKS = 32,
  CALLS_IN_SHORT_PART = 32,
  STREAMED_BYTES = 1 << 20, /* a smaller operand may be in the cache, and is not prefetched */
  LONG_RUN = 2 << 10,       /* bytes */
  FETCH_AHEAD = 4 << 10,    /* bytes, at least */
};

/* The axes that a kernel takes. The result's others are outer axes, with a block for each index. */
enum { ITEMS, ROWS, COLUMNS, INNER_AXES };

typedef struct {
  td_step step;
  const td_kernels *kernels;
  const td_thin_kernels *typed;
  td_thin_kernel kernel;
  size_t element_sizes[TD_THIN_TENSORS];
  ptrdiff_t fetch_ahead;
  bool is_swapped;
  td_thin_operand operands[2];
  const ptrdiff_t *even_offsets[2]; /* of one call's terms, for an operand that lists none */
  const td_buffer *out;

  td_thin_axis inner[INNER_AXES];
  int outer_rank;
  td_strides outer_dims, outer_strides[TD_THIN_TENSORS];

  size_t block_sizes[INNER_AXES], block_counts[INNER_AXES];
  size_t blocks, block_bytes;
  size_t terms, part_terms, parts;
  const td_buffer *part_sums; /* [blocks][parts], if there are several parts */
  bool sums_in_out;           /* rather than densely in scratch, from where they are copied */
} thin_step;

/* ---- Running --------------------------------------------------------------------------------- */

typedef struct {
  const thin_step *thin;
  const td_frame *frame;
} thin_job;

/* The call for a block, without its terms. Blocks are counted on from one request into the next.
 * Outer axes count fastest, since groups lie side by side in the result. */
static td_thin_call find_block(const thin_job *job, size_t block) {
  const thin_step *thin = job->thin;
  size_t request = td_quotient(block, thin->blocks);
  size_t index = block - request * thin->blocks;
  size_t sizes[INNER_AXES];
  int64_t offsets[TD_THIN_TENSORS] = {thin->operands[0].offset, thin->operands[1].offset};
  size_t rest = thin->blocks;
  for (int axis = 0; axis < INNER_AXES; axis++) {
    rest = td_quotient(rest, thin->block_counts[axis]);
    size_t first = td_quotient(index, rest) * thin->block_sizes[axis];
    index = td_remainder(index, rest);
    sizes[axis] = td_min(thin->block_sizes[axis], (size_t)thin->inner[axis].size - first);
    for (int i = 0; i < TD_THIN_TENSORS; i++)
      offsets[i] += (int64_t)first * thin->inner[axis].strides[i];
  }
  const td_buffer *buffers[] = {thin->operands[0].buffer, thin->operands[1].buffer, thin->out};
  td_thin_tensor tensors[TD_THIN_TENSORS];
  for (int i = 0; i < TD_THIN_TENSORS; i++) {
    offsets[i] += td_offset_of(index, thin->outer_rank, thin->outer_dims, thin->outer_strides[i]);
    tensors[i] = (td_thin_tensor){.data = td_address(job->frame, buffers[i], request) +
                                          offsets[i] * (int64_t)thin->element_sizes[i],
                                  .item_stride = thin->inner[ITEMS].strides[i],
                                  .row_stride = thin->inner[ROWS].strides[i],
                                  .column_stride = thin->inner[COLUMNS].strides[i]};
  }
  return (td_thin_call){sizes[ITEMS],
                        sizes[ROWS],
                        sizes[COLUMNS],
                        .left = tensors[thin->is_swapped],
                        .right = tensors[!thin->is_swapped],
                        .out = tensors[TD_THIN_OUT],
                        .fetch_ahead = thin->fetch_ahead};
}

static size_t count_results(const td_thin_call *call) {
  return call->items * call->rows * call->columns;
}

/* Moves the tensor of one of the node's operands to a term. */
static void start_at_term(const thin_step *thin, size_t index, size_t term, const char *start,
                          td_thin_tensor *tensor) {
  const td_thin_operand *operand = &thin->operands[index];
  tensor->data =
      (char *)start + (int64_t)(term * thin->element_sizes[index]) * operand->term_stride;
  tensor->term_offsets =
      operand->term_offsets ? operand->term_offsets + term : thin->even_offsets[index];
}

/* Comes before all but the first addition to some dense sums, and again after the last. */
static void carry(const thin_step *thin, void *totals, void *sums, size_t count, size_t carries,
                  bool is_last) {
  if (!thin->typed->carry)
    return;
  if (carries == 0)
    memset(totals, 0, count * thin->element_sizes[TD_THIN_OUT]);
  thin->typed->carry(totals, sums, count, is_last);
}

static void sum_part(const thin_step *thin, td_thin_call *call, size_t part, void *totals) {
  const td_thin_kernel *kernel = &thin->kernel;
  const char *left = call->left.data, *right = call->right.data;
  size_t first = part * thin->part_terms;
  size_t end = td_min(first + thin->part_terms, thin->terms);
  size_t calls = 0, carries = 0;
  for (size_t term = first; term < end; term += call->terms, calls++) {
    if (calls == kernel->calls_per_carry) {
      carry(thin, totals, call->out.data, count_results(call), carries++, false);
      calls = 0;
    }
    call->terms = td_min(kernel->terms_per_call, end - term);
    call->resume = term > first;
    start_at_term(thin, thin->is_swapped, term, left, &call->left);
    start_at_term(thin, !thin->is_swapped, term, right, &call->right);
    kernel->multiply(call);
  }
  if (carries)
    carry(thin, totals, call->out.data, count_results(call), carries, true);
}

static void copy_sums(const thin_step *thin, const td_thin_call *block, const td_thin_tensor *to,
                      const char *sums) {
  size_t size = thin->element_sizes[TD_THIN_OUT];
  td_matrix_copy copy = {block->rows,
                         block->columns,
                         size,
                         to->row_stride,
                         to->column_stride,
                         (ptrdiff_t)block->columns,
                         1};
  for (size_t item = 0; item < block->items; item++)
    td_copy_matrix(thin->kernels, &copy, to->data + (ptrdiff_t)(item * size) * to->item_stride,
                   sums + item * block->rows * block->columns * size);
}

static char *find_part_sums(const thin_job *job, size_t block, size_t part) {
  const thin_step *thin = job->thin;
  return td_address(job->frame, thin->part_sums, 0) +
         (block * thin->parts + part) * thin->block_bytes;
}

/* Scratch holds a block's sums, and then its totals. */
static void multiply_block(void *context, size_t task, size_t thread_index) {
  const thin_job *job = context;
  const thin_step *thin = job->thin;
  size_t block = td_quotient(task, thin->parts), part = task - block * thin->parts;
  char *scratch = td_scratch(job->frame, thread_index);
  td_thin_call call = find_block(job, block);
  td_thin_tensor out = call.out;
  if (!thin->sums_in_out)
    call.out =
        (td_thin_tensor){.data = thin->part_sums ? find_part_sums(job, block, part) : scratch,
                         .item_stride = (ptrdiff_t)(call.rows * call.columns),
                         .row_stride = (ptrdiff_t)call.columns,
                         .column_stride = 1};
  sum_part(thin, &call, part, scratch + thin->block_bytes);
  if (!thin->sums_in_out && !thin->part_sums)
    copy_sums(thin, &call, &out, scratch);
}

static void add_parts(void *context, size_t block, size_t thread_index) {
  const thin_job *job = context;
  const thin_step *thin = job->thin;
  td_thin_call call = find_block(job, block);
  char *totals = td_scratch(job->frame, thread_index);
  char *sums = find_part_sums(job, block, 0);
  for (size_t part = 1; part < thin->parts; part++) {
    carry(thin, totals, sums, count_results(&call), part - 1, false);
    thin->typed->add(sums, find_part_sums(job, block, part), count_results(&call));
  }
  carry(thin, totals, sums, count_results(&call), thin->parts - 1, true);
  copy_sums(thin, &call, &call.out, sums);
}

static bool run_thin_product(const td_step *step, const td_frame *frame, td_error *err) {
  const thin_step *thin = (const thin_step *)step;
  thin_job job = {thin, frame};
  size_t blocks = frame->requests * thin->blocks;
  return td_run_tasks(step, frame, blocks * thin->parts, multiply_block, &job, err) &&
         (thin->parts == 1 || td_run_tasks(step, frame, blocks, add_parts, &job, err));
}

/* ---- Planning -------------------------------------------------------------------------------- */

/* Of the axes that are neither rows nor columns, the kernel takes the longest as its items.
 * Tiny items must follow one another in the result, so those are along the last. */
static void assign_axes(thin_step *thin, const td_thin_layout *layout) {
  thin->inner[ROWS] = layout->axes[layout->row_axis];
  thin->inner[COLUMNS] = layout->axes[layout->column_axis];
  int64_t *strides[TD_THIN_TENSORS];
  for (int i = 0; i < TD_THIN_TENSORS; i++) {
    strides[i] = thin->outer_strides[i];
    for (int axis = 0; axis < layout->rank; axis++)
      strides[i][axis] = layout->axes[axis].strides[i];
  }
  int64_t *dims = thin->outer_dims;
  for (int axis = 0; axis < layout->rank; axis++)
    dims[axis] =
        axis == layout->row_axis || axis == layout->column_axis ? 1 : layout->axes[axis].size;
  thin->outer_rank = td_merge_axes(layout->rank, dims, strides, TD_THIN_TENSORS, false);
  int longest = 0;
  for (int axis = 1; axis < thin->outer_rank; axis++)
    if (dims[axis] >= dims[longest] || layout->form == TD_THIN_TINY_ITEMS)
      longest = axis;
  thin->inner[ITEMS] = (td_thin_axis){
      dims[longest], {strides[0][longest], strides[1][longest], strides[2][longest]}};
  dims[longest] = 1;
}

/* The CPU fetches ahead by itself along runs of a page or so, if it has little else to do. */
static bool needs_prefetching(const thin_step *thin, td_thin_form form) {
  size_t size = thin->element_sizes[!thin->is_swapped];
  if (form == TD_THIN_DOTS)
    return thin->terms * size < LONG_RUN;
  return thin->inner[ROWS].size > 1 || (size_t)thin->inner[COLUMNS].size * size < LONG_RUN;
}

/* A kernel that prefetches may take as many lines of a wide matrix as the cache holds together. */
static void limit_streams(thin_step *thin, bool prefetches) {
  enum { CACHED_SPAN = 128 << 10 };
  size_t right = !thin->is_swapped;
  if (thin->operands[right].term_stride < TD_WIDE_MATRIX)
    return;
  size_t line_bytes = (size_t)thin->operands[right].term_stride * thin->element_sizes[right];
  size_t streams = td_max(prefetches ? CACHED_SPAN / line_bytes : 0, TD_FEW_STREAMS);
  thin->kernel.terms_per_call = td_min(thin->kernel.terms_per_call, streams);
}

/* The multiplications of vectors that some results take. */
static size_t count_work(const thin_step *thin, td_thin_form form, size_t columns, size_t terms) {
  size_t lanes = thin->typed->lanes;
  return form == TD_THIN_DOTS ? columns * td_divide_up(terms, lanes)
                              : td_divide_up(columns, lanes) * terms;
}

/* Whether the right operand's items lie within each of its lines, as the heads of a cache of keys
 * may within each position. A block must then have them all, to read memory in order. */
static bool has_interleaved_items(const thin_step *thin, td_thin_form form) {
  size_t right = !thin->is_swapped;
  int64_t item = thin->inner[ITEMS].strides[right];
  int64_t line = form == TD_THIN_DOTS ? thin->inner[COLUMNS].strides[right]
                                      : thin->operands[right].term_stride;
  return form != TD_THIN_COLUMNWISE && item > 0 && item < line;
}

/* Dots take all their few rows, and as many columns as make a short task. */
static void size_blocks_of_dots(thin_step *thin) {
  enum { MOST_ROWS = 32, FEWEST_COLUMNS = 8 };
  size_t *sizes = thin->block_sizes, all_items = (size_t)thin->inner[ITEMS].size;
  size_t terms = td_min(thin->terms, CALLS_IN_SHORT_PART * thin->kernel.terms_per_call);
  sizes[ROWS] = td_min((size_t)thin->inner[ROWS].size, MOST_ROWS);
  size_t results = td_min(BLOCK_RESULTS, SHORT_TASK / count_work(thin, TD_THIN_DOTS, 1, terms));
  size_t lines = td_max(results / sizes[ROWS], FEWEST_COLUMNS);
  size_t for_each_item = has_interleaved_items(thin, TD_THIN_DOTS) ? lines / all_items : lines;
  size_t columns = td_max(for_each_item / FEWEST_COLUMNS, 1) * FEWEST_COLUMNS;
  sizes[COLUMNS] = td_min((size_t)thin->inner[COLUMNS].size, columns);
  sizes[ITEMS] = td_min(all_items, lines / sizes[COLUMNS]);
}

/* A block has whole vectors and tiles where it can, and only as many as make a short task. But one
 * on a streamed operand takes what shares its lines, and leaves it to cut_terms to be short. */
static void size_blocks_of_lines(thin_step *thin, td_thin_form form, bool is_streamed) {
  enum { TILE_ROWS = 4, FEWEST_ROWS = 2 * TILE_ROWS, TILE_COLUMNS = 64, STREAMED_ROWS = 32 };
  size_t *sizes = thin->block_sizes;
  size_t all_columns = (size_t)thin->inner[COLUMNS].size;
  size_t all_rows = (size_t)thin->inner[ROWS].size;
  size_t fewest_rows = is_streamed ? STREAMED_ROWS : FEWEST_ROWS;
  size_t widest = td_min(WIDEST_BLOCK, BLOCK_RESULTS / td_min(all_rows, fewest_rows));
  if (is_streamed && all_rows == 1)
    widest = WIDEST_STREAM;
  size_t even = td_divide_up(all_columns, td_divide_up(all_columns, widest));
  sizes[COLUMNS] = td_min(all_columns, td_round_up(even, TILE_COLUMNS));

  size_t terms = td_min(thin->terms, CALLS_IN_SHORT_PART * thin->kernel.terms_per_call);
  size_t lines = BLOCK_RESULTS / sizes[COLUMNS];
  if (!is_streamed || !has_interleaved_items(thin, form))
    lines = td_min(lines, SHORT_TASK / count_work(thin, form, sizes[COLUMNS], terms));
  sizes[ROWS] = td_min(all_rows, td_max(lines / TILE_ROWS * TILE_ROWS, fewest_rows));
  sizes[ITEMS] = td_max(td_min((size_t)thin->inner[ITEMS].size, lines / sizes[ROWS]), 1);
}

static void cut_results(thin_step *thin, td_thin_form form, bool is_streamed) {
  const size_t *sizes = thin->block_sizes;
  if (form == TD_THIN_DOTS)
    size_blocks_of_dots(thin);
  else
    size_blocks_of_lines(thin, form, is_streamed);
  thin->blocks = 1;
  for (int axis = 0; axis < thin->outer_rank; axis++)
    thin->blocks *= (size_t)thin->outer_dims[axis];
  thin->block_bytes = thin->element_sizes[TD_THIN_OUT];
  for (int axis = 0; axis < INNER_AXES; axis++) {
    thin->block_counts[axis] = td_divide_up((size_t)thin->inner[axis].size, sizes[axis]);
    thin->blocks *= thin->block_counts[axis];
    thin->block_bytes *= sizes[axis];
  }
  thin->block_bytes = td_round_up(thin->block_bytes, TD_ALIGNMENT);
}

/* Into enough parts to keep threads busy, and to keep each task from being long. */
static void cut_terms(thin_step *thin, td_thin_form form) {
  const size_t *sizes = thin->block_sizes;
  size_t per_call = thin->kernel.terms_per_call;
  size_t work = sizes[ITEMS] * sizes[ROWS] * count_work(thin, form, sizes[COLUMNS], thin->terms);
  size_t for_threads = td_min(td_divide_up(ENOUGH_TASKS, thin->blocks), work / SHORT_TASK);
  size_t parts = td_max(for_threads, 1 + work / LONG_TASK);
  thin->part_terms = td_round_up(td_divide_up(thin->terms, parts), per_call);
  thin->parts = td_divide_up(thin->terms, thin->part_terms);
  const td_thin_axis *columns = &thin->inner[COLUMNS];
  bool can_store = form == TD_THIN_DOTS || columns->size == 1 || columns->strides[TD_THIN_OUT] == 1;
  bool carries = thin->typed->carry && thin->terms > per_call * thin->kernel.calls_per_carry;
  thin->sums_in_out = can_store && !carries && thin->parts == 1;
}

/* Each line fetches the one that takes its place in a later tile of dots, or in a later call. */
static ptrdiff_t choose_fetch_ahead(const thin_step *thin, td_thin_form form) {
  enum { DOT_COLUMNS = 4 };
  size_t right = !thin->is_swapped;
  int64_t size = (int64_t)thin->element_sizes[right];
  int64_t step = form == TD_THIN_DOTS ? DOT_COLUMNS * thin->inner[COLUMNS].strides[right] * size
                                      : (int64_t)thin->kernel.terms_per_call *
                                            thin->operands[right].term_stride * size;
  return step > 0 ? (ptrdiff_t)td_round_up(FETCH_AHEAD, (size_t)step) : 0;
}

static bool list_even_offsets(td_planner *planner, thin_step *thin) {
  size_t count = td_min(thin->terms, thin->kernel.terms_per_call);
  for (size_t i = 0; i < TD_COUNT_OF(thin->operands); i++) {
    ptrdiff_t *offsets = TD_NEW(planner->arena, ptrdiff_t, count, planner->err);
    if (!offsets)
      return false;
    for (size_t term = 0; term < count; term++)
      offsets[term] = (ptrdiff_t)term * thin->operands[i].term_stride;
    thin->even_offsets[i] = offsets;
  }
  return true;
}

static bool plan_part_sums(td_planner *planner, thin_step *thin) {
  size_t size;
  if (__builtin_mul_overflow(thin->blocks * thin->block_bytes, thin->parts, &size) ||
      size > TD_MAX_ELEMENTS)
    return td_fail(planner->err, TD_LIMIT, "the partial sums of this product are too large");
  thin->part_sums = td_plan_temporary(planner, size);
  return thin->part_sums != NULL;
}

static td_step describe_step(const td_node *node) {
  size_t bytes = td_type_bytes(&node->operands[0]->type) + td_type_bytes(&node->operands[1]->type) +
                 td_type_bytes(&node->type);
  return (td_step){.run = run_thin_product,
                   .kernel = node->kind == TD_NODE_CONTRACT ? "gemm_thin" : "conv_thin",
                   .origin = node->origin,
                   .flushes_subnormals = true,
                   .flops = 2 * (double)td_type_elements(&node->type) * (double)td_terms_in(node),
                   .bytes = (double)bytes};
}

static const td_thin_kernels *find_kernels(const td_kernels *kernels, td_dtype right,
                                           td_dtype sums) {
  const td_thin_types *row = kernels->products->thin;
  while (row->kernels && (row->right != right || row->sums != sums))
    row++;
  return row->kernels;
}

static bool plan_step(td_planner *planner, td_node *node, const td_thin_layout *layout) {
  const td_kernels *kernels = planner->target->kernels;
  const td_node *right = node->operands[!layout->is_swapped];
  const td_thin_kernels *typed = find_kernels(kernels, right->type.dtype, node->type.dtype);
  thin_step *thin = TD_NEW(planner->arena, thin_step, 1, planner->err);
  if (!thin)
    return false;
  size_t size = td_dtype_size(node->type.dtype);
  *thin = (thin_step){.step = describe_step(node),
                      .kernels = kernels,
                      .typed = typed,
                      .kernel = typed->forms[layout->form],
                      .element_sizes = {size, size, size},
                      .is_swapped = layout->is_swapped,
                      .operands = {layout->operands[0], layout->operands[1]},
                      .out = td_plan_write(planner, node, 0),
                      .terms = td_terms_in(node)};
  thin->element_sizes[!layout->is_swapped] = td_dtype_size(right->type.dtype);
  bool is_streamed = node->kind == TD_NODE_CONTRACT &&
                     td_type_bytes(&right->type) >= STREAMED_BYTES &&
                     (layout->form == TD_THIN_SCALED_ROWS || layout->form == TD_THIN_DOTS);
  assign_axes(thin, layout);
  bool prefetches = is_streamed && needs_prefetching(thin, layout->form);
  if (layout->form == TD_THIN_SCALED_ROWS)
    limit_streams(thin, prefetches);
  cut_results(thin, layout->form, is_streamed);
  cut_terms(thin, layout->form);
  thin->fetch_ahead = prefetches ? choose_fetch_ahead(thin, layout->form) : 0;
  td_plan_scratch(planner, 2 * thin->block_bytes);
  return thin->out && (layout->form == TD_THIN_DOTS || list_even_offsets(planner, thin)) &&
         (thin->parts == 1 || plan_part_sums(planner, thin)) && td_plan_add(planner, &thin->step);
}

bool td_plan_thin_product(td_planner *planner, td_node *node) {
  const td_kernels *kernels = planner->target->kernels;
  td_dtype sums = node->type.dtype;
  /* Either operand may become the kernel's right one. */
  const td_thin_kernels *typed = find_kernels(kernels, node->operands[0]->type.dtype, sums);
  if (!typed || !find_kernels(kernels, node->operands[1]->type.dtype, sums))
    return td_plan_reference(planner, node);
  td_graph_set_origin(planner->graph, node->origin);
  td_thin_layout layout;
  bool is_laid_out = node->kind == TD_NODE_CONTRACT
                         ? td_lay_out_thin_contraction(planner, node, typed->lanes, &layout)
                         : td_lay_out_thin_convolution(planner, node, &layout);
  return is_laid_out && plan_step(planner, node, &layout);
}
