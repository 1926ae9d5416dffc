// Sessions: feeds, fetches, targets, variables, partial runs and queues.
#include <chrono>
#include <thread>

#include "graph_common.h"
#include "tensorflow/c/c_api_experimental.h"

static TF_Tensor* Scalar(float value) { return FloatTensor({}, {value}); }

static void FeedsAndFetches() {
  TF_Graph* graph = TF_NewGraph();
  TF_Output x = Placeholder(graph, "x"), unused = Placeholder(graph, "unused");
  TF_Output two = Const(graph, "two", Scalar(2));
  TF_Output sum = AddNode(graph, "AddV2", "sum", {x, two});
  TF_Output negated = AddNode(graph, "Neg", "negated", {sum});
  TF_Session* session = NewSession(graph);
  RunSession("plain", session, {{x, Scalar(1)}}, {negated, sum, negated});
  RunSession("unfed", session, {}, {sum});
  RunSession("cut", session, {{sum, Scalar(5)}}, {negated});
  RunSession("fed constant", session, {{x, Scalar(1)}, {two, Scalar(10)}}, {sum});
  RunSession("fed and fetched", session, {{x, Scalar(1)}}, {x, two});
  RunSession("fed twice", session, {{x, Scalar(1)}, {x, Scalar(2)}}, {sum});
  RunSession("wrong dtype", session, {{x, IntTensor({}, {1})}}, {sum});
  RunSession("needless feed", session, {{x, Scalar(1)}, {unused, Scalar(0)}}, {sum});
  RunSession("nothing", session, {}, {});
  RunSession("target only", session, {{x, Scalar(1)}}, {}, {sum.oper});
  RunSession("unfed target", session, {}, {two}, {unused.oper});
  RunSession("fed target", session, {{unused, Scalar(0)}}, {two}, {unused.oper});
  RunSession("fetch past the outputs", session, {}, {{two.oper, 1}});
  RunSession("feed past the outputs", session, {{{x.oper, 1}, Scalar(1)}}, {two});

  TF_Output later = AddNode(graph, "Identity", "later", {two},
                            [&](auto* desc) { TF_AddControlInput(desc, unused.oper); });
  RunSession("unfed control input", session, {}, {later});
  RunSession("fed control input", session, {{unused, Scalar(0)}}, {later});
  TF_Output fallback = AddNode(graph, "PlaceholderWithDefault", "fallback", {two},
                               [](auto* desc) { TF_SetAttrShape(desc, "shape", nullptr, 0); });
  RunSession("default", session, {}, {fallback});
  RunSession("no default", session, {{fallback, Scalar(4)}}, {fallback});

  TF_DeleteGraph(graph);
  RunSession("after the graph", session, {{x, Scalar(1)}}, {sum});
  TF_CloseSession(session, status);
  Report("close");
  TF_CloseSession(session, status);
  Report("close again");
  RunSession("closed", session, {{x, Scalar(1)}}, {sum});
  TF_DeleteSession(session, status);
  Report("delete");
}

static void Devices() {
  TF_Graph* graph = TF_NewGraph();
  TF_Output x = Placeholder(graph, "x");
  TF_Output y = AddNode(graph, "Neg", "y", {x}, [](auto* d) { TF_SetDevice(d, "/cpu:1"); });
  for (std::string config : {std::string(), CpuCount(2), std::string("\x38\1")}) {
    TF_Session* session = NewSession(graph, config);
    TF_DeviceList* list = TF_SessionListDevices(session, status);
    for (int i = 0; i < TF_DeviceListCount(list); i++) puts(TF_DeviceListName(list, i, status));
    TF_DeleteDeviceList(list);
    RunSession("second CPU", session, {{x, Scalar(1)}}, {y});
    TF_DeleteSession(session, status);
  }
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_SetConfig(options, "\xff", 1, status);
  Report("bad config");
  TF_SetTarget(options, "nowhere");
  printf("%d\n", !TF_NewSession(graph, options, status));
  Report("bad target");
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
}

static void ReferenceVariables() {
  TF_Graph* graph = TF_NewGraph();
  TF_Output x = Placeholder(graph, "x"), rate = Const(graph, "rate", Scalar(0.5));
  TF_Output v = AddNode(graph, "VariableV2", "v", {}, [](auto* desc) {
    int64_t size = 2;
    TF_SetAttrType(desc, "dtype", TF_FLOAT);
    TF_SetAttrShape(desc, "shape", &size, 1);
  });
  TF_Output assign = AddNode(graph, "Assign", "assign", {v, x});
  TF_Output reshape = AddNode(graph, "Assign", "reshape", {v, x},
                              [](auto* desc) { TF_SetAttrBool(desc, "validate_shape", false); });
  TF_Output add = AddNode(graph, "AssignAdd", "add", {v, x});
  TF_Output step = AddNode(graph, "ApplyGradientDescent", "step", {v, rate, x});
  TF_Output ready = AddNode(graph, "IsVariableInitialized", "ready", {v});
  TF_Output square = AddNode(graph, "Square", "square", {v});
  AddNode(graph, "Assign", "not_a_variable", {x, x});
  auto pair = [&] { return Feeds{{x, FloatTensor({2}, {1, 2})}}; };
  TF_Session* session = NewSession(graph);
  RunSession("ready", session, {}, {ready});
  RunSession("read too early", session, {}, {square});
  RunSession("fetch too early", session, {}, {v});
  RunSession("add too early", session, pair(), {add});
  RunSession("step too early", session, pair(), {step});
  RunSession("first value misfits", session, {{x, Scalar(1)}}, {assign});
  RunSession("assign", session, pair(), {assign});
  RunSession("add", session, pair(), {add});
  RunSession("step", session, pair(), {}, {step.oper});
  RunSession("read", session, {}, {v, square, ready});
  RunSession("fed variable", session, {{v, FloatTensor({2}, {3, 4})}}, {square});
  RunSession("add to a fed variable", session, {{v, Scalar(1)}, {x, Scalar(1)}}, {add});
  RunSession("misfit", session, {{x, Scalar(1)}}, {assign});
  RunSession("misfit sum", session, {{x, Scalar(1)}}, {add});
  RunSession("new shape", session, {{x, Scalar(1)}}, {reshape});
  RunGraph("another session", graph, {}, {v});
  TF_DeleteSession(session, status);
  TF_DeleteGraph(graph);
}

static void PartialRuns() {
  TF_Graph* graph = TF_NewGraph();
  TF_Output a = Placeholder(graph, "a"), b = Placeholder(graph, "b");
  TF_Output square = AddNode(graph, "Square", "square", {a});
  TF_Output sum = AddNode(graph, "AddV2", "sum", {square, b});
  TF_Session* session = NewSession(graph);
  const char* handle = nullptr;
  auto begin = [&] {
    TF_DeletePRunHandle(handle);
    TF_Output feeds[] = {a, b}, fetches[] = {square, sum};
    TF_SessionPRunSetup(session, feeds, 2, fetches, 2, nullptr, 0, &handle, status);
    Report("setup");
  };
  auto advance = [&](const char* label, Outputs feeds, Outputs fetches) {
    TF_Tensor *value = Scalar(3), *values[] = {value, value}, *results[2];
    TF_SessionPRun(session, handle, feeds.data(), values, feeds.size(), fetches.data(), results,
                   fetches.size(), nullptr, 0, status);
    for (size_t i = 0, ok = Report(label); ok && i < fetches.size(); i++) PrintTensor(results[i]);
    TF_DeleteTensor(value);
  };
  begin();
  advance("first half", {a}, {square});
  advance("second half", {b}, {sum});
  advance("finished", {}, {sum});
  begin();
  advance("too early", {a}, {sum});
  advance("not set up", {}, {a});
  advance("feed only", {a}, {});
  advance("fed again", {a}, {});
  advance("the rest", {b}, {sum, square});
  begin();
  TF_DeletePRunHandle(handle);
  TF_DeleteSession(session, status);
  TF_DeleteGraph(graph);
}

static void Queues() {
  TF_Graph* graph = TF_NewGraph();
  auto typed = [](auto* desc) {
    TF_DataType type = TF_FLOAT;
    TF_SetAttrTypeList(desc, "component_types", &type, 1);
  };
  TF_Output queue = AddNode(graph, "FIFOQueueV2", "queue", {}, typed);
  TF_Output x = Placeholder(graph, "arg_tensor_enqueue_1");
  AddNode(graph, "QueueEnqueueV2", "fifo_queue_enqueue_1", {queue},
          [&](auto* desc) { TF_AddInputList(desc, &x, 1); });
  TF_Output next = AddNode(graph, "QueueDequeueV2", "fifo_queue_dequeue_1", {queue}, typed);
  TF_Session* session = NewSession(graph);
  TF_Tensor* value = FloatTensor({2}, {1, 2});
  for (int number : {1, 2}) {
    TF_EnqueueNamedTensor(session, number, value, status);
    Report("enqueue");
    TF_Tensor* result = TF_DequeueNamedTensor(session, number, status);
    if (Report("dequeue")) PrintTensor(result);
  }
  TF_DeleteTensor(value);

  TF_Buffer soon = {"\x10\x14", 2, nullptr};  // RunOptions with a timeout of 20 ms.
  TF_SessionRun(session, &soon, nullptr, nullptr, 0, &next, &value, 1, nullptr, 0, nullptr, status);
  Report("timeout");
  std::thread blocked([&] {
    TF_DequeueNamedTensor(session, 1, status);
    Report("woken");
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(100));  // The code is the same without.
  TF_Status* own = TF_NewStatus();
  TF_CloseSession(session, own);
  blocked.join();
  TF_DeleteStatus(own);
  TF_DeleteSession(session, status);
  TF_DeleteGraph(graph);
}

int main() {
  FeedsAndFetches();
  Devices();
  ReferenceVariables();
  PartialRuns();
  Queues();
}
