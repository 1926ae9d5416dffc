// For walk.c: how to make a good object of each opaque type.
#pragma once

#define MAKER(type, expression) \
  static void* make_##type(void) { return (void*)(expression); }

MAKER(TF_Status, TF_NewStatus())
MAKER(TF_Tensor, TF_NewTensor(TF_FLOAT, NULL, 0, (char*)memory_argument() + 4, 4, NULL, NULL))
MAKER(TF_DeviceList, TFE_ContextListDevices(context, status))
MAKER(TFE_ContextOptions, TFE_NewContextOptions())
MAKER(TFE_Context, new_context())
MAKER(TFE_TensorHandle,
      draw(2) ? run(context, "Neg", CUSTOM, keep("TFE_TensorHandle", filled(2, 2, 1), true), NULL)
              : filled(2, 2, 1))
MAKER(TFE_TensorDebugInfo, TFE_TensorHandleTensorDebugInfo(fresh("TFE_TensorHandle"), status))
MAKER(TFE_Op, TFE_NewOp(context, draw(2) ? "AddV2" : "Neg", status))
MAKER(TFE_OpAttrs, TFE_OpGetAttrs(fresh("TFE_Op")))
