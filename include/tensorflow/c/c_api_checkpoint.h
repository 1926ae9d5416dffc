// Part of c_api_experimental.h: reading a checkpoint's tensors, with no graph or session.

#ifndef TENSORFLOW_C_C_API_CHECKPOINT_H_
#define TENSORFLOW_C_C_API_CHECKPOINT_H_

#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"
#include "tensorflow/c/tf_tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

// An open checkpoint. Several threads may read from one.
typedef struct TF_CheckpointReader TF_CheckpointReader;

// `filename` is the checkpoint's prefix: the path of its index, without ".index".
TF_CAPI_EXPORT TF_CheckpointReader* TF_NewCheckpointReader(const char* filename, TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteCheckpointReader(TFE_OPTIONAL TF_CheckpointReader* reader);

// 1 if a tensor has the name, and 0 if none has.
TF_CAPI_EXPORT int TF_CheckpointReaderHasTensor(TF_CheckpointReader* reader, const char* name);

// The number of tensors. One that was saved in slices counts once.
TF_CAPI_EXPORT int TF_CheckpointReaderSize(TF_CheckpointReader* reader);

// A tensor's name, by its place in sorted order. It is valid until the reader is deleted.
TF_CAPI_EXPORT const char* TF_CheckpointReaderGetVariable(TF_CheckpointReader* reader, int index);

// The dtype, or 0 if no tensor has the name.
TF_CAPI_EXPORT TF_DataType TF_CheckpointReaderGetVariableDataType(TF_CheckpointReader* reader,
                                                                  const char* name);

// The rank, or -1 if no tensor has the name.
TF_CAPI_EXPORT int TF_CheckpointReaderGetVariableNumDims(TF_CheckpointReader* reader,
                                                         const char* name);

// Writes the sizes to `dims`. `num_dims` must be the rank.
TF_CAPI_EXPORT void TF_CheckpointReaderGetVariableShape(TF_CheckpointReader* reader,
                                                        const char* name,
                                                        TFE_OPTIONAL int64_t* dims, int num_dims,
                                                        TF_Status* status);

// Reads the value and verifies its checksum. The caller deletes the result.
TF_CAPI_EXPORT TF_Tensor* TF_CheckpointReaderGetTensor(TF_CheckpointReader* reader,
                                                       const char* name, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_C_API_CHECKPOINT_H_
