// Statuses, buffers, strings and tensors: the calls that need no context.
#include <cerrno>

#include "common.h"

static void Statuses() {
  TF_SetStatus(status, TF_OK, "dropped");
  TF_SetPayload(status, "ignored", "on OK");
  printf("ok message '%s'\n", TF_Message(status));
  TF_SetStatus(status, TF_ABORTED, "kept");
  TF_SetPayload(status, "key", "first");
  TF_SetPayload(status, "key", "second");
  auto visit = [](const char* key, const char* value, void*) { printf("%s=%s\n", key, value); };
  TF_ForEachPayload(status, visit, nullptr);
  TF_SetStatus(status, TF_INTERNAL, TF_Message(status));
  TF_ForEachPayload(status, visit, nullptr);
  printf("%d '%s'\n", TF_GetCode(status), TF_Message(status));
  for (int error = 0; error <= EHWPOISON; error++) {
    TF_SetStatusFromIOError(status, error, "file");
    printf("errno %d is %d\n", error, TF_GetCode(status));
  }
  TF_SetStatus(status, TF_OK, "");
}

static void Buffers() {
  TF_Buffer* buffer = TF_NewBufferFromString("a\0b", 3);
  PrintBytes(TF_GetBuffer(buffer).data, buffer->length);
  TF_DeleteBuffer(buffer);
  buffer = TF_NewBuffer();
  printf(" empty %d %zu\n", buffer->data == nullptr, buffer->length);
  buffer->length = 7;
  buffer->data_deallocator = [](void*, size_t length) { printf("buffer freed %zu\n", length); };
  TF_DeleteBuffer(buffer);
}

static void Strings() {
  TF_TString text;
  TF_StringInit(&text);
  std::string source(300, 'x');
  auto show = [&] {
    printf("string type %d size %zu capacity %zu\n", TF_StringGetType(&text),
           TF_StringGetSize(&text), TF_StringGetCapacity(&text));
  };
  for (size_t size : {0, 22, 23, 31, 32, 300, 200, 40, 5}) {
    TF_StringCopy(&text, source.data(), size);
    show();
  }
  TF_StringAssignView(&text, source.data(), 100);
  show();
  printf("view shares %d\n", TF_StringGetDataPointer(&text) == source.data());
  TF_StringDealloc(&text);
}

static void Freed(void*, size_t length, void* label) {
  printf("freed %s, %zu bytes\n", static_cast<char*>(label), length);
}

static void CallerMemory() {
  alignas(64) static float memory[32] = {1, 2, 3, 4, 5};
  int64_t dims[] = {2, 2};
  TF_Tensor* shared = TF_NewTensor(TF_FLOAT, dims, 2, memory, 20, Freed, (void*)"aligned");
  printf("shared %d, bytes %zu, movable %d\n", TF_TensorData(shared) == memory,
         TF_TensorByteSize(shared), TF_TensorMaybeMove(shared) != nullptr);
  Handle handle = TFE_NewTensorHandle(shared, status);
  TF_DeleteTensor(shared);
  TF_Tensor* resolved = TFE_TensorHandleResolve(handle, status);
  printf("resolve shares %d\n", TF_TensorData(resolved) == memory);
  TFE_DeleteTensorHandle(handle);
  printf("handle deleted\n");
  TF_DeleteTensor(resolved);
  TF_Tensor* copied = TF_NewTensor(TF_FLOAT, dims, 2, memory + 1, 16, Freed, (void*)"unaligned");
  printf("copy starts %g, aligned %d\n", *(float*)TF_TensorData(copied),
         TF_TensorIsAligned(copied));
  TF_DeleteTensor(copied);
  printf("short %d\n",
         TF_NewTensor(TF_FLOAT, dims, 2, memory, 15, Freed, (void*)"short") == nullptr);
}

static void Tensors() {
  int64_t dims[] = {2, 3}, flat[] = {6}, bytes[] = {24}, empty[] = {0, 3};
  TF_Tensor* tensor = TF_AllocateTensor(TF_FLOAT, dims, 2, 24);
  printf("movable %d, alignment %zu\n", TF_TensorMaybeMove(tensor) == tensor,
         TF_TensorDefaultAlignment());
  TF_SetShape(tensor, flat, 1);
  printf("rank %d dim %ld count %ld\n", TF_NumDims(tensor), TF_Dim(tensor, 0),
         TF_TensorElementCount(tensor));
  TF_Tensor* other = TF_AllocateTensor(TF_INT32, empty, 2, 0);
  printf("empty count %ld bytes %zu\n", TF_TensorElementCount(other), TF_TensorByteSize(other));
  TF_TensorBitcastFrom(tensor, TF_UINT8, other, flat, 1, status);
  Report("bitcast to another size");
  TF_TensorBitcastFrom(tensor, TF_STRING, other, flat, 1, status);
  Report("bitcast to strings");
  TF_TensorBitcastFrom(tensor, TF_UINT8, other, bytes, 1, status);
  Report("bitcast");
  printf("dtype %d shares %d movable %d\n", TF_TensorType(other),
         TF_TensorData(other) == TF_TensorData(tensor), TF_TensorMaybeMove(tensor) != nullptr);
  TF_DeleteTensor(tensor);
  TF_DeleteTensor(other);
  printf("short allocation %d\n", TF_AllocateTensor(TF_FLOAT, dims, 2, 8) == nullptr);
}

static void StringTensor() {
  int64_t dims[] = {4};
  TF_Tensor* tensor = TF_AllocateTensor(TF_STRING, dims, 1, 4 * sizeof(TF_TString) + 8);
  auto* items = static_cast<TF_TString*>(TF_TensorData(tensor));
  for (int i = 0; i < 4; i++) TF_StringInit(items + i);
  TF_StringCopy(items, "a\0b\0", 4);
  TF_StringCopy(items + 1, "longer than twenty-two bytes", 28);
  TF_StringAssignView(items + 2, "viewed", 6);
  memcpy(items + 4, "offset", 6);
  items[3].u.offset = {6 << 2 | TF_TSTR_OFFSET, sizeof(TF_TString), 0};
  ShowAndDelete({TFE_NewTensorHandle(tensor, status)});
  TF_StringDealloc(items + 1);
  TF_DeleteTensor(tensor);
}

int main() {
  printf("version %s\n", TF_Version());
  for (int dtype = TF_FLOAT; dtype <= TF_FLOAT4_E2M1FN; dtype++) {
    printf("dtype %d has size %zu\n", dtype, TF_DataTypeSize(static_cast<TF_DataType>(dtype)));
  }
  Statuses();
  Buffers();
  Strings();
  CallerMemory();
  Tensors();
  StringTensor();
}
