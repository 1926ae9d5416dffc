// Part of c_api.h: loading filesystem plugins. filesystem_interface.h is for writing them.

#ifndef TENSORFLOW_C_C_API_FILESYSTEMS_H_
#define TENSORFLOW_C_C_API_FILESYSTEMS_H_

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

// Calls the library's TF_InitPlugin, and registers all of its schemes for the process, or none.
TF_CAPI_EXPORT void TF_RegisterFilesystemPlugin(const char* plugin_filename, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_C_API_FILESYSTEMS_H_
