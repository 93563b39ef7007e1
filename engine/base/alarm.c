#include "engine/base/alarm.h"

#include "engine/base/memory.h"
#include "engine/base/thread.h"

struct td_alarm_clock {
  pthread_t thread;
  pthread_mutex_t lock; /* guards the rest, and the clock's fields in its alarms */
  pthread_cond_t wake, has_rung;
  TAILQ_HEAD(, td_alarm) alarms;
  const td_alarm *ringing;
  uint64_t wake_ns; /* until when the thread sleeps */
  bool is_stopping;
};

static td_alarm *find_earliest(td_alarm_clock *clock) {
  td_alarm *earliest = TAILQ_FIRST(&clock->alarms);
  td_alarm *alarm;
  TAILQ_FOREACH(alarm, &clock->alarms, link) {
    if (alarm->time_ns < earliest->time_ns)
      earliest = alarm;
  }
  return earliest;
}

static void unset(td_alarm_clock *clock, td_alarm *alarm) {
  if (alarm->time_ns)
    TAILQ_REMOVE(&clock->alarms, alarm, link);
  alarm->time_ns = 0;
}

static void ring(td_alarm_clock *clock, td_alarm *alarm) {
  unset(clock, alarm);
  clock->ringing = alarm;
  pthread_mutex_unlock(&clock->lock);
  alarm->ring(alarm->context);
  pthread_mutex_lock(&clock->lock);
  clock->ringing = NULL;
  pthread_cond_broadcast(&clock->has_rung);
}

static void *run_clock(void *argument) {
  td_alarm_clock *clock = argument;
  pthread_mutex_lock(&clock->lock);
  while (!clock->is_stopping) {
    td_alarm *next = find_earliest(clock);
    clock->wake_ns = next ? next->time_ns : INT64_MAX;
    if (next && clock->wake_ns <= td_now_ns())
      ring(clock, next);
    else
      td_wait_until(&clock->wake, &clock->lock, clock->wake_ns);
  }
  pthread_mutex_unlock(&clock->lock);
  return NULL;
}

td_alarm_clock *td_alarm_clock_create(td_error *err) {
  td_alarm_clock *clock = td_memory_alloc(sizeof *clock, err);
  if (!clock)
    return NULL;
  *clock = (td_alarm_clock){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .wake = PTHREAD_COND_INITIALIZER,
                            .has_rung = PTHREAD_COND_INITIALIZER};
  TAILQ_INIT(&clock->alarms);
  if (td_thread_start(&clock->thread, run_clock, clock, err))
    return clock;
  td_memory_free(clock);
  return NULL;
}

void td_alarm_clock_destroy(td_alarm_clock *clock) {
  if (!clock)
    return;
  pthread_mutex_lock(&clock->lock);
  clock->is_stopping = true;
  pthread_cond_signal(&clock->wake);
  pthread_mutex_unlock(&clock->lock);
  pthread_join(clock->thread, NULL);
  td_memory_free(clock);
}

void td_alarm_set(td_alarm_clock *clock, td_alarm *alarm, uint64_t time_ns) {
  pthread_mutex_lock(&clock->lock);
  if (!alarm->time_ns)
    TAILQ_INSERT_TAIL(&clock->alarms, alarm, link);
  if (!alarm->time_ns || time_ns < alarm->time_ns)
    alarm->time_ns = time_ns;
  if (time_ns < clock->wake_ns)
    pthread_cond_signal(&clock->wake);
  pthread_mutex_unlock(&clock->lock);
}

void td_alarm_clear(td_alarm_clock *clock, td_alarm *alarm) {
  pthread_mutex_lock(&clock->lock);
  while (clock->ringing == alarm)
    pthread_cond_wait(&clock->has_rung, &clock->lock);
  unset(clock, alarm);
  pthread_mutex_unlock(&clock->lock);
}
