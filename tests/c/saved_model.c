// TF_LoadSessionFromSavedModel. The argument is a model's folder.
#include "support.h"

static TF_Session* load(TF_Graph* graph, const char* tag, TF_Buffer* meta_graph) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Session* session =
      TF_LoadSessionFromSavedModel(options, NULL, argument, &tag, 1, graph, meta_graph, status);
  TF_DeleteSessionOptions(options);
  return session;
}

TEST(misuse) {
  TF_Graph* graph = TF_NewGraph();
  TF_Buffer* meta_graph = TF_NewBuffer();
  CHECK(!load(graph, "train", meta_graph));
  FAILS(TF_NOT_FOUND, "['serve']", "unknown-tag");
  CHECK(!load(graph, NULL, meta_graph));
  FAILS(TF_INVALID_ARGUMENT, "null", "null-pointer");
  TF_Session* session = load(graph, "serve", meta_graph);
  CHECK(session && memmem(meta_graph->data, meta_graph->length, "serving_default", 15));
  CHECK(!load(graph, "serve", meta_graph));
  FAILS(TF_INVALID_ARGUMENT, "meta_graph_def", "full-buffer");
  CHECK(!load(graph, "serve", NULL));
  FAILS(TF_INVALID_ARGUMENT, "must be empty", "name-taken");
  CHECK(TF_GraphOperationByName(graph, "x"));
  TF_DeleteBuffer(meta_graph);
  TF_DeleteGraph(graph);
  TF_DeleteSession(session, status);
}

TEST(failed_restore) {
  TF_Graph* graph = TF_NewGraph();
  CHECK(!load(graph, "serve", NULL));
  CHECK(TF_GetCode(status) == TF_NOT_FOUND);
  SAYS("saved_model.pbtxt");
  CHECK(!TF_GraphNextOperation(graph, &(size_t){0}));
  TF_DeleteGraph(graph);
}
