// Several CPUs: names, soft placement, policies, packed handles and device memory.
#include <thread>

#include "common.h"

static TFE_Context* context;
static Handle x;

static void List(TFE_Context* listed) {
  TF_DeviceList* list = TFE_ContextListDevices(listed, status);
  for (int i = 0; i < TF_DeviceListCount(list); i++)
    printf("  %s\n", TF_DeviceListName(list, i, status));
  TF_DeleteDeviceList(list);
}

static Handle Copy(Handle handle, const char* device) {
  Handle copy = TFE_TensorHandleCopyToDevice(handle, context, device, status);
  Report(device);
  return copy;
}

static void Policies() {
  Handle ints = Ints({}, {1});
  Handle on_one = Copy(x, "CPU:1"), ints_on_one = Copy(ints, "CPU:1");
  for (int policy = 0; policy < 4; policy++) {
    TFE_ContextSetThreadLocalDevicePlacementPolicy(
        context, static_cast<TFE_ContextDevicePlacementPolicy>(policy));
    std::thread([] {
      printf("another thread has %d\n", TFE_ContextGetDevicePlacementPolicy(context));
    }).join();
    for (const char* device : {"", "/cpu:1", "/cpu:2"}) {
      for (Handle input : {x, on_one, ints_on_one})
        Try(device, NewOp(context, "Neg", {input}, device));
    }
  }
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context, TFE_DEVICE_PLACEMENT_SILENT);
  Delete({ints, on_one, ints_on_one});
}

static void SoftPlacement() {
  for (int soft : {1, 0}) {
    TFE_ContextSetSoftDevicePlacement(context, soft, status);
    for (const char* device :
         {"/gpu:0", "/gpu:1", "/cpu:7", "/cpu:2", "/job:other", "/device:FOO:2"}) {
      TFE_ContextClearCaches(context);  // TensorFlow would keep its earlier choice.
      Try(device, NewOp(context, "Neg", {x}, device));
    }
  }
}

static void Variables() {
  Handle on_one = NewVariable(context, "v", "/cpu:1"), on_zero = NewVariable(context, "v");
  Try("assign", NewOp(context, "AssignVariableOp", {on_one, x}, "/cpu:2"));
  Try("read", ReadOp(context, on_one, "/gpu:0"));
  Try("same name, other device", ReadOp(context, on_zero));
  Handle copy = Copy(on_one, "CPU:2");
  Try("read through a copy", ReadOp(context, copy));
  Delete({on_one, on_zero, copy});
}

static void Packed() {
  Handle on_one = Copy(x, "CPU:1");
  for (Handles parts : {Handles{x, on_one}, {on_one, on_one}, {x, on_one}}) {
    int count = parts.size();
    Handle packed = TFE_CreatePackedTensorHandle(context, parts.data(), &count, status);
    printf("%s %ld\n", TFE_TensorHandleDeviceName(packed, status),
           TFE_TensorHandleNumElements(packed, status));
    Show("resolve", packed);
    Try("as an input", NewOp(context, "Neg", {packed}));
    Copy(packed, "CPU:2");
    Delete({packed});
  }
  Delete({on_one});
}

static void DeviceMemory() {
  alignas(64) static float memory[3] = {1, 2, 3};
  int64_t dims[] = {2};
  auto freed = [](void*, size_t size, void*) { printf("freed %zu\n", size); };
  for (const char* device : {LOCAL "CPU:1", "CPU:2", "", "/cpu:1", LOCAL "CPU:9"}) {
    Handle handle = TFE_NewTensorHandleFromDeviceMemory(context, device, TF_FLOAT, dims, 1,
                                                        memory + 1, 8, freed, nullptr, status);
    if (!Report(device)) continue;
    printf("shares %d\n", TFE_TensorHandleDevicePointer(handle, status) == memory + 1);
    ShowAndDelete({handle});
  }
}

static void LogicalCpus() {
  for (const char* prefix :
       {"/job:localhost/replica:0/task:0", "", "/job:worker/replica:0/task:1"}) {
    TFE_Context* other = NewContext();
    TFE_SetLogicalCpuDevices(other, 2, prefix, status);
    Report(prefix);
    List(other);
    Try("on the second", NewOp(other, "Neg", {x}, "/cpu:1"));
    TFE_SetLogicalCpuDevices(other, 3, prefix, status);
    Report("again");
    List(other);
    TFE_DeleteContext(other);
  }
}

int main() {
  context = NewContext(CpuCount(3));
  x = Floats({2}, {1, -2});
  List(context);
  Policies();
  SoftPlacement();
  Variables();
  Packed();
  DeviceMemory();
  LogicalCpus();
  Delete({x});
  TFE_DeleteContext(context);
}
