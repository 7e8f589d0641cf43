void fill(int *);
int guard(int n) {
  if (n < 0) return 0;
  int slot;
  fill(&slot);
  return slot;
}
