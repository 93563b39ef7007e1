/* The JSON of a profile. Callable from any thread. */
#ifndef TD_SERVER_HTTP_OPERATION_PROFILE_H
#define TD_SERVER_HTTP_OPERATION_PROFILE_H

#include "server/calls/statistics.h"

/* Adds the members that describe some traffic, which took duration_ns. */
void td_traffic_to_profile(const td_traffic *traffic, const char *model_name, size_t threads,
                           uint64_t duration_ns, cJSON *profile);

#endif
