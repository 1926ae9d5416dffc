// DLPack exports, and imports of them, as C++ written for TensorFlow's header makes them.
#include "tensorflow/c/eager/dlpack.h"

#include "common.h"

#define TFE_SHARED
#include "../../../csrc/dlpack_records.h"

static void RoundTrip(TFE_Context* context, Handle handle) {
  void* managed = tensorflow::TFE_HandleToDLPack(handle, status);
  TFE_DeleteTensorHandle(handle);
  if (!Report("export")) return;
  const DLTensor& t = static_cast<DLManagedTensor*>(managed)->dl_tensor;
  printf("  device %d:%d, type %d:%d:%d, shape", t.device.device_type, t.device.device_id,
         t.dtype.code, t.dtype.bits, t.dtype.lanes);
  for (int i = 0; i < t.ndim; i++) printf(" %ld", t.shape[i]);
  printf("\n");
  ShowAndDelete({tensorflow::TFE_HandleFromDLPack(managed, status, context)});
}

int main() {
  TFE_Context* context = NewContext();
  printf("%s\n", tensorflow::kDlTensorCapsuleName);
  for (TF_DataType dtype :
       {TF_BOOL, TF_INT8, TF_INT16, TF_INT32, TF_INT64, TF_UINT8, TF_UINT16, TF_UINT32, TF_UINT64,
        TF_HALF, TF_BFLOAT16, TF_FLOAT, TF_DOUBLE, TF_COMPLEX64, TF_COMPLEX128, TF_QINT8}) {
    RoundTrip(context, Make(dtype, {2}, std::vector<char>(2 * TF_DataTypeSize(dtype), 1)));
  }
  RoundTrip(context, Floats({}, {3}));
  RoundTrip(context, Floats({2, 0}, {}));
  RoundTrip(context, Floats({2, 1, 2}, {1, 2, 3, 4}));

  Handle x = Floats({1}, {1});
  auto* device = static_cast<DLDevice*>(tensorflow::TFE_GetDLDevice(x, status));
  printf("device %d:%d\n", device->device_type, device->device_id);
  free(device);
  tensorflow::TFE_CallDLManagedTensorDeleter(tensorflow::TFE_HandleToDLPack(x, status));
  Show("after an unused export", x);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(context);
}
