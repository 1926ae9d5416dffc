// A host that opens libtfe privately, as node does, and closes it again.
//
//   dlopen_host LIBTFE PLUGIN
#include <dlfcn.h>
#include <stdio.h>

#include "tfe/plugin.h"

#define CALL(name) ((__typeof__(name)*)dlsym(library, #name))

int main(int argc, char** argv) {
  void* library = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
  if (!library) return 2;
  TF_Status* status = CALL(TF_NewStatus)();
  TFE_Context* context = CALL(TFE_NewContext)(CALL(TFE_NewContextOptions)(), status);
  CALL(TFE_LoadPlugin)(context, argv[2], "", status);
  TFE_Op* op = CALL(TFE_NewOp)(context, "NoOp", status);
  CALL(TFE_OpSetDevice)(op, "/job:localhost/replica:0/task:0/device:CUSTOM:0", status);
  CALL(TFE_Execute)(op, NULL, &(int){0}, status);
  CALL(TFE_DeleteOp)(op);
  printf("code %d\n", CALL(TF_GetCode)(status));
  return dlclose(library);
}
