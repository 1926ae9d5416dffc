// Placement, copies and lifetimes with custom devices, down to the order of callbacks.
#include "printing_device.h"

#define A LOCAL "CUSTOM:0"
#define B LOCAL "CUSTOM:1"
#define STACKED LOCAL "STACKED:0"
#define PINNING LOCAL "PINNING:0"
#define CPU LOCAL "CPU:0"

static TFE_Context* context;
static Handle x;

static Handle Copy(Handle handle, const char* device) {
  Handle copy = TFE_TensorHandleCopyToDevice(handle, context, device, status);
  Report(device);
  return copy;
}

static void Registration() {
  Register(context, A);
  Register(context, B);
  Register(context, STACKED, A);
  TFE_CustomDevice callbacks = PrintingCallbacks();
  callbacks.shall_pin_to_this_device = [](const TFE_Op* op, TF_Status* s) {
    printf("  pin %s, asked for %s?\n", TFE_OpGetName(op, s), Short(TFE_OpGetDevice(op, s)));
    return pin_answer;
  };
  callbacks.pack = [](TFE_Context*, Handle* handles, int count, TF_Status* s, void*) {
    printf("  pack %d\n", count);
    return TFE_TensorHandleCopySharingTensor(handles[count - 1], s);
  };
  Register(context, PINNING, CPU, callbacks);
  for (const char* refused : {A, CPU, "/device:CUSTOM:2", "CUSTOM:2", LOCAL "CUSTOM:*"})
    Register(context, refused);
  Register(context, "/job:other/replica:1/task:2/device:FAR:3");
  for (const char* name : {A, CPU, "/device:CUSTOM:0", "junk"})
    printf("custom %d\n", TFE_IsCustomDevice(context, name));
  TF_DeviceList* list = TFE_ContextListDevices(context, status);
  printf("%d listed\n", TF_DeviceListCount(list));
  TF_DeleteDeviceList(list);
}

static void Placement() {
  Handle a = Copy(x, A), b = Copy(x, B), pinning = Copy(x, PINNING);
  Try("requested", NewOp(context, "AddV2", {x, x}, A));
  Try("attracted", NewOp(context, "AddV2", {x, a}));
  Try("copied off twice", NewOp(context, "AddV2", {a, a}, CPU));
  Try("copied off to a partial name", NewOp(context, "Neg", {a}, "/cpu:0"));
  Try("requested elsewhere", NewOp(context, "Neg", {a}, B));
  Try("partial custom name", NewOp(context, "Neg", {x}, "/device:CUSTOM:0"));
  Try("two devices", NewOp(context, "AddV2", {a, b}, CPU));
  Try("stacked", NewOp(context, "Neg", {x}, STACKED));
  Try("error from beneath", NewOp(context, "MatMul", {a, a}));
  Handle ints = Ints({}, {1});
  Try("mixed dtypes reach the device", NewOp(context, "AddV2", {a, ints}));
  Try("so does a missing attribute", NewOp(context, "Cast", {a}));
  for (bool answer : {true, false}) {
    pin_answer = answer;
    for (const char* device : {"", CPU, A, PINNING})
      Try("hook", NewOp(context, "Neg", {pinning}, device));
    Try("hook not asked", NewOp(context, "Neg", {x}, PINNING));
  }
  Handle list[] = {a, x, a};
  TFE_Op* op = NewOp(context, "AddN");
  TFE_OpAddInputList(op, list, 3, status);
  ShowAndDelete(Execute("list", op));
  printf("inputs %d, device '%s'\n", TFE_OpGetFlatInputCount(op, status),
         TFE_OpGetDevice(op, status));
  Delete({a, b, pinning, ints});
  Try("the op keeps its inputs", op);
}

static void Resources() {
  Handle a = Copy(x, A), custom = NewVariable(context, "custom", A),
         physical = NewVariable(context, "physical");
  Try("custom resource wins", NewOp(context, "AssignVariableOp", {custom, x}, CPU));
  Try("read", ReadOp(context, custom, B));
  Try("physical resource wins", NewOp(context, "AssignVariableOp", {physical, a}));
  Try("but not over a request", ReadOp(context, physical, A));
  Delete({a, custom, physical});
}

static void CopiesAndHandles() {
  Handle a = Copy(x, A);
  Delete({Copy(a, B)});
  Delete({Copy(a, A)});
  Delete({Copy(a, "CPU:0")});
  Delete({Copy(a, "/device:CPU:0")});
  Copy(x, "/device:CUSTOM:0");
  printf("%s %d backed by %s, %d dims, %ld elements\n", TFE_TensorHandleDeviceType(a, status),
         TFE_TensorHandleDeviceID(a, status), TFE_TensorHandleBackingDeviceName(a, status),
         TFE_TensorHandleNumDims(a, status), TFE_TensorHandleNumElements(a, status));
  Handle same = TFE_TensorHandleCopySharingTensor(a, status);
  Delete({a});
  printf("one reference left\n");
  Delete({same});
  Printing stranger{LOCAL "NOWHERE:0", "", 0};
  printf("refused %d\n", !Wrap(context, &stranger, Floats({}, {1}), status));
  Report("handle on no device");
}

static void Packing() {
  Handle a = Copy(x, A), pinning = Copy(x, PINNING), ints = Ints({2}, {1, 2}),
         scalar = Floats({}, {1});
  for (Handles handles : {Handles{x, a}, {x, pinning}, {x, x}, {x, ints}, {x, scalar}}) {
    int count = handles.size();
    Handle packed = TFE_CreatePackedTensorHandle(context, handles.data(), &count, status);
    if (!Report("pack")) continue;
    printf("  on %s, dtype %d, rank %d\n", TFE_TensorHandleDeviceName(packed, status),
           TFE_TensorHandleDataType(packed), TFE_TensorHandleNumDims(packed, status));
    Delete({packed});
  }
  Delete({a, pinning, ints, scalar});
}

int main() {
  context = NewContext();
  x = Floats({2}, {1, -2});
  Registration();
  Placement();
  Resources();
  CopiesAndHandles();
  Packing();
  Delete({x});
  TFE_DeleteContext(context);
  printf("done\n");
}
