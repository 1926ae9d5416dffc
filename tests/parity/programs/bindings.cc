// What bindings and op generators use: ApiDefs, questions about ops, and small conveniences.
#include "graph_common.h"
#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/experimental/grappler/grappler.h"

using Shape = std::vector<int64_t>;
const Shape kUnknownRank = {-2};

// Deletes the buffer.
static void PrintBuffer(const char* label, TF_Buffer* buffer) {
  Report(label);
  if (buffer) PrintBytes(buffer->data, buffer->length);
  printf(buffer ? "\n" : "null\n");
  TF_DeleteBuffer(buffer);
}

static void ApiDefs() {
  TF_Buffer* ops = TF_GetAllOpList();
  TF_ApiDefMap* map = TF_NewApiDefMap(ops, status);
  TF_DeleteBuffer(ops);
  for (std::string text : {
           "op { graph_op_name: 'Sum' visibility: HIDDEN endpoint { name: 'math.sum' }\n"
           "  summary: 'Adds up `input` over `reduction_indices`.'\n"
           "  description: <<END\nTwo \"lines\",\n  with `keep_dims`: \\ é\nEND\n"
           "  in_arg { name: 'reduction_indices' rename_to: 'axis' description: 'Of `input`.' }\n"
           "  attr { name: 'keep_dims' rename_to: 'keep' default_value { b: true } }\n"
           "  arg_order: 'reduction_indices' arg_order: 'input' }",
           "op { graph_op_name: 'Sum' description_prefix: 'A' description_suffix: 'Z' }",
           "op { graph_op_name: 'Nope' summary: 'Passed over.' }",
           "op { graph_op_name: 'Neg' in_arg { name: 'nope' } }",
           "op { graph_op_name: 'Neg' arg_order: 'y' }",
           "op { graph_op_name: 'Neg' sumary: '' }",
           "# Nothing.",
       }) {
    TF_ApiDefMapPut(map, text.data(), text.size(), status);
    Report("put");
  }
  for (const char* name : {"Sum", "Neg", "Nope"}) {
    PrintBuffer(name, TF_ApiDefMapGet(map, name, strlen(name), status));
  }
  TF_ApiDefMapPut(map, "", 0, status);
  Report("put after get");
  TF_DeleteApiDefMap(map);
  TF_Buffer corrupt = {"\n\7", 2, nullptr};
  TF_NewApiDefMap(&corrupt, status);
  Report("corrupt list");
}

static void Kernels() {
  struct Case {
    const char *op, *device;
    std::vector<TF_DataType> types;
  };
  for (Case c : std::vector<Case>{{"Neg", "CPU", {TF_FLOAT}},
                                  {"Neg", "CPU", {TF_STRING}},
                                  {"Neg", "CPU", {TF_FLOAT, TF_STRING}},
                                  {"Neg", "CPU", {}},
                                  {"Neg", "NONE", {TF_FLOAT}},
                                  {"Sum", "CPU", {TF_INT32}},
                                  {"NoOp", "CPU", {}},
                                  {"Nope", "CPU", {}}}) {
    TF_AttrBuilder* builder = TF_NewAttrBuilder(c.op);
    for (TF_DataType type : c.types) TF_AttrBuilderSetType(builder, "T", type);
    TF_AttrBuilderCheckCanRunOnDevice(builder, c.device, status);
    Report(c.op);
    TF_DeleteAttrBuilder(builder);
  }
  TF_AttrBuilder* builder = TF_NewAttrBuilder("IdentityN");
  TF_DataType types[] = {TF_FLOAT, TF_STRING};
  TF_AttrBuilderSetTypeList(builder, "T", types, 2);
  TF_AttrBuilderCheckCanRunOnDevice(builder, "CPU", status);
  Report("IdentityN");
  TF_DeleteAttrBuilder(builder);
  for (const char* op : {"ConcatV2", "IdentityN", "Nope"}) {
    for (int index : {-1, 0, 1, 2}) {
      const char* name = TF_GetNumberAttrForOpListInput(op, index, status);
      Report(name ? name : op);
    }
  }
}

static void Infer(TFE_Context* context, const char* name, std::vector<Shape> shapes,
                  std::vector<TF_Tensor*> values = {}) {
  TFE_Op* op = NewOp(context, name);
  TF_ShapeAndTypeList *inputs = TF_NewShapeAndTypeList(shapes.size()), *outputs = nullptr;
  for (size_t i = 0; i < shapes.size(); i++) {
    if (shapes[i] == kUnknownRank) {
      TF_ShapeAndTypeListSetUnknownShape(inputs, i);
    } else {
      TF_ShapeAndTypeListSetShape(inputs, i, shapes[i].data(), shapes[i].size());
    }
    TF_ShapeAndTypeListSetDtype(inputs, i, TF_FLOAT);
  }
  TFE_InferShapes(op, inputs, values.empty() ? nullptr : values.data(), nullptr, nullptr, &outputs,
                  nullptr, status);
  Report(name);
  for (int i = 0; outputs && i < outputs->num_items; i++) {
    TF_ShapeAndType item = outputs->items[i];
    printf("  dtype %d, rank %d:", item.dtype, item.num_dims);
    for (int d = 0; d < item.num_dims; d++) printf(" %ld", item.dims[d]);
    printf("\n");
  }
  auto** lists = static_cast<TF_ShapeAndTypeList**>(calloc(2, sizeof inputs));
  lists[0] = inputs, lists[1] = outputs;
  TF_DeleteShapeAndTypeListArray(lists, 2);
  for (TF_Tensor* value : values) TF_DeleteTensor(value);
  TFE_DeleteOp(op);
}

static void Shapes(TFE_Context* context) {
  Infer(context, "MatMul", {{3, 2}, {2, 4}});
  Infer(context, "MatMul", {{-1, 2}, kUnknownRank});
  Infer(context, "MatMul", {{3, 2}, {3, 4}});
  Infer(context, "MatMul", {{3, 2}});
  Infer(context, "Neg", {kUnknownRank});
  Infer(context, "Unique", {{5}});
  Infer(context, "Reshape", {{6}, {2}});
  Infer(context, "Reshape", {{6}, {2}}, {nullptr, IntTensor({2}, {3, -1})});
  Infer(context, "Fill", {{2}, {}}, {IntTensor({2}, {4, 5}), nullptr});
}

static void HandleData() {
  TF_Graph* graph = TF_NewGraph();
  TF_Output handle = Placeholder(graph, "handle", TF_RESOURCE);
  PrintBuffer("unknown", TF_GetHandleShapeAndType(graph, handle));
  std::string floats = "\10\1\22\10\n\4\22\2\10\3\20\1";  // Of shape [3].
  TF_SetHandleShapeAndType(graph, handle, floats.data(), floats.size(), status);
  PrintBuffer("set", TF_GetHandleShapeAndType(graph, handle));
  PrintShape(graph, AddNode(graph, "ReadVariableOp", "read", {handle},
                            [](auto* desc) { TF_SetAttrType(desc, "dtype", TF_FLOAT); }));
  TF_SetHandleShapeAndType(graph, handle, "\22\7", 2, status);
  Report("corrupt");
  TF_DeleteGraph(graph);
}

static void FunctionLibrary() {
  TF_Buffer graph_def = {"\22\7\n\5\n\3\n\1f", 9, nullptr};  // It has the empty function "f".
  TF_FunctionLibraryDefinition* library = TF_NewFunctionLibraryDefinition(&graph_def, status);
  for (const char* name : {"f", "NoOp", "g"}) {
    TF_Buffer* op_def = TF_NewBuffer();
    TF_LookUpOpDef(library, name, op_def, status);
    PrintBuffer(name, op_def);
  }
  TF_DeleteFunctionLibraryDefinition(library);
}

static void Listening(TFE_Context* context) {
  TF_RegisterLogListener([](const char* text) { printf("heard <%s>\n", text); });
  Handle number = Ints({}, {7}), text = Run("AsString", NewOp(context, "AsString", {number})).at(0);
  Try("PrintV2", NewOp(context, "PrintV2", {text}));
  Delete({number, text});
}

static void Aborting(TFE_Context* context) {
  int32_t value = 1;
  Handle one = TFE_NewTensorHandleFromScalar(TF_INT32, &value, sizeof value, status);
  Show("scalar", one);
  for (const char* label : {"before aborting", "after aborting"}) {
    TFE_Op* op = NewOp(context, "CollectiveReduceV2", {one, one, one, one});
    TFE_OpSetAttrString(op, "merge_op", "Add", 3);
    TFE_OpSetAttrString(op, "final_op", "Id", 2);
    Try(label, op);
    TF_SetStatus(status, TF_UNAVAILABLE, "a peer is down");
    TFE_AbortCollectiveOps(context, status);
    Report("abort");
  }
  Delete({one});
}

int main(int argc, char** argv) {
  TF_InitMain("usage", &argc, &argv);
  PrintBuffer("config", TF_CreateConfig(0, 1, 3));
  PrintBuffer("config", TF_CreateConfig(0, 0, 1));
  for (int trace : {0, 1}) PrintBuffer("run options", TF_CreateRunOptions(trace));
  TF_MakeInternalErrorStatus(status, "mine");
  printf("%s\n", TF_Message(status));
  Report("internal");
  ApiDefs();
  Kernels();
  HandleData();
  FunctionLibrary();
  TFE_Context* context = NewContext();
  Shapes(context);
  Listening(context);
  Aborting(context);
  TFE_DeleteContext(context);
  PrintBuffer("config with XLA", TF_CreateConfig(1, 0, 1));
}
