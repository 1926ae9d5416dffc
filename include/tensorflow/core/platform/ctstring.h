// The layout of TF_TString, the 24-byte element of a string tensor.

#ifndef TENSORFLOW_CORE_PLATFORM_CTSTRING_H_
#define TENSORFLOW_CORE_PLATFORM_CTSTRING_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tfe supports little-endian machines only"
#endif

// The two lowest bits of a string's first byte. In every form, the `size`
// field holds the length shifted left past them.
typedef enum TF_TString_Type {
  TF_TSTR_SMALL = 0,   // The bytes are in the struct.
  TF_TSTR_LARGE = 1,   // The bytes are from malloc, and the string owns them.
  TF_TSTR_OFFSET = 2,  // The bytes are at a distance from the struct.
  TF_TSTR_VIEW = 3,    // The bytes are someone else's.
  TF_TSTR_TYPE_MASK = 3,
} TF_TString_Type;

// Keeps the bytes of a view alive.
typedef struct TStringOwnerCApi {
  void (*ref)(struct TStringOwnerCApi* self);
  bool (*unref)(struct TStringOwnerCApi* self);
  void* obj;
} TStringOwnerCApi;

enum { TF_TString_SmallCapacity = 22 };

typedef struct TF_TString_Small {
  uint8_t size;
  char str[TF_TString_SmallCapacity + 1];
} TF_TString_Small;

typedef struct TF_TString_Large {
  size_t size;
  size_t cap;
  char* ptr;
} TF_TString_Large;

typedef struct TF_TString_Offset {
  uint32_t size;
  uint32_t offset;
  uint32_t count;
} TF_TString_Offset;

typedef struct TF_TString_View {
  size_t size;
  const char* ptr;
  TStringOwnerCApi* owner_ref;  // May be null.
} TF_TString_View;

typedef struct TF_TString_Raw {
  uint8_t raw[24];
} TF_TString_Raw;

typedef struct TF_TString {
  union {
    TF_TString_Small smll;
    TF_TString_Large large;
    TF_TString_Offset offset;
    TF_TString_View view;
    TF_TString_Raw raw;
  } u;
} TF_TString;

#endif  // TENSORFLOW_CORE_PLATFORM_CTSTRING_H_
