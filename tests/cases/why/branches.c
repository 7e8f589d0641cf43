// Branches and selects, each of which some pass converts or declines to.
void note(int);
int guarded_load(int a, int b, int *p) { return a > b ? *p : a; }
int guarded_store(int a, int b, int *p) { if (a > b) { *p = a; a = b * 3; } return a; }
void only_effects(int a, int *p) { if (a) *p = a; p[9] = 1; }
int guarded_call(int a, int b) { if (a > b) { note(a); a = 7; } return a + b; }
int cheap_sides(int a, int b, int c) { return a > b ? (a ^ c) * b + 5 : (b | c) * a - 9; }
long slow_side(long a, long b, long c) { return a > b ? a / c / b / c / b : b + 1; }
int cmov_load(int a, int b, int *p) { int t = *p; return a > b ? t : a; }
int cmov_kept(int a, int b) { return a > b ? a : b; }
int rarely(int a, int b, int c) { return __builtin_expect(a > b, 0) ? c : a; }
int coin(int a, int b, int c) { return __builtin_unpredictable(a > b) ? c : a; }
unsigned long seek(const unsigned *keys, unsigned long n, unsigned want) {
  unsigned long lo = 0;
  for (unsigned long step; n > 1; n -= step) {
    step = n / 2;
    lo = keys[lo + step] > want ? lo : lo + step;
  }
  return lo;
}
