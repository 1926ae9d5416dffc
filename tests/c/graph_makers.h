// For walk.c: graphs, and what belongs to them.
#pragma once

static void delete_session(void* session) { TF_DeleteSession(session, status); }

MAKER(TF_Graph, TF_NewGraph())
MAKER(TF_SessionOptions, TF_NewSessionOptions())
MAKER(TF_Session, TF_NewSession(fresh("TF_Graph"), fresh("TF_SessionOptions"), status))
