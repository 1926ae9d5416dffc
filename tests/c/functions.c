// Functions and imports, where tfe promises more than TensorFlow does.

#include "test_device.h"
#include "tfe/graphs.h"

static const char graph_text[] =
    "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"
    "node { name: 'y' op: 'Square' input: 'x' attr { key: 'T' value { type: DT_FLOAT } } }"
    "node { name: 'z' op: 'Neg' input: 'y' attr { key: 'T' value { type: DT_FLOAT } } }";

static void import_into(TF_Graph* graph, TF_ImportGraphDefOptions* options) {
  TF_GraphImportGraphDef(graph, &(TF_Buffer){graph_text, strlen(graph_text), NULL}, options,
                         status);
  TF_DeleteImportGraphDefOptions(options);
}

static TF_Graph* new_graph(void) {
  TF_Graph* graph = TF_NewGraph();
  import_into(graph, TF_NewImportGraphDefOptions());
  OK();
  return graph;
}

static TF_Function* to_function(TF_Graph* graph, int count, const TF_Operation* const* opers) {
  TF_Output x = {TF_GraphOperationByName(graph, "x"), 0};
  TF_Output z = {TF_GraphOperationByName(graph, "z"), 0};
  return TF_GraphToFunction(graph, "f", 0, count, opers, 1, &x, 1, &z, NULL, NULL, NULL, status);
}

static char seen[64];

static void record(const TFE_Op* op, int* count, Handle* outputs, TF_Status* s, void* info) {
  strcat(strcat(seen, TFE_OpGetName(op, s)), " ");
  forward(op, count, outputs, s, info);
}

TEST(split_calls) {
  TFE_CustomDevice device = good_device();
  device.execute = record;
  TFE_Context* context = context_with(device);
  TF_Graph* graph = new_graph();
  TF_Function* function = to_function(graph, -1, NULL);
  TF_DeleteGraph(graph);
  TFE_ContextAddFunction(context, function, status);
  TF_DeleteFunction(function);
  Handle x = filled(1, 1, 3);
  CHECK(take(run(context, "f", CUSTOM, x, NULL)) == -9);
  TFE_CustomDeviceSetSplitsCalls(context, CUSTOM, true, status);
  CHECK(take(run(context, "f", CUSTOM, x, NULL)) == -9);
  CHECK(!strcmp(seen, "f Square Neg "));
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(context);
}

TEST(foreign_operations) {
  TF_Graph *graph = new_graph(), *other = new_graph();
  TF_Operation* foreign = TF_GraphOperationByName(other, "y");
  CHECK(!to_function(graph, 1, (const TF_Operation*[]){foreign}));
  FAILS(TF_INVALID_ARGUMENT, "'y'", "wrong-graph");
  CHECK(!to_function(graph, 1, NULL));
  FAILS(TF_INVALID_ARGUMENT, "opers", "null-pointer");
  CHECK(!to_function(graph, -2, NULL));
  FAILS(TF_INVALID_ARGUMENT, "num_opers", "bad-count");

  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, (TF_Output){foreign, 0});
  TF_DeleteGraph(other);
  import_into(graph, options);
  FAILS(TF_INVALID_ARGUMENT, "'x'", "wrong-graph");
  CHECK(!to_function(graph, 1, (const TF_Operation*[]){foreign}));
  FAILS(TF_INVALID_ARGUMENT, "opers[0]", "wrong-kind");
  TF_DeleteGraph(graph);
}

TEST(refused_option_fails_the_import) {
  TF_Graph* graph = TF_NewGraph();
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, (TF_Output){NULL, 0});
  TF_ImportGraphDefOptionsAddReturnOperation(options, NULL);
  import_into(graph, options);
  FAILS(TF_INVALID_ARGUMENT, "AddInputMapping", "null-pointer");
  CHECK(!TF_GraphOperationByName(graph, "x"));
  TF_DeleteGraph(graph);

  graph = new_graph();
  options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, "again");
  TF_Output absent = {TF_GraphOperationByName(graph, "y"), 1};
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, absent);
  import_into(graph, options);
  FAILS(TF_INVALID_ARGUMENT, "AddInputMapping", "bad-index");
  TF_DeleteGraph(graph);
}

TEST(op_lists) {
  TF_Buffer* lists[] = {TF_GetAllOpList(), TF_GetAllRegisteredKernels(status)};
  for (int i = 0; i < 2; i++) {
    CHECK(memmem(lists[i]->data, lists[i]->length, "MatMul", 6));
    TF_DeleteBuffer(lists[i]);
  }
}
