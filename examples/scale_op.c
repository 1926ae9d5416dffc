// A plugin with one op, Scale, which multiplies a float tensor by its attribute `factor`.
//
//   cc -shared -fPIC examples/scale_op.c $(tfe config --cflags) -o scale_op.so
//
// The same binary loads into TensorFlow, though without the gradient.
#include <stdio.h>
#include <stdlib.h>

#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"
#include "tfe/tape.h"

// TensorFlow lacks the first, and keeps the others in a library that a plugin may not see.
#pragma weak TFE_RegisterGradient
#pragma weak TFE_DeleteOp
#pragma weak TFE_Execute
#pragma weak TFE_NewOp
#pragma weak TFE_OpAddAttrs
#pragma weak TFE_OpAddInput
#pragma weak TFE_OpGetAttrs
#pragma weak TFE_OpGetContext

enum { MAX_RANK = 254 };

static bool ok(const TF_Status* status) { return TF_GetCode(status) == TF_OK; }

static void infer_shape(TF_ShapeInferenceContext* ctx, TF_Status* status) {
  TF_ShapeHandle* shape = TF_NewShapeHandle();
  TF_ShapeInferenceContextGetInput(ctx, 0, shape, status);
  if (ok(status)) TF_ShapeInferenceContextSetOutput(ctx, 0, shape, status);
  TF_DeleteShapeHandle(shape);
}

static void* create(TF_OpKernelConstruction* ctx) {
  TF_Status* status = TF_NewStatus();
  float* factor = malloc(sizeof *factor);
  if (factor) {
    TF_OpKernelConstruction_GetAttrFloat(ctx, "factor", factor, status);
  } else {
    TF_SetStatus(status, TF_RESOURCE_EXHAUSTED, "no memory for the kernel");
  }
  if (!ok(status)) TF_OpKernelConstruction_Failure(ctx, status);
  TF_DeleteStatus(status);
  return factor;
}

static TF_Tensor* allocate_like(TF_OpKernelContext* ctx, const TF_Tensor* x, TF_Status* status) {
  int64_t dims[MAX_RANK];
  for (int i = 0; i < TF_NumDims(x); i++) dims[i] = TF_Dim(x, i);
  return TF_AllocateOutput(ctx, 0, TF_FLOAT, dims, TF_NumDims(x), TF_TensorByteSize(x), status);
}

static void compute(void* factor, TF_OpKernelContext* ctx) {
  TF_Status* status = TF_NewStatus();
  TF_Tensor *x = NULL, *y = NULL;
  TF_GetInput(ctx, 0, &x, status);
  if (ok(status)) y = allocate_like(ctx, x, status);
  if (ok(status)) {
    const float* from = TF_TensorData(x);
    float* to = TF_TensorData(y);
    for (int64_t i = 0, n = TF_TensorElementCount(x); i < n; i++) to[i] = from[i] * *(float*)factor;
  } else {
    TF_OpKernelContext_Failure(ctx, status);
  }
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  TF_DeleteStatus(status);
}

// The op is linear, so its gradient is the op itself, with the same attributes.
static void gradient(const TFE_Op* op, TFE_TensorHandle* const* outputs,
                     TFE_TensorHandle* const* output_gradients, int num_outputs,
                     TFE_TensorHandle** input_gradients, TF_Status* status, void* user_data) {
  (void)outputs, (void)user_data;
  TFE_Op* scale = TFE_NewOp(TFE_OpGetContext(op, status), "Scale", status);
  if (!ok(status)) return;
  TFE_OpAddAttrs(scale, TFE_OpGetAttrs(op));
  TFE_OpAddInput(scale, output_gradients[0], status);
  if (ok(status)) TFE_Execute(scale, input_gradients, &num_outputs, status);
  TFE_DeleteOp(scale);
}

static void register_op(TF_Status* status) {
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("Scale");
  TF_OpDefinitionBuilderAddInput(op, "x: float");
  TF_OpDefinitionBuilderAddOutput(op, "y: float");
  TF_OpDefinitionBuilderAddAttr(op, "factor: float = 2");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, infer_shape);
  TF_RegisterOpDefinition(op, status);
}

static void register_kernel(TF_Status* status) {
  TF_KernelBuilder* kernel = TF_NewKernelBuilder("Scale", "CPU", create, compute, free);
  TF_RegisterKernelBuilder("ScaleOnCpu", kernel, status);
}

// TF_LoadLibrary calls no entry point, so an op library registers as it is opened.
__attribute__((constructor)) static void register_all(void) {
  TF_Status* status = TF_NewStatus();
  register_op(status);
  if (ok(status)) register_kernel(status);
  if (ok(status) && TFE_RegisterGradient) TFE_RegisterGradient("Scale", gradient, NULL, status);
  if (!ok(status)) fprintf(stderr, "scale_op: %s\n", TF_Message(status));
  TF_DeleteStatus(status);
}
