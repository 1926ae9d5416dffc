// A plugin in C++ that takes only what tfe adds from tfe, and all else from TensorFlow's headers.
#include <cstdio>

#include "tfe/parallel_device.h"
#include "tfe/plugin.h"
#include "tfe/tape.h"

void TFE_InitPlugin(TFE_PluginParams* params, TF_Status* status) {
  TF_VALIDATE_STRUCT_SIZE(TFE_PluginParams, *params, TFE_PLUGIN_PARAMS_STRUCT_SIZE, status);
  const char* name = "/job:localhost/replica:0/task:0/device:CUSTOM:0";
  const char* components[] = {"CPU:0"};
  TFE_RegisterParallelDevice(params->context, name, components, 1, status);
  std::printf("registered %d\n", TFE_IsCustomDevice(params->context, name));
}
