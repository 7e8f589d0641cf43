long f(long a, long b) { return ((__int128)a << 40) / b; }
