// Part of c_api.h: the names and documentation that a generator of op wrappers should use.

#ifndef TENSORFLOW_C_C_API_API_DEFS_H_
#define TENSORFLOW_C_C_API_API_DEFS_H_

#include <stddef.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_ApiDefMap TF_ApiDefMap;

// Starts with an ApiDef for each op of a serialized OpList, such as TF_GetAllOpList gives.
TF_CAPI_EXPORT TF_ApiDefMap* TF_NewApiDefMap(TF_Buffer* op_list_buffer, TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteApiDefMap(TFE_OPTIONAL TF_ApiDefMap* apimap);

// Merges ApiDefs in text form over those that are there, or fails and changes nothing. A string
// may take the lines between `<<END` and `END`. Ops that the map lacks are passed over.
TF_CAPI_EXPORT void TF_ApiDefMapPut(TF_ApiDefMap* api_def_map, TFE_ARRAY(text_len) const char* text,
                                    size_t text_len, TF_Status* status);

// A serialized ApiDef for the caller to delete, whose texts use the arguments' new names. For an op
// that the map lacks it is null, and the status OK. After this, nothing more can be put.
TF_CAPI_EXPORT TF_Buffer* TF_ApiDefMapGet(TF_ApiDefMap* api_def_map,
                                          TFE_ARRAY(name_len) const char* name, size_t name_len,
                                          TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_C_API_API_DEFS_H_
