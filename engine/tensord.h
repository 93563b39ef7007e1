/* libtensord: reads a tensor program, compiles it for this CPU and runs it.
 *
 *   engine  = td_engine_create(...)            threads and kernels, shared by all models
 *   program = td_program_read(bytes, ...)      parsed and verified
 *   model   = td_model_create(engine, program) compiled
 *   td_model_run(model, ...) or td_model_submit(model, ...)
 *
 * A function that can fail returns false or NULL and fills *err. Nothing here exits or logs.
 * Options are structs in which zero means "the default". Every destroy function accepts NULL.
 */
#ifndef TD_TENSORD_H
#define TD_TENSORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TD_VERSION "0.1.0"
#define TD_NODISCARD __attribute__((warn_unused_result))

/* ---- Errors ---------------------------------------------------------------------------------- */

typedef enum {
  TD_OK,
  TD_INVALID,     /* the program, request or option is wrong */
  TD_UNSUPPORTED, /* it is valid, but tensord cannot run it */
  TD_NOT_FOUND,
  TD_LIMIT,      /* it is past a limit */
  TD_NO_MEMORY,  /* the memory budget or the machine is exhausted */
  TD_OVERLOADED, /* the queue is full; try again */
  TD_TIMEOUT,
  TD_CANCELLED,
  TD_IO,
  TD_INTERNAL,
} td_status;

/* The limit or option that an error is about, so that a caller can tell its users how to change it.
 */
typedef enum {
  TD_SETTING_NONE,
  TD_SETTING_MAX_NESTING,     /* td_program_options.max_nesting */
  TD_SETTING_MAX_OPS,         /* td_program_options.max_ops */
  TD_SETTING_COMPILE_TIMEOUT, /* verify_timeout_ms or compile_timeout_ms */
  TD_SETTING_THREADS,         /* td_engine_options.threads */
  TD_SETTING_ISA,             /* td_engine_options.isa */
  TD_SETTING_MEMORY_BUDGET,   /* td_memory_set_budget */
  TD_SETTING_MAX_QUEUE_SIZE,  /* td_scheduling.max_queue_size */
  TD_SETTING_DEADLINE,        /* the deadline_ns of a run or request */
  /* These bound the files and messages that are read or written for the engine. */
  TD_SETTING_MAX_PROGRAM_SIZE,
  TD_SETTING_MAX_REQUEST_SIZE,
  TD_SETTING_MAX_RESPONSE_SIZE,
  TD_SETTING_MAX_JSON_SIZE,
  TD_SETTING_MAX_JSON_NESTING,
  TD_SETTING_COUNT
} td_setting;

/* A place in a text file, counted from 1. Line 0 means "nowhere". */
typedef struct {
  uint32_t line, column;
} td_location;

typedef struct {
  td_status status;
  td_location location;
  char message[1024];
  td_setting setting;
} td_error;

/* ---- Tensors --------------------------------------------------------------------------------- */

/* Types narrower than a byte take one byte each: integers extended by their sign, floats in the
 * low bits. A boolean is 0 or 1. A complex number is its real part, then its imaginary part. */
typedef enum {
  TD_BOOL,
  TD_I2,
  TD_I4,
  TD_I8,
  TD_I16,
  TD_I32,
  TD_I64,
  TD_U2,
  TD_U4,
  TD_U8,
  TD_U16,
  TD_U32,
  TD_U64,
  TD_F4E2M1FN,
  TD_F6E2M3FN,
  TD_F6E3M2FN,
  TD_F8E3M4,
  TD_F8E4M3,
  TD_F8E4M3FN,
  TD_F8E4M3FNUZ,
  TD_F8E4M3B11FNUZ,
  TD_F8E5M2,
  TD_F8E5M2FNUZ,
  TD_F8E8M0FNU,
  TD_BF16,
  TD_F16,
  TD_F32,
  TD_F64,
  TD_C64,
  TD_C128,
  TD_DTYPE_COUNT
} td_dtype;

enum { TD_MAX_RANK = 16, TD_DYNAMIC = -1 };

typedef struct {
  td_dtype dtype;
  int rank;
  int64_t dims[TD_MAX_RANK]; /* TD_DYNAMIC only in a signature */
} td_type;

/* Dense and row-major. */
typedef struct {
  td_type type;
  void *data;
} td_tensor;

/* The MLIR spelling, such as "f32", and the bytes that one element takes. */
const char *td_dtype_name(td_dtype dtype);
size_t td_dtype_size(td_dtype dtype);

/* For a static type whose size is known not to overflow, such as a tensor's. */
size_t td_type_elements(const td_type *type);
size_t td_type_bytes(const td_type *type);

/* Allocates uninitialised elements, within the memory budget. td_tensor_free accepts a tensor
 * whose data is NULL, and leaves it so. */
TD_NODISCARD bool td_tensor_alloc(td_tensor *tensor, const td_type *type, td_error *err);
void td_tensor_free(td_tensor *tensor);

/* One budget covers the tensors, weights, plans and arenas of the whole process. It starts as
 * nine tenths of the cgroup's limit, or of physical memory. Callable from any thread. */
void td_memory_set_budget(size_t bytes);
size_t td_memory_budget(void);
size_t td_memory_in_use(void);

/* What can be rebuilt, and so is given up before the budget refuses anything, in this order. */
typedef enum { TD_CACHED_WORKSPACE, TD_CACHED_PLAN, TD_CACHED_COUNT } td_cached;

/* How many have been given up so far, for room or because they lay idle. */
uint64_t td_memory_evictions(td_cached kind);

/* The monotonic clock that deadlines refer to. */
uint64_t td_now_ns(void);

/* A deadline that can pass early, to cancel work that is under way. */
typedef struct {
  uint64_t ns; /* 0 for none. Set it before anything watches it */
} td_deadline;

/* Makes it pass now. Callable from any thread. */
void td_cancel(td_deadline *deadline);

/* ---- Programs -------------------------------------------------------------------------------- */

typedef struct {
  const char *name;     /* unique among the inputs, or among the outputs */
  const char *raw_name; /* as the program spells it, such as "params['w']"; NULL if it does not */
  td_type type;
} td_tensor_info;

typedef struct {
  const char *entry;   /* the function's name */
  const char *dialect; /* such as "stablehlo" */
  size_t input_count, output_count;
  const td_tensor_info *inputs, *outputs;
} td_signature;

typedef struct {
  const char *file_name; /* starts each message about the program, as "FILE:LINE:COLUMN: " */
  const char *entry;     /* default: @main, else the only public function */
  size_t max_nesting;    /* of regions, attributes, types and calls; default 200 */
  size_t max_ops;        /* after inlining; default 2,000,000 */
  /* The bytes are writable and will not be read again. Their memory is then given back as the
   * weights in them are decoded, so that a load never holds both. */
  bool consume_bytes;
  uint64_t verify_timeout_ms; /* default 60,000 */
} td_program_options;

typedef struct td_program td_program;

/* Parses and verifies MLIR text, MLIR bytecode or a serialised JAX export, as the bytes turn out to
 * be. The program keeps no pointer into bytes or options. options may be NULL. */
td_program *td_program_read(const void *bytes, size_t size, const td_program_options *options,
                            td_error *err);
void td_program_destroy(td_program *program);

/* Writes such a file as text, without verifying it, and without the elements of constants that have
 * more than max_elements. The caller checks the stream for errors. options may be NULL. */
TD_NODISCARD bool td_program_print(const void *bytes, size_t size,
                                   const td_program_options *options, size_t max_elements,
                                   FILE *out, td_error *err);

/* Valid for as long as the program is. */
const td_signature *td_program_signature(const td_program *program);

/* Reads a module of tests, and calls visit for each: for @main, or without that for every public
 * function that takes no arguments. visit must destroy the program before it returns. If a test
 * fails to verify, program is NULL and err says why; that is no failure of the whole. */
typedef void td_test_visitor(void *context, const char *name, td_program *program,
                             const td_error *err);
TD_NODISCARD bool td_program_read_tests(const void *bytes, size_t size,
                                        const td_program_options *options, td_test_visitor *visit,
                                        void *context, td_error *err);

/* ---- Engines --------------------------------------------------------------------------------- */

typedef struct {
  size_t threads;  /* default: what the affinity mask and the cgroup's quota allow */
  const char *isa; /* "avx512", "avx2", "neon" or "portable"; default: the best that the CPU has */
} td_engine_options;

typedef struct td_engine td_engine;

/* options may be NULL. Destroy an engine's models before the engine. */
td_engine *td_engine_create(const td_engine_options *options, td_error *err);
void td_engine_destroy(td_engine *engine);

size_t td_engine_threads(const td_engine *engine);
const char *td_engine_isa(const td_engine *engine);

/* How many plans it has compiled so far, for all its models. */
uint64_t td_engine_compiles(const td_engine *engine);

/* ---- Models ---------------------------------------------------------------------------------- */

typedef struct {
  size_t max_requests;         /* in one batch; 1 turns batching off; default: as many as pay */
  uint64_t max_queue_delay_us; /* how long a batch may wait to fill; default: not at all */
  size_t max_queue_size;       /* default 1,024 */
} td_scheduling;

/* How far the operands of f32 matrix products and convolutions may be rounded, for speed. A product
 * stays as it is where the CPU or its shape would make that no faster. */
typedef enum {
  TD_PRECISION_F32,  /* not at all */
  TD_PRECISION_BF16, /* to bf16; sums stay f32 */
  TD_PRECISION_INT8, /* to 8 bits, if the weights are constant; inputs are scaled in each request */
  TD_PRECISION_COUNT,
} td_precision;

/* "f32", "bf16" and "int8", and then NULL. */
extern const char *const td_precision_names[TD_PRECISION_COUNT + 1];

typedef struct {
  /* NULL, or one entry for each input of the program. An entry with data binds that input: the
   * data, which need not be aligned, is copied, and the input leaves the model's signature. */
  const td_tensor *weights;
  td_scheduling scheduling;
  size_t max_plans;            /* cached for a program with dynamic shapes; default 64 */
  uint64_t compile_timeout_ms; /* default 60,000 */
  td_precision precision;
  bool round_to_bf16; /* stands for TD_PRECISION_BF16, unless precision is set */
  bool reference;     /* run everything on the reference evaluator */
  /* In place of weights, tensors from td_tensor_alloc that are not copied. The model takes over an
   * entry's data and leaves NULL there. After a failure the caller frees those that are left. */
  td_tensor *moved_weights;
} td_model_options;

typedef struct td_model td_model;

/* Compiles a program, which it takes over whether it succeeds or not. A program with dynamic
 * shapes is compiled later, for each shape that is asked for. options may be NULL. */
td_model *td_model_create(td_engine *engine, td_program *program, const td_model_options *options,
                          td_error *err);

/* Every submitted request must have had its done call. Do not call this from done. */
void td_model_destroy(td_model *model);

/* Valid for as long as the model is. */
const td_signature *td_model_signature(const td_model *model);

/* Changes the scheduling of a model that may be serving. Callable from any thread. */
void td_model_set_scheduling(td_model *model, const td_scheduling *scheduling);

/* Whether the program has a loop, so that its running time may depend on its inputs' values.
 * With dynamic shapes this covers the shapes compiled so far. */
bool td_model_has_loops(td_model *model);

/* Compiles the plan for inputs like these, and does not run it. It fails if a run would not fit the
 * memory budget even after other runs have ended and soon_free more bytes have been freed. With
 * is_expected, the inputs count for td_model_recent_inputs. Callable from any thread. */
TD_NODISCARD bool td_model_prepare(td_model *model, const td_tensor *inputs, bool is_expected,
                                   size_t soon_free, td_error *err);

/* Visits the shapes for which the model has lately answered a td_request, the latest first. Only
 * inputs whose values are sizes have data. Callable from any thread. */
enum { TD_MOST_RECENT_INPUTS = 16 };
typedef void td_inputs_visitor(void *context, const td_tensor *inputs);
TD_NODISCARD bool td_model_recent_inputs(td_model *model, td_inputs_visitor *visit, void *context,
                                         td_error *err);

/* One step of a plan, as it ran. The strings are valid for as long as the model is. */
typedef struct {
  size_t index;         /* among the steps that are reported */
  const char *op;       /* the source op that does most of the step's work */
  td_location location; /* of that op */
  const char *kernel;
  bool is_reference; /* it ran on the reference evaluator */
  double flops, bytes;
  size_t thread; /* 0 for the step as a whole; above 0 for a helping thread's part in it */
  uint64_t start_ns, end_ns;
  /* The value that the step completes, in the engine's order of axes. Its data is NULL if there is
   * none, and is valid only during the call. */
  td_tensor output;
  /* An inner step lies inside depth loops and branches, and is reported after them. Its flops, its
   * bytes and the length of its span are the sums over all its runs, of which there may be none. */
  size_t depth;
  uint64_t runs;
} td_step_report;

typedef void td_step_visitor(void *context, const td_step_report *step);

/* Compiles as td_model_prepare does, and visits all the plan's steps without running them. Their
 * flops and bytes are for one run. Callable from any thread. */
TD_NODISCARD bool td_model_list_steps(td_model *model, const td_tensor *inputs,
                                      td_step_visitor *visit, void *context, td_error *err);

/* The matrix products and convolutions of a plan, and those of them that multiply bf16 or small
 * integers, whether the program or the model's precision asked for it. One in a loop counts once.
 */
typedef struct {
  size_t products, bf16_products, integer_products;
  double flops, bf16_flops, integer_flops;
} td_product_counts;

/* Compiles as td_model_prepare does. Callable from any thread. */
TD_NODISCARD bool td_model_count_products(td_model *model, const td_tensor *inputs,
                                          td_product_counts *counts, td_error *err);

typedef struct {
  uint64_t deadline_ns; /* on the td_now_ns clock; default: none */
  /* Called on the caller's thread after each step. */
  td_step_visitor *on_step;
  void *context;
  const td_deadline *deadline; /* in place of deadline_ns, for a run that may be cancelled */
  bool reports_inner_steps;    /* by default they count only as part of their loop or branch */
} td_run_options;

/* Runs one request on the calling thread, with help from the engine's idle threads.
 *
 * Ownership: inputs and outputs follow the signature's order. On success the caller frees each
 * output with td_tensor_free; on failure there is nothing to free. options may be NULL.
 *
 * Threads: callable from any number of threads at once.
 */
TD_NODISCARD bool td_model_run(td_model *model, const td_tensor *inputs, td_tensor *outputs,
                               const td_run_options *options, td_error *err);

/* ---- Queued requests ------------------------------------------------------------------------- */

typedef struct td_request td_request;

/* Start from a zeroed struct. */
struct td_request {
  /* Set by the caller. */
  const td_tensor *inputs;
  td_tensor *outputs;         /* filled on success, as td_model_run does */
  uint64_t deadline_ns;       /* for the whole request; 0 for none */
  uint64_t queue_deadline_ns; /* for leaving the queue; 0 for none */
  unsigned priority;          /* lower goes first */
  void (*done)(td_request *request);
  void *context;

  /* Set by the engine before it calls done. */
  td_error error; /* its status is TD_OK on success */
  uint64_t queue_ns, compute_ns;
  size_t batch_size;  /* how many requests ran together; 0 if this one never ran */
  size_t batch_index; /* this one's place among them */

  struct td_request_state {
    td_request *next, *previous;
    void *plan, *runner;
    uint64_t submitted_ns;
    size_t row; /* in its batch's workspace */
    int stage;
    bool runs_alone;
  } engine_state;
};

/* Queues a request for the next batch. Never waits for inference or for a compile.
 *
 * Ownership: on success the model borrows request and its buffers until it calls done, exactly
 * once. On failure (wrong inputs, a full queue) it keeps nothing and never calls done.
 *
 * Threads: callable from any thread. done runs on one of the engine's threads, possibly before
 * this returns, and must not block.
 */
TD_NODISCARD bool td_model_submit(td_model *model, td_request *request, td_error *err);

/* Takes a submitted request out of the queue. If that succeeds, done is never called and the
 * request is the caller's again. Otherwise it has started or finished, and done comes as usual. */
bool td_model_withdraw(td_model *model, td_request *request);

/* Says that nobody waits for a submitted request. It fails with TD_CANCELLED unless it has
 * finished, and a run or compile that nobody else waits for stops. done comes as usual, but may run
 * on the calling thread before this returns. The request must stay valid until then. */
void td_model_cancel(td_model *model, td_request *request);

/* Runs a request at once on the calling thread if its plan is loop-free and has been measured at
 * a few microseconds, less than handing it over would cost. Returns whether it did. If so, the
 * request is filled in as for done, which is not called. */
bool td_model_run_if_tiny(td_model *model, td_request *request);

/* How many requests are waiting. */
size_t td_model_queue_length(td_model *model);

#ifdef __cplusplus
}
#endif

#endif
