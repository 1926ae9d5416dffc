// Part of c_api_experimental.h: a session's queues, by number.

#ifndef TENSORFLOW_C_C_API_QUEUES_H_
#define TENSORFLOW_C_C_API_QUEUES_H_

#include "tensorflow/c/c_api_session.h"

#ifdef __cplusplus
extern "C" {
#endif

// Runs the node "fifo_queue_enqueue_<tensor_id>", with `tensor` fed to the placeholder
// "arg_tensor_enqueue_<tensor_id>". It blocks while the queue is full.
TF_CAPI_EXPORT void TF_EnqueueNamedTensor(TF_Session* session, int tensor_id, TF_Tensor* tensor,
                                          TF_Status* status);

// Fetches the node "fifo_queue_dequeue_<tensor_id>". It blocks while the queue is empty. The caller
// must delete the result.
TF_CAPI_EXPORT TF_Tensor* TF_DequeueNamedTensor(TF_Session* session, int tensor_id,
                                                TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_C_API_QUEUES_H_
