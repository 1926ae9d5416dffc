// What bindings use: the mistakes that crash TensorFlow, and aborting a collective that waits.
#include "support.h"
#include "tensorflow/c/c_api_experimental.h"

TEST(scalar_must_fit) {
  int32_t value = 1;
  CHECK(!TFE_NewTensorHandleFromScalar(TF_INT64, &value, sizeof value, status));
  FAILS(TF_INVALID_ARGUMENT, "`len` is 4", "short-buffer");
  CHECK(!TFE_NewTensorHandleFromScalar(TF_STRING, &value, sizeof value, status));
  FAILS(TF_INVALID_ARGUMENT, "string", "wrong-dtype");
}

TEST(inferring_from_bad_shapes) {
  TFE_Context* context = new_context();
  TFE_Op* op = TFE_NewOp(context, "Neg", status);
  TF_ShapeAndTypeList *inputs = TF_NewShapeAndTypeList(1), *outputs = inputs;
  CHECK(!TF_NewShapeAndTypeList(-1));
  TF_ShapeAndTypeListSetUnknownShape(inputs, 1);
  TF_ShapeAndTypeListSetShape(inputs, 0, (int64_t[]){-5}, 1);
  TFE_InferShapes(op, inputs, NULL, NULL, NULL, &outputs, NULL, status);
  FAILS(TF_INVALID_ARGUMENT, "-5", "bad-shape");
  CHECK(!outputs);
  TFE_InferShapes(op, inputs, (TF_Tensor*[]){(TF_Tensor*)op}, NULL, NULL, &outputs, NULL, status);
  FAILS(TF_INVALID_ARGUMENT, "input_tensors", "wrong-kind");
  TF_DeleteShapeAndTypeList(inputs);
  TFE_DeleteOp(op);
  TFE_DeleteContext(context);
}

TEST(refused_api_defs_change_nothing) {
  TF_ApiDefMap* map = TF_NewApiDefMap(&(TF_Buffer){"\n\3\n\1A", 5, NULL}, status);
  const char* text =
      "op { graph_op_name: 'A' summary: 'new' } op { graph_op_name: 'A' attr { name: 'nope' } }";
  TF_ApiDefMapPut(map, text, strlen(text), status);
  FAILS(TF_FAILED_PRECONDITION, "nope", "unknown-name");
  TF_Buffer* api_def = TF_ApiDefMapGet(map, "A", 1, status);
  CHECK(!memmem(api_def->data, api_def->length, "new", 3));
  TF_DeleteBuffer(api_def);
  TF_DeleteApiDefMap(map);
}

static void* abort_soon(void* context) {
  TF_Status* reason = TF_NewStatus();
  TF_SetStatus(reason, TF_UNAVAILABLE, "a peer is down");
  usleep(300000);
  TFE_AbortCollectiveOps(context, reason);
  TF_DeleteStatus(reason);
  return NULL;
}

TEST(abort_wakes_a_waiting_collective) {
  TFE_Context* context = new_context();
  Handle two = TFE_NewTensorHandleFromScalar(TF_INT32, &(int32_t){2}, 4, status);
  TFE_Op* op = TFE_NewOp(context, "CollectiveReduceV2", status);
  for (int i = 0; i < 4; i++) TFE_OpAddInput(op, two, status);
  TFE_OpSetAttrString(op, "merge_op", "Add", 3);
  TFE_OpSetAttrString(op, "final_op", "Id", 2);
  pthread_t thread;
  pthread_create(&thread, NULL, abort_soon, context);
  finish(op);
  CHECK(TF_GetCode(status) == TF_UNAVAILABLE);
  SAYS("a peer is down");
  pthread_join(thread, NULL);
  TFE_DeleteTensorHandle(two);
  TFE_DeleteContext(context);
}
