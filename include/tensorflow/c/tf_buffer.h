// Buffers: a block of bytes, most often a serialized protocol buffer.

#ifndef TENSORFLOW_C_TF_BUFFER_H_
#define TENSORFLOW_C_TF_BUFFER_H_

#include <stddef.h>

#include "tensorflow/c/c_api_macros.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_Buffer {
  const void* data;
  size_t length;
  // Called by TF_DeleteBuffer, unless null.
  void (*data_deallocator)(void* data, size_t length);
} TF_Buffer;

// An empty buffer, for a function to fill.
TF_CAPI_EXPORT TF_Buffer* TF_NewBuffer(void);

// A buffer that owns a copy of the bytes.
TF_CAPI_EXPORT TF_Buffer* TF_NewBufferFromString(TFE_ARRAY(proto_len) const void* proto,
                                                 size_t proto_len);

TF_CAPI_EXPORT void TF_DeleteBuffer(TFE_OPTIONAL TF_Buffer* buffer);

// The struct by value, for bindings that cannot follow a pointer.
TF_CAPI_EXPORT TF_Buffer TF_GetBuffer(TF_Buffer* buffer);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_TF_BUFFER_H_
