// Metrics: counters, gauges and samplers. c_api_experimental.h includes this.
//
// A metric has a name that is unique in the process, and as many labels as the digit in its type
// says. Each family has the same three functions for each digit:
//
//   New      takes the labels' names. Fails with TF_ALREADY_EXISTS if the metric's name is taken.
//   GetCell  takes the labels' values. The cell is made on first use, and belongs to the metric.
//   Delete   frees the name and ends the metric's cells.
//
// Every function may be called from any thread. One with no status logs a mistake, and does
// nothing.

#ifndef TENSORFLOW_C_EAGER_C_API_MONITORING_H_
#define TENSORFLOW_C_EAGER_C_API_MONITORING_H_

#include <stdbool.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Counters ----

typedef struct TFE_MonitoringCounterCell TFE_MonitoringCounterCell;

// `value` cannot be negative.
TF_CAPI_EXPORT void TFE_MonitoringCounterCellIncrementBy(TFE_MonitoringCounterCell* cell,
                                                         int64_t value);
TF_CAPI_EXPORT int64_t TFE_MonitoringCounterCellValue(TFE_MonitoringCounterCell* cell);

typedef struct TFE_MonitoringCounter0 TFE_MonitoringCounter0;
TF_CAPI_EXPORT TFE_MonitoringCounter0* TFE_MonitoringNewCounter0(const char* name,
                                                                 TF_Status* status,
                                                                 const char* description);
TF_CAPI_EXPORT TFE_MonitoringCounterCell* TFE_MonitoringGetCellCounter0(
    TFE_MonitoringCounter0* counter);
TF_CAPI_EXPORT void TFE_MonitoringDeleteCounter0(TFE_OPTIONAL TFE_MonitoringCounter0* counter);

typedef struct TFE_MonitoringCounter1 TFE_MonitoringCounter1;
TF_CAPI_EXPORT TFE_MonitoringCounter1* TFE_MonitoringNewCounter1(const char* name,
                                                                 TF_Status* status,
                                                                 const char* description,
                                                                 const char* label1);
TF_CAPI_EXPORT TFE_MonitoringCounterCell* TFE_MonitoringGetCellCounter1(
    TFE_MonitoringCounter1* counter, const char* label1);
TF_CAPI_EXPORT void TFE_MonitoringDeleteCounter1(TFE_OPTIONAL TFE_MonitoringCounter1* counter);

typedef struct TFE_MonitoringCounter2 TFE_MonitoringCounter2;
TF_CAPI_EXPORT TFE_MonitoringCounter2* TFE_MonitoringNewCounter2(const char* name,
                                                                 TF_Status* status,
                                                                 const char* description,
                                                                 const char* label1,
                                                                 const char* label2);
TF_CAPI_EXPORT TFE_MonitoringCounterCell* TFE_MonitoringGetCellCounter2(
    TFE_MonitoringCounter2* counter, const char* label1, const char* label2);
TF_CAPI_EXPORT void TFE_MonitoringDeleteCounter2(TFE_OPTIONAL TFE_MonitoringCounter2* counter);

// ---- Integer gauges ----

typedef struct TFE_MonitoringIntGaugeCell TFE_MonitoringIntGaugeCell;

TF_CAPI_EXPORT void TFE_MonitoringIntGaugeCellSet(TFE_MonitoringIntGaugeCell* cell, int64_t value);
TF_CAPI_EXPORT int64_t TFE_MonitoringIntGaugeCellValue(TFE_MonitoringIntGaugeCell* cell);

typedef struct TFE_MonitoringIntGauge0 TFE_MonitoringIntGauge0;
TF_CAPI_EXPORT TFE_MonitoringIntGauge0* TFE_MonitoringNewIntGauge0(const char* name,
                                                                   TF_Status* status,
                                                                   const char* description);
TF_CAPI_EXPORT TFE_MonitoringIntGaugeCell* TFE_MonitoringGetCellIntGauge0(
    TFE_MonitoringIntGauge0* gauge);
TF_CAPI_EXPORT void TFE_MonitoringDeleteIntGauge0(TFE_OPTIONAL TFE_MonitoringIntGauge0* gauge);

typedef struct TFE_MonitoringIntGauge1 TFE_MonitoringIntGauge1;
TF_CAPI_EXPORT TFE_MonitoringIntGauge1* TFE_MonitoringNewIntGauge1(const char* name,
                                                                   TF_Status* status,
                                                                   const char* description,
                                                                   const char* label1);
TF_CAPI_EXPORT TFE_MonitoringIntGaugeCell* TFE_MonitoringGetCellIntGauge1(
    TFE_MonitoringIntGauge1* gauge, const char* label1);
TF_CAPI_EXPORT void TFE_MonitoringDeleteIntGauge1(TFE_OPTIONAL TFE_MonitoringIntGauge1* gauge);

typedef struct TFE_MonitoringIntGauge2 TFE_MonitoringIntGauge2;
TF_CAPI_EXPORT TFE_MonitoringIntGauge2* TFE_MonitoringNewIntGauge2(const char* name,
                                                                   TF_Status* status,
                                                                   const char* description,
                                                                   const char* label1,
                                                                   const char* label2);
TF_CAPI_EXPORT TFE_MonitoringIntGaugeCell* TFE_MonitoringGetCellIntGauge2(
    TFE_MonitoringIntGauge2* gauge, const char* label1, const char* label2);
TF_CAPI_EXPORT void TFE_MonitoringDeleteIntGauge2(TFE_OPTIONAL TFE_MonitoringIntGauge2* gauge);

// ---- String gauges ----

typedef struct TFE_MonitoringStringGaugeCell TFE_MonitoringStringGaugeCell;

TF_CAPI_EXPORT void TFE_MonitoringStringGaugeCellSet(TFE_MonitoringStringGaugeCell* cell,
                                                     const char* value);

// Overwrites `buf` with a copy of the value. What it held before is not freed.
TF_CAPI_EXPORT void TFE_MonitoringStringGaugeCellValue(TFE_MonitoringStringGaugeCell* cell,
                                                       TF_Buffer* buf);

typedef struct TFE_MonitoringStringGauge0 TFE_MonitoringStringGauge0;
TF_CAPI_EXPORT TFE_MonitoringStringGauge0* TFE_MonitoringNewStringGauge0(const char* name,
                                                                         TF_Status* status,
                                                                         const char* description);
TF_CAPI_EXPORT TFE_MonitoringStringGaugeCell* TFE_MonitoringGetCellStringGauge0(
    TFE_MonitoringStringGauge0* gauge);
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge0(
    TFE_OPTIONAL TFE_MonitoringStringGauge0* gauge);

typedef struct TFE_MonitoringStringGauge1 TFE_MonitoringStringGauge1;
TF_CAPI_EXPORT TFE_MonitoringStringGauge1* TFE_MonitoringNewStringGauge1(const char* name,
                                                                         TF_Status* status,
                                                                         const char* description,
                                                                         const char* label1);
TF_CAPI_EXPORT TFE_MonitoringStringGaugeCell* TFE_MonitoringGetCellStringGauge1(
    TFE_MonitoringStringGauge1* gauge, const char* label1);
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge1(
    TFE_OPTIONAL TFE_MonitoringStringGauge1* gauge);

typedef struct TFE_MonitoringStringGauge2 TFE_MonitoringStringGauge2;
TF_CAPI_EXPORT TFE_MonitoringStringGauge2* TFE_MonitoringNewStringGauge2(const char* name,
                                                                         TF_Status* status,
                                                                         const char* description,
                                                                         const char* label1,
                                                                         const char* label2);
TF_CAPI_EXPORT TFE_MonitoringStringGaugeCell* TFE_MonitoringGetCellStringGauge2(
    TFE_MonitoringStringGauge2* gauge, const char* label1, const char* label2);
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge2(
    TFE_OPTIONAL TFE_MonitoringStringGauge2* gauge);

typedef struct TFE_MonitoringStringGauge3 TFE_MonitoringStringGauge3;
TF_CAPI_EXPORT TFE_MonitoringStringGauge3* TFE_MonitoringNewStringGauge3(
    const char* name, TF_Status* status, const char* description, const char* label1,
    const char* label2, const char* label3);
TF_CAPI_EXPORT TFE_MonitoringStringGaugeCell* TFE_MonitoringGetCellStringGauge3(
    TFE_MonitoringStringGauge3* gauge, const char* label1, const char* label2, const char* label3);
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge3(
    TFE_OPTIONAL TFE_MonitoringStringGauge3* gauge);

typedef struct TFE_MonitoringStringGauge4 TFE_MonitoringStringGauge4;
TF_CAPI_EXPORT TFE_MonitoringStringGauge4* TFE_MonitoringNewStringGauge4(
    const char* name, TF_Status* status, const char* description, const char* label1,
    const char* label2, const char* label3, const char* label4);
TF_CAPI_EXPORT TFE_MonitoringStringGaugeCell* TFE_MonitoringGetCellStringGauge4(
    TFE_MonitoringStringGauge4* gauge, const char* label1, const char* label2, const char* label3,
    const char* label4);
TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge4(
    TFE_OPTIONAL TFE_MonitoringStringGauge4* gauge);

// ---- Boolean gauges ----

typedef struct TFE_MonitoringBoolGaugeCell TFE_MonitoringBoolGaugeCell;

TF_CAPI_EXPORT void TFE_MonitoringBoolGaugeCellSet(TFE_MonitoringBoolGaugeCell* cell, bool value);
TF_CAPI_EXPORT bool TFE_MonitoringBoolGaugeCellValue(TFE_MonitoringBoolGaugeCell* cell);

typedef struct TFE_MonitoringBoolGauge0 TFE_MonitoringBoolGauge0;
TF_CAPI_EXPORT TFE_MonitoringBoolGauge0* TFE_MonitoringNewBoolGauge0(const char* name,
                                                                     TF_Status* status,
                                                                     const char* description);
TF_CAPI_EXPORT TFE_MonitoringBoolGaugeCell* TFE_MonitoringGetCellBoolGauge0(
    TFE_MonitoringBoolGauge0* gauge);
TF_CAPI_EXPORT void TFE_MonitoringDeleteBoolGauge0(TFE_OPTIONAL TFE_MonitoringBoolGauge0* gauge);

typedef struct TFE_MonitoringBoolGauge1 TFE_MonitoringBoolGauge1;
TF_CAPI_EXPORT TFE_MonitoringBoolGauge1* TFE_MonitoringNewBoolGauge1(const char* name,
                                                                     TF_Status* status,
                                                                     const char* description,
                                                                     const char* label1);
TF_CAPI_EXPORT TFE_MonitoringBoolGaugeCell* TFE_MonitoringGetCellBoolGauge1(
    TFE_MonitoringBoolGauge1* gauge, const char* label1);
TF_CAPI_EXPORT void TFE_MonitoringDeleteBoolGauge1(TFE_OPTIONAL TFE_MonitoringBoolGauge1* gauge);

typedef struct TFE_MonitoringBoolGauge2 TFE_MonitoringBoolGauge2;
TF_CAPI_EXPORT TFE_MonitoringBoolGauge2* TFE_MonitoringNewBoolGauge2(const char* name,
                                                                     TF_Status* status,
                                                                     const char* description,
                                                                     const char* label1,
                                                                     const char* label2);
TF_CAPI_EXPORT TFE_MonitoringBoolGaugeCell* TFE_MonitoringGetCellBoolGauge2(
    TFE_MonitoringBoolGauge2* gauge, const char* label1, const char* label2);
TF_CAPI_EXPORT void TFE_MonitoringDeleteBoolGauge2(TFE_OPTIONAL TFE_MonitoringBoolGauge2* gauge);

// ---- Samplers ----

typedef struct TFE_MonitoringBuckets TFE_MonitoringBuckets;

// Buckets whose upper limits are `scale * growth_factor^i` for each i below `bucket_count`, and one
// for all larger values. Null unless `scale` > 0, `growth_factor` > 1 and `bucket_count` > 0.
TF_CAPI_EXPORT TFE_MonitoringBuckets* TFE_MonitoringNewExponentialBuckets(double scale,
                                                                          double growth_factor,
                                                                          int bucket_count);

// Samplers that were made with the buckets go on working.
TF_CAPI_EXPORT void TFE_MonitoringDeleteBuckets(TFE_OPTIONAL TFE_MonitoringBuckets* buckets);

typedef struct TFE_MonitoringSamplerCell TFE_MonitoringSamplerCell;

TF_CAPI_EXPORT void TFE_MonitoringSamplerCellAdd(TFE_MonitoringSamplerCell* cell, double value);

// Overwrites `buf` with a serialized HistogramProto. What it held before is not freed.
TF_CAPI_EXPORT void TFE_MonitoringSamplerCellValue(TFE_MonitoringSamplerCell* cell, TF_Buffer* buf);

typedef struct TFE_MonitoringSampler0 TFE_MonitoringSampler0;
TF_CAPI_EXPORT TFE_MonitoringSampler0* TFE_MonitoringNewSampler0(const char* name,
                                                                 TFE_MonitoringBuckets* buckets,
                                                                 TF_Status* status,
                                                                 const char* description);
TF_CAPI_EXPORT TFE_MonitoringSamplerCell* TFE_MonitoringGetCellSampler0(
    TFE_MonitoringSampler0* sampler);
TF_CAPI_EXPORT void TFE_MonitoringDeleteSampler0(TFE_OPTIONAL TFE_MonitoringSampler0* sampler);

typedef struct TFE_MonitoringSampler1 TFE_MonitoringSampler1;
TF_CAPI_EXPORT TFE_MonitoringSampler1* TFE_MonitoringNewSampler1(const char* name,
                                                                 TFE_MonitoringBuckets* buckets,
                                                                 TF_Status* status,
                                                                 const char* description,
                                                                 const char* label1);
TF_CAPI_EXPORT TFE_MonitoringSamplerCell* TFE_MonitoringGetCellSampler1(
    TFE_MonitoringSampler1* sampler, const char* label1);
TF_CAPI_EXPORT void TFE_MonitoringDeleteSampler1(TFE_OPTIONAL TFE_MonitoringSampler1* sampler);

typedef struct TFE_MonitoringSampler2 TFE_MonitoringSampler2;
TF_CAPI_EXPORT TFE_MonitoringSampler2* TFE_MonitoringNewSampler2(
    const char* name, TFE_MonitoringBuckets* buckets, TF_Status* status, const char* description,
    const char* label1, const char* label2);
TF_CAPI_EXPORT TFE_MonitoringSamplerCell* TFE_MonitoringGetCellSampler2(
    TFE_MonitoringSampler2* sampler, const char* label1, const char* label2);
TF_CAPI_EXPORT void TFE_MonitoringDeleteSampler2(TFE_OPTIONAL TFE_MonitoringSampler2* sampler);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_EAGER_C_API_MONITORING_H_
