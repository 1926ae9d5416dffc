// For walk.c: the unified API, and loops.
#pragma once

static void abort_loop(TF_WhileParams params) {
  if (params.cond_graph) TF_AbortWhile(&params);
}

static void keep_outputs(TF_OutputList* list) {
  for (int i = 0; i < TF_OutputListNumOutputs(list); i++) {
    keep("TF_AbstractTensor", TF_OutputListGet(list, i), true);
  }
}

static TF_AbstractOp* abstract_negation(void) {
  TF_AbstractOp* op = TF_NewAbstractOp(fresh("TF_ExecutionContext"));
  TF_AbstractOpSetOpType(op, "Neg", status);
  return op;
}

MAKER(TF_ExecutionContext, draw(2)
                               ? TF_CreateFunction("traced", status)
                               : TF_NewEagerExecutionContext(fresh("TFE_ContextOptions"), status))
MAKER(TF_AbstractTensor, TF_CreateAbstractTensorFromEagerTensor(filled(2, 2, 1), status))
MAKER(TF_AbstractOp, abstract_negation())
MAKER(TF_OutputList, TF_NewOutputList())
MAKER(TF_AbstractFunction,
      TF_FinalizeFunction(TF_CreateFunction("empty", status), fresh("TF_OutputList"), status))
