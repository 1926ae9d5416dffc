// Sharing tensors with other libraries through DLPack, without copying. The structs behind the
// `void*` are those of DLPack's own header, dlpack/dlpack.h.

#ifndef TENSORFLOW_C_EAGER_DLPACK_H_
#define TENSORFLOW_C_EAGER_DLPACK_H_

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

// A new DLDevice for a handle on a CPU. The caller frees it with `free`.
TF_CAPI_EXPORT void* TFE_GetDLDevice(TFE_TensorHandle* h, TF_Status* status);

// A new DLManagedTensor over the handle's memory, which is dense and must not be written to. It
// may outlive the handle. Its deleter must be called once, from any thread.
TF_CAPI_EXPORT void* TFE_HandleToDLPack(TFE_TensorHandle* h, TF_Status* status);

// A new handle over a DLManagedTensor's memory. On success tfe calls the deleter, as soon as no
// tensor uses the memory. On failure `dlm` stays the caller's.
TF_CAPI_EXPORT TFE_TensorHandle* TFE_HandleFromDLPack(void* dlm, TF_Status* status,
                                                      TFE_Context* ctx);

// Calls a DLManagedTensor's deleter, if it has one.
TF_CAPI_EXPORT void TFE_CallDLManagedTensorDeleter(TFE_OPTIONAL void* dlm_ptr);

#ifdef __cplusplus
}

// Where TensorFlow declares them.
namespace tensorflow {
// The name of a Python capsule that holds a DLManagedTensor.
const char* const kDlTensorCapsuleName = "dltensor";

using ::TFE_CallDLManagedTensorDeleter;
using ::TFE_GetDLDevice;
using ::TFE_HandleFromDLPack;
using ::TFE_HandleToDLPack;
}  // namespace tensorflow
#endif

#endif  // TENSORFLOW_C_EAGER_DLPACK_H_
