// The parallel device: it runs each op once on each of its component devices, at the same time.

#ifndef TFE_PARALLEL_DEVICE_H_
#define TFE_PARALLEL_DEVICE_H_

#include "marks.h"
#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

// Registers a parallel device under a full name. Each component is the name of a physical or
// custom device of the context, in full or as in "CPU:1".
TF_CAPI_EXPORT void TFE_RegisterParallelDevice(TFE_Context* ctx, const char* device_name,
                                               TFE_ARRAY(num_components)
                                                   const char* const* components,
                                               int num_components, TF_Status* status);

// A new handle on the parallel device, from one for each component. They are copied to their
// components if need be, must have one dtype, and may differ in shape.
TF_CAPI_EXPORT TFE_TensorHandle* TFE_ParallelDevicePack(TFE_Context* ctx, const char* device_name,
                                                        TFE_ARRAY(num_parts)
                                                            TFE_TensorHandle** parts,
                                                        int num_parts, TF_Status* status);

// Writes a new handle for each component's part of `h`. `num_parts` is the number of components.
TF_CAPI_EXPORT void TFE_ParallelDeviceUnpack(TFE_TensorHandle* h,
                                             TFE_OUTPUTS(num_parts) TFE_TensorHandle** parts,
                                             int num_parts, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif  // TFE_PARALLEL_DEVICE_H_
