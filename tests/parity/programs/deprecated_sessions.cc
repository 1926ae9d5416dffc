// The session that goes by names.
#include "graph_common.h"

using Names = std::vector<const char*>;

static std::string Node(const std::string& name, const std::string& op, Names inputs,
                        const std::string& type_attr) {
  auto field = [](char number, const std::string& value) {
    return std::string{char(number << 3 | 2), char(value.size())} + value;
  };
  std::string node = field(1, name) + field(2, op);
  for (const char* input : inputs) node += field(3, input);
  if (!type_attr.empty()) node += field(5, field(1, type_attr) + field(2, "\x30\1"));
  return field(1, node);
}

static void Extend(const char* label, TF_DeprecatedSession* session, const std::string& nodes) {
  TF_ExtendGraph(session, nodes.data(), nodes.size(), status);
  Report(label);
}

// Every feed is [1, 2]. With a handle, the run is partial.
static void RunNames(const char* label, TF_DeprecatedSession* session, Names feeds, Names fetches,
                     Names targets = {}, const char* handle = nullptr) {
  TF_Tensor* value = FloatTensor({2}, {1, 2});
  std::vector<TF_Tensor*> values(feeds.size(), value), results(fetches.size());
  if (handle) {
    TF_PRun(session, handle, feeds.data(), values.data(), feeds.size(), fetches.data(),
            results.data(), fetches.size(), targets.data(), targets.size(), status);
  } else {
    TF_Run(session, nullptr, feeds.data(), values.data(), feeds.size(), fetches.data(),
           results.data(), fetches.size(), targets.data(), targets.size(), nullptr, status);
  }
  if (Report(label)) {
    for (TF_Tensor* result : results) PrintTensor(result);
  }
  TF_DeleteTensor(value);
}

static void RunInParts(TF_DeprecatedSession* session) {
  Names feeds = {"x:0", "y:0"}, fetches = {"minus:0", "sum:0"};
  const char* handle = nullptr;
  TF_PRunSetup(session, feeds.data(), 2, fetches.data(), 2, nullptr, 0, &handle, status);
  Report("set up");
  RunNames("first part", session, {"x:0"}, {"minus:0"}, {}, handle);
  RunNames("second part", session, {"y:0"}, {"sum:0"}, {}, handle);
  RunNames("after the end", session, {}, {"sum:0"}, {}, handle);
  TF_DeletePRunHandle(handle);
}

int main() {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_DeprecatedSession* session = TF_NewDeprecatedSession(options, status);
  TF_DeviceList* devices = TF_DeprecatedSessionListDevices(session, status);
  printf("%s\n", TF_DeviceListName(devices, 0, status));
  TF_DeleteDeviceList(devices);
  RunNames("no graph", session, {}, {"x"});
  Extend("corrupt", session, "\n\7\1");
  Extend("first", session,
         Node("x", "Placeholder", {}, "dtype") + Node("minus", "Neg", {"x"}, "T"));
  RunNames("run", session, {"x"}, {"minus:0", "minus"});
  Extend("second", session,
         Node("sum", "AddV2", {"minus:0", "y"}, "T") + Node("y", "Placeholder", {}, "dtype") +
             Node("done", "NoOp", {"^minus"}, ""));
  RunNames("extended", session, {"x:0", "y"}, {"sum"}, {"done"});
  RunNames("a tensor as target", session, {"x"}, {}, {"minus:0"});
  RunNames("not fed", session, {"x"}, {"sum"});
  RunNames("fed twice", session, {"x", "x"}, {"minus"});
  RunNames("fed and fetched", session, {"x"}, {"x"});
  RunNames("unknown feed", session, {"z"}, {"minus"});
  RunNames("unknown fetch", session, {"x"}, {"z"});
  RunNames("unknown output", session, {"x"}, {"minus:1"});
  RunNames("unknown target", session, {"x"}, {}, {"z"});
  RunNames("nothing", session, {}, {});
  RunInParts(session);
  Extend("taken name", session, Node("x", "Placeholder", {}, "dtype"));
  Extend("unknown op", session, Node("odd", "Nope", {}, ""));
  Extend("unknown input", session, Node("odd", "Neg", {"z"}, "T"));
  RunNames("after those", session, {"x"}, {"minus"});

  TF_Graph* graph = TF_NewGraph();
  TF_Output one = Const(graph, "one", FloatTensor({}, {1}));
  TF_Session* newer = NewSession(graph);
  RunSession("before reset", newer, {}, {one});
  TF_Reset(options, nullptr, 0, status);
  Report("reset");
  RunNames("after reset", session, {"x"}, {"minus"});
  RunSession("the newer kind", newer, {}, {one});
  TF_DeleteSession(newer, status);
  TF_DeleteGraph(graph);

  TF_CloseDeprecatedSession(session, status);
  Report("close");
  Extend("closed", session, Node("z", "NoOp", {}, ""));
  TF_DeleteDeprecatedSession(session, status);
  TF_SetTarget(options, "elsewhere");
  TF_Reset(options, nullptr, 0, status);
  Report("reset elsewhere");
  TF_DeleteSessionOptions(options);
}
