// What the authors of devices get wrong.
#include "test_device.h"

#include <sys/resource.h>

TEST(bad_device_struct) {
  TFE_Context* context = new_context();
  const char* culprits[] = {"version", "copy_tensor_to_device", "copy_tensor_from_device",
                            "execute", "delete_device"};
  for (int i = 0; i < 5; i++) {
    TFE_CustomDevice device = good_device();
    if (i == 0) device.version = 0;
    if (i == 1) device.copy_tensor_to_device = NULL;
    if (i == 2) device.copy_tensor_from_device = NULL;
    if (i == 3) device.execute = NULL;
    if (i == 4) device.delete_device = NULL;
    TFE_RegisterCustomDevice(context, device, CUSTOM, NULL, status);
    CHECK(TF_GetCode(status) == TF_INVALID_ARGUMENT && !TFE_IsCustomDevice(context, CUSTOM));
    SAYS(culprits[i]);
    SAYS(i ? "[null-callback]" : "[struct-version]");
    CHECK(deleted_devices == (i < 4 ? i + 1 : 4));
  }
  TFE_RegisterCustomDevice(NULL, good_device(), CUSTOM, NULL, status);
  TFE_RegisterCustomDevice(context, good_device(), NULL, NULL, status);
  TFE_DeleteContext(context);
  CHECK(deleted_devices == 6);
}

TEST(bad_handle_struct) {
  TFE_Context* context = context_with(good_device());
  const char* culprits[] = {"version", "num_dims", "methods.dim", "`ctx`", "deallocator"};
  for (int i = 0; i < 5; i++) {
    TFE_CustomDeviceTensorHandle methods = good_methods();
    if (i == 0) methods.version = 5;
    if (i == 1) methods.num_dims = NULL;
    if (i == 2) methods.dim = NULL;
    if (i == 4) methods.deallocator = NULL;
    CHECK(!wrap_with(i == 3 ? NULL : context, NULL, methods, status));
    SAYS(culprits[i]);
    CHECK(live_tensors == (i == 4));
  }
}

static enum {
  NOTHING,
  UNSET,
  NULL_OUTPUT,
  DELETED,
  NONE,
  EXTRA,
  PAST_ROOM,
  NEGATIVE,
  ERROR_TOO,
  DELETES_OP,
  DELETES_STATUS,
  FAULTS
} fault;

static void faulty_execute(const TFE_Op* op, int* count, Handle* outputs, TF_Status* s,
                           void* info) {
  int room = *count;
  if (fault == UNSET) return;
  forward(op, count, outputs, s, info);
  if (fault == NULL_OUTPUT || fault == DELETED) TFE_DeleteTensorHandle(outputs[0]);
  if (fault == NULL_OUTPUT) outputs[0] = NULL;
  if (fault == NONE) *count = 0;
  if (fault == NEGATIVE) *count = -1;
  while (*count > 0 && *count < (fault == EXTRA ? 2 : fault == PAST_ROOM ? room + 3 : 0)) {
    outputs[(*count)++] = TFE_TensorHandleCopySharingTensor(outputs[0], s);
  }
  if (fault == ERROR_TOO) {
    TF_SetStatus(s, TF_ABORTED, "the device's words");
    TF_SetPayload(s, "key", "value");
  }
  if (fault == DELETES_OP) TFE_DeleteOp((TFE_Op*)op);
  if (fault == DELETES_STATUS) TF_DeleteStatus(s);
}

static void count_payload(const char* key, const char* value, void* count) {
  *(int*)count += !strcmp(key, "key") && !strcmp(value, "value");
}

TEST(bad_outputs) {
  TFE_CustomDevice device = good_device();
  device.execute = faulty_execute;
  Handle x = filled(1, 1, 1);
  for (int i = 0; i < 2 * FAULTS; i++) {
    fault = i % FAULTS;
    TFE_Context* context = context_with(device);
    for (int cached = 0; cached < 2; cached++) {
      TFE_ContextSetLogDevicePlacement(context, i >= FAULTS, status);  // Takes the longer path.
      Handle result = run(context, "Neg", CUSTOM, x, NULL);
      if (fault == NOTHING || fault == DELETES_OP) {
        CHECK(take(result) == -1);
      } else if (fault == ERROR_TOO) {
        int payloads = 0;
        TF_ForEachPayload(status, count_payload, &payloads);
        CHECK(TF_GetCode(status) == TF_ABORTED &&
              !strcmp(TF_Message(status), "the device's words") && payloads == 1);
      } else if (fault == DELETES_STATUS) {
        FAILS(TF_INTERNAL, CUSTOM, "device-status");
      } else {
        FAILS(TF_INTERNAL, CUSTOM, "device-outputs");
        SAYS("TFE_Execute");
      }
      CHECK(live_tensors == 0);
    }
    TFE_DeleteContext(context);
  }
  TFE_DeleteTensorHandle(x);
}

TEST(room_that_was_left_unset) {
  TFE_Context* context = context_with(good_device());
  Handle x = filled(1, 1, 1), output;
  TFE_Op* op = new_op(context, "Neg", CUSTOM, x, NULL);
  struct rusage before, after;
  getrusage(RUSAGE_SELF, &before);
  TFE_Execute(op, &output, &(int){1 << 26}, status);
  getrusage(RUSAGE_SELF, &after);
  CHECK(take(output) == -1 && after.ru_maxrss - before.ru_maxrss < 256 << 10);
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(x);
}

static void use_callers_status(const TFE_Op* op, int* count, Handle* outputs, TF_Status* s,
                               void* info) {
  forward(op, count, outputs, s, info);
  CHECK(!TFE_OpGetFlatInput(op, 7, status));
  FAILS(TF_INVALID_ARGUMENT, "index", "bad-index");
}

static void free_with_callers_status(void* data) {
  CHECK(TFE_TensorHandleNumDims(data, status) == 2);
  TFE_DeleteTensorHandle(data);
}

TEST(one_status_for_everything) {
  TFE_CustomDevice device = good_device();
  device.execute = use_callers_status;
  TFE_Context* context = context_with(device);
  Handle x = filled(1, 1, 1);
  for (int cached = 0; cached < 2; cached++) {
    Handle y = run(context, "Neg", CUSTOM, x, NULL);
    OK();
    TFE_DeleteTensorHandle(y);
  }
  TFE_CustomDeviceTensorHandle methods = good_methods();
  methods.version = 0;
  methods.deallocator = free_with_callers_status;
  CHECK(!wrap_with(context, x, methods, status));
  FAILS(TF_INVALID_ARGUMENT, "version", "struct-version");
}

static Handle faulty_copy_off(TFE_Context* context, Handle handle, const char* target, TF_Status* s,
                              void* info) {
  if (fault == NULL_OUTPUT) return NULL;
  if (fault == EXTRA) return TFE_TensorHandleCopySharingTensor(handle, s);  // Still on the device.
  Handle copy = copy_off(context, handle, target, s, info);
  TF_SetStatus(s, TF_ABORTED, "no");
  return copy;
}

static Handle null_copy_on(TFE_Context* context, Handle handle, TF_Status* s, void* info) {
  (void)context, (void)handle, (void)s, (void)info;
  return NULL;
}

TEST(bad_copies) {
  TFE_CustomDevice device = good_device();
  device.copy_tensor_from_device = faulty_copy_off;
  device.copy_tensor_to_device = null_copy_on;
  TFE_Context* context = context_with(device);
  Handle x = filled(1, 1, 1), custom = run(context, "Neg", CUSTOM, x, NULL);
  CHECK(!TFE_TensorHandleCopyToDevice(x, context, CUSTOM, status));
  FAILS(TF_INTERNAL, "copy_tensor_to_device", "device-copy");
  for (int i = 0; i < 2; i++) {
    fault = i ? EXTRA : NULL_OUTPUT;
    CHECK(!TFE_TensorHandleResolve(custom, status));
    FAILS(TF_INTERNAL, CUSTOM, "device-copy");
    CHECK(!run(context, "Neg", CPU, custom, NULL));
    FAILS(TF_INTERNAL, CUSTOM, "device-copy");
  }
  fault = ERROR_TOO;
  CHECK(!TFE_TensorHandleResolve(custom, status) && TF_GetCode(status) == TF_ABORTED);
  TFE_DeleteTensorHandle(custom);
  CHECK(live_tensors == 0);
  TFE_DeleteTensorHandle(x);
}

static int negative_rank(void* data, TF_Status* s) {
  (void)data, (void)s;
  return -3;
}

TEST(bad_shape) {
  TFE_CustomDeviceTensorHandle methods = good_methods();
  methods.num_dims = negative_rank;
  Handle handle = wrap_with(context_with(good_device()), NULL, methods, status);
  CHECK(TFE_TensorHandleNumElements(handle, status) == -1);
  FAILS(TF_INTERNAL, CUSTOM, "device-shape");
  TFE_DeleteTensorHandle(handle);
}

static void execute_itself(const TFE_Op* op, int* count, Handle* outputs, TF_Status* s,
                           void* info) {
  (void)info;
  TFE_Op* inner =
      new_op(TFE_OpGetContext(op, s), "Neg", CUSTOM, TFE_OpGetFlatInput(op, 0, s), NULL);
  TFE_Execute(inner, outputs, count, s);
  TFE_DeleteOp(inner);
}

static Handle copy_itself(TFE_Context* context, Handle handle, TF_Status* s, void* info) {
  (void)info;
  return TFE_TensorHandleCopyToDevice(handle, context, CUSTOM, s);
}

TEST(endless_dispatch) {
  TFE_CustomDevice device = good_device();
  device.execute = execute_itself;
  device.copy_tensor_to_device = copy_itself;
  TFE_Context* context = context_with(device);
  Handle x = filled(1, 1, 1);
  for (int logging = 0; logging < 2; logging++) {
    TFE_ContextSetLogDevicePlacement(context, logging, status);
    CHECK(!run(context, "Neg", CUSTOM, x, NULL));
    FAILS(TF_FAILED_PRECONDITION, CUSTOM, "nesting-limit");
    CHECK(!TFE_TensorHandleCopyToDevice(x, context, CUSTOM, status));
    FAILS(TF_FAILED_PRECONDITION, CUSTOM, "nesting-limit");
  }
  TFE_DeleteTensorHandle(x);
}

static void delete_own_context(const TFE_Op* op, int* count, Handle* outputs, TF_Status* s,
                               void* info) {
  forward(op, count, outputs, s, info);
  TFE_DeleteContext(TFE_OpGetContext(op, s));
  CHECK(deleted_devices == 0);
}

TEST(deletion_waits_for_callbacks) {
  TFE_CustomDevice device = good_device();
  device.execute = delete_own_context;
  Handle x = filled(1, 1, 1);
  TFE_DeleteTensorHandle(run(context_with(device), "Neg", CUSTOM, x, NULL));
  CHECK(deleted_devices == 1);
  TFE_DeleteTensorHandle(x);
}
