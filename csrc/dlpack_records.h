// DLPack's structs, and what dlpack.c shares with tfe/bridge/dlpack.py. Part of records.h.
#ifndef TFE_DLPACK_RECORDS_H_
#define TFE_DLPACK_RECORDS_H_

#include <stdint.h>

typedef struct DLDevice {
  int32_t device_type;
  int32_t device_id;
} DLDevice;

typedef struct DLDataType {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} DLDataType;

typedef struct DLTensor {
  void* data;
  DLDevice device;
  int32_t ndim;
  DLDataType dtype;
  int64_t* shape;
  int64_t* strides;  // In elements. Null if the tensor is dense.
  uint64_t byte_offset;
} DLTensor;

typedef struct DLManagedTensor {
  DLTensor dl_tensor;
  void* manager_ctx;
  void (*deleter)(struct DLManagedTensor* self);
} DLManagedTensor;

typedef struct DLPackVersion {
  uint32_t major;
  uint32_t minor;
} DLPackVersion;

typedef struct DLManagedTensorVersioned {
  DLPackVersion version;
  void* manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned* self);
  uint64_t flags;
  DLTensor dl_tensor;
} DLManagedTensorVersioned;

// The deleters of tfe's exports, whose `manager_ctx` is a reference to a Python object.
TFE_SHARED void tfe_delete_legacy(DLManagedTensor* managed);
TFE_SHARED void tfe_delete_versioned(DLManagedTensorVersioned* managed);

TFE_SHARED void tfe_destroy_capsule(void* capsule);
TFE_SHARED DLDevice* tfe_new_dl_device(int32_t type, int32_t id);

#endif  // TFE_DLPACK_RECORDS_H_
