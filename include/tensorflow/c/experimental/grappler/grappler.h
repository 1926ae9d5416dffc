// The part of Grappler's interface that needs no graph optimizer: looking up signatures.

#ifndef TENSORFLOW_C_EXPERIMENTAL_GRAPPLER_GRAPPLER_H_
#define TENSORFLOW_C_EXPERIMENTAL_GRAPPLER_GRAPPLER_H_

#include "tensorflow/c/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_FunctionLibraryDefinition TF_FunctionLibraryDefinition;

// The functions of a serialized GraphDef.
TF_CAPI_EXPORT TF_FunctionLibraryDefinition* TF_NewFunctionLibraryDefinition(
    const TF_Buffer* graph_buf, TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteFunctionLibraryDefinition(
    TFE_OPTIONAL TF_FunctionLibraryDefinition* fn_lib);

// Serializes the OpDef of one of them, or of an op, into an empty buffer.
TF_CAPI_EXPORT void TF_LookUpOpDef(TF_FunctionLibraryDefinition* fn_lib, const char* name,
                                   TF_Buffer* buf, TF_Status* s);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_EXPERIMENTAL_GRAPPLER_GRAPPLER_H_
