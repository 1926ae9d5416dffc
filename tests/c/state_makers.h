// For walk.c: variables and the coordination service, from kernels that wait as in kernel_makers.h.
#pragma once

static Handle new_variable(TFE_Context* owner, Handle value) {
  TFE_Op* op = new_op(owner, "VarHandleOp", CPU, NULL, NULL);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_OpSetAttrShape(op, "shape", NULL, -1, status);
  Handle variable = finish(op);
  run(owner, "AssignVariableOp", CPU, variable, value);
  TFE_DeleteTensorHandle(value);
  return variable;
}

static TF_OpKernelContext* kernel_with_variable(void) {
  return keep("TF_OpKernelContext", hold("variable"), true);
}

static void* make_TF_VariableInputLockHolder(void) {
  TF_VariableInputLockHolder* holder;
  TF_MaybeLockVariableInputMutexesInOrder(kernel_with_variable(), true, false, (int[]){0}, 1, NULL,
                                          &holder, status);
  return holder;
}

MAKER(TF_VariableInfo, TF_CreateVariableInfoFromContext(kernel_with_variable(), 0, status))
MAKER(TF_CoordinationServiceAgent, TF_GetCoordinationServiceAgent(fresh("TF_OpKernelContext")))
