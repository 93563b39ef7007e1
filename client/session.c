/* The flags of model_info, infer and perf, and the opening of the models that they work on. */
#include "client/session.h"

#include "client/command.h"
#include "client/precision.h"

#define OUTPUT(member) offsetof(td_session, output.member)
#define PERF(member) offsetof(td_session, perf.member)

static const td_flag frame_flags[] = {
    {"frame_count", TD_FLAG_COUNT, offsetof(td_session, frame_count), "N",
     .help = "Runs, over all threads (default: 1 for infer, 200 for perf)"},
    {0},
};

static const td_flag output_flags[] = {
    {"output_file", TD_FLAG_STRING, OUTPUT(output_files), "PATHS",
     .help = "Where to write each output, between commas: .npy, .csv, .tsv, .txt or .bin"},
    {"enable_dump", TD_FLAG_BOOL, OUTPUT(enable_dump),
     .help = "Write inputs and outputs as model_infer_input_INDEX_NAME and so on"},
    {"dump_format", TD_FLAG_CHOICE, OUTPUT(dump_format), "bin|txt|npy", "bin",
     .help = "The format of those files"},
    {"dump_path", TD_FLAG_STRING, OUTPUT(dump_path), "DIR", ".", .help = "Their folder"},
    {"dump_precision", TD_FLAG_COUNT, OUTPUT(text.decimals), "N", "9", .highest = 1100,
     .help = "Decimals in a .txt file"},
    {"dump_txt_axis", TD_FLAG_COUNT, OUTPUT(text.line_axis), "N", "4",
     .help = "A .txt file has a line for each index of this many leading axes"},
    {"dump_intermediate", TD_FLAG_COUNT, OUTPUT(dump_intermediate), "LEVEL", .highest = 3,
     .help = "Write each step's output there too: 1 as .bin, 2 or 3 also as .txt"},
    {"enable_cls_post_process", TD_FLAG_BOOL, OUTPUT(classifies),
     .help = "Print each output's five largest elements, with their labels"},
    {"expected_file", TD_FLAG_STRING, OUTPUT(expected_files), "PATHS",
     .help = "Compare each output with a file: largest error and cosine similarity"},
    {"tolerance", TD_FLAG_NUMBER, OUTPUT(tolerance), "X",
     .help = "Fail if an error is more than this share of the largest expected value"},
    {0},
};

static const td_flag perf_flags[] = {
    {"perf_time", TD_FLAG_COUNT, PERF(minutes), "MINUTES", .highest = 1000000,
     .help = "Run for this long; overrides --frame_count and --perf_time_in_seconds"},
    {"perf_time_in_seconds", TD_FLAG_NUMBER, PERF(seconds), "SECONDS",
     .help = "Run for this long; overrides --frame_count"},
    {"thread_num", TD_FLAG_COUNT, PERF(thread_count), "N", .lowest = 1, .highest = 1024,
     .help = "Requests in flight (default: 1, or at most 64 with --request_rate)"},
    {"enable_warmup", TD_FLAG_BOOL, PERF(enable_warmup), .default_value = "true",
     .help = "Start with a frame that is not counted"},
    {"statistic_cycle", TD_FLAG_COUNT, PERF(statistic_cycle), "FRAMES",
     .help = "Start the 'Frame count' line's figures afresh this often (default: never)"},
    {"profile_path", TD_FLAG_STRING, PERF(profile_path), "DIR",
     .help = "Write profiler.log and profiler.csv here"},
    {"steps", TD_FLAG_BOOL, PERF(prints_steps),
     .help = "Print a table of the plan's steps; a server needs an admin key for it"},
    {"trace_file", TD_FLAG_STRING, PERF(trace_file), "PATH",
     .help = "Write a trace of the steps, for ui.perfetto.dev; needs --model_file"},
    {"concurrency", TD_FLAG_STRING, PERF(concurrencies), "LIST",
     .help = "Sweep over these numbers of requests in flight, such as 1,2,4,8"},
    {"request_rate", TD_FLAG_STRING, PERF(request_rates), "LIST",
     .help = "Send at these fixed rates a second, and count each wait as latency"},
    {"csv_file", TD_FLAG_STRING, PERF(csv_file), "PATH",
     .help = "Write latency against throughput, a row for each run"},
    {0},
};

const char *td_dump_extension(const td_output_settings *settings) {
  static const char *const extensions[] = {"bin", "txt", "npy"};
  return extensions[settings->dump_format];
}

typedef struct {
  td_session session;
  td_session_kind kind;
  bool (*run)(td_session *session, td_error *err);
} invocation;

static bool open_and_run(const td_command_line *line, void *context, td_error *err) {
  invocation *call = context;
  td_session *session = &call->session;
  bool only_describes = call->kind == TD_SESSION_MODEL_INFO;
  bool ok = td_open_models(&session->opened, &session->selection, line, only_describes, err) &&
            (only_describes || td_inputs_read(&session->inputs, &session->input,
                                              &session->opened.models.items[0].signature,
                                              call->kind == TD_SESSION_PERF, err)) &&
            call->run(session, err);
  td_inputs_free(&session->inputs);
  td_close_models(&session->opened);
  td_arena_free(&session->arena);
  return ok;
}

int td_session_run(td_session_kind kind, const char *usage, int count, char *const *arguments,
                   bool (*run)(td_session *session, td_error *err)) {
  invocation call = {.session.output.tolerance = -1, .kind = kind, .run = run};
  td_session *session = &call.session;
  bool runs = kind != TD_SESSION_MODEL_INFO;
  td_flag_group groups[] = {
      {"Model", td_model_selection_flags, &session->selection},
      {runs ? "Inputs" : NULL, td_input_flags, &session->input},
      {runs ? "Frames" : NULL, frame_flags, session},
      {kind == TD_SESSION_INFER ? "Outputs" : NULL, output_flags, session},
      {kind == TD_SESSION_PERF ? "Measuring" : NULL, perf_flags, session},
      {runs ? "Arithmetic" : NULL, td_precision_flags, &session->selection.precision},
      {"On a server", td_server_flags, &session->selection.server},
      {"In this process", td_loader_flags, &session->selection.loader},
  };
  td_command_line line = {usage, groups, .group_count = TD_COUNT_OF(groups)};
  return td_command_run(&line, count, arguments, open_and_run, &call);
}
