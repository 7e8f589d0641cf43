// One function for each kind of code that ordinary programs seldom have. It needs no headers.
#define VECTOR(type, bytes) type __attribute__((vector_size(bytes)))
typedef VECTOR(int, 32) v8i;
typedef VECTOR(float, 32) v8f;
typedef VECTOR(unsigned char, 8) v8c;
typedef VECTOR(long, 8) v1l;
typedef short v3s __attribute__((ext_vector_type(3)));
struct Big { long words[9]; };
struct Guard { ~Guard(); };
extern "C" {
int print(const char *, ...);
int take(Big, void *);
void shuffle(v8i *p, v8i *q) { *p = __builtin_shufflevector(*p, *q, 9, 0, -1, 3, 15, 2, 2, 8) / 7; }
void convert(v8f *f, v8c *c) { *c = __builtin_convertvector(*f > 1.5f ? *f : -*f, v8c) % *c; }
int narrow(v3s *p, v1l *l, int at) { *l *= *l; *p >>= *p; return (*p)[at]; }
int reduce(v8i *p) { return __builtin_reduce_max(__builtin_elementwise_popcount(*p)); }
long atomics(long *p, char *c, float *f, long old) {
  __atomic_fetch_nand(c, 3, __ATOMIC_ACQ_REL);
  __atomic_fetch_add(f, 1.0f, __ATOMIC_RELAXED);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  __atomic_compare_exchange_n(p, &old, 5, false, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE);
  __atomic_store_n(c, 1, __ATOMIC_RELEASE);
  return old + __atomic_load_n(p, __ATOMIC_ACQUIRE);
}
int assembly() {
  int x = 1;
  asm volatile("/* it's (one, t3 */\n\n\t/* \"two> = %0 */\n" : "+r"(x) : "i"(4) : "memory");
  asm volatile("");
  return x;
}
__int128 wide(__int128 a, unsigned __int128 b, int n) { return (a * b >> n) + __builtin_clzg(b) + (a < 0); }
short halves(short *p, short x, int n) { *p = (x << 3) - p[1]; return n ? x * x ^ p[2] : x >> 2; }
bool overflows(long a, long b, long *p) { return __builtin_mul_overflow(a, b, p); }
double floats(double d, float f, unsigned long u, __fp16 *h) {
  *h = *h * f;
  return __builtin_fma(d, u, __builtin_nan("")) + __builtin_copysign(1e300, f) / __builtin_sqrt(d);
}
int copies(Big *p, Big *q) { *p = *q; __builtin_memset(q, 1, 37); __builtin_prefetch(p); return take(*p, q); }
int variadic(int n, ...) {
  __builtin_va_list list;
  __builtin_va_start(list, n);
  double d = __builtin_va_arg(list, double);
  n += __builtin_va_arg(list, int);
  __builtin_va_end(list);
  return print("%d, \"%f\" <\n", n, d);
}
int table(int k, int x) {
  switch (k) {
  case 0: return x * 3;
  case 1: return x / 5;
  case 2: return x ^ 9;
  case 3: return __builtin_bswap32(x);
  case 4: __builtin_trap();
  default: return 0;
  }
}
#line 1 "it's (a, b = <c.cpp"
static int inlined(int x) { return x * x; }
int place(int x) { return inlined(x + 1) / 3; }
#ifndef __AMDGPU__
int local() { static thread_local int counter; return counter++; }
int throws(int x) {
  Guard guard;
  try { if (print("")) throw x; } catch (int caught) { return caught; }
  return 0;
}
long double longer(long double a, int n) { return a < n ? a * n : -a; }
int stack(int n) { return take({}, __builtin_alloca(n)); }
int jumps(int n) {
  asm goto("/* %l0 */" :::: out);
  goto *(n ? &&out : &&other);
other: return print("");
out: return 1;
}
#endif
}
