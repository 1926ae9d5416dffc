// For walk.c: graphs, and what belongs to them.
#pragma once

static void delete_session(void* session) { TF_DeleteSession(session, status); }

MAKER(TF_Graph, TF_NewGraph())

// It has an input, an output and the attribute "T".
static TF_Operation* negation(void) {
  TF_Graph* graph = fresh("TF_Graph");
  TF_OperationDescription* desc = TF_NewOperation(graph, "Placeholder", "x");
  TF_SetAttrType(desc, "dtype", TF_FLOAT);
  TF_Output x = {TF_FinishOperation(desc, status), 0};
  desc = TF_NewOperation(graph, "Neg", "y");
  TF_AddInput(desc, x);
  return TF_FinishOperation(desc, status);
}

MAKER(TF_OperationDescription, TF_NewOperation(fresh("TF_Graph"), "NoOp", "x"))
MAKER(TF_Operation, negation())
MAKER(TF_SessionOptions, TF_NewSessionOptions())
MAKER(TF_Session, TF_NewSession(fresh("TF_Graph"), fresh("TF_SessionOptions"), status))
