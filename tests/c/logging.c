#include "tensorflow/c/logging.h"

#include <stddef.h>

int main(int count, char** arguments) {
  TF_Log(TF_INFO, "%d %s", 1, "one");
  TF_Log(TF_ERROR, "%.1f\n", 2.0);
  TF_VLog(0, "three");
  TF_VLog(2, "four");
  TF_DVLog(2, "five");
  TF_Log((TF_LogLevel)9, "six");
  TF_VLog(0, NULL);
  if (count > 1) TF_Log(TF_FATAL, "%s", arguments[1]);
}
