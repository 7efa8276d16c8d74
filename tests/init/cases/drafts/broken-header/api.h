int f(unknown_t x);
