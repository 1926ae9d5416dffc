// TF_TString, the 24-byte element of a string tensor, and inline functions on it.
// Unlike those of tf_tstring.h, they check no argument.

#ifndef TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_
#define TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tfe supports little-endian machines only"
#endif
#define TF_TSTRING_LITTLE_ENDIAN 1
#define TF_le32toh(x) (x)

// The two lowest bits of a string's first byte. In every form, the `size`
// field holds the length shifted left past them.
typedef enum TF_TString_Type {
  TF_TSTR_SMALL = 0,   // The bytes are in the struct.
  TF_TSTR_LARGE = 1,   // The bytes are from malloc, and the string owns them.
  TF_TSTR_OFFSET = 2,  // The bytes are at a distance from the struct.
  TF_TSTR_VIEW = 3,    // The bytes are someone else's.
  TF_TSTR_TYPE_MASK = 3,
} TF_TString_Type;

struct TStringOwnerCApi;
typedef void (*tstring_owner_ref_t)(struct TStringOwnerCApi* self);
typedef bool (*tstring_owner_unref_t)(struct TStringOwnerCApi* self);

// Keeps the bytes of a view alive.
typedef struct TStringOwnerCApi {
  tstring_owner_ref_t ref;
  tstring_owner_unref_t unref;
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

typedef union TF_TString_Union {
  TF_TString_Large large;
  TF_TString_Offset offset;
  TF_TString_View view;
  TF_TString_Raw raw;
} TF_TString_Union;

typedef struct TF_TString {
  union {
    TF_TString_Small smll;
    TF_TString_Large large;
    TF_TString_Offset offset;
    TF_TString_View view;
    TF_TString_Raw raw;
  } u;
} TF_TString;

static inline uint32_t TF_swap32(uint32_t value) { return __builtin_bswap32(value); }
static inline size_t TF_align16(size_t size) { return (size + 15) / 16 * 16; }
static inline size_t TF_max(size_t a, size_t b) { return a < b ? b : a; }
static inline size_t TF_min(size_t a, size_t b) { return b < a ? b : a; }

// From a `size` field to a length, and back.
static inline size_t TF_TString_ToActualSizeT(size_t size) { return size / 4; }
static inline size_t TF_TString_ToInternalSizeT(size_t size, TF_TString_Type type) {
  return size * 4 + (size_t)type;
}

// ---- Reading ----

static inline TF_TString_Type TF_TString_GetType(const TF_TString* str) {
  return (TF_TString_Type)(str->u.smll.size & TF_TSTR_TYPE_MASK);
}

static inline size_t TF_TString_GetSize(const TF_TString* str) {
  TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_SMALL) return TF_TString_ToActualSizeT(str->u.smll.size);
  return TF_TString_ToActualSizeT(type == TF_TSTR_OFFSET ? str->u.offset.size : str->u.large.size);
}

// Zero for a string that does not own its bytes.
static inline size_t TF_TString_GetCapacity(const TF_TString* str) {
  TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_SMALL) return TF_TString_SmallCapacity;
  return type == TF_TSTR_LARGE ? str->u.large.cap : 0;
}

static inline const char* TF_TString_GetDataPointer(const TF_TString* str) {
  TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_SMALL) return str->u.smll.str;
  if (type == TF_TSTR_OFFSET) return (const char*)str + str->u.offset.offset;
  return type == TF_TSTR_LARGE ? str->u.large.ptr : str->u.view.ptr;
}

// ---- Storage. When memory runs out, the string stays as it was and a result is null. ----

// Makes raw memory an empty string.
static inline void TF_TString_Init(TF_TString* str) { memset(str, 0, sizeof *str); }

// Gives up what the string holds, and then empties it. One that holds nothing is left alone.
static inline void TF_TString_Dealloc(TF_TString* str) {
  TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_LARGE) {
    free(str->u.large.ptr);
  } else if (type == TF_TSTR_VIEW && str->u.view.owner_ref) {
    str->u.view.owner_ref->unref(str->u.view.owner_ref);
  } else {
    return;
  }
  TF_TString_Init(str);
}

// Internal. Makes the string a large one of `size` bytes, in whole 16-byte blocks.
static inline char* tfe_tstring_make_large(TF_TString* str, size_t size, size_t capacity) {
  if (capacity > SIZE_MAX / 4) return NULL;
  capacity |= 15;
  bool is_large = TF_TString_GetType(str) == TF_TSTR_LARGE;
  char* bytes = is_large ? str->u.large.ptr : NULL;
  if (capacity != TF_TString_GetCapacity(str)) bytes = (char*)realloc(bytes, capacity + 1);
  if (!bytes) return NULL;
  if (!is_large) {
    size_t kept = TF_min(size, TF_TString_GetSize(str));
    if (kept) memcpy(bytes, TF_TString_GetDataPointer(str), kept);
    TF_TString_Dealloc(str);
  }
  bytes[size] = '\0';
  str->u.large.size = TF_TString_ToInternalSizeT(size, TF_TSTR_LARGE);
  str->u.large.cap = capacity;
  return str->u.large.ptr = bytes;
}

// The string then owns its bytes, and a terminator follows them. New bytes have any value.
static inline char* TF_TString_ResizeUninitialized(TF_TString* str, size_t new_size) {
  size_t size = TF_TString_GetSize(str), capacity = TF_TString_GetCapacity(str);
  if (new_size > TF_TString_SmallCapacity) {
    if (new_size < TF_min(size, capacity / 2)) capacity /= 2;
    return tfe_tstring_make_large(str, new_size, TF_max(new_size, capacity));
  }
  TF_TString resized;
  TF_TString_Init(&resized);
  resized.u.smll.size = (uint8_t)TF_TString_ToInternalSizeT(new_size, TF_TSTR_SMALL);
  size_t kept = TF_min(size, new_size);
  if (kept) memcpy(resized.u.smll.str, TF_TString_GetDataPointer(str), kept);
  TF_TString_Dealloc(str);
  *str = resized;
  return str->u.smll.str;
}

// New bytes are `c`.
static inline char* TF_TString_Resize(TF_TString* str, size_t new_size, char c) {
  size_t size = TF_TString_GetSize(str);
  char* bytes = TF_TString_ResizeUninitialized(str, new_size);
  if (bytes && size < new_size) memset(bytes + size, c, new_size - size);
  return bytes;
}

// Copies the bytes first, unless the string owns them.
static inline char* TF_TString_GetMutableDataPointer(TF_TString* str) {
  if (TF_TString_GetType(str) == TF_TSTR_SMALL) return str->u.smll.str;
  if (TF_TString_GetType(str) == TF_TSTR_LARGE) return str->u.large.ptr;
  return TF_TString_ResizeUninitialized(str, TF_TString_GetSize(str));
}

// Does nothing for a capacity that a small string has, even to a view.
static inline void TF_TString_Reserve(TF_TString* str, size_t new_cap) {
  if (new_cap <= TF_max(TF_TString_SmallCapacity, TF_TString_GetCapacity(str))) return;
  size_t size = TF_TString_GetSize(str);
  tfe_tstring_make_large(str, size, TF_max(size, new_cap));
}

// At least doubles the capacity, if it has to grow.
static inline void TF_TString_ReserveAmortized(TF_TString* str, size_t new_cap) {
  size_t capacity = TF_TString_GetCapacity(str);
  if (capacity < new_cap) TF_TString_Reserve(str, TF_max(new_cap, 2 * capacity));
}

// ---- Writing. Bytes that are given by address must not lie in `dst`. ----

static inline void TF_TString_Copy(TF_TString* dst, const char* src, size_t size) {
  char* bytes = TF_TString_ResizeUninitialized(dst, size);
  if (bytes && size) memcpy(bytes, src, size);
}

static inline void TF_TString_AppendN(TF_TString* dst, const char* src, size_t size) {
  size_t start = TF_TString_GetSize(dst);
  if (!size || size > SIZE_MAX - start) return;
  TF_TString_ReserveAmortized(dst, start + size);
  char* bytes = TF_TString_ResizeUninitialized(dst, start + size);
  if (bytes) memcpy(bytes + start, src, size);
}

static inline void TF_TString_Append(TF_TString* dst, const TF_TString* src) {
  size_t size = TF_TString_GetSize(src);
  if (src == dst) TF_TString_ReserveAmortized(dst, 2 * size);  // So that the bytes move first.
  TF_TString_AppendN(dst, TF_TString_GetDataPointer(src), size);
}

// Points `dst` at bytes that `owner_ref` keeps alive. It takes a reference, unless that is null.
static inline void TF_TString_AssignViewWithOwner(TF_TString* dst, const char* src, size_t size,
                                                  TStringOwnerCApi* owner_ref) {
  if (owner_ref) owner_ref->ref(owner_ref);
  TF_TString_Dealloc(dst);
  TF_TString_View view = {TF_TString_ToInternalSizeT(size, TF_TSTR_VIEW), src, owner_ref};
  dst->u.view = view;
}

// Points `dst` at bytes that must outlive it.
static inline void TF_TString_AssignView(TF_TString* dst, const char* src, size_t size) {
  TF_TString_AssignViewWithOwner(dst, src, size, NULL);
}

// Copies bytes that `src` owns, and makes a view of any others.
static inline void TF_TString_Assign(TF_TString* dst, const TF_TString* src) {
  if (dst == src) return;
  TF_TString_Type type = TF_TString_GetType(src);
  const char* bytes = TF_TString_GetDataPointer(src);
  TF_TString_Dealloc(dst);
  if (type == TF_TSTR_SMALL || type == TF_TSTR_LARGE) {
    TF_TString_Init(dst);
    TF_TString_Copy(dst, bytes, TF_TString_GetSize(src));
  } else {
    TStringOwnerCApi* owner = type == TF_TSTR_VIEW ? src->u.view.owner_ref : NULL;
    TF_TString_AssignViewWithOwner(dst, bytes, TF_TString_GetSize(src), owner);
  }
}

// Takes over a large string or a view, which becomes empty. Any other is assigned.
static inline void TF_TString_Move(TF_TString* dst, TF_TString* src) {
  TF_TString_Type type = TF_TString_GetType(src);
  if (dst == src || type == TF_TSTR_SMALL || type == TF_TSTR_OFFSET) {
    TF_TString_Assign(dst, src);
    return;
  }
  TF_TString_Dealloc(dst);
  *dst = *src;
  TF_TString_Init(src);
}

#endif  // TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_
