// Trains a small classifier on a plugin's device, with a gradient tape. It learns whether a point
// lies inside a circle.
//
//   train_classifier PLUGIN
#include <stdio.h>
#include <stdlib.h>

#include "tfe/plugin.h"
#include "tfe/tape.h"

#define DEVICE "/job:localhost/replica:0/task:0/device:CUSTOM:0"

enum { POINTS = 256, HIDDEN = 16, WEIGHTS = 4, MAX_STEPS = 2000 };

typedef TFE_TensorHandle* Handle;

static TFE_Context* context;
static TF_Status* status;

static void check(void) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

// ---- Handles. Those of one step are deleted together at its end. ----

static Handle temporaries[64];
static int temporary_count;

static Handle temporary(Handle handle) { return temporaries[temporary_count++] = handle; }

static void delete_temporaries(void) {
  while (temporary_count) TFE_DeleteTensorHandle(temporaries[--temporary_count]);
}

// Takes the tensor over.
static Handle to_device(TF_Tensor* tensor) {
  Handle on_cpu = TFE_NewTensorHandle(tensor, status);
  check();
  TF_DeleteTensor(tensor);
  Handle handle = TFE_TensorHandleCopyToDevice(temporary(on_cpu), context, DEVICE, status);
  check();
  return handle;
}

// Ops go to the device because their inputs are there. Returns the first output.
static Handle run(const char* name, Handle x, Handle y) {
  TFE_Op* op = TFE_NewOp(context, name, status);
  check();
  TFE_OpAddInput(op, x, status);
  if (y && TF_GetCode(status) == TF_OK) TFE_OpAddInput(op, y, status);
  check();
  Handle outputs[2];
  int count = 2;
  TFE_Execute(op, outputs, &count, status);
  check();
  TFE_DeleteOp(op);
  for (int i = 0; i < count; i++) temporary(outputs[i]);
  return outputs[0];
}

// ---- The data and the model ----

static int32_t labels[POINTS];

// Uniform in [-1, 1). The last `rank` dims count.
static TF_Tensor* random_floats(int rank, int64_t rows, int64_t columns) {
  static uint32_t state = 1;
  TF_Tensor* tensor = TFE_AllocateHostTensor(context, TF_FLOAT,
                                             (int64_t[]){rows, columns} + 2 - rank, rank, status);
  check();
  float* values = TF_TensorData(tensor);
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++) {
    state = state * 1664525 + 1013904223;
    values[i] = (float)(state >> 8) / (1 << 23) - 1;
  }
  return tensor;
}

static TF_Tensor* label(TF_Tensor* points) {
  const float* xy = TF_TensorData(points);
  for (int i = 0; i < POINTS; i++, xy += 2) labels[i] = xy[0] * xy[0] + xy[1] * xy[1] < 0.6f;
  return TF_NewTensor(TF_INT32, (int64_t[]){POINTS}, 1, labels, sizeof labels, NULL, NULL);
}

static Handle logits_of(Handle points, const Handle* weights) {
  Handle hidden = run("Tanh", run("BiasAdd", run("MatMul", points, weights[0]), weights[1]), NULL);
  return run("BiasAdd", run("MatMul", hidden, weights[2]), weights[3]);
}

static double accuracy_of(Handle logits) {
  TF_Tensor* tensor = TFE_TensorHandleResolve(logits, status);
  check();
  const float* scores = TF_TensorData(tensor);
  int right = 0;
  for (int i = 0; i < POINTS; i++) right += (scores[2 * i + 1] > scores[2 * i]) == labels[i];
  TF_DeleteTensor(tensor);
  return (double)right / POINTS;
}

// One step of gradient descent. Returns the accuracy before it.
static double train(Handle points, Handle classes, Handle rate, Handle* weights) {
  TFE_Tape* tape = TFE_NewTape(/*persistent=*/false, status);
  for (int i = 0; i < WEIGHTS; i++) TFE_TapeWatch(tape, weights[i], status);
  TFE_TapeStart(tape, status);
  check();
  Handle logits = logits_of(points, weights);
  Handle losses = run("SparseSoftmaxCrossEntropyWithLogits", logits, classes);
  Handle gradients[WEIGHTS];
  TFE_TapeGradient(tape, &losses, 1, weights, WEIGHTS, NULL, TFE_UNCONNECTED_ZERO, gradients,
                   status);
  check();
  TFE_DeleteTape(tape);

  for (int i = 0; i < WEIGHTS; i++) {
    Handle next = run("Sub", temporary(weights[i]), run("Mul", temporary(gradients[i]), rate));
    weights[i] = TFE_TensorHandleCopySharingTensor(next, status);
  }
  double accuracy = accuracy_of(logits);
  delete_temporaries();
  return accuracy;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: train_classifier PLUGIN\n");
    return 2;
  }
  status = TF_NewStatus();
  TFE_ContextOptions* options = TFE_NewContextOptions();
  context = TFE_NewContext(options, status);
  check();
  TFE_DeleteContextOptions(options);
  TFE_LoadPlugin(context, argv[1], "quiet", status);
  check();

  TF_Tensor* coordinates = random_floats(2, POINTS, 2);
  Handle classes = to_device(label(coordinates));
  Handle points = to_device(coordinates);
  static float learning_rate = 0.5f / POINTS;
  Handle rate =
      to_device(TF_NewTensor(TF_FLOAT, NULL, 0, &learning_rate, sizeof learning_rate, NULL, NULL));
  Handle weights[WEIGHTS];
  weights[0] = to_device(random_floats(2, 2, HIDDEN));
  weights[1] = to_device(random_floats(1, 1, HIDDEN));
  weights[2] = to_device(random_floats(2, HIDDEN, 2));
  weights[3] = to_device(random_floats(1, 1, 2));

  int steps = 0;
  double accuracy = 0;
  for (; accuracy < 0.97 && steps < MAX_STEPS; steps++)
    accuracy = train(points, classes, rate, weights);
  printf("%.1f%% right after %d steps\n", 100 * accuracy, steps);

  for (int i = 0; i < WEIGHTS; i++) temporary(weights[i]);
  temporary(points), temporary(classes), temporary(rate);
  delete_temporaries();
  TFE_DeleteContext(context);
  TF_DeleteStatus(status);
  return accuracy < 0.97;
}
