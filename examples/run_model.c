// Runs a SavedModel, unchanged, op by op on a plugin's device.
//
//   run_model PLUGIN MODEL INPUT OUTPUT NUMBER...
//
// INPUT and OUTPUT are operations, as `tfe show MODEL` names them. The numbers are one row of
// input.
#include <stdio.h>
#include <stdlib.h>

#include "tfe/graphs.h"
#include "tfe/plugin.h"

static TF_Status* status;

static void check(void) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

static TFE_Context* context_with(const char* plugin) {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_Context* context = TFE_NewContext(options, status);
  check();
  TFE_DeleteContextOptions(options);
  TFE_LoadPlugin(context, plugin, "", status);
  check();
  return context;
}

static TF_Session* load(TFE_Context* context, const char* folder, TF_Graph* graph) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TFE_SessionOptionsSetContext(options, context, "/device:CUSTOM:0", status);
  check();
  const char* tags[] = {"serve"};
  TF_Session* session =
      TF_LoadSessionFromSavedModel(options, NULL, folder, tags, 1, graph, NULL, status);
  check();
  TF_DeleteSessionOptions(options);
  return session;
}

static TF_Output first_output(TF_Graph* graph, const char* name) {
  TF_Operation* operation = TF_GraphOperationByName(graph, name);
  if (!operation) {
    fprintf(stderr, "the model has no operation named %s\n", name);
    exit(1);
  }
  return (TF_Output){operation, 0};
}

static TF_Tensor* row(char** numbers, int count) {
  int64_t dims[] = {1, count};
  TF_Tensor* tensor = TF_AllocateTensor(TF_FLOAT, dims, 2, (size_t)count * sizeof(float));
  float* values = TF_TensorData(tensor);
  for (int i = 0; i < count; i++) values[i] = strtof(numbers[i], NULL);
  return tensor;
}

int main(int argc, char** argv) {
  if (argc < 6) {
    fprintf(stderr, "usage: run_model PLUGIN MODEL INPUT OUTPUT NUMBER...\n");
    return 2;
  }
  status = TF_NewStatus();
  TFE_Context* context = context_with(argv[1]);
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session = load(context, argv[2], graph);
  puts("The model is loaded.");

  TF_Output input = first_output(graph, argv[3]), output = first_output(graph, argv[4]);
  TF_Tensor *x = row(argv + 5, argc - 5), *y;
  TF_SessionRun(session, NULL, &input, &x, 1, &output, &y, 1, NULL, 0, NULL, status);
  check();
  const float* values = TF_TensorData(y);
  int64_t count = TF_TensorType(y) == TF_FLOAT ? TF_TensorElementCount(y) : 0;
  for (int64_t i = 0; i < count; i++) printf("%.4f%c", values[i], i + 1 < count ? ' ' : '\n');

  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  TF_DeleteSession(session, status);
  TF_DeleteGraph(graph);
  TFE_DeleteContext(context);
  TF_DeleteStatus(status);
}
