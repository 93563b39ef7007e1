/* One thread that calls functions at set times. Callable from any thread. */
#ifndef TD_BASE_ALARM_H
#define TD_BASE_ALARM_H

#include <sys/queue.h>

#include "engine/tensord.h"

typedef struct td_alarm {
  void (*ring)(void *context); /* must be quick, and may set the alarm again */
  void *context;

  /* The clock's own. Start them zeroed. */
  uint64_t time_ns; /* 0 unless it is set */
  TAILQ_ENTRY(td_alarm) link;
} td_alarm;

typedef struct td_alarm_clock td_alarm_clock;

td_alarm_clock *td_alarm_clock_create(td_error *err);

/* Alarms that are still set never ring. Accepts NULL. */
void td_alarm_clock_destroy(td_alarm_clock *clock);

/* Has the alarm ring once, at this time on the td_now_ns clock, unless it is set for an earlier
 * one. The clock borrows the alarm until it has rung or is cleared. */
void td_alarm_set(td_alarm_clock *clock, td_alarm *alarm, uint64_t time_ns);

/* Waits for the alarm if it is ringing, so hold no lock that it takes. */
void td_alarm_clear(td_alarm_clock *clock, td_alarm *alarm);

#endif
