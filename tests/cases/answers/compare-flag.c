int total(int a, int b) { return a + b; }

void drain(volatile int *p) {
  while (*p) {}
}
