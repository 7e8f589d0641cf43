static int table[8];
extern int scale;
void put(int i, int v) { table[i & 7] = v; }
int pick(int i) { return table[i & 7] * scale; }
