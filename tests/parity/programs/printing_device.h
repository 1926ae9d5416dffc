// A custom device that prints each callback, and forwards to the device beneath it.
#pragma once

#include "common.h"

struct Printing {
  std::string name, beneath;
  int made = 0;
};

struct Wrapped {
  Printing* device;
  Handle inner;
  int number;
};

inline bool pin_answer = false;

inline const char* Short(const char* name) { return *name ? strstr(name, "device:") : "nothing"; }

inline Handle Wrap(TFE_Context* context, Printing* device, Handle inner, TF_Status* s) {
  TFE_CustomDeviceTensorHandle methods;
  methods.num_dims = [](void* data, TF_Status* s) {
    return TFE_TensorHandleNumDims(static_cast<Wrapped*>(data)->inner, s);
  };
  methods.dim = [](void* data, int index, TF_Status* s) {
    return TFE_TensorHandleDim(static_cast<Wrapped*>(data)->inner, index, s);
  };
  methods.deallocator = [](void* data) {
    auto* wrapped = static_cast<Wrapped*>(data);
    printf("  [%s] free %d\n", Short(wrapped->device->name.c_str()), wrapped->number);
    TFE_DeleteTensorHandle(wrapped->inner);
    delete wrapped;
  };
  return TFE_NewCustomDeviceTensorHandle(context, device->name.c_str(),
                                         TFE_TensorHandleDataType(inner),
                                         new Wrapped{device, inner, device->made++}, methods, s);
}

inline Handle Unwrap(Printing* device, Handle handle, TF_Status* s) {
  if (device->name != TFE_TensorHandleDeviceName(handle, s)) return handle;
  return static_cast<Wrapped*>(TFE_TensorHandleDevicePointer(handle, s))->inner;
}

inline void Forward(const TFE_Op* op, int* count, Handle* outputs, TF_Status* s, void* info) {
  auto* device = static_cast<Printing*>(info);
  TFE_Context* context = TFE_OpGetContext(op, s);
  printf("  [%s] execute %s, asked for %s, room %d, cleared %d\n", Short(device->name.c_str()),
         TFE_OpGetName(op, s), Short(TFE_OpGetDevice(op, s)), *count,
         !*count || !outputs[*count - 1]);
  TFE_Op* inner = TFE_NewOp(context, TFE_OpGetName(op, s), s);
  TFE_OpAddAttrs(inner, TFE_OpGetAttrs(op));
  TFE_OpSetDevice(inner, device->beneath.c_str(), s);
  for (int i = 0; i < TFE_OpGetFlatInputCount(op, s); i++) {
    Handle input = TFE_OpGetFlatInput(op, i, s);
    printf("    input on %s\n", Short(TFE_TensorHandleDeviceName(input, s)));
    TFE_OpAddInput(inner, Unwrap(device, input, s), s);
  }
  TFE_Execute(inner, outputs, count, s);
  TFE_DeleteOp(inner);
  if (TF_GetCode(s) != TF_OK) return;
  for (int i = 0; i < *count; i++) outputs[i] = Wrap(context, device, outputs[i], s);
}

inline TFE_CustomDevice PrintingCallbacks() {
  TFE_CustomDevice callbacks;
  callbacks.execute = Forward;
  callbacks.copy_tensor_to_device = [](TFE_Context* context, Handle handle, TF_Status* s,
                                       void* info) {
    auto* device = static_cast<Printing*>(info);
    printf("  [%s] copy on from %s\n", Short(device->name.c_str()),
           Short(TFE_TensorHandleDeviceName(handle, s)));
    Handle inner = TFE_TensorHandleCopyToDevice(Unwrap(device, handle, s), context,
                                                device->beneath.c_str(), s);
    return inner ? Wrap(context, device, inner, s) : nullptr;
  };
  callbacks.copy_tensor_from_device = [](TFE_Context* context, Handle handle, const char* target,
                                         TF_Status* s, void* info) {
    auto* device = static_cast<Printing*>(info);
    printf("  [%s] copy off to '%s'\n", Short(device->name.c_str()), target);
    return TFE_TensorHandleCopyToDevice(Unwrap(device, handle, s), context, target, s);
  };
  callbacks.delete_device = [](void* info) {
    printf("  a device is deleted\n");
    delete static_cast<Printing*>(info);
  };
  return callbacks;
}

inline void Register(TFE_Context* context, const char* name, const char* beneath = LOCAL "CPU:0",
                     TFE_CustomDevice callbacks = PrintingCallbacks()) {
  TFE_RegisterCustomDevice(context, callbacks, name, new Printing{name, beneath, 0}, status);
  Report(name);
}
