// Counters, gauges and samplers, with each number of labels.
#include <cstdint>

#include "common.h"

static void PrintBuffer(const char* label, TF_Buffer* buffer) {
  printf("  %s: ", label);
  PrintBytes(buffer->data, buffer->length);
  printf("\n");
  TF_DeleteBuffer(buffer);
}

static void Use(TFE_MonitoringCounterCell* cell) {
  for (int64_t step : {int64_t{0}, int64_t{2}, int64_t{1} << 40}) {
    TFE_MonitoringCounterCellIncrementBy(cell, step);
    printf("  count: %ld\n", TFE_MonitoringCounterCellValue(cell));
  }
}

static void Use(TFE_MonitoringIntGaugeCell* cell) {
  for (int64_t value : {INT64_MIN, int64_t{7}, INT64_MAX}) {
    printf("  int: %ld\n", TFE_MonitoringIntGaugeCellValue(cell));
    TFE_MonitoringIntGaugeCellSet(cell, value);
  }
}

static void Use(TFE_MonitoringBoolGaugeCell* cell) {
  for (bool value : {true, false, true}) {
    printf("  bool: %d\n", TFE_MonitoringBoolGaugeCellValue(cell));
    TFE_MonitoringBoolGaugeCellSet(cell, value);
  }
}

static void Use(TFE_MonitoringStringGaugeCell* cell) {
  for (const char* value : {"text", "", "not UTF-8: \xff"}) {
    TF_Buffer* buffer = TF_NewBuffer();
    TFE_MonitoringStringGaugeCellValue(cell, buffer);
    PrintBuffer("string", buffer);
    TFE_MonitoringStringGaugeCellSet(cell, value);
  }
}

static void Use(TFE_MonitoringSamplerCell* cell) {
  for (double value : {0.0, 0.1, -3.0, 0.95, 1e9}) {
    TF_Buffer* buffer = TF_NewBuffer();
    TFE_MonitoringSamplerCellValue(cell, buffer);
    PrintBuffer("histogram", buffer);
    TFE_MonitoringSamplerCellAdd(cell, value);
  }
}

// The same labels give the same cell, and other labels another.
template <typename Metric, typename Cell, typename... Labels>
void Check(const char* name, Metric* metric, Cell* (*get)(Metric*, Labels...),
           void (*drop)(Metric*)) {
  Report(name);
  for ([[maybe_unused]] const char* label : {"a", "", "a"})
    Use(get(metric, static_cast<Labels>(label)...));
  printf("  same cell: %d\n", get(metric, Labels("a")...) == get(metric, Labels("a")...));
  drop(metric);
}

#define CHECK(type, ...)                                               \
  Check(#type, TFE_MonitoringNew##type("/parity/" #type, __VA_ARGS__), \
        TFE_MonitoringGetCell##type, TFE_MonitoringDelete##type)
#define CHECK_FAMILY(family, ...)     \
  CHECK(family##0, __VA_ARGS__);      \
  CHECK(family##1, __VA_ARGS__, "x"); \
  CHECK(family##2, __VA_ARGS__, "x", "y")

int main() {
  TFE_MonitoringBuckets* buckets = TFE_MonitoringNewExponentialBuckets(0.1, 3, 4);
  for (int round = 0; round < 2; round++) {  // The names are free again, and values start afresh.
    CHECK_FAMILY(Counter, status, "about");
    CHECK_FAMILY(IntGauge, status, "about");
    CHECK_FAMILY(BoolGauge, status, "about");
    CHECK_FAMILY(StringGauge, status, "about");
    CHECK(StringGauge3, status, "about", "x", "y", "z");
    CHECK(StringGauge4, status, "about", "x", "y", "z", "w");
    CHECK_FAMILY(Sampler, buckets, status, "about");
  }
  TFE_MonitoringDeleteBuckets(buckets);
}
