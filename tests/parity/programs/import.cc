// Exporting a graph, and importing it with each option.

#include <algorithm>

#include "function_common.h"

using Options = TF_ImportGraphDefOptions;

static TF_Buffer* Export(TF_Graph* graph) {
  TF_Buffer* buffer = TF_NewBuffer();
  TF_GraphToGraphDef(graph, buffer, status);
  Report("export");
  return buffer;
}

static void PrintNode(TF_Operation* oper) {
  printf("  %s on '%s':", TF_OperationName(oper), TF_OperationDevice(oper));
  for (int i = 0; i < TF_OperationNumInputs(oper); i++) {
    printf(" %s", TF_OperationName(TF_OperationInput({oper, i}).oper));
  }
  Operations controls(TF_OperationNumControlInputs(oper));
  TF_OperationGetControlInputs(oper, controls.data(), controls.size());
  std::vector<std::string> names;
  for (TF_Operation* other : controls) names.push_back(TF_OperationName(other));
  std::sort(names.begin(), names.end());
  for (auto& name : names) printf(" ^%s", name.c_str());
  if (!strcmp(TF_OperationOpType(oper), "Neg")) {
    char storage[64];
    void* group;
    size_t length;
    TF_OperationGetAttrStringList(oper, "_class", &group, &length, 1, storage, 64, status);
    printf(" %.*s", static_cast<int>(length), static_cast<char*>(group));
  }
  printf("\n");
}

static void PrintResults(TF_ImportGraphDefResults* results) {
  int count, *indexes;
  TF_Output* outputs;
  TF_Operation** opers;
  const char** names;
  TF_ImportGraphDefResultsReturnOutputs(results, &count, &outputs);
  for (int i = 0; i < count; i++) printf("  output %s\n", TF_OperationName(outputs[i].oper));
  TF_ImportGraphDefResultsReturnOperations(results, &count, &opers);
  for (int i = 0; i < count; i++) printf("  operation %s\n", TF_OperationName(opers[i]));
  TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indexes);
  for (int i = 0; i < count; i++) printf("  unused %d\n", indexes[i]);
  if (count) printf("  of %s\n", names[count - 1]);  // TensorFlow has freed the other names.
}

static size_t CountNodes(TF_Graph* graph) {
  size_t count = 0;
  for (size_t position = 0; TF_GraphNextOperation(graph, &position);) count++;
  return count;
}

// Prints the nodes that it adds.
static void Import(const char* label, TF_Graph* graph, const TF_Buffer* buffer,
                   std::function<void(Options*)> set = nullptr) {
  Options* options = TF_NewImportGraphDefOptions();
  if (set) set(options);
  size_t before = CountNodes(graph), position = 0, seen = 0;
  auto* results = TF_GraphImportGraphDefWithResults(graph, buffer, options, status);
  if (Report(label)) PrintResults(results);
  while (TF_Operation* oper = TF_GraphNextOperation(graph, &position)) {
    if (seen++ >= before) PrintNode(oper);
  }
  TF_DeleteImportGraphDefResults(results);
  TF_DeleteImportGraphDefOptions(options);
}

static TF_Buffer* Source() {
  TF_Graph* graph = TF_NewGraph();
  TF_Output x = Placeholder(graph, "x", TF_FLOAT, {-1});
  TF_Output c = Const(graph, "c", FloatTensor({2}, {1, 2}));
  TF_Output sum = AddNode(graph, "AddV2", "s/sum", {x, c},
                          [](auto* desc) { TF_SetDevice(desc, "/device:CPU:0"); });
  AddNode(graph, "Neg", "y", {sum}, [&](auto* desc) {
    TF_AddControlInput(desc, c.oper);
    TF_ColocateWith(desc, sum.oper);
  });
  TF_Buffer* buffer = Export(graph);
  TF_GraphToGraphDef(graph, buffer, status);
  Report("into a full buffer");
  TF_DeleteGraph(graph);
  return buffer;
}

static void Names(TF_Graph* graph, const TF_Buffer* source) {
  Import("plain", graph, source);
  Import("again", graph, source);
  for (const char* prefix : {"p", "q/", "x", "no good", "_p"}) {
    Import(prefix, graph, source, [&](auto* o) { TF_ImportGraphDefOptionsSetPrefix(o, prefix); });
  }
  for (const char* prefix : {"", "", "p", "s"}) {
    Import("unique names", graph, source, [&](auto* o) {
      TF_ImportGraphDefOptionsSetPrefix(o, prefix);
      TF_ImportGraphDefOptionsSetUniquifyNames(o, 1);
    });
  }
  for (const char* prefix : {"p", "p", "y", "new"}) {
    Import("unique prefix", graph, source, [&](auto* o) {
      TF_ImportGraphDefOptionsSetPrefix(o, prefix);
      TF_ImportGraphDefOptionsSetUniquifyPrefix(o, 1);
      TF_ImportGraphDefOptionsSetDefaultDevice(o, "/cpu:0");
    });
  }
}

static void Mappings(TF_Graph* graph, const TF_Buffer* source) {
  TF_Output ten = Const(graph, "ten", FloatTensor({2}, {10, 20}));
  TF_Output whole = Const(graph, "whole", IntTensor({}, {1}));
  TF_Output three = Const(graph, "three", FloatTensor({3}, {1, 2, 3}));
  TF_Operation* first = AddNode(graph, "NoOp", "first").oper;
  Import("mapped", graph, source, [&](auto* o) {
    TF_ImportGraphDefOptionsSetPrefix(o, "m");
    TF_ImportGraphDefOptionsAddInputMapping(o, "x", 0, ten);
    TF_ImportGraphDefOptionsAddInputMapping(o, "y", 0, three);
    TF_ImportGraphDefOptionsAddInputMapping(o, "absent", 0, ten);
    TF_ImportGraphDefOptionsAddInputMapping(o, "c", 3, ten);
    TF_ImportGraphDefOptionsRemapControlDependency(o, "c", whole.oper);
    TF_ImportGraphDefOptionsRemapControlDependency(o, "gone", whole.oper);
    TF_ImportGraphDefOptionsAddControlDependency(o, first);
    for (const char* name : {"x", "s/sum", "y"})
      TF_ImportGraphDefOptionsAddReturnOutput(o, name, 0);
    TF_ImportGraphDefOptionsAddReturnOperation(o, "x");
    printf("%d %d\n", TF_ImportGraphDefOptionsNumReturnOutputs(o),
           TF_ImportGraphDefOptionsNumReturnOperations(o));
  });
  TF_Output y = {TF_GraphOperationByName(graph, "m/y"), 0};
  PrintShape(graph, y);
  RunGraph("run", graph, {}, {y});

  std::function<void(Options*)> mistakes[] = {
      [&](auto* o) { TF_ImportGraphDefOptionsAddInputMapping(o, "x", 0, whole); },
      [&](auto* o) { TF_ImportGraphDefOptionsAddInputMapping(o, "x", 0, three); },
      [&](auto* o) { TF_ImportGraphDefOptionsAddInputMapping(o, "x", -1, ten); },
      [](auto* o) { TF_ImportGraphDefOptionsAddReturnOutput(o, "z", 0); },
      [](auto* o) { TF_ImportGraphDefOptionsAddReturnOutput(o, "y", 1); },
      [](auto* o) { TF_ImportGraphDefOptionsAddReturnOperation(o, "z"); },
  };
  for (auto& mistake : mistakes) Import("mistake", graph, source, mistake);

  Options* options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 0);
  for (int count : {0, 1}) {
    TF_GraphImportGraphDefWithReturnOutputs(graph, source, options, &y, count, status);
    if (Report("return outputs")) PrintShape(graph, y);
  }
  TF_DeleteImportGraphDefOptions(options);
}

static void Descriptions(TF_Graph* graph) {
  for (const char* op : {"Neg", "RandomUniform", "Nope"}) {
    TF_Buffer* buffer = TF_NewBuffer();
    TF_GraphGetOpDef(graph, op, buffer, status);
    Report(op);
    TF_DeleteBuffer(buffer);
    printf("stateful %d\n", TF_OpIsStateful(op, status));
    Report(op);
    buffer = TF_GetRegisteredKernelsForOp(op, status);
    printf("has kernels %d\n", buffer->length > 0);
    TF_DeleteBuffer(buffer);
  }
  TF_Buffer* buffer = TF_NewBuffer();
  TF_GraphVersions(graph, buffer, status);
  PrintBytes(buffer->data, buffer->length);
  TF_DeleteBuffer(buffer);
  size_t length;
  const char* text = TF_GraphDebugString(graph, &length);
  printf("\ntext %d %d\n", strlen(text) == length, strstr(text, "s/sum") != nullptr);
  free(const_cast<char*>(text));
}

int main() {
  TF_Buffer* source = Source();
  for (auto part : {Names, Mappings}) {
    TF_Graph* graph = TF_NewGraph();
    part(graph, source);
    for (size_t length : {size_t{0}, size_t{1}, source->length - 1}) {
      TF_Buffer cut = {source->data, length, nullptr};
      if (!length) Descriptions(graph);
      Import("cut", graph, &cut);
    }
    TF_DeleteGraph(graph);
  }
  TF_DeleteBuffer(source);
  TF_DeleteStatus(status);
}
