// Part of c_api.h: the older kind of session, which has its own graph and goes by names.

#ifndef TENSORFLOW_C_C_API_DEPRECATED_SESSION_H_
#define TENSORFLOW_C_C_API_DEPRECATED_SESSION_H_

#include <stddef.h>

#include "tensorflow/c/c_api_session.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_DeprecatedSession TF_DeprecatedSession;

TF_CAPI_EXPORT TF_DeprecatedSession* TF_NewDeprecatedSession(const TF_SessionOptions* opts,
                                                             TF_Status* status);
TF_CAPI_EXPORT void TF_CloseDeprecatedSession(TF_DeprecatedSession* session, TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteDeprecatedSession(TFE_OPTIONAL TF_DeprecatedSession* session,
                                               TF_Status* status);

// Adds all of a serialized GraphDef, or nothing. Its nodes may use those that were added earlier.
TF_CAPI_EXPORT void TF_ExtendGraph(TF_DeprecatedSession* session,
                                   TFE_ARRAY(proto_len) const void* proto, size_t proto_len,
                                   TF_Status* status);

// These four are like those of a TF_Session. A tensor's name is "node:1", or "node" for output 0.
TF_CAPI_EXPORT void TF_Run(TF_DeprecatedSession* session, TFE_OPTIONAL const TF_Buffer* run_options,
                           TFE_ARRAY(ninputs) const char** input_names,
                           TFE_ARRAY(ninputs) TF_Tensor** inputs, int ninputs,
                           TFE_ARRAY(noutputs) const char** output_names,
                           TFE_OUTPUTS(noutputs) TF_Tensor** outputs, int noutputs,
                           TFE_ARRAY(ntargets) const char** target_oper_names, int ntargets,
                           TFE_OPTIONAL TF_Buffer* run_metadata, TF_Status* status);
TF_CAPI_EXPORT void TF_PRunSetup(TF_DeprecatedSession* session,
                                 TFE_ARRAY(ninputs) const char** input_names, int ninputs,
                                 TFE_ARRAY(noutputs) const char** output_names, int noutputs,
                                 TFE_ARRAY(ntargets) const char** target_oper_names, int ntargets,
                                 const char** handle, TF_Status* status);
TF_CAPI_EXPORT void TF_PRun(TF_DeprecatedSession* session, const char* handle,
                            TFE_ARRAY(ninputs) const char** input_names,
                            TFE_ARRAY(ninputs) TF_Tensor** inputs, int ninputs,
                            TFE_ARRAY(noutputs) const char** output_names,
                            TFE_OUTPUTS(noutputs) TF_Tensor** outputs, int noutputs,
                            TFE_ARRAY(ntargets) const char** target_oper_names, int ntargets,
                            TF_Status* status);
TF_CAPI_EXPORT TF_DeviceList* TF_DeprecatedSessionListDevices(TF_DeprecatedSession* session,
                                                              TF_Status* status);

// Closes every session that C has made, of either kind. That frees the resources in all their
// containers, named here or not.
TF_CAPI_EXPORT void TF_Reset(const TF_SessionOptions* opt,
                             TFE_ARRAY(ncontainers) const char** containers, int ncontainers,
                             TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_C_API_DEPRECATED_SESSION_H_
