#include "engine/runtime/solo.h"

#include "engine/base/common.h"

enum {
  WINDOW_RUNS = 4,
  FIRST_TRIAL_AFTER = 2,  /* windows */
  NEXT_TRIAL_AFTER = 256, /* windows; rarely enough not to show in the 99th percentile */
  MOST_SOLO_WINDOWS = 32,
  LONGEST_SOLO_NS = 1000000000, /* in all, so that a choice made under load does not outlast it */
  LONGEST_TRIAL_NS = 8000000    /* of one run, if the threads have sped it up perfectly */
};

static bool is_solo_faster(const td_solo_choice *choice) {
  return choice->solo_ns && choice->solo_ns + choice->solo_ns / 64 < choice->helped_ns;
}

static bool should_start(const td_solo_choice *choice, size_t threads) {
  bool is_due = choice->windows >= (choice->solo_ns ? NEXT_TRIAL_AFTER : FIRST_TRIAL_AFTER);
  return choice->helped_ns <= LONGEST_TRIAL_NS / threads && (is_due || is_solo_faster(choice));
}

static bool should_go_on(const td_solo_choice *choice, uint64_t now_ns) {
  return is_solo_faster(choice) && choice->windows < MOST_SOLO_WINDOWS &&
         now_ns < choice->solo_since_ns + LONGEST_SOLO_NS;
}

static void end_window(td_solo_choice *choice, size_t threads, uint64_t now_ns) {
  bool was_solo = choice->is_solo;
  *(was_solo ? &choice->solo_ns : &choice->helped_ns) = choice->fastest_ns;
  choice->runs = 0;
  choice->windows++;
  bool is_solo = was_solo ? should_go_on(choice, now_ns) : should_start(choice, threads);
  if (is_solo == was_solo)
    return;
  choice->windows = 0;
  choice->solo_since_ns = now_ns;
  choice->is_solo = is_solo;
}

/* A run that ends while another is being noted is left out, rather than wait. */
void td_note_solo_time(td_solo_choice *choice, bool was_solo, uint64_t elapsed_ns, size_t threads,
                       uint64_t now_ns) {
  if (threads == 1 || atomic_exchange(&choice->is_locked, true))
    return;
  if (was_solo == choice->is_solo) {
    choice->fastest_ns = choice->runs ? td_min(choice->fastest_ns, elapsed_ns) : elapsed_ns;
    if (++choice->runs == WINDOW_RUNS)
      end_window(choice, threads, now_ns);
  }
  choice->is_locked = false;
}
