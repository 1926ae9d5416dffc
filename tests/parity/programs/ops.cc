// Building and executing ops on the CPU: attributes, inference, reuse, handles and variables.
#include <algorithm>

#include "common.h"

static TFE_Context* context;
static Handle x, matrix, ints, zero;

static void Mistakes() {
  TFE_NewOp(context, "NoSuchOp", status);
  Report("unknown op");
  Try("mixed dtypes", NewOp(context, "AddV2", {x, ints}));
  Try("too few inputs", NewOp(context, "AddV2", {x}));
  Try("no inputs", NewOp(context, "AddV2"));
  Try("no room", NewOp(context, "AddV2", {x, x}), 0);
  Try("dtype not allowed", NewOp(context, "Exp", {ints}));
  Try("missing attribute", NewOp(context, "Cast", {x}));
  Try("bad shapes", NewOp(context, "MatMul", {x, x}));
  Try("list without N", NewOp(context, "AddN", {x, x}));
  TFE_Op* op = NewOp(context, "MatMul", {matrix, matrix});
  TFE_OpSetAttrInt(op, "transpose_a", 1);
  Try("attribute of the wrong kind", op);
  op = NewOp(context, "BiasAdd", {matrix, x});
  TFE_OpSetAttrString(op, "data_format", "WHAT", 4);
  Try("string not allowed", op);
  op = NewOp(context, "Split", {zero, x});
  TFE_OpSetAttrInt(op, "num_split", 0);
  Try("below the minimum", op);
  op = NewOp(context, "Neg");
  TFE_OpAddInputList(op, &x, 1, status);
  Report("a list for a single input");
  TFE_DeleteOp(op);
}

static void Attributes() {
  TFE_Op* op = NewOp(context, "MatMul", {matrix, matrix});
  TFE_OpSetAttrBool(op, "transpose_a", 1);
  TFE_OpSetAttrBool(op, "transpose_a", 0);
  TFE_OpSetAttrInt(op, "no_such_attribute", 1);
  TFE_OpSetAttrType(op, "T", TF_INT32);
  Try("first value wins", op);
  op = NewOp(context, "Neg");
  TFE_OpSetAttrType(op, "T", TF_INT32);
  TFE_OpAddInput(op, x, status);
  Try("set before inferred", op);
  op = NewOp(context, "Cast", {x});
  TFE_OpSetAttrValueProto(op, "DstT", "\x30\x03", 2, status);
  Report("attribute from a proto");
  TFE_OpSetAttrValueProto(op, "other", "\xff\xff", 2, status);
  Report("attribute from junk");
  TFE_DeleteOp(op);
  op = NewOp(context, "Const");
  TF_Tensor* value = TFE_TensorHandleResolve(matrix, status);
  TFE_OpSetAttrTensor(op, "value", value, status);
  TF_DeleteTensor(value);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  Try("tensor attribute", op);
  for (const char* name : {"dtype", "shape", "container", "allowed_devices", "nope"}) {
    unsigned char is_list = 9;
    int type = TFE_OpNameGetAttrType(context, "VarHandleOp", name, &is_list, status);
    if (Report(name)) printf("  type %d list %d\n", type, is_list);
  }
}

static void Lists() {
  Handle pair[] = {x, x}, mixed[] = {x, ints};
  TFE_Op* op = NewOp(context, "ConcatV2");
  TFE_OpGetInputLength(op, "values", status);
  Report("length before inputs");
  TFE_OpAddInputList(op, pair, 2, status);
  TFE_OpAddInput(op, zero, status);
  printf("lengths %d", TFE_OpGetInputLength(op, "values", status));
  printf(" %d\n", TFE_OpGetOutputLength(op, "output", status));
  TFE_OpGetInputLength(op, "nope", status);
  Report("length of an unknown input");
  printf("flat %d, same %d\n", TFE_OpGetFlatInputCount(op, status),
         TFE_OpGetFlatInput(op, 2, status) == zero);
  Try("concat", op);
  op = NewOp(context, "IdentityN");
  TFE_OpAddInputList(op, mixed, 2, status);
  Try("list of types", op);
  op = NewOp(context, "AddN", {x, x, x});
  TFE_OpSetAttrInt(op, "N", 3);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  Try("flat list", op);
  op = NewOp(context, "AddN", {x, x, x});
  TFE_OpSetAttrInt(op, "N", 3);
  Try("flat list without T", op);
  op = NewOp(context, "Split", {zero, x});
  TFE_OpSetAttrInt(op, "num_split", 2);
  Try("split", op);
}

static void Reuse() {
  TFE_Op* op = NewOp(context, "Neg", {x});
  ShowAndDelete(Execute("first run", op));
  printf("inputs %d, device %s\n", TFE_OpGetFlatInputCount(op, status),
         TFE_OpGetDevice(op, status));
  Execute("without inputs", op);
  TFE_OpAddInput(op, matrix, status);
  ShowAndDelete(Execute("second run", op));
  TFE_OpAddInput(op, ints, status);
  Execute("another dtype", op);
  printf("inputs after failure %d\n", TFE_OpGetFlatInputCount(op, status));
  TFE_OpReset(op, "Square", nullptr, status);
  Report("reset with inputs");
  TFE_DeleteOp(op);
  op = NewOp(context, "Neg", {x});
  ShowAndDelete(Execute("before reset", op));
  TFE_OpReset(op, "Square", "/cpu:0", status);
  printf("%s on %s\n", TFE_OpGetName(op, status), TFE_OpGetDevice(op, status));
  TFE_OpAddInput(op, ints, status);
  Try("after reset", op);
}

static void DeviceNames() {
  for (const char* name : {"/cpu:0",
                           "/CPU:0",
                           "/device:CPU:0",
                           "CPU:0",
                           "/device:CPU",
                           "/device:CPU:*",
                           "/cpu:*",
                           "/job:localhost",
                           "/task:0/job:localhost",
                           "/job:*/replica:*/task:*",
                           "/",
                           "/cpu:1",
                           "/gpu:0",
                           "/device:cpu:0",
                           "/job:other",
                           "/device:FOO:0",
                           "/device:CPU:x",
                           "/job:",
                           "/cpu:0/",
                           "/cpu",
                           "/device:*:0",
                           "/device:CPU:00",
                           "cpu",
                           LOCAL "CPU:0"}) {
    TFE_Op* op = NewOp(context, "Neg", {x});
    TFE_OpSetDevice(op, name, status);
    if (Report(name)) {
      printf("  reads as '%s'\n", TFE_OpGetDevice(op, status));
      Delete(Execute("  execute", op));
    }
    TFE_DeleteOp(op);
    Handle copy = TFE_TensorHandleCopyToDevice(x, context, name, status);
    if (Report("  copy")) Delete({copy});
  }
}

static void Inspection() {
  Handle result = Run("neg", NewOp(context, "Neg", {matrix})).at(0);
  printf("%d dims, %ld elements, dim %ld, %s %d, backed by %s, %zu bytes\n",
         TFE_TensorHandleNumDims(result, status), TFE_TensorHandleNumElements(result, status),
         TFE_TensorHandleDim(result, 1, status), TFE_TensorHandleDeviceType(result, status),
         TFE_TensorHandleDeviceID(result, status),
         TFE_TensorHandleBackingDeviceName(result, status),
         TFE_TensorHandleDeviceMemorySize(result, status));
  TF_Tensor* tensor = TFE_TensorHandleResolve(result, status);
  printf("aligned %d, shared %d\n", TF_TensorIsAligned(tensor),
         TFE_TensorHandleDevicePointer(result, status) == TF_TensorData(tensor));
  TF_DeleteTensor(tensor);
  TFE_TensorDebugInfo* info = TFE_TensorHandleTensorDebugInfo(result, status);
  printf("debug %d %ld\n", TFE_TensorDebugInfoOnDeviceNumDims(info),
         TFE_TensorDebugInfoOnDeviceDim(info, 0));
  TFE_DeleteTensorDebugInfo(info);
  printf("same pointer %d\n", TFE_TensorHandleCopySharingTensor(result, status) == result);
  Delete({result, result});
  TF_DeviceList* list = TFE_ContextListDevices(context, status);
  printf("%d devices: %s %s %ld %d\n", TF_DeviceListCount(list), TF_DeviceListName(list, 0, status),
         TF_DeviceListType(list, 0, status), TF_DeviceListMemoryBytes(list, 0, status),
         TF_DeviceListIncarnation(list, 0, status) != 0);
  printf("past the end %ld\n", TF_DeviceListMemoryBytes(list, 1, status));
  Report("device index");
  TF_DeleteDeviceList(list);
  TF_Buffer* buffer = TF_NewBuffer();
  TFE_HostAddressSpace(context, buffer);
  printf("%.*s, policy %d\n", (int)buffer->length, (const char*)buffer->data,
         TFE_ContextGetDevicePlacementPolicy(context));
  TF_DeleteBuffer(buffer);
}

static void Variables(const std::string& name) {
  Handle variable = NewVariable(context, name), alias = NewVariable(context, name);
  Try("read unset", ReadOp(context, variable));
  Try("add to unset", NewOp(context, "AssignAddVariableOp", {variable, x}));
  Try("assign", NewOp(context, "AssignVariableOp", {variable, x}));
  Handles before = Run("read", ReadOp(context, variable));
  Try("add", NewOp(context, "AssignAddVariableOp", {variable, x}));
  Try("add another shape", NewOp(context, "AssignAddVariableOp", {variable, matrix}));
  Try("assign another dtype", NewOp(context, "AssignVariableOp", {variable, ints}));
  ShowAndDelete(before);
  Try("read alias", ReadOp(context, alias));
  TF_Tensor* resolved = TFE_TensorHandleResolve(variable, status);
  if (Report("resolve a resource")) printf("  dtype %d\n", TF_TensorType(resolved));
  TF_DeleteTensor(resolved);
  Try("destroy", NewOp(context, "DestroyResourceOp", {variable}));
  Try("read destroyed", ReadOp(context, variable));
  Try("initialised", NewOp(context, "VarIsInitializedOp", {variable}));
  Delete({variable, alias});
}

// The order of a map's entries is free, so the bytes are printed sorted.
static void Serialized() {
  TFE_Op* op = NewOp(context, "MatMul", {matrix, matrix});
  const void* strings[] = {"a", "b\0c"};
  size_t lengths[] = {1, 3};
  int64_t numbers[] = {1, -1};
  float floats[] = {0.5};
  unsigned char bools[] = {1, 0};
  TF_DataType types[] = {TF_HALF, TF_STRING};
  const int64_t* shapes[] = {numbers, nullptr};
  int ranks[] = {2, -1};
  TFE_OpSetAttrString(op, "string", "x\xff", 2);
  TFE_OpSetAttrInt(op, "int", -5);
  TFE_OpSetAttrFloat(op, "float", 0.1f);
  TFE_OpSetAttrShape(op, "shape", numbers, 2, status);
  TFE_OpSetAttrFunctionName(op, "function", "f", 1);
  TFE_OpSetAttrStringList(op, "strings", strings, lengths, 2);
  TFE_OpSetAttrIntList(op, "ints", numbers, 2);
  TFE_OpSetAttrIntList(op, "none", nullptr, 0);
  TFE_OpSetAttrFloatList(op, "floats", floats, 1);
  TFE_OpSetAttrBoolList(op, "bools", bools, 2);
  TFE_OpSetAttrTypeList(op, "types", types, 2);
  TFE_OpSetAttrShapeList(op, "shapes", shapes, ranks, 2, status);
  TFE_Op* function = NewOp(context, "Neg", {x});
  TFE_OpSetAttrFunction(op, "op", function);
  TFE_OpSetAttrFunctionList(op, "ops", const_cast<const TFE_Op**>(&function), 1);
  TF_Buffer* buffer = TF_NewBuffer();
  TFE_OpAttrsSerialize(TFE_OpGetAttrs(op), buffer, status);
  Report("serialize");
  std::string bytes(static_cast<const char*>(buffer->data), buffer->length);
  std::sort(bytes.begin(), bytes.end());
  PrintBytes(bytes.data(), bytes.size());
  printf("\n");
  TF_DeleteBuffer(buffer);
  TFE_DeleteOp(function);
  TFE_DeleteOp(op);
}

static void OtherContext() {
  TFE_Context* other = NewContext();
  Handle result = Run("in one context", NewOp(other, "Neg", {x})).at(0);
  Try("used in another", NewOp(context, "Neg", {result}));
  Handle variable = NewVariable(other, "elsewhere");
  Try("assigned there", NewOp(other, "AssignVariableOp", {variable, x}));
  Try("read here", ReadOp(context, variable));
  Delete({result, variable});
  TFE_DeleteContext(other);
}

int main() {
  context = NewContext();
  x = Floats({2}, {1, -2}), matrix = Floats({2, 2}, {1, 2, 3, 4});
  ints = Ints({2}, {3, 4}), zero = Ints({}, {0});
  Mistakes();
  Attributes();
  Serialized();
  Lists();
  Reuse();
  DeviceNames();
  Inspection();
  for (const char* name : {"named", ""}) Variables(name);
  OtherContext();
  Delete({x, matrix, ints, zero});
  TFE_DeleteContext(context);
}
