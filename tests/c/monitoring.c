// Metrics from C: mistakes, lifetimes and threads.
#include "support.h"

TEST(name_is_taken_until_the_metric_is_deleted) {
  TFE_MonitoringCounter0* counter = TFE_MonitoringNewCounter0("/name", status, "");
  TFE_MonitoringCounterCell* cell = TFE_MonitoringGetCellCounter0(counter);
  CHECK(!TFE_MonitoringNewIntGauge1("/name", status, "", "x"));
  FAILS(TF_ALREADY_EXISTS, "/name", "name-taken");
  TFE_MonitoringDeleteCounter0(counter);
  CHECK(TFE_MonitoringCounterCellValue(cell) == -1);
  TFE_MonitoringDeleteIntGauge1(TFE_MonitoringNewIntGauge1("/name", status, "", "x"));
  OK();
}

TEST(mistakes_change_nothing) {
  CHECK(!TFE_MonitoringNewCounter1("/name", status, "", NULL));
  FAILS(TF_INVALID_ARGUMENT, "label1", "null-pointer");
  TFE_MonitoringCounter1* counter = TFE_MonitoringNewCounter1("/name", status, "", "x");
  CHECK(!TFE_MonitoringGetCellCounter1(counter, NULL));
  TFE_MonitoringCounterCell* cell = TFE_MonitoringGetCellCounter1(counter, "a");
  TFE_MonitoringCounterCellIncrementBy(cell, -1);
  CHECK(TFE_MonitoringCounterCellValue(cell) == 0);
  CHECK(!TFE_MonitoringNewExponentialBuckets(1, 1, 3));
  TFE_MonitoringDeleteCounter1(counter);
}

TEST(sampler_outlives_its_buckets) {
  TFE_MonitoringBuckets* buckets = TFE_MonitoringNewExponentialBuckets(1, 2, 3);
  TFE_MonitoringSampler0* sampler = TFE_MonitoringNewSampler0("/name", buckets, status, "");
  TFE_MonitoringDeleteBuckets(buckets);
  TF_Buffer* buffer = TF_NewBuffer();
  TFE_MonitoringSamplerCellValue(TFE_MonitoringGetCellSampler0(sampler), buffer);
  CHECK(buffer->length > 0);
  TF_DeleteBuffer(buffer);
  TFE_MonitoringDeleteSampler0(sampler);
}

static void* count(void* counter) {
  for (int i = 0; i < 2000; i++)
    TFE_MonitoringCounterCellIncrementBy(TFE_MonitoringGetCellCounter1(counter, "a"), 1);
  return NULL;
}

TEST(threads_lose_no_count) {
  TFE_MonitoringCounter1* counter = TFE_MonitoringNewCounter1("/name", status, "", "x");
  on_threads(8, count, counter);
  CHECK(TFE_MonitoringCounterCellValue(TFE_MonitoringGetCellCounter1(counter, "a")) == 16000);
  TFE_MonitoringDeleteCounter1(counter);
}
