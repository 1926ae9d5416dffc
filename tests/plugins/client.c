// C code that a Python program hands its context and tensors to, through ctypes.
#include <stdio.h>
#include <stdlib.h>

#include "tfe/plugin.h"

TFE_TensorHandle* negate(TFE_Context* context, TFE_TensorHandle* x, const char* device,
                         TF_Status* status) {
  TFE_Op* op = TFE_NewOp(context, "Neg", status);
  TFE_OpSetDevice(op, device, status);
  TFE_OpAddInput(op, x, status);
  TFE_TensorHandle* result = NULL;
  if (TF_GetCode(status) == TF_OK) TFE_Execute(op, &result, &(int){1}, status);
  TFE_DeleteOp(op);
  return result;
}

static void call_in_late(int code, void* handle) {
  (void)code;
  TF_Status* status = TF_NewStatus();
  TFE_TensorHandleNumDims(handle, status);
  printf("late code %d\n", TF_GetCode(status));
  TFE_DeleteTensorHandle(handle);
}

int on_exit(void (*handler)(int, void*), void* argument);

void use_at_exit(TFE_TensorHandle* handle) { on_exit(call_in_late, handle); }
