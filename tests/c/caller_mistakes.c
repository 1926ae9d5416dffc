// What callers get wrong, beyond the bad pointers that walk.c passes.
#include "test_device.h"

#include <sys/resource.h>

TEST(input_and_output_counts) {
  TFE_Context* context = new_context();
  Handle x = filled(1, 1, 1);
  run(context, "AddV2", "", x, NULL);
  FAILS(TF_INVALID_ARGUMENT, "TFE_Execute: AddV2 takes 2", "input-count");
  run(context, "Neg", "", x, x);
  FAILS(TF_INVALID_ARGUMENT, "Neg takes 1", "input-count");
  CHECK(take(run(context, "Neg", "", x, NULL)) == -1);  // So that the plan is cached.
  TFE_Op* op = new_op(context, "Neg", "", x, NULL);
  Handle output;
  TFE_Execute(op, &output, &(int){0}, status);
  FAILS(TF_INVALID_ARGUMENT, "num_retvals", "output-room");
  TFE_Execute(op, &output, &(int){-1}, status);
  FAILS(TF_INVALID_ARGUMENT, "num_retvals", "bad-count");
  TFE_Execute(op, NULL, &(int){1}, status);
  FAILS(TF_INVALID_ARGUMENT, "retvals", "null-pointer");
  CHECK(take(finish(op)) == -1);
  TFE_DeleteTensorHandle(x);
}

static int freed;

static void count_free(void* data, size_t size, void* arg) {
  (void)data, (void)size, (void)arg;
  freed++;
}

TEST(bad_dims) {
  TFE_Context* context = new_context();
  _Alignas(64) static float memory[4];
  static int64_t shapes[][65] = {{-1, 2}, {1LL << 40, 1LL << 40}, {INT64_MAX, 2}};
  for (int i = 0; i < 3; i++) {
    CHECK(!TF_AllocateTensor(TF_FLOAT, shapes[i], 2, 16));
    CHECK(!TF_NewTensor(TF_FLOAT, shapes[i], 2, memory, 16, count_free, NULL) && freed == i + 1);
    CHECK(!TFE_AllocateHostTensor(context, TF_FLOAT, shapes[i], 2, status));
    FAILS(TF_INVALID_ARGUMENT, "dims[", "bad-shape");
  }
  TFE_Op* op = new_op(context, "VarHandleOp", "", NULL, NULL);
  TFE_OpSetAttrShape(op, "shape", shapes[1], 2, status);
  FAILS(TF_INVALID_ARGUMENT, "overflows", "bad-shape");
  TFE_DeleteOp(op);
  CHECK(!TF_NewTensor(TF_FLOAT, NULL, 2, memory, 16, count_free, NULL) && freed == 4);
  CHECK(!TF_NewTensor(99, NULL, 0, memory, 16, count_free, NULL) && freed == 5);
  CHECK(!TF_AllocateTensor(TF_STRING, (int64_t[]){4}, 1, 24));
  CHECK(!TFE_AllocateHostTensor(context, TF_FLOAT, shapes[0] + 1, 65, status));
  FAILS(TF_INVALID_ARGUMENT, "rank 65", "bad-shape");
  TF_Tensor* tensor = TF_AllocateTensor(TF_FLOAT, (int64_t[]){4}, 1, 16);
  TF_SetShape(tensor, (int64_t[]){5}, 1);
  CHECK(TF_Dim(tensor, 0) == 4 && TF_Dim(tensor, 1) == -1 && TF_Dim(tensor, -1) == -1);
  TF_DeleteTensor(tensor);
}

TEST(index_out_of_range) {
  TFE_Context* context = context_with(good_device());
  Handle x = filled(2, 3, 1);
  Handle custom = TFE_TensorHandleCopyToDevice(x, context, CUSTOM, status);
  for (int index = -1; index < 3; index += 3) {
    CHECK(TFE_TensorHandleDim(x, index, status) == -1);
    FAILS(TF_INVALID_ARGUMENT, "dim_index", "bad-index");
    CHECK(TFE_TensorHandleDim(custom, index, status) == -1);
    FAILS(TF_INVALID_ARGUMENT, "dim_index", "bad-index");
  }
  CHECK(TFE_TensorHandleDim(custom, 1, status) == 3);
  OK();
  TFE_Op* op = new_op(context, "Neg", "", x, NULL);
  CHECK(!TFE_OpGetFlatInput(op, 1, status));
  FAILS(TF_INVALID_ARGUMENT, "index", "bad-index");
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteTensorHandle(custom);
}

TEST(bad_protos) {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_ContextOptionsSetConfig(options, "\xff\xff", 2, status);
  FAILS(TF_INVALID_ARGUMENT, "ConfigProto", "bad-proto");
  TFE_ContextOptionsSetConfig(options, "", (size_t)1 << 32, status);
  FAILS(TF_INVALID_ARGUMENT, "proto", "too-large");
  TFE_Op* op = new_op(new_context(), "Const", "", NULL, NULL);
  // A tensor of 1000 floats that has four bytes.
  TFE_OpSetAttrValueProto(op, "value", "\x42\x0f\x08\x01\x12\x05\x12\x03\x08\xe8\x07\x22\x04xxxx",
                          17, status);
  FAILS(TF_INVALID_ARGUMENT, "[1000]", "bad-proto");
  TFE_DeleteOp(op);
}

TEST(bad_attribute_fails_at_execution) {
  TFE_Context* context = context_with(good_device());
  Handle x = filled(1, 1, 1);
  for (int i = 0; i < 4; i++) {
    TFE_Op* op = new_op(context, "MatMul", i % 2 ? CUSTOM : "", x, x);
    if (i == 0) TFE_OpSetAttrBool(op, NULL, 1);
    if (i == 1) TFE_OpSetAttrIntList(op, "list", NULL, 3);
    if (i == 2) TFE_OpSetAttrType(op, "T", 1234);
    if (i == 3) TFE_OpSetAttrTypeList(op, "list", (TF_DataType[]){0}, 1);
    CHECK(!finish(op) && TF_GetCode(status) == TF_INVALID_ARGUMENT);
    SAYS("TFE_OpSetAttr");
  }
  TFE_DeleteTensorHandle(x);
}

TEST(allocation_that_cannot_fit) {
  TFE_Context* context = new_context();
#ifndef __SANITIZE_ADDRESS__  // Its shadow memory is larger than any cap.
  CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){4LL << 30, 4LL << 30}));
#endif
  int64_t size = 1LL << 41;
  CHECK(!TF_AllocateTensor(TF_FLOAT, &size, 1, (size_t)size * 4));
  CHECK(!TFE_AllocateHostTensor(context, TF_FLOAT, &size, 1, status));
  FAILS(TF_RESOURCE_EXHAUSTED, "TFE_AllocateHostTensor", "out-of-memory");
  Handle column = filled(1 << 20, 1, 1), row = filled(1, 1 << 20, 1);
  for (int i = 0; i < 2; i++) {  // Without a plan, and with one.
    run(context, "AddV2", "", column, row);
    FAILS(TF_RESOURCE_EXHAUSTED, "AddV2", "out-of-memory");
  }
  CHECK(take(run(context, "Neg", "", row, NULL)) == -1);
  TFE_DeleteTensorHandle(column);
  TFE_DeleteTensorHandle(row);
}

TEST(double_delete_does_not_take_an_ops_reference) {
  TFE_Context* context = new_context();
  Handle x = filled(1, 1, 2);
  TFE_Op* op = new_op(context, "Neg", "", x, NULL);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteTensorHandle(x);
  CHECK(take(finish(op)) == -2);
  Handle reuses_the_slot = filled(1, 1, 3);
  TFE_DeleteTensorHandle(x);
  CHECK(take(reuses_the_slot) == 3);
}

TEST(outliving_the_context) {
  TFE_Context* context = context_with(good_device());
  Handle x = filled(1, 1, 2);
  Handle on_cpu = run(context, "Neg", "", x, NULL), custom = run(context, "Neg", CUSTOM, x, NULL);
  TFE_Op* op = new_op(context, "Neg", "", x, NULL);
  TFE_DeleteContext(context);
  CHECK(deleted_devices == 1);
  CHECK(!finish(op));
  FAILS(TF_FAILED_PRECONDITION, "TFE_Execute", "context-deleted");
  CHECK(!TFE_TensorHandleResolve(custom, status));
  FAILS(TF_FAILED_PRECONDITION, CUSTOM, "context-deleted");
  CHECK(!TFE_TensorHandleDevicePointer(custom, status));
  FAILS(TF_FAILED_PRECONDITION, CUSTOM, "context-deleted");
  CHECK(take(on_cpu) == -2);
  TFE_DeleteTensorHandle(custom);
  CHECK(live_tensors == 0);
  TFE_DeleteTensorHandle(x);
}

TEST(handle_from_another_context) {
  TFE_Context *first = context_with(good_device()), *second = context_with(good_device());
  Handle x = filled(1, 1, 2);
  Handle custom = TFE_TensorHandleCopyToDevice(x, first, CUSTOM, status);
  CHECK(!run(second, "Neg", "", custom, NULL));
  FAILS(TF_INVALID_ARGUMENT, CUSTOM, "wrong-context");
  CHECK(!TFE_TensorHandleCopyToDevice(custom, second, CPU, status));
  FAILS(TF_INVALID_ARGUMENT, CUSTOM, "wrong-context");
  TFE_DeleteTensorHandle(custom);
  TFE_DeleteTensorHandle(x);
}

TEST(deallocator_waits_for_a_result_that_shares_its_memory) {
  TFE_Context* context = new_context();
  _Alignas(64) static float memory[1] = {5};
  for (int i = 0; i < 2; i++) {
    Handle x = handle_of(TF_NewTensor(TF_FLOAT, NULL, 0, memory, 4, count_free, NULL));
    Handle same = run(context, "Identity", "", x, NULL);
    TFE_DeleteTensorHandle(x);
    CHECK(freed == i);
    CHECK(take(same) == 5 && freed == i + 1);
  }
}

TEST(ops_read_the_memory_that_c_sees) {
  TFE_Context* context = new_context();
  Handle x = filled(2, 2, 1), results[16];  // Enough that some start out unaligned.
  for (int i = 0; i < 16; i++) {
    results[i] = run(context, "Neg", "", x, NULL);
    *(float*)TFE_TensorHandleDevicePointer(results[i], status) = 7;
    CHECK(take(run(context, "Neg", "", results[i], NULL)) == -7);
  }
  for (int i = 0; i < 16; i++) TFE_DeleteTensorHandle(results[i]);
  TFE_DeleteTensorHandle(x);
}

TEST(what_c_sees_is_dense) {
  TF_Tensor* source = TF_AllocateTensor(TF_FLOAT, (int64_t[]){2, 2}, 2, 16);
  memcpy(TF_TensorData(source), (float[]){1, 2, 3, 4}, 16);
  TF_Tensor* order = TF_AllocateTensor(TF_INT32, (int64_t[]){2}, 1, 8);
  memcpy(TF_TensorData(order), (int32_t[]){1, 0}, 8);
  Handle x = handle_of(source), perm = handle_of(order);
  Handle result = run(new_context(), "Transpose", "", x, perm);
  CHECK(!memcmp(TFE_TensorHandleDevicePointer(result, status), (float[]){1, 3, 2, 4}, 16));
  TFE_DeleteTensorHandle(result);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteTensorHandle(perm);
}
