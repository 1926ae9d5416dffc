// TensorFlow has no TFE_LoadPlugin. This one starts the plugin that is linked into the program.
#include "tfe/plugin.h"

void TFE_LoadPlugin(TFE_Context* context, const char* path, const char* options,
                    TF_Status* status) {
  (void)path;
  TFE_PluginParams params = {TFE_PLUGIN_PARAMS_STRUCT_SIZE, NULL, context, options};
  TFE_InitPlugin(&params, status);
}
