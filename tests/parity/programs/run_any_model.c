// Runs a SavedModel, or a frozen graph, on bytes from a file. Prints its float32 output.
//
//   run_any_model MODEL META_GRAPH_FILE INPUT OUTPUT INPUT_FILE DTYPE SIZE...
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

static TF_Status* status;

static void check(void) {
  if (TF_GetCode(status) == TF_OK) return;
  printf("code %d\n", TF_GetCode(status));
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(0);
}

static size_t read_file(const char* path, void* data, size_t room) {
  FILE* file = fopen(path, "rb");
  size_t size = fread(data, 1, room, file);
  fclose(file);
  return size;
}

static TF_Session* load_frozen(const char* path, TF_SessionOptions* options, TF_Graph* graph) {
  static char data[1 << 20];
  TF_Buffer buffer = {data, read_file(path, data, sizeof data), NULL};
  TF_ImportGraphDefOptions* import_options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, &buffer, import_options, status);
  TF_DeleteImportGraphDefOptions(import_options);
  check();
  return TF_NewSession(graph, options, status);
}

static TF_Session* load(char** paths, TF_SessionOptions* options, TF_Graph* graph) {
  TF_Buffer* meta_graph = TF_NewBuffer();
  TF_Session* session = TF_LoadSessionFromSavedModel(
      options, NULL, paths[0], (const char*[]){"serve"}, 1, graph, meta_graph, status);
  FILE* file = fopen(paths[1], "wb");
  if (session) fwrite(meta_graph->data, 1, meta_graph->length, file);
  fclose(file);
  TF_DeleteBuffer(meta_graph);
  return session;
}

static TF_Output find(TF_Graph* graph, char* name) {
  TF_Operation* operation = TF_GraphOperationByName(graph, strtok(name, ":"));
  return (TF_Output){operation, atoi(strtok(NULL, ":"))};
}

int main(int argc, char** argv) {
  status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Session* session = strstr(argv[1], "frozen") ? load_frozen(argv[1], options, graph)
                                                  : load(argv + 1, options, graph);
  TF_DeleteSessionOptions(options);
  if (!session) TF_DeleteGraph(graph);
  check();

  int64_t dims[8];
  size_t size = 4;
  for (int i = 7; i < argc; i++) size *= (size_t)(dims[i - 7] = atoi(argv[i]));
  TF_Tensor *x = TF_AllocateTensor((TF_DataType)atoi(argv[6]), dims, argc - 7, size), *y;
  read_file(argv[5], TF_TensorData(x), size);
  TF_Output input = find(graph, argv[3]), output = find(graph, argv[4]);
  TF_SessionRun(session, NULL, &input, &x, 1, &output, &y, 1, NULL, 0, NULL, status);
  check();
  const float* values = TF_TensorData(y);
  for (int64_t i = 0; i < TF_TensorElementCount(y); i++) printf("%.9g\n", values[i]);

  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  TF_DeleteSession(session, status);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
}
