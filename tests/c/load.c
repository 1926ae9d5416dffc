// Loads each plugin that it is given, and prints how that went.
#include <stdio.h>

#include "tensorflow/c/c_api_experimental.h"

int main(int count, char** paths) {
  TF_Status* status = TF_NewStatus();
  for (int i = 1; i < count; i++) {
    TF_Library* library = TF_LoadPluggableDeviceLibrary(paths[i], status);
    printf("%d %s\n", TF_GetCode(status), TF_Message(status));
    TF_DeletePluggableDeviceLibraryHandle(library);
  }
  TF_DeleteStatus(status);
}
