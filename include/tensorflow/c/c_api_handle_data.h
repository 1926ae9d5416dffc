// Part of c_api.h: the shapes and dtypes of what a graph's resources and variants hold.

#ifndef TENSORFLOW_C_C_API_HANDLE_DATA_H_
#define TENSORFLOW_C_C_API_HANDLE_DATA_H_

#include <stddef.h>

#include "tensorflow/c/c_api_graph.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

// A serialized CppShapeInferenceResult.HandleData for the caller to delete, or null if nothing is
// known.
TF_CAPI_EXPORT TF_Buffer* TF_GetHandleShapeAndType(TF_Graph* graph, TF_Output output);

// Takes the same message. Operations that are added later infer their shapes from it.
TF_CAPI_EXPORT void TF_SetHandleShapeAndType(TF_Graph* graph, TF_Output output,
                                             TFE_ARRAY(proto_len) const void* proto,
                                             size_t proto_len, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_C_API_HANDLE_DATA_H_
