// Averages a number across three CPUs, with a collective on a parallel device.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/eager/c_api_experimental.h"
#include "tfe/parallel_device.h"

#define PARALLEL "/job:localhost/replica:0/task:0/device:PARALLEL:0"

enum { COMPONENTS = 3 };

static TF_Status* status;

static void check(void) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

static TFE_TensorHandle* scalar(TF_DataType dtype, const void* value) {
  TF_Tensor* tensor = TF_AllocateTensor(dtype, NULL, 0, TF_DataTypeSize(dtype));
  memcpy(TF_TensorData(tensor), value, TF_DataTypeSize(dtype));
  TFE_TensorHandle* handle = TFE_NewTensorHandle(tensor, status);
  check();
  TF_DeleteTensor(tensor);
  return handle;
}

// Takes `x` over.
static TFE_TensorHandle* average(TFE_Context* context, TFE_TensorHandle* x) {
  TFE_Op* op = TFE_NewOp(context, "CollectiveReduceV2", status);
  check();
  // After the value: the size of the group, its key, and the key of this use of it.
  TFE_TensorHandle* inputs[] = {x, scalar(TF_INT32, &(int32_t){COMPONENTS}),
                                scalar(TF_INT32, &(int32_t){1}), scalar(TF_INT32, &(int32_t){1})};
  for (int i = 0; i < 4; i++) {
    TFE_OpAddInput(op, inputs[i], status);
    check();
    TFE_DeleteTensorHandle(inputs[i]);
  }
  TFE_OpSetAttrString(op, "merge_op", "Add", 3);
  TFE_OpSetAttrString(op, "final_op", "Div", 3);
  TFE_TensorHandle* result;
  TFE_Execute(op, &result, &(int){1}, status);
  check();
  TFE_DeleteOp(op);
  return result;
}

int main(void) {
  status = TF_NewStatus();
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_Context* context = TFE_NewContext(options, status);
  check();
  TFE_DeleteContextOptions(options);
  TFE_SetLogicalCpuDevices(context, COMPONENTS, "", status);
  check();
  TFE_RegisterParallelDevice(context, PARALLEL, (const char*[]){"CPU:0", "CPU:1", "CPU:2"},
                             COMPONENTS, status);
  check();

  TFE_TensorHandle* parts[COMPONENTS];
  for (int i = 0; i < COMPONENTS; i++) parts[i] = scalar(TF_FLOAT, &(float){(float)(1 + i * i)});
  TFE_TensorHandle* packed = TFE_ParallelDevicePack(context, PARALLEL, parts, COMPONENTS, status);
  check();
  for (int i = 0; i < COMPONENTS; i++) TFE_DeleteTensorHandle(parts[i]);

  TFE_TensorHandle* mean = average(context, packed);
  TFE_ParallelDeviceUnpack(mean, parts, COMPONENTS, status);
  check();
  for (int i = 0; i < COMPONENTS; i++) {
    printf("CPU:%d has %.3f\n", TFE_TensorHandleDeviceID(parts[i], status),
           *(float*)TFE_TensorHandleDevicePointer(parts[i], status));
    TFE_DeleteTensorHandle(parts[i]);
  }
  TFE_DeleteTensorHandle(mean);
  TFE_DeleteContext(context);
  TF_DeleteStatus(status);
}
