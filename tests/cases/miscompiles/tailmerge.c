// With -O2 -mllvm -sink-common-insts=false, clang 22 compiles this wrongly for s390x, as llc does
// s390x-tailmerge-nsw.ll. main should return 0.
volatile int input = 2147483640, mode = 1, total;

int unrelated(int n) { return n * n + 7; }

__attribute__((noinline)) int advance(int count, int by, int may_wrap) {
  int sum;
  if (may_wrap) {
    __asm__ volatile("# wraps" : "+r"(count), "+r"(by));
    sum = (unsigned)count + by;
  } else {
    __asm__ volatile("# exact" : "+r"(count), "+r"(by));
    sum = count + by;
  }
  if (sum >= 0)
    return 1;
  total = sum;
  return 0;
}

int main(void) { return advance(input, 100, mode); }
