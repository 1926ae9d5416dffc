// DLPack from C: who owns what, and when deleters run.
#include "support.h"

#include "tensorflow/c/eager/dlpack.h"

#define TFE_SHARED
#include "../../csrc/dlpack_records.h"

static atomic_int deletions;
static float values[] = {1, 2, 3, 4, 5};
static int64_t two = 2;

static void count_deletion(DLManagedTensor* managed) {
  (void)managed;
  deletions++;
}

// values[1] and values[3].
static DLManagedTensor strided(void) {
  return (DLManagedTensor){{values, {1, 0}, 1, {2, 32, 1}, &two, &two, 4}, NULL, count_deletion};
}

static void* call_deleter(void* managed) {
  TFE_CallDLManagedTensorDeleter(managed);
  return NULL;
}

TEST(strided_import_is_deleted_with_its_handle) {
  TFE_Context* context = new_context();
  DLManagedTensor managed = strided();
  Handle x = TFE_HandleFromDLPack(&managed, status, context);
  OK();
  for (int i = 0; i < 3; i++) CHECK(take(run(context, "Neg", "", x, NULL)) == -2);
  CHECK(deletions == 0);
  TFE_DeleteTensorHandle(x);
  CHECK(deletions == 1);
  TFE_DeleteContext(context);
}

TEST(export_outlives_its_handle_and_is_deleted_on_another_thread) {
  TFE_Context* context = new_context();
  DLManagedTensor managed = strided();
  managed.dl_tensor.strides = NULL;
  Handle x = TFE_HandleFromDLPack(&managed, status, context);
  DLManagedTensor* exported = TFE_HandleToDLPack(x, status);
  OK();
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(context);
  CHECK(exported->dl_tensor.data == values + 1 && deletions == 0);
  on_threads(1, call_deleter, exported);
  CHECK(deletions == 1);
}

TEST(refused_import_stays_the_callers) {
  TFE_Context* context = new_context();
  DLManagedTensor managed = strided();
  managed.dl_tensor.dtype.lanes = 4;
  CHECK(!TFE_HandleFromDLPack(&managed, status, context));
  FAILS(TF_INVALID_ARGUMENT, "lanes", "wrong-dtype");
  CHECK(!TFE_HandleFromDLPack(NULL, status, context));
  FAILS(TF_INVALID_ARGUMENT, "dlm", "null-pointer");
  TFE_CallDLManagedTensorDeleter(NULL);
  CHECK(deletions == 0);
  TFE_DeleteContext(context);
}

TEST(device_of_a_handle) {
  Handle x = filled(1, 1, 1);
  DLDevice* device = TFE_GetDLDevice(x, status);
  CHECK(device->device_type == 1 && device->device_id == 0);
  free(device);
  TFE_DeleteTensorHandle(x);
}
