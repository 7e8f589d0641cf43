int pick(int a, int b, int c) { return a > b ? c + 1 : c - b; }
