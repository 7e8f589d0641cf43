unsigned long seek(const unsigned *keys, unsigned long n, unsigned want) {
  unsigned long lo = 0;
  for (unsigned long step; n > 1; n -= step) {
    step = n / 2;
    lo = keys[lo + step] > want ? lo : lo + step;
  }
  return lo;
}
