// The inline TF_TString functions, in a random order on all four kinds of string.
#include <cstdio>
#include <random>

#include "tensorflow/c/tf_tstring.h"
#include "tensorflow/core/platform/ctstring_internal.h"

namespace {

int references = 0;
TStringOwnerCApi owner = {[](TStringOwnerCApi*) { references++; },
                          [](TStringOwnerCApi*) { return --references == 0; }, nullptr};

struct {
  TF_TString strings[2];
  char text[400];
} block;

void MakeOffset(TF_TString* string, const char* text, uint32_t size) {
  TF_TString_Dealloc(string);
  string->u.offset = {size << 2 | TF_TSTR_OFFSET, uint32_t(text - (char*)string), 0};
}

void Change(int how, TF_TString* a, TF_TString* b, const char* text, size_t size) {
  switch (how) {
    case 0:
      return TF_TString_Copy(a, text, size);
    case 1:
      return TF_TString_AssignView(a, text, size);
    case 2:
      return TF_TString_AssignViewWithOwner(a, text, size, &owner);
    case 3:
      return MakeOffset(a, text, size);
    case 4:
      return TF_TString_AppendN(a, text, size);
    case 5:
      return TF_TString_Append(a, b);
    case 6:
      return TF_TString_Assign(a, size % 8 ? b : a);
    case 7:
      return TF_TString_Move(a, size % 8 ? b : a);
    case 8:
      return TF_TString_Reserve(a, size);
    case 9:
      return TF_TString_ReserveAmortized(a, size);
    case 10:
      return (void)TF_TString_Resize(a, size, '.');
    case 11:
      return (void)memset(TF_TString_ResizeUninitialized(a, size), '!', size);
    case 12:
      return (void)TF_TString_GetMutableDataPointer(a);
    case 13:
      return TF_TString_Dealloc(a);
    case 14:
      return TF_StringCopy(a, text, size);
    default:
      return TF_StringDealloc(a);
  }
}

void Print(const TF_TString* string) {
  int size = TF_TString_GetSize(string), type = TF_TString_GetType(string);
  const char* bytes = TF_TString_GetDataPointer(string);
  printf(" | %d %d %zu %.*s %d", type, size, TF_TString_GetCapacity(string), size, bytes,
         bytes[size]);
}

}  // namespace

int main() {
  printf("%d %x %x %zu %zu %zu %zu\n", TF_TSTRING_LITTLE_ENDIAN, TF_le32toh(0x1234),
         TF_swap32(0x1234), TF_align16(17), TF_min(1, 2), TF_max(1, 2), sizeof(TF_TString_Union));
  std::mt19937 random(1);
  for (char& c : block.text) c = 'a' + random() % 26;
  for (int step = 0; step < 5000; step++) {
    int how = random() % 16, which = random() % 2;
    size_t limit = random() % 2 ? 26 : 300, size = random() % limit;
    Change(how, &block.strings[which], &block.strings[!which], block.text + step % 50, size);
    printf("%d(%zu) %d", how, size, references);
    for (TF_TString& string : block.strings) Print(&string);
    printf("\n");
  }
}
