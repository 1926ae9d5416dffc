// Loads the library in $PLUGIN in each way. It registers one op when opened, and one when started.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_experimental.h"

static TF_Status* status = TF_NewStatus();

static void show_ops(const char* title, TF_Buffer list) {
  std::string text(static_cast<const char*>(list.data), list.length);
  printf("%s: %d %d\n", title, text.find("FromConstructor") != text.npos,
         text.find("FromInitKernel") != text.npos);
}

static void load(const char* title, TF_Library* (*function)(const char*, TF_Status*),
                 const char* path) {
  TF_Library* library = function(path, status);
  printf("%s: code %d, handle %d\n", title, TF_GetCode(status), library != nullptr);
  if (library && function == TF_LoadLibrary) {
    show_ops("its ops", TF_GetOpList(library));
    TF_DeleteLibraryHandle(library);
  } else if (library) {
    TF_DeletePluggableDeviceLibraryHandle(library);
  }
  TF_Buffer* all = TF_GetAllOpList();
  show_ops("all ops", *all);
  TF_DeleteBuffer(all);
}

static void parse(const std::string& proto) {
  TF_Tensor* tensor = TF_AllocateTensor(TF_INT32, nullptr, 0, 4);
  TF_Buffer buffer = {proto.data(), proto.size(), nullptr};
  TF_TensorFromProto(&buffer, tensor, status);
  printf("proto: code %d, dtype %d, rank %d, %zu bytes", TF_GetCode(status), TF_TensorType(tensor),
         TF_NumDims(tensor), TF_TensorByteSize(tensor));
  if (TF_TensorType(tensor) == TF_FLOAT)
    printf(", %g", static_cast<float*>(TF_TensorData(tensor))[2]);
  puts("");
  TF_DeleteTensor(tensor);
}

int main() {
  for (auto function : {TF_LoadLibrary, TF_LoadPluggableDeviceLibrary}) {
    load("missing", function, "/missing/plugin.so");
    load("no library", function, "/etc/passwd");
    load("no plugin", function, "libm.so.6");
  }
  const char* plugin = getenv("PLUGIN");
  load("ops", TF_LoadLibrary, plugin);
  load("ops again", TF_LoadLibrary, plugin);
  load("device", TF_LoadPluggableDeviceLibrary, plugin);
  load("ops after", TF_LoadLibrary, plugin);
  load("a copy", TF_LoadLibrary, getenv("COPY"));
  TF_DeleteLibraryHandle(nullptr);

  parse(std::string("\x08\x01\x12\x04\x12\x02\x08\x03\x2a\x04\x00\x00\x20\x40", 14));
  parse("\xff\xff");
  parse("");
  TF_DeleteStatus(status);
}
