// Prints the version and negates a number, as any client of libtensorflow might. With LIBRARY
// defined it opens that file in place of linking. With an argument it also prints its memory map.
#include <dlfcn.h>
#include <stdio.h>

#include "tensorflow/c/eager/c_api.h"

#ifdef LIBRARY
#define API(name) (__extension__(__typeof__(name)*) dlsym(dlopen(LIBRARY, RTLD_NOW), #name))
#else
#define API(name) name
#endif

int main(int count, char** arguments) {
  (void)arguments;
  TF_Status* status = API(TF_NewStatus)();
  TFE_Context* context = API(TFE_NewContext)(API(TFE_NewContextOptions)(), status);
  TF_Tensor* one = API(TF_AllocateTensor)(TF_INT32, NULL, 0, sizeof(int));
  *(int*)API(TF_TensorData)(one) = 1;
  TFE_Op* op = API(TFE_NewOp)(context, "Neg", status);
  API(TFE_OpAddInput)(op, API(TFE_NewTensorHandle)(one, status), status);
  TFE_TensorHandle* result = NULL;
  API(TFE_Execute)(op, &result, &(int){1}, status);
  int* value = API(TF_TensorData)(API(TFE_TensorHandleResolve)(result, status));
  printf("%s %d\n", API(TF_Version)(), *value);

  FILE* maps = fopen("/proc/self/maps", "r");
  for (int c; count > 1 && (c = getc(maps)) != EOF;) putchar(c);
  return fclose(maps);
}
