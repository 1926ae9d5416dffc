// Loads the example accelerator, and prints where ops run and where their results are.
#include "../programs/graph_common.h"
#include "tensorflow/c/c_api_experimental.h"

#define CPU LOCAL "CPU:0"
#define TOY LOCAL "TOY:0"
#define OTHER LOCAL "TOY:1"

static void Place(const char* label, Handle handle) {
  Show(label, handle);
  printf("  backed by %s\n", TFE_TensorHandleBackingDeviceName(handle, status));
}

static Handles Placed(const char* label, TFE_Op* op) {
  Handles outputs = Run(label, op);
  for (Handle output : outputs) Place("  output", output);
  return outputs;
}

static void Do(TFE_Context* context, const char* name, const Handles& inputs,
               const char* device = "") {
  printf("on '%s': ", device);
  Delete(Placed(name, NewOp(context, name, inputs, device)));
}

static Handle Copy(TFE_Context* context, Handle handle, const char* device) {
  Handle copy = TFE_TensorHandleCopyToDevice(handle, context, device, status);
  if (Report("copy")) Place("  copied", copy);
  return copy;
}

static void List(const std::string& config) {
  TFE_Context* context = NewContext(config);
  TF_DeviceList* list = TFE_ContextListDevices(context, status);
  for (int i = 0; i < TF_DeviceListCount(list); i++) {
    printf("%s is a %s with %ld bytes\n", TF_DeviceListName(list, i, status),
           TF_DeviceListType(list, i, status), TF_DeviceListMemoryBytes(list, i, status));
  }
  TF_DeleteDeviceList(list);
  TFE_DeleteContext(context);
}

static void Placement(TFE_Context* context, Handle x, Handle on_toy, Handle ints) {
  Handle scalar = Floats({}, {7}), empty = Floats({0, 2}, {});
  Handle doubles = Make<double>(TF_DOUBLE, {1}, {1}), longs = Make<int64_t>(TF_INT64, {1}, {1});
  for (const char* device : {"", CPU, OTHER, "/device:TOY:*", LOCAL "TOY:2"}) {
    Do(context, "AddV2", {x, on_toy}, device);
    Do(context, "AddV2", {doubles, doubles}, device);
    Do(context, "Neg", {on_toy}, device);
    Do(context, "Identity", {x}, device);
  }
  Do(context, "Mul", {empty, empty});
  Do(context, "Fill", {ints, scalar});
  Do(context, "AddV2", {ints, ints});
  Do(context, "Reshape", {on_toy, ints});
  for (const char* name : {"Identity", "Shape", "Rank", "Size", "StopGradient", "ZerosLike"}) {
    for (Handle input : {on_toy, ints, longs}) Do(context, name, {input});
  }
  Do(context, "Mul", {x, scalar});  // It fails, so it is last: an asynchronous executor stops.
  Delete({scalar, empty, doubles, longs});
}

static void Policies(TFE_Context* context, Handle x, Handle on_toy, Handle ints) {
  Handle scalar = Floats({}, {7}), value = Copy(context, scalar, TOY);
  Handle toy_ints = Copy(context, ints, TOY);
  Handle shape = Run("Shape", NewOp(context, "Shape", {on_toy}, TOY)).at(0);
  for (int policy : {0, 1, 3, 2}) {
    printf("policy %d\n", policy);
    TFE_ContextSetThreadLocalDevicePlacementPolicy(context,
                                                   TFE_ContextDevicePlacementPolicy(policy));
    Do(context, "AddV2", {x, on_toy});
    Do(context, "AddV2", {on_toy, on_toy});
    Do(context, "AddV2", {on_toy, on_toy}, OTHER);
    Do(context, "Neg", {on_toy});
    for (Handle dims : {ints, toy_ints, shape}) {
      Do(context, "Fill", {dims, value});
      Do(context, "Neg", {dims}, CPU);
    }
  }
  Delete({scalar, value, toy_ints, shape});
}

static void Variables(TFE_Context* context, Handle x) {
  for (const char* device : {"", CPU, OTHER}) {
    Handle variable = NewVariable(context, "v", device);
    printf("on %s, backed by %s\n", TFE_TensorHandleDeviceName(variable, status),
           TFE_TensorHandleBackingDeviceName(variable, status));
    Do(context, "VarIsInitializedOp", {variable});
    Delete(Placed("read", ReadOp(context, variable)));
    Do(context, "AssignVariableOp", {variable, x});
    Delete(Placed("read", ReadOp(context, variable)));
    Delete(Placed("read elsewhere", ReadOp(context, variable, TOY)));
    Do(context, "VariableShape", {variable});
    Do(context, "DestroyResourceOp", {variable});
    Delete({variable});
  }
}

static void Memory(TFE_Context* context, Handle on_toy) {
  void* data = TFE_TensorHandleDevicePointer(on_toy, status);
  size_t size = TFE_TensorHandleDeviceMemorySize(on_toy, status);
  printf("%zu bytes, on the device: %d\n", size, int(uintptr_t(data) >> 54));
  int64_t dims[] = {1, 2};
  auto keep = [](void*, size_t, void*) {};
  Handle alias = TFE_NewTensorHandleFromDeviceMemory(context, TOY, TF_FLOAT, dims, 2, data, size,
                                                     keep, nullptr, status);
  Place("alias", alias);
  Do(context, "Mul", {alias, alias});
  printf("%s %d\n", TFE_TensorHandleDeviceType(alias, status),
         TFE_TensorHandleDeviceID(alias, status));
  Delete({alias});
}

static void Sessions() {
  for (const char* device : {"", "/device:TOY:1", "/device:TOY:2"}) {
    for (const char* op : {"Identity", "Neg"}) {
      TF_Graph* graph = TF_NewGraph();
      TF_Output x = Placeholder(graph, "x"), c = Const(graph, "c", FloatTensor({2}, {3, 4}));
      TF_Output y = AddNode(graph, op, "y", {AddNode(graph, "Mul", "product", {x, c})},
                            [&](auto* desc) { TF_SetDevice(desc, device); });
      for (const char* config : {"", "\70\1"}) {  // The second allows soft placement.
        TF_Session* session = NewSession(graph, config);
        printf("on '%s', soft %d: ", device, *config != 0);
        RunSession(op, session, {{x, FloatTensor({2}, {1, 2})}}, {y});
        TF_DeleteSession(session, status);
      }
      TF_DeleteGraph(graph);
    }
  }
}

int main(int, char** argv) {
  TF_LoadPluggableDeviceLibrary(argv[1], status);
  if (!Report("load")) return 1;
  List("");
  for (char count : {0, 1, 3}) List(std::string("\n\7\n\3TOY\20") + count);
  Sessions();
  TFE_Context* context = NewContext();
  Handle x = Floats({2}, {1, 2}), ints = Ints({2}, {2, 1}), on_toy = Copy(context, x, TOY);
  for (const char* device : {CPU, TOY, OTHER, "TOY:1"}) Delete({Copy(context, on_toy, device)});
  for (bool soft : {false, true}) {
    printf("soft placement %d\n", soft);
    TFE_ContextSetSoftDevicePlacement(context, soft, status);
    TFE_ContextClearCaches(context);
    Placement(context, x, on_toy, ints);
  }
  Policies(context, x, on_toy, ints);
  Variables(context, x);
  Memory(context, on_toy);
  TFE_Executor* executor = TFE_NewExecutor(true, true, 0);
  TFE_ContextSetExecutorForThread(context, executor);
  Placement(context, x, on_toy, ints);
  Delete({x, ints, on_toy});
  TFE_DeleteContext(context);
  TFE_DeleteExecutor(executor);
  TF_DeleteStatus(status);
}
