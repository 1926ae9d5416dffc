// Part of c_api.h: lists of devices.

#ifndef TENSORFLOW_C_C_API_DEVICES_H_
#define TENSORFLOW_C_C_API_DEVICES_H_

#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

// A snapshot of physical devices.
typedef struct TF_DeviceList TF_DeviceList;

TF_CAPI_EXPORT void TF_DeleteDeviceList(TFE_OPTIONAL TF_DeviceList* list);
TF_CAPI_EXPORT int TF_DeviceListCount(const TF_DeviceList* list);

// The full name, such as "/job:localhost/replica:0/task:0/device:CPU:0".
TF_CAPI_EXPORT const char* TF_DeviceListName(const TF_DeviceList* list, int index,
                                             TF_Status* status);

// The type, such as "CPU".
TF_CAPI_EXPORT const char* TF_DeviceListType(const TF_DeviceList* list, int index,
                                             TF_Status* status);

// A nominal figure, which limits nothing.
TF_CAPI_EXPORT int64_t TF_DeviceListMemoryBytes(const TF_DeviceList* list, int index,
                                                TF_Status* status);

// A random number, never 0, that tells this device from others of its name.
TF_CAPI_EXPORT uint64_t TF_DeviceListIncarnation(const TF_DeviceList* list, int index,
                                                 TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_C_API_DEVICES_H_
