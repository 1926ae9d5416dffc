// Building operations, reading them back, and editing them.
#include <algorithm>
#include <cmath>

#include "graph_common.h"

using Desc = TF_OperationDescription*;

static TF_Graph* graph;

static void PrintSorted(const char* label, std::vector<std::string> items) {
  std::sort(items.begin(), items.end());
  printf("  %s:", label);
  for (const std::string& item : items) printf(" %s", item.c_str());
  printf("\n");
}

static std::string Name(TF_Operation* oper, int index) {
  return TF_OperationName(oper) + (":" + std::to_string(index));
}

static void PrintControls(const char* label, TF_Operation* oper, int count,
                          int (*get)(TF_Operation*, TF_Operation**, int)) {
  Operations found(count);
  printf("  %d of %d", get(oper, nullptr, 0), get(oper, found.data(), count));
  std::vector<std::string> names;
  for (TF_Operation* other : found) names.push_back(TF_OperationName(other));
  PrintSorted(label, names);
}

static void PrintNode(TF_Operation* oper) {
  if (!oper) return;
  printf("%s = %s on '%s'\n", TF_OperationName(oper), TF_OperationOpType(oper),
         TF_OperationDevice(oper));
  Outputs inputs(TF_OperationNumInputs(oper));
  TF_OperationAllInputs(oper, inputs.data(), inputs.size());
  for (int i = 0; i < int(inputs.size()); i++) {
    printf("  input %s, dtype %d, %d\n", Name(inputs[i].oper, inputs[i].index).c_str(),
           TF_OperationInputType({oper, i}), TF_OperationInput({oper, i}).oper == inputs[i].oper);
  }
  for (int i = 0; i < TF_OperationNumOutputs(oper); i++) {
    std::vector<TF_Input> consumers(TF_OperationOutputNumConsumers({oper, i}));
    printf("  dtype %d, %d consumers, ", TF_OperationOutputType({oper, i}),
           TF_OperationOutputConsumers({oper, i}, nullptr, 0));
    PrintShape(graph, {oper, i});
    TF_OperationOutputConsumers({oper, i}, consumers.data(), consumers.size());
    std::vector<std::string> names;
    for (TF_Input consumer : consumers) names.push_back(Name(consumer.oper, consumer.index));
    PrintSorted("consumers", names);
  }
  PrintControls("after", oper, TF_OperationNumControlInputs(oper), TF_OperationGetControlInputs);
  PrintControls("before", oper, TF_OperationNumControlOutputs(oper), TF_OperationGetControlOutputs);
  std::vector<std::string> attrs;
  for (int i = 0; i < TF_OperationGetNumAttrs(oper); i++) {
    attrs.emplace_back(TF_OperationGetAttrNameLength(oper, i), ' ');
    TF_OperationGetAttrName(oper, i, attrs.back().data(), status);
  }
  PrintSorted("attributes", attrs);
}

static TF_Operation* Attempt(const char* op, const char* name, const Outputs& inputs = {},
                             const Describe& describe = nullptr) {
  TF_Operation* oper = AddNode(graph, op, name, inputs, describe).oper;
  PrintNode(oper);
  return oper;
}

static void PrintBuffer(const char* label, TF_Buffer* buffer) {
  if (Report(label)) PrintBytes(buffer->data, buffer->length), printf("\n");
  TF_DeleteBuffer(buffer);
}

static void PrintAttr(TF_Operation* oper, const char* name) {
  TF_AttrMetadata about = TF_OperationGetAttrMetadata(oper, name, status);
  if (!Report(name)) return;
  printf("  list %d of %ld, type %d, size %ld\n", about.is_list, about.list_size, about.type,
         about.total_size);
  if (about.type == TF_ATTR_TENSOR) return;  // A tensor has many encodings.
  TF_Buffer* buffer = TF_NewBuffer();
  TF_OperationGetAttrValueProto(oper, name, buffer, status);
  PrintBuffer("  proto", buffer);
}

static void Edges(TF_Output x, TF_Output one) {
  TF_Operation* first = Attempt("NoOp", "first");
  TF_Operation* sum = Attempt("AddN", "sum", {}, [&](Desc d) {
    TF_AddInputList(d, Outputs{x, x, x}.data(), 3);
    TF_AddControlInput(d, first);
    TF_AddControlInput(d, first);
    TF_ColocateWith(d, x.oper);
    TF_ColocateWith(d, first);
    TF_ColocateWith(d, x.oper);
    TF_SetDevice(d, "/cpu:0");
  });
  PrintAttr(sum, "_class");
  TF_Operation* split =
      Attempt("Split", "split", {one, {sum, 0}}, [](Desc d) { TF_SetAttrInt(d, "num_split", 2); });
  for (const char* name : {"inputs", "sum", "output", "value", "nope"}) {
    for (TF_Operation* oper : {sum, split}) {
      int inputs = TF_OperationInputListLength(oper, name, status);
      Report(name);
      printf("%d %d ", inputs, TF_OperationOutputListLength(oper, name, status));
      Report(name);
    }
  }
  TF_Operation* variable = Attempt("VariableV2", "variable", {}, [](Desc d) {
    TF_SetAttrType(d, "dtype", TF_FLOAT);
    TF_SetAttrShape(d, "shape", std::vector<int64_t>{2, 4}.data(), 2);
  });
  Attempt("Assign", "assign", {{variable, 0}, x});
  Attempt("Identity", "read", {{variable, 0}});
  Attempt("MatMul", "product", {x, x}, [](Desc d) { TF_SetAttrBool(d, "transpose_b", 7); });
  PrintNode(x.oper);
  PrintNode(first);
  RunGraph("run", graph, {{x, FloatTensor({1, 4}, {1, 2, 3, 4})}}, {{split, 1}});
}

static void Refusals(TF_Output x, TF_Output one) {
  Attempt("Nope", "unknown_op");
  for (const char* name : {"x", ".a/b-c"}) Attempt("NoOp", name);
  Attempt("Neg", "too_few");
  Attempt("Neg", "too_many", {x, x});
  Attempt("AddV2", "mixed", {x, one});
  Attempt("AddN", "no_list", {x});
  Attempt("Neg", "list", {}, [&](Desc d) { TF_AddInputList(d, &x, 1); });
  Attempt("AddN", "empty", {}, [&](Desc d) { TF_AddInputList(d, &x, 0); });
  Attempt("Neg", "bad_index", {{x.oper, 1}});
  Attempt("Assign", "no_ref", {x, x});
  Attempt("Cast", "missing", {x});
  Attempt("Transpose", "misfit", {x, Const(graph, "perm", IntTensor({3}, {0, 1, 2}))});
  Attempt("Neg", "same_type", {x}, [](Desc d) { TF_SetAttrType(d, "T", TF_FLOAT); });
  Attempt("Neg", "other_type", {x}, [](Desc d) { TF_SetAttrType(d, "T", TF_INT32); });
  Attempt("Neg", "other_kind", {x}, [](Desc d) { TF_SetAttrInt(d, "T", 1); });
  Attempt("Neg", "unknown_attr", {x}, [](Desc d) { TF_SetAttrInt(d, "nope", 1); });
  Attempt("Neg", "odd_device", {x}, [](Desc d) { TF_SetDevice(d, "a"), TF_SetDevice(d, "b"); });
  Attempt("AddN", "other_count", {},
          [&](Desc d) { TF_SetAttrInt(d, "N", 2), TF_AddInputList(d, &x, 1); });
  for (float again : {1.f, 2.f}) {
    Attempt("LeakyRelu", again == 1 ? "same_twice" : "differs", {x},
            [&](Desc d) { TF_SetAttrFloat(d, "alpha", 1), TF_SetAttrFloat(d, "alpha", again); });
  }
  Attempt("LeakyRelu", "nan_twice", {x},
          [](Desc d) { TF_SetAttrFloat(d, "alpha", NAN), TF_SetAttrFloat(d, "alpha", NAN); });
  Attempt("NoOp", "bad_proto", {}, [](Desc d) {
    TF_SetAttrValueProto(d, "_a", "\xff", 1, status), Report("value");
    TF_SetAttrTensorShapeProto(d, "_a", "\xff", 1, status), Report("shape");
    TF_SetAttrValueProto(d, "_class", "\x18\1", 2, status), Report("class");
  });
  Attempt("NoOp", "proto_twice", {}, [](Desc d) {
    TF_SetAttrInt(d, "_a", 2);
    TF_SetAttrValueProto(d, "_a", "\x18\1", 2, status), Report("value");
  });
  Attempt("Const", "other_dtype", {}, [](Desc d) {
    TF_Tensor* value = FloatTensor({}, {1});
    TF_SetAttrTensor(d, "value", value, status), TF_SetAttrType(d, "dtype", TF_INT32);
    TF_DeleteTensor(value);
  });
  auto open = [](Desc d) { TF_SetAttrPlaceholder(d, "alpha", "a"); };
  PrintAttr(AddNode(graph, "LeakyRelu", "open", {x}, open).oper, "alpha");
  TF_Operation* replaced = Attempt("NoOp", "replaced", {}, [&](Desc d) {
    const void* names[] = {"loc:@b", "loc:@a"};
    TF_ColocateWith(d, x.oper);
    TF_SetAttrStringList(d, "_class", names, std::vector<size_t>{6, 6}.data(), 2);
    TF_ColocateWith(d, one.oper);
  });
  PrintAttr(replaced, "_class");
}

static void SetEveryKind(Desc d) {
  const int64_t sizes[] = {2, -1, 3}, *shapes[] = {sizes, nullptr, sizes};
  const void *texts[] = {"ab", "", "c\0\xff"}, *protos[] = {"\x12\2\x08\5", "\x18\1"};
  TF_Tensor* tensors[] = {FloatTensor({2}, {1, 2}), IntTensor({}, {3})};
  TF_SetAttrString(d, "_string", texts[2], 3);
  TF_SetAttrStringList(d, "_strings", texts, std::vector<size_t>{2, 0, 3}.data(), 3);
  TF_SetAttrInt(d, "_int", INT64_MIN);
  TF_SetAttrIntList(d, "_ints", sizes, 3);
  TF_SetAttrFloat(d, "_float", 0.1f);
  TF_SetAttrFloatList(d, "_floats", std::vector<float>{1.5, -0.f}.data(), 2);
  TF_SetAttrBool(d, "_bool", 2);
  TF_SetAttrBoolList(d, "_bools", std::vector<unsigned char>{0, 9}.data(), 2);
  TF_SetAttrType(d, "_type", TF_HALF);
  TF_SetAttrTypeList(d, "_types", std::vector<TF_DataType>{TF_BOOL, TF_STRING}.data(), 2);
  TF_SetAttrShape(d, "_shape", sizes, 3);
  TF_SetAttrShape(d, "_unknown", nullptr, -1);
  TF_SetAttrShapeList(d, "_shapes", shapes, std::vector<int>{3, 0, 1}.data(), 3);
  TF_SetAttrTensorShapeProto(d, "_proto", protos[0], 4, status);
  TF_SetAttrTensorShapeProtoList(d, "_protos", protos, std::vector<size_t>{4, 2}.data(), 2, status);
  TF_SetAttrTensor(d, "_tensor", tensors[0], status);
  TF_SetAttrTensorList(d, "_tensors", tensors, 2, status);
  TF_SetAttrFuncName(d, "_func", "fg", 1);
  TF_SetAttrPlaceholder(d, "_open", "T");
  TF_SetAttrIntList(d, "_empty", nullptr, 0);
  *static_cast<float*>(TF_TensorData(tensors[0])) = 9;
  for (TF_Tensor* tensor : tensors) TF_DeleteTensor(tensor);
}

// Prints all of the array, to show what was left alone.
template <typename T, typename... Rest>
static void Get(void (*get)(TF_Operation*, const char*, T*, Rest...), TF_Operation* oper,
                const char* name, Rest... rest) {
  int64_t memory[4] = {7, 7, 7, 7};
  get(oper, name, reinterpret_cast<T*>(memory), rest...);
  if (Report(name)) PrintBytes(memory, sizeof memory), printf("\n");
}

static void Getters(TF_Operation* oper) {
  for (const char* name :
       {"_int", "_float", "_bool", "_type", "_shape", "_unknown", "_string", "_ints", "nope"}) {
    Get(TF_OperationGetAttrInt, oper, name, status);
    Get(TF_OperationGetAttrFloat, oper, name, status);
    Get(TF_OperationGetAttrBool, oper, name, status);
    Get(TF_OperationGetAttrType, oper, name, status);
    for (int room : {2, 4}) {
      Get(TF_OperationGetAttrShape, oper, name, room, status);
      Get(TF_OperationGetAttrString, oper, name, size_t(room), status);
    }
    TF_Buffer* buffer = TF_NewBuffer();
    TF_OperationGetAttrTensorShapeProto(oper, name, buffer, status);
    PrintBuffer(name, buffer);
  }
  for (int room : {0, 1, 4}) {
    for (const char* name : {"_ints", "_empty", "_int", "nope"})
      Get(TF_OperationGetAttrIntList, oper, name, room, status);
    Get(TF_OperationGetAttrFloatList, oper, "_floats", room, status);
    Get(TF_OperationGetAttrBoolList, oper, "_bools", room, status);
    Get(TF_OperationGetAttrTypeList, oper, "_types", room, status);
  }
  for (const char* name : {"_tensor", "_tensors", "nope"}) {
    TF_Tensor* tensors[2];
    TF_OperationGetAttrTensor(oper, name, tensors, status);
    if (Report(name)) PrintTensor(tensors[0]);
    TF_OperationGetAttrTensorList(oper, name, tensors, 2, status);
    if (Report(name)) PrintTensor(tensors[0]), PrintTensor(tensors[1]);
  }
  TF_Buffer* buffers[2];
  TF_OperationGetAttrTensorShapeProtoList(oper, "_protos", buffers, 2, status);
  for (TF_Buffer* buffer : buffers) PrintBuffer("_protos", buffer);
}

static void StoredLists(TF_Operation* oper, int count, int room) {
  printf("%d items in %d\n", count, room);
  void* texts[3];
  size_t lengths[3];
  char bytes[8];
  TF_OperationGetAttrStringList(oper, "_strings", texts, lengths, count, bytes, room, status);
  if (Report("_strings")) {
    for (int i = 0; i < count; i++) PrintBytes(texts[i], lengths[i]), printf("\n");
  }
  int64_t *dims[3], sizes[8];
  int ranks[3];
  TF_OperationGetAttrShapeList(oper, "_shapes", dims, ranks, count, sizes, room, status);
  if (Report("_shapes")) {
    for (int i = 0; i < count; i++) PrintBytes(dims[i], ranks[i] * 8), printf("\n");
  }
}

static void Attributes(TF_Output x) {
  TF_Operation* oper = Attempt("NoOp", "attributes", {}, SetEveryKind);
  for (const char* name :
       {"_string", "_strings", "_int",     "_ints",  "_float",   "_floats", "_bool",
        "_bools",  "_type",    "_types",   "_shape", "_unknown", "_shapes", "_proto",
        "_protos", "_tensor",  "_tensors", "_func",  "_open",    "nope"})
    PrintAttr(oper, name);
  PrintAttr(Attempt("Squeeze", "squeeze", {x}), "squeeze_dims");
  Getters(oper);
  for (int count : {1, 3}) {
    for (int room : {1, 2, 3, 4, 5}) StoredLists(oper, count, room);
  }
  char name[32];
  TF_OperationGetAttrName(oper, 99, name, status);
  Report("name 99");
}

static void Evaluate(TF_Output output) {
  TF_Tensor* value;
  bool known = TF_TryEvaluateConstant(graph, output, &value, status);
  Report(TF_OperationName(output.oper));
  if (known) PrintTensor(value);
}

static void Shapes(TF_Output one) {
  TF_Output p = Placeholder(graph, "p");
  Evaluate(p);
  Evaluate(AddNode(graph, "AddV2", "two", {one, one}));
  for (std::vector<int64_t> dims : {std::vector<int64_t>{2, -1}, {-1, 3}, {5, 3}, {2}, {-1, -1}}) {
    TF_GraphSetTensorShape(graph, p, dims.data(), dims.size(), status);
    Report("set shape");
    PrintShape(graph, p);
  }
  TF_GraphSetTensorShape(graph, p, nullptr, -1, status);
  PrintShape(graph, AddNode(graph, "Neg", "later", {p}));
  Evaluate(AddNode(graph, "Shape", "shape", {p}));
  int64_t dims[3];
  for (int rank : {-1, 1, 3}) TF_GraphGetTensorShape(graph, p, dims, rank, status), Report("rank");
  TF_Graph* other = TF_NewGraph();
  printf("%d ", TF_GraphGetTensorNumDims(other, p, status)), Report("other graph");
  TF_GraphSetTensorShape(other, p, nullptr, -1, status), Report("other graph");
  TF_DeleteGraph(other);
}

static void Edits(TF_Output one) {
  TF_Output a = Const(graph, "a", FloatTensor({2}, {-1, 2}));
  TF_Output b = Const(graph, "b", FloatTensor({2}, {-10, 20}));
  TF_Operation* leaky = AddNode(graph, "LeakyRelu", "leaky", {a}).oper;
  TF_UpdateEdge(graph, b, {leaky, 0}, status), Report("update");
  TF_UpdateEdge(graph, one, {leaky, 0}, status), Report("other shape");
  TF_UpdateEdge(graph, b, {leaky, 1}, status), Report("no such input");
  TF_AddOperationControlInput(graph, leaky, a.oper);
  TF_AddOperationControlInput(graph, leaky, a.oper);
  TF_SetRequestedDevice(graph, leaky, "/device:CPU:0");
  TF_Buffer half = {"\x25\0\0\0\x3f", 5, nullptr}, corrupt = {"\xff", 1, nullptr};
  for (const char* name : {"alpha", "_a", "_b"}) TF_SetAttr(graph, leaky, name, &half, status);
  TF_SetAttr(graph, leaky, "alpha", &corrupt, status), Report("corrupt");
  for (const char* name : {"_a", "nope"}) TF_ClearAttr(graph, leaky, name, status), Report(name);
  for (TF_Operation* oper : {a.oper, b.oper, leaky}) PrintNode(oper);
  TF_RemoveAllControlInputs(graph, leaky);
  for (TF_Operation* oper : {a.oper, leaky}) PrintNode(oper);
  TF_Session* session = NewSession(graph);
  TF_ExtendSession(session, status), Report("extend");
  RunSession("edited", session, {}, {{leaky, 0}});
  TF_DeleteSession(session, status);
}

static void InNewGraph(const std::function<void(TF_Output x, TF_Output one)>& test) {
  graph = TF_NewGraph();
  TF_Output x = Placeholder(graph, "x", TF_FLOAT, {-1, 4});
  test(x, Const(graph, "one", IntTensor({}, {1})));
  TF_DeleteGraph(graph);
}

int main() {
  InNewGraph(Edges);
  InNewGraph(Refusals);
  InNewGraph([](TF_Output x, TF_Output) { Attributes(x); });
  InNewGraph([](TF_Output, TF_Output one) { Shapes(one), Edits(one); });
}
