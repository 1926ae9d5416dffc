// Keeps a DLPack export until the process exits, which is after Python has ended.
#include <stdio.h>
#include <stdlib.h>

#include "tensorflow/c/eager/dlpack.h"

static void* managed;

static void finish(void) {
  printf("%g", **(float**)managed);  // The struct starts with `data`.
  TFE_CallDLManagedTensorDeleter(managed);
  printf(" deleted\n");
}

void export_until_exit(TFE_TensorHandle* handle) {
  TF_Status* status = TF_NewStatus();
  managed = TFE_HandleToDLPack(handle, status);
  TFE_DeleteTensorHandle(handle);
  TF_DeleteStatus(status);
  atexit(finish);
}
