// libtfe_grappler.so. Published plugins are linked with `-z now`, so they load only if all that
// they import is defined. Only the part that TF_InitGraph sets up calls these, and it never runs.
#include <stddef.h>

#include "tensorflow/c/logging.h"

#define UNREACHED(name)                                                     \
  __attribute__((visibility("default"))) void* name(void) {                 \
    TF_Log(TF_ERROR, "a plugin called %s, but tfe has no Grappler", #name); \
    return NULL;                                                            \
  }

UNREACHED(TF_DeleteGraphProperties)
UNREACHED(TF_GetFetchNodesList)
UNREACHED(TF_GetFetchNodesListSize)
UNREACHED(TF_GetInputPropertiesList)
UNREACHED(TF_GetInputPropertiesListSize)
UNREACHED(TF_GetNodesToPreserveList)
UNREACHED(TF_GetNodesToPreserveListSize)
UNREACHED(TF_GetOutputPropertiesList)
UNREACHED(TF_GetOutputPropertiesListSize)
UNREACHED(TF_InferStatically)
UNREACHED(TF_NewGraphProperties)
