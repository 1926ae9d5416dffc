// Runs a small dense network on a plugin's device and on the CPU, and compares the results.
//
//   forward_pass PLUGIN
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tfe/plugin.h"

#define LOCAL "/job:localhost/replica:0/task:0/device:"

static TFE_Context* context;
static TF_Status* status;

static void check(void) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

// Made-up numbers: a vector if `rows` is 0.
static TFE_TensorHandle* weights(int64_t rows, int64_t columns) {
  int64_t dims[] = {rows, columns};
  size_t count = (size_t)((rows ? rows : 1) * columns);
  TF_Tensor* tensor =
      TF_AllocateTensor(TF_FLOAT, rows ? dims : dims + 1, rows ? 2 : 1, count * sizeof(float));
  float* values = TF_TensorData(tensor);
  for (size_t i = 0; i < count; i++) values[i] = (float)sin((double)(i + count));
  TFE_TensorHandle* handle = TFE_NewTensorHandle(tensor, status);
  check();
  TF_DeleteTensor(tensor);
  return handle;
}

// Runs an op on `x` and, unless it is null, `y`. Deletes both.
static TFE_TensorHandle* run(const char* device, const char* name, TFE_TensorHandle* x,
                             TFE_TensorHandle* y) {
  TFE_Op* op = TFE_NewOp(context, name, status);
  check();
  TFE_OpSetDevice(op, device, status);
  check();
  TFE_TensorHandle* inputs[] = {x, y};
  for (int i = 0; i < 2 && inputs[i]; i++) {
    TFE_OpAddInput(op, inputs[i], status);
    check();
    TFE_DeleteTensorHandle(inputs[i]);  // The op has a reference of its own.
  }
  TFE_TensorHandle* result;
  int count = 1;
  TFE_Execute(op, &result, &count, status);
  check();
  TFE_DeleteOp(op);
  return result;
}

static TFE_TensorHandle* dense(const char* device, TFE_TensorHandle* x, int inputs, int outputs,
                               const char* activation) {
  x = run(device, "MatMul", x, weights(inputs, outputs));
  x = run(device, "BiasAdd", x, weights(0, outputs));
  return run(device, activation, x, NULL);
}

static TF_Tensor* forward_pass(const char* device) {
  TFE_TensorHandle* hidden = dense(device, weights(1, 4), 4, 8, "Relu");
  TFE_TensorHandle* output = dense(device, hidden, 8, 3, "Softmax");
  TF_Tensor* result = TFE_TensorHandleResolve(output, status);
  check();
  const float* values = TF_TensorData(result);
  printf("%-9s %.6f %.6f %.6f\n", device + strlen(LOCAL), values[0], values[1], values[2]);
  TFE_DeleteTensorHandle(output);
  return result;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: forward_pass PLUGIN\n");
    return 2;
  }
  status = TF_NewStatus();
  TFE_ContextOptions* options = TFE_NewContextOptions();
  context = TFE_NewContext(options, status);
  check();
  TFE_DeleteContextOptions(options);
  TFE_LoadPlugin(context, argv[1], "", status);
  check();

  TF_Tensor* custom = forward_pass(LOCAL "CUSTOM:0");
  TF_Tensor* cpu = forward_pass(LOCAL "CPU:0");
  bool equal = memcmp(TF_TensorData(custom), TF_TensorData(cpu), TF_TensorByteSize(cpu)) == 0;
  puts(equal ? "The results are equal." : "The results differ.");

  TF_DeleteTensor(custom);
  TF_DeleteTensor(cpu);
  TFE_DeleteContext(context);
  TF_DeleteStatus(status);
  return !equal;
}
