// Part of eager/c_api_experimental.h: keys and barriers that the tasks of a job share. The job is
// this process, unless TFE_COORDINATION_URL, TFE_COORDINATION_JOB and TFE_COORDINATION_TASKS name
// a Redis server. A lost server is UNAVAILABLE, and deleting `ctx` ends a wait with CANCELLED.

#ifndef TENSORFLOW_C_EAGER_C_API_COORDINATION_H_
#define TENSORFLOW_C_EAGER_C_API_COORDINATION_H_

#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

// A key is a path, in which leading, trailing and repeated slashes do not count. One that has a
// value is ALREADY_EXISTS.
TF_CAPI_EXPORT void TFE_InsertConfigKeyValue(TFE_Context* ctx, const char* key, const char* value,
                                             TF_Status* status);

// Waits for the key, and fills an empty buffer. A timeout of 0 or less never runs out.
TF_CAPI_EXPORT void TFE_GetConfigKeyValue(TFE_Context* ctx, const char* key, int64_t timeout_in_ms,
                                          TF_Buffer* value_buf, TF_Status* status);

// Deletes the key, if it exists, and every key under it.
TF_CAPI_EXPORT void TFE_DeleteConfigKeyValue(TFE_Context* ctx, const char* key, TF_Status* status);

// Waits until every task has made this call. The first to arrive sets the deadline, after which
// the barrier fails for all. Each task's nth call with an id meets the others' nth.
TF_CAPI_EXPORT void TFE_WaitAtBarrier(TFE_Context* ctx, const char* barrier_id,
                                      int64_t barrier_timeout_in_ms, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_EAGER_C_API_COORDINATION_H_
