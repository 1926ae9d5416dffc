// Gives the example device's struct and info to Python, which puts them in capsules.
#define TFE_RegisterCustomDevice remember
#include "../../examples/logging_device.c"

TFE_CustomDevice remembered_device;
void* remembered_info;

void remember(TFE_Context* context, TFE_CustomDevice device, const char* name, void* info,
              TF_Status* status) {
  (void)context, (void)name, (void)status;
  remembered_device = device;
  remembered_info = info;
}

void prepare(void) { TFE_InitPlugin(&(TFE_PluginParams){1, NULL, (TFE_Context*)1, "quiet"}, NULL); }
